"""Reads a folder of plain tables: documents, queries and perhaps qrels. BEIR's, MS MARCO's and TREC's are such."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from harness._support.lines import Advance, parse_at
from harness.data.account import NOT_READ, short_list
from harness.data.readers.arrivals import BadArrivalError, pages_by_session
from harness.data.readers.cells import text_of
from harness.data.readers.document_table import DOCUMENT_ROLES, Documents
from harness.data.readers.folder import TABLE, dataset_name, declared_tasks, matching, task_files
from harness.data.readers.query_tables import (
    QRELS_QUERY_ID,
    QRELS_TIME,
    QUERIES_TIME,
    QUERY_ROLES,
    REPEATED,
    ROUNDED,
    UNKNOWN_QUERY,
    Queries,
    open_queries,
)
from harness.data.readers.records import Moment
from harness.data.readers.source import SESSION, PageFile, QueryFile, ReadOptions, Source
from harness.data.readers.table_files import (
    CORPUS,
    LOTTE_QUERIES,
    QRELS,
    QUERIES,
    SplitByFile,
    find_documents,
    find_tables,
    has_scored_split,
    unread_tables,
    with_other_names,
)
from harness.data.readers.tables import InputTable, Row
from harness.data.store import Arrival, Tally
from harness.errors import FileError, UserError, require_known

DOCUMENTS = rf"({CORPUS}){TABLE}"

_MOST_COLUMNS_NAMED = 20


def scan_tables(folder: Path, options: ReadOptions) -> Source:
    """The tables that `options` names, and for the rest those that `folder` holds under a usual name."""
    roles = [*DOCUMENT_ROLES, *QUERY_ROLES, QRELS_QUERY_ID, QUERIES_TIME, QRELS_TIME]
    require_known("role of a column", options.columns, roles)
    named = {role: folder / file for role, file in options.files.items()}
    document_paths = find_documents(folder, named.get("documents"))
    query_paths = _find_queries(folder, named)
    qrels_paths = find_tables(folder, QRELS, named.get("qrels"))
    if not has_scored_split(qrels_paths) and not _has_own_gold(query_paths, options):
        qrels_paths = with_other_names(qrels_paths, folder, QRELS)

    files = [*document_paths, *query_paths, *qrels_paths, *task_files(folder)]
    reader = _TableReader(folder, options, document_paths, query_paths, qrels_paths)
    reader.dropped += unread_tables(folder, files, named)
    return Source(
        folder,
        files,
        pages=reader.page_files,
        queries=reader.query_files,
        arrival=reader.arrival,
        metric="ndcg@10" if qrels_paths else "Rprec",
        dropped=reader.dropped,
        noted=reader.noted,
        judgments="qrels",
        moments=lambda: reader.moments,
    )


def _find_queries(folder: Path, named: dict[str, Path]) -> SplitByFile:
    paths = find_tables(folder, QUERIES, named.get("queries"))
    if not paths and "qrels" not in named:
        paths = dict.fromkeys(matching(folder, LOTTE_QUERIES))
    if "queries" not in named:
        paths = with_other_names(paths, folder, QUERIES)
    if not paths:
        raise UserError(f"{folder} has no queries. Add queries.jsonl (or .csv, .tsv, .parquet), or give --queries.")
    return paths


def _has_own_gold(query_paths: SplitByFile, options: ReadOptions) -> bool:
    """Whether the queries have a column of gold, which a stray file such as qrels-old.txt must not replace."""
    try:
        open_queries(next(iter(query_paths)), options, has_gold=True, all_keys=False)
    except FileError:
        return False
    return True


@dataclass
class _TableReader:
    """Opens the tables only when they are asked for, and collects in `dropped` and `noted` what it passes over."""

    folder: Path
    options: ReadOptions
    document_paths: list[Path]
    query_paths: SplitByFile
    qrels_paths: SplitByFile
    dropped: list[Tally] = field(default_factory=list)
    noted: list[Tally] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    _pages_by_label: Counter[str] = field(default_factory=Counter)

    @cached_property
    def documents(self) -> list[Documents]:
        return [Documents(path, self.options) for path in self.document_paths]

    def arrival(self) -> Arrival:
        first, *others = self.documents
        for other in others:
            if other.arrival != first.arrival:
                problem = f"either it or {first.table.path.name} lacks the column of sessions"
                raise FileError(other.table.path, None, f"{problem}. Add it, or use --sessions random.")
        return first.arrival

    def page_files(self) -> list[PageFile]:
        return [replace(each.file, read=partial(self._document_rows, each)) for each in self.documents]

    def query_files(self) -> list[QueryFile]:
        time_role = self.documents[0].time_role
        tasks = declared_tasks(self.folder, dataset_name)
        queries = Queries(dataset_name(self.folder.name), tasks, self.options, time_role)
        for path, split in self.query_paths.items():
            dataset = None if "queries" in self.options.files else _lotte_dataset(path)
            queries.read(path, split or "test", has_gold=not self.qrels_paths, dataset=dataset)
        if self.qrels_paths:
            queries.judge(self.qrels_paths)
        files = list(queries.files())
        self.moments = queries.moments()
        for dataset in tasks:
            if dataset not in queries.datasets():
                _add_tally(self.dropped, "tasks.json", "task", f"no data set is called {dataset}", 1)
        for table in queries.tables:
            self._note_unread_parts(table, table.unused)
        for (file_name, unit, reason), count in queries.noted.items():
            tallies = self.dropped if reason in (REPEATED, ROUNDED) else self.noted
            _add_tally(tallies, file_name, unit, reason, count)
        if not any(file.split == "dev" for file in files):
            raise self._no_test_queries()
        return files

    def _no_test_queries(self) -> UserError:
        for tally in self.noted:
            if tally.reason == UNKNOWN_QUERY:
                problem = f"{self.folder} has no test query with a gold page: {tally.file} judges other queries"
                return UserError(f"{problem}. Check that both use the same ids, splits and data sets.")
        return UserError(f"{self.folder} has no test query with a gold page. Add some, and check their ids and splits.")

    def _document_rows(self, documents: Documents, advance: Advance) -> Iterator[tuple[int, Row]]:
        table = documents.table
        session_of = partial(text_of, role="session")
        for line, row in table.rows(advance):
            if "session" in row:
                self._pages_by_label[parse_at(table.path, line, session_of, row)] += 1
            yield line, row
        # Only now, since any JSON record may bring a new key.
        self._note_unread_parts(table, documents.unused_columns())
        if documents is self.documents[-1] and self._pages_by_label:
            self._note_sessions()

    def _note_sessions(self) -> None:
        for moment in self.moments:
            self._pages_by_label.setdefault(moment.label, 0)  # a session may bring only queries
        with suppress(BadArrivalError):  # it is raised again where the faulty page's line is known
            for name, pages in pages_by_session(self._pages_by_label, self.options.date_format).items():
                self.noted.append(Tally(file=self.document_paths[0].name, unit=SESSION, reason=name, count=pages))

    def _note_unread_parts(self, table: InputTable, unused_columns: list[str]) -> None:
        name = table.path.name
        _add_tally(self.dropped, name, "line", "it stands above the header", table.lines_above_header)
        reason = NOT_READ + short_list(unused_columns, _MOST_COLUMNS_NAMED)
        _add_tally(self.noted, name, "column", reason, len(unused_columns))


def _lotte_dataset(path: Path) -> str | None:
    """The data set of a file such as LoTTE's qas.search.jsonl and qas.forum.jsonl, which each count from 0."""
    match = re.fullmatch(LOTTE_QUERIES, path.name.lower())
    return match["dataset"] if match else None


def _add_tally(tallies: list[Tally], file_name: str, unit: str, reason: str, count: int) -> None:
    if count:
        tallies.append(Tally(file=file_name, unit=unit, reason=reason, count=count))
