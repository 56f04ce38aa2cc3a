import json

import ir_measures
import pandas as pd
import pytest

from harness._support.reporter import Reporter
from harness.errors import UserError
from harness.exchange import trec
from harness.exchange.evaluation import evaluate_predictions
from harness.exchange.export import export_run, export_sessions
from harness.exchange.importing import import_run
from reports.report import build_report
from reports.rows import Repeat
from tests.builders import make_run
from tests.files import kilt_folder, page, query

MEASURES = {"Rprec": "Rprec", "ndcg@10": "nDCG@10", "mrr": "RR", "precision@5": "P@5", "recall@5": "R@5"}


@pytest.fixture
def run(tmp_path, workspace):
    """Ids with spaces and percent signs, pages that tie by the dozen, and a query that finds nothing."""
    ids = [f"page {n}%20é" for n in range(40)]
    pages = [page(page_id, "Same", f"word{n % 3}") for n, page_id in enumerate(ids)]
    dev = [query(f"test a\t{n}", f"word{n % 3}" if n else "absent", [page_id]) for n, page_id in enumerate(ids)]
    run = make_run(workspace, "bm25", kilt_folder(tmp_path / "data", pages, dev), split__sessions=2, split__seed=4)
    run.execute()
    export_run(run.folder, tmp_path / "out")
    return run


def imported(folder, workspace, data=None, **overrides):
    return import_run(folder, "Elsewhere", workspace, data, overrides, Reporter())


def test_exported_files_score_the_same_everywhere(run, tmp_path):
    folder = tmp_path / "out" / "session-1"
    recorded = pd.read_parquet(run.folder / "scores.parquet").query("after_session == 1")[list(MEASURES)].mean()
    kilt = evaluate_predictions(folder / "nq-guess.jsonl", folder / "nq-gold.jsonl").means
    qrels, ranked = (
        ir_measures.read_trec_qrels(str(folder / "nq.qrels")),
        ir_measures.read_trec_run(str(folder / "nq.run")),
    )
    theirs = ir_measures.pytrec_eval.calc_aggregate(
        list(map(ir_measures.parse_measure, MEASURES.values())), list(qrels), list(ranked)
    )
    assert 0 < recorded["mrr"] < 0.5
    for ours, name in MEASURES.items():
        assert recorded[ours] == pytest.approx(kilt[ours]) == theirs[ir_measures.parse_measure(name)]


@pytest.mark.parametrize("dropped", ["*.jsonl", "*.run"])
def test_an_imported_export_is_the_same_run_and_a_row_of_the_report(dropped, run, tmp_path, workspace):
    for file in (tmp_path / "out").rglob(dropped):
        file.unlink()
    original, (record, folder) = run.execute(), imported(tmp_path / "out", workspace)
    assert [result.scores for result in record.sessions] == [result.scores for result in original.sessions]
    [chapter] = build_report([Repeat(original, run.folder), Repeat(record, folder)]).chapters
    assert [row.name for row in chapter.comparison.rows] == ["BM25", "Elsewhere"]
    assert imported(tmp_path / "out", workspace)[0].replaces == [record.uid]


def test_ties_in_a_run_file_go_by_rank_whatever_the_names_or_the_order_of_lines(tmp_path):
    (tmp_path / "a.run").write_bytes(
        b"\xef\xbb\xbfq Q0 z 3 1 t\r\n\r\nq\tQ0\tb\t2\t1.0\tt\r\nq Q0 y 1 1 t\r\nq Q0 c 9 2 t\r\n"
    )
    assert trec.read_run(tmp_path / "a.run")["q"].page_ids == ["c", "y", "b", "z"]


def test_rankings_that_break_the_protocol_are_refused(run, tmp_path, workspace):
    out = tmp_path / "out"
    for other_split in ({"split.seed": 1}, {"split.partition_seed": 1}, {"split.labels": "every_session"}):
        with pytest.raises(UserError, match="another split"):
            imported(out, workspace, **other_split)
    with pytest.raises(UserError, match="other data"):
        imported(out, workspace, "demo")
    (out / "session-0" / "nq-guess.jsonl").unlink()
    first = (out / "session-0" / "nq.run").read_text().split()[0]
    for line, message in {
        f"{first} Q0 {trec.encode_id(run.benchmark.page_id(39))} 1 1 t": "line 1: .* has not arrived by session 0",
        f"{first} Q0 nowhere 1 1 t": "not in the corpus",
        f"{first} Q0 nowhere 1 nan t": "not finite",
        f"{first} nowhere 1 2": "expected `query Q0",
        "other Q0 nowhere 1 1 t": "none of its query ids",
    }.items():
        (out / "session-0" / "nq.run").write_text(line)
        with pytest.raises(UserError, match=message):
            imported(out, workspace)
    (out / "session-0" / "nq.run").unlink()
    with pytest.raises(UserError, match="no rankings for nq"):
        imported(out, workspace)
    assert [folder.name for folder in workspace.runs.iterdir()] == [run.folder.name]


def test_the_sessions_are_written_for_other_systems(run, tmp_path):
    export_sessions(run.benchmark, run.data.name, tmp_path / "sessions")
    pages, queries = (
        list(map(json.loads, (tmp_path / "sessions" / f"{name}.jsonl").open())) for name in ("pages", "queries")
    )
    session_of = {each["wikipedia_id"]: each["session"] for each in pages}
    tested = {each["id"]: each["session"] for each in queries if each["role"] == "test"}
    assert tested == {f"test a\t{n}": session_of[f"page {n}%20é"] for n in range(40)}
    assert list(session_of.values()) == [0] * 24 + [1] * 16
