"""Runs as a report sees them. Runs that differ only in their seeds are the repeats of one row."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from harness.display import Display
from harness.errors import unknown
from harness.records import rescoring
from harness.records.final_measures import with_final_measures
from harness.records.frames import read_table
from harness.records.gold import judged_rankings
from harness.records.record import RunRecord, Summary
from harness.records.scoring import QUERY_KEY
from harness.registry import variant_name
from reports.names import Variant

_QUERY_FACTS = ["task", "contains_gold_title", "gold_in_training", "gold_page"]


@dataclass(eq=False)
class Repeat:
    """A finished run: its record, and its folder, from which tables are read when they are first needed.

    `rescored` stands in for the folder's table of scores, once metrics were computed anew.
    """

    record: RunRecord
    folder: Path
    rescored: pd.DataFrame | None = None
    _measured: dict[str, RunRecord] = field(default_factory=dict, init=False, repr=False)

    def with_metrics(self, metrics: Sequence[str], depth: int | None = None) -> "Repeat":
        """The run with these metrics too, of rankings cut at `depth`. What it lacks comes from its stored rankings."""
        is_cut = depth is not None and depth < self.record.depth
        if not is_cut and all(metric in self.record.sessions[0].scores for metric in metrics):
            return self
        rescored = rescoring.with_metrics(self.record, self.folder, metrics, depth)
        return Repeat(rescored.record, self.folder, rescored.scores)

    def summary(self, metric: str, task: str | None = None, dataset: str | None = None) -> Summary:
        """Over all data sets, or else over one task or one data set.

        It has Final and drift, which come from the run's tables if the record lacks them.
        """
        if metric not in self._measured:
            self._measured[metric] = with_final_measures(self.record, self.folder, [metric], self.rescored)
        record = self._measured[metric]
        if dataset:
            return record.dataset_summaries(metric)[dataset]
        if task:
            return record.task_summaries(metric)[task]
        return record.summary(metric)

    @property
    def split_seed(self) -> int:
        return self.record.settings["split.seed"]

    @property
    def seed(self) -> int:
        return self.record.settings["seed"]

    @cached_property
    def asked(self) -> set[tuple[str, str, int]]:
        """The data set, the id and the session of each query that it was scored on."""
        return set(self.queries[[*QUERY_KEY, "query_session"]].itertuples(index=False, name=None))

    @property
    def last_session(self) -> int:
        return len(self.record.sessions) - 1

    @cached_property
    def queries(self) -> pd.DataFrame:
        """A line for each query, as first scored. `gold_page`, its first page of evidence, is the unit of resampling.

        A query without any relevant page is a unit by itself.
        """
        queries = read_table(self.folder, "queries")
        gold_pages = []
        for query in queries.itertuples():
            pages = chain.from_iterable(query.evidence)
            gold_pages.append(next(pages, f"no page for {query.dataset}:{query.query_id}"))
        return queries.assign(gold_page=gold_pages)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A line for each query after each session, with its scores and what `queries` says of it."""
        scores = read_table(self.folder, "scores") if self.rescored is None else self.rescored
        return scores.merge(self.queries[[*QUERY_KEY, *_QUERY_FACTS]], on=QUERY_KEY, validate="many_to_one")

    @property
    def last_scores(self) -> pd.DataFrame:
        return self.scores[self.scores["after_session"] == self.last_session]

    @cached_property
    def has_multi_page_evidence(self) -> bool:
        """Whether some query is answered only by several pages together, which a table of judgments cannot say."""
        table = self.rankings if self.record.data.moving_gold else self.queries
        evidence_sets = chain.from_iterable(table["evidence"])
        return any(len(set(pages)) > 1 for pages in evidence_sets)

    @cached_property
    def rankings(self) -> pd.DataFrame:
        """A line for each query after each session, with the pages that were retrieved."""
        return read_table(self.folder, "rankings")

    @cached_property
    def last_rankings(self) -> pd.DataFrame:
        """Those after the last session, with each one's `gold` as it then stood, and its `gold_session`."""
        return judged_rankings(self.folder, self.last_session)


@dataclass(frozen=True)
class Estimate:
    """A mean over repeats. `spread` is their standard deviation, if there are several."""

    mean: float | None
    spread: float | None = None


@dataclass(eq=False)
class Row:
    """One method with one set of settings. `style_number` picks its colour and marker in figures.

    `given_name` is what an author calls it in one figure.
    """

    name: str
    repeats: Sequence[Repeat]
    style_number: int = 0
    given_name: str = ""

    @property
    def shown_name(self) -> str:
        return self.given_name or self.name

    @property
    def record(self) -> RunRecord:
        """The first repeat's record, for the facts that all of them share."""
        return self.repeats[0].record

    @property
    def variant(self) -> Variant:
        return self.record.method, self.record.ablation

    @cached_property
    def display(self) -> Display:
        """What the method declares of its place in a report."""
        return self.record.display

    @property
    def metrics(self) -> Collection[str]:
        """The ranking metrics that any of its runs recorded."""
        return {metric for repeat in self.repeats for metric in repeat.record.sessions[0].scores}

    @property
    def notices(self) -> list[str]:
        """What its runs told their users, each once."""
        notices = [notice for repeat in self.repeats for notice in repeat.record.notices]
        return list(dict.fromkeys(notices))

    @property
    def aliases(self) -> list[str]:
        """What a user may call it: its name, its method and ablation, or the id of one of its runs."""
        run_ids = [repeat.record.id for repeat in self.repeats]
        return [self.name, variant_name(*self.variant), *run_ids]

    def is_called(self, name: str) -> bool:
        """Whether that is one of its `aliases`, in any letter case."""
        return name.casefold() in map(str.casefold, self.aliases)

    @property
    def weights(self) -> list[float]:
        """Each repeat's weight in a mean. Splits count equally, and so do the training seeds within a split."""
        repeats_by_split = Counter(repeat.split_seed for repeat in self.repeats)
        split_weight = 1 / len(repeats_by_split)
        return [split_weight / repeats_by_split[repeat.split_seed] for repeat in self.repeats]

    def estimates(self, figures: Callable[[Repeat], Sequence[float | None]]) -> list[Estimate]:
        """The mean of each number that `figures` reads from a repeat. One that any repeat lacks is undefined."""
        by_repeat = [figures(repeat) for repeat in self.repeats]
        return [self._estimate(values) for values in zip(*by_repeat, strict=True)]

    def means(self, figures: Callable[[Repeat], Sequence[float | None]]) -> np.ndarray:
        """The means of `estimates`, with NaN where one is undefined."""
        return np.array([estimate.mean for estimate in self.estimates(figures)], float)

    def _estimate(self, values: Sequence[float | None]) -> Estimate:
        numbers = np.array(values, float)
        if np.isnan(numbers).any():
            return Estimate(None)
        mean = float(numbers @ self.weights)
        spread = float(numbers.std(ddof=1)) if len(numbers) > 1 else None
        return Estimate(mean, spread)


def require_row_called(name: str, rows: Sequence[Row], advice: str = "") -> None:
    if not any(row.is_called(name) for row in rows):
        suggestions = {row.name for row in rows} | {variant_name(*row.variant) for row in rows}
        raise unknown("row", name, suggestions, advice=advice)
