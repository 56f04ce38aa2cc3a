"""Search spaces: read from a file or taken from the method, and checked against its settings before any trial."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from harness._support.config_file import read_mapping
from harness._support.file_schema import normal_key
from harness.config import RunConfig
from harness.errors import FileError, UserError
from harness.settings import flatten
from harness.spaces import Choice, Range, Space

_KINDS = ("float", "log", "int", "choice")
_KINDS_WITH_STEP = ("float", "int")
_OTHER_TOOLS_KEYS = ("low", "type")  # a mapping with one of these is a misspelt range, and no group of settings
_FORMS = "Write {float: [low, high]}, {log: [low, high]}, {int: [low, high], step: 2} or {choice: [a, b]}."
_PROTOCOL_GROUPS = ("split.", "evaluation.")


def read_space(path: Path, config: RunConfig) -> Space:
    """The search space in a YAML file, which maps settings to ranges or choices."""
    content = read_mapping(path)
    try:
        return _checked_entries(_flat_entries(content), config)
    except UserError as error:
        raise FileError(path, None, str(error)) from error


def checked_space(space: Space, config: RunConfig) -> Space:
    """A search space that was given in Python, checked as one from a file is."""
    for key, dimension in space.items():
        if not isinstance(dimension, Range | Choice):
            raise UserError(f"space: {key} cannot be {dimension!r:.80}. Give a harness.Range or a harness.Choice.")
    try:
        return _checked_entries([(normal_key(key), dimension) for key, dimension in space.items()], config)
    except UserError as error:
        raise UserError(f"space: {error}") from error


def _checked_entries(entries: Iterable[tuple[str, Any]], config: RunConfig) -> Space:
    keys_by_lower_case = {key.lower(): key for key in config.all_values()}
    space = {}
    for name, spec in entries:
        key = keys_by_lower_case.get(name, name)
        try:
            if key in space:
                raise UserError("it is given twice. Keep one.")
            dimension = spec if isinstance(spec, Range | Choice) else _parse_dimension(spec)
            space[key] = _checked(key, dimension, config)
        except UserError as error:
            raise UserError(f"{name}: {error}") from error
    if not space:
        raise UserError(f"it names no setting. Add lines of `key: range`. {_FORMS}")
    unused = _keys_without_effect(space, config)
    if unused:
        raise UserError(f"{min(unused)}: it has no effect with the other settings as they are. Leave it out.")
    return space


def default_space(config: RunConfig) -> Space:
    """The method's own search space, less what the user or the ablation has fixed, and what then has no effect."""
    method = config.retriever_type
    fixed = set(config.given)
    if config.ablation:
        fixed.update(flatten(method.ablations[config.ablation]))
    free = {key: _checked(key, dimension, config) for key, dimension in method.space.items() if key not in fixed}
    unused = _keys_without_effect(free, config)
    space = {key: dimension for key, dimension in free.items() if key not in unused}
    if not space:
        raise UserError(f"{config.name} has no default search space that is left to tune. Give one with --space FILE.")
    return space


def _flat_entries(mapping: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting's dotted name, with what the file says of it, however the file nests them."""
    for name, spec in mapping.items():
        if isinstance(spec, dict):
            spec = {normal_key(key): value for key, value in spec.items()}
        if _is_group_of_settings(spec):
            yield from _flat_entries(spec, f"{prefix}{name}.")
        else:
            yield normal_key(prefix + name), spec


def _is_group_of_settings(spec: Any) -> bool:
    if not isinstance(spec, dict) or not spec:
        return False
    return spec.keys().isdisjoint([*_KINDS, *_OTHER_TOOLS_KEYS])


def _parse_dimension(spec: Any) -> Range | Choice:
    if isinstance(spec, list):
        spec = {"choice": spec}
    kind = _kind_of(spec)
    if kind is None:
        raise UserError(f"cannot read {spec!r:.80}. {_FORMS}")
    if kind == "choice":
        return Choice(*spec[kind])
    return _parse_range(spec, kind)


def _kind_of(spec: Any) -> str | None:
    """Which of the four forms it has, or None if it has none of them."""
    if not isinstance(spec, dict):
        return None
    for kind in _KINDS:
        allowed_keys = {kind, "step"} if kind in _KINDS_WITH_STEP else {kind}
        values = spec.get(kind)
        if isinstance(values, list) and values and spec.keys() <= allowed_keys:
            return kind
    return None


def _parse_range(spec: dict[str, Any], kind: str) -> Range:
    parse = int if kind == "int" else float
    try:
        low, high = map(parse, spec[kind])
        step = parse(spec["step"]) if "step" in spec else None
    except (TypeError, ValueError) as error:
        expected = "two whole numbers" if kind == "int" else "two numbers"
        raise UserError(f"expected {expected} in {spec!r:.80}. {_FORMS}") from error
    return Range(low, high, kind == "log", step)


def _check_range(dimension: Range) -> None:
    lower_bound = 0 if dimension.log else -math.inf
    bounds_fit = lower_bound < dimension.low <= dimension.high < math.inf
    step_fits = dimension.step is None or 0 < dimension.step <= dimension.high - dimension.low
    if not (bounds_fit and step_fits):
        raise UserError("low must be below high, and above 0 for log; a step must fit between them.")
    if dimension.log and dimension.step and not (dimension.is_whole and dimension.step == 1):
        raise UserError("a log range takes no step. Leave out one of the two.")


def _sample_values(dimension: Range | Choice) -> list[Any]:
    """Values to try on the setting: every option, or a range's ends and one value between them."""
    if isinstance(dimension, Choice):
        return list(dimension.options)
    if dimension.step:
        step = dimension.step
    elif dimension.is_whole:
        step = 1
    else:
        step = (dimension.high - dimension.low) / math.pi  # never whole, so a setting that must be whole refuses it
    return [dimension.low, dimension.high, dimension.low + step]


def _checked(key: str, dimension: Range | Choice, config: RunConfig) -> Range | Choice:
    """The dimension, if the setting may vary and takes its values. Options are read as the setting's own type."""
    if key.startswith(_PROTOCOL_GROUPS):
        raise UserError("trials could not be compared if it varied. Fix it with --set.")
    if key == "seed":
        raise UserError("the luckiest seed is no better method. Repeat a run with `harness suite --seeds`.")
    if key in config.given:
        raise UserError("it is also given a fixed value. Leave out one of the two.")
    if isinstance(dimension, Range):
        _check_range(dimension)
    values = [config.with_values({key: value}).all_values()[key] for value in _sample_values(dimension)]
    if isinstance(dimension, Range):
        return dimension
    distinct = {json.dumps(value): value for value in values}
    return Choice(*distinct.values())


def _keys_without_effect(space: Space, config: RunConfig) -> set[str]:
    """The keys of the space that a trial would not use, whatever value any one key takes."""
    first_values = {key: _sample_values(dimension)[0] for key, dimension in space.items()}
    unused = set(space)
    for key, dimension in space.items():
        for value in _sample_values(dimension):
            unused.intersection_update(config.with_values(first_values | {key: value}).unused())
    return unused
