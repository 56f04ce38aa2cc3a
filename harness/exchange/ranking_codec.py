"""Rankings as their differences from the same query's earlier ones, which compress much better than page ids do."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

Places = list[int]
"""For each hit, its place from 1 among the pages that its query had before and has not yet used, or else 0."""


@dataclass
class Encoder:
    """`unseen` gathers the id of every hit whose place is 0."""

    unseen: list[str] = field(default_factory=list)
    _earlier: dict[Hashable, list[str]] = field(default_factory=dict)

    def encode(self, query: Hashable, ranking: Sequence[str]) -> Places:
        unused = self._earlier.get(query, [])
        places = []
        for page in ranking:
            if page in unused:
                places.append(unused.index(page) + 1)
                unused.remove(page)
            else:
                places.append(0)
                self.unseen.append(page)
        self._earlier[query] = [*ranking, *unused]
        return places


class Decoder:
    """It must be given the queries in the order that the encoder had them."""

    def __init__(self, unseen: Iterable[str]) -> None:
        self._unseen = iter(unseen)
        self._earlier: dict[Hashable, list[str]] = {}

    def decode(self, query: Hashable, places: Places) -> list[str]:
        unused = self._earlier.get(query, [])
        ranking = [unused.pop(place - 1) if place else next(self._unseen) for place in places]
        self._earlier[query] = [*ranking, *unused]
        return ranking
