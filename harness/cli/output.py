"""Results, which go to standard output. Nothing is read as markup, so users' text stays text."""

import json
import shutil
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = shutil.get_terminal_size().columns if stream.isatty() else 10_000
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def score(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"


def table_of(headers: Sequence[str], *sections: Iterable[Sequence[object]], text_columns: int) -> Table:
    """The first `text_columns` are aligned left and may wrap; the others are figures."""
    table = Table(box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < text_columns else "right", overflow="fold")
    for section in sections:
        for row in section:
            table.add_row(*(f"{cell:,}" if type(cell) is int else str(cell) for cell in row))
        table.add_section()
    return table


def print_table(
    title: str, headers: Sequence[str], *sections: Iterable[Sequence[object]], text_columns: int = 1
) -> None:
    out = console()
    if title:
        out.print(title, style="bold")
    out.print(table_of(headers, *sections, text_columns=text_columns))
    out.print()
