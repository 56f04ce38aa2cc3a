import socket
import sys

import pytest

from tests.files import kilt_folder, query, write_lines
from tests.histories import Story
from tests.processes import HARNESS, succeed


def test_a_run_from_the_plan_to_the_search(harness):
    command = ("run", "--method", "bm25", "--set", "k1=1.5")
    plan = harness(*command, "--dry-run", "--json").json
    assert (plan["settings"]["k1"], {stage["training"] for stage in plan["stages"]}) == (1.5, {"to compute"})
    assert harness("list", "runs", "--json").json == {"runs": []}

    result = harness(*command, "--json").json
    assert result["run_dir"] == plan["run_dir"]
    assert [len(row) for row in result["matrix"]] == [1, 2, 3, 4, 5]
    assert result["vp"] == [row[-1] for row in result["matrix"]]
    assert result["fwt"] == pytest.approx(sum(result["vp"][1:]) / 4)
    assert "to compute" not in harness(*command, "--dry-run").out

    table = harness(*command, "--label", "[bold]mine[/]").out
    assert "[bold]mine[/] on demo (synthetic)" in table
    assert f"{result['ap']:.2f}" in table
    assert result["mlflow_run_id"] in table
    assert result["mlflow_run_id"] in harness("sync").out
    [listed] = harness("list", "runs", "--json").json["runs"]
    assert (listed["status"], listed["ap"]) == ("finished", result["ap"])

    for session in (0, 4):
        found = harness("search", "[bold]mine[/]", "a market town", "--session", session, "--k", 30, "--json").json
        assert max(hit["session"] for hit in found["hits"]) == session
    assert harness("search", "bm25", "town", "--session", 9).code == 2


def test_a_search_counts_only_current_pages(harness, tmp_path):
    documents = [(0, "a", "amber"), (0, "b", "basil"), (0, "c", "cedar"), (1, "a", "amber delta"), (1, "b", None)]
    data = Story(documents, [(0, "q", "amber", "test")], [(0, "q", "a", 1)]).write(tmp_path / "story")
    harness("run", "--method", "bm25", "--data", data)
    assert ", 2 pages of" in harness("search", "bm25", "amber").out


def test_flags_win_over_the_config_file(harness, tmp_path):
    (tmp_path / "config.yaml").write_text("method: bm25\nseed: 4\nk1: 2\nb: 0.1\nlabel: x\n")
    plan = harness("run", "--config", tmp_path / "config.yaml", "--seed", 5, "--set", "b=1", "--dry-run", "--json").json
    assert [plan["settings"][key] for key in ("seed", "k1", "b")] == [5, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --method bm52", "Did you mean bm25?"),
        ("run --method corpusbrainpp --ablation random_rehersal", "Did you mean random_rehearsal"),
        ("run --method bm25 --set k=1", "Did you mean k1?"),
        ("run --method bm25 --set k1", "key=value"),
        ("run --method bm25 --data dmeo", "Did you mean demo?"),
        ("run --method bm25 --config absent.yaml", "absent.yaml: cannot be read"),
        ("run --method bm25 --set split.sessions=900", "too few"),
        ("run --method direct --profile smoke --set backbone.model=random:t6", "Did you mean random:t5"),
        ("run --method direct --profile smoke --device tpu", "Unknown device"),
        ("search nothing text", "Unknown run"),
        ("search nothing text --task dialog", "Did you mean dialogue"),
        ("data prepare demo --pages 3", "at least 12"),
        ("data info --set split.sead=1", "Did you mean split.seed"),
        ("evaluate absent.jsonl absent.jsonl --ks 0", "positive"),
    ],
)
def test_a_mistake_exits_2_with_its_remedy(arguments, message, harness):
    outcome = harness(*arguments.split())
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_setting_without_effect_is_pointed_out(harness):
    outcome = harness("run", "--method", "direct", "--profile", "smoke", "--set", "adapter.rank=3", "--dry-run")
    assert "adapter.rank has no effect" in outcome.err


def test_prepare_info_and_list(harness, tmp_path):
    folder = kilt_folder(tmp_path / "mine", dev=[query("a", "which", ["1"]), query("b", "unlabelled")])
    assert "it has no provenance" in harness("data", "prepare", folder, "--name", "trees").out
    info = harness("data", "info", "trees", "--set", "split.sessions=2", "--json").json
    assert (info["size"]["pages"], sum(info["size"]["datasets"]["nq"]["test"])) == ([12, 8], 1)
    assert harness("data", "prepare", "demo", "--pages", 30, "--out", tmp_path / "made", "--json").json["synthetic"]
    listed = harness("list", "datasets", "--json").json["datasets"]
    assert [row["name"] for row in listed if not row["benchmark"]] == ["demo", "made", "trees"]
    assert "rehearsal.strategy=random" in harness("list", "ablations").out


def test_evaluate_prints_kilts_keys_and_scale(harness, tmp_path):
    gold = write_lines(tmp_path / "gold.jsonl", [query("a", "", ["1"]), query("b", "", ["2"])])
    outcome = harness("evaluate", write_lines(tmp_path / "guess.jsonl", [query("a", "", ["1"])]), gold, "--json")
    expected = {"Rprec": 0.5, "precision@20": 0.025, "recall@1": 0.5, "success_rate@5": 0.5}
    assert {key: outcome.json[key] for key in expected} == expected
    assert "1 labelled queries have no prediction" in outcome.err


def test_ui_says_when_its_port_is_taken(harness):
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = harness("ui", "--port", server.getsockname()[1])
    assert (outcome.code, "--port" in outcome.err) == (2, True)


@pytest.mark.parametrize("arguments", ["--help", "list methods"])
def test_quick_commands_import_nothing_heavy(arguments):
    outcome = succeed(sys.executable, "-X", "importtime", "-m", "harness", *arguments.split())
    imported = {line.rpartition("|")[2].strip() for line in outcome.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "mlflow", "transformers"}


def test_export_import_and_report(harness, tmp_path):
    assert "no finished run" in harness("report", "--out", tmp_path / "report").err
    original = harness("run", "--method", "title_match", "--json").json
    assert harness("export", "title_match", "--out", tmp_path / "rankings").code == 0
    assert (
        harness("import-run", tmp_path / "rankings", "--label", "Theirs", "--json").json["matrix"] == original["matrix"]
    )
    assert "no model" in harness("search", "Theirs", "query").err
    assert "Did you mean latex" in harness("report", "--out", tmp_path / "report", "--format", "latx").err
    outcome = harness("report", "title_match", "Theirs", "--out", tmp_path / "report", "--format", "csv")
    assert outcome.out.count(f"{original['ap']:.2f}") == 2
    assert (tmp_path / "report" / "demo-split-0" / "overall.csv").read_text().startswith("Method,VP0")


def test_a_terminal_that_has_only_ascii_still_gets_its_table(workspace):
    outcome = succeed(*HARNESS, "data", "info", "demo-12", "--workspace", workspace.root, PYTHONIOENCODING="ascii")
    assert "new pages" in outcome.stdout


def test_control_characters_in_users_text_do_not_reach_the_terminal(harness):
    label = "a\x1b[2Jb\x07\u202ec"
    small = ["--data", "demo-12", "--set", "split.sessions=1"]
    outcomes = [
        harness("run", "--method", "title_match", *small, "--label", label),
        harness("list", "runs"),
        harness("search", "title_match", "town"),
        harness("data", "info", f"./{label}"),
    ]
    for outcome in outcomes:
        assert r"a\x1b[2Jb\x07\u202ec" in outcome.out + outcome.err
        assert not {"\x1b", "\x07", "\u202e"} & set(outcome.out + outcome.err)


def test_a_metric_beyond_the_depth_sets_the_depth_or_names_the_flag(harness):
    command = ["run", "--method", "bm25", "--data", "demo-36", "--set", "split.sessions=1"]
    result = harness(*command, "--metric", "R@30", "--metric", "AP,RR@10", "--json").json
    assert result["metric"] == "recall@30"
    assert result["by_metric"]["recall@30"]["ap"] == result["ap"] > result["by_metric"]["recall@1"]["ap"]
    assert {"map", "mrr@10"} <= result["by_metric"].keys()
    assert "Raise evaluation.depth" in harness(*command, "--metric", "R@30", "--set", "evaluation.depth=20").err
