"""Scores each query's ranking, and keeps the record's per-query tables. The metrics are in `harness.metrics`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import pandas as pd

from harness.data.benchmark import Benchmark, JudgedQuery
from harness.data.store import Manifest
from harness.metrics import measures
from harness.metrics.per_query import Gold, score_queries
from harness.metrics.ranking import metric_names
from harness.records.frames import QUERY_KEY as QUERY_KEY
from harness.records.frames import write_table
from harness.records.gold import gold_columns
from harness.retriever import Hit
from harness.text import holds_any

MeanScores = dict[str, dict[str, list[float | None]]]
"""By metric and data set, the mean for each session's queries, in percent. None where there are none."""


def recorded_metrics(manifest: Manifest, depth: int, more_metrics: Iterable[str] = ()) -> list[str]:
    """The canonical names of what a run records: the usual metrics, the benchmark's own, and `more_metrics`."""
    names = metric_names(depth)
    if manifest.judgments == "qrels":
        names.append(measures.TREC_R_PRECISION)
    if measures.fits(manifest.metric, depth):
        names.append(manifest.metric)
    names = measures.canonical_names([*names, *more_metrics])
    for name in names:
        measures.require_depth(name, depth)
        measures.require_grades(name, manifest.judgments == "qrels", "this data")
    return names


class ScoreSheets:
    """The tables `queries`, `rankings`, `scores` and `changes`, which grow by a session at a time."""

    def __init__(self, benchmark: Benchmark, depth: int, more_metrics: Iterable[str] = ()) -> None:
        self._benchmark = benchmark
        self._metrics = recorded_metrics(benchmark.store.manifest, depth, more_metrics)
        self._tables: dict[str, list[pd.DataFrame]] = {"queries": [], "rankings": [], "scores": [], "changes": []}
        self._described_keys: set[tuple[str, str]] = set()

    def add(self, session: int, judged: Sequence[JudgedQuery], rankings: Sequence[Sequence[Hit]]) -> MeanScores:
        """Score the queries of all sessions so far, as they were ranked after `session` and as their gold then was."""
        pages = [[hit.page for hit in ranking] for ranking in rankings]
        page_ids = [self._page_ids(ranked) for ranked in pages]
        golds = [self._gold(item) for item in judged]
        keys = _keys(judged).assign(after_session=session)
        scores = keys.join(pd.DataFrame(score_queries(page_ids, golds, self._metrics)))
        if judged:
            self._tables["scores"].append(scores)
            ranked_pages = keys.assign(
                page_ids=page_ids,
                page_sessions=[self._present_since(ranked) for ranked in pages],
                scores=[[hit.score for hit in ranking] for ranking in rankings],
            )
            if self._benchmark.has_moving_gold:
                ranked_pages = ranked_pages.assign(**self._gold_columns(judged, golds))
            self._tables["rankings"].append(ranked_pages)

        # A query that has no gold in its own session is first scored in a later one.
        new = [item for item in judged if (item.dataset, item.id) not in self._described_keys]
        if new:
            self._tables["queries"].append(self._described(new, session))
            self._described_keys.update((item.dataset, item.id) for item in new)
        retired = self._benchmark.history.retired(session)
        if retired:
            self._tables["changes"].append(self._changes(retired, session))
        return mean_scores(scores, self._metrics, self._benchmark.store.manifest.tasks, session)

    def _described(self, judged: Sequence[JudgedQuery], session: int) -> pd.DataFrame:
        """What a report needs to know of each query, since a record holds no text."""
        corpus = self._benchmark.corpus(session)
        gold = [_gold_pages(item) for item in judged]
        return _keys(judged).assign(
            task=[str(item.query.task) for item in judged],
            contains_gold_title=[
                holds_any(item.query.text, map(corpus.title, pages)) for item, pages in zip(judged, gold, strict=True)
            ],
            gold_in_training=[bool(self._benchmark.trained_pages[pages].any()) for pages in gold],
            **self._gold_columns(judged, [self._gold(item) for item in judged]),
        )

    def _changes(self, retired: Mapping[int, int | None], session: int) -> pd.DataFrame:
        pages = list(retired)
        changes = {
            "session": session,
            "page_id": self._page_ids(pages),
            "page_session": self._present_since(pages),
            "change": ["removed" if successor is None else "edited" for successor in retired.values()],
        }
        return pd.DataFrame(changes)

    def _gold(self, item: JudgedQuery) -> Gold:
        return Gold(list(map(self._page_ids, item.evidence)), item.grades)

    def _gold_columns(self, judged: Sequence[JudgedQuery], golds: Sequence[Gold]) -> dict[str, list]:
        return gold_columns(golds, [gold_session(self._benchmark, item) for item in judged])

    def _present_since(self, pages: list[int]) -> list[int]:
        return self._benchmark.history.present_since(pages).tolist() if pages else []

    def _page_ids(self, pages: Sequence[int]) -> list[str]:
        return [self._benchmark.page_id(page) for page in pages]

    def write(self, folder: Path) -> None:
        for name, by_session in self._tables.items():
            if by_session:
                write_table(folder, name, pd.concat(by_session))


def gold_session(benchmark: Benchmark, item: JudgedQuery) -> int:
    """The session since which the corpus has had all of the query's gold pages."""
    pages = _gold_pages(item)
    return int(benchmark.history.present_since(pages).max()) if pages else 0


def _gold_pages(item: JudgedQuery) -> list[int]:
    return list(chain.from_iterable(item.evidence))


def _keys(judged: Sequence[JudgedQuery]) -> pd.DataFrame:
    rows = [(item.dataset, item.id, item.session) for item in judged]
    return pd.DataFrame(rows, columns=[*QUERY_KEY, "query_session"])


def mean_scores(scores: pd.DataFrame, metrics: list[str], datasets: Collection[str], session: int) -> MeanScores:
    """The means of the per-query scores after one session."""
    percent = 100 * scores.groupby(["dataset", "query_session"])[metrics].mean()
    means: MeanScores = {}
    for metric, cells in percent.to_dict().items():
        means[metric] = {}
        for dataset in datasets:
            means[metric][dataset] = [cells.get((dataset, earlier)) for earlier in range(session + 1)]
    return means


def scoring_notices(
    judged: Sequence[JudgedQuery],
    session: int,
    datasets: Sequence[str],
    depth: int,
    rankings: Sequence[Sequence[Hit]] | None = None,
) -> list[str]:
    """What a reader must know to interpret the scores on this session's own queries.

    `rankings` holds one for each of `judged`, as made after `session`.
    """
    new = [item for item in judged if item.session == session]
    notices = []
    present = {item.dataset for item in new}
    absent = [dataset for dataset in datasets if dataset not in present]
    if absent:
        notices.append(f"Q{session} has no query of {', '.join(absent)}: left out of the mean, not counted as 0.")
    too_deep = [item for item in new if any(len(set(pages)) > depth for pages in item.evidence)]
    if too_deep:
        notices.append(
            f"{len(too_deep)} queries of Q{session} need more pages than the search depth of {depth}, which caps "
            "their R-precision. Raise evaluation.depth."
        )
    many_relevant = [item for item in new if _relevant_count(item) > depth]
    if many_relevant:
        notices.append(
            f"{len(many_relevant)} queries of Q{session} have more relevant pages than the search depth of {depth}, "
            f"which caps their {measures.TREC_R_PRECISION} and map. Raise evaluation.depth."
        )
    if rankings is not None:
        own_rankings = [ranking for item, ranking in zip(judged, rankings, strict=True) if item.session == session]
        empty_count = sum(len(ranking) == 0 for ranking in own_rankings)
        if empty_count > len(new) / 2:
            notices.append(
                f"The method returned nothing for {empty_count} of the {len(new)} queries of Q{session}, which count "
                "as 0. Check that it suits the data's language, and that the right columns were read as text."
            )
    return notices


def _relevant_count(item: JudgedQuery) -> int:
    """How many pages a table of judgments calls relevant."""
    return sum(grade > 0 for grade in (item.grades or {}).values())
