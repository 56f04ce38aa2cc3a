"""A sweep. Workers take a trial one session further at a time; only this process talks to Optuna and MLflow."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness._support.hashing import digest
from harness.config import RunConfig
from harness.errors import UserError
from harness.records.record import RunRecord, Status, mark_ended, read_if_written
from harness.retriever import Context
from harness.running.runner import Run
from harness.scheduling.executors import Executor, Workers
from harness.scheduling.jobs import RunJob, trials_key
from harness.spaces import Space
from harness.workspace import Workspace
from sweeps.mirror import Mirror
from sweeps.objectives import Objective, measured, recording_objectives
from sweeps.parameters import grid, settings_of
from sweeps.results import Results, shown
from sweeps.space import default_space
from sweeps.storage import open_storage
from sweeps.study import Claim, Sampler, Study, TrialStatus

_MAX_FAILURES_IN_A_ROW = 10
# What the record of a trial that ended early says. For any other status of the trial, it is "failed".
_RECORD_STATUSES: dict[TrialStatus, Status] = {"pruned": "pruned", "interrupted": "interrupted", "lost": "interrupted"}


@dataclass(frozen=True)
class SweepOptions:
    """The choices that a user makes for a sweep.

    Args:
        space: The settings to vary. By default it is the method's own space.
        objectives: What to optimise. With several, the result is a Pareto front.
        sampler: How settings are drawn.
        prune: Whether to stop a trial that falls below the median after a session.
        name: The study's name. By default it follows from all the rest, so that the same call resumes the study.
        storage: The URL of Optuna's database. By default it is an SQLite file in the workspace.
    """

    space: Space | None = None
    objectives: Sequence[Objective] = (Objective("ap"),)
    sampler: Sampler = "tpe"
    prune: bool = True
    name: str | None = None
    storage: str | None = None


class Sweep:
    """A search over a method's settings. Making one checks everything and opens the study, but trains nothing."""

    def __init__(self, config: RunConfig, options: SweepOptions, workspace: Workspace, context: Context) -> None:
        if config.given.get("evaluation.queries") == "test":
            raise UserError("A sweep never sees test queries. Leave out evaluation.queries; --final tests the best.")
        if options.name is not None and not re.fullmatch(r"\w[\w.-]*", options.name):
            raise UserError(f"Cannot name a study {options.name!r}. Use letters, digits, '.', '_' and '-'.")
        self._options = options
        self._workspace = workspace
        self._reporter = context.reporter
        self._space = options.space or default_space(config)
        if options.sampler == "grid":
            grid(self._space)  # refuses a continuous range

        run = Run(config.with_values({"evaluation.queries": "validation"}), workspace, context)
        recording = recording_objectives(run, options.objectives)
        if recording is not run.config:
            run = Run(recording, workspace, context)
        for objective in options.objectives:
            objective.check(run)
        self._config = run.config
        self._trials_key = trials_key(run)
        self._session_count = len(run.plan.steps)

        definition = self._definition(run)
        name = options.name or _default_name(config, definition)
        storage = open_storage(options.storage, workspace, context.reporter)
        self.study = Study(name, storage, workspace, definition, self._space, options.objectives, options.sampler)
        self.mirror = Mirror(self.study, definition, workspace, context.reporter)
        self._claims_by_folder: dict[str, Claim] = {}
        self._failures_in_a_row = 0

    def results(self) -> Results:
        """The study's trials as they stand."""
        return Results(self.study, self._config, self._space, self._options.objectives)

    def execute(self, trials: int, workers: Workers) -> Results:
        """Run trials until the study has enough, and write its files.

        Args:
            trials: How many complete, pruned or diverged trials the study is to have, earlier ones included.
            workers: The processes that run them.
        """
        self.mirror.begin()
        try:
            if self.results().counted < trials:
                with workers.start(reuses=True) as executor:
                    self._run_trials(executor, trials, workers.device)
        except BaseException:
            for claim in list(self._claims_by_folder.values()):
                self._finish(claim, "interrupted", "The sweep was stopped.")
            self.mirror.end(self.results(), "KILLED")
            raise
        results = self.results()
        results.write()
        self.mirror.end(results, "FINISHED" if results.front else "FAILED")
        if results.counted < trials and self._options.sampler == "grid":
            self._reporter.notice(f"The grid has no more than {len(results.trials)} points.")
        return results

    def _definition(self, run: Run) -> dict[str, Any]:
        """All that makes trials comparable, as it reads after it has been stored as JSON."""
        fixed_settings = {key: value for key, value in run.config.values().items() if key not in self._space}
        definition = {
            "method": run.config.name,
            "data": run.data.store.manifest.digest,
            "settings": fixed_settings,
            "code or models": run.plan.fingerprints,
            "space": {key: asdict(dimension) for key, dimension in self._space.items()},
            "objectives": [str(objective) for objective in self._options.objectives],
            "sampler": self._options.sampler,
        }
        return json.loads(json.dumps(definition))

    def _run_trials(self, executor: Executor, trials: int, device: str) -> None:
        while True:
            self._start_new_trials(executor, trials, device)
            self._show_status(executor)
            if not executor.running:
                return
            self._mirror_curves(executor)
            for job, outcome in executor.collect():
                claim = self._claims_by_folder[job.folder.name]
                if outcome.kind != "done":
                    self._record_failure(claim, outcome.kind, outcome.message)
                    continue
                sessions_done = job.sessions or 0
                goes_on = self._record_session(claim, sessions_done)
                if goes_on:
                    self._submit(claim, sessions_done + 1, executor, device)
                else:
                    self._failures_in_a_row = 0

    def _mirror_curves(self, executor: Executor) -> None:
        """Upload what the trials that are training have added to their curves."""
        for job in executor.running.values():
            record = read_if_written(job.folder)
            if record and record.curves_so_far:
                self.mirror.curves(record, job.folder, self._claims_by_folder[job.folder.name].origin)

    def _start_new_trials(self, executor: Executor, trials: int, device: str) -> None:
        while executor.has_room:
            claim = self.study.claim(trials)
            if claim is None:
                return
            self._submit(claim, 1, executor, device)

    def _submit(self, claim: Claim, sessions: int, executor: Executor, device: str) -> None:
        """Have a worker take the trial's run as far as that many sessions."""
        folder = self.study.folder_of(claim.origin)
        self._claims_by_folder[folder.name] = claim
        label = f"trial {claim.origin}"
        overrides = {**self._config.given, **settings_of(claim.trial.params, self._space)}
        choice = self._config.choice()
        job = RunJob(choice, overrides, self._workspace, folder, device, label, sessions, planned_key=self._trials_key)
        executor.submit(job)

    def _record_failure(self, claim: Claim, status: TrialStatus, message: str) -> None:
        """End the trial, and the sweep too if nothing has worked for a while."""
        self._finish(claim, status, message)
        self._reporter.notice(f"Trial {claim.origin}: {status}. {message}")
        if status == "diverged":  # a result of the settings, and no fault
            self._failures_in_a_row = 0
        else:
            self._failures_in_a_row += 1
        if self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            raise UserError(f"{self._failures_in_a_row} trials in a row have failed, so the sweep stops. {message}")

    def _record_session(self, claim: Claim, sessions_done: int) -> bool:
        """Tell Optuna the trial's latest values, and end it if it is complete or pruned. True if it goes on."""
        folder = self.study.folder_of(claim.origin)
        record = RunRecord.read(folder)
        # The record of a retry already has the later sessions of the earlier attempt.
        so_far = record.model_copy(update={"sessions": record.sessions[:sessions_done]})
        so_far = measured(so_far, folder, self._options.objectives)
        latest_session = len(so_far.sessions) - 1
        values = [objective.value(so_far) for objective in self._options.objectives]
        can_prune = len(values) == 1 and values[0] is not None  # Optuna prunes on one objective only
        if can_prune:
            claim.trial.report(values[0], latest_session)
        if len(so_far.sessions) == self._session_count:
            notes = dict.fromkeys(note for objective in self._options.objectives for note in objective.notes(so_far))
            self._finish(claim, "complete", " ".join(notes), [value for value in values if value is not None])
            return False
        if can_prune and self._options.prune and claim.trial.should_prune():
            self._finish(claim, "pruned", f"Below the median after session {latest_session}.")
            return False
        self.mirror.trial(record, folder, claim.origin, "running")
        return True

    def _finish(self, claim: Claim, status: TrialStatus, message: str = "", values: list[float] | None = None) -> None:
        """End the trial in Optuna, in its record and in MLflow."""
        folder = self.study.folder_of(claim.origin)
        del self._claims_by_folder[folder.name]
        self.study.finish(claim, status, message, values)
        mark_ended(folder, _RECORD_STATUSES.get(status, "failed"), message)
        record = read_if_written(folder)
        if record:
            self.mirror.trial(record, folder, claim.origin, status)

    def _show_status(self, executor: Executor) -> None:
        results = self.results()
        activities = {job.folder: job.activity() for job in executor.running.values()}
        rows = []
        for trial in results.trials:
            activity = activities.get(self.study.folder_of(trial.number), "")
            rows.append([*map(shown, results.row(trial)), activity])
        self._reporter.status([*results.headers, ""], rows)


def _default_name(config: RunConfig, definition: dict[str, Any]) -> str:
    """Such as `MyMethod-1a2b3c4d`, which is safe as a folder's name."""
    _, _, without_module = config.name.rpartition(":")
    return re.sub(r"[^\w-]", "_", f"{without_module}-{digest(definition)[:8]}")
