"""What the workspace holds, and which of it no kept run needs."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import Timeout

from harness._support.storage import is_set_aside, real_name, set_aside
from harness.data.catalog import Catalog
from harness.errors import FileError, UserError
from harness.records.finding import run_folders
from harness.records.mlflow_database import ARTIFACTS
from harness.records.record import RECORD, RunRecord
from harness.running.stages import stage_lock_name, stage_name
from harness.workspace import Workspace


@dataclass(frozen=True)
class Holding:
    """One folder of the workspace, such as a stage or a store.

    `lock` is held by a process that is working on the folder. A file that is linked twice counts once in `size_bytes`.
    """

    kind: str
    folder: Path
    lock: str
    is_needed: bool
    size_bytes: int = 0


def survey(workspace: Workspace, *, keep_trials: bool = True) -> list[Holding]:
    """A run is kept while its record is in the workspace, finished or not."""
    records = _kept_records(workspace, keep_trials)
    found = [*_stages(workspace, records), *_stores(workspace, records), *_never_freed(workspace)]
    holdings = []
    for holding in found:
        if holding.folder.is_dir():
            holdings.append(replace(holding, is_needed=holding.is_needed or workspace.is_locked(holding.lock)))
    # A file that a needed folder shares is charged to that one, since deleting the other would not free it.
    return list(_with_sizes(sorted(holdings, key=lambda holding: not holding.is_needed)))


def _kept_records(workspace: Workspace, keep_trials: bool) -> list[RunRecord]:
    folders = run_folders(workspace)
    for file in workspace.sweeps.glob(f"*/runs/*/{RECORD}"):
        if keep_trials or workspace.is_running(file.parent.name):
            folders.append(file.parent)
    try:
        return [RunRecord.read(folder) for folder in folders]
    except FileError as error:
        raise UserError(f"Nothing was freed, since it is not known what one run needs. {error}") from error


def _stages(workspace: Workspace, records: list[RunRecord]) -> Iterator[Holding]:
    needed: set[str] = set()
    for record in records:
        needed.update(map(stage_name, record.stage_keys))
    for folder in sorted(workspace.stages.glob("*")):
        name = real_name(folder)
        kind = "unfinished stages" if folder.suffix else "stages"
        yield Holding(kind, folder, stage_lock_name(name), is_needed=name in needed and not is_set_aside(folder))


def _stores(workspace: Workspace, records: list[RunRecord]) -> Iterator[Holding]:
    catalog = Catalog(workspace)
    digests = [entry.digest for entry in catalog.entries().values()]
    for record in records:
        digests += [record.data.digest, *record.fingerprints.values()]  # among those, the other corpora that it read
    needed = {catalog.folder_of(digest).name for digest in digests}
    for folder in sorted(workspace.data.glob("*")):
        if folder.suffix == ".draft":
            yield Holding("unfinished data", folder, f"data-{folder.stem[1:]}", is_needed=False)
        elif folder.name != "names":
            yield Holding("prepared data", folder, f"store-{real_name(folder)}", is_needed=folder.name in needed)


def _never_freed(workspace: Workspace) -> Iterator[Holding]:
    for place in (workspace.runs, workspace.sweeps, workspace.downloads, workspace.root / ARTIFACTS):
        for folder in sorted(place.glob("*")):
            yield Holding(place.name, folder, lock="", is_needed=True)


def _with_sizes(holdings: list[Holding]) -> Iterator[Holding]:
    counted_inodes: set[int] = set()
    for holding in holdings:
        states = [file.lstat() for file in holding.folder.rglob("*") if file.is_file()]
        sizes = {state.st_ino: state.st_size for state in states if state.st_ino not in counted_inodes}
        counted_inodes |= sizes.keys()
        yield replace(holding, size_bytes=sum(sizes.values()))


def free(workspace: Workspace, holding: Holding) -> bool:
    """Delete the folder. False if a process has taken it up in the meantime."""
    try:
        with workspace.lock(holding.lock).acquire(blocking=False):
            was_there = holding.folder.exists()
            shutil.rmtree(set_aside(holding.folder), ignore_errors=True)
    except Timeout:
        return False
    return was_there
