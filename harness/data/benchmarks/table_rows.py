"""Writes out the lines of JSON in which a named benchmark's rules hand it to a reader."""

from collections.abc import Iterable
from pathlib import Path

import orjson


def write_table(path: Path, rows: Iterable[object]) -> None:
    """Write dataclasses or dictionaries as lines of JSON. Their fields are the table's columns."""
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
