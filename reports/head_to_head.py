"""Two runs side by side: whether they differ, by how much, and on which tasks, sessions and queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from harness.errors import UserError
from harness.records.comparable import SEEDS, ComparisonKey
from harness.records.scoring import QUERY_KEY
from reports import scoring, statistics
from reports.analysis import Analysis, QuerySubset, analysis_of
from reports.comparison import SEPARATION_NOTES, Comparison
from reports.names import TASK_NAMES, row_names
from reports.rows import Repeat, Row
from reports.statistics import Test
from reports.table import (
    HIGHER,
    LOWER,
    P_VALUE_DIGITS,
    Cell,
    Column,
    Difference,
    Number,
    PValue,
    Section,
    Table,
    float_or_none,
)
from reports.texts import Texts


class Gap(NamedTuple):
    """Both runs' scores under one name, and the interval and p-value of the first less the second."""

    name: str
    first: float
    second: float
    interval: tuple[float, float] | None
    p: float

    @property
    def difference(self) -> float:
        return self.first - self.second

    @property
    def is_significant(self) -> bool:
        return self.p < statistics.ALPHA

    def as_json(self) -> dict[str, object]:
        numbers = {"first": self.first, "second": self.second, "difference": self.difference, "p": self.p}
        return {
            "name": self.name,
            **{key: float_or_none(value) for key, value in numbers.items()},
            "interval": self.interval,
        }


@dataclass(frozen=True)
class HeadToHead:
    """`final` decides. The gaps of each of the `sections` are Holm-corrected among themselves.

    `queries` has each query's scores after the last session, those that the first run gains most on first.
    """

    analysis: Analysis
    final: Gap
    sections: dict[str, list[Gap]]
    queries: pd.DataFrame
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [row.name for row in self.analysis.rows]

    @property
    def verdict(self) -> str:
        first, second = self.names
        if not self.queries["difference"].any():
            return f"{first} and {second} score alike on every query after the last session."
        difference, interval = Difference(self.final.difference, interval=self.final.interval).texts(2)
        p, _ = PValue(float_or_none(self.final.p)).texts(P_VALUE_DIGITS)
        finding = "does not differ significantly from"
        if self.final.is_significant:
            finding = "is better than" if self.final.difference > 0 else "is worse than"
        return f"{first} {finding} {second} in Final: {difference} points, 95% interval {interval}, p {p}."

    def table(self) -> Table:
        scores = [Column(name, digits=2) for name in self.names]
        columns = [Column("Measure"), *scores, Column("Difference", digits=2), Column("p", P_VALUE_DIGITS)]
        sections = [Section([_line(self.final)])]
        sections += [Section(list(map(_line, gaps)), heading) for heading, gaps in self.sections.items()]
        legend = (
            f"Brackets: 95% bootstrap intervals. p: paired {self.analysis.test} test by gold page (bootstrap for BWT), "
            "Holm-corrected within each section. Both cover the choice of queries, and not the luck of a seed."
        )
        title = " against ".join(self.names)
        return Table("compare", title, f"{self.analysis.subject}.", columns, sections, self.notes, legend)


def head_to_head(first: Repeat, second: Repeat, metric: str | None, test: Test, texts: Texts) -> HeadToHead:
    _require_paired(first, second)
    record = first.record
    rows = [Row(name, [repeat]) for name, repeat in zip(_names(first, second), (first, second), strict=True)]
    comparison = Comparison(ComparisonKey.of(record), record.data.name, (first.split_seed,), rows)
    notes: list[str] = []
    analysis = analysis_of(comparison, rows, scoring.chosen_metric(comparison, metric, notes), rows[1], test)

    sections = {}
    if len(comparison.sessions) > 1:
        sections["Across sessions"] = [_gap(analysis, name, name) for name in ("AP", "BWT", "FWT")]
        sections["Each session's own queries"] = [_gap(analysis, f"VP{t}", f"VP{t}") for t in comparison.sessions]
    tasks = record.task_matrices()
    if len(tasks) > 1:
        of_tasks = {TASK_NAMES[task]: replace(analysis, subset=QuerySubset(task)) for task in tasks}
        sections["Final by task"] = [_gap(of_task, "Final", name) for name, of_task in of_tasks.items()]
    corrected = {heading: _corrected(gaps) for heading, gaps in sections.items()}
    final = _gap(analysis, "Final", "Final")
    return HeadToHead(analysis, final, corrected, _queries(analysis, texts), notes + analysis.notes)


def _require_paired(first: Repeat, second: Repeat) -> None:
    for repeat in (first, second):
        if repeat.record.status != "finished":
            raise UserError(f"{repeat.record.id} is unfinished. Repeat its command to resume it.")
    keys = [ComparisonKey.of(repeat.record) for repeat in (first, second)]
    reasons = [note for field, note in SEPARATION_NOTES.items() if getattr(keys[0], field) != getattr(keys[1], field)]
    if first.split_seed != second.split_seed:
        reasons.append("Runs on different splits are never paired.")
    if reasons:
        raise UserError(
            f"{first.record.id} and {second.record.id} cannot be compared. {' '.join(reasons)} Repeat one of them "
            "with the other's data and protocol."
        )


def _names(first: Repeat, second: Repeat) -> list[str]:
    records = [first.record, second.record]
    names = row_names(records, [record.label for record in records])
    if names[0] != names[1]:
        return names
    if any(first.record.settings[seed] != second.record.settings[seed] for seed in SEEDS):
        return [f"{names[0]} (seed {repeat.seed})" for repeat in (first, second)]
    return [f"{names[0]} (first)", f"{names[0]} (second)"]


def _gap(analysis: Analysis, measure: str, name: str) -> Gap:
    column = analysis.measures.index(measure)
    first, second = analysis.means(analysis.rows)[:, column]
    if np.isnan(first - second):  # as for a task that has no query left
        return Gap(name, first, second, None, np.nan)
    inference = analysis.inference
    interval = statistics.interval(inference.difference_draws[0, :, column])
    return Gap(name, float(first), float(second), interval, float(inference.p_values[analysis.test][0, column]))


def _corrected(gaps: Sequence[Gap]) -> list[Gap]:
    p_values = statistics.holm(np.array([gap.p for gap in gaps]))
    return [gap._replace(p=float(p)) for gap, p in zip(gaps, p_values, strict=True)]


def _line(gap: Gap) -> list[Cell]:
    mark = (HIGHER if gap.difference > 0 else LOWER) if gap.is_significant else ""
    difference = Difference(float_or_none(gap.difference), interval=gap.interval, mark=mark)
    return [
        gap.name,
        Number(float_or_none(gap.first)),
        Number(float_or_none(gap.second)),
        difference,
        PValue(float_or_none(gap.p)),
    ]


def _queries(analysis: Analysis, texts: Texts) -> pd.DataFrame:
    first, second = (row.repeats[0].last_scores.set_index(QUERY_KEY) for row in analysis.rows)
    queries = pd.DataFrame({"first": 100 * first[analysis.metric], "second": 100 * second[analysis.metric]})
    queries["difference"] = (queries["first"] - queries["second"]).round(9)
    queries.insert(0, "text", queries.index.map(texts.queries(queries.index)))
    queries.insert(0, "session", first["query_session"])
    return queries.sort_values("difference", ascending=False, kind="stable").reset_index()
