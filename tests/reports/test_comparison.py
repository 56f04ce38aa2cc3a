import shutil
from datetime import timedelta
from statistics import fmean, stdev

import pytest

from harness.errors import UserError
from reports.analysis import Analysis
from reports.comparison import compare
from reports.report import ReportOptions, build_report
from reports.sources import Runs
from reports.tables.cost import hardware_note
from tests.sweeps.toys import DIAL


def names(comparison):
    return [row.name for row in comparison.rows]


def test_a_row_is_a_config_less_its_seeds_named_by_its_label_or_by_what_differs(finished):
    runs = [finished("bm25"), finished("bm25", seed=1), finished("bm25", k1=2), finished("bm25", label="Flat", b=0)]
    [comparison], notes = compare([*runs, finished("title_match")])
    assert names(comparison) == ["Title match", "BM25", "BM25 (k1=2.0)", "Flat"]
    assert ([len(row.repeats) for row in comparison.rows], notes) == ([1, 2, 1, 1], [])
    assert comparison.find("bm25").name == "BM25"
    assert len({row.style_number for row in comparison.rows}) == 4


def test_one_label_or_an_edited_method_does_not_merge_rows(finished):
    edited = finished("bm25", seed=1)
    edited.record.fingerprints["code"] = "1234567890"
    [comparison], _ = compare(
        [finished("bm25"), edited, finished("bm25", label="X", b=0), finished("title_match", label="X")]
    )
    assert len(set(names(comparison))) == 4
    assert "BM25 (code revision=1234567)" in names(comparison)


def test_a_setting_without_effect_does_not_split_a_row(finished):
    [comparison], notes = compare([finished(DIAL), finished(DIAL, seed=1, spare=1), finished(DIAL, seed=2, count=1)])
    assert ([len(row.repeats) for row in comparison.rows], notes) == ([2, 1], [])


def test_times_on_a_share_of_the_cores_are_not_passed_off_as_the_whole_machines(finished):
    runs = [finished("bm25"), finished("title_match")]

    def note(*threads):
        for run, count in zip(runs, threads, strict=True):
            for result in run.record.sessions:
                result.environment = result.environment.model_copy(
                    update={"processor": "X", "cores": 8, "threads": count, "gpu": None}
                )
        return hardware_note(compare(runs)[0][0])

    assert (note(8, None), note(2, 2)) == ("Measured on 8 cores of X.", "Measured on 2 of 8 cores of X.")
    assert "cannot all be compared: 2 of 8 cores of X; 8 cores of X." in note(2, 8)


def test_other_data_search_queries_and_sessions_are_kept_apart_with_reasons(finished):
    fast = finished("title_match")
    fast.record.search_mode = "fast"
    others = [
        finished("bm25", "demo-24"),
        finished("bm25", evaluation__queries="validation"),
        finished("bm25", split__sessions=3),
    ]
    comparisons, notes = compare([finished("bm25"), fast, *others])
    assert [each.slug for each in comparisons] == [
        "demo-24-split-0",
        "demo-fast-search-split-0",
        "demo-sessions-3-split-0",
        "demo-split-0",
        "demo-validation-split-0",
    ]
    assert ({len(each.rows) for each in comparisons}, len(notes)) == ({1}, 4)


def test_other_data_under_the_same_name_is_kept_apart(finished):
    other = finished("bm25", "demo-24")
    other.record.data.name = "demo"
    assert len({each.slug for each in compare([finished("bm25"), other])[0]}) == 2


def test_rows_meet_only_on_the_splits_that_both_have(finished):
    runs = [finished("bm25"), finished("bm25", split__seed=1), finished("title_match")]
    (shared, pooled), [note] = compare(runs)
    assert (shared.split_seeds, names(shared), [len(row.repeats) for row in shared.rows]) == (
        (0,),
        ["Title match", "BM25"],
        [1, 1],
    )
    assert (pooled.split_seeds, names(pooled)) == ((0, 1), ["BM25"])
    assert shared.rows[1].style_number == pooled.rows[0].style_number
    assert "never paired" in note


def test_each_split_counts_equally_however_many_seeds_it_has(finished):
    runs = [finished("bm25"), finished("bm25", seed=1), finished("bm25", split__seed=1)]
    [comparison], _ = compare(runs)
    analysis, scores = Analysis(comparison, "Rprec", comparison.rows[0]), [run.record.summary().ap for run in runs]
    estimate = analysis.estimates(comparison.rows[0])[analysis.measures.index("AP")]
    assert scores[0] != scores[2]
    assert (estimate.mean, estimate.spread) == pytest.approx((fmean(scores[1:]), stdev(scores)))


def test_unfinished_damaged_and_copied_runs_are_left_out(finished, tmp_path):
    run = finished("bm25")
    for name in ("copy", "unfinished", "damaged"):
        shutil.copytree(run.folder, tmp_path / name)
    run.record.model_copy(update={"status": "running", "sessions": run.record.sessions[:2]}).write(
        tmp_path / "unfinished"
    )
    (tmp_path / "damaged" / "run.json").write_text("{")
    found = Runs.read([run.folder, *sorted(tmp_path.iterdir())])
    assert len(found.repeats) == 1
    assert "damaged is left out" in found.notes[0]
    assert f"{run.record.id} is left out: it is unfinished (running, 2 of 5 sessions)" in found.notes[1]
    with pytest.raises(UserError, match=r"no finished run.*unfinished"):
        Runs.read([tmp_path / "unfinished"])


def test_runs_that_drew_other_queries_from_the_same_data_are_never_paired(finished):
    older = finished("bm25", evaluation__queries="validation")
    newer = finished("title_match", evaluation__queries="validation")
    newer.record.started_at = older.record.started_at + timedelta(days=1)
    assert names(compare([older, newer])[0][0]) == ["Title match", "BM25"]
    older = finished("bm25", evaluation__queries="validation")
    older.queries = older.queries[1:]
    [comparison], [note] = compare([older, newer])
    assert names(comparison) == ["Title match"]
    assert "scored on other queries" in note


@pytest.mark.parametrize("step", [1, -1])
def test_a_method_as_the_reference_is_its_least_changed_row(finished, step):
    runs = [finished("bm25", "demo-24", b=0.1, k1=0.5), finished("bm25", "demo-24", k1=3)]
    [chapter] = build_report(runs[::step], ReportOptions(reference="bm25")).chapters
    assert chapter.reference.record.changed == {"k1": 3}
