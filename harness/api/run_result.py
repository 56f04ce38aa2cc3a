"""What `harness.run` returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.api.mlflow_model import log_model
from harness.api.notebook import Shown
from harness.api.trained import TrainedRetriever
from harness.errors import UserError, require_known
from harness.metrics.measures import canonical, canonical_names, label
from harness.records.final_measures import with_final_measures
from harness.records.frames import cost_frame, hits_frame, matrix_frame, read_table
from harness.records.record import RunRecord, Summary
from harness.records.rescoring import with_metrics
from harness.retriever import Context, ContinualRetriever
from harness.running.restore import restore
from harness.workspace import Workspace

ALL_DATA_SETS = "all data sets"

# The columns of `RunResult.table` after those of VP, by field of `Summary`.
_COLUMNS = {
    "ap": "AP",
    "bwt": "BWT",
    "fwt": "FWT",
    "final": "Final",
    "final_old": "Final old",
    "final_new": "Final new",
    "drift": "Drift",
    "crowding": "Crowding",
}
_RANGE_COLUMNS = {"drift_least": "Drift least", "drift_most": "Drift most"}


@dataclass(frozen=True, repr=False)
class RunResult(Shown):
    """One method's results on one benchmark. A `metric` of None is the benchmark's headline metric.

    Any other metric, such as `map` or `ndcg@20`, is computed from the stored rankings if the run did not record it.

    Attributes:
        record: All that `run.json` holds.
        folder: Where the record is.
        workspace: Where its models and its data are.
        mlflow_run_id: Its run in MLflow. None if the upload failed, or if the run was only loaded.
        method: The class that was run, unless the run was only loaded.
        mlflow_url: The page of MLflow that ranks it among the runs on its benchmark.
    """

    record: RunRecord
    folder: Path
    workspace: Workspace
    mlflow_run_id: str | None = None
    method: type[ContinualRetriever] | None = None
    mlflow_url: str | None = None
    _measured_by_metric: dict[str, RunRecord] = field(default_factory=dict, init=False, compare=False)

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting that it ran with, by dotted key."""
        return dict(self.record.settings)

    @property
    def notices(self) -> list[str]:
        """What a reader of its scores should know, such as the queries that its benchmark left out."""
        if self.record.status != "finished":
            return self.record.notes
        record, _ = self._measured(None)
        return record.notes

    def summary(self, metric: str | None = None) -> Summary:
        """Its `vp`, `ap`, `bwt`, `fwt`, `final`, `drift` and so on, in percent, over all data sets."""
        record, metric = self._measured(metric)
        return record.summary(metric)

    def table(self, metric: str | None = None) -> pd.DataFrame:
        """The same measures with a row for each data set, each task, and all data sets together."""
        record, metric = self._measured(metric)
        levels = {
            "data set": record.dataset_summaries(metric),
            "task": record.task_summaries(metric),
            "overall": {ALL_DATA_SETS: record.summary(metric)},
        }
        summaries = {(level, name): summary for level, by_name in levels.items() for name, summary in by_name.items()}
        has_range = any(summary.drift_range for summary in summaries.values())
        headers = _COLUMNS | _RANGE_COLUMNS if has_range else _COLUMNS
        rows = [[*summary.vp, *(getattr(summary, name) for name in headers)] for summary in summaries.values()]
        columns = [*(f"VP{result.session}" for result in self.record.sessions), *headers.values()]
        return pd.DataFrame(rows, pd.MultiIndex.from_tuples(summaries), columns, dtype=float)

    def matrix(self, metric: str | None = None, *, dataset: str | None = None, task: str | None = None) -> pd.DataFrame:
        """`matrix().loc[t, i]` is the score on session i's queries after session t, in percent.

        It is the mean over all data sets, unless one `dataset` or one `task` is named.
        """
        if dataset and task:
            raise UserError("Name a data set or a task, and not both.")
        metric = self._metric_name(metric)
        record, _ = self._with_metric(metric)
        name = dataset or task
        if name is None:
            return matrix_frame(record.summary(metric).matrix)
        matrices = record.dataset_matrices(metric) if dataset else record.task_matrices(metric)
        require_known("data set" if dataset else "task", [name], matrices)
        return matrix_frame(matrices[name])

    def scores(self, metrics: str | Iterable[str] = ()) -> pd.DataFrame:
        """A row for each query after each session, with each recorded metric and any other `metrics`, from 0 to 1."""
        return with_metrics(self.record, self.folder, canonical_names(metrics)).scores

    def rankings(self) -> pd.DataFrame:
        """A row for each page that was returned for each query after each session, with its rank and score."""
        return hits_frame(read_table(self.folder, "rankings"))

    def queries(self) -> pd.DataFrame:
        """A row for each query, with its session, its task and the ids of its gold pages when it was first scored."""
        return read_table(self.folder, "queries")

    def costs(self) -> pd.DataFrame:
        """A row for each session, with its time, its memory and the size of its model."""
        return cost_frame(self.record)

    def retriever(
        self, session: int | None = None, *, device: str = "auto", reporter: Reporter | None = None
    ) -> TrainedRetriever:
        """The trained retriever as it stood after `session`, by default the last one."""
        with showing_progress(reporter) as display:
            restored = restore(self.record, self.workspace, Context(display, device), session, self.method)
        return TrainedRetriever(restored)

    def log_model(self, *, reporter: Reporter | None = None) -> str:
        """Log the trained retriever, with its corpus, as an MLflow model. Returns its address, `runs:/<id>/model`."""
        self._require_finished()
        with showing_progress(reporter) as display:
            return log_model(self.record, self.folder, self.workspace, display)

    def _metric_name(self, metric: str | None) -> str:
        return canonical(metric or self.record.data.metric)

    def _with_metric(self, name: str) -> tuple[RunRecord, pd.DataFrame | None]:
        """A record that has the metric, and its table of scores if the metric had to be computed."""
        if all(name in result.scores for result in self.record.sessions):
            return self.record, None
        return with_metrics(self.record, self.folder, [name])

    def _measured(self, metric: str | None) -> tuple[RunRecord, str]:
        """A record that has Final and drift under the metric, and the metric's name there."""
        self._require_finished()
        name = self._metric_name(metric)
        if name not in self._measured_by_metric:
            record, scores = self._with_metric(name)
            self._measured_by_metric[name] = with_final_measures(record, self.folder, [name], scores)
        return self._measured_by_metric[name], name

    def _require_finished(self) -> None:
        """Measures over some of the sessions would pass for those of the whole run."""
        if self.record.status != "finished":
            raise UserError(f"{self._progress()} Run it again to resume it; `matrix()` has its scores so far.")

    def _progress(self) -> str:
        record = self.record
        return f"{record.id} is unfinished ({record.status}, {len(record.sessions)} of {len(record.data.size.pages)})."

    def _title(self) -> str:
        return run_title(self.record)

    def _notes(self) -> list[str]:
        return self.notices

    def __repr__(self) -> str:
        return super().__repr__() if self.record.status == "finished" else self._progress()

    def _repr_html_(self) -> Any:
        return super()._repr_html_() if self.record.status == "finished" else None


def run_title(record: RunRecord) -> str:
    queries = record.settings["evaluation.queries"]
    data = record.data
    metric = label(data.metric, data.judgments)
    setup = [f"{queries} queries", f"{record.search_mode} search", *record.protocol_remarks]
    return f"{record.name} on {data.title}: {metric} (%), {', '.join(setup)}"
