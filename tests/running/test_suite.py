import json
import sys
from pathlib import Path
from typing import ClassVar

import pytest

import harness as api
from baselines.fusion import Fusion
from harness._support.plugins import load_reference
from harness.retriever import Context
from harness.scheduling.executors import worker_environment
from harness.scheduling.jobs import RunJob, perform
from harness.scheduling.suite import plan_suite
from harness.scheduling.suite_file import read_suite, suite_of
from harness.tracking import Tracker
from reports import published
from tests.builders import logged_runs
from tests.doubles import Listener
from tests.histories import Story
from tests.processes import ROOT
from tests.sweeps.toys import DIAL, learned


@pytest.fixture
def suite(harness, tmp_path):
    def call(text, *flags):
        (tmp_path / "mine.yaml").write_text(text.replace("DIAL", DIAL))
        return harness("suite", tmp_path / "mine.yaml", "--data", "demo-36", *flags)

    return call


@pytest.mark.integration
def test_a_suite_shares_stages_outlives_a_failure_and_a_death_and_reports(suite, workspace, tmp_path):
    text = "runs: [bm25, bm25, {method: 'DIAL', ablations: all}]\nseeds: [0, 1]\nsettings: {split.sessions: 3}"
    (tmp_path / "die-2").touch()
    outcome = suite(text, "--set", f"notes={tmp_path}", "--workers", "2", "--json")
    assert outcome.code == 1 and "Its worker died" in outcome.err
    result = json.loads(outcome.out)
    runs = result["runs"]
    assert [run["state"] for run in runs] == ["finished"] * 6 + ["failed"] * 2 and "KeyError" in runs[-1]["error"]
    assert len(learned(tmp_path, 0)) == 2
    statuses = {name: run.info.status for name, run in logged_runs(Tracker(workspace)).items()}
    [suites_own] = logged_runs(Tracker(workspace), "tags.`mlflow.runName` LIKE 'suite %'")
    assert statuses.pop(suites_own) == "FAILED"
    assert statuses == {run["mlflow_run_id"]: run["state"].upper() for run in runs}
    assert "Dial half" in (Path(result["report"]) / "report.md").read_text()


@pytest.mark.integration
def test_no_process_serves_two_runs_so_that_none_is_charged_with_anothers_memory(suite, tmp_path):
    text = "runs: [{method: 'DIAL', ablations: [none, half]}]\nsettings: {split.sessions: 2}"
    outcome = suite(text, "--set", f"notes={tmp_path}", "--json")
    assert [run["state"] for run in outcome.json["runs"]] == ["finished"] * 2
    assert len({each.process for each in learned(tmp_path, 1)}) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("run: [bm25]", "Unknown key 'run'. Did you mean runs"),
        ("runs: []", "runs: it is empty"),
        ("runs: [bm25, bm26]", "runs.2 (bm26): Unknown method"),
        ("runs: [{method: bm25, ablation: x}]", "runs.1: Unknown key 'ablation'. Did you mean ablations"),
        ("runs: [{method: 'DIAL', ablations: [hlaf]}]", "ablation 'hlaf'. Did you mean half"),
        ("runs: [{method: bm25, settings: {k1: -1}}]", "runs.1 (bm25): The setting k1 cannot be '-1'"),
        ("runs: [bm25]\nsettings: {k2: 1}", "settings: Unknown setting 'k2'"),
        ("runs: [bm25]\nseeds: [one]", "seeds.1: Input should be a valid integer"),
        ("runs: [bm25]\nseeds: [0, 1]\nsplit_seeds: [0, 1, 2]", "seeds and split_seeds are paired"),
        ("runs: [bm25]\nreport: {reference: dpr}", "report.reference: Unknown run 'dpr'"),
    ],
)
def test_a_mistake_is_named_with_its_key_before_anything_trains(text, message, suite, workspace):
    outcome = suite(text)
    assert outcome.code == 2 and "mine.yaml: " in outcome.err and message in outcome.err
    assert not workspace.stages.exists()


def test_seeds_are_paired_with_split_seeds(suite):
    flags = ["--seeds", "0,1", "--split-seeds", "5,6", "--dry-run", "--json"]
    runs = suite("runs: [bm25]\nseeds: [9]", *flags).json["runs"]
    assert [(run["seed"], run["split_seed"], run["state"]) for run in runs] == [(0, 5, "waiting"), (1, 6, "waiting")]


def test_the_shipped_suites_are_valid_and_paper_has_every_published_row():
    suites = {file.stem: read_suite(file, {}) for file in (ROOT / "sweeps" / "suites").glob("*.yaml")}
    sizes = {name: len(suite.runs) for name, suite in suites.items()}
    assert sizes == {"paper": 13, "baselines": 7, "two-tower": 9, "quick": 5}
    assert {(run.config.method, run.config.ablation) for run in suites["paper"].runs} == published.FIGURES.keys()


def test_workers_divide_the_threads_and_take_the_gpus_in_turn():
    environments = [worker_environment(slot, 3, 16, ["4", "7"]) for slot in range(3)]
    assert [(each["OMP_NUM_THREADS"], each["CUDA_VISIBLE_DEVICES"]) for each in environments] == [
        ("5", "4"),
        ("5", "7"),
        ("5", "4"),
    ]


class SwappedParts(Fusion):
    ablations: ClassVar = {"lexical": {"second.method": "bm25"}, "titles": {"second.method": "title_match"}}
    profiles: ClassVar = {"smoke": {"second.method": "bm25"}}


@pytest.mark.parametrize(("profile", "ablation"), [("laptop", "lexical"), ("smoke", "none")])
def test_a_common_setting_reaches_a_part_that_an_ablation_or_a_profile_chooses(profile, ablation):
    content = {"runs": [{"method": SwappedParts, "ablations": [ablation, "titles"]}], "settings": {"second.k1": 3}}
    runs = suite_of("mine", content, {"profile": profile, "second.b": 0.1}).runs
    values = [run.config.values() for run in runs]
    assert [(each.get("second.k1"), each.get("second.b")) for each in values] == [(3, 0.1), (None, None)]


def planned_job(method, data, workspace):
    runs = suite_of("mine", {"runs": [method], "data": str(data)}, {}).runs
    [entry] = plan_suite(runs, workspace, Context())
    return RunJob.of(entry.run.config, workspace, entry.folder, "cpu", None, entry.planned_key)


def write_data(folder, text):
    return Story([(0, "a", text), (0, "b", "basil")], [(None, "q", "amber", "test")], [(None, "q", "a", 1)]).write(
        folder
    )


@pytest.mark.parametrize("edited", ["nothing", "code", "data"])
def test_a_worker_refuses_what_was_edited_since_the_suite_was_planned(edited, workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    file = tmp_path / "mine.py"
    file.write_text("from baselines.lexical.title_match import TitleMatch\nclass Mine(TitleMatch): ...\n")
    job = planned_job(f"{file}:Mine", write_data(tmp_path / "data", "amber"), workspace)
    if edited == "code":
        file.write_text(file.read_text() + "Mine.search = lambda self, queries, k: [[] for _ in queries]\n")
    if edited == "data":
        write_data(tmp_path / "data", "cedar delta")
    del sys.modules[load_reference(f"{file}:Mine").__module__]  # a worker imports it anew
    outcome = perform(job)
    assert ("not as it was when the run was planned" in outcome.message) == (edited != "nothing")
    assert job.folder.exists() == (edited == "nothing")


def test_a_notebooks_class_may_hash_differently_in_a_worker_but_its_data_may_not(workspace, tmp_path):
    cell = """
from baselines.lexical.title_match import TitleMatch
search = "a global that shares an attribute's name, and is not sent along"
class Mine(TitleMatch):
    def search(self, queries, k):
        return super().search(queries, k)
"""
    namespace = {"__name__": "__main__"}
    exec(cell, namespace)
    job = planned_job(namespace["Mine"], write_data(tmp_path / "data", "amber"), workspace)
    del namespace["search"]
    assert perform(job).kind == "done"
    write_data(tmp_path / "data", "cedar delta")
    assert perform(job).kind == "failed"


def test_an_entry_that_is_left_out_and_a_reference_that_is_replaced_are_noticed(tracked_workspace, monkeypatch):
    monkeypatch.setattr("harness.api.suites.FORMATS", ["csv"])
    listener = Listener()
    shared = {"data": "demo-12", "overrides": {"split.sessions": 1}, "workspace": tracked_workspace.root}
    api.run("title_match", **shared)  # so that the suite needs no worker
    runs = ["title_match", "title_match", {"method": "title_match", "label": "Twin"}]
    api.suite({"runs": runs, "report": {"reference": "Twin"}}, reporter=listener, **shared)
    left_out, replaced = [notice for notice in listener.notices if "Twin" in notice or "left out" in notice]
    assert left_out.startswith("Twin is left out, since it is the same run as title_match.")
    assert replaced.startswith("No run named Twin has finished")
