"""One comparison under one metric: the scores of its rows, and the significance of their differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from harness.metrics import measures
from harness.records.record import Summary
from harness.records.scoring import QUERY_KEY
from reports import scoring, statistics
from reports.comparison import Comparison
from reports.judgments import data_notes, first_release_notes, metric_label
from reports.names import TASK_NAMES
from reports.rows import Estimate, Repeat, Row
from reports.statistics import Cells, Inference, Pool, Test
from reports.table import HIGHER, LOWER, MARK_SIGNS, MarkStyle


def default_reference(comparison: Comparison) -> Row:
    """The row that the others are tested against: the one with the lowest `reference_rank`, or else the first.

    It is never chosen by score, since testing against whichever row came out best would overstate significance.
    """
    ranks = {
        row: row.display.reference_rank for row in comparison.standard_rows() if row.display.reference_rank is not None
    }
    return min(ranks, key=lambda row: ranks[row], default=comparison.rows[0])


@dataclass(frozen=True)
class QuerySubset:
    """The queries of one `task` or of one `dataset`, or else all.

    `gold_age` narrows the tests further, to the queries behind Final old or Final new.
    """

    task: str | None = None
    dataset: str | None = None
    gold_age: Literal["old", "new"] | None = None

    def scores_of(self, repeat: Repeat) -> pd.DataFrame:
        scores = repeat.scores
        if self.task:
            scores = scores[scores["task"] == self.task]
        if self.dataset:
            scores = scores[scores["dataset"] == self.dataset]
        if self.gold_age:
            last = repeat.last_rankings
            is_old = last["gold_session"] == 0
            scores = scores.merge(last.loc[is_old if self.gold_age == "old" else ~is_old, QUERY_KEY])
        return scores


@dataclass
class Analysis:
    """A comparison, with the metric that scores it and the row that the others are tested against.

    `common_depth` is where all rankings were cut, if the rows searched to different depths and that matters.
    """

    comparison: Comparison
    metric: str
    reference: Row
    test: Test = "randomisation"
    common_depth: int | None = None
    subset: QuerySubset = QuerySubset()

    @classmethod
    def of(
        cls, comparison: Comparison, metric: str, reference: Row | None = None, test: Test = "randomisation"
    ) -> Self:
        """With every row scored under `metric`, whatever its runs recorded."""
        depth = scoring.common_depth(comparison, metric)
        scored = scoring.with_metric(comparison, metric, depth)
        position = comparison.rows.index(reference or default_reference(comparison))
        return cls(scored, metric, scored.rows[position], test, depth)

    @property
    def rows(self) -> list[Row]:
        return self.comparison.rows

    @property
    def measures(self) -> list[str]:
        """The names of the continual measures, in the order of the overall table's columns."""
        return statistics.measure_names(len(self.comparison.sessions))

    @cached_property
    def metric_label(self) -> str:
        """What captions and axes call the metric."""
        label = metric_label(self.comparison, self.metric)
        return f"{label} at depth {self.common_depth}" if self.common_depth else label

    @property
    def subject(self) -> str:
        """The words with which a caption begins: the metric and the data."""
        data = self.comparison.title
        if self.subset.task:
            data = f"the {TASK_NAMES[self.subset.task].lower()} queries of {data}"
        if self.subset.dataset:
            data = f"{self.subset.dataset} in {data}"
        return f"{self.metric_label} (%) on {data}"

    @property
    def notes(self) -> list[str]:
        """What stands under any table of these scores."""
        notes = first_release_notes(self.comparison, self.metric)
        if self.common_depth:
            notes.append(
                f"The rows searched to different depths, so all are compared at their common depth of "
                f"{self.common_depth}: deeper rankings are cut there."
            )
        return notes + data_notes(self.comparison)

    @cached_property
    def _summaries(self) -> dict[Repeat, Summary]:
        return {}

    def summary(self, repeat: Repeat) -> Summary:
        if repeat not in self._summaries:
            self._summaries[repeat] = repeat.summary(self.metric, self.subset.task, self.subset.dataset)
        return self._summaries[repeat]

    def _measures_of(self, repeat: Repeat) -> list[float | None]:
        summary = self.summary(repeat)
        return [*summary.figures, summary.final]

    def estimates(self, row: Row) -> list[Estimate]:
        """The row's mean and standard deviation for each of `measures`."""
        return row.estimates(self._measures_of)

    def means(self, rows: Sequence[Row]) -> np.ndarray:
        """The means by (row, measure), with NaN where one is undefined."""
        return np.array([row.means(self._measures_of) for row in rows])

    def by_strength(self) -> list[Row]:
        """The rows, that with the best Final first."""
        finals = np.nan_to_num(self.means(self.rows)[:, -1], nan=-np.inf)
        return [self.rows[index] for index in np.argsort(-finals, kind="stable")]

    @cached_property
    def pages(self) -> pd.Index:
        """The gold pages of the queries, over all splits: each seed may hold out other queries."""
        pages: set[str] = set()
        for repeat in self.comparison.repeats:
            pages.update(self.subset.scores_of(repeat)["gold_page"])
        return pd.Index(sorted(pages))

    def cells(self, scores: pd.DataFrame) -> Cells:
        sessions = len(self.comparison.sessions)
        return Cells(scores, self.metric, self.pages, sessions, self.comparison.record.data.moving_gold)

    def _pool(self, row: Row) -> Pool:
        cells = [self.cells(self.subset.scores_of(repeat)) for repeat in row.repeats]
        return list(zip(cells, row.weights, strict=True))

    def infer(self, rows: Sequence[Row], reference: Row) -> Inference:
        """Bootstrap samples of `rows`, and their paired tests against `reference`, which is one of them."""
        pools = [self._pool(row) for row in rows]
        return statistics.infer(pools, rows.index(reference), len(self.pages), len(self.comparison.sessions))

    @cached_property
    def inference(self) -> Inference:
        return self.infer(self.rows, self.reference)

    def marks(self, rows: Sequence[Row], reference: Row, inference: Inference) -> list[list[str]]:
        """By (row, measure), a mark where a score is significantly higher or lower than the reference's."""
        means = self.means(rows)
        return marks_of(means, means[rows.index(reference)], inference.corrected(self.test))

    def test_note(self, reference: Row) -> str:
        return marks_note(reference.name, self.test)


def marks_note(reference: str, test: Test, style: MarkStyle = "triangles") -> str:
    """The sentence of a legend that explains the marks."""
    signs = MARK_SIGNS[style]
    meaning = f"{signs[HIGHER]} and {signs[LOWER]}: higher or lower than"
    if signs[HIGHER] == signs[LOWER]:
        meaning = f"{signs[HIGHER]}: different from"
    return (
        f"{meaning} {reference} at p < {statistics.ALPHA} (two-sided paired {test} test, clustered by gold page; "
        "paired bootstrap for BWT; Holm's correction within each column)."
    )


def marks_of(means: np.ndarray, reference_means: np.ndarray, p_values: np.ndarray) -> list:
    """In the shape of `means`: which way each differs from the reference's, or nothing if not significantly."""
    directions = np.where(means > reference_means, HIGHER, LOWER)
    return np.where(p_values < statistics.ALPHA, directions, "").tolist()


def analysis_of(
    comparison: Comparison, rows: Sequence[Row], metric: str, reference: Row | None = None, test: Test = "randomisation"
) -> Analysis:
    """Of these rows alone, in this order. So Holm's correction counts only the rows that a table shows."""
    for row in rows:
        measures.require_depth(metric, row.record.depth, row.name)
    chosen = replace(comparison, rows=list(rows))
    scoring.require_same_queries(chosen.repeats)
    return Analysis.of(chosen, metric, reference, test)
