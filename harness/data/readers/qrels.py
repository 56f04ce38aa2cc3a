"""Reads judgments (qrels): which pages were judged for a query, and with what grade."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness._support.lines import BadRecordError
from harness.data.readers.cells import id_of, ids_of, is_blank, text_of
from harness.data.readers.document_table import DOCUMENT_IDS
from harness.data.readers.grade_columns import refuse_unread_grades
from harness.data.readers.headerless import HIGHEST_USUAL_GRADE, ITERATION, may_be_index, qrels_columns
from harness.data.readers.records import Moment, TimedGrade
from harness.data.readers.tables import ColumnRole, InputTable, Row, normalised
from harness.documents import MAX_GRADE
from harness.errors import FileError

LOTTE_GOLD = "answer_pids"
_GOLD = ("gold", *DOCUMENT_IDS, "doc_ids", "document_ids", "gold_id", "gold_ids", "relevant_ids")
_RELEVANCE = ("relevance", "score", "rel", "grade", "label")
_OTHER_RELEVANCE = ("relevance_score", "relevance_grade", "relevance_label", "relevance_level", "rel_score")
_OTHER_RELEVANCE_IN_QRELS = ("rating", "gain", "qrel", "assessment")  # beside a query, these may be about the query

JUDGMENT_ROLES = {
    "query_id": ColumnRole(("query_id", "qid", "question_id", "topic_id"), required=True, fallbacks=("id",)),
    "gold": ColumnRole(_GOLD, required=True, fallbacks=("relevant", LOTTE_GOLD)),
    "relevance": ColumnRole(_RELEVANCE, fallbacks=("relevant", "is_relevant", "relevancy", "judgment", "judgement")),
}
"""The columns of a judgment. They have these names in qrels and in a table of queries alike."""

_GRADE_BY_WORD = {
    **dict.fromkeys(("true", "yes", "relevant", "positive", "pos"), 1),
    **dict.fromkeys(("false", "no", "irrelevant", "not relevant", "non-relevant", "negative", "neg"), 0),
}


class _Judgment(NamedTuple):
    grade: float
    moment: Moment


@dataclass
class JudgedPages:
    """The judged pages of one query, in the order of their first judgment."""

    _by_page_and_time: dict[tuple[str, str], _Judgment] = field(default_factory=dict)

    def add(self, page_id: str, grade: float, path: Path, line: int, time: str = "") -> bool:
        """Record a judgment, and say whether it is new. One that contradicts another of its `time` is an error."""
        earlier = self._by_page_and_time.get((page_id, time))
        if earlier is None:
            self._by_page_and_time[page_id, time] = _Judgment(grade, Moment(time, path, line))
        elif earlier.grade != grade:
            where = earlier.moment.seen_from(path)
            problem = f"page {page_id!r} has grade {grade:g} for this query, but {earlier.grade:g} on {where}"
            raise BadRecordError(f"{problem}. Keep one of the two judgments.")
        return earlier is None

    def grades(self) -> dict[str, int]:
        """Each page's highest grade. A fraction is rounded up, so that every grade above 0 stays relevant."""
        grades: dict[str, int] = {}
        for (page_id, _), judgment in self._by_page_and_time.items():
            grade = math.ceil(judgment.grade)
            grades[page_id] = max(grade, grades.get(page_id, grade))
        return grades

    def timed_grades(self) -> tuple[TimedGrade, ...]:
        """Every judgment, if any has a time."""
        if not any(time for _, time in self._by_page_and_time):
            return ()
        judgments = self._by_page_and_time.items()
        return tuple(TimedGrade(page_id, math.ceil(each.grade), each.moment) for (page_id, _), each in judgments)


def read_qrels(path: Path) -> dict[str, dict[str, int]]:
    """Each judged page's grade, by query id and page id, from a file in TREC's or BEIR's form or any other table.

    A judgment that is repeated counts once. Contradictory judgments, and grades that are not whole, are errors.
    """
    judgments: dict[str, JudgedPages] = {}
    splits = set()
    roles = JUDGMENT_ROLES | {"split": ColumnRole(("split",))}
    for line, row in open_qrels(path, roles, {}, None).rows(lambda amount: None):
        try:
            splits.add(text_of(row, "split").lower())
            if len(splits) > 1:
                raise BadRecordError(f"the file mixes the splits {sorted(splits)}. Keep the rows of the one to score.")
            of_query = judgments.setdefault(id_of(row["query_id"], "query_id"), JudgedPages())
            for page_id, grade in graded_pages(row):
                if not grade.is_integer():
                    raise BadRecordError(f"the grade {grade:g} is no whole number. Scale the grades to whole numbers.")
                of_query.add(page_id, grade, path, line)
        except BadRecordError as error:
            raise FileError(path, line, str(error)) from error
    if not judgments:
        raise FileError(path, None, "there is no judgment in the file. Download or copy it again.")
    return {query_id: of_query.grades() for query_id, of_query in judgments.items()}


def open_qrels(
    path: Path, roles: Mapping[str, ColumnRole], given: Mapping[str, str], encoding: str | None
) -> InputTable:
    """A file of judgments as a table."""
    table = InputTable(path, roles, given, encoding, headerless=qrels_columns, spaced=True, all_keys=True)
    if table.has_guessed_columns:
        _refuse_index(table)
    if "relevance" not in given:
        pass_over_other_scores(table)
        settle_grades(table, is_qrels=True)
    return table


def settle_grades(table: InputTable, *, is_qrels: bool) -> None:
    """Look for grades under their rarer names, and refuse a table whose grades stay in doubt."""
    if table.columns["gold"] == LOTTE_GOLD:
        return
    names = _OTHER_RELEVANCE + _OTHER_RELEVANCE_IN_QRELS if is_qrels else _OTHER_RELEVANCE
    candidates = [column for column in table.unused if normalised(column) in map(normalised, names)]
    if "relevance" not in table.columns and len(candidates) == 1:
        table.columns["relevance"] = candidates[0]
        table.unused.remove(candidates[0])
    if normalised(table.columns.get("relevance")) == "relevant" and normalised(table.columns["gold"]) != "gold":
        _refuse_ids_as_grades(table)
    refuse_unread_grades(table, is_qrels=is_qrels)


def _refuse_ids_as_grades(table: InputTable) -> None:
    """A column named relevant may say whether a page is relevant, or which page is."""
    column = table.columns["relevance"]
    for line, cell in table.cells_of(column):
        grade = _grade_in({"relevance": cell})
        if not is_blank(cell) and (grade is None or grade > HIGHEST_USUAL_GRADE):
            problem = f"the column {column} holds {cell!r:.60}, which could be a page's id or a grade"
            remedy = f"Rename it gold or relevance, or give --column gold={column} or --column relevance={column}."
            raise FileError(table.path, line, f"{problem}. {remedy}")


def _refuse_index(table: InputTable) -> None:
    """pandas writes its index even without a header, and that column would be taken for the query's id."""
    has_iteration = ITERATION in table.unused
    if has_iteration:
        table.unused.remove(ITERATION)  # trec_eval ignores it too
    if "relevance" not in table.columns:
        return

    def cells(column: str) -> list[str]:
        return [cell.strip() for _, cell in table.cells_of(column)]

    if may_be_index(cells("query_id"), cells(ITERATION) if has_iteration else None, cells("relevance")):
        raise FileError(
            table.path,
            1,
            "the first column may number the rows, as pandas' index does, or hold the queries' ids. Add a header, "
            "or give the positions, as in --column qrels.query_id=2 --column gold=3 --column relevance=4.",
        )


def pass_over_other_scores(table: InputTable) -> None:
    """Leave unread a column that has a grade's name but holds something else."""
    column = table.columns.get("relevance", "").strip().lower()
    # LoTTE's score counts the votes for a question, and FEVER's label is a class such as SUPPORTS.
    counts_votes = column == "score" and table.columns.get("gold") == LOTTE_GOLD
    names_classes = column == "label" and "query" in table.columns and not _has_any_grade(table)
    if counts_votes or names_classes:
        table.unused.append(table.columns.pop("relevance"))


def graded_pages(row: Row) -> list[tuple[str, float]]:
    """The ids in the row's gold cell, each with the row's grade. Without a column of grades, that is 1."""
    page_ids = ids_of(row["gold"], "gold")
    if "relevance" not in row:
        return [(page_id, 1.0) for page_id in page_ids]
    if not page_ids and is_blank(row["relevance"]):
        return []
    grade = _grade_in(row)
    if grade is None:
        raise BadRecordError(
            f"the relevance must be a number of at most {MAX_GRADE:,}, not {row['relevance']!r:.60}. Mend the row, "
            "or if the column holds no grades, leave it out: harness data prepare --column relevance="
        )
    if not page_ids and grade > 0 and not isinstance(row["gold"], list):
        raise BadRecordError("the row has a grade but no page. Fill in the page's id, or remove the row.")
    return [(page_id, grade) for page_id in page_ids]


def _has_any_grade(table: InputTable) -> bool:
    cells = table.cells_of(table.columns["relevance"])
    return any(_grade_in({"relevance": cell}) is not None for _, cell in cells)


def _grade_in(row: Row) -> float | None:
    if isinstance(row["relevance"], list | dict | bytes):
        return None
    text = text_of(row, "relevance").lower().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        grade = float(_GRADE_BY_WORD.get(text, text))
    except ValueError:
        return None
    return grade if abs(grade) <= MAX_GRADE else None
