"""Splits CSV, TSV and space-separated files into cells.

A TSV file comes in two kinds. pandas and spreadsheets put some cells in quotes, as in CSV. MS MARCO, LoTTE and most
scripts join the cells with tabs, and their quotes are text. The whole file decides which kind it is.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from harness._support.lines import MAX_LINE_BYTES, Advance, read_lines
from harness.errors import FileError

TAB = "\t"
SPACES = " "
"""As a delimiter, any run of spaces and tabs."""

_QUOTE = '"'
_TREC_ITERATIONS = ("0", "Q0")
_QUOTING_REMEDY = (
    "Put a cell that holds a separator, a line break or a quote inside quotes, with its own quotes doubled."
)


@dataclass(frozen=True)
class Header:
    """A table's column names. In a delimited file, also how it is split, and the line that holds them, or 0 if none."""

    names: list[str]
    delimiter: str = ""
    line: int = 0
    lines_above: int = 0
    quoted: bool = False


def split_line(text: str, delimiter: str) -> list[str]:
    """The cells of one of a file's first lines, before the table's width is known."""
    if delimiter != SPACES:
        return next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter), [])
    if text.startswith(_QUOTE):
        return []
    words = text.split()
    is_trec_judgment = len(words) == 4 and words[1] in _TREC_ITERATIONS
    between_tabs = text.rstrip().split(TAB)
    return words if is_trec_judgment or len(between_tabs) < 3 else between_tabs


def delimited_rows(
    path: Path, header: Header, encoding: str | None, advance: Advance
) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row below the header, with the line on which the row starts."""
    csv.field_size_limit(MAX_LINE_BYTES)
    named_width = max(position for position, name in enumerate(header.names, 1) if name.strip())
    body = _body(path, header, encoding, advance)
    if header.delimiter == SPACES:
        rows = _spaced_rows(body, named_width)
    elif header.delimiter == TAB and not _has_quoted_cells(_body(path, header, encoding), header):
        rows = ((text.removesuffix("\n").split(TAB), 1) for text in body)
    else:
        rows = _quoted_rows(body, header.delimiter)

    start_line = header.line + 1
    try:
        for cells, line_count in rows:
            repeats_header = header.line > 0 and cells == header.names  # as in files that were joined
            if _has_content(cells) and not repeats_header:
                _check_cells(cells, header, named_width)
                yield start_line, cells
            start_line += line_count
    except csv.Error as error:
        remedy = "Give every line the same fields." if header.delimiter == SPACES else _QUOTING_REMEDY
        problem = f"the row cannot be read ({error}). Was the file cut short? {remedy}"
        raise FileError(path, start_line, problem) from error


def _body(path: Path, header: Header, encoding: str | None, advance: Advance | None = None) -> Iterator[str]:
    lines = read_lines(path, advance, encoding, keep_blank=True)
    return (text for line, text in lines if line > header.line)


def _spaced_rows(lines: Iterator[str], width: int) -> Iterator[tuple[list[str], int]]:
    for text in lines:
        between_tabs = text.rstrip().split(TAB)  # these may hold spaces
        yield between_tabs if len(between_tabs) == width else text.split(), 1


def _quoted_rows(lines: Iterator[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    lines_before = 0
    for cells in reader:
        yield cells, reader.line_num - lines_before
        lines_before = reader.line_num


def _has_content(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _check_cells(cells: list[str], header: Header, named_width: int) -> None:
    surplus_cells = cells[len(header.names) :]
    if len(cells) < named_width or _has_content(surplus_cells):
        model_row = "header" if header.line else "first row"
        raise csv.Error(f"it has {len(cells)} cells, and the {model_row} {named_width}")
    if header.delimiter == TAB and _takes_in_rows(cells):
        raise csv.Error("a quote at the start of a cell takes in the next rows")


def _takes_in_rows(cells: list[str]) -> bool:
    """Whether a row of a TSV file is likelier several rows, joined by a quote that was meant as text."""
    if not any("\n" in cell and TAB in cell for cell in cells):
        return False
    lines = TAB.join(cells).split("\n")
    return all(line.count(TAB) == len(cells) - 1 for line in lines if line.strip())


def _has_quoted_cells(lines: Iterator[str], header: Header) -> bool:
    """Whether the quotes in the rows of a TSV file enclose cells, rather than being part of the text."""
    if header.quoted:
        return True
    encloses_separator = False
    has_doubled_quote = False
    has_bare_quote = False  # a writer that quotes would have doubled it
    has_needless_quotes = False
    has_row_without_quotes = False
    for text in lines:
        if _QUOTE not in text:
            has_row_without_quotes = has_row_without_quotes or bool(text.strip())
            continue
        try:
            cells = next(csv.reader(chain([text], lines), delimiter=TAB, strict=True))
        except csv.Error:
            is_cut_short = has_doubled_quote and not has_bare_quote and next(lines, None) is None
            return encloses_separator or is_cut_short
        fits_if_split_at_tabs = text.count(TAB) + 1 == len(header.names)
        quotes_swallow_a_tab = fits_if_split_at_tabs and len(cells) < len(header.names)
        if _takes_in_rows(cells) or quotes_swallow_a_tab:
            return encloses_separator
        if any("\n" in cell or TAB in cell for cell in cells):
            encloses_separator = True
            continue
        for cell, written in zip(cells, text.removesuffix("\n").split(TAB), strict=True):
            if cell == written:
                has_bare_quote |= _QUOTE in cell
            elif _QUOTE in cell:
                has_doubled_quote = True
            elif cell and not {",", ";"} & set(cell):  # Excel quotes these even between tabs
                has_needless_quotes = True
    if encloses_separator or has_doubled_quote:
        return True
    return not has_bare_quote and not (has_needless_quotes and has_row_without_quotes)
