"""The hashes that identify a page, a query and a whole store.

Users' cached stages are keyed by them, so their values must never change. See `harness/data/added_fields.py`.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from harness._support.hashing import digest, file_digest
from harness.data.added_fields import added_fields
from harness.data.readers.records import Citation, PageRecord, QueryRecord
from harness.data.readers.source import Source
from harness.data.store import ARRIVALS, VERSIONS, Arrival
from harness.documents import Task

_RELEASED_PAGE_FIELDS = ("id", "title", "paragraphs", "links", "arrival")
# This is not stored. It changes the spans of the queries that cite the page, and so their hashes.
_UNSTORED_PAGE_FIELDS = ("spans_count_title",)
_RELEASED_QUERY_FIELDS = ("id", "text", "evidence", "answers", "paraphrases", "session")
# No retriever sees these, so they stay out of the keys of its training. `judgments_hash` covers them.
_JUDGMENT_FIELDS = ("grades", "excluded_ids", "timed_grades")
_RELEASED_CITATION_FIELDS = ("page_id", "bleu_score", "span")

# These cover all content, and unlike the compressed text they do not vary with a library's version.
_IDENTIFYING_FILES = (
    "page_hashes.values",
    "anchors.values",
    "anchors.offsets",
    "query_hashes.values",
    ARRIVALS,
    VERSIONS,
)


def page_bytes(page: PageRecord) -> bytes:
    """A page's id, title and paragraphs as one string of bytes."""
    return "\0".join([page.id, page.title, *page.paragraphs]).encode()


def page_hash(page: PageRecord, content: bytes) -> int:
    """The hash of a page whose `page_bytes` are `content`. Links and arrivals enter the store's digest instead."""
    added = added_fields(page, _RELEASED_PAGE_FIELDS + _UNSTORED_PAGE_FIELDS)
    if added:
        # UTF-8 never holds this byte, so no paragraph can be mistaken for the added fields.
        content += b"\xff" + _canonical_json(added)
    return xxh3_64_intdigest(content)


def query_hash(dataset: str, query: QueryRecord) -> int:
    """The hash of all that a query's record says, but for its grades and excluded pages."""
    evidence = [list(map(_citation_content, citations)) for citations in query.evidence]
    content: list[Any] = [dataset, query.id, query.text, evidence, query.answers, query.paraphrases]
    if query.session is not None:
        content.append(query.session)
    added = added_fields(query, _RELEASED_QUERY_FIELDS + _JUDGMENT_FIELDS)
    if added:
        content.append(added)
    return xxh3_64_intdigest(_canonical_json(content))


def judgments_hash(dataset: str, query: QueryRecord, excluded_rows: list[int]) -> int:
    """The hash of a query's grades and excluded pages."""
    timed = [(judgment.page_id, judgment.grade, judgment.time) for judgment in query.timed_grades]
    return xxh3_64_intdigest(_canonical_json([dataset, query.id, timed or query.grades, excluded_rows]))


def store_digest(
    folder: Path, source: Source, arrival: Arrival, tasks: Mapping[str, Task], kept: Mapping[tuple[str, str], int]
) -> str:
    """The digest of the store that was written to `folder`. `kept` counts its queries by (data set, split).

    No field of `Manifest` or `Source` enters unless it is named here. Append a new one only where it is set.
    """
    files = [folder / name for name in _IDENTIFYING_FILES]
    content = [file_digest(file) for file in files if file.exists()]
    split_sizes = [(dataset, split, count) for (dataset, split), count in sorted(kept.items())]
    return digest(content, split_sizes, tasks, source.synthetic, arrival, source.metric, source.depth, source.settings)


def _citation_content(citation: Citation) -> list[Any]:
    content: list[Any] = [citation.page_id, citation.bleu_score, citation.span]
    added = added_fields(citation, _RELEASED_CITATION_FIELDS)
    if added:
        content.append(added)
    return content


def _canonical_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
