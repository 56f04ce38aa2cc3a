"""How a figure is laid out for a paper's page, and how it is saved or shown."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D

from harness._support.plotting import figure_bytes, figure_style
from reports.rows import Row
from reports.styles import BACKGROUND_STYLE, line_style

Venue = Literal["acm", "acl"]


class _PageDesign(NamedTuple):
    """The widths of a column and of the page in inches, and the fonts that match the text, best first."""

    column: float
    page: float
    fonts: tuple[str, ...]


# Matplotlib ships STIX, which is a Times, and DejaVu, which has the glyphs that the others lack.
_DESIGNS: dict[Venue, _PageDesign] = {
    "acm": _PageDesign(3.335, 7.0, ("Linux Libertine", "Libertinus Serif", "STIXGeneral", "DejaVu Sans")),
    "acl": _PageDesign(3.03, 6.3, ("STIXGeneral", "DejaVu Sans")),
}
_CHARACTERS_PER_INCH = 19  # of a legend's text
_CHARACTERS_PER_HANDLE = 10  # the room that the line and marker beside a name take
_LEGEND_LINE_INCHES = 0.17
_MARGIN_INCHES = 0.1


@dataclass(frozen=True)
class Canvas:
    """Where a figure will stand. It is drawn at that size, so that LaTeX need not scale its letters."""

    venue: Venue = "acm"
    width: Literal["column", "page"] = "page"

    @property
    def inches(self) -> float:
        design = _DESIGNS[self.venue]
        return design.column if self.width == "column" else design.page

    def style(self) -> AbstractContextManager[None]:
        """A figure is drawn and saved within this."""
        # Matplotlib embeds an OpenType font as if it were TrueType, which makes a faulty PDF file.
        installed = {font.name for font in fontManager.ttflist if font.fname.lower().endswith(".ttf")}
        return figure_style({"font.family": [font for font in _DESIGNS[self.venue].fonts if font in installed]})

    def panels_across(self, on_a_page: int) -> int:
        return on_a_page if self.width == "page" else max(1, on_a_page // 2)


PAGE = Canvas()


@dataclass
class Picture:
    """A figure of a report. `name` is that of its files, and a notebook shows it as an image.

    `label` is its label in LaTeX, if an author chose one.
    """

    figure: Figure
    name: str
    caption: str
    _rendered: dict[str, bytes] = field(default_factory=dict, repr=False)
    canvas: Canvas = PAGE
    label: str | None = None

    def render(self, kind: Literal["pdf", "png"]) -> bytes:
        """The content of a PDF or PNG file."""
        if kind not in self._rendered:
            with self.canvas.style():
                self._rendered[kind] = figure_bytes(self.figure, kind)
        return self._rendered[kind]

    def _repr_png_(self) -> bytes:
        return self.render("png")


def panels(
    count: int,
    columns: int,
    height: float,
    legend: Sequence[Row] = (),
    *,
    canvas: Canvas = PAGE,
    other_rows: int = 0,
    has_lines: bool = True,
    **shared: Any,
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `height` inches tall, above a legend.

    Args:
        count: How many panels.
        columns: How many of them stand side by side on a whole page.
        height: Of each.
        legend: The rows to name.
        canvas: Where the figure will stand.
        other_rows: How many more rows are drawn in the background.
        has_lines: Whether rows are drawn as lines, and not as points.
        shared: For Matplotlib's `subplots`.
    """
    names = [row.shown_name for row in legend]
    styles = [line_style(row) for row in legend]
    if other_rows:
        names.append(f"{other_rows} other rows" if other_rows > 1 else "1 other row")
        styles.append(BACKGROUND_STYLE if has_lines else BACKGROUND_STYLE | {"marker": "."})
    if not has_lines:
        styles = [style | {"linestyle": "none"} for style in styles]

    columns = min(canvas.panels_across(columns), count)
    panel_lines = math.ceil(count / columns)
    legend_columns = _legend_columns(names, canvas)
    legend_lines = math.ceil(len(names) / legend_columns)
    total_height = height * panel_lines + _LEGEND_LINE_INCHES * legend_lines + _MARGIN_INCHES
    figure = Figure((canvas.inches, total_height), layout="constrained")
    axes = list(figure.subplots(panel_lines, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    if names:
        handles = [Line2D([], [], **style) for style in styles]
        spacing = {"handlelength": 3 if has_lines else 1, "columnspacing": 1.2}
        figure.legend(handles, names, loc="outside lower center", ncols=legend_columns, frameon=False, **spacing)
    return figure, axes[:count]


def label_left_edge(panel: Axes, label: str) -> None:
    """Panels side by side share the label of the first one's vertical axis."""
    position = panel.get_subplotspec()
    if position and position.is_first_col():
        panel.set_ylabel(label)


def _legend_columns(names: Sequence[str], canvas: Canvas) -> int:
    line_length = int(_CHARACTERS_PER_INCH * canvas.inches)
    widths = [len(name) + _CHARACTERS_PER_HANDLE for name in names]
    if sum(widths) <= line_length:
        return max(1, len(names))
    return max(1, line_length // max(widths))


def sentence_of(clauses: Sequence[str]) -> str:
    """To add to a caption."""
    return f" {'; '.join(clauses).capitalize()}." if clauses else ""
