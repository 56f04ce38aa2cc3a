"""Whether a run tests tuned values on queries that they were tuned on.

With `split.train_share` a sweep's queries are taken from the test queries, and another partition puts them back. Only
the studies' folders are read, so that asking costs no import of Optuna.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from harness._support.storage import read_versioned
from harness.config import RunConfig
from harness.data.catalog import Catalog
from harness.data.split import SplitSettings, tuning_overlap
from harness.errors import FileError
from harness.records.record import RunRecord, read_if_written
from harness.settings import flatten, nest
from harness.workspace import Workspace
from sweeps.study_folder import BEST, DEFINITION, FORMAT_VERSION, PARETO_PATTERN, shown_number


@dataclass(frozen=True)
class _Tuning:
    """A study that tried a config's values. `chose_them` if they are those of a best trial."""

    study: str
    split: SplitSettings
    trial: RunRecord
    keys: list[str]
    chose_them: bool


def overlap_notice(config: RunConfig, workspace: Workspace) -> str | None:
    """A warning if a study in the workspace tuned the values that `config` sets on some of its test queries."""
    if config.protocol.evaluation.queries != "test":
        return None
    tunings = list(_tunings(config, workspace))
    if not tunings:
        return None

    data = Catalog(workspace).open(config.data)
    tested = config.on_data(data.store.manifest.settings).protocol.split
    overlapping = []
    tuned_here: set[tuple[str, str]] = set()  # the method and key of each value that was chosen for this partition too
    for tuning in tunings:
        # Data that was prepared again has another digest, but may well have the same queries.
        tuned_data = tuning.trial.data
        if tuned_data.digest != data.store.manifest.digest and tuned_data.name != data.name:
            continue
        if tuning_overlap(tuning.split, tested):
            overlapping.append(tuning)
        elif tuning.chose_them:
            tuned_here |= {(tuning.trial.method, key) for key in tuning.keys}

    for tuning in overlapping:
        keys = [key for key in tuning.keys if (tuning.trial.method, key) not in tuned_here]
        if keys:
            return _warning(replace(tuning, keys=keys))
    return None


def may_overlap(workspace: Workspace) -> bool:
    """Whether `overlap_notice` could warn of any config. Asking needs none, and so imports no method."""
    for file in workspace.sweeps.glob(f"*/{DEFINITION}"):
        with suppress(FileError):
            if _split_of(_definition_in(file.parent)).train_share:
                return True
    return False


def _definition_in(folder: Path) -> dict[str, Any]:
    return read_versioned(folder / DEFINITION, FORMAT_VERSION)["definition"]


def _split_of(definition: dict[str, Any]) -> SplitSettings:
    return SplitSettings.model_validate(nest(definition["settings"]).get("split", {}))


def _warning(tuning: _Tuning) -> str:
    return (
        f"The study {tuning.study} tuned {', '.join(tuning.keys)} on queries that are test queries here, so the scores "
        f"may be too high. Keep its partition with split.train_share={tuning.split.train_share} and "
        f"split.partition_seed={tuning.split.query_seed}; split.seed then varies only the sessions."
    )


def _tunings(config: RunConfig, workspace: Workspace) -> Iterator[_Tuning]:
    """The studies with a `train_share` that tried the values of the config, or of one of its parts."""
    for file in sorted(workspace.sweeps.glob(f"*/{DEFINITION}")):
        try:
            tuning = _tuning_in(file.parent, config)
        except FileError:  # a damaged study is reported when it is resumed, and must not stop other runs
            continue
        if tuning:
            yield tuning
    for part in config.parts.values():
        yield from _tunings(part.config, workspace)


def _tuning_in(folder: Path, config: RunConfig) -> _Tuning | None:
    definition = _definition_in(folder)
    split = _split_of(definition)
    keys = [key for key in definition["space"] if key in config.given]
    if not split.train_share or not keys:
        return None

    for trial in filter(None, map(read_if_written, sorted(folder.glob("runs/*")))):
        if trial.method == config.method and _sets_the_same(config, trial.settings, keys):
            chose_them = any(_sets_the_same(config, best, keys) for best in _best_settings(folder))
            are_defaults = config.changed.keys().isdisjoint(keys)
            if are_defaults and not chose_them:
                return None
            return _Tuning(folder.name, split, trial, keys, chose_them)
    return None


def _best_settings(folder: Path) -> Iterator[dict[str, Any]]:
    for file in [*folder.glob(BEST), *folder.glob(PARETO_PATTERN)]:
        with suppress(yaml.YAMLError):  # users may edit these files
            yield flatten(yaml.safe_load(file.read_bytes()) or {})


def _sets_the_same(config: RunConfig, settings: dict[str, Any], keys: list[str]) -> bool:
    """Whether the config has these settings' values. A record leaves out an `OPT_IN` setting at its default."""
    recorded = config.values()
    every_value = config.all_values()
    return all(
        _rounded(every_value[key]) == _rounded(settings[key]) if key in settings else key not in recorded
        for key in keys
    )


def _rounded(value: Any) -> Any:
    """As in the table of trials, from which values may have been copied."""
    return float(shown_number(value)) if isinstance(value, float) else value
