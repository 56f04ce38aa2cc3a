"""How figures look and are saved. A row keeps its colour, marker and dashes in all of them."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from reports.rows import Row

WIDTH = 7.0  # inches: the text of a two-column page

# Their lengths share no factor, so looks are slow to repeat; markers and dashes tell them apart in grey.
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
_EMPHASIS = {13: "#D55E00"}  # CorpusBrain++, which would otherwise share a colour

_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,  # a $ in a label is a $
}


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    pdf: bytes
    png: bytes


def look(row: Row) -> dict[str, Any]:
    colour = _EMPHASIS.get(row.look, _COLOURS[row.look % len(_COLOURS)])
    return {
        "color": colour,
        "marker": _MARKERS[row.look % len(_MARKERS)],
        "linestyle": _DASHES[row.look % len(_DASHES)],
        "markerfacecolor": colour if row.look % 2 else "none",
        "markersize": 4.5,
        "markeredgewidth": 0.9,
        "linewidth": 1.1,
    }


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int, columns: int, height: float, legend: Sequence[Row] = (), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels, each `height` inches tall, above a legend of the rows."""
    columns, longest = min(columns, count), max((len(row.name) for row in legend), default=1)
    lines, legend_columns = -(-count // columns), max(1, min(5, len(legend), 115 // (longest + 9)))
    figure = Figure((WIDTH, height * lines + 0.17 * -(-len(legend) // legend_columns) + 0.1), layout="constrained")
    axes = list(figure.subplots(lines, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    if legend:
        handles = [Line2D([], [], **look(row)) for row in legend]
        names = [row.name for row in legend]
        figure.legend(handles, names, loc="outside lower center", ncols=legend_columns, frameon=False, handlelength=3)
    return figure, axes[:count]


def saved(figure: Figure, name: str, caption: str) -> Picture:
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=200)
    figure.set_layout_engine("none")  # laying out is the slow part, and is done
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, caption, pdf.getvalue(), png.getvalue())
