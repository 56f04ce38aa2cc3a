"""`harness.sweep`"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.api.arguments import DataName, PathLike, chosen_values, config_and_label
from harness.api.notebook import Shown
from harness.api.run_result import RunResult
from harness.api.suites import finished_runs, run_entries
from harness.config import Method, RunConfig, resolve_values
from harness.errors import UserError, require_known
from harness.retriever import Context
from harness.scheduling.executors import Workers
from harness.scheduling.suite_file import SuiteRun
from harness.settings import Overrides
from harness.spaces import Space
from harness.workspace import Workspace
from sweeps.objectives import Objective
from sweeps.results import BEST, Results
from sweeps.space import checked_space, read_space
from sweeps.study_folder import shown_number
from sweeps.sweep import Sweep, SweepOptions


@dataclass(frozen=True, repr=False)
class SweepResult(Shown):
    """What a sweep has found on the validation queries.

    Attributes:
        study: Its `name`, its `folder`, all its `trials`, and the `front` of those that no other beats.
        mlflow_run_id: The MLflow run under which the trials stand.
        final: The best settings on the test queries, if that was asked for.
    """

    study: Results
    mlflow_run_id: str | None
    final: RunResult | None

    @property
    def best(self) -> dict[str, Any]:
        """The best trial's settings, as `overrides` for `harness.run`."""
        return self.study.overrides(self.study.front[0])

    @property
    def best_config(self) -> Path:
        """The same as a file, for `config`."""
        return self.study.folder / BEST

    def table(self) -> pd.DataFrame:
        """A row for each trial, with its state, its objectives and its settings."""
        rows = [self.study.row(trial) for trial in self.study.trials]
        return pd.DataFrame(rows, columns=self.study.headers).set_index("trial")

    def _title(self) -> str:
        return f"{self.study.title}. Trial {self.study.front[0].number} is the best."

    def _notes(self) -> list[str]:
        return self.study.notes

    def _number(self, value: float) -> str:
        return shown_number(value)


def sweep(
    method: Method | None = None,
    *,
    trials: int,
    ablation: str | None = None,
    data: "DataName | None" = None,
    profile: str | None = None,
    seed: int | None = None,
    split_seed: int | None = None,
    overrides: Overrides | None = None,
    config: PathLike | None = None,
    space: Space | PathLike | None = None,
    objective: str | Sequence[str] = "ap",
    sampler: Literal["tpe", "random", "grid"] = "tpe",
    prune: bool = True,
    study: str | None = None,
    storage: str | None = None,
    final: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    device: str = "auto",
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
) -> SweepResult:
    """Tune a method on validation queries with Optuna. Calling it again resumes the study, or adds trials.

    The arguments that are not listed are those of `harness.run` and `harness.suite`.

    Args:
        trials: The study's total of complete, pruned and diverged trials.
        space: A `Range` or a `Choice` for each setting to vary, or a YAML file. By default the method's own.
        objective: One, or several for a Pareto front, such as `["ap", "train_seconds"]`.
        sampler: How settings are drawn.
        prune: Stop a trial that falls below the median after a session.
        study: The study's name. By default it follows from its definition.
        storage: The URL of a database. By default `optuna.db` in the workspace.
        final: Then run the best settings on the test queries.
    """
    if trials < 1:
        raise UserError(f"trials cannot be {trials}. Ask for at least one.")
    require_known("sampler", [sampler], ("tpe", "random", "grid"))
    place = Workspace.at(workspace)
    pool = Workers(workers, ray, cpus, gpus, device)
    arguments = {"method": method, "ablation": ablation, "data": data, "profile": profile}
    values = chosen_values(config, overrides, arguments | {"seed": seed, "split.seed": split_seed})
    fixed, label = config_and_label(values)
    names = [objective] if isinstance(objective, str) else objective
    objectives = [Objective.named(name) for name in names or [""]]
    options = SweepOptions(_space(space, fixed), objectives, sampler, prune, study, storage)

    with showing_progress(reporter) as display:
        planned = Sweep(fixed, options, place, Context(display, device))
        results = planned.execute(trials, pool)
        if not results.front:
            raise UserError(f"No trial is complete, so there is no best one. See {results.folder}, and add --trials.")
        tested = None
        if final:
            best = resolve_values({**fixed.choice(), **results.overrides(results.front[0])})
            tested = _tested(SuiteRun(best, label), place, display, pool)
    return SweepResult(results, planned.mirror.run_id, tested)


def _space(space: Space | PathLike | None, config: RunConfig) -> Space | None:
    if space is None:
        return None
    return read_space(Path(space), config) if isinstance(space, PathLike) else checked_space(space, config)


def _tested(best: SuiteRun, workspace: Workspace, display: Reporter, pool: Workers) -> RunResult:
    [entry], run_ids = run_entries([best], workspace, display, pool)
    if entry.state != "finished":
        raise UserError(f"The best settings failed on the test queries. {entry.message}")
    [result] = finished_runs([entry], workspace, run_ids)
    return result
