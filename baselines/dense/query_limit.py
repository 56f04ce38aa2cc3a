"""How many tokens of a query an encoder reads.

A short limit saves much time where only some queries are long, such as mentions within whole articles. Where the
usual query is long, it throws away most of what was asked. The base session's labelled queries tell which it is.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import Field

from harness._support.iteration import evenly_spaced
from harness._support.reporter import Reporter
from harness.documents import LabelledQuery
from harness.neural.tokenising import InputTokeniser
from harness.settings import OPT_IN

LongQueryTokens = Annotated[
    int | None, OPT_IN, Field(ge=8, description="Replaces query_tokens if that would cut most of the labelled queries")
]

_FILE = "query_tokens.txt"
_SAMPLED_QUERIES = 2000


class QueryLimits(Protocol):
    """Settings that have both limits."""

    @property
    def query_tokens(self) -> int: ...

    @property
    def long_query_tokens(self) -> int | None: ...


def fitting_limit(
    limits: QueryLimits, usual: InputTokeniser, queries: Sequence[LabelledQuery], reporter: Reporter
) -> int:
    """The long limit, if there is one and the `usual` tokeniser cuts most of the queries."""
    if limits.long_query_tokens is None or limits.long_query_tokens <= limits.query_tokens:
        return limits.query_tokens
    texts = [query.text for query in evenly_spaced(queries, _SAMPLED_QUERIES)]
    if usual.inputs(texts).truncated <= len(texts) / 2:
        return limits.query_tokens
    reporter.notice(
        f"Most labelled queries have more than {limits.query_tokens} tokens, so up to {limits.long_query_tokens} "
        "are read. To keep the short limit, set long_query_tokens to null."
    )
    return limits.long_query_tokens


def save_limit(tokens: int, limits: QueryLimits, folder: Path) -> None:
    if tokens != limits.query_tokens:
        (folder / _FILE).write_text(str(tokens))


def saved_limit(limits: QueryLimits, folder: Path) -> int:
    file = folder / _FILE
    return int(file.read_text()) if file.exists() else limits.query_tokens
