"""Long loops that a probe cuts short. It counts the time that the rest would have taken, and its results are void."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_TIMED_STEPS = 3
_TIMED_ROWS = 48


@dataclass
class Skipped:
    seconds: float = 0


_skipped: ContextVar[Skipped | None] = ContextVar("skipped", default=None)


@contextmanager
def probing() -> Iterator[Skipped]:
    """Within the block, `all_steps` and `all_rows` do only a little of their work."""
    skipped = Skipped()
    token = _skipped.set(skipped)
    try:
        yield skipped
    finally:
        _skipped.reset(token)


def all_steps(steps: Iterable[T], count: int) -> Iterator[T]:
    """The `count` steps. A probe takes one to warm up, and then times a few."""
    skipped = _skipped.get()
    for done, step in enumerate(steps):
        if done == 1:
            started = time.perf_counter()
        if skipped and done > _TIMED_STEPS:
            skipped.seconds += (time.perf_counter() - started) / _TIMED_STEPS * (count - done)
            return
        yield step


def all_rows(compute: Callable[[np.ndarray], Any], count: int) -> Any:
    """The array or list that `compute` gives for the row indices below `count`. A probe repeats those of a few."""
    skipped = _skipped.get()
    if skipped is None or count <= _TIMED_ROWS:
        return compute(np.arange(count))
    started = time.perf_counter()
    outputs = compute(np.arange(_TIMED_ROWS) * count // _TIMED_ROWS)
    skipped.seconds += (time.perf_counter() - started) * (count / _TIMED_ROWS - 1)
    nearest = np.arange(count) * _TIMED_ROWS // count
    return outputs[nearest] if isinstance(outputs, np.ndarray) else [outputs[row] for row in nearest]
