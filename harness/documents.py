"""Pages and queries, as a retriever sees them.

A page is known by its number: its place in order of arrival, from 0. An index can thus be a plain array
that grows at its end. That holds where the corpus changes, too: an edit *retires* the page's number and appends
a new one with the same id, and a removal only retires it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal

# KILT begins a heading and an item of a list with these.
HEADING = "Section::::"
BULLET = "BULLET::::"

Judgments = Literal["evidence", "qrels"]
"""How gold is given: as KILT's alternative sets of pages, or as a table with a grade for each judged page."""

MAX_GRADE = 1_000_000
"""trec_eval keeps a counter for every grade up to the highest."""


class Task(StrEnum):
    """The kinds of query: KILT's five, and `generic` for any other."""

    FACT_CHECKING = "fact_checking"
    ENTITY_LINKING = "entity_linking"
    SLOT_FILLING = "slot_filling"
    OPEN_DOMAIN_QA = "open_domain_qa"
    DIALOGUE = "dialogue"
    GENERIC = "generic"


def plain(paragraph: str) -> str:
    """The paragraph without the marker of a heading or a bullet."""
    return paragraph.removeprefix(HEADING).removeprefix(BULLET).strip()


@dataclass(frozen=True, slots=True)
class Anchor:
    """A link at `paragraphs[paragraph][start:end]` to the page numbered `target`."""

    paragraph: int
    start: int
    end: int
    target: int


@dataclass(frozen=True, slots=True)
class Page:
    """One document of the corpus.

    Attributes:
        number: Its place in order of arrival, by which a `Hit` names it.
        id: Its id in the benchmark's files.
        title: Empty if it has none.
        paragraphs: The body, without the title. Headings and bullets keep KILT's markers.
        anchors: Its links to the current versions of pages that have arrived.
    """

    number: int
    id: str
    title: str
    paragraphs: tuple[str, ...]
    anchors: tuple[Anchor, ...] = ()

    @property
    def text(self) -> str:
        """The body as plain text, a paragraph a line."""
        return "\n".join(map(plain, self.paragraphs))


class Corpus(Sequence[Page]):
    """The pages that have arrived, by number. Retired ones keep their place, and can still be read."""

    @abstractmethod
    def title(self, number: int) -> str:
        """The same as `self[number].title`, without reading the page's body."""

    def current(self, number: int) -> int | None:
        """The number that this page has now: its own, that of its latest version, or None if it was removed."""
        return number

    def current_numbers(self) -> Sequence[int]:
        """The numbers of the pages that are not retired, in rising order."""
        return range(len(self))


class NoPages(Corpus):
    """The corpus before any session has arrived."""

    def __len__(self) -> int:
        return 0

    def __getitem__(self, number: Any) -> Any:
        raise IndexError("No page has arrived yet.")

    def title(self, number: int) -> str:
        return self[number].title


@dataclass(frozen=True, slots=True)
class Query:
    """What a retriever is asked. It never holds the answer."""

    text: str
    task: Task | None = None


@dataclass(frozen=True, slots=True)
class Provenance:
    """A gold page of a labelled query.

    Attributes:
        page: Its number.
        bleu_score: How well KILT could align the original evidence with this version of the page, from 0 to 1.
        span: Where the evidence lies, if known: first paragraph, first character, last paragraph, last character.
    """

    page: int
    bleu_score: float = 1.0
    span: tuple[int, int, int, int] | None = None


@dataclass(frozen=True, slots=True)
class LabelledQuery:
    """A training query with its gold. Each element of `evidence` is one set of pages that suffices to answer it."""

    text: str
    task: Task
    evidence: tuple[tuple[Provenance, ...], ...]
    answers: tuple[str, ...] = ()
    paraphrases: tuple[str, ...] = ()
    dataset: str = ""

    @property
    def gold_pages(self) -> tuple[int, ...]:
        """The pages of all its evidence, each once."""
        return tuple(dict.fromkeys(provenance.page for evidence_set in self.evidence for provenance in evidence_set))
