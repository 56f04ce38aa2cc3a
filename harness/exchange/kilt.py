"""Predictions and gold in the format of KILT (Knowledge Intensive Language Tasks), with a query on each line."""

from pathlib import Path

from harness._support.lines import read_records
from harness.data.readers.kilt_records import parse_query
from harness.data.readers.records import QueryRecord
from harness.errors import FileError
from harness.exchange.prediction import Prediction
from harness.metrics.per_query import Gold

KILT_LINE = '{"id": ..., "output": [{"provenance": [{"wikipedia_id": ...}]}]}'


def read_evidence(path: Path) -> dict[str, Gold]:
    """The gold of each query in a KILT task file, by query id."""
    golds = {query.id: Gold(query.evidence_ids) for _, query in _read_unique_queries(path)}
    if not any(gold.qrels for gold in golds.values()):
        raise FileError(path, None, "no query has a provenance, so none can be scored. Use a dev file.")
    return golds


def read_predictions(path: Path) -> dict[str, Prediction]:
    """The rankings in a file of KILT predictions, by query id. KILT ranks by order alone, so a score is −rank."""
    predictions = {}
    for line, query in _read_unique_queries(path):
        if len(query.evidence) > 1:
            problem = "a prediction must hold one ranking, but this has several. Are GUESS and GOLD swapped?"
            raise FileError(path, line, problem)
        page_ids = query.evidence_ids[0] if query.evidence else []
        ranks = range(1, len(page_ids) + 1)
        predictions[query.id] = Prediction(page_ids, lines=[line] * len(page_ids), scores=[-rank for rank in ranks])
    return predictions


def _read_unique_queries(path: Path) -> list[tuple[int, QueryRecord]]:
    """The file's queries with their line numbers. A repeated id is an error."""
    queries = []
    line_by_id: dict[str, int] = {}
    for line, query in read_records(path, parse_query):
        if query.id in line_by_id:
            problem = f"query id {query.id!r} was already used on line {line_by_id[query.id]}. Keep one."
            raise FileError(path, line, problem)
        line_by_id[query.id] = line
        queries.append((line, query))
    return queries
