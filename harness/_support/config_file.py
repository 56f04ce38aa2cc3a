"""Settings as users write them: in YAML (or JSON) files, and as `key=value`.

Values stay text until a setting's own type reads them, so that `1e-4` is a number, `no` can be a name and
`007` keeps its zeros.
"""

from pathlib import Path
from typing import Any

import yaml

from harness._support.lines import read_text
from harness.errors import FileError, UserError
from harness.settings import flatten

_NULLS = ("", "~", "null", "Null", "NULL")
_MAX_NODES = 100_000


class _Converter:
    """Turns YAML's nodes into text, lists and dicts."""

    def __init__(self) -> None:
        self._nodes = 0

    def plain(self, node: yaml.Node | None) -> Any:
        if node is None:
            return None
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise yaml.MarkedYAMLError(problem="its aliases expand too far", problem_mark=node.start_mark)
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in _NULLS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            name = str(self.plain(key)).strip()
            if name.lower() in map(str.lower, mapping):
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            mapping[name] = self.plain(value)
        return mapping


def _parse(text: str) -> Any:
    try:
        return _Converter().plain(yaml.compose(text, yaml.BaseLoader))
    except RecursionError as error:
        raise yaml.YAMLError("it is nested too deeply") from error


def read_mapping(path: Path) -> dict[str, Any]:
    """A YAML file's top-level mapping, with its keys in lower case."""
    try:
        content = _parse(read_text(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise FileError(path, line, f"not valid YAML ({error.problem}). Mend the file.") from error
    except yaml.YAMLError as error:
        raise FileError(path, None, f"not valid YAML ({error}). Mend the file.") from error
    if not isinstance(content, dict | None):
        raise FileError(path, 1, "expected lines of `key: value`. Mend the file.")
    return {key.lower(): value for key, value in (content or {}).items()}


def read_config_file(path: Path) -> dict[str, Any]:
    """A config file's values by dotted key."""
    values: dict[str, Any] = {}
    for group, content in read_mapping(path).items():
        for key, value in flatten({group: content}).items():
            if key in values:
                raise FileError(path, None, f"{key} is given twice. Keep one.")
            values[key] = value
    return values


def parse_assignment(assignment: str) -> tuple[str, Any]:
    """The key and the value of one `--set key=value`."""
    key, equals, value = (part.strip() for part in assignment.partition("="))
    if not (key and equals):
        raise UserError(f"Cannot read --set {assignment!r}. Write key=value, such as --set split.sessions=3.")
    if not value.startswith("["):
        return key, None if value in _NULLS else value
    try:
        return key, _parse(value)
    except yaml.YAMLError as error:
        raise UserError(f"Cannot read the list in --set {assignment!r}. Write it as [1,2,3].") from error
