"""Whether two searches gave the same rankings, and if not, why."""

from collections import Counter
from collections.abc import Sequence

from harness.retriever import Ranking

_ROUNDING_ERROR = 1e-3


def agreement(ours: Sequence[Ranking], theirs: Sequence[Ranking]) -> str:
    """A summary of how two searches' rankings of the same queries differ."""
    same_first_page = 0
    largest_gap = 0.0
    causes: Counter[str] = Counter()
    for our_ranking, their_ranking in zip(ours, theirs, strict=True):
        if our_ranking[0].page == their_ranking[0].page:
            same_first_page += 1
        if pages_of(our_ranking) != pages_of(their_ranking):
            causes[_cause_of_difference(our_ranking, their_ranking)] += 1
        largest_gap = max(largest_gap, _largest_score_gap(our_ranking, their_ranking))
    same_ranking = len(ours) - causes.total()
    summary = (
        f"Same first page for {same_first_page} of {len(ours)} queries; same ranking for {same_ranking}. "
        f"Largest difference in a page's score: {largest_gap:.1e}."
    )
    return "\n".join([summary, *(f"  {count}: {cause}" for cause, count in causes.items())])


def pages_of(ranking: Ranking) -> list[int]:
    return [hit.page for hit in ranking]


def _largest_score_gap(ours: Ranking, theirs: Ranking) -> float:
    """Among the pages that both rankings hold."""
    their_scores = {hit.page: hit.score for hit in theirs}
    return max((abs(hit.score - their_scores[hit.page]) for hit in ours if hit.page in their_scores), default=0.0)


def _cause_of_difference(ours: Ranking, theirs: Ranking) -> str:
    if len(ours) != len(theirs):
        return "UNEXPLAINED: different lengths"
    gaps = [abs(our_hit.score - their_hit.score) for our_hit, their_hit in zip(ours, theirs, strict=True)]
    if all(gap < _ROUNDING_ERROR for gap in gaps):
        return f"pages swapped whose scores differ by under {_ROUNDING_ERROR}"
    return "UNEXPLAINED: different pages with different scores"
