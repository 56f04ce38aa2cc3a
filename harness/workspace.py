"""The one folder that holds prepared data, cached stages, run records and MLflow's database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from harness._support.reporter import Reporter
from harness.errors import UserError

# Where `harness ui` serves a workspace's runs.
UI_HOST = "127.0.0.1"
UI_PORT = 5000


@dataclass(frozen=True)
class Workspace:
    """The places within the folder `root`, and the locks by which processes share them."""

    root: Path

    @classmethod
    def at(cls, folder: Path | str | None = None) -> Self:
        """`folder`, else `HARNESS_WORKSPACE`, else `./workspace`."""
        root = Path(folder or os.environ.get("HARNESS_WORKSPACE") or "workspace").expanduser().resolve()
        if root.exists() and not root.is_dir():
            raise UserError(f"The workspace {root} is a file. Give --workspace a folder.")
        return cls(root)

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def stages(self) -> Path:
        return self.root / "stages"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def sweeps(self) -> Path:
        return self.root / "sweeps"

    @property
    def receipts(self) -> Path:
        return self.root / "receipts"

    @property
    def probes(self) -> Path:
        return self.root / "probes"

    @property
    def published(self) -> Path:
        return self.root / "published"

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system frees when its holder dies."""
        folder = self.root / "locks"
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / f"{name}.lock")

    @contextmanager
    def holding(self, name: str, reporter: Reporter) -> Iterator[None]:
        """Hold a lock that another process may have for long, and say so if it does."""
        if self.is_locked(name):
            reporter.notice(f"Waiting for another process, which is working on {name}.")
        with self.lock(name):
            yield

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def is_running(self, run_id: str) -> bool:
        return self.is_locked(run_lock_name(run_id))


def run_lock_name(run_id: str) -> str:
    return f"run-{run_id}"
