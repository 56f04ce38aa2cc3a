"""The table that takes Final and backward transfer (BWT) apart: old and new gold pages, drift and crowding."""

from reports.analysis import Analysis
from reports.measures import MEASURES
from reports.rows import Repeat
from reports.table import Column, Section, Table, estimate_line
from reports.tables.effectiveness import measure_columns

_FIELDS = ("final", "final_old", "final_new", "bwt", "drift", "crowding")
_RANGE_COLUMNS = {
    "drift_least": Column("Least drift", digits=2),
    "drift_most": Column("Most drift", digits=2),
    "drift_undecided": Column("Undecided (%)", digits=1),
}
SHALLOW_NOTE = (
    "Drift and crowding are estimates, since the rankings of the undecided queries are too shallow to tell. A greater "
    "evaluation.depth narrows the range that drift can lie in."
)


def drift_and_crowding(analysis: Analysis) -> Table | None:
    """Where some row's rankings are too shallow to tell its drift, every row has the range that it lies in."""
    comparison = analysis.comparison
    if len(comparison.sessions) == 1:
        return None
    columns = dict(zip(_FIELDS, measure_columns([MEASURES[field].header for field in _FIELDS]), strict=True))
    is_uncertain = any(analysis.summary(repeat).drift_range for repeat in comparison.repeats)
    if is_uncertain:
        # A bold estimate would claim an order that the rankings do not show.
        columns |= {field: Column(MEASURES[field].header, digits=2) for field in ("drift", "crowding")}
        columns |= _RANGE_COLUMNS

    def figures(repeat: Repeat) -> list[float | None]:
        return [getattr(analysis.summary(repeat), field) for field in columns]

    lines = [estimate_line(row.name, row.estimates(figures)) for row in analysis.rows]
    common_pages = "the pages that their own session had"
    if comparison.record.data.moving_gold:
        common_pages = "the pages and the gold that both sessions have"
    legend = (
        f"{comparison.seeds_note()} Final old is Final on the queries all of whose gold pages "
        f"session 0 had, and Final new on the others. Drift is what earlier queries lose even among {common_pages}, "
        "which is forgetting. Crowding is the rest of BWT."
    )
    notes = [SHALLOW_NOTE] if is_uncertain else []
    title = "Old and new pages, drift and crowding"
    all_columns = [Column("Method"), *columns.values()]
    return Table("drift", title, f"{analysis.subject}.", all_columns, [Section(lines)], notes, legend)
