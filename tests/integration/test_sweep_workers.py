"""Sweeps on real processes and a real PostgreSQL."""

import os
import pwd
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

import psutil
import pytest

from harness.tracking import TRIAL_TAG, Tracker
from harness.workspace import Workspace
from tests.builders import logged_runs
from tests.processes import HARNESS, call, free_port, program, result_of, serving, started, succeed, wait_until
from tests.sweeps.toys import DIAL, learned

pytestmark = pytest.mark.integration


@pytest.fixture
def postgresql():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb, port, folder = Path(debian[-1] if debian else program("initdb")), free_port(), tempfile.mkdtemp()
    owner = {"cwd": folder}
    if os.geteuid() == 0:  # it refuses to run as root
        shutil.chown(folder, "nobody")
        owner |= {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid}
    address = ["-h", "127.0.0.1", "-p", port]
    succeed(initdb, "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync", **owner)
    with serving([initdb.with_name("postgres"), "-D", folder, "-k", folder, *address], port, **owner):
        wait_until(lambda: call(initdb.with_name("pg_isready"), "-U", "tester", *address).returncode == 0)
        yield f"postgresql://tester@127.0.0.1:{port}/postgres"
    shutil.rmtree(folder, ignore_errors=True)


def sweep(folder, trials, *flags):
    settings = ["--set", "split.sessions=3", "--set", f"notes={folder}", "--workspace", folder / "workspace"]
    return started(*HARNESS, "sweep", "--method", DIAL, "--trials", trials, *settings, *flags, "--json")


def assert_one_mlflow_run_each(result, folder):
    runs = logged_runs(Tracker(Workspace.at(folder / "workspace")))
    assert runs.pop(result["mlflow_run_id"]).info.status == "FINISHED"
    assert {run.data.tags["mlflow.parentRunId"] for run in runs.values()} == {result["mlflow_run_id"]}
    logged = sorted((int(run.data.tags[TRIAL_TAG]), float(run.data.params["quality"])) for run in runs.values())
    assert logged == [(trial["number"], trial["settings"]["quality"]) for trial in result["trials"]]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_four_workers_on_a_fresh_workspace_finish_exactly_n_trials(database, tmp_path, request):
    storage = ["--storage", request.getfixturevalue(database)] if database == "postgresql" else []
    with sweep(tmp_path, 9, "--workers", 4, *storage) as process:
        result = result_of(process)
    assert len(result["trials"]) == 9 and {trial["fate"] for trial in result["trials"]} <= {"complete", "pruned"}
    assert len(learned(tmp_path, 0)) == 1
    assert len({each.process for each in learned(tmp_path)}) >= 4
    assert (tmp_path / "workspace" / "optuna.db").exists() == (database == "sqlite")
    assert_one_mlflow_run_each(result, tmp_path)


def test_two_commands_share_one_study(tmp_path, postgresql):
    with sweep(tmp_path, 7, "--storage", postgresql) as one, sweep(tmp_path, 7, "--storage", postgresql) as other:
        results = [result_of(one), result_of(other)]
    result = min(results, key=lambda each: [trial["fate"] for trial in each["trials"]].count("running"))
    assert len({trial["settings"]["quality"] for trial in result["trials"]}) == len(result["trials"]) == 7
    assert_one_mlflow_run_each(result, tmp_path)


def test_a_worker_killed_inside_a_shared_stage_loses_nothing_and_leaves_no_lock(tmp_path):
    (tmp_path / "die-0").touch()
    with sweep(tmp_path, 3, "--workers", 2, "--no-prune") as process:
        result = result_of(process)
    assert [trial["fate"] for trial in result["trials"]] == ["complete"] * 3
    assert len(learned(tmp_path, 0)) == 2
    assert_one_mlflow_run_each(result, tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_sweep_retries_the_trials_in_flight_once(stop, tmp_path):
    with sweep(tmp_path, 2, "--no-prune") as process:
        first = result_of(process)["trials"]
    (tmp_path / "hold-2").touch()
    with sweep(tmp_path, 6, "--no-prune", "--workers", 2) as process:
        wait_until(lambda: len(learned(tmp_path, 2)) == 4)
        workers = [psutil.Process(each.process) for each in learned(tmp_path)[-2:]]
        process.send_signal(stop)
        wait_until(lambda: all(not each.is_running() or each.status() == "zombie" for each in workers), 30)
        process.wait(60)
    (tmp_path / "hold-2").unlink()
    in_flight = sorted(each.quality for each in learned(tmp_path, 2)[len(first) :])
    with sweep(tmp_path, 6, "--no-prune") as process:
        result = result_of(process)
    qualities = [trial["settings"]["quality"] for trial in result["trials"]]
    assert [trial["fate"] for trial in result["trials"]] == ["complete"] * 6 and len(set(qualities)) == 6
    assert result["trials"][:2] == first and sorted(qualities[2:4]) == in_flight
    calls = [Counter(each.quality for each in learned(tmp_path, t)) for t in (1, 2)]
    assert [[counts[quality] for quality in qualities] for counts in calls] == [[1] * 6, [1, 1, 2, 2, 1, 1]]
    assert_one_mlflow_run_each(result, tmp_path)
