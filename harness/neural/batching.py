"""Inference in batches of similar length, so that little is spent on padding."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from harness._support.arrays import Ragged
from harness._support.probing import all_rows

T = TypeVar("T")

_TOKENS_PER_BEAM = 4  # what a beam weighs in the token budget


def length_batches(lengths: np.ndarray, beams: int, budget: int) -> Iterator[np.ndarray]:
    """The row indices of each batch, longest batch first. Once padded, a batch has at most `budget` tokens.

    A row that exceeds the budget by itself is a batch of its own.
    """
    remaining = np.argsort(lengths, kind="stable")
    while len(remaining):
        tokens_per_row = lengths[remaining[-1]] + _TOKENS_PER_BEAM * beams
        most_rows = max(1, budget // tokens_per_row)
        # Batches of equal size, since a last one of a few rows would use the processor badly.
        batch_count = math.ceil(len(remaining) / most_rows)
        batch_size = math.ceil(len(remaining) / batch_count)
        yield remaining[-batch_size:]
        remaining = remaining[:-batch_size]


def map_in_length_batches(compute: Callable[[Ragged], Iterable[T]], inputs: Ragged, beams: int, budget: int) -> list[T]:
    """Call `compute` on batches of similar length, and return its result for each row in the order of `inputs`."""
    return all_rows(lambda rows: _mapped(compute, inputs.take(rows), beams, budget), len(inputs))


def _mapped(compute: Callable[[Ragged], Iterable[T]], inputs: Ragged, beams: int, budget: int) -> list[T]:
    results: dict[int, T] = {}
    for rows in length_batches(inputs.lengths, beams, budget):
        batch_results = compute(inputs.take(rows))
        results.update(zip(rows.tolist(), batch_results, strict=True))
    return [results[row] for row in range(len(inputs))]
