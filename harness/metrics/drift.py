"""Drift: what a query loses between an earlier ranking and the last one, on the pages and the gold that both share.

A ranking that was cut at the search depth gets shorter when pages are struck from it, and nobody knows what would have
moved up. So each drift is an estimate, with the least and the most that it could be.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from harness.metrics.per_query import Gold, score_queries

_SCORE_TOLERANCE = 1e-5  # single precision gives one page slightly different scores in different batches

PageIds = tuple[str, ...]


class PartialRanking(NamedTuple):
    """What is left of a ranking once some pages are struck from it.

    Attributes:
        score_by_page: The pages that are left, best first.
        cut_score: The last score before any page was struck, if the ranking was cut at the depth. None if it was
            shorter than that, and so holds all that the method found.
    """

    score_by_page: dict[str, float]
    cut_score: float | None


class RankingPair(NamedTuple):
    """One query's two rankings, and the gold that both are scored against.

    `fillers` are the pages of the earlier ranking that the last may be completed with, and their earlier scores.
    """

    earlier: PartialRanking
    last: PartialRanking
    fillers: dict[str, float]
    gold: Gold


class Drifts(NamedTuple):
    """Arrays by (query, metric), from -1 to 1. Above 0, the last ranking is the worse."""

    estimate: np.ndarray
    least: np.ndarray
    most: np.ndarray


def common_gold(earlier: Gold, last: Gold, removed: Collection[str]) -> Gold:
    """The gold that held at both times, each page at the lower of its grades. A page that was `removed` is none."""
    last_qrels = last.qrels
    kept = {page for page in earlier.qrels if page in last_qrels and page not in removed}
    evidence = [pages for pages in earlier.evidence if all(page in kept and last_qrels[page] > 0 for page in pages)]
    if earlier.grades is None:
        return Gold(evidence)
    return Gold(
        evidence, {page: min(grade, last_qrels[page]) for page, grade in earlier.grades.items() if page in kept}
    )


def stand_for_ranks(scores_by_query: Iterable[Sequence[float]]) -> bool:
    """Whether a file's scores only spell out its order, as −rank, 1/rank and 1000 − rank do.

    Drift's estimate compares a page's scores across sessions, which such scores would mislead.
    """
    rankings = [list(scores) for scores in scores_by_query if len(scores)]
    if not rankings:
        return False
    steps = {above - below for scores in rankings for above, below in pairwise(scores)}
    are_negated_ranks = 0 not in steps and all(score <= 0 and score % 1 == 0 for score in chain.from_iterable(rankings))

    deep = [scores for scores in rankings if len(scores) > 1]
    longest = max(rankings, key=len)
    are_alike = all(scores == longest[: len(scores)] for scores in deep)
    return are_negated_ranks or (len(deep) > 1 and (are_alike or steps == {1}))


def drifts(pairs: Sequence[RankingPair], metrics: Sequence[str], depth: int) -> Drifts:
    """The drift of each pair under each metric. A pair without gold has none."""
    scorer = _Scorer()
    lines = {}
    for index, pair in enumerate(pairs):
        if pair.gold.qrels:
            earlier = _possible_rankings(pair.earlier, pair.last.score_by_page, pair.gold, depth)
            last = _possible_rankings(pair.last, pair.fillers, pair.gold, depth)
            lines[index] = (scorer.add(earlier, pair.gold), scorer.add(last, pair.gold))
    scores = scorer.scores(metrics)

    result = Drifts(*np.zeros((3, len(pairs), len(metrics))))
    for index, (earlier_lines, last_lines) in lines.items():
        differences = scores[earlier_lines, np.newaxis] - scores[last_lines]
        result.estimate[index] = differences[0, 0]
        result.least[index] = differences.min(axis=(0, 1))
        result.most[index] = differences.max(axis=(0, 1))
    return result


def _possible_rankings(ranking: PartialRanking, fillers: dict[str, float], gold: Gold, depth: int) -> list[PageIds]:
    """What a deeper search may have given: first the likely ranking, then the worst and the best."""
    known = tuple(ranking.score_by_page)
    if ranking.cut_score is None or len(known) >= depth:
        return [known]
    # A page that had a higher score than the last one listed was not merely pushed out.
    highest = ranking.cut_score + _SCORE_TOLERANCE * max(1, abs(ranking.cut_score))
    pushed_out = [page for page, score in fillers.items() if score <= highest]
    continuations = [pushed_out, [], *_gold_orders(gold)]
    return [tuple(dict.fromkeys(chain(known, pages)))[:depth] for pages in continuations]


def _gold_orders(gold: Gold) -> Iterator[list[str]]:
    """The gold pages in the orders that can score best: by grade, or with any one evidence set in front."""
    qrels = gold.qrels
    pages = sorted(chain.from_iterable(gold.evidence), key=lambda page: -qrels[page])
    if all(len(evidence) == 1 for evidence in gold.evidence):
        yield pages
    else:
        yield from ([*evidence, *pages] for evidence in gold.evidence)


class _Scorer:
    """Gathers rankings to score them in one call. Those that are alike for the same gold are scored once."""

    def __init__(self) -> None:
        self._line_by_key: dict[tuple[PageIds, int], int] = {}
        self._golds: list[Gold] = []

    def add(self, rankings: Sequence[PageIds], gold: Gold) -> list[int]:
        """The line of each ranking in `scores`."""
        lines = []
        for ranking in rankings:
            key = (ranking, id(gold))
            if key not in self._line_by_key:
                self._line_by_key[key] = len(self._golds)
                self._golds.append(gold)
            lines.append(self._line_by_key[key])
        return lines

    def scores(self, metrics: Sequence[str]) -> np.ndarray:
        """By (line, metric)."""
        rankings = [ranking for ranking, _ in self._line_by_key]
        by_metric = score_queries(rankings, self._golds, metrics)
        return np.column_stack([by_metric[metric] for metric in metrics])
