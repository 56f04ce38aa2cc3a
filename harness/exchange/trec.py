"""Run and qrels files in the format of TREC (the Text REtrieval Conference), with fields split at white space."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness._support.lines import read_lines
from harness.errors import FileError
from harness.exchange.ids import escaped
from harness.exchange.prediction import Prediction

NO_PAGE = "NO_PAGE_RETURNED"
"""Stands for an empty ranking. By default trec_eval leaves a query without a line out of the mean, where we count 0."""

_LARGEST_SCORE = float(np.finfo(np.float32).max)
_SIX_FIELDS_REMEDY = "For scores, write `query Q0 page rank score tag`, with no header."


class _RunLine(NamedTuple):
    query_id: str
    page_id: str
    rank: float
    score: float
    line: int


def encode_id(name: str) -> str:
    """An id as one field: as it is, unless it holds white space."""
    return escaped(name)


def run_lines(query_id: str, page_ids: Sequence[str], scores: Sequence[float], tag: str) -> Iterator[str]:
    """One query's ranking as the lines of a run file, with scores that make trec_eval keep its order."""
    if len(page_ids) == 0:
        page_ids = [NO_PAGE]
        scores = [0.0]
    scored_pages = zip(page_ids, _strictly_decreasing(scores), strict=True)
    for rank, (page_id, score) in enumerate(scored_pages, 1):
        yield f"{encode_id(query_id)} Q0 {encode_id(page_id)} {rank} {float(score):.9g} {encode_id(tag)}"


def qrels_lines(query_id: str, page_ids: Iterable[str]) -> Iterator[str]:
    """One query's gold pages as the lines of a qrels file, each page once and with grade 1."""
    return graded_qrels_lines(query_id, dict.fromkeys(page_ids, 1))


def graded_qrels_lines(query_id: str, grades: Mapping[str, int]) -> Iterator[str]:
    """One query's judged pages as the lines of a qrels file."""
    for page_id, grade in grades.items():
        yield f"{encode_id(query_id)} 0 {encode_id(page_id)} {grade}"


def read_run(path: Path) -> dict[str, Prediction]:
    """The rankings in a run file, by query id. Ids are as the file spells them.

    Pages go by decreasing score, as in trec_eval. But ties go by the rank column, not by the pages' ids.
    MS MARCO's `query page rank` is read too.
    """
    entries_by_query: dict[str, list[_RunLine]] = {}
    has_only_ranks = False
    for line, text in read_lines(path):
        if _is_comment(text):
            continue
        if not entries_by_query:
            has_only_ranks = len(text.split()) == 3
        entry = _parse_rank_line(path, line, text) if has_only_ranks else _parse_run_line(path, line, text)
        entries_by_query.setdefault(entry.query_id, []).append(entry)
    if has_only_ranks:
        _require_ranks(path, list(entries_by_query.values()))
    predictions = {}
    for query_id, entries in entries_by_query.items():
        entries.sort(key=lambda entry: (-entry.score, entry.rank, entry.line))
        predictions[query_id] = Prediction(
            page_ids=[entry.page_id for entry in entries],
            lines=[entry.line for entry in entries],
            scores=[entry.score for entry in entries],
        )
    return predictions


def trec_eval_order(prediction: Prediction) -> list[str]:
    """The pages as trec_eval sorts them: by decreasing score in single precision, and ties by decreasing id."""
    scores = np.clip(prediction.scores, -_LARGEST_SCORE, _LARGEST_SCORE).astype(np.float32).tolist()
    scored_pages = sorted(zip(scores, prediction.page_ids, strict=True), reverse=True)
    return [page_id for _, page_id in scored_pages]


def _is_comment(text: str) -> bool:
    """A query's id may start with # too, but then the line has a run's second field."""
    return text.lstrip().startswith("#") and text.upper().split()[1:2] not in (["Q0"], ["0"])


def _fields(text: str) -> list[str]:
    """Between tabs, an id or the tag may hold spaces."""
    between_tabs = [field.strip() for field in text.strip().split("\t")]
    return between_tabs if len(between_tabs) == 6 and all(between_tabs) else text.split()


def _parse_run_line(path: Path, line: int, text: str) -> _RunLine:
    try:
        query_id, _, page_id, rank, score, _tag = _fields(text)
        entry = _RunLine(query_id, page_id, float(rank), float(score), line)
    except ValueError as error:
        problem = "expected `query Q0 page rank score tag`, with numbers for rank and score"
        remedy = "Separate the six fields with spaces or tabs, write decimals with a point, and leave out any header."
        raise FileError(path, line, f"{problem}, but found {text.strip()!r:.80}. {remedy}") from error
    if not (math.isfinite(entry.rank) and math.isfinite(entry.score)):
        raise FileError(path, line, "the rank or score is not finite. Remove the line.")
    return entry


def _parse_rank_line(path: Path, line: int, text: str) -> _RunLine:
    try:
        query_id, page_id, rank = text.split()
        return _RunLine(query_id, page_id, int(rank), -float(rank), line)
    except ValueError as error:
        problem = f"expected `query page rank`, with a whole number for the rank, but found {text.strip()!r:.80}"
        raise FileError(path, line, f"{problem}. {_SIX_FIELDS_REMEDY}") from error


def _require_ranks(path: Path, rankings: list[list[_RunLine]]) -> None:
    """The last of three fields could be a score or a grade, which would order the pages the other way round."""
    for entries in rankings:
        by_rank = sorted(entries, key=lambda entry: entry.rank)
        first_rank = 0 if by_rank[0].rank == 0 else 1
        for expected, entry in enumerate(by_rank, first_rank):
            if entry.rank != expected:
                problem = f"the third field is no rank: it is {entry.rank:g} where this query's next rank is {expected}"
                raise FileError(path, entry.line, f"{problem}. {_SIX_FIELDS_REMEDY}")
    neighbours = [pair for entries in rankings for pair in pairwise(entries)]
    if neighbours and all(above.rank > below.rank for above, below in neighbours):
        problem = "the third field falls from line to line, so it may be a score and not a rank"
        raise FileError(path, neighbours[0][1].line, f"{problem}. {_SIX_FIELDS_REMEDY}")


def _strictly_decreasing(scores: Sequence[float]) -> Iterator[np.float32]:
    """The scores in single precision, each below the one before, since trec_eval reorders ties by document id."""
    previous = np.float32(np.inf)
    for score in np.clip(scores, -1e38, 1e38).astype(np.float32):
        just_below_previous = np.nextafter(previous, np.float32(-np.inf))
        previous = min(score, just_below_previous)
        yield previous
