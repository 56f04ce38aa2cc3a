import csv
import time
from contextlib import suppress

import pandas as pd
import pytest

from harness._support.config_file import read_config_file
from harness._support.reporter import Reporter
from harness.config import resolve_values
from harness.running.journal import JournalReporter
from harness.running.runner import Run
from reports.report import build_report
from reports.rows import Repeat
from tests.builders import make_run
from tests.files import ARRIVALS, kilt_folder, query, write_lines


def test_the_matrix_is_the_mean_over_data_sets_of_the_mean_over_queries(tmp_path, workspace):
    first, second, *_, last = ARRIVALS
    hit, miss = query("hit", f"Page {first}", [first]), query("miss", "nothing", [second])
    folder = kilt_folder(
        tmp_path / "data", dev=[hit, miss, miss | {"id": "again"}, query("new", f"Page {last}", [last])]
    )
    write_lines(folder / "=1+1-dev-kilt.jsonl", [hit])
    (folder / "tasks.json").write_text('{"=1+1": "generic"}')
    run = make_run(workspace, "title_match", folder, split__shares=[1, 1])
    record = run.execute()
    assert record.summary().matrix == [[pytest.approx(200 / 3)], [pytest.approx(200 / 3), 100]]
    assert record.notices == ["Q1 has no query of =1+1: left out of the mean, not counted as 0."]
    rows = list(csv.DictReader((run.folder / "matrix.csv").open()))
    assert (rows[-1]["dataset"], rows[-1]["Rprec"]) == ("'=1+1", "")
    queries = pd.read_parquet(run.folder / "queries.parquet").query("dataset == 'nq'").set_index("query_id")
    assert queries["contains_gold_title"].to_dict() == {"hit": True, "miss": False, "again": False, "new": True}
    assert not queries.loc["new", "gold_in_training"]


def test_the_summary_follows_from_the_per_query_scores(workspace):
    run = make_run(workspace, "bm25", "demo")
    record, scores = run.execute(), pd.read_parquet(run.folder / "scores.parquet")
    by_dataset = scores.groupby(["after_session", "query_session", "dataset"])["ndcg@10"].mean()
    cells = 100 * by_dataset.groupby(level=[0, 1]).mean()
    assert [cell for row in record.summary("ndcg@10").matrix for cell in row] == pytest.approx(cells.tolist())
    assert "recall@20" not in scores


def test_a_records_config_repeats_the_run(workspace):
    run = make_run(workspace, "bm25", k1=1.2, split__seed=3)
    run.execute()
    assert Run(resolve_values(read_config_file(run.folder / "config.yaml")), workspace).folder == run.folder


def test_evidence_beyond_the_search_depth_is_pointed_out(workspace):
    record = make_run(workspace, "title_match", "demo", evaluation__depth=1).execute()
    assert any("more pages than the search depth of 1" in notice for notice in record.notices)


def test_cost_counts_parts_both_ways_and_survives_a_restart(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    reporter, file = JournalReporter(Reporter()), tmp_path / "journal.json"
    with reporter.recording(file):
        clock[0] += 1
        with reporter.independent("a"):
            clock[0] += 10
            with reporter.untimed():
                clock[0] += 1000
            reporter.checkpoint()
            clock[0] += 1000  # lost with the process
    with reporter.recording(file) as journal, reporter.independent("b"):
        clock[0] += 4
    assert (journal.seconds, journal.parallel_seconds) == (15, 11)


def test_nothing_within_an_untimed_block_is_charged(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    reporter = JournalReporter(Reporter())
    with reporter.recording(tmp_path / "journal.json") as journal:
        clock[0] += 1
        with suppress(KeyError), reporter.untimed():
            clock[0] += 1000
            with reporter.untimed():
                clock[0] += 1000
            with reporter.independent("a"):
                clock[0] += 1000
            reporter.checkpoint()
            clock[0] += 1000
            raise KeyError
        clock[0] += 2
    assert (journal.seconds, journal.parallel_seconds) == (3, 3)


def test_a_session_without_any_query_is_undefined_in_the_record_and_in_a_report(tmp_path, workspace):
    last = ARRIVALS[-1]
    run = make_run(workspace, "title_match", kilt_folder(tmp_path / "data", dev=[query("q", f"Page {last}", [last])]))
    record = run.execute()
    assert record.summary().figures == [None, None, None, None, 100, None, None, None]
    [row] = build_report([Repeat(record, run.folder)]).chapters[0].tables[0].sections[0].rows
    assert [cell.value for cell in row[1:]] == [*record.summary().figures, 100]
