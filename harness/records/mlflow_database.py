"""The workspace's own MLflow database, as a file: whether it is damaged, its runs, and where its artifacts are."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlparse
from urllib.request import url2pathname

from harness._support.sqlite_file import has_sound_pages, is_damaged, table_names
from harness._support.storage import empty_folder, publish

DATABASE = "mlflow.db"
ARTIFACTS = "mlflow-artifacts"

_TABLES_OF_EVERY_VERSION = {"alembic_version", "experiments", "runs", "metrics", "params", "tags"}
_ALWAYS_CHECKED_BYTES = 2**26  # reading a larger file whole would delay every run
_LOCK_TIMEOUT_SECONDS = 20
_DEFAULT_EXPERIMENT_ID = 0  # MLflow keeps its artifacts under the folder that was current when it was made


def is_broken(path: Path, *, thorough: bool = False) -> bool:
    """Whether the file is corrupt or half made. One that another version of MLflow wrote is neither."""
    reads_every_page = thorough or path.stat().st_size <= _ALWAYS_CHECKED_BYTES

    def is_whole(database: sqlite3.Connection) -> bool:
        if not _TABLES_OF_EVERY_VERSION.issubset(table_names(database)):
            return False
        # MLflow adds its default experiment once the last migration has run.
        has_experiment = database.execute("SELECT 1 FROM experiments").fetchone()
        has_version = database.execute("SELECT 1 FROM alembic_version").fetchone()
        if not (has_experiment and has_version):
            return False
        return has_sound_pages(database) if reads_every_page else True

    return is_damaged(path, is_whole)


class StoredRun(NamedTuple):
    """A run in the database."""

    run_id: str
    experiment_id: str
    tags: dict[str, str]


def stored_run(path: Path, experiment: str, tag: str, value: str) -> StoredRun | None:
    """The experiment's run with this tag, unless either is deleted or the workspace has moved since.

    It reads the file itself, since importing MLflow takes seconds.
    """
    query = """
        SELECT run_uuid, experiment_id FROM runs JOIN experiments USING (experiment_id) JOIN tags USING (run_uuid)
        WHERE experiments.name = ? AND key = ? AND value = ? AND artifact_location = ?
        AND runs.lifecycle_stage = 'active' AND experiments.lifecycle_stage = 'active'
    """
    artifacts = path.with_name(ARTIFACTS).as_uri()
    with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database:
        found = database.execute(query, (experiment, tag, value, artifacts)).fetchone()
        if found is None:
            return None
        run_id, experiment_id = found
        tags = database.execute("SELECT key, value FROM tags WHERE run_uuid = ?", (run_id,))
        return StoredRun(run_id, str(experiment_id), dict(tags))


def relocate_artifacts(path: Path) -> None:
    """Point the database at the artifacts beside it, after its workspace was moved or copied.

    MLflow stores their absolute location with each experiment and each run, and has no call that changes it.
    """
    artifacts = path.with_name(ARTIFACTS)
    with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
        experiments = database.execute("SELECT experiment_id, artifact_location FROM experiments").fetchall()
        for experiment_id, location in experiments:
            former = _local_folder(location or "")
            if former is None or former == artifacts:
                continue
            if former.name == ARTIFACTS or experiment_id == _DEFAULT_EXPERIMENT_ID:
                _relocate_runs(database, experiment_id, former, artifacts)
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    (artifacts.as_uri(), experiment_id),
                )


def _relocate_runs(database: sqlite3.Connection, experiment_id: int, former: Path, artifacts: Path) -> None:
    for (run_id,) in database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", (experiment_id,)).fetchall():
        folder = artifacts / run_id
        was_left_behind = not folder.exists() and os.path.isdir(former / run_id)  # noqa: PTH112 (it may be unreadable)
        if was_left_behind:
            draft = empty_folder(artifacts / f".{run_id}.part")
            shutil.copytree(former / run_id, draft, dirs_exist_ok=True)
            publish(draft, folder)
        database.execute(
            "UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", ((folder / "artifacts").as_uri(), run_id)
        )


def _local_folder(location: str) -> Path | None:
    if location.startswith("file:"):
        return Path(url2pathname(urlparse(location).path))
    return Path(location) if Path(location).is_absolute() else None
