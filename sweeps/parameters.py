"""A search space as Optuna's parameters, and a trial's parameters as settings again."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from harness.errors import UserError
from harness.spaces import Choice, Range, Space


def _label(option: Any) -> Any:
    """Optuna stores only plain values."""
    return json.dumps(option) if isinstance(option, list) else option


def distributions(space: Space) -> dict[str, BaseDistribution]:
    def of(each: Range | Choice) -> BaseDistribution:
        if isinstance(each, Choice):
            return CategoricalDistribution([_label(option) for option in each.options])
        if each.is_whole:
            return IntDistribution(int(each.low), int(each.high), each.log, int(each.step or 1))
        return FloatDistribution(each.low, each.high, each.log, each.step)

    return {key: of(dimension) for key, dimension in space.items()}


def settings_of(parameters: dict[str, Any], space: Space) -> dict[str, Any]:
    """A trial's parameters as the values of settings."""
    options = {key: each.options for key, each in space.items() if isinstance(each, Choice)}
    return {
        key: next(option for option in options[key] if _label(option) == value) if key in options else value
        for key, value in parameters.items()
    }


def grid(space: Space) -> Iterator[dict[str, Any]]:
    """Every combination, as Optuna's parameters."""
    axes = []
    for key, each in space.items():
        if isinstance(each, Choice):
            axes.append([_label(option) for option in each.options])
        elif step := each.step or int(each.is_whole):
            count = math.floor((each.high - each.low) / step + 1e-9) + 1
            axes.append([round(each.low + index * step, 12) for index in range(count)])
        else:
            raise UserError(f"{key}: a grid needs a finite set of values. Give a --space with a step or a choice.")
    return (dict(zip(space, point, strict=True)) for point in product(*axes))
