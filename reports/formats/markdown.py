"""GitHub's Markdown."""

import re
from collections.abc import Iterable

from reports.table import Cell, Column, Table


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", " ".join(text.split()))


def _cell(cell: Cell, column: Column) -> str:
    if isinstance(cell, str):
        return escape(cell)
    number, detail = cell.texts(column.digits or 0)
    return f"{f'**{number}**' if cell.bold else number}{cell.mark} {escape(detail)}".strip()


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def render(table: Table) -> str:
    lines = [f"**{escape(table.title)}.** {escape(table.caption)}", ""]
    lines.append(_line(escape(column.heading) for column in table.columns))
    lines.append(_line(":--" if column.digits is None else "--:" for column in table.columns))
    for section in table.marked_sections():
        if section.heading:
            lines.append(_line([f"*{escape(section.heading)}*", *[""] * (len(table.columns) - 1)]))
        lines += [_line(map(_cell, row, table.columns)) for row in section.rows]
    return "\n".join(lines) + "\n"
