"""How many tokens of a query an encoder reads.

A short limit saves much time where only some queries are long, such as mentions within whole articles. Where the
usual query is long, it throws away most of what was asked. The base session's labelled queries tell which it is.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import Field

from baselines.dense.towers import Tower
from harness._support.iteration import evenly_spaced
from harness._support.reporter import Reporter
from harness.documents import LabelledQuery
from harness.neural.pretrained import require_positions
from harness.neural.tokenising import InputTokeniser
from harness.settings import OPT_IN

LongQueryTokens = Annotated[
    int | None, OPT_IN, Field(ge=8, description="Replaces query_tokens if that would cut most of the labelled queries")
]

_FILE = "query_tokens.txt"
_SAMPLED_QUERIES = 2000


class QuerySettings(Protocol):
    """The settings that say how a query is read."""

    @property
    def query_tokens(self) -> int: ...

    @property
    def long_query_tokens(self) -> int | None: ...

    @property
    def short_markers(self) -> bool: ...


class QueryLimit:
    """The `tokeniser` of an encoder's queries, which starts with the usual limit and may move to the long one.

    `group` is what stands before the two settings' names, such as `encoder.`.
    """

    def __init__(self, tower: Tower, settings: QuerySettings, group: str = "", prompt: str = "") -> None:
        self._tower = tower
        self._settings = settings
        self._group = group
        self._prompt = prompt
        self._limit_to(settings.query_tokens, "query_tokens")

    def _limit_to(self, tokens: int, setting: str) -> None:
        require_positions(self._tower.body, tokens, self._group + setting)
        self._tokens = tokens
        self.tokeniser = InputTokeniser(
            self._tower.tokenizer, tokens, short_markers=self._settings.short_markers, prompt=self._prompt
        )

    def make_room_for(self, queries: Sequence[LabelledQuery], reporter: Reporter) -> None:
        """Move to the long limit, if there is one and the usual one cuts most of the queries."""
        usual = self._settings.query_tokens
        long = self._settings.long_query_tokens
        if long is None or long <= usual:
            return
        texts = [query.text for query in evenly_spaced(queries, _SAMPLED_QUERIES)]
        if self.tokeniser.inputs(texts).truncated > len(texts) / 2:
            reporter.notice(
                f"Most labelled queries have more than {usual} tokens, so up to {long} are read. "
                f"To keep the short limit, set {self._group}long_query_tokens to null."
            )
            self._limit_to(long, "long_query_tokens")

    def save(self, folder: Path) -> None:
        if self._tokens != self._settings.query_tokens:
            (folder / _FILE).write_text(str(self._tokens))

    def load(self, folder: Path) -> None:
        if (folder / _FILE).exists():
            self._limit_to(int((folder / _FILE).read_text()), "long_query_tokens")
