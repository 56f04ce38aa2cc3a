"""What `--dry-run` foretells for each finished run of the workspace, against what that run cost.

The runs must have been made on this machine, with as many threads.
"""

import json
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from functools import partial
from pathlib import Path

from benchmarks.timing import print_machine, timed
from harness.cli.output import print_table
from harness.records.extracts import CONFIG
from harness.records.finding import run_folders
from harness.records.record import RunRecord
from harness.running.estimate import Estimate
from harness.workspace import Workspace


def probed(folder: Path, workspace: Workspace) -> Estimate | None:
    """In a fresh process, for its peak memory, and in a workspace that has the data and no stage."""
    with tempfile.TemporaryDirectory() as scratch:
        Workspace.at(scratch).data.symlink_to(workspace.data)
        options = ["--config", str(folder / CONFIG), "--workspace", scratch, "--dry-run", "--json"]
        printed = subprocess.check_output([sys.executable, "-m", "harness", "run", *options])
    estimate = json.loads(printed)["estimate"]
    return Estimate(**estimate) if estimate else None


def ratios(estimate: Estimate | None, record: RunRecord) -> list[str]:
    """Of the time and of the memory."""
    if estimate is None:
        return ["the probe gave up", ""]
    seconds = sum(cost.train_seconds + cost.search_seconds for cost in record.costs)
    memory_bytes = max(cost.peak_memory_bytes for cost in record.costs)
    return [f"{estimate.seconds / seconds:.2f}x", f"{estimate.memory_bytes / memory_bytes:.2f}x"]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help="their ids; by default all")
    parser.add_argument("--workspace")
    arguments = parser.parse_args()
    workspace = Workspace.at(arguments.workspace)
    rows = []
    for folder in [workspace.runs / run for run in arguments.runs] or run_folders(workspace):
        record = RunRecord.read(folder)
        if record.status == "finished" and record.costs:
            estimate, seconds = timed(partial(probed, folder, workspace))
            rows.append([record.name, record.data.name, f"{seconds:.0f}", *ratios(estimate, record)])
    if not rows:
        parser.error("the workspace has no finished run to compare with")
    print_table("The estimate, as a multiple of the cost", ["Run", "Data", "Probe's seconds", "Time", "Memory"], rows)
    print_machine()


if __name__ == "__main__":
    main()
