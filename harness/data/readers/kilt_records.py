"""Parses one of KILT's JSON records into a page or a query, checking it and evening out its irregularities."""

import math
import unicodedata
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar
from urllib.parse import unquote

from harness._support.lines import BadRecordError, Record
from harness.data.readers.records import Citation, Link, PageRecord, QueryRecord

T = TypeVar("T")

_TYPE_NAMES = {str: "text", list: "a list", dict: "an object", int: "a whole number"}
_USUAL_ANCHOR_KEYS = {"text", "href", "paragraph_id", "start", "end"}
_usual_anchor_values = itemgetter("paragraph_id", "start", "end", "href")
_SPAN_KEYS = ("start_paragraph_id", "start_character", "end_paragraph_id", "end_character")
_MAX_BOUND = 2**31 - 2  # the store has 32 bits for it, and may add 1 for the title


def parse_page(record: Record, arrival: str = "") -> PageRecord:
    """The page in a record of the knowledge source."""
    record = _with_lower_case_keys(record, "a page")
    page_id = _required_id(record, "wikipedia_id")
    title = _required_id(record, "wikipedia_title")
    text = record.get("text")
    paragraphs = text.splitlines() if isinstance(text, str) else text
    if not isinstance(paragraphs, list) or not all(isinstance(paragraph, str) for paragraph in paragraphs):
        raise _wrong_type("'text'", "a list of paragraphs", text)
    # KILT repeats the title as paragraph 0, which is no part of the body.
    body_start = 1 if paragraphs and paragraphs[0].strip() == title else 0
    body = paragraphs[body_start:]
    anchors = _optional(record, "anchors", list) or []
    links = [_link(anchor, body, body_start) for anchor in anchors]
    return PageRecord(page_id, title, body, links, arrival, spans_count_title=body_start == 1)


def parse_query(record: Record) -> QueryRecord:
    """The query in a record of a task file or of a prediction file.

    Each `output` that has a `provenance`, even an empty one, gives one evidence set.
    """
    record = _with_lower_case_keys(record, "a query")
    raw_outputs = _optional(record, "output", list) or []
    outputs = [_with_lower_case_keys(output, "an element of 'output'") for output in raw_outputs]
    provenances = [_optional(output, "provenance", list) for output in outputs]
    meta = _with_lower_case_keys(record.get("meta") or {}, "'meta'")
    questions = _optional(meta, "template_questions", list) or []
    return QueryRecord(
        id=_required_id(record, "id"),
        text=_optional(record, "input", str),
        evidence=[list(map(_citation, entries)) for entries in provenances if entries is not None],
        answers=[str(output["answer"]) for output in outputs if output.get("answer") is not None],
        paraphrases=[question for question in questions if isinstance(question, str) and question.strip()],
    )


def identifier(value: Any, key: str) -> str:
    """An id as a stripped string, so that 12 and "12" are one id, and "012" is another."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if type(value) not in (str, int):
        raise _wrong_type(repr(key), "text or a whole number", value)
    return str(value).strip()


def title_key(title: str) -> str:
    """A title as MediaWiki compares it: underscores are spaces, and the first letter has no case."""
    words = unicodedata.normalize("NFC", title).replace("_", " ").split()
    title = " ".join(words)
    return title[:1].upper() + title[1:]


def _link(anchor: Any, body: list[str], body_start: int) -> Link:
    paragraph, start, end, target_id, target_title = _anchor_values(anchor)
    if paragraph is not None and start is not None and end is not None:
        paragraph -= body_start
        if 0 <= paragraph < len(body) and 0 <= start < end <= len(body[paragraph]):
            return Link(paragraph, start, end, target_id, target_title)
    return Link(-1, 0, 0, target_id, target_title)


def _anchor_values(anchor: Any) -> tuple[int | None, int | None, int | None, str, str]:
    """An anchor's paragraph, start and end, and its target's id and title, of which one is empty."""
    # KILT has 141 million anchors, most of one shape. Hence this shortcut, and a plain tuple.
    if type(anchor) is dict and anchor.keys() == _USUAL_ANCHOR_KEYS:
        paragraph, start, end, href = _usual_anchor_values(anchor)
        if type(paragraph) is type(start) is type(end) is int and type(href) is str:
            return paragraph, start, end, "", _title_in_href(href)

    anchor = _with_lower_case_keys(anchor, "an anchor")
    paragraph = _whole_number(anchor, "paragraph_id")
    start = _whole_number(anchor, "start")
    end = _whole_number(anchor, "end")
    given_id = anchor.get("wikipedia_id")
    target_id = "" if given_id is None else identifier(given_id, "wikipedia_id")
    given_title = _optional(anchor, "wikipedia_title", str)
    if target_id:
        target_title = ""
    elif given_title:
        target_title = title_key(given_title)
    else:
        target_title = _title_in_href(_optional(anchor, "href", str) or "")
    return paragraph, start, end, target_id, target_title


@lru_cache(2**16)  # a few pages are the targets of a large share of all links
def _title_in_href(href: str) -> str:
    decoded = unquote(href.replace("%20", " "))  # without %20, most leave `unquote` nothing to do
    title, _, _section = decoded.partition("#")
    return title_key(title)


def _citation(entry: Any) -> Citation:
    entry = _with_lower_case_keys(entry, "a provenance entry")
    bleu_score = _bleu_score(entry)
    span = _span(entry)
    return Citation(_required_id(entry, "wikipedia_id"), bleu_score, span)


def _bleu_score(entry: Record) -> float:
    """How well KILT could match the evidence to the page. Where it does not say, the match counts as perfect."""
    given = entry.get("bleu_score")
    if given is None:
        return 1.0
    try:
        score = float(given)
    except (TypeError, ValueError) as error:
        raise _wrong_type("'bleu_score'", "a number", given) from error
    return 1.0 if math.isnan(score) else score


def _span(entry: Record) -> tuple[int, ...] | None:
    """Where in the page the evidence lies, if all four bounds are given and fit in the store."""
    bounds = [_whole_number(entry, key) for key in _SPAN_KEYS]
    valid_bounds = tuple(bound for bound in bounds if bound is not None and 0 <= bound <= _MAX_BOUND)
    return valid_bounds if len(valid_bounds) == len(bounds) else None


def _wrong_type(what: str, expected: str, value: object) -> BadRecordError:
    return BadRecordError(f"{what} must be {expected}, not {value!r:.60}. Mend the record.")


def _with_lower_case_keys(value: Any, what: str) -> Record:
    if not isinstance(value, dict):
        raise _wrong_type(what, "an object", value)
    all_keys = "".join(value)
    if all_keys.islower():
        return value
    return {key.lower(): item for key, item in value.items()}


def _optional(record: Record, key: str, kind: type[T]) -> T | None:
    value = record.get(key)
    if value is not None and not isinstance(value, kind):
        raise _wrong_type(repr(key), _TYPE_NAMES[kind], value)
    return value


def _required_id(record: Record, key: str) -> str:
    value = record.get(key)
    text = "" if value is None else identifier(value, key)
    if not text:
        raise BadRecordError(f"{key!r} is missing or empty (the fields are: {', '.join(record)}). Add it.")
    return text


def _whole_number(record: Record, key: str) -> int | None:
    value = record.get(key)
    if value is None or type(value) is int:
        return value
    try:
        return int(identifier(value, key))
    except ValueError as error:
        raise _wrong_type(repr(key), "a whole number", value) from error
