"""Runs a suite on workers. One failure stops nothing else, and a run whose worker dies is tried once more."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness._support.reporter import Reporter
from harness.data.catalog import Catalog
from harness.errors import UserError
from harness.records.damage import damaged_tables
from harness.records.final_measures import with_final_measures
from harness.records.record import RunRecord, mark_ended, read_if_written
from harness.records.scoring import recorded_metrics
from harness.retriever import Context
from harness.running.runner import Observer, Run
from harness.scheduling.executors import Executor, Workers
from harness.scheduling.jobs import Outcome, RunJob, portable_key
from harness.scheduling.suite_file import SuiteRun
from harness.workspace import Workspace


@dataclass
class SuiteEntry:
    """A run of the suite as it stands.

    `base` is the key of its first stage, which others may share, and `losses` counts its workers that died.
    `planned_key` is the `portable_key` of the run that `folder` is named for.
    """

    run: SuiteRun
    folder: Path | None = None
    base: str = ""
    state: Literal["waiting", "running", "finished", "failed"] = "waiting"
    message: str = ""
    record: RunRecord | None = None
    job: RunJob | None = None
    losses: int = 0
    planned_key: str | None = None

    @property
    def name(self) -> str:
        return self.run.label or self.run.config.name

    @property
    def ap(self) -> float | None:
        return self.record.summary().ap if self.record and self.state == "finished" else None

    @property
    def final(self) -> float | None:
        if not (self.record and self.folder and self.state == "finished"):
            return None
        return with_final_measures(self.record, self.folder, [self.record.data.metric]).summary().final

    @property
    def remarks(self) -> list[str]:
        """What sets its protocol apart from the usual one."""
        return self.record.protocol_remarks if self.record else []


def plan_suite(runs: Sequence[SuiteRun], workspace: Workspace, context: Context) -> list[SuiteEntry]:
    """A run that cannot start has failed already. A run that is listed twice is there once."""
    Catalog(workspace, context.reporter).open(runs[0].config.data)
    entries: list[SuiteEntry] = []
    for planned in context.reporter.track(runs, "Planning"):
        try:
            run = Run(planned.config, workspace, context)
            if planned.report_metric:  # a metric that the run cannot give is refused before it trains
                recorded_metrics(run.benchmark.store.manifest, run.plan.depth, [planned.report_metric])
        except UserError as error:
            entries.append(SuiteEntry(planned, state="failed", message=str(error)))
            context.reporter.notice(f"{entries[-1].name} cannot run: {error}")
            continue
        entry = SuiteEntry(planned, run.folder, base=run.plan.steps[0].training_key, planned_key=portable_key(run))
        twin = next((earlier for earlier in entries if earlier.folder == entry.folder), None)
        if twin is None:
            entries.append(entry)
        elif twin.name != entry.name:
            context.reporter.notice(
                f"{entry.name} is left out, since it is the same run as {twin.name}. "
                "Give it other settings, or remove it."
            )
    if all(entry.state == "failed" for entry in entries):
        raise UserError(f"No run of the suite can start. {entries[-1].message}")
    return entries


class SuiteRunner:
    """Hands a suite's runs to workers. Only this process talks to the `observer`, so workers need no MLflow."""

    def __init__(self, entries: list[SuiteEntry], workspace: Workspace, reporter: Reporter, observer: Observer) -> None:
        self._entries = entries
        self._workspace = workspace
        self._reporter = reporter
        self._observer = observer

    def execute(self, workers: Workers) -> None:
        for entry in self._entries:
            self._look_at(entry)
            if _needs_no_work(entry):
                entry.state = "finished"
        if self._in("waiting"):
            try:
                with workers.start() as executor:
                    self._work(executor, workers.device)
            finally:
                for entry in self._in("running"):
                    self._end(entry, "interrupted", "The suite was stopped.")

    def _in(self, state: str) -> list[SuiteEntry]:
        return [entry for entry in self._entries if entry.state == state]

    def _work(self, executor: Executor, device: str) -> None:
        while self._in("waiting") or executor.running:
            while executor.has_room and self._in("waiting"):
                entry = self._next_entry()
                assert entry.folder is not None
                entry.job = RunJob.of(
                    entry.run.config, self._workspace, entry.folder, device, entry.run.label, entry.planned_key
                )
                entry.state = "running"
                executor.submit(entry.job)
            self._show()
            for job, outcome in executor.collect():
                self._settle(next(entry for entry in self._entries if entry.job is job), outcome)
            for entry in self._in("running"):
                self._look_at(entry)
        self._show()

    def _next_entry(self) -> SuiteEntry:
        """A run whose base session another is training would only wait, so others go first."""
        in_base_session = [entry for entry in self._in("running") if not (entry.record and entry.record.sessions)]
        trainers = Counter(entry.base for entry in in_base_session)
        return min(self._in("waiting"), key=lambda entry: trainers[entry.base])

    def _settle(self, entry: SuiteEntry, outcome: Outcome) -> None:
        if outcome.kind == "lost":
            entry.losses += 1
        if outcome.kind == "done":
            entry.state = "finished"
            self._look_at(entry)
        elif outcome.kind == "lost" and entry.losses == 1:
            entry.state = "waiting"
            self._reporter.notice(f"{entry.name}: {outcome.message} It resumes from its last checkpoint.")
        else:
            entry.state = "failed"
            entry.message = outcome.message or outcome.kind
            self._end(entry, "failed", entry.message)

    def _end(self, entry: SuiteEntry, status: Literal["failed", "interrupted"], message: str) -> None:
        if entry.folder and not self._workspace.is_running(entry.folder.name):
            mark_ended(entry.folder, status, message)
        self._look_at(entry)

    def _look_at(self, entry: SuiteEntry) -> None:
        """Read the record that the worker keeps, and tell the observer if it has changed."""
        if entry.folder is None:
            return
        record = read_if_written(entry.folder)
        if record and record != entry.record:
            entry.record = record
            self._observer(record, entry.folder)

    def _show(self) -> None:
        headers = ["Run", "Seed/split", "State", "Sessions", "AP", ""]
        self._reporter.status(headers, [_status_row(entry) for entry in self._entries])


def _needs_no_work(entry: SuiteEntry) -> bool:
    if entry.folder is None or entry.record is None or entry.record.status != "finished":
        return False
    return entry.run.label in (None, entry.record.label) and not damaged_tables(entry.folder)


def _status_row(entry: SuiteEntry) -> list[str]:
    protocol = entry.run.config.protocol
    record = entry.record
    sessions = f"{len(record.sessions)} of {len(record.data.size.pages)}" if record else ""
    ap = "" if entry.ap is None else f"{entry.ap:.2f}"
    activity = entry.job.activity() if entry.job and entry.state == "running" else entry.message
    return [entry.name, f"{protocol.seed}/{protocol.split.seed}", entry.state, sessions, ap, activity]
