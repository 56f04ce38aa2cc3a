"""Whether two searches gave the same answers, and if not, why."""

from collections import Counter
from collections.abc import Sequence

from harness.retriever import Ranking

_ROUNDING = 1e-3


def _cause(ours: Ranking, theirs: Ranking) -> str:
    if len(ours) != len(theirs):
        return "UNEXPLAINED: different lengths"
    if all(abs(mine.score - other.score) < _ROUNDING for mine, other in zip(ours, theirs, strict=True)):
        return f"pages swapped whose scores differ by under {_ROUNDING}"
    return "UNEXPLAINED: different pages with different scores"


def agreement(ours: Sequence[Ranking], theirs: Sequence[Ranking]) -> str:
    pairs = list(zip(ours, theirs, strict=True))
    same_top = sum(mine[0].page == other[0].page for mine, other in pairs)
    differing = [pair for pair in pairs if [hit.page for hit in pair[0]] != [hit.page for hit in pair[1]]]
    gap = max(abs(score - dict(other).get(page, score)) for mine, other in pairs for page, score in mine)
    causes = "".join(f"\n  {count}: {cause}" for cause, count in Counter(_cause(*pair) for pair in differing).items())
    return (
        f"Same first page for {same_top} of {len(pairs)} queries; same ranking for {len(pairs) - len(differing)}. "
        f"Largest difference in a page's score: {gap:.1e}.{causes}"
    )
