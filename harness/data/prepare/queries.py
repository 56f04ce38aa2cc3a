"""Streams queries into the store, keeping those that can be scored and counting the others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from harness._support.arrays import Ragged, RaggedWriter
from harness._support.iteration import chunks
from harness._support.lines import Advance
from harness.data.account import EXCLUDED_GOLD, EXCLUDED_MISSING, GOLD_ALL_MISSING, GOLD_PARTLY_MISSING, NONE_RELEVANT
from harness.data.prepare.content_hashes import judgments_hash, query_hash
from harness.data.prepare.lookup import MISSING, hash_names
from harness.data.prepare.pages import WrittenPages
from harness.data.prepare.timing import untimely_judgments, with_times
from harness.data.readers.records import Citation, QueryRecord, line_seen_from
from harness.data.readers.source import QueryFile
from harness.data.store import QUERY_SCHEMA
from harness.errors import FileError

# Why a query is dropped or noted, in the words of the manifest.
UNLABELLED = "it has no provenance"
GOLD_MISSING = "a gold page is not in the corpus"
GOLD_LATER = "a gold page arrives after the query's own session"
REPEATED_ID = "its id was used before, so its line number was added"
SEEN_IN_TRAINING = "a train query has the same text"
NEVER_RELEVANT = "no page is relevant to it at any time"
NO_GOLD_TO_LEARN = "it has no relevant page in the corpus"

_QUERIES_AT_ONCE = 4096
_BETWEEN_IDS = re.compile(r"""[\s,;|(){}'"]+""")


class TallyKey(NamedTuple):
    file_name: str
    split: Literal["train", "test"]
    reason: str


@dataclass
class QueryCounts:
    """What became of the queries. `kept` counts by (data set, split).

    `noted_judgments` counts by (file name, reason).
    `judgment_hashes` has one for each query whose judgments say more than the first release could store.
    """

    kept: Counter[tuple[str, str]] = field(default_factory=Counter)
    dropped: Counter[TallyKey] = field(default_factory=Counter)
    noted: Counter[TallyKey] = field(default_factory=Counter)
    judgment_hashes: list[int] = field(default_factory=list)
    noted_judgments: Counter[tuple[str, str]] = field(default_factory=Counter)


class _ReadQuery(NamedTuple):
    path: Path
    line: int
    record: QueryRecord


@dataclass(frozen=True, slots=True)
class _LocatedQuery:
    """A query with the row, or `MISSING`, of each page that it cites, in the order of its evidence."""

    file_name: str
    record: QueryRecord
    cited_rows: list[int]
    excluded_rows: list[int]
    lacks_excluded: bool

    @property
    def gold_rows(self) -> list[int]:
        return [row for row in self.cited_rows if row != MISSING]

    @property
    def lacks_gold(self) -> bool:
        """Whether the corpus lacks one of its gold pages."""
        if self.record.grades is None:
            return MISSING in self.cited_rows
        # A sample's queries cite only the pages that are there, so the grades are what tells.
        relevant_count = sum(grade > 0 for grade in self.record.grades.values())
        return len(self.gold_rows) < relevant_count

    @property
    def excludes_gold(self) -> bool:
        return not set(self.excluded_rows).isdisjoint(self.cited_rows)

    @property
    def has_more_than_gold(self) -> bool:
        """Whether its gold rows leave something unsaid: a grade other than 1, a time, a missing or excluded page."""
        grades = self.record.grades or {}
        is_graded = any(grade != 1 for grade in grades.values())
        return is_graded or self.lacks_gold or bool(self.excluded_rows or self.record.timed_grades)


class _TextHashes(NamedTuple):
    file: QueryFile
    hashes: np.ndarray


def write_queries(files: Sequence[QueryFile], pages: WrittenPages, folder: Path, advance: Advance) -> QueryCounts:
    """Write the queries into the store's `folder`. The `files` of one data set and split must be neighbours."""
    counts = QueryCounts()
    texts = []
    with (
        pa.ipc.new_file(str(folder / "queries.arrow"), QUERY_SCHEMA) as table_writer,
        RaggedWriter(folder / "gold_rows") as gold_writer,
        (folder / "query_hashes.values").open("wb") as hash_file,
    ):
        for _, group in groupby(files, lambda file: (file.dataset, file.split)):
            split_files = list(group)
            file = split_files[0]
            for chunk in chunks(_scorable_queries(split_files, pages, counts, advance), _QUERIES_AT_ONCE):
                table_rows = [_table_row(file, query) for query in chunk]
                table_writer.write_batch(pa.RecordBatch.from_pylist(table_rows, QUERY_SCHEMA))
                gold_writer.append(Ragged.of([query.gold_rows for query in chunk]))
                for query in chunk:
                    if query.has_more_than_gold:
                        counts.judgment_hashes.append(judgments_hash(file.dataset, query.record, query.excluded_rows))
                content_hashes = [query_hash(file.dataset, query.record) for query in chunk]
                hash_file.write(np.array(content_hashes, "<u8").data)
                texts.append(_TextHashes(file, hash_names(query.record.text or "" for query in chunk)))
    _note_texts_seen_in_training(texts, counts)
    return counts


def _with_unique_ids(files: list[QueryFile], counts: QueryCounts, advance: Advance) -> Iterator[_ReadQuery]:
    """The queries of one data set and split. A repeated id is changed in a train file, and refused in a test file."""
    first_use: dict[str, tuple[int, int]] = {}
    for file_number, file in enumerate(files):
        for line, query in file.read(advance):
            is_repeat = query.id in first_use
            first_file_number, first_line = first_use.setdefault(query.id, (file_number, line))
            if is_repeat and file.split == "dev":
                where = line_seen_from(file.path, files[first_file_number].path, first_line)
                problem = f"query id {query.id!r} was already used on {where}. Give each query its own id."
                raise FileError(file.path, line, problem)
            if is_repeat:
                counts.noted[TallyKey(file.path.name, "train", REPEATED_ID)] += 1
                suffix = f"{file_number}.{line}" if file_number else str(line)
                query = replace(query, id=f"{query.id}#{suffix}")
            yield _ReadQuery(file.path, line, query)


def _located(queries: Iterator[_ReadQuery], pages: WrittenPages) -> Iterator[_LocatedQuery]:
    for chunk in chunks(queries, _QUERIES_AT_ONCE):
        cited_ids = [list(chain.from_iterable(query.record.evidence_ids)) for query in chunk]
        cited_rows = _rows_of(cited_ids, pages)
        excluded_rows = _rows_of([query.record.excluded_ids for query in chunk], pages)
        for query, cited, excluded in zip(chunk, cited_rows, excluded_rows, strict=True):
            unknown_ids = [
                name for name, row in zip(query.record.excluded_ids, excluded, strict=True) if row == MISSING
            ]
            if unknown_ids:
                _refuse_joined_ids(query, unknown_ids, pages)
            known_rows = sorted(set(excluded) - {MISSING})
            record = with_times(query.record, pages.time_by_label)
            if not pages.without_title_paragraph.isdisjoint(cited):
                record = _with_titles_counted(record, cited, pages)
            yield _LocatedQuery(query.path.name, record, cited, known_rows, lacks_excluded=bool(unknown_ids))


def _with_titles_counted(record: QueryRecord, cited_rows: list[int], pages: WrittenPages) -> QueryRecord:
    """The query with spans as they are stored: the title is paragraph 0, whether or not the page's file repeats it."""
    remaining_rows = iter(cited_rows)
    evidence = []
    for citations in record.evidence:
        counted = []
        for citation in citations:
            lacks_title = next(remaining_rows) in pages.without_title_paragraph
            counted.append(_one_paragraph_later(citation) if lacks_title else citation)
        evidence.append(counted)
    return replace(record, evidence=evidence)


def _one_paragraph_later(citation: Citation) -> Citation:
    if citation.span is None:
        return citation
    first_paragraph, start, last_paragraph, end = citation.span
    return citation._replace(span=(first_paragraph + 1, start, last_paragraph + 1, end))


def _refuse_joined_ids(query: _ReadQuery, unknown_ids: list[str], pages: WrittenPages) -> None:
    """An id may hold commas or spaces, so only the corpus shows that an excluded `d0, d1` was meant as a list."""
    parts_by_id = {name: _BETWEEN_IDS.sub(" ", name).split() for name in unknown_ids}
    for name, rows in zip(parts_by_id, _rows_of(list(parts_by_id.values()), pages), strict=True):
        if rows and MISSING not in rows:
            problem = f"the excluded id {name!r:.60} is no page, but its parts are"
            raise FileError(query.path, query.line, f"{problem}. Write a list in square brackets, as in [d0, d1].")


def _rows_of(id_lists: Sequence[Sequence[str]], pages: WrittenPages) -> list[list[int]]:
    """The rows for each list of page ids. One look-up serves them all."""
    all_rows = pages.by_id.find(hash_names(chain.from_iterable(id_lists)))
    remaining_rows = iter(all_rows.tolist())
    return [list(islice(remaining_rows, len(page_ids))) for page_ids in id_lists]


def _scorable_queries(
    files: list[QueryFile], pages: WrittenPages, counts: QueryCounts, advance: Advance
) -> Iterator[_LocatedQuery]:
    """The queries of one data set and split that are kept."""
    file = files[0]
    split: Literal["train", "test"] = "train" if file.split == "train" else "test"
    unknown_page_id = None
    found_gold = False
    for query in _located(_with_unique_ids(files, counts, advance), pages):
        if MISSING in query.cited_rows:
            cited_ids = list(chain.from_iterable(query.record.evidence_ids))
            unknown_page_id = cited_ids[query.cited_rows.index(MISSING)]
        reason = _reason_to_drop(query, split, pages)
        if reason:
            counts.dropped[TallyKey(query.file_name, split, reason)] += 1
            continue
        note = _note_on_gold(query)
        if note:
            counts.noted[TallyKey(query.file_name, split, note)] += 1
        if query.lacks_excluded:
            counts.noted[TallyKey(query.file_name, split, EXCLUDED_MISSING)] += 1
        if query.excludes_gold:
            counts.noted[TallyKey(query.file_name, split, EXCLUDED_GOLD)] += 1
        counts.noted_judgments.update(untimely_judgments(query.record, pages))
        counts.kept[file.dataset, file.split] += 1
        found_gold = found_gold or bool(query.gold_rows)
        yield query
    if not found_gold:
        _check_empty_split(file, unknown_page_id)


def _reason_to_drop(query: _LocatedQuery, split: str, pages: WrittenPages) -> str | None:
    """KILT's queries need all their gold pages. Of a table of judgments, trec_eval scores every judged query."""
    record = query.record
    gold_rows = query.gold_rows
    if not query.cited_rows and not record.grades:
        return UNLABELLED
    if record.grades is None and query.lacks_gold:
        return GOLD_MISSING
    if not gold_rows and split == "train":
        return NO_GOLD_TO_LEARN
    has_time = record.session is not None or record.timed_grades or pages.versions
    if has_time and not gold_rows and not query.lacks_gold:
        return NEVER_RELEVANT
    # A query from a table of judgments waits for its gold, and is scored once some has arrived.
    if record.grades is None and record.session is not None and pages.arrivals[gold_rows].max() > record.session:
        return GOLD_LATER
    return None


def _note_on_gold(query: _LocatedQuery) -> str | None:
    if query.lacks_gold:
        return GOLD_PARTLY_MISSING if query.gold_rows else GOLD_ALL_MISSING
    return None if query.gold_rows else NONE_RELEVANT


def _check_empty_split(file: QueryFile, unknown_page_id: str | None) -> None:
    """Refuse a split without gold in the corpus, unless it is a train split without labels, such as ELI5's."""
    if unknown_page_id is not None:
        problem = f"no query has its gold pages in the corpus (one of them is {unknown_page_id!r})"
        raise FileError(file.path, None, f"{problem}. Check that both use the same page ids, or move the file away.")
    if file.split == "dev":
        problem = "no query has a provenance, so none can be scored. Label them, or move the file away."
        raise FileError(file.path, None, problem)


def _table_row(file: QueryFile, query: _LocatedQuery) -> dict[str, Any]:
    """The query in `QUERY_SCHEMA`."""
    record = query.record
    remaining_rows = iter(query.cited_rows)
    evidence = []
    for citations in record.evidence:
        stored_citations = []
        for citation in citations:
            row = next(remaining_rows)
            if row != MISSING:
                stored_citations.append({"row": row, "bleu_score": citation.bleu_score, "span": citation.span})
        lost_its_pages = citations and not stored_citations
        if not lost_its_pages:
            evidence.append(stored_citations)
    grades = None
    if record.timed_grades:
        grades = [{"page_id": each.page_id, "grade": each.grade, "time": each.time} for each in record.timed_grades]
    elif record.grades is not None:
        grades = [{"page_id": page_id, "grade": grade} for page_id, grade in record.grades.items()]
    return {
        "dataset": file.dataset,
        "split": file.split,
        "id": record.id,
        "text": record.text,
        "evidence": evidence,
        "answers": record.answers,
        "paraphrases": record.paraphrases,
        "session": record.session,
        "grades": grades,
        "excluded_rows": query.excluded_rows,
    }


def _note_texts_seen_in_training(texts: list[_TextHashes], counts: QueryCounts) -> None:
    train_parts = [part.hashes for part in texts if part.file.split == "train"]
    train_hashes = np.concatenate(train_parts) if train_parts else np.empty(0, "<u8")
    for part in texts:
        if part.file.split == "dev":
            is_seen = np.isin(part.hashes, train_hashes)
            counts.noted[TallyKey(part.file.path.name, "test", SEEN_IN_TRAINING)] += int(is_seen.sum())
