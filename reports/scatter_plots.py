"""The figures with a point for each row: old against new pages, drift against crowding, and quality against cost."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from reports.analysis import Analysis
from reports.drawing import PAGE, Canvas, Picture, label_left_edge, panels, sentence_of
from reports.highlights import Highlights, highlights_of
from reports.measures import MEASURES, Measure
from reports.names import Variant
from reports.point_labels import Position, label_points
from reports.rows import Repeat, Row
from reports.styles import BACKGROUND_STYLE, line_style
from reports.tables.cost import COST_COLUMNS, Costs, hardware_note

DEFAULT_COSTS = ("train_minutes", "storage_mb", "latency_ms")
_LOGARITHMIC_RATIO = 30  # of the greatest cost to the least


class Point(NamedTuple):
    """A row's means, and their standard deviations if it has several seeds."""

    x: float
    y: float
    x_spread: float | None = None
    y_spread: float | None = None


def old_against_new(analysis: Analysis, canvas: Canvas = PAGE, rows: Highlights | None = None) -> Picture | None:
    """What each row keeps against what it learns. Rows of one method, as at several budgets, are joined in order."""

    def finals(repeat: Repeat) -> list[float | None]:
        summary = analysis.summary(repeat)
        return [summary.final_new, summary.final_old]

    points = _points(analysis.rows, finals)
    if not points:
        return None
    rows = Highlights.of(points, (rows or highlights_of(analysis)).named)
    paths = _by_method(rows.named)
    figure, [panel] = panels(1, 1, 2.6, list(paths), canvas=canvas, other_rows=len(rows.others), has_lines=False)
    _scatter(panel, {row: points[row] for row in rows.others}, rows)
    labels: list[tuple[str, Position]] = []
    for method, path in paths.items():
        style: dict[str, Any] = line_style(method) | {"markersize": 6}
        panel.plot([points[row].x for row in path], [points[row].y for row in path], **style)
        if len(path) > 1:
            labels += [(row.shown_name.removeprefix(method.name).strip(" ,()"), points[row][:2]) for row in path]
    label_points(panel, labels)

    panel.set(xlabel="Final on new pages (%)", ylabel="Final on old pages (%)")
    caption = f"Old against new gold pages, in {analysis.subject}."
    clauses = ["a line joins the rows of one method"] if len(paths) < len(rows.named) else []
    return Picture(figure, "old-new", caption + sentence_of(clauses), canvas=canvas)


def _by_method(rows: Sequence[Row]) -> dict[Row, list[Row]]:
    """The rows of each method and ablation, under a row that stands for them in the legend."""
    groups: dict[tuple[Variant, str | None], list[Row]] = {}
    for row in rows:
        system = row.record.settings.get("system")  # what tells imported runs apart
        groups.setdefault((row.variant, system), []).append(row)
    paths = {}
    for group in groups.values():
        first = group[0]
        paths[first if len(group) == 1 else replace(first, name=first.display.name, given_name="")] = group
    return paths


def drift_against_crowding(analysis: Analysis, canvas: Canvas = PAGE, rows: Highlights | None = None) -> Picture | None:
    """Where each row's BWT comes from. None if no row has a drift."""

    def losses(repeat: Repeat) -> list[float | None]:
        summary = analysis.summary(repeat)
        return [summary.crowding, summary.drift]

    def drift_bounds(repeat: Repeat) -> list[float | None]:
        summary = analysis.summary(repeat)
        return list(summary.drift_range or (summary.drift, summary.drift))

    points = _points(analysis.rows, losses)
    if not points:
        return None
    rows = Highlights.of(points, (rows or highlights_of(analysis)).named)
    figure, [panel] = panels(1, 1, 2.4, rows.named, canvas=canvas, other_rows=len(rows.others), has_lines=False)
    panel.axhline(0, color="0.5", linewidth=0.5, zorder=0)
    panel.axvline(0, color="0.5", linewidth=0.5, zorder=0)
    _scatter(panel, points, rows)
    clauses = _bars_clause(rows)

    panel.set(xlim=panel.get_xlim(), ylim=panel.get_ylim())  # a long range must not squeeze the points
    uncertain = [row for row in rows.named if any(analysis.summary(repeat).drift_range for repeat in row.repeats)]
    for row in uncertain:
        # The two add up to BWT, which is known, so what one could gain the other would lose.
        bounds = row.means(drift_bounds)
        bwt = points[row].x + points[row].y
        panel.plot(bwt - bounds, bounds, color=line_style(row)["color"], linewidth=0.7, linestyle=":")
    if uncertain:
        clauses.append("a dotted line, cut at the frame, is the range that shallow rankings leave open")

    panel.set(xlabel="Crowding (points)", ylabel="Drift (points)")
    caption = f"What earlier queries lose in {analysis.subject}, by forgetting (drift) and to new pages (crowding)."
    return Picture(figure, "drift-crowding", caption + sentence_of(clauses), canvas=canvas)


def quality_against_cost(
    analysis: Analysis,
    canvas: Canvas = PAGE,
    rows: Highlights | None = None,
    costs: Sequence[str] = DEFAULT_COSTS,
    measure: Measure = MEASURES["final"],
) -> Picture | None:
    """A panel for each field of `Costs`, with its Pareto front. None if no row has a cost.

    Unless `rows` are chosen, those on any front are named too.
    """

    def points_for(cost: str) -> dict[Row, Point]:
        def cost_and_score(repeat: Repeat) -> list[float | None]:
            return [getattr(Costs.of(repeat), cost), measure.read(analysis.summary(repeat))]

        return _points(analysis.rows, cost_and_score)

    points_by_cost = {cost: points_for(cost) for cost in costs}
    drawn = [row for row in analysis.rows if any(row in points for points in points_by_cost.values())]
    if not drawn:
        return None
    fronts = {cost: pareto_front(points, measure.better) for cost, points in points_by_cost.items()}
    named = rows.named if rows else [*highlights_of(analysis).named, *(row for on in fronts.values() for row in on)]
    rows = Highlights.of(drawn, named)

    figure, axes = panels(
        len(costs), 3, 2.2, rows.named, canvas=canvas, other_rows=len(rows.others), has_lines=False, sharey=True
    )
    for panel, (cost, points) in zip(axes, points_by_cost.items(), strict=True):
        front = [points[row] for row in fronts[cost]]
        panel.step([each.x for each in front], [each.y for each in front], where="post", color="0.35", linewidth=0.7)
        _scatter(panel, points, rows)
        _label_cost_axis(panel, cost, [point.x for point in points.values()])
        label_left_edge(panel, f"{measure.header}, {analysis.metric_label} (%)")
    clauses = ["the line is the Pareto front", *_bars_clause(rows)]
    caption = f"{measure.header} in {analysis.subject} against cost; {'; '.join(clauses)}."
    return Picture(
        figure, "pareto", f"{caption} {hardware_note(analysis.comparison, brief=True)}".strip(), canvas=canvas
    )


def pareto_front(points: Mapping[Row, Point], better: str = "higher") -> list[Row]:
    """Cheapest first, the rows that no other beats in cost (x) or in score (y) without being worse in the other."""
    sign = 1 if better == "higher" else -1
    front: list[Row] = []
    for row in sorted(points, key=lambda row: (points[row].x, -sign * points[row].y)):
        best = points[front[-1]] if front else None
        if best is None or sign * points[row].y > sign * best.y or points[row][:2] == best[:2]:
            front.append(row)
    return front


def _points(rows: Sequence[Row], coordinates: Callable[[Repeat], Sequence[float | None]]) -> dict[Row, Point]:
    """Of the rows for which both of a run's `coordinates` are defined."""
    points = {}
    for row in rows:
        x, y = row.estimates(coordinates)
        if x.mean is not None and y.mean is not None:
            points[row] = Point(x.mean, y.mean, x.spread, y.spread)
    return points


def _scatter(panel: Axes, points: Mapping[Row, Point], rows: Highlights) -> None:
    for row, point in points.items():
        if row in rows.others:
            panel.plot(point.x, point.y, marker=".", **BACKGROUND_STYLE)
            continue
        style: dict[str, Any] = line_style(row) | {"linestyle": "none", "markersize": 6}
        panel.errorbar(point.x, point.y, point.y_spread, point.x_spread, elinewidth=0.6, **style)
    panel.margins(0.08)
    panel.grid()
    panel.set_axisbelow(True)


def _label_cost_axis(panel: Axes, cost: str, values: Sequence[float]) -> None:
    panel.set_xlabel(COST_COLUMNS[cost].header)
    if values and min(values) > 0 and max(values) / min(values) > _LOGARITHMIC_RATIO:
        panel.set_xscale("log")
        panel.xaxis.set_minor_formatter(NullFormatter())
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _bars_clause(rows: Highlights) -> list[str]:
    has_bars = any(len(row.repeats) > 1 for row in rows.named)
    return ["a bar is one standard deviation over seeds"] if has_bars else []
