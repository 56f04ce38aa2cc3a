"""Scores another system's rankings as a run. Like any method, it may not rank a page before that has arrived."""

import uuid
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from harness._support.hashing import digest
from harness._support.reporter import Reporter
from harness._support.storage import empty_folder, publish, read_versioned
from harness.config import ProtocolSettings, resolve_protocol
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog, Data
from harness.errors import FileError, UserError
from harness.exchange.layout import (
    DESCRIPTION,
    FORMAT_VERSION,
    Description,
    recorded_settings,
    session_folder,
)
from harness.exchange.session_reader import SessionReader
from harness.records.extracts import write_extracts
from harness.records.final_measures import store_final_measures
from harness.records.record import IMPORTED, RECORD, RunRecord, SessionResult
from harness.records.scoring import ScoreSheets, scoring_notices
from harness.running.exclusions import scored_queries
from harness.running.feed import benchmark_under
from harness.running.notices import benchmark_notices
from harness.running.plan import search_depth
from harness.running.results import data_info
from harness.settings import Overrides
from harness.workspace import Workspace, run_lock_name

METHOD = IMPORTED

_NO_DRIFT = (
    "Drift and crowding are left out: the rankings are too shallow to tell them from ranks alone. "
    "Give the system's own scores in .run files, or deeper rankings with a greater evaluation.depth."
)


def import_run(
    folder: Path,
    label: str,
    workspace: Workspace,
    data: str | None,
    overrides: Overrides,
    reporter: Reporter,
    file_format: str | None = None,
) -> tuple[RunRecord, Path]:
    """Score the rankings in `folder`, and return the new record and its folder.

    Importing again with the same label and settings replaces the record. `file_format` is `kilt` or `trec`. Without
    it either is read, and where both are there they must agree.
    """
    description = _read_description(folder)
    if not data and description:
        data = f"{description.data}@{description.digest}"
    if not data:
        raise UserError(f"{folder} has no {DESCRIPTION}. Say with --data what its rankings were made on.")
    prepared = Catalog(workspace, reporter).open(data)
    manifest = prepared.store.manifest
    described_settings = description.settings if description else {}
    protocol = resolve_protocol({**described_settings, **overrides}, manifest.settings)
    if description:
        if description.digest != manifest.digest:
            raise FileError(folder / DESCRIPTION, None, f"it names other data than {data} holds. Check --data.")
        if protocol.split != resolve_protocol(described_settings, manifest.settings).split:
            raise FileError(
                folder / DESCRIPTION, None, "it names another split. Leave out --split-seed and --set split.*."
            )
    benchmark = benchmark_under(protocol, prepared.store)
    if session_folder(folder, len(benchmark.sessions)).exists():
        raise UserError(f"{folder} has more than {len(benchmark.sessions)} sessions. Set split.sessions to match.")

    depth = search_depth(protocol.evaluation, manifest)
    record = _new_record(label, prepared, benchmark, protocol, depth, description)
    escaped_ids = description.escaped_ids if description else {}
    reader = SessionReader(folder, benchmark, depth, file_format, escaped_ids)
    sheets = ScoreSheets(benchmark, depth, protocol.evaluation.named_metrics)
    for session in reporter.track(benchmark.sessions, "Importing"):
        judged = scored_queries(benchmark, protocol.evaluation, session)
        imported = reader.read(session, judged)
        notices = imported.notices + scoring_notices(judged, session, list(manifest.tasks), depth, imported.rankings)
        notices += benchmark_notices(benchmark, protocol.evaluation.queries, session)
        scores = sheets.add(session, judged, imported.rankings)
        result = SessionResult(session=session, finished_at=record.started_at, scores=scores, notices=notices)
        record.sessions.append(result)
    run_folder = _publish_run(record, sheets, workspace)
    return record, run_folder


def _read_description(folder: Path) -> Description | None:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the one that holds session-0, session-1 and so on.")
    file = folder / DESCRIPTION
    if not file.exists():
        return None
    try:
        return Description.model_validate(read_versioned(file, FORMAT_VERSION))
    except ValidationError as error:
        raise FileError(file, None, "it is not as `harness export` wrote it. Remove it, and give --data.") from error


def _new_record(
    label: str,
    data: Data,
    benchmark: Benchmark,
    protocol: ProtocolSettings,
    depth: int,
    description: Description | None,
) -> RunRecord:
    """The record of an imported run, as yet without sessions."""
    settings = recorded_settings(protocol) | {"system": label}
    search_mode = description.search_mode if description else "exact"
    identity = digest(settings, data.store.manifest.digest, search_mode)
    return RunRecord(
        id=f"{METHOD}-{identity[:10]}",
        uid=uuid.uuid4().hex,
        status="finished",
        label=label,
        started_at=datetime.now(UTC),
        method=METHOD,
        ablation=None,
        profile="none",
        search_mode=search_mode,
        depth=depth,
        settings=settings,
        changed={},
        fingerprints={},
        data=data_info(data.name, benchmark, protocol.evaluation),
    )


def _publish_run(record: RunRecord, sheets: ScoreSheets, workspace: Workspace) -> Path:
    run_folder = workspace.runs / record.id
    with workspace.lock(run_lock_name(record.id)):
        if (run_folder / RECORD).exists():
            record.replaces = RunRecord.read(run_folder).lineage
        draft = empty_folder(workspace.runs / ".drafts" / record.id)
        sheets.write(draft)
        store_final_measures(record, draft)
        summary = record.summary()
        if summary.bwt is not None and summary.drift is None:
            record.sessions[-1].notices.append(_NO_DRIFT)
        write_extracts(record, draft)
        record.write(draft)
        publish(draft, run_folder)
    return run_folder
