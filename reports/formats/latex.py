"""LaTeX that needs only the packages booktabs and graphicx, and compiles under any engine and font encoding."""

import unicodedata
from collections.abc import Iterator, Sequence

from anyascii import anyascii

from reports.table import Cell, Column, Section, Table

_MAX_LINES = 46  # of a float, which cannot break across pages

_SIGNS = {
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
    "≤": r"$\le$",
    "Δ": r"$\Delta$",
    **{letter: f"\\{name}{{}}" for letter, name in zip("łŁøØßæÆœŒı", "l L o O ss ae AE oe OE i".split(), strict=True)},
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


def _character(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if character.isascii():
        return character if character.isprintable() else " "
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    # pdfLaTeX stops at a script that it has no font for.
    return "".join(map(_character, anyascii(character)))


def escape(text: str) -> str:
    parts = [_character(character) for character in unicodedata.normalize("NFC", " ".join(text.split()))]
    # Two hyphens would join into a dash.
    return "".join(
        "-{}" if part == "-" == after else part for part, after in zip(parts, [*parts[1:], ""], strict=False)
    )


def _cell(cell: Cell, column: Column) -> str:
    if isinstance(cell, str):
        return escape(cell)
    number, detail = map(escape, cell.texts(column.digits or 0))
    text = rf"\textbf{{{number}}}" if cell.bold else number
    if cell.mark:
        # Hung in the margin, so that the digits of a column stay aligned.
        mark = f"$^{{{escape(cell.mark).strip('$')}}}$"
        text += mark if detail else rf"\rlap{{{mark}}}"
    return rf"{text}~{{\scriptsize {detail}}}" if detail else text


def _floats(sections: Sequence[Section]) -> Iterator[list[Section]]:
    """Whole sections, as many as a page holds. Only a section longer than a page is cut."""
    held: list[Section] = []
    for section in sections:
        for first in range(0, len(section.rows), _MAX_LINES):
            part = Section(section.rows[first : first + _MAX_LINES], section.heading)
            if held and sum(len(each.rows) + 1 for each in [*held, part]) > _MAX_LINES:
                yield held
                held = []
            held.append(part)
    yield held


def _tabular(table: Table, sections: list[Section]) -> Iterator[str]:
    alignments = (r"p{0.72\linewidth}" if each.wraps else "l" if each.digits is None else "r" for each in table.columns)
    yield rf"\begin{{tabular}}{{{''.join(alignments)}}}"
    yield r"\toprule"
    yield " & ".join(escape(column.heading) for column in table.columns) + r" \\"
    for section in sections:
        yield r"\midrule"
        if section.heading:
            yield rf"\multicolumn{{{len(table.columns)}}}{{l}}{{\emph{{{escape(section.heading)}}}}} \\"
        yield from (" & ".join(map(_cell, row, table.columns)) + r" \\" for row in section.rows)
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def render(table: Table, label: str) -> str:
    """Floats for `\\input`. One that is wider than the line is scaled down to it."""
    lines = [r"% Written by harness report. Needs \usepackage{booktabs,graphicx}."]
    for index, sections in enumerate(_floats(list(table.marked_sections()))):
        caption = f"{table.title}, continued." if index else f"{table.title}. {table.caption}"
        lines += [r"\begin{table*}[htbp]", r"\centering\small", rf"\caption{{{escape(caption)}}}"]
        lines += [] if index else [rf"\label{{tab:{label}}}"]
        lines += [r"\smallskip", r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [*_tabular(table, sections), r"\end{table*}"]
    return "\n".join(lines) + "\n"


def figure(path: str, caption: str) -> str:
    graphic = rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{path}}}"
    return "\n".join(
        [r"\begin{figure*}[htbp]", r"\centering", graphic, rf"\caption{{{escape(caption)}}}", r"\end{figure*}"]
    )


def document(body: Sequence[str]) -> str:
    preamble = [
        r"\documentclass[a4paper]{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
    ]
    return "\n".join([*preamble, r"\begin{document}", *body, r"\end{document}"]) + "\n"
