import json
from urllib.parse import quote

import pytest

from harness.tracking import QUIET_ENVIRONMENT, connect
from tests.processes import HARNESS, call, free_port, json_of, serving, succeed

pytestmark = pytest.mark.integration


def test_two_runs_are_compared_in_the_ui(tracked_workspace, tab):
    place, port = ("--workspace", tracked_workspace.root), free_port()
    runs = [json_of(*HARNESS, "run", "--method", name, *place) for name in ("bm25", "title_match")]
    with serving([*HARNESS, "ui", "--port", port, *place], port) as site:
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
    outcome = succeed(*HARNESS, "run", "--method", "bm25", "--json", *place, **uri)
    result = json.loads(outcome.stdout)
    assert (result["mlflow_run_id"], "harness sync" in outcome.stderr) == (None, True)
    assert call(*HARNESS, "sync", *place, **uri).returncode == 1

    server = [*HARNESS, "ui", "--port", port, "--workspace", tracked_workspace.root]
    with serving(server, port, **QUIET_ENVIRONMENT) as site:
        uri["MLFLOW_EXPERIMENT_NAME"] = "shared"
        assert succeed(*HARNESS, "sync", *place, **uri).stdout == succeed(*HARNESS, "sync", *place, **uri).stdout
        client = connect(site)
        [logged] = client.search_runs([client.get_experiment_by_name("shared").experiment_id])
        assert [point.value for point in client.get_metric_history(logged.info.run_id, "vp")] == result["vp"]
        assert [used.dataset.name for used in logged.inputs.dataset_inputs] == ["demo"]
        elsewhere = ("--workspace", tmp_path / "elsewhere", "--out", tmp_path / "report")
        assert (
            f"{result['ap']:.2f}"
            in succeed(*HARNESS, "report", "--mlflow", site, "--experiment", "shared", *elsewhere).stdout
        )
