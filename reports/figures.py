"""The figures of a report: Figures 6 to 8 of the CorpusBrain++ paper, and a heat map of the matrix P[t,i].

P[t,i] is the score on session i's queries after session t. Vertical performance (VP) is its diagonal.
"""

import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from harness.metrics.continual import vertical_performance
from harness.records.frames import matrix_frame
from harness.records.record import RunRecord
from reports.analysis import Analysis
from reports.comparison import compare
from reports.drawing import PAGE, Canvas, Picture, label_left_edge, panels, sentence_of
from reports.highlights import Highlights, highlights_of
from reports.names import TASK_NAMES
from reports.rows import Repeat
from reports.scatter_plots import drift_against_crowding, quality_against_cost
from reports.styles import BACKGROUND_STYLE, line_style
from reports.tables.cost import Costs, hardware_note

_FORGETTING_PANELS = 3
_MAX_LABELLED_SESSIONS = 6
_PALE_BLUES = LinearSegmentedColormap.from_list("pale blues", ["#f0f6fc", "#4f9bcb"])  # black digits stay legible

Series = Callable[[Repeat], Sequence[float | None]]
"""Reads from a run one value for each session."""


class _Panel(NamedTuple):
    title: str
    series: Series
    sessions: Sequence[int] = ()  # those that the series has a value for; by default all


class _CostAxis(NamedTuple):
    field: str  # of `Costs`
    label: str
    unit: str


_COST_AXES = (_CostAxis("storage_mb", "Storage", "MB"), _CostAxis("parallel_minutes", "Training time", "minutes"))


def _by_session(
    analysis: Analysis, wanted: Sequence[_Panel], height: float, canvas: Canvas, rows: Highlights
) -> Figure:
    """In each panel a line for each row, and about a named one a band of one standard deviation over its seeds."""
    figure, axes = panels(len(wanted), 3, height, rows.named, canvas=canvas, other_rows=len(rows.others))
    for panel, (title, series, chosen_sessions) in zip(axes, wanted, strict=True):
        sessions = chosen_sessions or analysis.comparison.sessions
        for row in rows.others:
            panel.plot(sessions, row.means(series), **BACKGROUND_STYLE)
        for row in rows.named:
            means = row.means(series)
            spreads = np.array([estimate.spread for estimate in row.estimates(series)], float)
            style = line_style(row)
            panel.plot(sessions, means, **style)
            if len(row.repeats) > 1:
                panel.fill_between(sessions, means - spreads, means + spreads, color=style["color"], alpha=0.14, lw=0)
        panel.set(title=title, xlabel="Session")
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        panel.grid(axis="y")
        label_left_edge(panel, f"{analysis.metric_label} (%)")
    return figure


def _reading_note(panel_count: int, rows: Highlights) -> str:
    """The caption's second sentence, if it needs one."""
    clauses = []
    if panel_count > 1:
        clauses.append("scales differ")
    if any(len(row.repeats) > 1 for row in rows.named):
        clauses.append("a band is one standard deviation over seeds")
    return sentence_of(clauses)


def vertical_performance_curve(analysis: Analysis, canvas: Canvas = PAGE, rows: Highlights | None = None) -> Picture:
    """The score on each session's own queries, in one panel."""
    rows = rows or highlights_of(analysis)
    figure = _by_session(analysis, [_Panel("", lambda repeat: analysis.summary(repeat).vp)], 2.0, canvas, rows)
    caption = f"{analysis.subject} for each session's own queries (VP).{_reading_note(1, rows)}"
    return Picture(figure, "vp", caption, canvas=canvas)


def vp_by_task(analysis: Analysis, canvas: Canvas = PAGE, rows: Highlights | None = None) -> Picture:
    """The score on each session's own queries, with a panel for each task (Figure 6)."""
    rows = rows or highlights_of(analysis)
    tasks = list(analysis.comparison.record.task_matrices(analysis.metric))

    def task_vp(task: str, repeat: Repeat) -> list[float | None]:
        return vertical_performance(repeat.record.task_matrices(analysis.metric)[task])

    titles = {"generic": ""} if tasks == ["generic"] else TASK_NAMES
    wanted = [_Panel(titles[task], partial(task_vp, task)) for task in tasks]
    if len(tasks) > 1:
        wanted.append(_Panel("All data sets", lambda repeat: analysis.summary(repeat).vp))
    figure = _by_session(analysis, wanted, 1.9, canvas, rows)
    caption = f"{analysis.subject} for each session's own queries (VP), by task.{_reading_note(len(wanted), rows)}"
    return Picture(figure, "tasks", caption, canvas=canvas)


def forgetting(
    analysis: Analysis, canvas: Canvas = PAGE, rows: Highlights | None = None, sessions: Sequence[int] = ()
) -> Picture:
    """The score on the queries of some `sessions`, by default the first, as later sessions arrive (Figure 7)."""
    rows = rows or highlights_of(analysis)
    comparison = analysis.comparison

    def panel_of(session: int) -> _Panel:
        scored_after = [later for later in comparison.sessions if session in comparison.record.scored_sessions(later)]

        def scores(repeat: Repeat) -> list[float | None]:
            return [analysis.summary(repeat).matrix[later][session] for later in scored_after]

        return _Panel(f"Queries of session {session}", scores, scored_after)

    sessions = sessions or comparison.sessions[:-1][: canvas.panels_across(_FORGETTING_PANELS)]
    wanted = [panel_of(session) for session in sessions]
    figure = _by_session(analysis, wanted, 2.1, canvas, rows)
    caption = f"Forgetting: {analysis.subject} as later sessions arrive{_moving_gold_note(analysis)}."
    return Picture(figure, "forgetting", caption + _reading_note(len(wanted), rows), canvas=canvas)


def _moving_gold_note(analysis: Analysis) -> str:
    if not analysis.comparison.record.data.moving_gold:
        return ""
    return ", against each session's own gold"


def trade_off(analysis: Analysis, canvas: Canvas = PAGE) -> Picture | None:
    """The last session's score against storage and training time (Figure 8).

    The costs are multiples of those of a method that `is_cost_unit`, and absolute if there is none.
    """
    comparison = analysis.comparison
    costs = {row: Costs(*row.means(Costs.of)) for row in analysis.rows if row.record.costs}
    if not costs:
        return None
    unit_row = next((row for row in comparison.standard_rows() if row.display.is_cost_unit and row in costs), None)
    last_session = comparison.sessions[-1]
    figure, axes = panels(len(_COST_AXES), 2, 2.4, list(costs), canvas=canvas, has_lines=False, sharey=True)
    for panel, axis in zip(axes, _COST_AXES, strict=True):
        if unit_row:
            unit_cost = getattr(costs[unit_row], axis.field)
            _label_cost_axis(panel, f"{axis.label} relative to {unit_row.name}", tick_suffix="×")
        else:
            unit_cost = 1
            _label_cost_axis(panel, f"{axis.label} ({axis.unit})", tick_suffix="")
        for row, row_costs in costs.items():
            vp = row.means(lambda repeat: analysis.summary(repeat).vp)
            style: dict[str, Any] = line_style(row) | {"linestyle": "none", "markersize": 6.5}
            panel.plot(getattr(row_costs, axis.field) / unit_cost, vp[last_session], **style)
        panel.margins(0.08)
        panel.grid()
    axes[0].set_ylabel(f"VP{last_session}, {analysis.metric_label} (%)")
    caption = (
        f"{analysis.subject} in the last session against storage and training time, in which only each session's "
        f"slowest adapter counts. {hardware_note(comparison, brief=True)}"
    )
    return Picture(figure, "trade-off", caption, canvas=canvas)


def _label_cost_axis(panel: Axes, label: str, tick_suffix: str) -> None:
    panel.set_xlabel(label)
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}{tick_suffix}"))


def heat_map(analysis: Analysis, canvas: Canvas = PAGE) -> Picture:
    """The matrix P[t,i] of each row, on one scale of colour."""
    sessions = len(analysis.comparison.sessions)

    def flat_square_matrix(repeat: Repeat) -> list[float | None]:
        return matrix_frame(analysis.summary(repeat).matrix).to_numpy().ravel().tolist()

    matrices = np.array([row.means(flat_square_matrix).reshape(sessions, sessions) for row in analysis.rows])
    lowest = np.nanmin(matrices)
    highest = np.nanmax(matrices)
    figure, axes = panels(len(matrices), 4, 1.9 if len(matrices) > 3 else 2.5, canvas=canvas)
    for panel, row, matrix in zip(axes, analysis.rows, matrices, strict=True):
        mesh = panel.pcolormesh(range(sessions), range(sessions), matrix, cmap=_PALE_BLUES, vmin=lowest, vmax=highest)
        _label_matrix(panel, row.shown_name, matrix)
    figure.supxlabel("Queries of session i", size=8)
    figure.supylabel("After session t", size=8)
    figure.colorbar(mesh, ax=axes, shrink=min(0.8, 4 / len(axes)), label=f"{analysis.metric_label} (%)")
    caption = f"The matrix P(t,i): {analysis.subject}{_moving_gold_note(analysis)}."
    return Picture(figure, "matrix", caption, canvas=canvas)


def _label_matrix(panel: Axes, title: str, matrix: np.ndarray) -> None:
    """The title, the ticks, and each cell's score if there is room for it."""
    sessions = len(matrix)
    ticks = range(0, sessions, math.ceil(sessions / _MAX_LABELLED_SESSIONS))
    panel.set(title=textwrap.fill(title, 28), xticks=ticks, yticks=ticks, aspect="equal")
    panel.invert_yaxis()
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    if sessions <= _MAX_LABELLED_SESSIONS:
        for t, i in np.argwhere(np.isfinite(matrix)):
            panel.text(i, t, f"{matrix[t, i]:.1f}", ha="center", va="center", size=7, in_layout=False)


def all_figures(analysis: Analysis, canvas: Canvas = PAGE) -> list[Picture]:
    """Every figure that makes sense for the comparison."""
    kinds: list[Callable[[Analysis, Canvas], Picture | None]] = [trade_off, quality_against_cost]
    if len(analysis.comparison.sessions) > 1:
        kinds = [vp_by_task, forgetting, drift_against_crowding, *kinds, heat_map]
    with canvas.style():
        pictures = [draw(analysis, canvas) for draw in kinds]
    return [picture for picture in pictures if picture is not None]


def run_figures(record: RunRecord, folder: Path) -> dict[str, bytes]:
    """One run's own figures as PNG files, by name, for its tracker."""
    if len(record.sessions) <= 1:
        return {}
    [comparison], _ = compare([Repeat(record, folder)])
    analysis = Analysis(comparison, record.data.metric, comparison.rows[0])
    with PAGE.style():
        pictures = [vp_by_task(analysis), forgetting(analysis), heat_map(analysis)]
    return {f"{picture.name}.png": picture.render("png") for picture in pictures}
