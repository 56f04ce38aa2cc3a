"""The folder of exchanged rankings: `session-<t>/<dataset>-guess.jsonl` or `session-<t>/<dataset>.run`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from harness._support.storage import replacing, write_json
from harness.settings import Settings, leaves

FORMAT_VERSION = 1
DESCRIPTION = "benchmark.json"
KILT_SUFFIX = "-guess.jsonl"
TREC_SUFFIX = ".run"
RANKING_SUFFIXES = {"kilt": KILT_SUFFIX, "trec": TREC_SUFFIX}
GOLD_SUFFIXES = {"kilt": "-gold.jsonl", "trec": ".qrels"}


class Description(BaseModel):
    """Which data and split a folder's files refer to, so that they cannot be scored against another.

    `settings` has defaults too, since on import the benchmark's own setting takes the place of one that is left out.
    `escaped_ids` has the id behind each field that is not the id itself. The first release did not write it.
    """

    format_version: int = FORMAT_VERSION
    data: str
    digest: str
    settings: dict[str, Any]
    search_mode: str = "exact"
    escaped_ids: dict[str, str] | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, self.model_dump())


def recorded_settings(settings: Settings, prefix: str = "") -> dict[str, Any]:
    """The settings by dotted key. One that was added after the first release is left out while at its default."""
    return {leaf.key: leaf.value for leaf in leaves(settings, prefix) if leaf.recorded}


def session_folder(folder: Path, session: int) -> Path:
    return folder / f"session-{session}"


def write_text_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)


def write_records(path: Path, records: Iterable[object]) -> None:
    """Write one JSON value a line."""
    write_text_lines(path, map(json.dumps, records))
