r"""Each number of a report's tables as a LaTeX command, so that a paper's prose follows its runs.

`\result{main/ours/final}` sets the number as its table does. A key that does not exist stops LaTeX, so that a row
which has gone or was renamed cannot leave a gap or an old value in the prose.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness._support.hashing import digest
from reports.formats import latex
from reports.names import key_of
from reports.report import Report
from reports.table import Cell, Number, Table

_DIGEST_LENGTH = 6
_PREAMBLE = r"""
% Input it once, before \begin{document}. If your paper has a \result of its own, use \harnessresult.
\newcommand{\harnessresult}[1]{\ifcsname harness:\detokenize{#1}\endcsname\csname harness:\detokenize{#1}\endcsname
  \else\PackageError{harness}{The report has no result `\detokenize{#1}'}{Its macros file lists the keys.}\fi}
\providecommand{\result}{\harnessresult}
\newcommand{\harnessdefine}[2]{\expandafter\gdef\csname harness:\detokenize{#1}\endcsname{#2}}"""


class _KeyedNumber(NamedTuple):
    """`suffix` tells it from other numbers with its key."""

    key: str
    suffix: str
    number: Number
    digits: int


def render(report: Report) -> str:
    tables = {table.name: table for table in report.own_tables}
    for chapter in report.chapters:
        tables |= {f"{chapter.comparison.slug}/{table.name}": table for table in chapter.tables}
    lines = [latex.HEADER + _PREAMBLE]
    for prefix, table in tables.items():
        lines += [
            rf"\harnessdefine{{{prefix}/{key}}}{{{latex.escape(text)}}}" for key, text in values_of(table).items()
        ]
    return "\n".join(lines) + "\n"


def values_of(table: Table) -> dict[str, str]:
    """By key, each number as it is printed, and its standard deviation or the ends of its interval."""
    values = {}
    for key, number, digits in _keyed_numbers(table):
        details = {"sd": number.spread}
        if number.interval:
            details["low"], details["high"] = number.interval
        values[key] = number.texts(digits)[0]
        values |= {
            f"{key}/{name}": Number(value).texts(digits)[0] for name, value in details.items() if value is not None
        }
    return values


def _keyed_numbers(table: Table) -> Iterator[tuple[str, Number, int]]:
    """Numbers whose keys would be alike all get a digest of their headings, so that none takes another's place."""
    found = []
    for section in table.sections:
        for row in section.rows:
            for cell, column in zip(row, table.columns, strict=True):
                if isinstance(cell, Number) and cell.value is not None:
                    headings = [heading for heading in (section.heading, _name(row), column.full_header) if heading]
                    key = cell.key or "/".join(map(key_of, headings))
                    suffix = digest(headings, column.digits)[:_DIGEST_LENGTH]
                    found.append(_KeyedNumber(key, suffix, cell, column.digits or 0))
    uses = Counter(each.key for each in found)
    twins = Counter((each.key, each.suffix) for each in found)
    for key, suffix, number, digits in found:
        if twins[key, suffix] == 1:  # under the very same headings, no key could tell two numbers apart
            unique_key = key if uses[key] == 1 else f"{key}-{suffix}"
            yield unique_key, number, digits


def _name(row: Sequence[Cell]) -> str:
    return row[0] if isinstance(row[0], str) else ""
