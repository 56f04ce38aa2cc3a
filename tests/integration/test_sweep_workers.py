"""Sweeps on real processes and a real PostgreSQL."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from harness.tracking import TRIAL_TAG, Tracker
from harness.workspace import Workspace
from tests.integration.conftest import free_port, program, result_of, serving, started, wait_until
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
    subprocess.run(
        [initdb, "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-sync"], check=True, **owner
    )
    with serving(
        [initdb.with_name("postgres"), "-D", folder, "-p", port, "-h", "127.0.0.1", "-k", folder], port, **owner
    ):
        ready = [initdb.with_name("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "tester"]
        wait_until(lambda: subprocess.run(ready).returncode == 0)
        yield f"postgresql://tester@127.0.0.1:{port}/postgres"
    shutil.rmtree(folder, ignore_errors=True)


def sweep(folder, trials, *flags):
    settings = ["--set", "split.sessions=3", "--set", f"notes={folder}", "--workspace", folder / "workspace"]
    return started("sweep", "--method", DIAL, "--trials", trials, *settings, *flags, "--json")


def assert_one_mlflow_run_each(result, folder):
    tracker = Tracker(Workspace.at(folder / "workspace"))
    runs = {run.info.run_id: run for run in tracker.client.search_runs([tracker.experiment_id])}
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
    assert [session for session, *_ in learned(tmp_path)].count(0) == 1
    assert len({process for *_, process in learned(tmp_path)}) >= 4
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
    assert [session for session, *_ in learned(tmp_path)].count(0) == 2
    assert_one_mlflow_run_each(result, tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_sweep_retries_the_trials_in_flight_once(stop, tmp_path):
    with sweep(tmp_path, 2, "--no-prune") as process:
        first = result_of(process)["trials"]
    (tmp_path / "hold-2").touch()
    with sweep(tmp_path, 6, "--no-prune", "--workers", 2) as process:
        wait_until(lambda: [session for session, *_ in learned(tmp_path)].count(2) == 4)
        workers = [psutil.Process(number) for *_, number in learned(tmp_path)[-2:]]
        process.send_signal(stop)
        wait_until(lambda: all(not each.is_running() or each.status() == "zombie" for each in workers), 30)
        process.wait(60)
    (tmp_path / "hold-2").unlink()
    in_flight = sorted(
        quality
        for session, quality, _ in learned(tmp_path)
        if session == 2 and quality not in [t["settings"]["quality"] for t in first]
    )
    with sweep(tmp_path, 6, "--no-prune") as process:
        result = result_of(process)
    qualities = [trial["settings"]["quality"] for trial in result["trials"]]
    assert [trial["fate"] for trial in result["trials"]] == ["complete"] * 6 and len(set(qualities)) == 6
    assert result["trials"][:2] == first and sorted(qualities[2:4]) == in_flight
    calls = [(session, quality) for session, quality, _ in learned(tmp_path)]
    assert [[calls.count((t, quality)) for quality in qualities] for t in (1, 2)] == [[1] * 6, [1, 1, 2, 2, 1, 1]]
    assert_one_mlflow_run_each(result, tmp_path)
