"""The values that a sweep may give a setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included. Whole numbers only, if both are `int` and any `step` is whole."""

    low: float
    high: float
    log: bool = False
    step: float | None = None

    @property
    def is_whole(self) -> bool:
        has_whole_ends = isinstance(self.low, int) and isinstance(self.high, int)
        return has_whole_ends and float(self.step or 1).is_integer()


@dataclass(frozen=True, init=False)
class Choice:
    """One of the given values."""

    options: tuple[Any, ...]

    def __init__(self, *options: Any) -> None:
        object.__setattr__(self, "options", options)


Space = Mapping[str, Range | Choice]
"""What a sweep varies, by the dotted key of each setting."""
