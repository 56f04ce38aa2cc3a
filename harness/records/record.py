"""The run record: all that is known of a run, without weights or the data's text."""

from collections.abc import Mapping
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from harness._support.storage import read_versioned, write_json
from harness.data.account import left_out
from harness.data.benchmark import Benchmark
from harness.data.catalog import data_title
from harness.data.scored_cells import ScoredCells, scored_sessions
from harness.data.statistics import BenchmarkSize, benchmark_size
from harness.display import Display, registered_display
from harness.documents import Judgments
from harness.errors import FileError, require_known
from harness.metrics import continual
from harness.metrics.continual import Matrix
from harness.records.environment import Environment
from harness.records.summary import FinalMeasures, FinalMeasuresByLevel
from harness.records.summary import Summary as Summary
from harness.registry import variant_name

FORMAT_VERSION = 1
RECORD = "run.json"
IMPORTED = "imported"  # the method of a run that another system made
PUBLISHED_MARK = " (published)"  # ends the label of a run that came with the package

Status = Literal["running", "finished", "failed", "interrupted", "pruned"]

STALE_HITS = "stale_hits"
"""The measure of a session: the share of a method's own hits that were stale, in percent."""

PROTOCOL_CHOICES = ("split.labels", "split.join", "evaluation.max_queries")
"""Settings that make another experiment of a benchmark. A record has them only where they are not the default."""

_SELF_MATCH_NOTES = {
    "removed": "A page with the same id as its query is taken out of the ranking, as BEIR does. "
    "evaluation.self_matches=keep leaves it in.",
    "kept": "A page with the same id as its query stays in the ranking. If such a page is the query itself, "
    "evaluation.self_matches=remove takes it out, as BEIR does.",
}


class DataInfo(BaseModel):
    """The benchmark that a run was scored on. `metric` is its headline metric.

    Attributes:
        judgments: `evidence` for KILT's sets of pages, and `qrels` for a table of judgments with their grades. It is
            None if the first release prepared the data, which kept no grades.
        left_out: What of the benchmark's files is not scored or was not read, a sentence each.
        self_matches: Whether a page that is the query itself was `kept` or `removed`. None if there is no such page.
        moving_gold: Whether a query's gold can differ between sessions, and with it the queries that are scored.
    """

    name: str
    digest: str
    synthetic: bool
    metric: str
    size: BenchmarkSize
    judgments: Judgments | None = None
    left_out: list[str] = []
    self_matches: Literal["kept", "removed"] | None = None
    moving_gold: bool = False

    @property
    def title(self) -> str:
        return data_title(self.name, self.synthetic)

    @property
    def notes(self) -> list[str]:
        """What was left out, and what became of self-matches."""
        return [*self.left_out, _SELF_MATCH_NOTES[self.self_matches]] if self.self_matches else list(self.left_out)

    @property
    def pinned_name(self) -> str:
        """What `--data` takes for this very content, whatever else has its name by then."""
        return f"{self.name}@{self.digest[:16]}"

    @classmethod
    def of(cls, name: str, benchmark: Benchmark) -> Self:
        manifest = benchmark.store.manifest
        return cls(
            name=name,
            digest=manifest.digest,
            synthetic=manifest.synthetic,
            metric=manifest.metric,
            size=benchmark_size(benchmark),
            judgments=manifest.judgments,
            left_out=left_out(manifest),
            moving_gold=benchmark.has_moving_gold,
        )


class Cost(BaseModel):
    """What one session cost. A reused stage counts at what it cost when it was computed.

    `parallel_seconds` is the training time if independent work, such as each task's adapter, ran side by side.
    """

    train_seconds: float
    parallel_seconds: float
    search_seconds: float
    queries: int
    peak_memory_bytes: int
    peak_gpu_bytes: int
    model_bytes: int


class SessionResult(BaseModel):
    """All that is known after one session.

    `scores[metric][dataset][i]` is the score on session i's queries, in percent: one row of that data set's matrix.
    `part_keys` has the training key of each of the method's parts. An imported run has no keys, environment or cost.
    """

    session: int
    finished_at: datetime
    scores: dict[str, dict[str, list[float | None]]]
    training_key: str | None = None
    evaluation_key: str | None = None
    part_keys: dict[str, str] = {}
    environment: Environment | None = None
    cost: Cost | None = None
    measures: dict[str, float] = {}
    curves: dict[str, dict[int, float]] = {}
    notices: list[str] = []


class RunRecord(BaseModel):
    """The content of `run.json`.

    Attributes:
        id: Follows from the config, the code and the data. It is the name of the run's folder.
        uid: Tells this computation from the earlier ones of the same run, which it `replaces`.
        settings: Every setting by dotted key. The user has `changed` some, and the `unused` ones had no effect.
        fingerprints: What identifies each model and user's function, by setting, and under `code` the method.
        shares_base: Whether the class that the method starts from saved its session 0.
        declared: The name and citation that the method gave itself.
        final_measures: By metric, the measures that the matrix cannot give. They are stored when the run finishes, and
            `with_final_measures` computes them for a record that lacks them.
        curves_so_far: The training curves of the session after the last of `sessions`, while that one trains.
    """

    format_version: int = FORMAT_VERSION
    id: str
    uid: str
    replaces: list[str] = []
    status: Status
    error: str | None = None
    label: str | None
    started_at: datetime
    method: str
    ablation: str | None
    profile: str
    search_mode: str
    depth: int
    stage_keys: list[str] = []
    shares_base: bool = False
    settings: dict[str, Any]
    changed: dict[str, Any]
    unused: list[str] = []
    fingerprints: dict[str, str]
    data: DataInfo
    sessions: list[SessionResult] = []
    declared: Display | None = None
    final_measures: dict[str, FinalMeasuresByLevel] = {}
    curves_so_far: dict[str, dict[int, float]] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate(read_versioned(folder / RECORD, FORMAT_VERSION))
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise FileError(folder / RECORD, None, f"{field} is damaged. Repeat the run.") from error

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, self.model_dump(mode="json"))

    @property
    def name(self) -> str:
        return self.label or variant_name(self.method, self.ablation).removeprefix("__main__:")

    @property
    def display(self) -> Display:
        """How tables show the method. A record that does not say takes it from the installed method of its name."""
        return self.declared or registered_display(self.method, self.ablation)

    @property
    def lineage(self) -> list[str]:
        """What a new computation of this run `replaces`."""
        return [*self.replaces, self.uid]

    @property
    def remarks(self) -> list[str]:
        """Whatever sets these scores apart from exact search for test queries on real data, by the usual protocol."""
        remarks = {
            "synthetic": self.data.synthetic,
            f"{self.search_mode} search": self.search_mode != "exact",
            "validation": self.settings["evaluation.queries"] != "test",
        }
        return [*(remark for remark, applies in remarks.items() if applies), *self.protocol_remarks]

    @property
    def protocol_remarks(self) -> list[str]:
        return protocol_remarks(self.settings)

    @property
    def cells(self) -> ScoredCells:
        return self.settings.get("evaluation.cells", "all")

    def scored_sessions(self, session: int) -> range:
        """Those whose queries are searched after `session`."""
        return scored_sessions(self.cells, session, last_session=len(self.data.size.pages) - 1)

    @property
    def stale_hits(self) -> list[float]:
        """For each session, the share of the method's hits that were old versions or removed pages, in percent."""
        return [result.measures.get(STALE_HITS, 0.0) for result in self.sessions]

    @property
    def costs(self) -> list[Cost]:
        return [result.cost for result in self.sessions if result.cost]

    @property
    def notices(self) -> list[str]:
        """Of all sessions, each once."""
        return list(dict.fromkeys(chain.from_iterable(result.notices for result in self.sessions)))

    @property
    def notes(self) -> list[str]:
        """All that a reader of its scores should know. Those on drift need the record's `final_measures`."""
        drift_notes = self.summary().drift_notes if self.status == "finished" else []
        return [*self.data.notes, *self.notices, *drift_notes]

    def dataset_matrices(self, metric: str | None = None) -> dict[str, Matrix]:
        """For each data set, its score on session i's queries after session t, as `[t][i]`."""
        if metric and self.sessions:
            require_known("metric", [metric], self.sessions[0].scores)
        rows = [result.scores[metric or self.data.metric] for result in self.sessions]
        return {dataset: [row[dataset] for row in rows] for dataset in self.data.size.datasets}

    def task_matrices(self, metric: str | None = None) -> dict[str, Matrix]:
        """The same for each task, as the mean of its data sets."""
        tasks = {name: dataset.task.value for name, dataset in self.data.size.datasets.items()}
        return continual.matrices_by_group(self.dataset_matrices(metric), tasks)

    def summary(self, metric: str | None = None) -> Summary:
        """Over the sessions so far, in the benchmark's headline metric unless another is named.

        Final, drift and crowding are None unless the record has its `final_measures`. So is BWT where gold moves.
        """
        stored = self.final_measures_of(metric)
        matrix = continual.mean_matrix(self.dataset_matrices(metric).values())
        return self._summary(matrix, stored.overall if stored else None)

    def task_summaries(self, metric: str | None = None) -> dict[str, Summary]:
        """The same for each task."""
        stored = self.final_measures_of(metric)
        by_task = stored.tasks if stored else {}
        return {task: self._summary(matrix, by_task.get(task)) for task, matrix in self.task_matrices(metric).items()}

    def dataset_summaries(self, metric: str | None = None) -> dict[str, Summary]:
        """The same for each data set."""
        stored = self.final_measures_of(metric)
        by_name = stored.datasets if stored else {}
        return {
            name: self._summary(matrix, by_name.get(name)) for name, matrix in self.dataset_matrices(metric).items()
        }

    def final_measures_of(self, metric: str | None = None) -> FinalMeasuresByLevel | None:
        """Those of the metric, if the record has them for its latest session."""
        stored = self.final_measures.get(metric or self.data.metric)
        return stored if stored and stored.session == len(self.sessions) - 1 else None

    def _summary(self, matrix: Matrix, measures: FinalMeasures | None) -> Summary:
        return Summary.of(matrix, measures, moving_gold=self.data.moving_gold)


def protocol_remarks(settings: Mapping[str, Any]) -> list[str]:
    """Each of the `PROTOCOL_CHOICES` among a record's settings, such as `max_queries=100`."""
    return [f"{key.partition('.')[2]}={settings[key]}" for key in PROTOCOL_CHOICES if key in settings]


def read_if_written(folder: Path) -> RunRecord | None:
    """The record in a folder, or None. None also for a damaged one: whoever goes on with the run will say so."""
    try:
        return RunRecord.read(folder)
    except (FileNotFoundError, FileError):
        return None


def mark_ended(folder: Path, status: Status, message: str) -> None:
    """Close the record of a run whose process died or was stopped."""
    record = read_if_written(folder)
    if record and record.status == "running":
        record.status = status
        record.error = message
        record.write(folder)
