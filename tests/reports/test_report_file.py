import re

import numpy as np
import pytest
from scipy import stats

from harness.errors import FileError, UserError
from reports.authored.schema import ReportFile
from reports.authored.starter import starter
from reports.comparison import compare
from reports.formats import csv, latex, macros, markdown, notebook
from reports.report import ReportOptions, build_report
from reports.table import HIGHER, LOWER
from reports.writing import write_report
from tests.reports.hostile import HOSTILE, SIGNS


@pytest.fixture
def runs(finished):
    """Three rows on `demo`, and two of them on `demo-24`."""
    on_demo = [finished("bm25"), finished("title_match"), finished("bm25", label="Saturated", k1=3)]
    return [*on_demo, finished("bm25", "demo-24"), finished("title_match", "demo-24")]


def report_of(runs, **content):
    return build_report(runs, ReportOptions(file=ReportFile.read({"standard": False, **content})))


def table_of(runs, **entry):
    return report_of(runs, tables={"main": {"benchmarks": ["demo"], **entry}}).own_tables[0]


def lines_of(table):
    return [row for section in table.marked_sections() for row in section.rows]


def test_rows_stand_in_their_groups_under_two_benchmarks(runs):
    rows = ["title_match", {"group": "Lexical", "rows": [{"row": "BM25", "name": "Okapi"}, "Saturated"]}]
    benchmarks = [{"benchmark": "demo", "name": "Large"}, {"benchmark": "demo-24", "columns": ["vp1"]}]
    table = table_of(runs, rows=rows, benchmarks=benchmarks, columns="ap, bwt")
    assert [(section.heading, len(section.rows)) for section in table.sections] == [("", 1), ("Lexical", 2)]
    assert [column.full_header for column in table.columns] == ["Method", "Large AP", "Large BWT", "demo-24 VP1"]
    title, okapi, saturated = lines_of(table)
    large, small = runs[0].record.summary(), runs[3].record.summary()
    assert [okapi[0], *(cell.value for cell in okapi[1:])] == ["Okapi", large.ap, large.bwt, small.vp[1]]
    assert (title[0], saturated[3].value) == ("Title match", None)
    assert r"\multicolumn{2}{c}{Large} & \multicolumn{1}{c}{demo-24}" in latex.render(table, "main")
    assert r"\cmidrule(lr){2-3} \cmidrule(lr){4-4}" in latex.render(table, "main")


def test_a_column_is_any_measure_of_any_metric_on_any_task_or_a_cost(runs):
    columns = [{"metric": "MRR@5", "task": "Dialogue"}, {"measure": "final new"}, "storage_mb", "vp"]
    [line] = lines_of(table_of(runs, rows=["BM25"], columns=columns))
    rankings = runs[0].last_rankings.merge(runs[0].queries[["dataset", "query_id", "task"]])
    reciprocal_ranks = []
    for query in rankings[rankings["task"] == "dialogue"].itertuples():
        gold = {page for evidence in query.gold.evidence for page in evidence}
        reciprocal_ranks.append(
            max([1 / rank for rank, page in enumerate(query.page_ids[:5], 1) if page in gold] or [0])
        )
    record = runs[0].record
    expected = [100 * np.mean(reciprocal_ranks), record.summary().final_new, record.costs[-1].model_bytes / 1e6]
    assert [cell.value for cell in line[1:]] == pytest.approx([*expected, *record.summary().vp])


def test_a_table_can_keep_to_seeds_that_all_its_rows_have(finished):
    runs = [finished("bm25"), finished("bm25", seed=1), finished("title_match")]
    has_spread = [
        lines_of(table_of(runs, rows=["bm25"], **entry))[0][1].spread is not None for entry in ({}, {"seeds": [1]})
    ]
    assert has_spread == [True, False]
    [line] = lines_of(table_of(runs, rows=["bm25"], seeds=1, columns="train_minutes"))
    assert line[1].value == pytest.approx(sum(cost.train_seconds for cost in runs[1].record.costs) / 60)
    assert "One seed per row." in table_of(runs, seeds=[0]).legend
    with pytest.raises(UserError, match="Title match has no run with seed 1 on split 0 of demo"):
        table_of(runs, seeds=[0, 1])


def test_the_best_and_the_second_are_those_of_the_whole_table(runs):
    rows = [["title_match", "BM25"], ["Saturated"]]
    table = table_of(runs, rows=rows, columns=["final"], underline_second=True, decimals=1, marks="none")
    finals = [runs[index].record.summary().final for index in (1, 0, 2)]
    assert finals == sorted(finals)
    assert [(line[1].bold, line[1].underlined) for line in lines_of(table)] == [(0, 0), (0, 1), (1, 0)]
    assert rf"\underline{{{finals[1]:.1f}}}" in latex.render(table, "main")
    assert not any(line[1].bold for line in lines_of(table_of(runs, bold_best=False)))


def test_a_difference_is_from_the_reference_and_has_a_sign(runs):
    columns = ["ap", {"measure": "ap", "difference": True}]
    table = table_of(runs, rows=["title_match", "BM25"], reference="title_match", columns=columns, marks="daggers")
    reference, other = lines_of(table)
    gain = runs[0].record.summary().ap - runs[1].record.summary().ap
    assert (table.columns[2].header, reference[2].value, other[2].texts(2)[0]) == ("Δ", None, f"+{gain:.2f}")
    assert (other[2].mark, table.to_frame()["Δ significant"][1]) == ("†", "higher")
    assert "† and ‡: higher or lower than Title match" in table.legend


@pytest.mark.parametrize("measure", ["final_old", "final_new"])
def test_a_mark_is_from_the_test_on_the_columns_own_queries(finished, measure):
    """The second row is the first, except that it fails on the queries of old pages."""
    whole, spoilt = finished("bm25"), finished("bm25", label="Spoilt", k1=3)
    is_old = whole.scores["query_session"] == 0
    spoilt.record.final_measures = {}
    spoilt.rescored = whole.scores.assign(Rprec=whole.scores["Rprec"].where(~is_old, 0)).drop(
        columns=["task", "contains_gold_title", "gold_in_training", "gold_page"]
    )
    _, line = lines_of(table_of([whole, spoilt], rows=["BM25", "Spoilt"], columns=[measure]))
    assert line[1].mark == (LOWER if measure == "final_old" else "")


def test_a_tasks_marks_agree_with_scipy_where_the_difference_is_clear(runs):
    tasks = ["fact_checking", "entity_linking", "slot_filling", "open_domain_qa", "dialogue"]
    columns = [{"task": task} for task in tasks]
    _, line = lines_of(table_of(runs, rows=["title_match", "BM25"], reference="title_match", columns=columns))
    marks = {}
    for task, cell in zip(tasks, line[1:], strict=True):
        ours, theirs = (
            run.last_scores[run.last_scores["task"] == task].groupby("gold_page")["Rprec"].mean() for run in runs[:2]
        )
        p = 1 if ours.equals(theirs) else stats.ttest_rel(ours, theirs).pvalue
        if not 0.005 < p < 0.3:
            marks[cell.mark] = task
            assert bool(cell.mark) == (p < 0.05), task
    assert marks.keys() >= {"", HIGHER}


def test_only_what_is_marked_as_latex_is_left_unescaped(runs):
    raw = {"latex": r"\textsc{Ours} $\lambda$"}
    rows = [{"row": "BM25", "name": raw}, {"group": HOSTILE[1], "rows": [{"row": "Saturated", "name": SIGNS}]}]
    benchmarks = [{"benchmark": "demo", "name": HOSTILE[2]}]
    table = table_of(runs, rows=rows, benchmarks=benchmarks, caption=r"\input{x} 5%", label="main:1", width="column")
    source = latex.render(table, "main")
    assert r"{\textsc{Ours} $\lambda$} &" in source
    assert latex.escape(SIGNS) + " &" in source
    assert "\\caption{\\textbackslash{}input\\{x\\} 5\\%}\n\\label{main:1}" in source
    assert r"\begin{table}" in source
    assert "| Ours λ |" in markdown.render(table)
    assert "<script>" not in markdown.render(table).replace("\\<", "") + notebook.render(table)
    assert ",=1+1" not in csv.render(table).replace('"', "")


def test_macros_hold_each_number_as_it_is_printed_under_a_key_that_a_new_name_keeps(finished):
    seeds = [finished("bm25", split__seed=seed) for seed in (0, 1)]
    table = table_of(seeds, rows=[{"row": "bm25", "name": "Renamed"}], columns=[{"name": "Mine"}], decimals=1)
    finals = [repeat.record.summary().final for repeat in seeds]
    expected = {"bm25/final": f"{np.mean(finals):.1f}", "bm25/final/sd": f"{np.std(finals, ddof=1):.1f}"}
    assert macros.values_of(table) == expected


def test_rows_whose_keys_would_be_alike_do_not_take_each_others_place(finished, no_figures):
    report = build_report([finished("bm25", label="A & B"), finished("title_match", label="A / B")])
    values = {key: text for key, text in macros.values_of(report.chapters[0].tables[0]).items() if "/ap" in key}
    assert (len(set(values.values())), "a-b/ap" in values) == (2, False)


def test_an_authors_note_takes_the_place_of_ours_which_still_reach_the_author(finished):
    sampled = [finished("bm25", evaluation__max_queries=5)]
    assert "A sample of at most 5" in table_of(sampled).notes[0]
    report = report_of(sampled, tables={"main": {"note": "none"}})
    assert "parbox" not in latex.render(report.own_tables[0], "main")
    assert report.notes[0].startswith("Not shown under the table main: A sample of at most 5")


MISTAKES = {
    "tables:\n  main:\n    decimals: 1\n    captoin: x": "line 4: tables.main: Unknown key .* mean caption",
    "tables:\n a:\n  benchmarks: demo\n  rows:\n  - BM25\n  - title_mach": "line 6: tables.a.rows.2: .* title_match",
    "tables: {main: {benchmarks: [demo, demo]}}": "benchmarks.2: .* Give one a `name`",
    "tables: {main: {benchmarks: [demo], rows: [bm25]}}": "rows.1: 'bm25' fits several rows.*BM25; Saturated",
    "tables: {main: {benchmarks: [demo], rows: [BM25, [BM25]]}}": "rows.2.rows.1: .* listed already",
    "tables: {main: {}}": "tables.main.benchmarks: .*Name one of: demo-24-split-0, demo-split-0",
    "tables: {main: {benchmarks: [demo-split-1]}}": "benchmarks.1: Unknown benchmark .* Did you mean demo-split-0",
    "tables: {main: {columns: [ap, finall]}}": "columns.2.measure: Unknown measure 'finall'. Did you mean final",
    "tables: {main: {benchmarks: demo, columns: [vp9]}}": "columns.1: .* has no session 9",
    "tables: {main: {benchmarks: demo, columns: [{task: generic}]}}": "columns.1: Unknown task 'generic'",
    "tables: {main: {benchmarks: demo, columns: [{metric: recall@500}]}}": "columns.1: .*evaluation.depth=500",
    "tables: {main: {columns: [{measure: latency_ms, task: dialogue}]}}": "columns.1: A cost is that of a whole run",
    "tables: {main: {benchmarks: [demo, demo-24], reference: Saturated}}": "reference: Saturated has no run on demo-24",
    "tables: {main: {marks: star}}": "marks: Unknown style 'star'. Did you mean stars",
    "tables: {main: {caption: {latex: '5% more'}}}": "caption: In LaTeX a % begins a comment",
    "tables: {main: {caption: {latex: '\\textsc{x'}}}": "caption: This LaTeX has a brace",
    'tables: {main: {caption: {latex: "\\textsc{x}"}}}': "caption: .* single quotes",
    "tables: {main: {label: 'a}b'}}": "label: .*cannot be used here",
    "tables: {../main: {}}": "cannot be used here",
    "figures: {f: {kind: vp, costs: [storage_mb]}}": "figures.f: A figure of the kind vp has no costs",
    "figures: {f: {kind: vp, benchmark: demo, highlight: dpr}}": "figures.f.highlight: Unknown row 'dpr'",
    "standard: false": "would be empty",
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.items())
def test_a_mistake_is_named_by_its_file_line_and_key(runs, tmp_path, text, message):
    file = tmp_path / "report.yaml"
    file.write_text(text)
    with pytest.raises(FileError, match=message) as caught:
        build_report(runs, ReportOptions(file=ReportFile.read(file)))
    assert caught.value.path == file


def test_a_file_saved_another_way_means_the_same(tmp_path):
    plain, other = tmp_path / "plain.yaml", tmp_path / "other.yaml"
    plain.write_text("tables:\n  main:\n    underline_second: true\n    columns: [final_old, ap]\n    marks: stars\n")
    text = "\ufeffTables:\n\n  main:\n    Underline-Second: True\n    COLUMNS: Final old, AP\n    marks: Stars\n"
    other.write_bytes(text.replace("\n", "\r\n").encode())
    assert ReportFile.read(plain).content == ReportFile.read(other).content


def test_the_starter_works_as_it_is_whatever_the_rows_are_called(finished, tmp_path):
    runs = [
        finished("bm25", label=SIGNS + "\x85\n#"),
        finished("title_match", label="null"),
        finished("bm25", "demo-24"),
    ]
    file = tmp_path / "report.yaml"
    file.write_text(starter(compare(runs)[0]).replace("standard: true", "standard: false"), encoding="utf-8")
    report = build_report(runs, ReportOptions(file=ReportFile.read(file)))
    assert [line[0] for line in lines_of(report.own_tables[1])] == ["null", SIGNS + "\x85\n#"]
    assert [picture.name for picture in report.own_pictures] == ["cost", "forgetting"]


@pytest.mark.parametrize("name", ["report.tex", "report.md", "report.html"])
def test_a_users_own_report_is_not_replaced(name, runs, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=re.escape(f"{name} was not written by a report")):
        write_report(report_of(runs, tables={"main": {"benchmarks": ["demo"]}}), tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_a_users_own_files_are_never_replaced(runs, tmp_path):
    report = report_of(runs, tables={"main": {"benchmarks": ["demo"]}})
    (tmp_path / "tables").mkdir()
    for name in ("macros.tex", "tables/main.tex"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=re.escape("main.tex was not written by a report")):
        write_report(report, tmp_path)
    (tmp_path / "tables/main.tex").unlink()
    for _ in range(2):
        write_report(report, tmp_path)
        assert (tmp_path / "macros.tex").read_text() == "mine"
        assert "main/bm25/final" in (tmp_path / "harness-macros.tex").read_text()


@pytest.mark.parametrize(("measure", "is_named"), [("final", False), ("storage_mb", False), ("train_minutes", True)])
def test_the_hardware_is_named_only_beside_what_depends_on_it(runs, measure, is_named):
    assert ("Measured on" in table_of(runs, columns=[measure]).legend) == is_named
