import bz2
import json
import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

from benchmarks.packing import packed_runs
from harness._support.reporter import Reporter
from harness.errors import FileError
from harness.exchange import published
from harness.exchange.export import export_run
from harness.exchange.ranking_codec import Decoder, Encoder
from harness.records.frames import read_table
from harness.records.record import RunRecord
from reports.rows import Repeat


def test_the_package_ships_the_runs_in_results_and_stays_small():
    files = sorted(published.FOLDER.iterdir())
    assert {file: bz2.decompress(file.read_bytes()) for file in files} == packed_runs(), "run `make results`"
    assert 0 < sum(file.stat().st_size for file in files) < 9.15e6  # of the wheel's 10 MB, where code takes 0.83


@pytest.fixture
def publish(harness, tmp_path, monkeypatch):
    """Runs a method, and makes it one of the only published runs. Its record then leaves the workspace."""
    monkeypatch.setattr(published, "FOLDER", tmp_path)

    def call(*arguments, edit=lambda record: None, with_rankings=True):
        folder = Path(shutil.move(harness("run", *arguments, "--json").json["run_dir"], tmp_path))
        record = RunRecord.read(folder)
        edit(record)
        record.write(folder)
        content = published.packed(folder, with_rankings=with_rankings)
        (tmp_path / f"{folder.name}{published.SUFFIX}").write_bytes(bz2.compress(content))
        return folder

    return call


def add_a_point(record):
    for scores in record.sessions[-1].scores[record.data.metric].values():
        scores[-1] = scores[-1] and scores[-1] + 1


@pytest.mark.parametrize("setting", ["evaluation.cells=ends", "evaluation.max_queries=5"])
def test_a_published_run_unpacks_to_its_tables_and_again_if_they_are_damaged(publish, tracked_workspace, setting):
    original = publish("--method", "bm25", "--set", setting)
    [run] = published.published_runs()
    (run.unpacked(tracked_workspace, Reporter()) / "scores.parquet").write_text("damaged")
    folder = run.unpacked(tracked_workspace, Reporter())
    for name in ("queries", "scores", "rankings"):
        tables = [read_table(each, name).drop(columns="scores", errors="ignore") for each in (folder, original)]
        assert_frame_equal(*tables)


def test_a_published_run_is_exported_in_its_order(publish, tracked_workspace, tmp_path):
    publish("--method", "bm25")
    export_run(published.published_runs()[0].unpacked(tracked_workspace, Reporter()), tmp_path / "out")
    first_line = min((tmp_path / "out").glob("session-0/*.run")).read_text().splitlines()[0]
    assert first_line.split()[3:5] == ["1", "-1"]


def test_rankings_that_do_not_give_the_published_scores_are_refused(publish, tracked_workspace):
    publish("--method", "bm25", edit=add_a_point)
    with pytest.raises(FileError, match="do not give its scores"):
        published.published_runs()[0].unpacked(tracked_workspace, Reporter())


def test_a_published_run_is_repeated_with_its_own_settings(harness, publish):
    folder = publish("--method", "bm25", "--set", "k1=3")
    assert [row["method"] for row in harness("list", "published", "--json").json["published"]] == ["bm25"]
    [result] = harness("reproduce", "demo", "--json", "--force").json["runs"]
    assert (result["agrees"], result["tolerance"], Path(result["run_dir"]).name) == (True, 0.1, folder.name)
    assert result["scores"]["Final"]["repeated"] == RunRecord.read(folder).summary().final

    assert "Did you mean demo?" in harness("reproduce", "dmeo").err
    assert "Did you mean bm25?" in harness("reproduce", "demo", "bm52").err
    assert "harness list published" in harness("reproduce", "demo", "bm25", "--seed", 7).err


def test_a_score_beyond_the_tolerance_fails(harness, publish):
    publish("--method", "bm25", edit=add_a_point)
    outcome = harness("reproduce")
    assert outcome.code == 1 and "DIFFERS" in outcome.out
    assert "What else differs" not in outcome.out


def test_a_failed_repeat_names_what_differs_between_the_machines(harness, publish):
    def on_another_machine(record):
        add_a_point(record)
        record.sessions[-1].environment.processor = "Other [bold]chip"
        record.sessions[-1].environment.packages["numpy"] = "0.1"

    publish("--method", "bm25", edit=on_another_machine)
    assert "Other [bold]chip" in harness("reproduce").out
    [run] = json.loads(harness("reproduce", "--json").out)["runs"]
    assert {name: values[0] for name, values in run["differences"].items()} == {
        "processor": "Other [bold]chip",
        "numpy": "0.1",
    }


def test_a_report_tests_against_the_published_runs_of_the_same_protocol(harness, publish, tmp_path):
    publish("--method", "bm25")
    harness("run", "--method", "title_match", "--label", "Mine")
    harness("run", "--method", "title_match", "--label", "Other", "--split-seed", 1)
    flags = ("--with-published", "--reference", "bm25", "--format", "markdown", "--out", tmp_path / "report")
    outcome = harness("report", "Mine", *flags)
    assert "BM25 (published)" in outcome.out and "▼" in outcome.out
    assert "No published run has the data and the protocol" in harness("report", "Other", *flags).err


def test_a_users_seed_does_not_join_a_published_row(harness, publish, tmp_path):
    publish("--method", "bm25")
    harness("run", "--method", "bm25", "--seed", 7)
    harness("report", "--with-published", "--format", "csv", "--out", tmp_path / "report")
    [table] = (tmp_path / "report").glob("*/overall.csv")
    assert table.read_text(encoding="utf-8-sig").count("BM25") == 2


def test_a_published_runs_drift_under_another_metric_is_not_guessed_without_scores(publish, tracked_workspace):
    original = publish("--method", "bm25")
    unpacked = published.published_runs()[0].unpacked(tracked_workspace, Reporter())
    whole, packed = (
        Repeat(RunRecord.read(each), each).with_metrics(["map"]).summary("map") for each in (original, unpacked)
    )
    assert whole.drift_undecided > 0 and packed.drift is None
    assert (packed.final, packed.bwt) == (whole.final, whole.bwt)


def test_no_baseline_that_beats_the_main_rows_is_kept_out_of_a_report():
    runs = [run for run in published.published_runs() if run.record.method != "graft2"]
    for name in {run.record.data.name for run in runs}:
        best = max((run for run in runs if run.record.data.name == name), key=lambda run: run.record.summary().final)
        assert (best.record.method, best.record.ablation) in {
            (run.record.method, run.record.ablation) for run in runs if run.has_rankings
        }, best.record.id


def test_fusion_with_dpr_can_stand_in_a_report_on_every_benchmark():
    records = [run.record for run in published.published_runs() if run.has_rankings]
    names = [record.data.name for record in records if record.ablation == "with_dpr"]
    assert names == ["attack", "tomt-movies", "wiki-tasks"]


def test_a_run_without_rankings_can_be_repeated_and_stays_out_of_reports(harness, publish, tmp_path):
    publish("--method", "bm25", with_rankings=False)
    assert harness("reproduce", "demo", "bm25", "--json").json["runs"][0]["agrees"]
    publish("--method", "title_match")
    outcome = harness("report", "--with-published", "--format", "markdown", "--out", tmp_path / "report")
    assert "Title match (published)" in outcome.out and "BM25 (published)" not in outcome.out


def test_rankings_are_coded_by_their_places_in_the_same_querys_earlier_ones():
    rankings = [("q", ["a", "b"]), ("r", ["a"]), ("q", ["c", "b"]), ("r", []), ("q", ["a", "c", "b"])]
    encoder = Encoder()
    places = [encoder.encode(*each) for each in rankings]
    assert (places, encoder.unseen) == ([[0, 0], [0], [0, 2], [], [3, 1, 1]], ["a", "b", "a", "c"])
    decoder = Decoder(encoder.unseen)
    assert [(query, decoder.decode(query, each)) for (query, _), each in zip(rankings, places, strict=True)] == rankings


def test_the_list_says_which_minutes_are_a_gpus(harness, publish):
    publish("--method", "bm25")
    publish("--method", "title_match", edit=lambda record: setattr(record.sessions[0].environment, "gpu", "A card"))
    rows = harness("list", "published", "--json").json["published"]
    assert {row["method"]: row["device"] for row in rows} == {"bm25": "CPU", "title_match": "GPU"}
