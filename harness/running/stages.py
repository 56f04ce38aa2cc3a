"""The stage cache. A stage is the outcome of one session's learning or searching: a folder, with its cost.

A stage is published whole, by renaming its folder, so a crash never leaves one that is taken for complete.
"""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from harness._support.hashing import digest, file_digests
from harness._support.reporter import Reporter
from harness._support.storage import empty_folder, folder_bytes, publish, read_versioned, write_json
from harness.errors import FileError, NewerFormatError
from harness.records.environment import Environment, current_environment
from harness.running.journal import Journal
from harness.workspace import Workspace

FORMAT_VERSION = 1
_MANIFEST = "stage.json"


def stage_name(key: str) -> str:
    """The name of a stage's folder."""
    return key[:24]


def stage_lock_name(name: str) -> str:
    """Of the lock that is held while the stage of this `stage_name` is computed."""
    return f"stage-{name}"


class StageManifest(BaseModel):
    """What `stage.json` says of a stage.

    `parent` is a digest of the stages that this one was computed from, and `files` has a digest of each output.
    """

    format_version: int = FORMAT_VERSION
    key: str
    parent: str | None
    files: dict[str, str]
    size_bytes: int
    journal: Journal
    environment: Environment
    finished_at: datetime


@dataclass(frozen=True)
class Stage:
    folder: Path
    manifest: StageManifest

    @property
    def output(self) -> Path:
        """What the retriever saved, or the rankings."""
        return self.folder / "output"

    @property
    def content(self) -> str:
        """A digest that tells two outcomes under the same key apart."""
        return digest(self.manifest.key, self.manifest.files)

    def is_intact(self) -> bool:
        return self.output.is_dir() and file_digests(self.output) == self.manifest.files


Compute = Callable[[Path, Path], Journal]
"""Fills an output folder, given that and a scratch folder which outlives a killed process."""


class StageCache:
    """A stage is computed from its `parent`, the stage before it, and from `inputs`, the stages of a method's parts."""

    def __init__(self, workspace: Workspace, display: Reporter) -> None:
        self._workspace = workspace
        self._display = display

    def obtain(
        self, key: str, parent: Stage | None, compute: Compute, *, force: bool = False, inputs: Sequence[Stage] = ()
    ) -> Stage:
        """The cached stage, or a new one. Of two processes that need it, one computes and the other waits."""
        with self._workspace.holding(stage_lock_name(stage_name(key)), self._display):
            # Even under `force`, since that must not overwrite what a later release has written.
            cached = self.find(key, parent, inputs)
            if force:
                shutil.rmtree(self._unfinished_folder(key), ignore_errors=True)
            elif cached and cached.is_intact():
                return cached
            elif cached:
                self._display.notice(f"The cached stage {cached.folder} is damaged, so it is computed again.")
            return self._compute(key, parent, _ancestry(parent, inputs), compute)

    def find(self, key: str, parent: Stage | None, inputs: Sequence[Stage] = ()) -> Stage | None:
        """The cached stage, unless one that it was computed from has since come out differently."""
        stage = self.read(key)
        if stage is None or stage.manifest.parent != _ancestry(parent, inputs):
            return None
        return stage

    def read(self, key: str) -> Stage | None:
        folder = self._folder(key)
        try:
            return Stage(folder, StageManifest.model_validate(read_versioned(folder / _MANIFEST, FORMAT_VERSION)))
        except NewerFormatError:
            raise
        except (FileNotFoundError, FileError, ValidationError):
            return None

    def has_begun(self, key: str) -> bool:
        """Whether the stage is there, finished or not."""
        return self._folder(key).exists() or self._unfinished_folder(key).exists()

    def _folder(self, key: str) -> Path:
        return self._workspace.stages / stage_name(key)

    def _unfinished_folder(self, key: str) -> Path:
        return self._folder(key).with_suffix(".unfinished")

    def _compute(self, key: str, parent: Stage | None, ancestry: str | None, compute: Compute) -> Stage:
        unfinished = self._unfinished_folder(key)
        # A checkpoint is of no use once the stages beneath it have changed.
        scratch = unfinished / f"scratch-{ancestry[:12] if ancestry else 'base'}"
        scratch.mkdir(parents=True, exist_ok=True)
        draft = empty_folder(unfinished / "draft")
        output = empty_folder(draft / "output")

        journal = compute(output, scratch)

        manifest = StageManifest(
            key=key,
            parent=ancestry,
            files=file_digests(output),
            size_bytes=folder_bytes(output),
            journal=journal,
            environment=current_environment(),
            finished_at=datetime.now(UTC),
        )
        if parent:
            _share_unchanged_files(manifest, output, parent)
        write_json(draft / _MANIFEST, manifest.model_dump(mode="json"))
        publish(draft, self._folder(key))
        shutil.rmtree(unfinished, ignore_errors=True)
        return Stage(self._folder(key), manifest)


def _ancestry(parent: Stage | None, inputs: Sequence[Stage]) -> str | None:
    parent_content = parent.content if parent else None
    return digest(parent_content, [stage.content for stage in inputs]) if inputs else parent_content


def _share_unchanged_files(manifest: StageManifest, output: Path, parent: Stage) -> None:
    """Hard-link what equals the parent's, so that a frozen backbone is on disk once and not once a session."""
    link = output.with_name("link")
    for name, content in manifest.files.items():
        if parent.manifest.files.get(name) == content:
            with suppress(OSError):  # a file system without hard links keeps the copy
                link.hardlink_to(parent.output / name)
                link.replace(output / name)
                link.unlink(missing_ok=True)
