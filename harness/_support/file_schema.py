"""What the YAML files of suites and reports share: mappings with known keys, and mistakes that name their place."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from harness._support.lines import read_text
from harness.errors import FileError, UserError, unknown

Place = Sequence[str | int]
"""The keys, and the positions in lists, that lead to a value."""


class Mistake(UserError):
    """A fault at one place of a file's content, or in one unknown `key` there."""

    def __init__(self, place: Place, problem: str, key: str | None = None) -> None:
        super().__init__(place, problem, key)
        self.place = place
        self.problem = problem
        self.key = key

    @classmethod
    def first_of(cls, error: ValidationError) -> "Mistake":
        fault = error.errors()[0]
        place = [part for part in fault["loc"] if part != "[key]"]  # by which Pydantic blames a key
        cause = fault["msg"].removeprefix("Value error, ")
        key = getattr(fault.get("ctx", {}).get("error"), "key", None)
        return cls(place, cause if cause.endswith((".", "?")) else f"{cause}.", key)

    def __str__(self) -> str:
        keys = [str(part + 1) if isinstance(part, int) else part for part in self.place]
        return f"{'.'.join(keys)}: {self.problem}" if keys else self.problem

    def in_file(self, path: Path) -> FileError:
        place = [*self.place, self.key] if self.key else self.place
        return FileError(path, _line_of(place, path), str(self))


class _UnknownKeyError(ValueError):
    def __init__(self, key: str, known: Iterable[str]) -> None:
        super().__init__(str(unknown("key", key, known)))
        self.key = key


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """A user's error within the block is a mistake at this place."""
    try:
        yield
    except Mistake as error:
        raise Mistake([*place, *error.place], error.problem) from error
    except FileError:
        raise  # it is about another file
    except UserError as error:
        raise Mistake(place, str(error)) from error


class FileSection(BaseModel):
    """A mapping of a file, whose keys may be in any letter case."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        keyed = {normal_key(key): item for key, item in value.items() if item is not None}
        for key in keyed:
            if key not in cls.model_fields:
                raise _UnknownKeyError(key, cls.model_fields)
        return keyed


def normal_key(key: str) -> str:
    """Users may write a key in any letter case, and with hyphens."""
    return key.strip().lower().replace("-", "_")


def as_list(value: Any) -> Any:
    """`0,1,2` means the same as `[0, 1, 2]`, and `0` as `[0]`."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return [value] if isinstance(value, int) else value


def _line_of(place: Place, path: Path) -> int | None:
    """The line of the deepest part of the place that the file spells out."""
    node = yaml.compose(read_text(path), yaml.BaseLoader)
    line = None
    for part in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.start_mark.line + 1
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if normal_key(str(key.value)) == normal_key(str(part)):
                    node = value
                    line = key.start_mark.line + 1
    return line


@contextmanager
def as_value_error() -> Iterator[None]:
    """Around a validator's work, or as its decorator: pydantic adds the key's place only to a `ValueError`."""
    try:
        yield
    except UserError as error:
        raise ValueError(str(error)) from error
