"""One run: its data, its plan and its record. The sessions themselves are run by `loop.py`."""

import re
import uuid
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from harness._support.reporter import Reporter
from harness._support.starting import held_method, settings_for
from harness.config import RunConfig
from harness.data.catalog import Catalog
from harness.data.scripts import has_unspaced_text
from harness.display import display_of
from harness.errors import FileError, NewerFormatError, ProtocolError, UserError
from harness.records.damage import damaged_tables
from harness.records.extracts import write_extracts
from harness.records.final_measures import store_final_measures
from harness.records.record import RECORD, RunRecord, SessionResult
from harness.records.scoring import ScoreSheets, recorded_metrics
from harness.retriever import Context, ContinualRetriever
from harness.running.distributed import GroupCache
from harness.running.estimate import A_PROBE, Estimate, costs_of_like_run, probed_costs, save_probed_costs
from harness.running.feed import SessionFeed
from harness.running.live_curves import LiveCurves
from harness.running.loop import CurveWatcher, SessionLoop
from harness.running.plan import Plan, has_other_released_keys, plan_run
from harness.running.probe import probe
from harness.running.results import data_info
from harness.running.status import StageStatus, stage_statuses
from harness.settings import flatten
from harness.workspace import Workspace, run_lock_name

Observer = Callable[[RunRecord, Path], None]
"""Is given the record and its folder whenever it has changed. An exception from it stops the run."""


class _NoticeList(Reporter):
    """Keeps the notices that it passes on."""

    def __init__(self, display: Reporter) -> None:
        self._display = display
        self.notices: list[str] = []

    def notice(self, message: str) -> None:
        self.notices.append(message)
        self._display.notice(message)


class Run:
    """One method on one benchmark. Making it prepares the data and plans the stages, but trains nothing."""

    def __init__(
        self, config: RunConfig, workspace: Workspace, context: Context | None = None, folder: Path | None = None
    ) -> None:
        """The record goes into `folder`, by default one among the workspace's runs that is named for the config."""
        self._workspace = workspace
        self._context = context or Context()
        self._cache = GroupCache(workspace, self._context.reporter, self._context.team)

        catalog = Catalog(workspace, self._context.reporter)
        self.data = catalog.open(config.data)
        is_unspaced = config.adapts_to_script and has_unspaced_text(self.data.store)
        self.config = config.on_data(self.data.store.manifest.settings, is_unspaced=is_unspaced)
        self.stream = SessionFeed.open(self.config, self.data, catalog)
        self.benchmark = self.stream.benchmark
        self._require_queries()

        self.plan = self._planned()
        # Both refuse now what would fail only after hours of training.
        recorded_metrics(self.data.store.manifest, self.plan.depth, self.config.protocol.evaluation.named_metrics)
        checking = _NoticeList(self._context.reporter)
        _check_method(self.config, self.stream, replace(self._context, reporter=checking))
        needless = [
            leaf.key for leaf in self.config.method_leaves() if leaf.key in self.config.changed and not leaf.used
        ]
        if needless:
            checking.notice(f"With the other settings as they are, {', '.join(needless)} has no effect.")
        self.notices = checking.notices
        self.folder = folder or workspace.runs / _run_id(self.config, self.plan)

    def _require_queries(self) -> None:
        queries = self.config.protocol.evaluation.queries
        if not any(len(self.benchmark.query_indices(queries, session)) for session in self.benchmark.sessions):
            raise UserError(
                f"{self.data.name} has no {queries} queries. Validation queries come from the train queries, and "
                "split.train_share makes such from test queries."
            )

    def _planned(self) -> Plan:
        """A user's class whose stages the first release has begun goes on under that release's keys."""
        plan = plan_run(self.config, self.stream)
        if not has_other_released_keys(self.config.retriever_type):
            return plan
        released = plan_run(self.config, self.stream, as_first_released=True)
        return released if self._cache.has_begun(released.steps[0].training_key) else plan

    def stage_statuses(self) -> list[StageStatus]:
        return stage_statuses(self.plan, self._cache)

    def missing_stages(self, force: bool = False) -> set[str]:
        """The keys of those that `execute` will compute."""
        return {key for key in self.plan.stage_keys() if force or self._cache.read(key) is None}

    def estimate(self, *, force: bool = False, probes: bool = False) -> Estimate | None:
        """What the missing stages will cost, if that is known or if it `probes`. None too if no stage is missing."""
        missing = self.missing_stages(force)
        if not missing:
            return None
        costs = costs_of_like_run(self.config, self.data.store.manifest.digest, self.plan, self._cache, self._workspace)
        if costs:
            return Estimate.of(costs, missing, "an earlier run")
        if probes:
            costs = probe(self.config, self.stream, self.plan, self._context, self._workspace)
            save_probed_costs(costs, self.plan, self._workspace)
        costs = costs or probed_costs(self.plan, self._workspace)
        return Estimate.of(costs, missing, A_PROBE) if costs else None

    def loop(self, *, force: bool = False, watcher: CurveWatcher | None = None) -> SessionLoop:
        return SessionLoop(self.config, self.stream, self._cache, self._context, force, self.plan, watcher)

    def follow(self) -> None:
        """In the other processes of a group, in place of `execute`: help with as many sessions as the leader runs."""
        loop = self.loop()
        for session in range(self._context.team.from_leader(0)):
            loop.run_session(session)

    def execute(
        self,
        *,
        label: str | None = None,
        force: bool = False,
        observer: Observer | None = None,
        sessions: int | None = None,
    ) -> RunRecord:
        """Compute what is missing, and return the record. An unfinished run resumes.

        Args:
            label: The run's name in tables.
            force: Compute every stage again.
            observer: Such as a `Tracker`, which logs the run to MLflow.
            sessions: Stop after this many, and leave the run unfinished.
        """
        with self._workspace.holding(run_lock_name(self.folder.name), self._context.reporter):
            record = self._opened_record(force)
            record.label = label or record.label

            def publish() -> None:
                record.write(self.folder)
                if observer:
                    observer(record, self.folder)

            wanted = 0 if record.status == "finished" else len(self.plan.steps[:sessions])
            self._context.team.from_leader(wanted)
            try:
                if record.status != "finished":
                    self._run_sessions(record, wanted, force, publish)
            except BaseException as error:
                record.status = "failed" if isinstance(error, Exception) else "interrupted"
                # A broken contract is explained with a query's text, which a record must not hold.
                message = "" if isinstance(error, ProtocolError) else f": {error}"
                record.error = type(error).__name__ + message
                raise
            finally:
                publish()
        return record

    def _run_sessions(self, record: RunRecord, sessions: int, force: bool, publish: Callable[[], None]) -> None:
        record.status = "running"
        record.error = None
        record.curves_so_far = {}
        publish()
        sheets = ScoreSheets(self.benchmark, self.plan.depth, self.config.protocol.evaluation.named_metrics)
        loop = self.loop(force=force, watcher=LiveCurves(record, publish))
        for result in loop.run(sessions, sheets, record.name):
            record.curves_so_far = {}
            _add_result(record, result)
            if result.session == len(record.sessions) - 1:  # and not one that a resumed run only passes through
                sheets.write(self.folder)
                write_extracts(record, self.folder)
                publish()
        if sessions == len(self.plan.steps):
            store_final_measures(record, self.folder)
            record.status = "finished"
            write_extracts(record, self.folder)

    def _earlier_record(self) -> RunRecord | None:
        try:
            return RunRecord.read(self.folder)
        except NewerFormatError:
            raise
        except FileError:
            self._say_rebuilt(self.folder / RECORD)
            return None
        except FileNotFoundError:
            return None

    def _repair(self, record: RunRecord) -> None:
        """A finished run goes through its sessions again if a table is damaged. Its stages are still in the cache."""
        damaged = damaged_tables(self.folder)
        if damaged:
            self._say_rebuilt(damaged[0])
            record.status = "interrupted"
        else:
            write_extracts(record, self.folder)

    def _say_rebuilt(self, file: Path) -> None:
        self._context.reporter.notice(f"{file} is missing or damaged, so the record is rebuilt from its stages.")

    def _opened_record(self, force: bool) -> RunRecord:
        earlier = self._earlier_record()
        if earlier and not force:
            # An earlier release may have said less of the data.
            earlier.data = data_info(earlier.data.name, self.benchmark, self.config.protocol.evaluation)
            if earlier.status == "finished":
                self._repair(earlier)
            return earlier
        config = self.config
        return RunRecord(
            id=self.folder.name,
            uid=uuid.uuid4().hex,
            replaces=earlier.lineage if earlier else [],
            status="running",
            label=earlier.label if earlier else None,
            started_at=datetime.now(UTC),
            method=config.method,
            ablation=config.ablation,
            profile=config.profile,
            search_mode=config.search_mode,
            depth=self.plan.depth,
            stage_keys=self.plan.stage_keys(),
            shares_base=self.plan.shares_base,
            settings=config.values(),
            changed=config.changed,
            unused=config.unused(),
            fingerprints=self.plan.fingerprints,
            data=data_info(self.data.name, self.benchmark, config.protocol.evaluation),
            declared=display_of(config.method, config.ablation, vars(config.retriever_type)),
        )


def _run_id(config: RunConfig, plan: Plan) -> str:
    """Such as `corpusbrainpp-no_rehearsal-3fa91c07be`."""
    words = [config.method.rpartition(":")[2], config.ablation, plan.run_key[:10]]
    return re.sub(r"[^\w-]", "_", "-".join(filter(None, words)))


def _check_method(config: RunConfig, feed: SessionFeed, context: Context) -> None:
    """Let the method, the one that it holds and each part refuse the data or the machine."""
    _notice_lost_defaults(config.retriever_type, context)
    config.retriever_type.check(config.settings, feed.outline(), context)
    held = held_method(config.retriever_type)
    if held:
        held.check(settings_for(held, config.settings), feed.outline(), context)
    for part in config.parts.values():
        _check_method(part.config, feed.for_part(part.config), context)


def _notice_lost_defaults(method: type[ContinualRetriever], context: Context) -> None:
    """`defaults` are what make Sequential differ from CorpusBrain++, and a subclass's replace them whole."""
    for parent in method.__mro__[1:]:
        lost = flatten(vars(parent).get("defaults", {})).keys() - flatten(method.defaults).keys()
        if lost:
            context.reporter.notice(
                f"The `defaults` of {method.__name__} replace those of {parent.__name__}, so it no longer sets "
                f"{', '.join(sorted(lost))}. To keep them, write defaults = {{**{parent.__name__}.defaults, ...}}."
            )


def _add_result(record: RunRecord, result: SessionResult) -> None:
    if result.session < len(record.sessions) and record.sessions[result.session] != result:
        # A stage was lost and computed again, so what trackers hold of this run no longer stands.
        record.replaces = record.lineage
        record.uid = uuid.uuid4().hex
        del record.sessions[result.session :]
    if result.session == len(record.sessions):
        record.sessions.append(result)
