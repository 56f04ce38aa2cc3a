"""Checks the rows of a corpus that changes: each page's versions and removals must tell one story."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from harness._support.arrays import Ragged, map_array
from harness.data.readers.records import line_seen_from
from harness.data.store import VERSION, VERSIONS, rows_of_changed_pages
from harness.errors import FileError

Place = Callable[[int], tuple[Path, int]]
"""Gives the file and line that a page's row came from."""

# Why a row changes nothing, in the words of the manifest.
UNCHANGED = "it repeats the page as it stands, and is no edit"
REMOVED_AGAIN = "it removes a page that was removed already"


@dataclass(frozen=True)
class Versions:
    """Which rows belong together.

    Attributes:
        first_rows: For each row, the earliest one with the same id.
        removes: For each row, whether it is a removal.
        arrivals: For each row, its time.
        rows_by_page: By its first row, all rows of a page that has several, in the order of time.
        idle: How many rows change nothing, by reason.
    """

    first_rows: np.ndarray
    removes: np.ndarray
    arrivals: np.ndarray
    rows_by_page: dict[int, list[int]]
    idle: Counter[str]

    def is_removed(self, first_row: int, time: int) -> bool:
        """Whether the page's latest row at that time is a removal."""
        rows_so_far = [row for row in self.rows_by_page.get(first_row, []) if self.arrivals[row] <= time]
        return bool(rows_so_far) and bool(self.removes[rows_so_far[-1]])


def write_versions(
    folder: Path, id_hashes: np.ndarray, removes: np.ndarray, arrivals: np.ndarray, place: Place
) -> Versions:
    """Write which rows belong to one page into the store's `folder`, or raise `FileError` if they contradict."""
    by_id_and_time = np.lexsort((arrivals, id_hashes))
    _, starts, groups = np.unique(id_hashes[by_id_and_time], return_index=True, return_inverse=True)
    table = np.empty(len(id_hashes), VERSION)
    table["first_row"][by_id_and_time] = by_id_and_time[starts][groups]
    table["removes"] = removes

    changed = rows_of_changed_pages(table["first_row"], removes, arrivals)
    versions = Versions(table["first_row"], removes, arrivals, {rows[0]: rows for rows in changed}, Counter())
    checker = _Checker(folder, versions, place)
    for rows in changed:
        checker.follow_page(rows)
    (folder / VERSIONS).write_bytes(table.tobytes())
    return versions


def place_from(place: Place, row: int, file: Path) -> str:
    """A row's line, for an error about `file`."""
    return line_seen_from(file, *place(row))


class _Checker:
    def __init__(self, folder: Path, versions: Versions, place: Place) -> None:
        self._ids = Ragged.open(folder / "ids", np.uint8)
        self._hashes = map_array(folder / "page_hashes.values", "<u8")
        self._versions = versions
        self._place = place

    def follow_page(self, rows: list[int]) -> None:
        removes = self._versions.removes
        arrivals = self._versions.arrivals
        for previous, row in pairwise(rows):
            if removes[previous] and removes[row]:
                self._versions.idle[REMOVED_AGAIN] += 1
            elif self._hashes[previous] == self._hashes[row]:
                self._versions.idle[UNCHANGED] += 1
            elif arrivals[previous] == arrivals[row]:
                raise self._two_at_once(previous, row)
        if removes[rows[0]]:
            problem = f"it removes page {self._ids.text(rows[0])!r}, which no earlier session or date has added"
            raise FileError(*self._place(rows[0]), f"{problem}. Check the id and its time, or delete the row.")

    def _two_at_once(self, previous: int, row: int) -> FileError:
        file, line = self._place(row)
        problem = f"page id {self._ids.text(row)!r} was already used on {place_from(self._place, previous, file)}"
        remedy = "Give each page its own id, and an edit or a removal a later time."
        return FileError(file, line, f"{problem}, in the same session or on the same date. {remedy}")
