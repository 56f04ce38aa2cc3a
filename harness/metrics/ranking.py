"""Measures of one ranking against one query's evidence, from 0 to 1, under KILT's names.

Evidence is a list of alternative sets of pages: any one of them answers the query.
"""

import math
from collections.abc import Hashable, Sequence

Pages = Sequence[Hashable]
Evidence = Sequence[Pages]

DEFAULT_CUTOFFS = (1, 5, 10, 20)
CUTOFFS = (1, 5, 10, 20, 50, 100)  # those of a run
NDCG_CUTOFF = 10


def r_precision(ranking: Pages, evidence: Evidence) -> float:
    """Eq. 18 for each evidence set. The best set counts."""
    sets = [set(pages) for pages in evidence if pages]
    return max((len(pages.intersection(ranking[: len(pages)])) / len(pages) for pages in sets), default=0.0)


def _distinct_sets(evidence: Evidence) -> list[frozenset[Hashable]]:
    return list(dict.fromkeys(frozenset(pages) for pages in evidence))


def folded_hits(ranking: Pages, evidence: Evidence) -> list[bool]:
    """KILT's folded ranking: the pages of a set share one place, which is a hit once all of them are found."""
    sets = _distinct_sets(evidence)
    missing = [len(pages) for pages in sets]
    places: list[int | None] = []
    for page in ranking:
        holders = [index for index, pages in enumerate(sets) if page in pages]
        if not holders:
            places.append(None)
        for index in holders:
            if index in places:
                places.remove(index)
            places.append(index)
            missing[index] -= 1
    return [index is not None and missing[index] == 0 for index in places]


def reciprocal_rank(ranking: Pages, relevant: set[Hashable]) -> float:
    return next((1 / rank for rank, page in enumerate(ranking, 1) if page in relevant), 0.0)


def ndcg(ranking: Pages, relevant: set[Hashable], k: int) -> float:
    discounts = [1 / math.log2(rank + 1) for rank in range(1, k + 1)]
    gained = sum(discount for discount, page in zip(discounts, ranking, strict=False) if page in relevant)
    return gained / sum(discounts[: len(relevant)]) if relevant else 0.0


def score_ranking(
    ranking: Pages, evidence: Evidence, cutoffs: Sequence[int] = DEFAULT_CUTOFFS, depth: int | None = None
) -> dict[str, float]:
    """Every measure, except those that look deeper than `depth`. A repeated page is credited once.

    nDCG and MRR are not KILT's: as in trec_eval, every page of every set counts as relevant.
    """
    ranking = list(dict.fromkeys(ranking))
    hits, sets = folded_hits(ranking, evidence), len(_distinct_sets(evidence))
    scores = {"Rprec": r_precision(ranking, evidence)}
    for k in cutoffs:
        if depth is None or k <= depth:
            found = sum(hits[:k])
            scores[f"precision@{k}"] = found / k
            scores[f"recall@{k}"] = found / sets if sets else 0.0
            scores[f"success_rate@{k}"] = float(found > 0)
    relevant = {page for pages in evidence for page in pages}
    if depth is None or depth >= NDCG_CUTOFF:
        scores[f"ndcg@{NDCG_CUTOFF}"] = ndcg(ranking, relevant, NDCG_CUTOFF)
    scores["mrr"] = reciprocal_rank(ranking, relevant)
    return scores


def metric_names(depth: int | None = None) -> list[str]:
    """What a run that searches to `depth` is scored by."""
    return list(score_ranking([], [], CUTOFFS, depth))
