"""Writes a run's rankings, or a benchmark's sessions, as files for other tools."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from harness._support.storage import require_empty
from harness.data.benchmark import Benchmark
from harness.data.roles import Role
from harness.errors import UserError, require_known
from harness.exchange import trec
from harness.exchange.ids import escaped_fields
from harness.exchange.layout import (
    GOLD_SUFFIXES,
    KILT_SUFFIX,
    TREC_SUFFIX,
    Description,
    session_folder,
    write_records,
    write_text_lines,
)
from harness.records.comparable import protocol_values
from harness.records.frames import NO_SCORE
from harness.records.gold import judged_rankings
from harness.records.record import RunRecord
from harness.settings import leaves

FORMATS = ("kilt", "trec")


def export_run(run_folder: Path, folder: Path, formats: Collection[str] = FORMATS) -> None:
    """Write, for each session and data set, the rankings of all queries so far and their gold."""
    require_known("format", formats, FORMATS)
    require_empty(folder)
    record = RunRecord.read(run_folder)
    if record.status != "finished":
        raise UserError(f"{record.id} is unfinished. Repeat its command to resume it.")
    rankings = judged_rankings(run_folder)
    field_by_id = escaped_fields(_all_ids(rankings)) if "trec" in formats else {}
    for (session, dataset), group in rankings.groupby(["after_session", "dataset"]):
        rows = list(group.itertuples())
        if "kilt" in formats:
            _write_kilt(rows, session_folder(folder, session), dataset)
        if "trec" in formats:
            _write_trec(rows, session_folder(folder, session), dataset, record.id, field_by_id)

    description = Description(
        data=record.data.name,
        digest=record.data.digest,
        settings=protocol_values(record),
        search_mode=record.search_mode,
        escaped_ids={field: name for name, field in field_by_id.items()},
    )
    description.write(folder)


def export_sessions(benchmark: Benchmark, name: str, folder: Path) -> None:
    """Write what another system needs to follow the protocol: the session of each page and query, and query roles."""
    require_empty(folder)
    write_records(folder / "pages.jsonl", _page_sessions(benchmark))
    write_records(folder / "queries.jsonl", _query_sessions(benchmark))
    settings = {leaf.key: leaf.value for leaf in leaves(benchmark.split, prefix="split.")}
    Description(data=name, digest=benchmark.store.manifest.digest, settings=settings, escaped_ids={}).write(folder)


def _scores_or_ranks(scores: np.ndarray) -> np.ndarray:
    """A run file needs scores that fall, though a published run has none. An import knows −rank for what it is."""
    return -np.arange(1.0, len(scores) + 1) if NO_SCORE in scores else scores


def _write_kilt(rows: Sequence[pd.Series], folder: Path, dataset: str) -> None:
    write_records(folder / f"{dataset}{KILT_SUFFIX}", map(_kilt_guess, rows))
    write_records(folder / (dataset + GOLD_SUFFIXES["kilt"]), map(_kilt_gold, rows))


def _kilt_guess(row: pd.Series) -> dict[str, object]:
    provenance = []
    for page_id, score in zip(row.page_ids, row.scores, strict=True):
        page = {"wikipedia_id": page_id}
        provenance.append(page if score == NO_SCORE else page | {"score": score})
    return {"id": row.query_id, "output": [{"provenance": provenance}]}


def _kilt_gold(row: pd.Series) -> dict[str, object]:
    outputs = []
    for page_ids in row.gold.evidence:
        outputs.append({"provenance": [{"wikipedia_id": page_id} for page_id in page_ids]})
    return {"id": row.query_id, "output": outputs}


def _all_ids(rankings: pd.DataFrame) -> set[str]:
    ids = set(rankings["query_id"])
    ids.update(chain.from_iterable(rankings["page_ids"]))
    ids.update(chain.from_iterable(gold.qrels for gold in rankings["gold"]))
    return ids


def _write_trec(
    rows: Sequence[pd.Series], folder: Path, dataset: str, tag: str, field_by_id: Mapping[str, str]
) -> None:
    def field(name: str) -> str:
        return field_by_id.get(name, name)

    run_lines: list[str] = []
    qrels_lines: list[str] = []
    for row in rows:
        scores = _scores_or_ranks(row.scores).tolist()
        run_lines += trec.run_lines(field(row.query_id), list(map(field, row.page_ids)), scores, tag)
        grades = {field(page_id): grade for page_id, grade in row.gold.qrels.items()}
        qrels_lines += trec.graded_qrels_lines(field(row.query_id), grades)
    write_text_lines(folder / f"{dataset}{TREC_SUFFIX}", run_lines)
    write_text_lines(folder / (dataset + GOLD_SUFFIXES["trec"]), qrels_lines)


def _page_sessions(benchmark: Benchmark) -> Iterator[dict[str, object]]:
    for session in benchmark.sessions:
        retired = benchmark.history.retired(session)
        successors = set(retired.values())
        for number in benchmark.new_pages(session):
            page: dict[str, object] = {"wikipedia_id": benchmark.page_id(number), "session": session}
            yield page | {"op": "edit"} if number in successors else page
        for number, successor in retired.items():
            if successor is None:
                yield {"wikipedia_id": benchmark.page_id(number), "session": session, "op": "remove"}


def _query_sessions(benchmark: Benchmark) -> Iterator[dict[str, object]]:
    roles: tuple[Role, ...] = ("train", "validation", "test")
    for role in roles:
        for session in benchmark.sessions:
            for query in benchmark.store.query_rows(benchmark.query_indices(role, session)):
                yield {"dataset": query["dataset"], "id": query["id"], "role": role, "session": session}
