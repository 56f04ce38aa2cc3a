"""The vectors of queries that a frozen encoder has seen, since each session asks the earlier sessions' again."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

Input = TypeVar("Input", bound=Hashable)
"""A query as the encoder reads it: its text or its tokens, after truncation."""

_MOST_BYTES = 2**29


class QueryCache(Generic[Input]):
    """Calls `encode` on the queries that it has no vector for. Once it is full, it keeps no further ones."""

    def __init__(self, encode: Callable[[list[Input]], np.ndarray]) -> None:
        self._encode = encode
        self._vectors: dict[Input, np.ndarray] = {}

    def vectors(self, queries: Sequence[Input]) -> np.ndarray:
        unseen = [query for query in dict.fromkeys(queries) if query not in self._vectors]
        encoded = dict(zip(unseen, self._encode(unseen), strict=True)) if unseen else {}
        vectors = np.stack([encoded[query] if query in encoded else self._vectors[query] for query in queries])
        if len(self._vectors) * vectors[0].nbytes < _MOST_BYTES:
            self._vectors |= encoded
        return vectors
