"""What the reader of each format gives for a query."""

from typing import NamedTuple


class Prediction(NamedTuple):
    """A ranking read from a file, best page first, with the line that gave each page."""

    page_ids: list[str]
    lines: list[int]
    scores: list[float]
