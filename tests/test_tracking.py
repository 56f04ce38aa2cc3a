import pytest

from harness.tracking import Tracker, metric_key
from harness.workspace import Workspace
from tests.builders import logged_runs, make_run
from tests.doubles import Listener
from tests.running.retrievers import SPY


def history(tracker, key):
    return [(point.step, point.value) for point in tracker.client.get_metric_history(tracker.run_id, key)]


def test_a_run_arrives_with_settings_tags_metrics_curves_and_tables(tracked_workspace):
    tracker = Tracker(tracked_workspace)
    record = make_run(tracked_workspace, SPY, "demo", seed=3).execute(observer=tracker, label="it's <mine>")
    logged = tracker.client.get_run(tracker.run_id)
    assert (logged.info.status, logged.info.run_name) == ("FINISHED", "it's <mine> · demo · seed 3 · synthetic")
    assert logged.data.tags.items() >= {"method": SPY, "ablation": "none", "data": "demo", "seed": "3"}.items()
    assert logged.data.params["split.base_share"] == "0.6"
    assert history(tracker, "vp") == list(enumerate(record.summary().vp))
    assert history(tracker, "vp_metric/recall_at_10") == list(enumerate(record.summary("recall@10").vp))
    assert history(tracker, "cost/train_seconds")[2] == (2, record.sessions[2].cost.train_seconds)
    assert history(tracker, "curves/session_1/loss") == [(1, 0.5)]
    assert logged.data.metrics["bwt"] == record.summary().bwt
    artifacts = {item.path for item in tracker.client.list_artifacts(tracker.run_id, "record")}
    assert artifacts >= {"record/run.json", "record/matrix.csv", "record/scores.parquet"}


def test_a_resumed_run_and_a_repeated_upload_add_no_point(tracked_workspace, monkeypatch):
    run = make_run(tracked_workspace, SPY, "demo")
    first, second = Tracker(tracked_workspace), Tracker(tracked_workspace)
    monkeypatch.setenv("SPY_FAILS_IN", "2")
    with pytest.raises(RuntimeError):
        run.execute(observer=first)
    assert first.client.get_run(first.run_id).info.status == "FAILED"
    monkeypatch.delenv("SPY_FAILS_IN")
    first.client.delete_tag(first.run_id, "harness.sessions")  # as if killed between the points and their receipt
    run.execute(observer=second)
    run.execute(observer=second, label="renamed")
    assert second.run_id == first.run_id
    assert [step for step, _ in history(second, "vp")] == [0, 1, 2, 3, 4]
    assert len(history(second, "ap")) == 1
    assert second.client.get_run(second.run_id).info.run_name.startswith("renamed")


def test_a_forced_run_takes_the_place_of_the_old_one(tracked_workspace):
    run, tracker = make_run(tracked_workspace, SPY), Tracker(tracked_workspace)
    run.execute(observer=tracker)
    old = tracker.run_id
    run.execute(observer=tracker, force=True)
    assert list(logged_runs(tracker)) == [tracker.run_id]
    assert tracker.client.get_run(old).info.lifecycle_stage == "deleted"


def test_a_tracker_that_fails_leaves_the_results_for_later(tracked_workspace, monkeypatch):
    listener, run = Listener(), make_run(tracked_workspace, SPY, "demo")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "no-such-scheme://tracker")
    broken = Tracker(tracked_workspace, listener)
    record = run.execute(observer=broken)
    assert (record.status, broken.run_id) == ("finished", None)
    assert "harness sync" in listener.notices[0]
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    tracker = Tracker(tracked_workspace)
    tracker(record, run.folder)
    assert history(tracker, "vp") == list(enumerate(record.summary().vp))


def test_a_workspace_with_odd_signs_in_its_path_holds_the_database(tmp_path):
    workspace = Workspace.at(tmp_path / "50%25 a?b #é")
    tracker, run = Tracker(workspace), make_run(workspace, SPY)
    tracker.upload(run.execute(), run.folder)
    assert [path.name for path in tmp_path.iterdir()] == [workspace.root.name]
    assert (workspace.root / "mlflow.db").stat().st_size > 0
    assert list(tracker.artifact_folder.rglob("run.json"))


def test_any_name_becomes_a_key_that_mlflow_takes():
    assert metric_key("vp/../a b/recall@10+") == "vp/_/a_b/recall_at_10p"
