"""A run, or its next sessions, as a piece of work that any process on the same workspace can do."""

import os
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from harness._support.hashing import digest
from harness._support.plugins import is_sent_whole, packed_definitions, unpack_definitions
from harness._support.reporter import Reporter
from harness.config import RunConfig, resolve_values
from harness.errors import DivergedError, UserError
from harness.retriever import Context
from harness.running.runner import Run
from harness.settings import Overrides
from harness.workspace import Workspace

_SECONDS_BETWEEN_UPDATES = 1
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "bad_alloc")  # torch raises these as RuntimeError


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `lost` means that the worker died, as when the system kills it for its memory."""

    kind: Literal["done", "diverged", "out of memory", "failed", "lost"]
    message: str = ""


@dataclass(frozen=True)
class RunJob:
    """A run, or its first `sessions`, as it is sent to a worker.

    It names its method, so that the worker can import a user's module from `directory` for itself. What cannot be
    imported, such as a class from a notebook, travels in `definitions`. A worker refuses the job if
    `planned_key` is neither its own `portable_key` nor its `trials_key`, since `folder` is named for what was planned.
    """

    choice: dict[str, str | None]
    overrides: Overrides
    workspace: Workspace
    folder: Path
    device: str
    label: str | None = None
    sessions: int | None = None
    directory: Path = field(default_factory=Path.cwd)
    name: str = field(default_factory=lambda: uuid.uuid4().hex)
    planned_key: str | None = None
    definitions: bytes = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        named = [*self.choice.values(), *self.overrides.values()]
        object.__setattr__(self, "definitions", packed_definitions(named))

    @classmethod
    def of(
        cls,
        config: RunConfig,
        workspace: Workspace,
        folder: Path,
        device: str,
        label: str | None,
        planned_key: str | None = None,
    ) -> "RunJob":
        return cls(config.choice(), config.given, workspace, folder, device, label, planned_key=planned_key)

    @property
    def activity_file(self) -> Path:
        return self.workspace.root / "locks" / f"{self.name}.activity"

    def activity(self) -> str:
        """What the worker is doing, for a status table."""
        with suppress(OSError):
            return self.activity_file.read_text(encoding="utf-8", errors="replace")
        return ""


class _ActivityReporter(Reporter):
    """Keeps one line in a file, from which the process that sent the job reads what its worker is doing."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._written_at = 0.0

    def _say(self, text: str) -> None:
        self._written_at = time.monotonic()
        with suppress(OSError):
            self._file.write_text(text, encoding="utf-8")

    @contextmanager
    def progress(self, description: str, total: float | None) -> Iterator[Callable[[float], None]]:
        done = 0.0

        def advance(amount: float) -> None:
            nonlocal done
            done += amount
            if total and time.monotonic() - self._written_at > _SECONDS_BETWEEN_UPDATES:
                self._say(f"{description}: {done / total:.0%}")

        self._say(description)
        yield advance

    def notice(self, message: str) -> None:
        self._say(message)


def portable_key(run: Run) -> str:
    """The run's key, which is the same in any process on any device.

    Code that is sent whole can hash differently once it is unpacked, and no edit can reach it. A run with such code
    is known by its data and its other fingerprints.
    """
    values = {"method": run.config.method, **run.config.values()}
    sent = [key for key, value in values.items() if is_sent_whole(value)]
    if not sent:
        return run.plan.run_key
    skipped = {*sent, *(key.removesuffix("method") + "code" for key in sent)}
    others = {key: fingerprint for key, fingerprint in run.plan.fingerprints.items() if key not in skipped}
    return digest(run.data.store.manifest.digest, others)


def trials_key(run: Run) -> str:
    """What a sweep's trials share, whatever their settings: the data, and the method's code unless it is sent."""
    code = None if is_sent_whole(run.config.method) else run.plan.fingerprints["code"]
    return digest(run.data.store.manifest.digest, code)


def _require_as_planned(job: RunJob, run: Run) -> None:
    if job.planned_key not in (None, portable_key(run), trials_key(run)):
        raise UserError(
            f"The code, the data or a model of {job.folder.name} is not as it was when the run was planned. "
            "Repeat the command, in a new Python process. On a cluster, give every node the same packages and models."
        )


def perform(job: RunJob) -> Outcome:
    """Do the job in this process. It never raises, so that one failure stops nothing else."""
    try:
        if not job.workspace.data.is_dir():
            raise UserError(
                f"A worker cannot see {job.workspace.root}. Put the workspace on a disk that all nodes share."
            )
        os.chdir(job.directory)
        unpack_definitions(job.definitions)
        config = resolve_values({**job.choice, **job.overrides})
        with redirect_stdout(sys.stderr):
            context = Context(_ActivityReporter(job.activity_file), job.device)
            run = Run(config, job.workspace, context, job.folder)
            _require_as_planned(job, run)
            run.execute(label=job.label, sessions=job.sessions)
    except DivergedError as error:
        return Outcome("diverged", str(error))
    except UserError as error:
        return Outcome("failed", str(error))
    except Exception as error:  # whatever the method raises
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in _OUT_OF_MEMORY):
            return Outcome("out of memory", str(error))
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {error}")
    return Outcome("done")
