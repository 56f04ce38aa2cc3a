"""Mirrors run records in MLflow. Uploading twice changes nothing, so any upload can be cut off and repeated."""

import os
import tempfile
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness._support.hashing import digest
from harness._support.reporter import Reporter
from harness.errors import UserError
from harness.records.final_measures import with_final_measures
from harness.records.finding import read_records, run_folders
from harness.records.mlflow_connection import QUIET_ENVIRONMENT as QUIET_ENVIRONMENT
from harness.records.mlflow_connection import connect, create_empty_database, tracking_uri, workspace_holding
from harness.records.mlflow_connection import local_uri as local_uri
from harness.records.mlflow_database import ARTIFACTS, DATABASE, is_broken, stored_run
from harness.records.mlflow_description import description_of
from harness.records.mlflow_values import (
    BENCHMARK_TAG,
    CURVES,
    NAME_TAG,
    Point,
    dataset_input,
    distinct_keys,
    final_points,
    live_points,
    point_keys,
    session_points,
    tags_of,
)
from harness.records.mlflow_values import metric_key as metric_key
from harness.records.mlflow_views import CURVES_VIEW, OVERVIEW, View, benchmark_view
from harness.records.record import RunRecord
from harness.workspace import UI_HOST, UI_PORT, Workspace

DEFAULT_EXPERIMENT = "harness"
UID_TAG = "harness.uid"
RECORD_ARTIFACT = "record"
_SESSIONS_TAG = "harness.sessions"
STATUS_TAG = "harness.status"
TRIAL_TAG = "harness.trial"
DESCRIPTION_TAG = "mlflow.note.content"
_DESCRIPTION_DIGEST_TAG = "harness.description"
_STATUSES = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "failed": "FAILED",
    "interrupted": "KILLED",
    "pruned": "KILLED",
}

Illustrate = Callable[[RunRecord, Path], dict[str, bytes]]
"""Draws a finished run's figures, by file name."""


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT


def cause_of(error: Exception) -> str:
    """The error in one short line."""
    if isinstance(error, UserError):
        return str(error).rstrip(".")
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:200]}"


def _stamp(time: datetime) -> int:
    """MLflow counts milliseconds."""
    return int(time.timestamp() * 1000)


class Tracker:
    """Uploads records to MLflow. `run_id` is the MLflow run of the last one, or None if that failed, and `url`
    the page that ranks it.

    Called as a run's observer it never raises: the record on disk is the truth, and can be uploaded later.
    """

    def __init__(
        self, workspace: Workspace, reporter: Reporter | None = None, illustrate: Illustrate | None = None
    ) -> None:
        self._workspace = workspace
        self._reporter = reporter or Reporter()
        self._illustrate = illustrate
        self.uri = tracking_uri(workspace)
        self.is_served = self.uri.startswith(("http", "databricks"))
        self.artifact_folder = workspace.root / ARTIFACTS
        self.run_id: str | None = None
        self.url: str | None = None
        self._failed = False

    def __call__(self, record: RunRecord, folder: Path, more_tags: dict[str, str] | None = None) -> None:
        if self._failed and record.status == "running":
            return
        try:
            self.run_id = self._uploaded_run(record, more_tags) or self.upload(record, folder, more_tags)
            self.url = self.url_of(benchmark_view(record))
        except Exception as error:  # whatever the server or its driver raises, the run must go on
            self._failed = True
            self.run_id = None
            self.url = None
            self._reporter.notice(
                f"MLflow did not take the run ({cause_of(error)}). It is safe on disk; `harness sync` uploads it."
            )

    def _uploaded_run(self, record: RunRecord, more_tags: dict[str, str] | None) -> str | None:
        """The id of a finished run that the workspace's own database has in full, found without importing MLflow."""
        database = self._workspace.root / DATABASE
        is_in_use = self.uri == local_uri(self._workspace) and database.exists()
        if record.status != "finished" or not is_in_use or is_broken(database):
            return None
        run = stored_run(database, experiment_name(), UID_TAG, record.uid)
        tags = tags_of(record) | {STATUS_TAG: "finished"} | (more_tags or {})
        if run is None or not tags.items() <= run.tags.items():
            return None
        self.experiment_id = run.experiment_id
        return run.run_id

    @cached_property
    def client(self) -> Any:
        if self.replace_broken_database():
            self._upload_all_records()
        if workspace_holding(self.uri):
            return connect(self.uri)  # which takes the lock of that workspace
        # Two processes that create the database at once would both run its migrations.
        with self._workspace.lock("mlflow"):
            return connect(self.uri)

    def replace_broken_database(self, *, thorough: bool = False) -> bool:
        """If the workspace's own database is in use and broken, set it aside for an empty one. True if that was done.

        Args:
            thorough: Check every page of the file, however large it is.
        """
        database = self._workspace.root / DATABASE
        with self._workspace.lock("mlflow"):
            is_in_use = workspace_holding(self.uri) == self._workspace
            if not (is_in_use and database.exists() and is_broken(database, thorough=thorough)):
                return False
            aside = create_empty_database(database)
        self._reporter.notice(
            f"MLflow's database was damaged, and is kept as {aside}. A new one is being filled from the run records; "
            "if that is cut off, `harness sync` finishes it. A sweep comes back when its command is repeated."
        )
        return True

    def _upload_all_records(self) -> None:
        uploader = Tracker(self._workspace, self._reporter, self._illustrate)
        records = read_records(run_folders(self._workspace), self._reporter)
        for folder, record in self._reporter.track(records.items(), "Uploading"):
            if not self._workspace.is_running(record.id):  # a running one uploads itself
                uploader(record, folder)

    @cached_property
    def experiment_id(self) -> str:
        name = experiment_name()
        client = self.client
        with self._workspace.lock("mlflow"):
            experiment = client.get_experiment_by_name(name)
            if experiment and experiment.lifecycle_stage == "active":
                return experiment.experiment_id
            if experiment:
                self._free_name_of(experiment)
            artifacts = None if self.is_served else self.artifact_folder.as_uri()
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client.create_experiment(name, artifact_location=artifacts, tags=kind)

    def _free_name_of(self, deleted: Any) -> None:
        """Rename a deleted experiment, which would keep its name for ever. Only an active one can be renamed."""
        new_name = f"{deleted.name} (deleted, id {deleted.experiment_id})"
        self.client.restore_experiment(deleted.experiment_id)
        try:
            self.client.rename_experiment(deleted.experiment_id, new_name)
        finally:
            self.client.delete_experiment(deleted.experiment_id)
        self._reporter.notice(
            f"The MLflow experiment {deleted.name!r} had been deleted. It stays so, as {new_name!r}, and a new one "
            "takes its name. `harness sync` uploads the earlier runs to it."
        )

    def save_view(self, view: View) -> None:
        """Add it to the experiment's saved views. One that is there already may have the user's changes, and stays."""
        if view.tag not in self.client.get_experiment(self.experiment_id).tags:
            self.client.set_experiment_tag(self.experiment_id, view.tag, view.content())

    def save_all_views(self) -> list[View]:
        """The overview, then the others of the workspace's runs. Runs of the first release get their tags here."""
        without_figures = Tracker(self._workspace, self._reporter)
        views = {view.key: view for view in (OVERVIEW, CURVES_VIEW)}
        for folder, record in read_records(run_folders(self._workspace), self._reporter).items():
            run = self.find(record.uid)
            if run is None:
                continue
            if BENCHMARK_TAG not in run.data.tags and not self._workspace.is_running(record.id):
                without_figures(record, folder, {NAME_TAG: run.info.run_name})  # the user may have renamed it
            view = benchmark_view(record)
            views[view.key] = view
        for view in views.values():
            self.save_view(view)
        return list(views.values())

    def url_of(self, view: View, port: int = UI_PORT) -> str | None:
        """On the user's own server, or else where `harness ui` serves. None if the server has no known address."""
        site = f"http://{UI_HOST}:{port}"
        if self.is_served:
            server = urlsplit(self.uri)
            if not server.scheme.startswith("http"):
                return None
            host = server.netloc.rpartition("@")[2]  # a password must not be printed
            site = f"{server.scheme}://{host}{server.path.rstrip('/')}"
        return site + view.address(self.experiment_id)

    def find(self, uid: str, tag: str = UID_TAG) -> Any:
        runs = self.client.search_runs([self.experiment_id], f"tags.`{tag}` = '{uid}'", max_results=1)
        return runs[0] if runs else None

    def upload(self, record: RunRecord, folder: Path, more_tags: dict[str, str] | None = None) -> str:
        """Bring the record's MLflow run up to date, and return its id."""
        tags = tags_of(record) | {UID_TAG: record.uid} | (more_tags or {})
        for outdated in filter(None, map(self.find, record.replaces)):
            self.client.delete_run(outdated.info.run_id)
        run = self.find(record.uid) or self.client.create_run(self.experiment_id, _stamp(record.started_at), tags)
        run_id = run.info.run_id
        uploaded_tags = run.data.tags
        changed_tags = {key: value for key, value in tags.items() if uploaded_tags.get(key) != value}
        if BENCHMARK_TAG in changed_tags or STATUS_TAG not in uploaded_tags:
            self.save_view(OVERVIEW)
            self.save_view(benchmark_view(record))
        self._log_setup(run, record, changed_tags)

        uploaded_sessions = int(uploaded_tags.get(_SESSIONS_TAG, 0))
        new_sessions = record.sessions[uploaded_sessions:]
        keys = point_keys(record) if new_sessions or record.curves_so_far else {}
        for result in new_sessions:
            self._log_points(run_id, record, session_points(record, result), result.finished_at, keys)
            self.client.set_tag(run_id, _SESSIONS_TAG, result.session + 1)
        if record.curves_so_far:
            self._log_points(run_id, record, live_points(record), record.started_at, keys)
        if changed_tags or uploaded_tags.get(STATUS_TAG) != record.status:
            self._log_description(run, record)
            self._log_status(run_id, record, folder)
        return run_id

    def _log_description(self, run: Any, record: RunRecord) -> None:
        """The run's command and its matrix, unless the user has written a description of their own."""
        present = run.data.tags.get(DESCRIPTION_TAG)
        if present is None or digest(present) == run.data.tags.get(_DESCRIPTION_DIGEST_TAG):
            description = description_of(record)
            tags = {DESCRIPTION_TAG: description, _DESCRIPTION_DIGEST_TAG: digest(description)}
            self.set_tags(run.info.run_id, tags)

    def set_tags(self, run_id: str, tags: dict[str, str]) -> None:
        from mlflow.entities import RunTag

        self.client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])

    def _log_setup(self, run: Any, record: RunRecord, tags: dict[str, str]) -> None:
        """The tags, and the settings and the data set unless the run has them."""
        from mlflow.entities import Param, RunTag

        settings = {} if run.data.params else record.settings | dict.fromkeys(record.unused, "(unused)")
        keys = distinct_keys(settings)
        self.client.log_batch(
            run.info.run_id,
            params=[Param(keys[name], str(value)) for name, value in settings.items()],
            tags=[RunTag(key, value) for key, value in tags.items()],
        )
        if not (run.inputs and run.inputs.dataset_inputs):
            self.client.log_inputs(run.info.run_id, [dataset_input(record)])

    def _log_status(self, run_id: str, record: RunRecord, folder: Path) -> None:
        status = _STATUSES[record.status]
        if record.status == "running":
            self.client.update_run(run_id, status)
        elif record.status == "finished":
            last = record.sessions[-1]
            measured = with_final_measures(record, folder, [record.data.metric])
            self._log_points(run_id, record, final_points(measured), last.finished_at, {})
            self._log_files(run_id, record, folder)
            # Stages from the cache can be older than the run.
            self.client.set_terminated(run_id, status, _stamp(max(record.started_at, last.finished_at)))
        else:
            self.client.set_terminated(run_id, status)
        self.client.set_tag(run_id, STATUS_TAG, record.status)

    def _log_files(self, run_id: str, record: RunRecord, folder: Path) -> None:
        self.client.log_artifacts(run_id, str(folder), RECORD_ARTIFACT)
        pictures = self._illustrate(record, folder) if self._illustrate else {}
        with tempfile.TemporaryDirectory() as figures:
            for name, content in pictures.items():
                (Path(figures) / name).write_bytes(content)
            # At the top, since MLflow's comparison of runs shows only the files there.
            self.client.log_artifacts(run_id, figures)

    def _log_points(
        self, run_id: str, record: RunRecord, points: Iterable[Point], time: datetime, keys: dict[str, str]
    ) -> None:
        """MLflow drops a point that it already holds, time stamp included, so no stamp may be "now"."""
        from mlflow.entities import Metric

        metrics = []
        for name, value, step in points:
            # A curve's point is sent while its session trains and again at its end, which is not known the first time.
            stamp = _stamp(record.started_at if name.startswith(CURVES) else time)
            if value is not None:
                metrics.append(Metric(keys.get(name, name), value, stamp, step))
        self.client.log_batch(run_id, metrics)
