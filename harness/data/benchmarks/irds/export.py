"""Writes a data set of ir_datasets as plain tables, and counts what they lack."""

import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from xxhash import xxh3_64_intdigest

from harness._support.lines import Record
from harness._support.reporter import Reporter
from harness.data.account import NOT_READ, UNJUDGED, UNKNOWN_QUERY
from harness.data.benchmarks.irds.fields import fields_of
from harness.data.benchmarks.irds.library import Part, Subset
from harness.data.store import Tally
from harness.text import words

TableSplit = Literal["train", "test"]

_USUAL_QREL_FIELDS = ("query_id", "doc_id", "relevance", "iteration")


@dataclass
class Account:
    """What was left out of the tables, and what is in them but deserves a look."""

    dropped: list[Tally] = field(default_factory=list)
    noted: list[Tally] = field(default_factory=list)

    def drop(self, subset: Subset, unit: str, reason: str, count: int, split: TableSplit | None = None) -> None:
        if count:
            self.dropped.append(Tally(file=subset.id, unit=unit, reason=reason, count=count, split=split))

    def leave_unread(self, subset: Subset, part: Part, names: list[str]) -> None:
        if names:
            reason = NOT_READ + ", ".join(names)
            self.noted.append(Tally(file=f"the {part} of {subset.id}", unit="column", reason=reason, count=len(names)))


@dataclass
class _Query:
    id: str
    text: str
    grades: dict[str, float] = field(default_factory=dict)
    excluded_ids: list[str] = field(default_factory=list)

    @property
    def relevant_ids(self) -> set[str]:
        return {page_id for page_id, grade in self.grades.items() if grade > 0}


def export(test: Subset, train: Subset | None, folder: Path, reporter: Reporter) -> Account:
    """Write documents.jsonl, queries.jsonl and qrels.jsonl. The documents come last, since they may take hours."""
    account = Account()
    queries: dict[TableSplit, list[_Query]] = {"test": _judged_queries(test, "test", account)}
    if train:
        candidates = _judged_queries(train, "train", account)
        queries["train"] = _without_tested(candidates, queries["test"])
        account.drop(train, "query", "it is also a test query", len(candidates) - len(queries["train"]), "train")
    _write(folder / "queries.jsonl", _query_rows(queries))
    _write(folder / "qrels.jsonl", _qrel_rows(queries))
    _write_documents(test, folder / "documents.jsonl", account, reporter)
    return account


def _judged_queries(subset: Subset, split: TableSplit, account: Account) -> list[_Query]:
    fields = fields_of(subset, "queries")
    queries: dict[str, _Query] = {}
    repeat_count = 0
    for record in subset.records("queries"):
        if record.query_id in queries:
            repeat_count += 1
        else:
            queries[record.query_id] = _Query(record.query_id, fields.text_of(record).strip())
    _add_judgments(subset, queries, account)

    judged = [query for query in queries.values() if query.grades]
    with_text = [query for query in judged if query.text]
    account.drop(subset, "query", "an earlier one has its id", repeat_count, split)
    account.drop(subset, "query", UNJUDGED, len(queries) - len(judged), split)
    account.drop(subset, "query", "it has no text", len(judged) - len(with_text), split)
    if split == "test":
        account.leave_unread(subset, "queries", fields.unread)
        qrel_fields = subset.record_type("qrels")._fields
        account.leave_unread(subset, "qrels", [name for name in qrel_fields if name not in _USUAL_QREL_FIELDS])
    return with_text


def _add_judgments(subset: Subset, queries: dict[str, _Query], account: Account) -> None:
    # BRIGHT has a grade for the pages that must not be ranked.
    meanings = subset.dataset.qrels_defs() or {}
    excluding_grades = {grade for grade, meaning in meanings.items() if str(meaning).startswith("Excluded")}
    skipped = Counter[str]()
    for qrel in subset.records("qrels"):
        query = queries.get(qrel.query_id)
        grade = float(qrel.relevance)
        if query is None:
            skipped[UNKNOWN_QUERY] += 1
        elif grade in excluding_grades:
            query.excluded_ids.append(qrel.doc_id)
        elif qrel.doc_id in query.grades:  # as for each subtopic, or each passage of the page
            skipped["its page is judged more than once for the query, and the highest grade counts"] += 1
            query.grades[qrel.doc_id] = max(grade, query.grades[qrel.doc_id])
        else:
            query.grades[qrel.doc_id] = grade
    for reason, count in skipped.items():
        account.drop(subset, "judgment", reason, count)


def _without_tested(train: list[_Query], test: list[_Query]) -> list[_Query]:
    """The train queries that are no test queries. An id alone does not tell, since each split may count from 0."""
    tested_texts = {_comparable(query.text) for query in test}
    tested_gold = {query.id: query.relevant_ids for query in test}

    def is_tested(query: _Query) -> bool:
        is_reworded = not query.relevant_ids.isdisjoint(tested_gold.get(query.id, ()))
        return is_reworded or _comparable(query.text) in tested_texts

    return [query for query in train if not is_tested(query)]


def _comparable(text: str) -> str:
    return " ".join(words(text)) or text


def _query_rows(queries: dict[TableSplit, list[_Query]]) -> Iterator[Record]:
    for split, in_split in queries.items():
        for query in in_split:
            yield {"query_id": query.id, "query": query.text, "split": split, "excluded_ids": query.excluded_ids}


def _qrel_rows(queries: dict[TableSplit, list[_Query]]) -> Iterator[Record]:
    for split, in_split in queries.items():
        for query in in_split:
            for page_id, grade in query.grades.items():
                # In a list, since a lone id such as "[title]" would be read as one.
                yield {"query_id": query.id, "doc_id": [page_id], "relevance": grade, "split": split}


def _write_documents(subset: Subset, path: Path, account: Account, reporter: Reporter) -> None:
    """One document at a time. Eight bytes of each stay in memory, to find the ids that repeat, as CORD-19's do."""
    fields = fields_of(subset, "docs")
    id_hashes = array("Q")

    def rows() -> Iterator[Record]:
        for document in reporter.track(subset.records("docs"), "Reading the documents"):
            id_hashes.append(xxh3_64_intdigest(document.doc_id.encode()))
            yield {"id": document.doc_id, "title": fields.title_of(document), "text": fields.text_of(document)}

    _write(path, rows())
    _, first_lines = np.unique(id_hashes, return_index=True)
    repeat_count = len(id_hashes) - len(first_lines)
    if repeat_count:
        _keep_lines(path, np.isin(np.arange(len(id_hashes)), first_lines))
    account.drop(subset, "page", "an earlier one has its id", repeat_count)
    account.leave_unread(subset, "docs", fields.unread)


def _keep_lines(path: Path, is_kept: np.ndarray) -> None:
    draft = path.with_suffix(".draft")
    with path.open("rb") as old, draft.open("wb") as new:
        new.writelines(line for line, keeps in zip(old, is_kept, strict=True) if keeps)
    draft.replace(path)


def _write(path: Path, rows: Iterable[Record]) -> None:
    # Text from the web may hold half of a surrogate pair, which UTF-8 cannot store.
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
