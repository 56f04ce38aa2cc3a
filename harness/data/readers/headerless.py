"""Names the columns of files that have no header, as MS MARCO, LoTTE and TREC publish them.

Each function takes a file's first row, and gives None unless that is plainly data: a header that was mistaken for a
row would become a page or a query.
"""

import re

ITERATION = "iteration"
HIGHEST_USUAL_GRADE = 4
NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")

_WORDS_OF_A_TEXT = 4
_NUMBERED_COLUMN = re.compile(r"(?:_?c|col|column|field)?[ _]?\d", re.IGNORECASE)


def document_columns(cells: list[str]) -> list[str] | None:
    """`id<TAB>text`, or the four columns of MS MARCO's documents."""
    if len(cells) == 4 and _is_id(cells[0]) and cells[1].startswith(("http://", "https://")):
        return ["id", "url", "title", "text"]
    return ["id", "text"] if _is_id_and_text(cells) else None


def query_columns(cells: list[str]) -> list[str] | None:
    """`id<TAB>text`."""
    return ["query_id", "query"] if _is_id_and_text(cells) else None


def qrels_columns(cells: list[str]) -> list[str] | None:
    """TREC's four columns, the same without the iteration, or pairs of a query and a relevant page."""
    if len(cells) == 2 and _is_id(cells[0]) and len(cells[1].split()) == 1:
        return ["query_id", "gold"]
    if len(cells) < 3 or not NUMBER.fullmatch(cells[-1].strip()):
        return None
    if len(cells) == 3 and cells[1] != "Q0":
        return ["query_id", "gold", "relevance"]
    if len(cells) == 4:
        return ["query_id", ITERATION, "gold", "relevance"]
    return None


def is_numbered_by_pandas(cells: list[str]) -> bool:
    """Whether a row is 0, 1, 2 and so on, perhaps after the empty name of an index."""
    names = cells[1:] if cells[:1] == [""] else cells
    return len(names) > 1 and names == [str(number) for number in range(len(names))]


def may_be_index(first: list[str], iterations: list[str] | None, grades: list[str]) -> bool:
    """Whether the first column of qrels may number the rows, so that every other column is taken for the next one."""
    if len(first) < 2 or len(set(first)) < len(first) or not all(map(str.isdecimal, first)):
        return False
    counts_rows = first == [str(number) for number in range(len(first))]
    if iterations is not None:
        if set(iterations) <= {"0", "Q0"}:
            return False
        return counts_rows or len(set(iterations)) > 1 or not NUMBER.fullmatch(iterations[0])
    if not counts_rows or not all(map(str.isdecimal, grades)):
        return False
    never_repeat = len(set(grades)) == len(grades) > 2
    return never_repeat or max(map(float, grades)) > HIGHEST_USUAL_GRADE


def _is_id(cell: str) -> bool:
    return len(cell.split()) == 1 and any(map(str.isdigit, cell))


def _is_id_and_text(cells: list[str]) -> bool:
    if len(cells) != 2 or all(map(_NUMBERED_COLUMN.fullmatch, cells)):
        return False
    first, second = cells
    return _is_id(first) or (len(first.split()) == 1 and len(second.split()) >= _WORDS_OF_A_TEXT)
