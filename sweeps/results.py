"""What a study has found, and the files that it leaves: the best settings, a table of trials, and plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from optuna.trial import FrozenTrial

from harness._support.csv_file import csv_text
from harness._support.storage import replacing
from harness.config import RunConfig
from harness.records.record import protocol_remarks
from harness.settings import nest
from harness.spaces import Space
from sweeps.objectives import Objective
from sweeps.parameters import settings_of
from sweeps.plots import sweep_plots
from sweeps.study import COUNTED, Study, TrialStatus, origin_of, status_of
from sweeps.study_folder import BEST as BEST
from sweeps.study_folder import PARETO_PATTERN, pareto_file, shown_number
from sweeps.study_folder import TRIALS as TRIALS


@dataclass(frozen=True)
class TrialResult:
    """One trial of a sweep. These fields are also the keys of a trial in the output of `harness sweep --json`.

    Args:
        number: Its place in the study. A retry keeps the number of the trial that it repeats.
        fate: Its status, such as complete, pruned or failed.
        settings: The values that were drawn for it.
        values: Its value of each objective. Only a complete trial has them.
        message: Why it ended, if it is not complete; or else why its values are uncertain.
    """

    number: int
    fate: TrialStatus
    settings: dict[str, Any]
    values: list[float] | None
    message: str


def shown(cell: object) -> str:
    """A cell of the table of trials, as text for a terminal."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return shown_number(cell)
    return str(cell)


class Results:
    """A study's trials as they stand. `counted` is how many of them count towards the number that was asked for."""

    def __init__(self, study: Study, config: RunConfig, space: Space, objectives: Sequence[Objective]) -> None:
        self._study = study
        self._config = config
        self._space = space
        self.objectives = objectives
        self.name = study.name
        self.folder = study.folder
        self.trials = [_trial_result(trial, space) for trial in study.trials()]
        self.counted = sum(trial.fate in COUNTED for trial in self.trials)

    @property
    def front(self) -> list[TrialResult]:
        """The Pareto front: the trials that no other beats on every objective, best on the first objective first."""
        numbers = {origin_of(trial) for trial in self._study.optuna.best_trials}
        front = [trial for trial in self.trials if trial.number in numbers]
        return sorted(front, key=_first_value, reverse=self.objectives[0].direction == "maximize")

    @property
    def title(self) -> str:
        return ", ".join([self.name, "on validation queries", *protocol_remarks(self._config.values())])

    @property
    def notes(self) -> list[str]:
        """Why the best trial's values are uncertain."""
        return [f"Trial {best.number}: {best.message}" for best in self.front[:1] if best.message]

    @property
    def headers(self) -> list[str]:
        """The columns of the table of trials."""
        return ["trial", "state", *map(str, self.objectives), *self._space]

    def row(self, trial: TrialResult) -> list[Any]:
        """The trial's cells under `headers`."""
        values: Sequence[float | None] = trial.values or [None] * len(self.objectives)
        settings = [trial.settings.get(key) for key in self._space]
        return [trial.number, trial.fate, *values, *settings]

    def overrides(self, trial: TrialResult) -> dict[str, Any]:
        """The settings that repeat the trial on the test queries: the user's own, and those that were drawn.

        If the sweep took its queries from the test queries, they also fix that partition, whatever the split's seed.
        """
        values = self._config.with_values(trial.settings).all_values()
        keys = [*self._config.given, *trial.settings]
        overrides = {key: values[key] for key in keys if key != "evaluation.queries"}
        split = self._config.protocol.split
        if split.train_share:
            overrides["split.partition_seed"] = split.query_seed
        return overrides

    def write(self) -> None:
        """Bring the files in the study's folder up to date."""
        files = self._files()
        for file in self.folder.glob(PARETO_PATTERN):
            if file.name not in files:
                file.unlink(missing_ok=True)
        for name, content in files.items():
            with replacing(self.folder / name) as temporary:
                temporary.write_bytes(content)

    def _files(self) -> dict[str, bytes]:
        rows = [[*self.row(trial), trial.message] for trial in self.trials]
        files = {TRIALS: csv_text([[*self.headers, "message"], *rows]).encode()}
        front = self.front
        if front:
            files[BEST] = self._config_file(front[0])
            files |= sweep_plots(self._study, self.objectives)
        if len(self.objectives) > 1:
            for trial in front:
                files[pareto_file(trial.number)] = self._config_file(trial)
        return files

    def _config_file(self, trial: TrialResult) -> bytes:
        """The trial's settings, for `harness run --config`."""
        values = zip(self.objectives, trial.values or [], strict=True)
        scores = ", ".join(f"{objective} {value:.4f}" for objective, value in values)
        comment = f"# Trial {trial.number} of {self.name}: {scores} with evaluation.queries=validation.\n"
        content = self._config.choice() | nest(self.overrides(trial))
        return (comment + yaml.safe_dump(content, sort_keys=False)).encode()


def _trial_result(trial: FrozenTrial, space: Space) -> TrialResult:
    status = status_of(trial)
    return TrialResult(
        number=origin_of(trial),
        fate=status,
        settings=settings_of(trial.params, space),
        values=trial.values if status == "complete" else None,
        message=trial.user_attrs.get("message", ""),
    )


def _first_value(trial: TrialResult) -> float:
    return trial.values[0] if trial.values else 0
