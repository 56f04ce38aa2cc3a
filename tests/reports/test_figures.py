import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from reports.analysis import Analysis
from reports.authored.schema import ReportFile
from reports.comparison import compare
from reports.highlights import highlights_of
from reports.point_labels import label_points
from reports.report import ReportOptions, build_report
from reports.scatter_plots import Point, pareto_front


def picture_of(runs, venue="acm", **entry):
    file = ReportFile.read({"venue": venue, "standard": False, "figures": {"own": entry}})
    return build_report(runs, ReportOptions(file=file)).own_pictures[0]


def legend_of(picture):
    return [text.get_text() for text in picture.figure.legends[0].texts]


@pytest.mark.parametrize(("venue", "width", "points"), [("acm", "column", 240.12), ("acl", "page", 453.6)])
def test_a_figure_has_its_final_size_and_a_true_type_serif(finished, venue, width, points):
    pdf = picture_of([finished("bm25")], venue, kind="vp", width=width).render("pdf")
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(points)
    assert re.search(rb"/BaseFont /\w+\+(STIX|Lin|Libertinus)", pdf)
    assert b"Type3" not in pdf


def test_a_band_is_one_standard_deviation_over_the_seeds(finished):
    seeds = [finished("bm25", split__seed=seed) for seed in (0, 1)]
    [panel] = picture_of(seeds, kind="forgetting", sessions=[3]).figure.axes
    last_scores = [repeat.record.summary().matrix[4][3] for repeat in seeds]
    corners = panel.collections[0].get_paths()[0].vertices
    at_the_end = corners[corners[:, 0] == 4, 1]
    mean, spread = np.mean(last_scores), np.std(last_scores, ddof=1)
    assert (at_the_end.min(), at_the_end.max()) == pytest.approx((mean - spread, mean + spread))


def test_only_highlighted_rows_are_named_and_the_others_are_still_drawn(finished):
    runs = [finished("bm25"), finished("title_match"), finished("bm25", label="Saturated", k1=3)]
    rows = [{"row": "BM25", "name": "$5"}, "title_match", "Saturated"]
    picture = picture_of(runs, kind="vp", rows=rows, highlight=["$5"])
    assert legend_of(picture) == ["$5", "2 other rows"]
    drawn = sorted(line.get_ydata().tolist() for line in picture.figure.axes[0].lines)
    assert drawn == sorted(run.record.summary().vp for run in runs)


def test_of_many_rows_a_few_are_named_with_the_reference_and_the_strongest(finished):
    runs = [finished("bm25", "demo-24"), *(finished("bm25", "demo-24", k1=k1) for k1 in range(2, 10))]
    [comparison], _ = compare([*runs, finished("title_match", "demo-24")])
    analysis = Analysis.of(comparison, "Rprec")
    named, others = highlights_of(analysis)
    assert (len(named), len(others), analysis.reference in named) == (7, 3, True)
    assert max(row.record.summary().final for row in named) == max(run.record.summary().final for run in runs)


def test_old_pages_are_plotted_against_new_ones_and_the_rows_of_a_method_joined(finished):
    runs = [finished("bm25", k1=9), finished("bm25"), finished("title_match")]
    rows = [{"row": runs[0].record.id, "name": "loose"}, {"row": runs[1].record.id, "name": "usual"}, "title_match"]
    picture = picture_of(runs, kind="old_new", rows=rows)
    [panel] = picture.figure.axes
    points = [[run.record.summary().final_new, run.record.summary().final_old] for run in runs]
    assert [line.get_xydata().tolist() for line in panel.lines] == [points[:2], points[2:]]
    assert [text.get_text() for text in panel.texts] == ["loose", "usual"]
    assert legend_of(picture) == ["BM25", runs[2].record.display.name]


def test_drift_is_plotted_against_crowding(finished):
    run = finished("bm25")
    [panel] = picture_of([run], kind="drift").figure.axes
    summary = run.record.summary()
    assert panel.containers[0].lines[0].get_xydata().tolist() == [[summary.crowding, summary.drift]]


def test_the_pareto_front_holds_the_rows_that_no_other_beats():
    points = {"cheap": (1, 10), "dear": (5, 30), "beaten": (5, 20), "no gain": (2, 10), "twin": (5, 30), "late": (9, 5)}
    points = {name: Point(*point) for name, point in points.items()}
    assert pareto_front(points) == ["cheap", "dear", "twin"]
    assert pareto_front(points, "lower") == ["cheap", "late"]


def test_a_label_steps_aside_from_a_line():
    panel = Figure().add_subplot()
    panel.plot([0, 1], [0, 0])
    label_points(panel, [("start", (0, 0)), ("end", (1, 0))])
    assert [label.get_horizontalalignment() for label in panel.texts] == ["right", "left"]
