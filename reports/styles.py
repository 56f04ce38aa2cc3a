"""The colour, marker and dashes of a row. They are the same from report to report, and distinct within one."""

from collections.abc import Sequence
from typing import Any

from harness._support.hashing import derive_seed
from harness.display import Display
from reports.rows import Row

# A style number indexes all three. Their lengths share no factor, so a combination is slow to recur, and markers and
# dashes tell rows apart in grey.
_COLOURS = (
    "#777777",
    "#E69F00",
    "#882255",
    "#AA4499",
    "#999933",
    "#0072B2",
    "#009E73",
    "#56B4E9",
    "#CC79A7",
    "#332288",
    "#000000",
)
_MARKERS = ("x", "s", "p", "h", "*", "^", "v", "<", ">", "P", "D", "X", "d", "o", "+", "1", "2")
_DASHES = ((0, (1, 1.5)), "-", (0, (4, 2)))
_COMBINATIONS = len(_COLOURS) * len(_MARKERS) * len(_DASHES)

BACKGROUND_STYLE: dict[str, Any] = {"color": "0.78", "linewidth": 0.6, "zorder": 1}
"""For the rows that a crowded figure does not name."""

_NO_ORDER = Display(name="").order
_ORDER_STEP = 10  # between the `table_order` of neighbouring methods
_BETWEEN_STEP = 20  # for an order between two such steps; it gives each built-in row its own colour and marker
_ABLATION_STEP = 23  # one colour further on for each ablation, with another marker and other dashes


def line_style(row: Row) -> dict[str, Any]:
    """The row's style, as arguments for Matplotlib's `plot`."""
    number = row.style_number
    colour = _COLOURS[number % len(_COLOURS)]
    if row.display.colour and _has_declared_name(row):
        colour = row.display.colour
    return {
        "color": colour,
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[number % len(_DASHES)],
        "markerfacecolor": colour if number % 2 else "none",
        "markersize": 4.5,
        "markeredgewidth": 0.9,
        "linewidth": 1.1,
    }


class StyleNumbers:
    """Hands out the style numbers of one report. A name keeps its number in every comparison."""

    def __init__(self) -> None:
        self._by_name: dict[str, int] = {}

    def assign(self, rows: Sequence[Row]) -> None:
        # Of two rows that want one number, the one with a place in the table's order gets it.
        for row in sorted(rows, key=lambda row: not _has_declared_place(row)):
            if row.name not in self._by_name:
                self._by_name[row.name] = self._first_free(_preferred_number(row))
            row.style_number = self._by_name[row.name]

    def _first_free(self, preferred: int) -> int:
        number = preferred % _COMBINATIONS
        while number in self._by_name.values():
            number += 1
        return number


def _has_declared_name(row: Row) -> bool:
    """False for a row with a label, or with settings added to its name."""
    return row.name == row.display.name


def _has_declared_place(row: Row) -> bool:
    return _has_declared_name(row) and row.display.order != _NO_ORDER


def _preferred_number(row: Row) -> int:
    """A number that depends on the row alone, and differs between neighbours in a table."""
    if not _has_declared_place(row):
        return derive_seed(row.name)
    table_order, ablation_index = row.display.order
    steps, remainder = divmod(table_order, _ORDER_STEP)
    method_number = steps - 1 + _BETWEEN_STEP * remainder
    if row.record.ablation is None:
        return method_number
    return method_number + _ABLATION_STEP * (ablation_index + 1)
