"""LaTeX that needs only the packages booktabs and graphicx, and compiles under any engine and font encoding."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from anyascii import anyascii

from reports.table import Cell, Column, Latex, Section, Table

if TYPE_CHECKING:
    from reports.drawing import Picture

HEADER = "% Written by harness report, whose next run replaces it."

_MAX_LINES = 46  # of a float, which cannot break across pages

_COMMANDS = {
    **{sign: "\\" + sign for sign in "_&%#${}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # after \\ they would be read as its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "{--}",
    "—": "{---}",
    "§": r"\S{}",
    "…": r"\dots{}",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "▲": r"$\bigtriangleup$",
    "▼": r"$\bigtriangledown$",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "≤": r"$\le$",
    "Δ": r"$\Delta$",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ß": r"\ss{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "Œ": r"\OE{}",
    "ı": r"\i{}",
}
_ACCENT_COMMANDS = {
    "\N{COMBINING GRAVE ACCENT}": r"\`",
    "\N{COMBINING ACUTE ACCENT}": r"\'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": r"\^",
    "\N{COMBINING TILDE}": r"\~",
    "\N{COMBINING MACRON}": r"\=",
    "\N{COMBINING BREVE}": r"\u",
    "\N{COMBINING DOT ABOVE}": r"\.",
    "\N{COMBINING DIAERESIS}": r"\"",
    "\N{COMBINING RING ABOVE}": r"\r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": r"\H",
    "\N{COMBINING CARON}": r"\v",
    "\N{COMBINING CEDILLA}": r"\c",
}


class _Room(NamedTuple):
    """The widest mark and detail of a column. Each number leaves room for them, so that the digits line up."""

    mark: str
    detail: str


def escape(text: str) -> str:
    """The text on one line, in ASCII that LaTeX sets as that text. What an author gave as LaTeX stays as it is."""
    if isinstance(text, Latex):
        return "{" + text.source.strip() + "}"  # the braces confine a switch such as \bfseries
    one_line = " ".join(text.split())
    pieces = [_escape_character(character) for character in unicodedata.normalize("NFC", one_line)]
    for index in range(len(pieces) - 1):
        if pieces[index] == pieces[index + 1] == "-":
            pieces[index] = "-{}"  # two hyphens would join into a dash
    return "".join(pieces)


def _escape_character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii():
        return character if character.isprintable() else " "
    decomposed = unicodedata.normalize("NFD", character)
    letter = decomposed[0]
    accent = decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENT_COMMANDS:
        return f"{_ACCENT_COMMANDS[accent]}{{{letter}}}"
    # It is transliterated, since pdfLaTeX stops at a script that it has no font for.
    return "".join(map(_escape_character, anyascii(character)))


def render(table: Table, label: str) -> str:
    """The table as one or more floats, for `\\input`. One that is wider than the line is scaled down to it.

    Its label is `tab:<label>`, unless it has one of its own.
    """
    environment = "table*" if table.style.width == "page" else "table"
    caption = f"{table.title}. {table.caption}" if table.style.is_titled else table.caption
    label = table.style.label or f"tab:{label}"
    lines = [HEADER + r" Needs \usepackage{booktabs,graphicx}."]
    floats = list(_split_into_floats(list(table.marked_sections())))
    for index, sections in enumerate(floats):
        lines += [rf"\begin{{{environment}}}[htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}"]
        if index == 0:
            lines += [_caption(caption), rf"\label{{{label}}}"]
        else:
            lines.append(rf"\caption{{Table~\ref{{{label}}}, continued.}}")
        lines += [r"\smallskip", r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += _tabular(table, sections)
        lines[-1] += "}"  # closes \resizebox
        if (table.legend or table.notes) and index == len(floats) - 1:
            lines.append(_notes([table.legend, *table.notes]))
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def figure(path: str, caption: str) -> str:
    """A float that shows the graphics file at `path`."""
    return "\n".join([r"\begin{figure*}[htbp]", r"\centering", _graphic(path), _caption(caption), r"\end{figure*}"])


def figure_file(picture: "Picture", label: str) -> str:
    """A float for `\\input`, which finds the picture's PDF file in its own folder.

    Its label is `fig:<label>`, unless it has one of its own.
    """
    label = picture.label or f"fig:{label}"
    environment = "figure*" if picture.canvas.width == "page" else "figure"
    own_folder = r"\ifx\CurrentFilePath\empty\else\CurrentFilePath/\fi"
    lines = [
        HEADER + r" Needs \usepackage{graphicx}, and a LaTeX of October 2020 or later.",
        rf"\begin{{{environment}}}[htbp]",
        r"\centering",
        rf"\edef\harnessgraphic{{{own_folder} {picture.name}.pdf}}",
        _graphic(r"\harnessgraphic"),
        _caption(picture.caption),
        rf"\label{{{label}}}",
        rf"\ifdefined\Description\Description{{{escape(str(picture.caption))}}}\fi% acmart asks for one",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def _graphic(path: str) -> str:
    return rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{path}}}"


def document(body: Sequence[str]) -> str:
    """A whole document around the lines of `body`."""
    preamble = [
        r"\documentclass[a4paper]{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
    ]
    return "\n".join([*preamble, r"\begin{document}", *body, r"\end{document}"]) + "\n"


def _caption(text: str) -> str:
    return rf"\caption{{{escape(text)}}}"


def _notes(notes: Sequence[str]) -> str:
    text = " ".join(escape(note) for note in notes if note)
    return rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {text}}}"


def _split_into_floats(sections: Sequence[Section]) -> Iterator[list[Section]]:
    """Whole sections, as many at a time as a page holds. Only a section longer than a page is cut."""
    in_float: list[Section] = []
    for section in sections:
        for first in range(0, len(section.rows), _MAX_LINES):
            part = Section(section.rows[first : first + _MAX_LINES], section.heading)
            if in_float and _line_count([*in_float, part]) > _MAX_LINES:
                yield in_float
                in_float = []
            in_float.append(part)
    yield in_float


def _line_count(sections: Sequence[Section]) -> int:
    """Their rows, and a line for each heading."""
    return sum(len(section.rows) + 1 for section in sections)


def _tabular(table: Table, sections: Sequence[Section]) -> Iterator[str]:
    columns = table.columns
    alignments = "".join(map(_alignment, columns))
    rooms = [_room(sections, index, column) for index, column in enumerate(columns)]
    yield rf"\begin{{tabular}}{{{alignments}}}"
    yield r"\toprule"
    if table.column_groups:
        yield from _group_headings(table)
    yield " & ".join(map(_heading, columns, rooms)) + r" \\"
    for section in sections:
        yield r"\midrule"
        if section.heading:
            yield rf"\multicolumn{{{len(columns)}}}{{l}}{{\emph{{{escape(section.heading)}}}}} \\"
        for row in section.rows:
            yield " & ".join(map(_cell, row, columns, rooms)) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _group_headings(table: Table) -> Iterator[str]:
    """The upper line of headings, with a short rule under each."""
    headings = []
    rules = []
    last = 0
    for group in table.column_groups:
        first = last + 1
        last += group.span
        headings.append(rf"\multicolumn{{{group.span}}}{{c}}{{{escape(group.name)}}}")
        if group.name:
            rules.append(rf"\cmidrule(lr){{{first}-{last}}}")
    yield " & ".join(headings) + r" \\"
    yield " ".join(rules)


def _heading(column: Column, room: _Room) -> str:
    """Flush right, it would stand over the details and not over the numbers."""
    text = f"{escape(column.header)} {escape(column.arrow)}".strip()
    return rf"\multicolumn{{1}}{{c}}{{{text}}}" if room.detail else text


def _alignment(column: Column) -> str:
    if column.wraps:
        return r"p{0.72\linewidth}"
    return "l" if column.digits is None else "r"


def _room(sections: Sequence[Section], index: int, column: Column) -> _Room:
    cells = [row[index] for section in sections for row in section.rows]
    numbers = [cell for cell in cells if not isinstance(cell, str)]
    details = [number.texts(column.digits or 0)[1] for number in numbers]
    if not any(details):
        return _Room("", "")  # with nothing after it, a mark hangs in the margin
    marks = [number.mark for number in numbers]
    return _Room(max(marks, key=len), max(details, key=len))


def _cell(cell: Cell, column: Column, room: _Room) -> str:
    if isinstance(cell, str):
        return escape(cell)
    number, detail = map(escape, cell.texts(column.digits or 0))
    text = rf"\textbf{{{number}}}" if cell.bold else number
    if cell.underlined:
        text = rf"\underline{{{text}}}"
    if cell.mark:
        text += rf"\rlap{{{_superscript(cell.mark)}}}"
    if room.mark:
        text += rf"\hphantom{{{_superscript(room.mark)}}}"
    if detail:
        text += rf"\rlap{{~\scriptsize {detail}}}"
    if room.detail:
        text += rf"\phantom{{~\scriptsize {escape(room.detail)}}}"
    return text


def _superscript(mark: str) -> str:
    symbol = escape(mark).strip("$")
    return f"$^{{{symbol}}}$"
