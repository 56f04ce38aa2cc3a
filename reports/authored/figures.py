"""An author's figure: one of the report's kinds, with their rows, names and size."""

from collections.abc import Sequence
from dataclasses import replace

from harness._support.file_schema import at
from harness.errors import UserError
from reports import figures, scatter_plots, scoring
from reports.analysis import Analysis, analysis_of
from reports.authored.schema import FigureEntry
from reports.authored.selection import comparison_named, line_named, lines_of, require_session
from reports.comparison import Comparison
from reports.drawing import Canvas, Picture, Venue
from reports.highlights import Highlights
from reports.measures import measure_named


def own_figure(
    name: str, entry: FigureEntry, comparisons: Sequence[Comparison], metric: str | None, venue: Venue
) -> tuple[Picture, Comparison, list[str]]:
    """The figure, the rows behind it, and notes on how they were scored. `metric` is for an entry that names none."""
    with at("benchmark"):
        comparison = comparison_named(entry.benchmark, comparisons)
    lines = lines_of(entry.rows, [comparison])
    rows = [replace(row, given_name=line.name) for line in lines for row in filter(None, line.rows)]
    notes: list[str] = []
    with at("metric"):
        metric = scoring.chosen_metric(replace(comparison, rows=rows), entry.metric or metric, notes)
        analysis = analysis_of(comparison, rows, metric)

    highlights = Highlights(analysis.rows, []) if entry.rows else None
    if entry.highlight:
        with at("highlight"):
            named = [analysis.rows[lines.index(line_named(each, lines))] for each in entry.highlight]
        highlights = Highlights.of(analysis.rows, named)

    canvas = Canvas(venue, entry.width)
    with canvas.style():
        picture = _drawn(entry, analysis, canvas, highlights)
    picture = replace(picture, name=name, caption=entry.caption or picture.caption, label=entry.label)
    return picture, analysis.comparison, notes


def _drawn(entry: FigureEntry, analysis: Analysis, canvas: Canvas, rows: Highlights | None) -> Picture:
    comparison = analysis.comparison
    if entry.kind != "pareto" and len(comparison.sessions) == 1:
        raise UserError(f"{comparison.title} has one session, so there is no figure of the kind {entry.kind}.")
    picture: Picture | None
    match entry.kind:
        case "vp":
            picture = figures.vertical_performance_curve(analysis, canvas, rows)
        case "tasks":
            picture = figures.vp_by_task(analysis, canvas, rows)
        case "forgetting":
            with at("sessions"):
                for session in entry.sessions:
                    require_session(session, comparison)
            picture = figures.forgetting(analysis, canvas, rows, entry.sessions)
        case "matrix":
            picture = figures.heat_map(analysis, canvas)
        case "old_new":
            picture = scatter_plots.old_against_new(analysis, canvas, rows)
        case "drift":
            picture = scatter_plots.drift_against_crowding(analysis, canvas, rows)
        case "pareto":
            measure = measure_named(entry.measure)
            with at("measure"):
                require_session(measure.session or 0, comparison)
            picture = scatter_plots.quality_against_cost(analysis, canvas, rows, entry.costs, measure)
    if picture is None:
        raise UserError("None of the rows has both of the values that this figure plots. Choose other rows.")
    return picture
