"""Everything that a report says, before it is given a format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from harness.data.store import Store
from harness.errors import UserError, require_known, unknown
from reports import published
from reports.analysis import Analysis, default_reference
from reports.comparison import Comparison, compare
from reports.disagreements import Disagreements, disagreements
from reports.drawing import Picture
from reports.figures import all_figures
from reports.rows import Repeat, Row
from reports.statistics import Test
from reports.table import Table
from reports.tables import diagnostics, effectiveness
from reports.tables.benchmark import benchmark_statistics, provenance
from reports.tables.case_study import case_study, named_queries
from reports.tables.cost import cost
from reports.texts import Texts


@dataclass(frozen=True)
class ReportOptions:
    metric: str | None = None
    reference: str | None = None
    test: Test = "randomisation"
    cases: Sequence[str] = ()
    recall_by: Sequence[str] = ()
    with_paper: bool = False


@dataclass(frozen=True)
class Chapter:
    """One comparison. Its first table is the paper's Table 4."""

    comparison: Comparison
    reference: Row
    tables: list[Table]
    pictures: list[Picture]
    disagreements: Disagreements | None
    notes: list[str]


@dataclass(frozen=True)
class Report:
    chapters: list[Chapter]
    notes: list[str]


def _check(options: ReportOptions, repeats: Sequence[Repeat], rows: Sequence[Row]) -> None:
    metrics = {metric for repeat in repeats for metric in repeat.record.sessions[0].scores}
    if options.metric and options.metric not in metrics:
        raise unknown("metric", options.metric, metrics)
    names = {alias for row in rows for alias in row.aliases}
    if options.reference and options.reference not in names:
        raise unknown("row", options.reference, {alias for row in rows for alias in row.aliases[:2]})
    settings = {key for repeat in repeats for key in repeat.record.settings}
    require_known("setting", options.recall_by, settings)
    for name in options.cases:
        if not any(named_queries(repeat.queries, name).any() for repeat in repeats):
            raise UserError(f"No run has the query {name!r}. Give --case an id from a run's queries.parquet.")


def chapter_of(comparison: Comparison, options: ReportOptions, store: Store | None) -> Chapter:
    metric, notes = options.metric or comparison.record.data.metric, []
    named = [row for row in comparison.rows if options.reference in row.aliases]
    reference = min(named, key=lambda row: row.name != options.reference, default=default_reference(comparison))
    if options.reference and not named:
        notes.append(f"There is no row {options.reference} here, so the tests are against {reference.name}.")
    analysis = Analysis(comparison, metric, reference, options.test)
    quotes = options.with_paper and (metric, len(comparison.sessions)) == (published.METRIC, published.SESSIONS)
    if options.with_paper and not quotes:
        notes.append("The paper's rows are not quoted: they are R-precision over five sessions.")
    if store is None:
        notes.append("The data is not in this workspace, so queries and pages are shown by id. --data brings it in.")
    from_test_files = comparison.ground.queries == "test" or comparison.record.settings["split.train_share"]
    texts = Texts(store, "dev" if from_test_files else "train")
    tables = [
        effectiveness.overall(analysis, quotes),
        effectiveness.significance(analysis),
        effectiveness.naive_variants(analysis),
        effectiveness.forward_transfer(analysis, quotes),
        effectiveness.by_dataset(analysis),
        *diagnostics.breakdowns(analysis),
        diagnostics.old_page_bias(comparison),
        diagnostics.recall(comparison, options.recall_by),
        diagnostics.indexing_accuracy(comparison),
        cost(comparison),
        case_study(analysis, texts, options.cases),
        benchmark_statistics(comparison),
        provenance(comparison),
    ]
    said: dict[str, dict[str, None]] = {}
    for row in comparison.rows:
        for notice in (notice for repeat in row.repeats for notice in repeat.record.notices):
            said.setdefault(notice, {})[row.name] = None
    notes += [
        note if len(rows) == len(comparison.rows) else f"{', '.join(rows)}: {note}" for note, rows in said.items()
    ]
    disputes = disagreements(analysis, texts) if len(comparison.rows) > 1 else None
    return Chapter(comparison, reference, list(filter(None, tables)), all_figures(analysis), disputes, notes)


def build_report(
    repeats: Sequence[Repeat],
    options: ReportOptions | None = None,
    find_store: Callable[[str], Store | None] = lambda digest: None,
    notes: Sequence[str] = (),
) -> Report:
    """`find_store` looks up prepared data by its digest, for the text of queries and titles."""
    options = options or ReportOptions()
    comparisons, separations = compare(repeats)
    _check(options, repeats, [row for comparison in comparisons for row in comparison.rows])
    chapters, notes = [], [*notes, *separations]
    for comparison in comparisons:
        rows = [row for row in comparison.rows if not options.metric or options.metric in row.record.sessions[0].scores]
        notes += [
            f"{row.name} is left out: it did not search deep enough for {options.metric}."
            for row in comparison.rows
            if row not in rows
        ]
        if rows:
            chapters.append(chapter_of(replace(comparison, rows=rows), options, find_store(comparison.ground.data)))
    return Report(chapters, notes)
