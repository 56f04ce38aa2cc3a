"""What MLflow is given so that its pages answer "which run is best?". The pages themselves are opened in
tests/integration/test_mlflow_server.py."""

import json
import shlex

import pytest

import harness as api
from harness.errors import UserError
from harness.records.mlflow_description import command_of
from harness.records.mlflow_values import benchmark_key, benchmark_title
from harness.tracking import DESCRIPTION_TAG, Tracker
from tests.builders import logged_runs, make_run
from tests.running.retrievers import SPY


def views_of(tracker):
    """By name, the ids of the runs that each saved view shows."""
    tags = tracker.client.get_experiment(tracker.experiment_id).tags
    views = [json.loads(value) for key, value in tags.items() if key.startswith("mlflow.sharedViewState.")]
    return {view["name"]: set(logged_runs(tracker, json.loads(view["state"])["searchFilter"])) for view in views}


def test_runs_share_a_view_only_if_their_scores_can_be_compared(tracked_workspace):
    tracker = Tracker(tracked_workspace)
    setups = [{}, {"k1": 3}, {"data": "demo"}, {"evaluation__metric": "mrr"}, {"evaluation__queries": "validation"}]
    ids = []
    for setup in setups:
        make_run(tracked_workspace, "bm25", **setup).execute(observer=tracker)
        ids.append(tracker.run_id)
    views = views_of(tracker)
    assert views.pop("All benchmarks") == set(ids)
    assert sorted(map(sorted, views.values())) == sorted([sorted(ids[:2]), *([each] for each in ids[2:])])
    runs = logged_runs(tracker)
    assert [runs[each].data.tags["metric"] for each in ids[2:4]] == ["R-precision", "MRR"]
    assert runs[ids[1]].info.run_name.startswith("bm25 k1=3.0 · demo-24")


def test_the_depth_sets_runs_apart_only_where_it_can_change_the_metric(workspace):
    deep = make_run(workspace, "title_match", split__sessions=1, evaluation__depth=30).execute()
    shallow = deep.model_copy(update={"depth": 10})  # with the same `data` object
    for metric, is_comparable in {"map": False, "mrr": False, "recall@5": False, "mrr@10": True, "Rprec": True}.items():
        deep.data.metric = metric
        assert (benchmark_key(deep) == benchmark_key(shallow)) == is_comparable
        assert ("depth 30" not in benchmark_title(deep)) == is_comparable


def test_a_run_of_the_first_release_gets_its_view_and_keeps_its_name(tracked_workspace):
    tracker = Tracker(tracked_workspace)
    make_run(tracked_workspace, "bm25").execute(observer=tracker)
    for tag in ("benchmark", "harness.benchmark"):
        tracker.client.delete_tag(tracker.run_id, tag)
    tracker.client.update_run(tracker.run_id, name="my own name")
    *_, view = tracker.save_all_views()
    assert views_of(tracker)[view.name] == {tracker.run_id}
    assert tracker.client.get_run(tracker.run_id).info.run_name == "my own name"


def test_the_command_in_a_description_gives_the_same_run(harness, tracked_workspace):
    choices = ["--data", "demo-24", "--seed", 2, "--set", "b=0.1", "--metric", "mrr", "--metric", "map"]
    first = harness("run", "--method", "bm25", *choices, "--label", "it's $(mine)", "--json").json
    tracker = Tracker(tracked_workspace)
    command, _, matrix = tracker.client.get_run(first["mlflow_run_id"]).data.tags[DESCRIPTION_TAG].partition("\n\n")
    assert harness(*shlex.split(command)[1:], "--json").json == first
    assert command.strip() == command_of(api.load_run(first["run_dir"]).record)
    assert f"| 4 | {first['matrix'][4][0]:.2f} |" in matrix
    assert first["mlflow_url"].startswith("http://127.0.0.1:5000/#/experiments/")


def test_a_description_that_the_user_wrote_stays(tracked_workspace):
    run, tracker = make_run(tracked_workspace, "bm25"), Tracker(tracked_workspace)
    run.execute(observer=tracker)
    tracker.client.set_tag(tracker.run_id, DESCRIPTION_TAG, "mine")
    run.execute(observer=tracker, label="renamed")
    assert tracker.client.get_run(tracker.run_id).data.tags[DESCRIPTION_TAG] == "mine"


def test_a_curve_arrives_while_its_session_trains_and_is_not_doubled_at_its_end(tracked_workspace, monkeypatch):
    monkeypatch.setattr("harness.running.live_curves.SECONDS_BETWEEN_UPDATES", 0)
    tracker = Tracker(tracked_workspace)
    seen = []

    def observe(record, folder):
        tracker(record, folder)
        points = tracker.client.get_metric_history(tracker.run_id, "curves/session_1/loss")
        seen.append((len(record.sessions), len(points)))

    record = make_run(tracked_workspace, SPY).execute(observer=observe)
    assert (1, 1) in seen
    assert (seen[-1], record.curves_so_far) == ((5, 1), {})


def test_a_suites_runs_stand_together_beside_its_report(harness, tracked_workspace, tmp_path):
    (tmp_path / "own.yaml").write_text("standard: false\ntables: {main: {rows: [title_match, bm25]}}")
    (tmp_path / "pair.yaml").write_text("data: demo-24\nruns: [bm25, title_match]\nreport: {file: own.yaml}")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "private.txt").write_text("not of the report")
    harness("run", "--method", "bm25", "--data", "demo-24", "--set", "k1=3")
    for _ in range(2):
        result = harness("suite", tmp_path / "pair.yaml", "--out", tmp_path / "out", "--json").json
    tracker = Tracker(tracked_workspace)
    [shown] = [ids for name, ids in views_of(tracker).items() if name.startswith("suite pair")]
    [own] = shown - {run["mlflow_run_id"] for run in result["runs"]}
    assert (len(shown), len(logged_runs(tracker))) == (3, 4)
    artifacts = {
        item.path for folder in ("report", "report/tables") for item in tracker.client.list_artifacts(own, folder)
    }
    assert artifacts >= {"report/report.html", "report/tables/main.tex"}
    assert "report/private.txt" not in artifacts


def test_a_suites_report_file_is_checked_before_anything_runs(tracked_workspace):
    with pytest.raises(UserError, match="Did you mean tables"):
        api.suite(["bm25"], report_file={"tabels": {}}, workspace=tracked_workspace.root)
    assert not tracked_workspace.runs.exists()
