"""Tells which unread columns of a table of judgments could hold its grades."""

import re

from harness.data.readers.cells import is_blank
from harness.data.readers.headerless import NUMBER
from harness.data.readers.tables import InputTable, normalised
from harness.errors import FileError

_GRADE_NAME = re.compile(r"scores|rels|.*(relevance|relevancy|rating|grade|judge?ment|label|stars)s?")
_OTHER_NAME = re.compile(
    r"(unnamed|indexlevel)\d*|index|iter(ation)?|q0|round|row|year|date|time(stamp)?|split|dataset|task|lang(uage)?"
    r"|source|annotator|assessor|judge|query|question|answer|passage|document|.*(id|text|title|url|name|comment|note)s?"
)
_RELEVANCE_WORD = re.compile(r"(\w+[ _-])?(ir|non|not)?relevant")
_FEVER_CLASSES = {"supports", "refutes", "not enough info", "not_enough_info", "disputed"}
_MOST_LEVELS = 11
_MOST_WORDS_OF_A_LEVEL = 3


def refuse_unread_grades(table: InputTable, *, is_qrels: bool) -> None:
    """Without a column of grades every listed page is relevant, which is wrong if an unread column says otherwise."""
    if "relevance" in table.columns:
        return
    for column in table.unused:
        has_grade_name = bool(_GRADE_NAME.fullmatch(normalised(column)))
        if not has_grade_name and _OTHER_NAME.fullmatch(normalised(column)):
            continue
        line_by_value = _first_lines(table, column)
        values = list(line_by_value)
        if len(values) < 2 or set(values) <= _FEVER_CLASSES:
            continue
        # Queries often have columns of their own, such as a difficulty. Qrels seldom do.
        if has_grade_name or any(map(_RELEVANCE_WORD.fullmatch, values)) or (is_qrels and _are_levels(values)):
            raise FileError(
                table.path,
                line_by_value[values[1]],
                f"the column {column} may hold grades ({values[0]!r:.40}, {values[1]!r:.40}), and without it every "
                "listed page would count as relevant. If it does, name it relevance, and write one number a row. "
                "If not, remove it, or leave it out: harness data prepare --column relevance=",
            )


def _first_lines(table: InputTable, column: str) -> dict[str, int]:
    """The line on which each of the column's first values appears. The items of a list count singly."""
    line_by_value: dict[str, int] = {}
    for line, cell in table.cells_of(column):
        for value in cell if isinstance(cell, list) else [cell]:
            if not is_blank(value):
                line_by_value.setdefault(str(value).strip().lower(), line)
        if len(line_by_value) > _MOST_LEVELS:
            break
    return line_by_value


def _are_levels(values: list[str]) -> bool:
    if all(map(NUMBER.fullmatch, values)):
        return True
    return len(values) <= _MOST_LEVELS and all(len(value.split()) <= _MOST_WORDS_OF_A_LEVEL for value in values)
