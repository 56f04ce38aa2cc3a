import json
import shutil
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from optuna.distributions import FloatDistribution, IntDistribution

from harness.config import resolve
from harness.data.benchmarks.demo.generate import write_demo
from harness.errors import UserError
from harness.registry import load_method, method_names
from harness.retriever import Context
from harness.scheduling.jobs import perform
from harness.spaces import Range
from harness.tracking import TRIAL_TAG, Tracker
from sweeps.parameters import _distribution
from sweeps.space import checked_space, default_space
from sweeps.sweep import Sweep, SweepOptions
from tests.builders import logged_runs
from tests.files import write_lines
from tests.sweeps.toys import DIAL, learned


@pytest.fixture
def sweep(harness, tmp_path):
    def call(trials, *flags, space=None, data="demo"):
        if space is not None:
            (tmp_path / "space.yaml").write_text(space)
            flags = [*flags, "--space", tmp_path / "space.yaml"]
        settings = ["--data", data, "--set", "split.sessions=3", "--set", f"notes={tmp_path}"]
        return harness("sweep", "--method", DIAL, "--trials", trials, *settings, *flags, "--json")

    return call


def fates(result):
    return [trial["fate"] for trial in result["trials"]]


@pytest.mark.integration
def test_a_sweep_shares_its_base_prunes_and_leaves_a_best_file_that_reproduces(sweep, harness, workspace, tmp_path):
    result = sweep(8, "--final").json
    assert set(fates(result)) == {"complete", "pruned"} and len(fates(result)) == 8
    assert [len(learned(tmp_path, t)) for t in range(3)] == [1, 8, fates(result).count("complete")]
    assert result["best"]["values"] == max(trial["values"] or [0] for trial in result["trials"])

    tracker = Tracker(workspace)
    children = logged_runs(tracker, f"tags.mlflow.parentRunId = '{result['mlflow_run_id']}'").values()
    statuses = {int(run.data.tags[TRIAL_TAG]): run.info.status for run in children}
    assert statuses == {n: "FINISHED" if fate == "complete" else "KILLED" for n, fate in enumerate(fates(result))}
    assert tracker.client.get_run(result["mlflow_run_id"]).data.metrics["best/ap"] == result["best"]["values"][0]
    names = {artifact.path for artifact in tracker.client.list_artifacts(result["mlflow_run_id"])}
    assert names >= {"best.yaml", "trials.csv", "history.png", "importance.pdf"}

    again = harness(
        "run", "--config", result["best_config"], "--set", "evaluation.queries=validation", "--force", "--json"
    )
    assert [again.json["ap"]] == result["best"]["values"]
    tested = harness("run", "--config", result["best_config"], "--json").json
    assert (tested["queries"], tested["run_dir"]) == ("test", result["final"]["run_dir"])


@pytest.mark.integration
def test_the_test_queries_change_no_trial(sweep, tmp_path):
    write_demo(tmp_path / "data")
    before = sweep(3, data=tmp_path / "data").json
    for file in (tmp_path / "data").glob("*-dev-*"):
        records = [json.loads(line) for line in file.read_text().splitlines()]
        write_lines(file, [record | {"output": records[0]["output"]} for record in records])
    after = sweep(3, data=tmp_path / "data").json
    assert after["study"] != before["study"] and after["trials"] == before["trials"]


@pytest.mark.integration
@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_resumed_sweep_draws_new_settings_up_to_its_total(sampler, sweep):
    first, second, third = (sweep(n, "--sampler", sampler, "--no-prune").json["trials"] for n in (3, 6, 6))
    assert second[:3] == first and third == second
    assert len({trial["settings"]["quality"] for trial in second}) == 6


@pytest.mark.integration
def test_faults_are_recorded_as_such_and_only_divergence_counts(sweep, workspace):
    result = sweep(3, "--sampler", "grid", space="fault: [memory, raises, dies, diverges, none]\ncount: [1]").json
    assert fates(result) == ["out of memory", "failed", "lost", "diverged", "complete"]
    assert "KeyError" in result["trials"][1]["message"]
    with sqlite3.connect(workspace.root / "optuna.db") as database:
        assert database.execute("select count(*) from trials").fetchone() == (6,)  # the one that died, twice


@pytest.mark.integration
def test_a_sweep_in_which_everything_fails_stops(sweep):
    outcome = sweep(2, "--set", "fault=raises")
    assert outcome.code == 2 and "10 trials in a row have failed" in outcome.err


@pytest.mark.integration
def test_several_objectives_give_a_pareto_front(sweep):
    space = "quality: {float: [0.2, 1], step: 0.4}\nCount: {int: [0, 1]}"
    result = sweep(9, "--sampler", "grid", "--objective", "bwt,ap:mrr", space=space).json
    assert [tuple(trial["settings"].values()) for trial in result["trials"]] == [
        (q, n) for q in (0.2, 0.6, 1) for n in (0, 1)
    ]
    points = [(-trial["values"][0], trial["values"][1]) for trial in result["trials"]]
    beaten = [
        any(other != own and min(o - w for o, w in zip(other, own, strict=True)) >= 0 for other in points)
        for own in points
    ]
    assert sorted(result["front"]) == [n for n, lost in enumerate(beaten) if not lost]
    files = {file.name for file in Path(result["sweep_dir"]).iterdir()}
    assert files >= {"pareto.png", *(f"pareto-{n}.yaml" for n in result["front"])}
    assert "evaluation" not in yaml.safe_load(Path(result["best_config"]).read_text())


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("qualty: {float: [0, 1]}", "qualty: Unknown setting 'qualty'. Did you mean quality"),
        ("quality: {float: [1, 0]}", "quality: low must be below high"),
        ("quality: {log: [0, 1]}", "quality: low must be below high, and above 0"),
        ("quality: {type: float, low: 0, high: 1}", "quality: cannot read"),
        ("quality: 0.5", "quality: cannot read"),
        ("count: {float: [0, 4]}", "count: The setting count cannot be 1.27"),
        ("count: {int: [0, 4.5]}", "count: expected two whole numbers"),
        ("fault: [none, nope]", "fault: The setting fault cannot be 'nope'"),
        ("split: {seed: [0, 1]}", "split.seed: trials could not be compared"),
        ("seed: [0, 1]", "seed: the luckiest seed is no better method"),
        ("notes: [a, b]", "notes: it is also given a fixed value"),
        ("spare: [1, 2]", "spare: it has no effect"),
        ("", "it names no setting"),
    ],
)
def test_a_mistake_in_a_space_is_named_before_anything_trains(space, message, sweep, workspace):
    outcome = sweep(2, space=space)
    assert outcome.code == 2 and f"space.yaml: {message}" in outcome.err
    assert not workspace.stages.exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--set", "evaluation.queries=test"], "never sees test queries"),
        (["--sampler", "grid"], "quality: a grid needs a finite set"),
        (["--objective", "fwt", "--set", "split.sessions=1"], "fwt is undefined"),
        (["--objective", "ap:recall@100"], "evaluation.depth"),
        (["--ablation", "half"], "no default search space"),
        (["--gpus", "1"], "Add --ray"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused(flags, message, sweep, workspace):
    assert message in sweep(2, *flags).err and not workspace.stages.exists()


def test_a_named_study_takes_no_trial_of_another_kind(sweep, tmp_path):
    assert sweep(1, "--study", "mine").code == 0
    assert "begun with other settings" in sweep(2, "--study", "mine", "--seed", "1").err
    assert "another workspace or storage" in sweep(2, "--study", "mine", "--storage", f"sqlite:///{tmp_path}/o.db").err


def test_mlflows_database_is_refused_untouched(sweep, workspace, tmp_path):
    database = workspace.root / "mlflow.db"
    before = database.read_bytes()
    (tmp_path / "copy.db").write_bytes(before)
    for path in (workspace.root / "locks" / ".." / "mlflow.db", tmp_path / "copy.db"):
        assert "cannot share a database" in sweep(1, "--storage", f"sqlite:///{path}").err
    assert database.read_bytes() == (tmp_path / "copy.db").read_bytes() == before


@pytest.mark.parametrize("method", [name for name in method_names() if name != "title_match"])
def test_every_default_space_fits_its_method_and_each_ablation_and_profile(method):
    for ablation in [None, *load_method(method).ablations]:
        for profile in ("laptop", "paper") if ablation != "published" else ():
            space = default_space(resolve(method, ablation=ablation, profile=profile))
            assert set() < space.keys() <= load_method(method).space.keys()


def test_a_range_with_whole_ends_keeps_a_step_that_is_not_whole():
    assert _distribution(Range(0, 3, step=1.5)) == FloatDistribution(0, 3, step=1.5)
    assert _distribution(Range(0, 4, step=2)) == IntDistribution(0, 4, step=2)


@pytest.mark.parametrize("wrong", [Range(0.9, 0.1), Range(0.0, 1.0, log=True), Range(0.1, 1.0, log=True, step=0.1)])
def test_a_range_from_python_is_checked_as_one_from_a_file(wrong):
    with pytest.raises(UserError, match=r"space: b: (low must be below high|a log range takes no step)"):
        checked_space({"b": wrong}, resolve("bm25"))


def test_a_worker_refuses_a_trial_whose_data_was_edited_during_the_sweep(workspace, tmp_path):
    data = tmp_path / "data"
    write_demo(data, 24)
    config = resolve("bm25", data=str(data), overrides={"split.sessions": 1})
    sweep = Sweep(config, SweepOptions({"k1": Range(0.5, 2.0)}), workspace, Context())
    jobs = []
    for _ in range(2):
        sweep._submit(sweep.study.claim(2), 1, SimpleNamespace(submit=jobs.append), "cpu")
    assert perform(jobs[0]).kind == "done"
    shutil.rmtree(data)
    write_demo(data, 30)
    assert "not as it was when the run was planned" in perform(jobs[1]).message
