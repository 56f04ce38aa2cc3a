"""Computes from a record's tables the measures that its matrix cannot give: Final, drift, and BWT as gold moves.

They describe a run after its last session, T. A finished run stores them, and for any other they are computed here
when they are wanted.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness._support.iteration import chunks
from harness.metrics.drift import PartialRanking, RankingPair, common_gold, drifts, stand_for_ranks
from harness.records.frames import NO_SCORE, QUERY_KEY, SCORE_KEY, missing_rankings, read_table
from harness.records.gold import judged_rankings
from harness.records.record import IMPORTED, RunRecord
from harness.records.summary import FinalMeasures, FinalMeasuresByLevel

_CELL = ["query_session", "after_session"]
_DECIMALS = 12  # of losses that count as equal
_PAIRS_AT_ONCE = 5000  # bounds the memory

Group = tuple[str, ...]
"""The data sets of one line of a summary: all of them, those of a task, or a single one."""


def with_final_measures(
    record: RunRecord, folder: Path, metrics: Iterable[str] | None = None, scores: pd.DataFrame | None = None
) -> RunRecord:
    """The record, or a copy of it, whose summaries have every measure under these metrics. Nothing is written.

    Args:
        record: The record in `folder`. It may have been cut to its first sessions, or to a smaller depth.
        folder: Holds the record's tables.
        metrics: Canonical names. By default all that the record has scores of.
        scores: Stands in for the folder's table of scores, if metrics were computed anew.
    """
    if not record.sessions:
        return record
    wanted = record.sessions[-1].scores if metrics is None else metrics
    missing = [metric for metric in dict.fromkeys(wanted) if record.final_measures_of(metric) is None]
    if not missing:
        return record
    computed = _by_metric(record, folder, missing, scores)
    return record.model_copy(update={"final_measures": record.final_measures | computed})


def store_final_measures(record: RunRecord, folder: Path) -> None:
    """Give the record of a run that has done its last session the measures of its tables, under every metric."""
    record.final_measures = _by_metric(record, folder, list(record.sessions[-1].scores), None)


def _by_metric(
    record: RunRecord, folder: Path, metrics: list[str], scores: pd.DataFrame | None
) -> dict[str, FinalMeasuresByLevel]:
    last_session = len(record.sessions) - 1
    datasets = record.data.size.datasets
    tasks: dict[str, list[str]] = {}
    for name, dataset in datasets.items():
        tasks.setdefault(dataset.task.value, []).append(name)
    groups = {tuple(datasets), *map(tuple, tasks.values()), *((name,) for name in datasets)}

    has_scores = any(score is not None for row in record.summary(metrics[0]).matrix for score in row)
    has_all_queries = 0 in record.scored_sessions(last_session)  # under `ends`, only once the run is finished
    if has_scores and has_all_queries:
        measured = _measure(record, folder, metrics, read_table(folder, "scores") if scores is None else scores, groups)
    else:
        measured = {(group, metric): FinalMeasures() for group in groups for metric in metrics}
    return {
        metric: FinalMeasuresByLevel(
            session=last_session,
            overall=measured[tuple(datasets), metric],
            tasks={task: measured[tuple(members), metric] for task, members in tasks.items()},
            datasets={name: measured[(name,), metric] for name in datasets},
        )
        for metric in metrics
    }


def query_losses(scores: pd.DataFrame, metrics: Sequence[str], last_session: int) -> pd.DataFrame:
    """The rows of earlier sessions whose query is also scored after the last, each score less that last one."""
    last = scores.loc[scores["after_session"] == last_session, [*QUERY_KEY, *metrics]]
    earlier = scores[scores["after_session"] < last_session]
    both = earlier.merge(last, on=QUERY_KEY, suffixes=("", " last"))
    losses = {metric: both[metric] - both[f"{metric} last"] for metric in metrics}
    return both[scores.columns].assign(**losses)


class _Peak(NamedTuple):
    """For each session's queries, the earlier cell (i, t) from which they have lost most; and the mean such loss."""

    cells: list[tuple[int, int]]
    loss: float


def _measure(
    record: RunRecord, folder: Path, metrics: list[str], scores: pd.DataFrame, groups: set[Group]
) -> dict[tuple[Group, str], FinalMeasures]:
    last_session = len(record.sessions) - 1
    rankings = judged_rankings(folder)
    scores = scores.loc[scores["after_session"] <= last_session, [*SCORE_KEY, *metrics]]
    row_numbers = rankings[[*SCORE_KEY, "gold_session"]].assign(row=range(len(rankings)))
    scores = scores.merge(row_numbers, on=SCORE_KEY, how="left", validate="one_to_one")
    if scores["row"].isna().any():
        raise missing_rankings(folder)
    last = scores[scores["after_session"] == last_session]

    losses = query_losses(scores, metrics, last_session)
    peaks = dict(_peaks(losses, metrics, groups, last_session))
    peak_cells = {(name, *cell) for (group, _), peak in peaks.items() for name in group for cell in peak.cells}
    at_peaks = losses[losses.set_index(["dataset", *_CELL]).index.isin(peak_cells)]
    compared = at_peaks.merge(last[[*QUERY_KEY, "row"]], on=QUERY_KEY, suffixes=("", "_last"))
    drift_sums = _DriftSums(compared, _ranking_pairs(record, folder, rankings, compared), metrics, record.depth)

    has_hit_scores = _has_hit_scores(record, rankings)

    is_old = last["gold_session"] == 0
    subsets = {"final": last, "final_old": last[is_old], "final_new": last[~is_old]}
    pooled = {name: 100 * rows.groupby("dataset")[metrics].mean() for name, rows in subsets.items()}
    measured = {}
    for group in groups:
        finals = {name: means.reindex(group).mean().dropna() for name, means in pooled.items()}
        for metric in metrics:
            values = {name: means.get(metric) for name, means in finals.items()}
            peak = peaks.get((group, metric))
            if peak:
                values["bwt"] = 100 * peak.loss
                drift = drift_sums.means(group, metric, peak.cells)
                if has_hit_scores or not drift["drift_undecided"]:  # an undecided query's estimate rests on them
                    values |= drift
            measured[group, metric] = FinalMeasures(**values)
    return measured


def _has_hit_scores(record: RunRecord, rankings: pd.DataFrame) -> bool:
    if any(NO_SCORE in of_hits for of_hits in rankings["scores"]):
        return False
    if record.method != IMPORTED:
        return True
    # The first release's imports stored ranks as scores.
    files = rankings.groupby(["after_session", "dataset"])["scores"]
    return not any(stand_for_ranks(scores) for _, scores in files)


def _peaks(
    losses: pd.DataFrame, metrics: list[str], groups: set[Group], last_session: int
) -> Iterator[tuple[tuple[Group, str], _Peak]]:
    """Of each group under each metric. A group has none if some earlier session has no query to compare."""
    by_dataset = losses.groupby(["dataset", *_CELL])[metrics].mean()
    for group in groups:
        of_group = by_dataset[by_dataset.index.get_level_values("dataset").isin(group)]
        cell_losses = of_group.groupby(_CELL).mean()
        if last_session and cell_losses.index.get_level_values("query_session").nunique() == last_session:
            cells = cell_losses.round(_DECIMALS).groupby("query_session").idxmax()  # of equals, the earliest
            mean_losses = cell_losses.groupby("query_session").max().mean()
            for metric in metrics:
                yield (group, metric), _Peak(list(cells[metric]), mean_losses[metric])


def _ranking_pairs(
    record: RunRecord, folder: Path, rankings: pd.DataFrame, compared: pd.DataFrame
) -> Iterator[RankingPair]:
    """For each row of `compared`, its earlier and its last ranking on common ground.

    Where the corpus only grows and gold is fixed, that is the pages of the query's own session. Otherwise it is the
    pages of the earlier ranking's session, less those that were removed since.
    """
    removals = _last_removals(record, folder)
    only_grows = not record.data.moving_gold  # an edit or a removal can move gold too
    earlier_rows = rankings.iloc[compared["row"]].itertuples()
    last_rows = rankings.iloc[compared["row_last"]].itertuples()
    for earlier, last in zip(earlier_rows, last_rows, strict=True):
        session = earlier.after_session
        newest = earlier.query_session if only_grows else session
        gold = earlier.gold
        removed = set()
        if not only_grows:
            removed = {page for page in [*earlier.page_ids, *gold.qrels] if removals.get(page, 0) > session}
            gold = common_gold(gold, last.gold, removed)
        yield RankingPair(
            earlier=_among(earlier, session, removed, record.depth),
            last=_among(last, newest, removed, record.depth),
            fillers=_among(earlier, newest, removed, record.depth).score_by_page,
            gold=gold,
        )


def _last_removals(record: RunRecord, folder: Path) -> dict[str, int]:
    """By page id, the latest of the record's sessions that removed it."""
    last_session = len(record.sessions) - 1
    if not any(record.data.size.removed[: last_session + 1]):
        return {}
    changes = read_table(folder, "changes")
    removals = changes[(changes["change"] == "removed") & (changes["session"] <= last_session)]
    return removals.groupby("page_id")["session"].max().to_dict()


def _among(row: Any, session: int, removed: set[str], depth: int) -> PartialRanking:
    """A row of the table `rankings`, among the pages that `session` had and that are not `removed`."""
    scores = row.scores[:depth].tolist()
    hits = zip(row.page_ids[:depth].tolist(), row.page_sessions[:depth].tolist(), scores, strict=True)
    score_by_page = {page: score for page, since, score in hits if since <= session and page not in removed}
    return PartialRanking(score_by_page, cut_score=scores[-1] if len(scores) == depth else None)


class _DriftSums:
    """The drifts of the compared queries, summed by data set and cell."""

    def __init__(self, compared: pd.DataFrame, pairs: Iterator[RankingPair], metrics: list[str], depth: int) -> None:
        self._metrics = metrics
        self._counts: Counter[tuple[str, int, int]] = Counter()
        self._sums: dict[tuple[str, int, int], np.ndarray] = {}  # each by (quantity, metric)
        keys = compared[["dataset", *_CELL]].itertuples(index=False, name=None)
        for batch in chunks(zip(keys, pairs, strict=True), _PAIRS_AT_ONCE):
            found = drifts([pair for _, pair in batch], metrics, depth)
            by_query = np.stack([*found, found.most > found.least], axis=1)
            for (key, _), quantities in zip(batch, by_query, strict=True):
                self._counts[key] += 1
                self._sums[key] = self._sums.get(key, 0) + quantities

    def means(self, group: Group, metric: str, cells: list[tuple[int, int]]) -> dict[str, float]:
        """As fields of `FinalMeasures`: means over data sets and then cells, as BWT is. The share is of all queries."""
        column = self._metrics.index(metric)
        by_cell = []
        undecided = 0
        queries = 0
        for cell in cells:
            keys = [key for name in group if (key := (name, *cell)) in self._counts]
            sums = np.array([self._sums[key][:, column] for key in keys])
            counts = np.array([self._counts[key] for key in keys])
            by_cell.append((sums[:, :-1] / counts[:, np.newaxis]).mean(axis=0))
            undecided += sums[:, -1].sum()
            queries += counts.sum()
        drift, least, most = 100 * np.mean(by_cell, axis=0)
        return {"drift": drift, "drift_least": least, "drift_most": most, "drift_undecided": 100 * undecided / queries}
