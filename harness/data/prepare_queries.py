"""Streams task files into the store, keeping the queries that can be scored and counting the others."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from harness.arrays import Ragged, RaggedWriter
from harness.data.kilt_folder import QueryFile
from harness.data.kilt_records import QueryRecord, parse_query
from harness.data.lines import read_records
from harness.data.lookup import MISSING, RowLookup, hash_names
from harness.data.store import QUERY_SCHEMA
from harness.errors import FileError
from harness.streams import chunks

UNLABELLED = "it has no provenance"
GOLD_MISSING = "a gold page is not in the corpus"
REPEATED_ID = "its id was used before, so its line number was added"
SEEN_IN_TRAINING = "a train query has the same text"


@dataclass
class QueryCounts:
    """`dropped` and `noted` count by (file name, reason)."""

    kept: Counter[QueryFile] = field(default_factory=Counter)
    dropped: Counter[tuple[str, str]] = field(default_factory=Counter)
    noted: Counter[tuple[str, str]] = field(default_factory=Counter)


def write_queries(
    files: list[QueryFile], pages: RowLookup, folder: Path, advance: Callable[[float], None]
) -> QueryCounts:
    counts = QueryCounts()
    text_hashes: dict[QueryFile, list[np.ndarray]] = {file: [] for file in files}
    with (
        pa.ipc.new_file(str(folder / "queries.arrow"), QUERY_SCHEMA) as table,
        RaggedWriter(folder / "gold_rows") as gold,
        (folder / "query_hashes.values").open("wb") as hashes,
    ):
        for file in files:
            for chunk in chunks(_usable(file, pages, counts, advance), 4096):
                queries = [query for query, _ in chunk]
                table.write_batch(pa.RecordBatch.from_pylist([_row(file, *item) for item in chunk], QUERY_SCHEMA))
                gold.append(Ragged.of([rows for _, rows in chunk]))
                hashes.write(np.array([_content_hash(file, query) for query in queries], "<u8").data)
                text_hashes[file].append(hash_names(query.text or "" for query in queries))
    trained = [part for file in files if file.split == "train" for part in text_hashes[file]]
    for file in files:
        if file.split == "dev" and trained:
            repeats = np.isin(np.concatenate(text_hashes[file]), np.concatenate(trained))
            counts.noted[file.path.name, SEEN_IN_TRAINING] += int(repeats.sum())
    return counts


def _checked(file: QueryFile, counts: QueryCounts, advance: Callable[[float], None]) -> Iterator[QueryRecord]:
    first_lines: dict[str, int] = {}
    for line, query in read_records(file.path, parse_query, advance):
        if not (query.text or "").strip():
            raise FileError(
                file.path,
                line,
                "the query has no 'input' text. Add it. KILT ships TriviaQA without its questions: "
                "join them from TriviaQA's own release, where 'QuestionId' is this 'id'.",
            )
        if (first := first_lines.setdefault(query.id, line)) != line:
            if file.split == "dev":
                problem = f"query id {query.id!r} was already used on line {first}. Give each query its own id."
                raise FileError(file.path, line, problem)
            counts.noted[file.path.name, REPEATED_ID] += 1
            query = replace(query, id=f"{query.id}#{line}")
        yield query


def _usable(
    file: QueryFile, pages: RowLookup, counts: QueryCounts, advance: Callable[[float], None]
) -> Iterator[tuple[QueryRecord, list[int]]]:
    """Each query whose gold pages are all in the corpus, with their rows."""
    name, stray_id = file.path.name, None
    for chunk in chunks(_checked(file, counts, advance), 4096):
        cited = [[page for ids in query.evidence_ids for page in ids] for query in chunk]
        found = iter(pages.find(hash_names(page for ids in cited for page in ids)).tolist())
        for query, ids in zip(chunk, cited, strict=True):
            rows = [next(found) for _ in ids]
            if not rows:
                counts.dropped[name, UNLABELLED] += 1
            elif MISSING in rows:
                counts.dropped[name, GOLD_MISSING] += 1
                stray_id = ids[rows.index(MISSING)]
            else:
                counts.kept[file] += 1
                yield query, rows
    if not counts.kept[file] and stray_id is not None:
        raise FileError(
            file.path,
            None,
            f"no query has its gold pages in the corpus (one of them is {stray_id!r}). "
            "Check that both use the same page ids, or move the file away.",
        )
    if not counts.kept[file] and file.split == "dev":
        raise FileError(
            file.path, None, "no query has a provenance, so none can be scored. Label them, or move the file away."
        )


def _row(file: QueryFile, query: QueryRecord, rows: list[int]) -> dict[str, Any]:
    remaining = iter(rows)
    return {
        "dataset": file.dataset,
        "split": file.split,
        "id": query.id,
        "text": query.text,
        "evidence": [
            [{"row": next(remaining), "bleu_score": cited.bleu_score, "span": cited.span} for cited in citations]
            for citations in query.evidence
        ],
        "answers": query.answers,
        "paraphrases": query.paraphrases,
    }


def _content_hash(file: QueryFile, query: QueryRecord) -> int:
    evidence = [[list(citation) for citation in citations] for citations in query.evidence]
    content = [file.dataset, query.id, query.text, evidence, query.answers, query.paraphrases]
    return xxh3_64_intdigest(orjson.dumps(content))
