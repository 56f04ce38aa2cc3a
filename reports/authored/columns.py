"""The columns of an author's table on one benchmark, with their numbers and their marks of significance."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness._support.file_schema import at
from harness.errors import require_known
from reports import scoring
from reports.analysis import Analysis, QuerySubset, analysis_of, marks_of
from reports.authored.schema import ALL_SESSIONS_VP, BenchmarkEntry, ColumnEntry
from reports.authored.selection import require_session
from reports.comparison import Comparison
from reports.measures import Measure, measure_named
from reports.names import TASK_NAMES, key_of
from reports.rows import Estimate, Row
from reports.statistics import Test
from reports.table import Difference, Number
from reports.tables.cost import COST_COLUMNS, Costs
from reports.tables.forgetting import SHALLOW_NOTE


@dataclass(frozen=True)
class Filled:
    """A column's entry, and by row its estimates and marks. A column of costs has no `analysis` and no `measure`."""

    entry: ColumnEntry
    estimates: dict[Row, Estimate]
    marks: dict[Row, str]
    analysis: Analysis | None = None
    measure: Measure | None = None

    @property
    def subject(self) -> list[str]:
        entry = self.entry
        return [part for part in (entry.measure, entry.metric, entry.task, entry.dataset) if part]

    @property
    def key(self) -> str:
        """Its part of a key in macros.tex, which no new header changes."""
        return key_of(" ".join(self.subject)) + ("-difference" if self.entry.difference else "")

    def number(self, row: Row | None, reference: Row | None) -> Number:
        if row is None:
            return Number(None)
        estimate = self.estimates[row]
        mark = self.marks.get(row, "")
        if not self.entry.difference:
            return Number.of(estimate, mark)
        base = self.estimates[reference].mean if reference and reference is not row else None
        return Difference(None if base is None or estimate.mean is None else estimate.mean - base, mark=mark)

    @property
    def is_uncertain(self) -> bool:
        """Whether it is drift or crowding, and some row's rankings are too shallow to tell that."""
        if not (self.analysis and self.entry.measure in ("drift", "crowding")):
            return False
        return any(self.analysis.summary(repeat).drift_range for repeat in self.analysis.comparison.repeats)


@dataclass(frozen=True)
class Block:
    """One benchmark's part of a table. `comparison` has only the table's rows, and `position` indexes `Line.rows`."""

    entry: BenchmarkEntry
    name: str
    position: int
    comparison: Comparison
    columns: list[Filled]
    notes: list[str]

    @property
    def scores(self) -> list[Filled]:
        return [column for column in self.columns if column.analysis]

    @property
    def depends_on_hardware(self) -> bool:
        """Whether it shows a cost other than storage."""
        return any(not column.analysis and column.entry.measure != "storage_mb" for column in self.columns)

    @property
    def metric_labels(self) -> list[str]:
        return list(dict.fromkeys(column.analysis.metric_label for column in self.columns if column.analysis))

    @property
    def names_its_measure(self) -> bool:
        """False where one measure stands under several metrics or tasks, which then are the headers."""
        measures = {column.entry.measure for column in self.scores}
        kinds = {(column.entry.metric, column.entry.task, column.entry.dataset) for column in self.scores}
        return len(measures) > 1 or len(kinds) == 1

    @property
    def subject(self) -> str:
        if not self.scores:
            return f"Costs on {self.comparison.title}"
        measure = self.scores[0].measure
        prefix = "" if self.names_its_measure or measure is None else f"{measure.header} in "
        return f"{prefix}{', '.join(self.metric_labels)} (%) on {self.comparison.title}"

    @property
    def all_notes(self) -> list[str]:
        notes = list(self.notes)
        for column in self.columns:
            notes += column.analysis.notes if column.analysis else []
            notes += [SHALLOW_NOTE] if column.is_uncertain else []
        return notes

    def header(self, filled: Filled) -> str:
        """What sets a column of scores apart from its neighbours."""
        assert filled.measure and filled.analysis
        parts = [filled.measure.header] if self.names_its_measure else []
        if filled.entry.task:
            parts.append(TASK_NAMES[filled.entry.task])
        if filled.entry.dataset:
            parts.append(filled.entry.dataset)
        if len(self.metric_labels) > 1:
            parts.append(filled.analysis.metric_label)
        return ", ".join(parts) or "All"


class ColumnFiller:
    """Scores some rows of one comparison. Columns that share a metric and their queries share their tests.

    Args:
        comparison: The benchmark.
        rows: Those of its rows that the table shows.
        metric: For the columns that name none. By default the runs' headline metric.
        reference: The row to test against, or None for no tests.
        test: The paired test.
    """

    def __init__(
        self, comparison: Comparison, rows: Sequence[Row], metric: str | None, reference: Row | None, test: Test
    ) -> None:
        self._comparison = comparison
        self._rows = rows
        self.notes: list[str] = []
        self._metric = scoring.chosen_metric(replace(comparison, rows=list(rows)), metric, self.notes)
        self._reference = reference
        self._test = test
        self._analyses: dict[tuple[str, QuerySubset], Analysis] = {}

    def fill(self, entries: Sequence[ColumnEntry]) -> Iterator[Filled]:
        for index, entry in enumerate(entries):
            with at("columns", index):
                if entry.measure == ALL_SESSIONS_VP:
                    for session in self._comparison.sessions:
                        yield self._scores(entry.model_copy(update={"measure": f"vp{session}"}))
                else:
                    yield self._costs(entry) if entry.measure in COST_COLUMNS else self._scores(entry)

    def _costs(self, entry: ColumnEntry) -> Filled:
        position = Costs._fields.index(entry.measure)
        return Filled(entry, {row: row.estimates(Costs.of)[position] for row in self._rows}, {})

    def _scores(self, entry: ColumnEntry) -> Filled:
        measure = measure_named(entry.measure)
        if measure.session is not None:
            require_session(measure.session, self._comparison)
        datasets = self._comparison.record.data.size.datasets
        require_known("data set", filter(None, [entry.dataset]), datasets)
        require_known("task", filter(None, [entry.task]), {dataset.task.value for dataset in datasets.values()})

        metric = entry.metric or self._metric
        subset = QuerySubset(entry.task, entry.dataset)
        analysis = self._analysis(metric, subset)
        estimates = {}
        for row, scored_row in zip(self._rows, analysis.rows, strict=True):
            [estimates[row]] = scored_row.estimates(lambda repeat: [measure.read(analysis.summary(repeat))])
        tested = self._analysis(metric, replace(subset, gold_age=measure.gold_age))
        return Filled(entry, estimates, self._marks(tested, measure, estimates), analysis, measure)

    def _analysis(self, metric: str, subset: QuerySubset) -> Analysis:
        if (metric, subset) not in self._analyses:
            if subset == QuerySubset():
                analysis = analysis_of(self._comparison, self._rows, metric, self._reference, self._test)
            else:
                analysis = replace(self._analysis(metric, QuerySubset()), subset=subset)
            self._analyses[metric, subset] = analysis
        return self._analyses[metric, subset]

    def _marks(self, analysis: Analysis, measure: Measure, estimates: dict[Row, Estimate]) -> dict[Row, str]:
        if self._reference is None or measure.tested_as is None or estimates[self._reference].mean is None:
            return {}
        means = np.array([estimate.mean for estimate in estimates.values()], float)
        p_values = analysis.inference.corrected(self._test)[:, analysis.measures.index(measure.tested_as)]
        marks = marks_of(means, np.array(estimates[self._reference].mean), p_values)
        return dict(zip(self._rows, marks, strict=True))
