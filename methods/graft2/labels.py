"""The labelled queries, and the pages that answer them now."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from scipy import special

from harness.documents import LabelledQuery, Query, Task
from methods.graft.fusion import subject_words
from methods.graft2.similarity import TextIndex

_FILE = "labels.json"
_FOCUS_WORDS = 40

Shares = dict[int, float]
"""One query's label, by page. Each gold page starts with 1, which it may later have to share."""

Scorer = Callable[[np.ndarray], np.ndarray]
"""For one query, a function from pages to their log-odds."""


def focus_words(query: Query) -> list[str]:
    return subject_words(query, _FOCUS_WORDS)


@dataclass(frozen=True)
class LabelBook:
    """Queries, each with the `shares` of its label."""

    queries: Sequence[Query] = ()
    shares: Sequence[Shares] = ()

    def extended(self, labelled: Iterable[LabelledQuery]) -> "LabelBook":
        queries = list(self.queries)
        shares = list(self.shares)
        for query in labelled:
            queries.append(Query(query.text, query.task))
            shares.append(dict.fromkeys(sorted(query.gold_pages), 1.0))
        return LabelBook(queries, shares)

    def among(self, pages: Iterable[int]) -> list[int]:
        """Those of the pages that a label names."""
        return sorted(self.demand.keys() & pages)

    def without(self, pages: Iterable[int]) -> "LabelBook":
        """As it would be if no label named these pages."""
        return self.handed_over(dict.fromkeys(pages), {}, lambda queries: [])

    def handed_over(
        self,
        successors: Mapping[int, int | None],
        heirs: Mapping[int, list[int]],
        scorers_for: Callable[[list[Query]], list[Scorer]],
    ) -> "LabelBook":
        """With each retired page's share divided among its successor and its heirs, by their odds for that query.

        A query that is left without any page is dropped.
        """
        contested = [row for row, shares in enumerate(self.shares) if not heirs.keys().isdisjoint(shares)]
        scorers = dict(zip(contested, scorers_for([self.queries[row] for row in contested]), strict=True))
        kept: dict[int, Shares] = {}
        for row, shares in enumerate(self.shares):
            new_shares = Counter[int]()
            for page, share in shares.items():
                successor = successors.get(page, page)
                claimants = [each for each in (successor, *heirs.get(page, [])) if each is not None]
                parts = np.full(len(claimants), share)
                if page in heirs:
                    log_odds = scorers[row](np.array(claimants))
                    parts = share * special.softmax(log_odds)
                new_shares.update(dict(zip(claimants, parts.tolist(), strict=True)))
            if new_shares:
                kept[row] = dict(new_shares)
        return LabelBook([self.queries[row] for row in kept], list(kept.values()))

    @cached_property
    def demand(self) -> Counter[int]:
        """For each page, how many of the queries ask for it."""
        demand = Counter[int]()
        for shares in self.shares:
            demand.update(shares)
        return demand

    @cached_property
    def _index(self) -> TextIndex:
        return TextIndex([" ".join(focus_words(query)) for query in self.queries])

    def votes(self, query_words: Sequence[list[str]], voters: int) -> list[Counter[int]]:
        """For each query, the shares of the nearest labelled ones, weighed by the square of their cosine with it."""
        cosines = self._index.cosines([" ".join(each) for each in query_words])
        votes = []
        for start, stop in zip(cosines.indptr, cosines.indptr[1:], strict=False):
            rows = cosines.indices[start:stop]
            values = cosines.data[start:stop]
            by_page = Counter[int]()
            for place in np.lexsort((rows, -values))[:voters]:
                by_page.update({page: share * values[place] ** 2 for page, share in self.shares[rows[place]].items()})
            votes.append(by_page)
        return votes

    def save(self, folder: Path) -> None:
        entries = zip(self.queries, self.shares, strict=True)
        (folder / _FILE).write_text(json.dumps([(query.text, query.task, [*each.items()]) for query, each in entries]))

    @classmethod
    def load(cls, folder: Path) -> Self:
        entries = json.loads((folder / _FILE).read_bytes())
        return cls([Query(text, Task(task)) for text, task, _ in entries], [dict(shares) for *_, shares in entries])
