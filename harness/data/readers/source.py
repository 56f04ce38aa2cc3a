"""A benchmark's files, in the one shape from which a store is prepared."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from harness._support.hashing import digest
from harness._support.lines import Advance
from harness._support.storage import file_stamp
from harness.data.added_fields import added_fields
from harness.data.readers.records import Moment, PageRecord, QueryRecord
from harness.data.store import Arrival, Judgments, Tally
from harness.documents import Task

Split = Literal["train", "dev"]
"""KILT's names. Its test files have no labels, so the dev queries are the ones that are scored."""

SESSION = "session"
"""The unit of the notes that list a column's sessions in order. The reason is one's name, and the count its pages."""

_RELEASED_OPTIONS = ("files", "columns", "sessions", "date_format", "encoding", "task", "metric", "depth")


class ReadOptions(BaseModel, frozen=True):
    """How the user wants their files read.

    `files` and `columns` are by role. `metric`, `depth` and the metric's `cutoff` fit any layout.
    """

    files: dict[str, Path] = {}
    columns: dict[str, str] = {}
    sessions: Literal["random", "column", "date"] | None = None
    date_format: str | None = None
    encoding: str | None = None
    task: Task | None = None
    metric: str | None = None
    depth: int | None = None
    cutoff: int | None = None

    def for_tables(self) -> list[str]:
        """The names of the options that are set and that only plain tables take."""
        return list(self.model_dump(exclude_defaults=True, exclude={"metric", "depth", "cutoff"}))


@dataclass(frozen=True)
class PageFile:
    """A file of pages. `read` gives unparsed items with their line numbers, and `parse` makes a page of one.

    `parse` may run in another process, so it must pickle.
    """

    path: Path
    read: Callable[[Advance], Iterable[tuple[int, Any]]]
    parse: Callable[[Any], PageRecord]


@dataclass(frozen=True)
class QueryFile:
    """A file's queries of one data set and split. `read` gives them with their line numbers."""

    path: Path
    dataset: str
    task: Task
    split: Split
    read: Callable[[Advance], Iterable[tuple[int, QueryRecord]]]


@dataclass(frozen=True)
class Source:
    """A benchmark as a reader has found it. Making one reads next to nothing, so that unchanged data opens at once.

    `files` lists every file that will be read; `pages`, `queries` and `arrival` are called only to prepare a store.
    A reader may add to `dropped` and `noted` while it reads, so that nothing is skipped in silence.
    `settings` are the protocol's defaults on this data.
    `judgments` says whether the gold is KILT's alternative sets of evidence, or graded pages as in TREC's qrels.
    `moments` is called after `queries`, and gives each session or date that they or their judgments name.
    """

    path: Path
    files: Sequence[Path]
    pages: Callable[[], Sequence[PageFile]]
    queries: Callable[[], Sequence[QueryFile]]
    options: ReadOptions = field(default_factory=ReadOptions)
    arrival: Callable[[], Arrival] = lambda: "random"
    synthetic: bool = False
    metric: str = "Rprec"
    depth: int = 10
    settings: Mapping[str, Any] = field(default_factory=dict)
    dropped: list[Tally] = field(default_factory=list)
    noted: list[Tally] = field(default_factory=list)
    judgments: Judgments = "evidence"
    moments: Callable[[], Sequence[Moment]] = tuple

    def subfolders(self) -> list[str]:
        """The other folders that hold its files, relative to `path`. Their names may give a data set or a split."""
        folders = [file.parent for file in self.files if self.path not in (file, file.parent)]
        return [os.path.relpath(folder, self.path) for folder in dict.fromkeys(folders)]

    def signature(self) -> str:
        """A digest that changes whenever a file or an option does, and that needs no file's content."""
        stamps = [(file.name, *file_stamp(file)) for file in self.files]
        hashed_options = {*_RELEASED_OPTIONS, *added_fields(self.options, _RELEASED_OPTIONS)}
        options = self.options.model_dump(mode="json", include=hashed_options)
        unread_files = [tally.file for tally in self.dropped if tally.unit == "file"]
        return digest(stamps, options, self.synthetic, unread_files)
