"""A suite's file: methods × ablations × seeds. Every mistake in it is found before anything trains."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, ValidationError

from harness._support.config_file import read_mapping
from harness._support.file_schema import FileSection, Mistake, as_list, as_value_error, normal_key
from harness.config import DEFAULT_PROFILE, RunConfig, known_keys, resolve
from harness.config_values import normalised, preset_values, without_replaced_parts
from harness.errors import FileError, UserError, unknown
from harness.metrics.measures import canonical
from harness.registry import load_method, method_name
from harness.retriever import ContinualRetriever
from harness.settings import Overrides, flatten

_REPLACEABLE = ("data", "profile", "seeds", "split_seeds")
_SEED_LISTS = {"seed": "seeds", "split.seed": "split_seeds"}


def _as_entry(value: Any) -> Any:
    """`bm25` means the same as `{method: bm25}`."""
    return {"method": value} if isinstance(value, str | type) else value


def _as_method_name(value: Any) -> Any:
    return method_name(value) if isinstance(value, type) else value


class _MethodEntry(FileSection):
    """One item of `runs`. In `ablations`, `none` is the method itself, and `all` is that and every ablation."""

    method: Annotated[str, BeforeValidator(_as_method_name)]
    ablations: Annotated[list[str | None], BeforeValidator(as_list)] = [None]
    settings: dict[str, Any] = {}
    label: str | None = None


class SuiteReport(FileSection):
    """The options of the report that follows the runs. `file` is a report file, relative to the suite's own."""

    metric: Annotated[str, AfterValidator(as_value_error()(canonical))] | None = None
    reference: str | None = None
    recall_by: Annotated[list[str], BeforeValidator(as_list)] = []
    with_paper: bool = False
    file: Path | None = None


class SuiteFile(FileSection):
    """The file as it is written. Each of its `settings` goes to the methods that have it."""

    runs: list[Annotated[_MethodEntry, BeforeValidator(_as_entry)]]
    data: str = "demo"
    profile: str = DEFAULT_PROFILE
    seeds: Annotated[list[NonNegativeInt], BeforeValidator(as_list)] = []
    split_seeds: Annotated[list[NonNegativeInt], BeforeValidator(as_list)] = []
    settings: dict[str, Any] = {}
    report: SuiteReport = SuiteReport()


@dataclass(frozen=True)
class SuiteRun:
    """`report_metric` is what the report will ask of the run, which must then be deep enough."""

    config: RunConfig
    label: str | None
    report_metric: str | None = None


@dataclass(frozen=True)
class Suite:
    """The runs that a file stands for."""

    name: str
    runs: list[SuiteRun]
    report: SuiteReport


class _ContentError(UserError):
    """A mistake in the suite itself, and not in what the command adds to it."""


def read_suite(path: Path, overrides: Overrides) -> Suite:
    """`overrides` holds settings, and may also replace the file's data, profile, seeds and split_seeds."""
    try:
        suite = suite_of(path.stem, read_mapping(path), overrides)
    except _ContentError as error:
        raise FileError(path, None, str(error)) from error
    if suite.report.file:
        suite.report.file = path.parent / suite.report.file.expanduser()
    return suite


def suite_of(name: str, content: Mapping[str, Any], overrides: Overrides) -> Suite:
    """As `read_suite`, from what the file would hold."""
    replaced = {key: value for key, value in overrides.items() if key in _REPLACEABLE}
    settings = {key: value for key, value in overrides.items() if key not in _REPLACEABLE}
    for single, several in _SEED_LISTS.items():
        if single in settings:
            replaced.setdefault(several, [settings.pop(single)])
    file = _validated(content, replaced)

    runs: list[SuiteRun] = []
    for number, entry in enumerate(file.runs, 1):
        try:
            runs += _entry_runs(entry, file, settings)
        except UserError as error:
            raise _ContentError(f"runs.{number} ({entry.method}): {error}") from error

    known: set[str] = set()
    for run in runs:
        config = run.config
        known.update(_keys_of(config.retriever_type, config.ablation, config.profile, normalised(config.given)))
    _check_settings(file.settings, settings, known)
    _check_report(file.report, runs, known)
    return Suite(name, runs, file.report)


def _validated(content: Mapping[str, Any], replaced: dict[str, Any]) -> SuiteFile:
    try:
        file = SuiteFile.model_validate({**content, **replaced})
    except ValidationError as error:
        mistake = Mistake.first_of(error)
        is_from_command = bool(mistake.place) and mistake.place[0] in replaced
        raise (UserError if is_from_command else _ContentError)(str(mistake)) from error
    if not file.runs:
        raise _ContentError("runs: it is empty. List at least one method.")
    return file


def _entry_runs(entry: _MethodEntry, file: SuiteFile, overrides: Overrides) -> Iterator[SuiteRun]:
    """Later layers win: the suite's settings, the entry's own, the command's, and the seeds."""
    method = load_method(entry.method)
    common = normalised(file.settings)
    own = normalised(entry.settings)
    given = normalised(overrides)

    names = [None, *method.ablations] if entry.ablations == ["all"] else entry.ablations
    ablations = [None if name == "none" else name for name in names]
    for ablation in ablations:
        label = entry.label
        if label and ablation and len(ablations) > 1:
            label = f"{label} {ablation}"
        layered = common | own | given
        known = {key.lower() for key in _keys_of(method, ablation, file.profile, layered)}
        # An entry's own setting stays even if it is unknown, so that it is refused.
        applicable = {key: value for key, value in layered.items() if key in known or key in own}
        for seeds in _repeats(file.seeds, file.split_seeds):
            values = applicable | seeds
            config = resolve(entry.method, ablation=ablation, data=file.data, profile=file.profile, overrides=values)
            yield SuiteRun(config, label, file.report.metric)


def _keys_of(method: type[ContinualRetriever], ablation: str | None, profile: str, values: dict[str, Any]) -> list[str]:
    """Every key that can be set. The profile, the ablation and `values` may each choose the method's parts."""
    preset = preset_values(method, profile) | normalised(method.ablations.get(ablation or "", {}))
    return known_keys(method, without_replaced_parts(preset, values) | values)


def _repeats(seeds: Sequence[int], split_seeds: Sequence[int]) -> list[dict[str, int]]:
    """The seeds of each repeat. Two lists are paired, and a single value goes with every one of the other."""
    given = {key: values for key, values in {"seed": seeds, "split.seed": split_seeds}.items() if values}
    count = max(map(len, given.values()), default=1)
    if any(len(values) not in (1, count) for values in given.values()):
        raise UserError("seeds and split_seeds are paired. Give equally many, or just one of either.")
    return [{key: values[index % len(values)] for key, values in given.items()} for index in range(count)]


def _check_settings(of_file: Overrides, of_command: Overrides, known: set[str]) -> None:
    lower_known = {key.lower() for key in known}
    for key in [*flatten(of_file), *flatten(of_command)]:
        if normal_key(key) not in lower_known:
            error = unknown("setting", key, known, advice="No method of the suite has it.")
            raise error if key in flatten(of_command) else _ContentError(f"settings: {error}")


def _check_report(report: SuiteReport, runs: list[SuiteRun], known: set[str]) -> None:
    for key in report.recall_by:
        if key not in known:
            raise _ContentError(f"report.recall_by: {unknown('setting', key, known)}")
    names = {run.config.name for run in runs} | {run.label for run in runs if run.label}
    if report.reference is not None and report.reference not in names:
        raise _ContentError(f"report.reference: {unknown('run', report.reference, names)}")
