"""The one model of a table, from which every format is rendered."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

from reports.rows import Estimate

if TYPE_CHECKING:
    import pandas as pd

DASH = "–"
P_VALUE_DIGITS = 4

HIGHER = "▲"  # marks a score that is significantly above the reference's
LOWER = "▼"

MarkStyle = Literal["triangles", "arrows", "daggers", "stars"]
MARK_SIGNS: dict[MarkStyle, dict[str, str]] = {
    "triangles": {HIGHER: HIGHER, LOWER: LOWER},
    "arrows": {HIGHER: "↑", LOWER: "↓"},
    "daggers": {HIGHER: "†", LOWER: "‡"},
    "stars": {HIGHER: "*", LOWER: "*"},
}

_ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}


class Latex(str):
    """Text that an author gave as LaTeX. It is the plain text to every other format, and `source` to LaTeX."""

    source: str

    @classmethod
    def of(cls, source: str, plain: str) -> "Latex":
        text = cls(plain)
        text.source = source
        return text


@dataclass(frozen=True)
class Column:
    """A column of numbers with `digits` decimals, or of text if that is None.

    `better` decides the heading's arrow and which number is bold. Text that can be long `wraps`. Neighbours of one
    `group` stand under it as a common heading.
    """

    header: str
    digits: int | None = None
    better: Literal["higher", "lower"] | None = None
    wraps: bool = False
    group: str = ""

    @property
    def arrow(self) -> str:
        return _ARROWS[self.better]

    @property
    def full_header(self) -> str:
        """The header after its group, for a format with only one line of headings."""
        return f"{self.group} {self.header}" if self.group else self.header

    @property
    def heading(self) -> str:
        """The full header, with its arrow."""
        return self.full_header + self.arrow


class ColumnGroup(NamedTuple):
    """A heading above `span` columns. It is empty above columns that are in no group."""

    name: str
    span: int


@dataclass(frozen=True)
class Number:
    """A number in a table, with its standard deviation or confidence interval. A value of None shows as a dash.

    `key` names it in macros.tex, if the headings of its row and column are not to.
    """

    value: float | None
    spread: float | None = None
    interval: tuple[float, float] | None = None
    mark: str = ""
    bold: bool = False
    underlined: bool = False
    key: str = ""

    @classmethod
    def of(cls, estimate: Estimate, mark: str = "") -> "Number":
        return cls(estimate.mean, estimate.spread, mark=mark)

    def texts(self, digits: int) -> tuple[str, str]:
        """The number as it is printed, and the interval or spread that stands in small type beside it."""
        if self.value is None:
            return DASH, ""
        detail = ""
        if self.interval is not None:
            low, high = self.interval
            detail = f"[{_printed(low, digits)}, {_printed(high, digits)}]"
        elif self.spread is not None:
            detail = f"±{_printed(self.spread, digits)}"
        return _printed(self.value, digits), detail


@dataclass(frozen=True)
class PValue(Number):
    """Printed rounded up, so that it never reads as zero or as smaller than it is. `value` is not rounded."""

    def texts(self, digits: int) -> tuple[str, str]:
        if self.value is None:
            return DASH, ""
        scale = 10**digits
        scaled = round(self.value * scale, 6)  # without the rounding error that would push an exact value up
        if scaled < 1:
            return f"<{_printed(1 / scale, digits)}", ""
        return _printed(math.ceil(scaled) / scale, digits), ""


@dataclass(frozen=True)
class Difference(Number):
    """Printed with its sign, unless it rounds to zero."""

    def texts(self, digits: int) -> tuple[str, str]:
        number, detail = super().texts(digits)
        is_positive = self.value is not None and round(self.value, digits) > 0
        signed = f"+{number}" if is_positive else number
        return signed, detail


Cell = str | Number


@dataclass(frozen=True)
class Section:
    """Rows under one heading. If they are `ranked`, the best number in each column is bold."""

    rows: Sequence[Sequence[Cell]]
    heading: str = ""
    ranked: bool = True


@dataclass(frozen=True)
class TableStyle:
    """How a table is set.

    Attributes:
        width: That of one column of a paper, or of its page.
        bold_best: Whether the best number of a column is bold.
        underline_second: Whether the next best is underlined.
        ranks_all_sections: Whether the best is that of the whole table, and not of each section.
        marks: The signs for a significant difference.
        is_titled: Whether the caption begins with the title.
        label: Its label in LaTeX, if an author chose one.
    """

    width: Literal["column", "page"] = "page"
    bold_best: bool = True
    underline_second: bool = False
    ranks_all_sections: bool = False
    marks: MarkStyle = "triangles"
    is_titled: bool = True
    label: str | None = None


@dataclass(frozen=True)
class Table:
    """A table of a report. It prints as plain text, and shows in a notebook.

    `name` is that of its files. Under it stand its `legend`, which defines what it shows, and its `notes`, which say
    what a reader must know of how it was scored.
    """

    name: str
    title: str
    caption: str
    columns: Sequence[Column]
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    legend: str = ""
    style: TableStyle = TableStyle()

    @property
    def column_groups(self) -> list[ColumnGroup]:
        """The upper line of headings. It is empty if no column has a group."""
        if not any(column.group for column in self.columns):
            return []
        neighbours = groupby(self.columns, lambda column: column.group)
        return [ColumnGroup(name, len(list(columns))) for name, columns in neighbours]

    def marked_sections(self) -> Iterator[Section]:
        """The sections as they are shown: the best numbers stand out, and the marks have the table's signs."""
        all_rows = [row for section in self.sections if section.ranked for row in section.rows]
        for section in self.sections:
            rivals = all_rows if self.style.ranks_all_sections else section.rows
            is_ranked = section.ranked and len(rivals) > 1
            podiums = [
                _podium(column, [row[index] for row in rivals]) if is_ranked else []
                for index, column in enumerate(self.columns)
            ]
            rows = [list(map(self._marked, row, self.columns, podiums)) for row in section.rows]
            yield replace(section, rows=rows)

    def _marked(self, cell: Cell, column: Column, podium: list[float]) -> Cell:
        if isinstance(cell, str) or cell.value is None:
            return cell
        printed = round(cell.value, column.digits or 0)
        return replace(
            cell,
            mark=MARK_SIGNS[self.style.marks].get(cell.mark, cell.mark),
            bold=cell.bold or (self.style.bold_best and printed in podium[:1]),
            underlined=self.style.underline_second and printed in podium[1:],
        )

    # The formats import this module, so each is imported where it is used.

    def to_frame(self) -> "pd.DataFrame":
        """The table as a pandas DataFrame, with the columns of its CSV file.

        Returns:
            A line for each row. Numbers are floats at full precision, and a dash is NaN. Where the table has them,
            there are columns for the section, and for a score's standard deviation ("AP sd"), interval ("AP low",
            "AP high") and mark ("AP significant").
        """
        from reports.formats import frame

        return frame.render(self)

    def __str__(self) -> str:
        from reports.formats import text

        return text.render(self)

    def _repr_html_(self) -> str:
        from reports.formats import notebook

        return notebook.render(self)


def estimate_line(name: str, estimates: Sequence[Estimate]) -> list[Cell]:
    """The usual row of a table: a name, then numbers with their standard deviations."""
    return [name, *map(Number.of, estimates)]


def plain_text(cell: Cell, column: Column) -> str:
    """A cell on one line, without markup."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    number, detail = cell.texts(column.digits or 0)
    return f"{number}{cell.mark} {detail}".strip()


def _printed(value: float, digits: int) -> str:
    """With a true minus sign, and none before a value that rounds to zero."""
    return f"{value:z,.{digits}f}".replace("-", "−")


def _podium(column: Column, cells: Sequence[Cell]) -> list[float]:
    """The best value of a column and the next best, as they are printed. So numbers that print alike are ties."""
    if column.better is None:
        return []
    values = [cell.value for cell in cells if isinstance(cell, Number)]
    printed = {round(value, column.digits or 0) for value in values if value is not None}
    return sorted(printed, reverse=column.better == "higher")[:2]


def float_or_none(value: float) -> float | None:
    """For a cell: NaN is a dash."""
    return None if math.isnan(value) else float(value)
