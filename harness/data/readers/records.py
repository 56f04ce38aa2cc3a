"""Pages and queries as every reader delivers them, whatever the file format.

They are hashed, so a new field needs a default: see `harness/data/added_fields.py`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class Link(NamedTuple):
    """An anchor before its target is looked up. `paragraph` is -1 if its position is not in the text."""

    paragraph: int
    start: int
    end: int
    target_id: str
    target_title: str


@dataclass(frozen=True, slots=True)
class PageRecord:
    """A page. `arrival` is its session or date as the file spells it, if the file decides when pages arrive.

    A later record with the same id is an edit, unless it `removes` the page.
    `spans_count_title` says whether the spans that cite the page have its title as paragraph 0, or its first paragraph.
    """

    id: str
    title: str
    paragraphs: list[str]
    links: list[Link]
    arrival: str = ""
    removes: bool = False
    spans_count_title: bool = True

    def as_is(self) -> "PageRecord":
        """The `PageFile.parse` of a reader whose items are records already."""
        return self


class Citation(NamedTuple):
    """A gold page of a query, which KILT calls a provenance entry.

    `span` is the first paragraph, the start in it, the last paragraph and the end in it. In a store, the title is
    paragraph 0. From a reader, see `PageRecord.spans_count_title`.
    """

    page_id: str
    bleu_score: float
    span: tuple[int, ...] | None


class Moment(NamedTuple):
    """A session or date of a query or a judgment, as its file spells it, and where. The label may be empty."""

    label: str
    path: Path
    line: int

    def seen_from(self, file: Path) -> str:
        """Its line, for an error about `file`."""
        return line_seen_from(file, self.path, self.line)


def line_seen_from(file: Path, path: Path, line: int) -> str:
    """A line of `path`, for an error about `file`."""
    return f"line {line}" if file == path else f"line {line} of {path.name}"


class TimedGrade(NamedTuple):
    """A judgment that holds from a `moment` on. `time` is that moment's rank, once all moments are known."""

    page_id: str
    grade: int
    moment: Moment
    time: int | None = None


@dataclass(frozen=True, slots=True)
class QueryRecord:
    """A query with its gold. `session` is set only if its file says in which session it is asked.

    `evidence` holds alternative sets of pages, any one of which answers the query. A set may be empty.
    A query from a table of judgments (qrels) also has `grades`: that of every judged page by id, relevant or not.
    `excluded_ids` are pages that must not be ranked for it.

    A reader that cannot yet number the sessions leaves the moments at which it is `asked`, of which the first counts.
    If judgments have a time, all are in `timed_grades`, and `grades` and `evidence` go by each page's highest.
    """

    id: str
    text: str | None
    evidence: list[list[Citation]]
    answers: list[str]
    paraphrases: list[str]
    session: int | None = None
    grades: dict[str, int] | None = None
    excluded_ids: tuple[str, ...] = ()
    asked: tuple[Moment, ...] = ()
    timed_grades: tuple[TimedGrade, ...] = ()

    @property
    def labelled(self) -> bool:
        return any(self.evidence)

    @property
    def evidence_ids(self) -> list[list[str]]:
        """The evidence sets, as page ids."""
        return [[citation.page_id for citation in citations] for citations in self.evidence]
