"""Corrects the rankings of a method that ignores edits and removals, so that it runs on any data.

A hit is *stale* if its page is retired. It then stands for the page's current version, or is dropped if there is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.documents import Corpus, Query
from harness.retriever import ContinualRetriever, Hit
from harness.running.guard import checked_search


@dataclass
class StaleCount:
    """How many hits a method gave when it was first asked, and how many of those were stale."""

    hits: int = 0
    stale: int = 0


def retired_count(corpus: Corpus) -> int:
    return len(corpus) - len(corpus.current_numbers())


def current_search(
    retriever: ContinualRetriever, queries: Sequence[Query], k: int, corpus: Corpus, count: StaleCount | None = None
) -> list[list[Hit]]:
    """The best `k` current pages for each query. A query whose stale hits leave it short is asked again, deeper."""
    found = checked_search(retriever, queries, k, len(corpus))
    deepest = k + retired_count(corpus)
    if deepest == k:
        return found
    if count:
        count.hits += sum(map(len, found))
        count.stale += sum(corpus.current(hit.page) != hit.page for ranking in found for hit in ranking)

    rankings = [as_current(ranking, corpus) for ranking in found]
    depth = k
    while depth < deepest:
        # A method that gave fewer hits than were asked for has no more.
        short = [index for index, ranking in enumerate(rankings) if len(ranking) < k and len(found[index]) == depth]
        if not short:
            break
        depth = min(2 * depth, deepest)
        deeper = checked_search(retriever, [queries[index] for index in short], depth, len(corpus))
        for index, ranking in zip(short, deeper, strict=True):
            found[index] = ranking
            rankings[index] = as_current(ranking, corpus)
    return [ranking[:k] for ranking in rankings]


def as_current(ranking: Sequence[Hit], corpus: Corpus) -> list[Hit]:
    """Each page once, under its current number, at the place of its best version."""
    by_page: dict[int, Hit] = {}
    for page, score in ranking:
        current = corpus.current(page)
        if current is not None:
            by_page.setdefault(current, Hit(current, score))
    return list(by_page.values())
