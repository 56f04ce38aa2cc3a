import json
import os
import sys
from urllib.parse import quote

import pytest

from harness.tracking import QUIET_ENVIRONMENT, connect
from tests.builders import python
from tests.integration.conftest import free_port, serving

pytestmark = pytest.mark.integration


def harness(*arguments, **environment):
    outcome = python("-m", "harness", *arguments, **environment)
    assert outcome.returncode == 0, outcome.stderr
    return outcome


def test_two_runs_are_compared_in_the_ui(tracked_workspace, tab):
    place, port = ("--workspace", tracked_workspace.root), free_port()
    runs = [json.loads(harness("run", "--method", name, "--json", *place).stdout) for name in ("bm25", "title_match")]
    with serving([sys.executable, "-m", "harness", "ui", "--port", port, *place], port) as site:
        tab.goto(f"{site}/#/experiments/1/runs")
        for name in ("bm25", "title_match"):
            tab.get_by_text(f"{name} · demo · seed 0 · synthetic").first.wait_for()
        ids = quote(json.dumps([run["mlflow_run_id"] for run in runs]))
        tab.goto(f"{site}/#/compare-runs?runs={ids}&experiments={quote(json.dumps(['1']))}")
        tab.get_by_text("Comparing 2 Runs").wait_for()
        for run in runs:
            tab.get_by_text(f"{run['ap']:.2f}".rstrip("0"), exact=True).first.wait_for()
        figure = tab.request.get(f"{site}/get-artifact?run_id={runs[0]['mlflow_run_id']}&path=matrix.png")
        assert figure.body().startswith(b"\x89PNG")


def test_a_run_outlives_a_server_that_is_down_is_synced_once_and_is_reported_on_elsewhere(tracked_workspace, tmp_path):
    port, place = free_port(), ("--workspace", tmp_path / "laptop")
    uri = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    outcome = harness("run", "--method", "bm25", "--json", *place, **uri)
    result = json.loads(outcome.stdout)
    assert (result["mlflow_run_id"], "harness sync" in outcome.stderr) == (None, True)
    assert python("-m", "harness", "sync", *place, **uri).returncode == 1

    server = [sys.executable, "-m", "harness", "ui", "--port", port, "--workspace", tracked_workspace.root]
    with serving(server, port, env=os.environ | QUIET_ENVIRONMENT) as site:
        uri["MLFLOW_EXPERIMENT_NAME"] = "shared"
        assert harness("sync", *place, **uri).stdout == harness("sync", *place, **uri).stdout
        client = connect(site)
        [logged] = client.search_runs([client.get_experiment_by_name("shared").experiment_id])
        assert [point.value for point in client.get_metric_history(logged.info.run_id, "vp")] == result["vp"]
        assert [used.dataset.name for used in logged.inputs.dataset_inputs] == ["demo"]
        elsewhere = ("--workspace", tmp_path / "elsewhere", "--out", tmp_path / "report")
        assert f"{result['ap']:.2f}" in harness("report", "--mlflow", site, "--experiment", "shared", *elsewhere).stdout
