"""Scores rankings against gold, and counts the queries that only one side has. They are paired by id."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from harness.metrics.measures import Judgments
from harness.metrics.per_query import Gold, score_queries
from harness.metrics.ranking import score_ranking


@dataclass(frozen=True)
class Evaluation:
    """The mean of each measure over the `scored` queries, of which `unanswered` had no prediction and count as zero.

    Left out are `unlabelled` queries, which have no gold page, and `unknown` predictions, which match no query.
    In qrels, a query may be judged and yet have no relevant page. These are `without_relevant`, and count as zero.
    """

    means: dict[str, float]
    scored: int
    unanswered: int
    unlabelled: int
    unknown: int
    judgments: Judgments = "evidence"
    without_relevant: int = 0


def kilt_metrics(cutoffs: Sequence[int]) -> list[str]:
    """What KILT's evidence is scored by, unless metrics are named."""
    return list(score_ranking([], [], cutoffs))


def evaluate_rankings(
    rankings: Mapping[str, Sequence[str]], golds: Mapping[str, Gold], metrics: Sequence[str]
) -> Evaluation:
    """Score rankings against gold, both by query id."""
    labelled = {query_id: gold for query_id, gold in golds.items() if gold.qrels}
    ordered_rankings = [rankings.get(query_id, []) for query_id in labelled]
    scores = score_queries(ordered_rankings, list(labelled.values()), metrics)
    return Evaluation(
        means={name: fmean(values) for name, values in scores.items()},
        scored=len(labelled),
        unanswered=len(labelled.keys() - rankings.keys()),
        unlabelled=len(golds) - len(labelled),
        unknown=len(rankings.keys() - golds.keys()),
        judgments="qrels" if any(gold.grades for gold in golds.values()) else "evidence",
        without_relevant=sum(max(gold.qrels.values()) <= 0 for gold in labelled.values()),
    )
