"""Packs the runs of results/ that the package ships. It also erases the hits' scores from their records."""

import bz2
from pathlib import Path

import numpy as np

from harness._support.storage import empty_folder
from harness.data.benchmarks.built_in import benchmark_names
from harness.exchange import published
from harness.records.frames import NO_SCORE, read_table, write_table
from harness.records.record import RunRecord

RUNS = Path(__file__).parents[1] / "results" / "runs"

_BASELINE_ABLATIONS = {("fusion", "with_dpr")}  # so strong that no comparison should lack them


def _on_named_benchmarks() -> list[Path]:
    folders = sorted(RUNS.iterdir())
    return [folder for folder in folders if RunRecord.read(folder).data.name in benchmark_names()]


def packed_runs() -> dict[Path, bytes]:
    """By file, what the package ships: the runs on named benchmarks that change no setting.

    To keep the wheel small, only each method's first seed has its rankings.
    """
    contents = {}
    for folder in _on_named_benchmarks():
        record = RunRecord.read(folder)
        if record.changed.keys() <= {"seed"}:
            is_main_row = record.ablation is None or (record.method, record.ablation) in _BASELINE_ABLATIONS
            content = published.packed(folder, with_rankings=is_main_row and record.settings["seed"] == 0)
            contents[published.FOLDER / f"{folder.name}{published.SUFFIX}"] = content
    return contents


def _drop_hit_scores(folder: Path) -> None:
    """They are four fifths of a record. Only drift needs them, and that is stored under each recorded metric."""
    rankings = read_table(folder, "rankings")
    if not any(NO_SCORE in scores for scores in rankings["scores"]):
        rankings["scores"] = [np.full(len(scores), NO_SCORE) for scores in rankings["scores"]]
        write_table(folder, "rankings", rankings)


def pack_runs() -> None:
    for folder in _on_named_benchmarks():
        _drop_hit_scores(folder)
    empty_folder(published.FOLDER)
    for file, content in packed_runs().items():
        file.write_bytes(bz2.compress(content))
