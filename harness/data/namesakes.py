"""Queries that have the id of a page, their *namesake*.

In ArguAna each query is itself a page, which BEIR removes from its ranking. In two tables that both count from 1, the
shared ids mean nothing. The texts tell the two apart.
"""

import re
import unicodedata
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness._support.iteration import stride
from harness.data.store import Store

SelfMatches = Literal["none", "same text", "other text"]

_MOST_COMPARED = 1000


def self_matches(store: Store, rows_by_id: dict[str, int]) -> SelfMatches:
    """`same text` if most queries that have a namesake are that page, judging by an evenly spaced sample."""
    if not rows_by_id:
        return "none"
    has_namesake = pc.is_in(store.queries["id"], value_set=pa.array(list(rows_by_id)))
    indices = np.flatnonzero(has_namesake.to_numpy())
    step = stride(len(indices), _MOST_COMPARED)
    verdicts = [_is_the_page(query, store, rows_by_id[query["id"]]) for query in store.query_rows(indices[::step])]
    return "same text" if sum(verdicts) > len(verdicts) / 2 else "other text"


def _is_the_page(query: dict[str, Any], store: Store, row: int) -> bool:
    """Whether the query has the words of the page at `row`. A page that is gold for it is its answer, not itself."""
    for citations in query["evidence"]:
        if any(citation["row"] == row for citation in citations):
            return False
    title = _letters(store.titles.text(row))
    body = _letters(" ".join(store.paragraphs(row)))
    return _letters(query["text"] or "") in (body, title + body)


def _letters(text: str) -> str:
    """The text without its case, spacing and punctuation."""
    return re.sub(r"\W+", "", unicodedata.normalize("NFKC", text).casefold())
