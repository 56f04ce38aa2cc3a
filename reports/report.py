"""Everything that a report says, before it is given a format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from harness._support.file_schema import at
from harness.data.store import Store
from harness.errors import FileError, UserError, require_known
from harness.metrics import measures
from reports import judgments, published, scoring
from reports.analysis import Analysis
from reports.authored.figures import own_figure
from reports.authored.schema import Content, ReportFile, naming_the_file
from reports.authored.tables import OwnTable
from reports.comparison import Comparison, compare
from reports.disagreements import Disagreements, disagreements
from reports.drawing import PAGE, Canvas, Picture, Venue
from reports.figures import all_figures
from reports.rows import Repeat, Row, require_row_called
from reports.statistics import Test
from reports.table import Table
from reports.tables import diagnostics, effectiveness
from reports.tables.benchmark import benchmark_statistics, provenance
from reports.tables.case_study import case_study, named_queries
from reports.tables.cost import cost
from reports.tables.forgetting import drift_and_crowding
from reports.texts import Texts


@dataclass(frozen=True)
class ReportOptions:
    """The choices that a user makes for a report.

    Args:
        metric: The ranking metric of the tables, recorded or not. By default it is the runs' headline metric.
        reference: The row that the others are tested against, by its name, its method or the id of one of its runs.
        test: The paired test behind the marks of significance.
        cases: The ids of the queries for the case study.
        recall_by: Settings to show as columns of the recall table.
        with_paper: Whether to quote the rows of the CorpusBrain++ paper below the measured ones.
        file: The author's own tables and figures.
        venue: Whose pages the figures are drawn for. By default the file's, or else ACM's.
    """

    metric: str | None = None
    reference: str | None = None
    test: Test = "randomisation"
    cases: Sequence[str] = ()
    recall_by: Sequence[str] = ()
    with_paper: bool = False
    file: ReportFile | None = None
    venue: Venue | None = None

    @property
    def canvas(self) -> Canvas:
        return Canvas(self.venue or (self.file and self.file.content.venue) or PAGE.venue)


@dataclass(frozen=True)
class Chapter:
    """The tables and figures of one comparison. The first table is the overall one."""

    comparison: Comparison
    reference: Row
    tables: list[Table]
    pictures: list[Picture]
    disagreements: Disagreements | None
    notes: list[str]

    @property
    def table_notes(self) -> list[str]:
        """The notes that stand under its tables, each once."""
        return list(dict.fromkeys(note for table in self.tables for note in table.notes))


@dataclass(frozen=True)
class Report:
    """A chapter for each comparison, and notes on the runs that were kept apart or left out.

    Attributes:
        own_tables: Those of the report file.
        own_pictures: Its figures.
        own_comparisons: The rows behind them.
        data_citations: The BibTeX entries of the benchmarks.
    """

    chapters: list[Chapter]
    notes: list[str]
    own_tables: list[Table] = field(default_factory=list)
    own_pictures: list[Picture] = field(default_factory=list)
    own_comparisons: list[Comparison] = field(default_factory=list)
    data_citations: list[str] = field(default_factory=list)

    @property
    def comparisons(self) -> list[Comparison]:
        """All that any table or figure shows."""
        return [*self.own_comparisons, *(chapter.comparison for chapter in self.chapters)]

    @property
    def main_tables(self) -> list[Table]:
        """The author's own, or else each chapter's overall table."""
        return self.own_tables or [chapter.tables[0] for chapter in self.chapters]


def build_report(
    repeats: Sequence[Repeat],
    options: ReportOptions | None = None,
    find_store: Callable[[str], Store | None] = lambda digest: None,
    notes: Sequence[str] = (),
) -> Report:
    """Compare finished runs. A comparison that cannot be made is named in a note, and stops no other.

    Args:
        repeats: The runs.
        options: The user's choices.
        find_store: Looks up prepared data by its digest. Without the data, queries and pages are shown by id.
        notes: Remarks to put before the report's own.
    """
    options = options or ReportOptions()
    comparisons, separation_notes = compare(repeats)
    _check_options(options, repeats, comparisons)
    report = Report([], [*notes, *separation_notes])
    if options.file:
        with naming_the_file(options.file.path):
            _add_own(report, options.file.content, comparisons, options)
    if options.file is None or options.file.content.standard:
        _add_chapters(report, comparisons, options, find_store)
    return replace(report, notes=list(dict.fromkeys(report.notes)))


def _add_own(report: Report, content: Content, comparisons: Sequence[Comparison], options: ReportOptions) -> None:
    """A mistake in any of them stops the report, since a paper would go on including the old table."""
    for name, table_entry in content.tables.items():
        with at("tables", name):
            own = OwnTable(name, table_entry, comparisons, options.metric, options.test)
        report.own_tables.append(own.table())
        report.own_comparisons.extend(own.shown_rows)
        report.notes.extend(own.hidden_notes)
    for name, figure_entry in content.figures.items():
        with at("figures", name):
            picture, drawn, notes = own_figure(name, figure_entry, comparisons, options.metric, options.canvas.venue)
        report.own_pictures.append(picture)
        report.own_comparisons.append(drawn)
        report.notes.extend(notes)


def _add_chapters(
    report: Report, comparisons: Sequence[Comparison], options: ReportOptions, find_store: Callable[[str], Store | None]
) -> None:
    failures = []
    last_error = None
    for comparison in comparisons:
        try:
            metric = scoring.chosen_metric(comparison, options.metric, report.notes)
            deep_enough = _without_shallow_rows(comparison, metric, report.notes)
            store = find_store(comparison.key.data)
            report.chapters.append(chapter_of(deep_enough, replace(options, metric=metric), store, comparisons))
        except Exception as error:  # whatever a damaged record leads to
            failures.append(_failure_note(comparison, error))
            last_error = error
    if failures and not report.chapters:
        raise UserError("\n".join(failures)) from last_error
    report.notes[:0] = failures


def _failure_note(comparison: Comparison, error: Exception) -> str:
    cause = str(error)
    if not isinstance(error, UserError):
        run_ids = ", ".join(repeat.record.id for repeat in comparison.repeats)
        cause = f"{type(error).__name__}: {error}. A record may be damaged. Report on each to find it: {run_ids}."
    return f"There are no tables for {comparison.title}. {cause}"


def _without_shallow_rows(comparison: Comparison, metric: str, notes: list[str]) -> Comparison:
    """The rows whose rankings reach the metric's cut-off. The others are named in `notes`."""
    deepest = max(comparison.rows, key=lambda row: row.record.depth)
    measures.require_depth(metric, deepest.record.depth, deepest.name)
    rows = []
    for row in comparison.rows:
        if measures.fits(metric, row.record.depth):
            rows.append(row)
        else:
            notes.append(
                f"{row.name} is left out of {comparison.title}: it did not search deep enough for {metric}. "
                f"Run it with --set evaluation.depth={measures.depth_needed(metric)}."
            )
    return replace(comparison, rows=rows)


def chapter_of(
    comparison: Comparison, options: ReportOptions, store: Store | None, others: Sequence[Comparison] = ()
) -> Chapter:
    """The chapter on one comparison. `store` is its prepared data, if that is at hand, and `others` the report's."""
    scoring.require_same_queries(comparison.repeats)
    notes: list[str] = []
    metric = scoring.chosen_metric(comparison, options.metric, notes)
    analysis = Analysis.of(comparison, metric, _named_row(comparison, options.reference), options.test)
    scored = analysis.comparison
    reference = analysis.reference
    if options.reference and not reference.is_called(options.reference):
        notes.append(f"There is no row {options.reference} here, so the tests are against {reference.name}.")

    is_papers_metric = judgments.metric_label(scored, metric) == measures.label(published.METRIC)
    if options.with_paper and not (is_papers_metric and len(comparison.sessions) == published.SESSIONS):
        notes.append("The paper's rows are not quoted: they are R-precision over five sessions.")
        options = replace(options, with_paper=False)

    if store is None:
        notes.append("The data is not in this workspace, so queries and pages are shown by id. --data brings it in.")
    texts = Texts.of(comparison.record, store)
    tables = _tables(analysis, comparison, texts, options, _on_other_splits(analysis, others))
    notes += [notice for notice in _notices(scored) if notice not in tables[0].notes]
    return Chapter(
        scored,
        reference,
        tables=tables,
        pictures=all_figures(analysis, options.canvas),
        disagreements=disagreements(analysis, texts) if len(comparison.rows) > 1 else None,
        notes=notes,
    )


def _on_other_splits(analysis: Analysis, comparisons: Sequence[Comparison]) -> list[Analysis]:
    """Those that differ from this one only in their split seeds, and have a row that it lacks."""
    own = analysis.comparison
    names = {row.name for row in own.rows}
    found = []
    for other in comparisons:
        rows = [row for row in other.rows if measures.fits(analysis.metric, row.record.depth)]
        is_sibling = other.key == own.key and other.split_seeds != own.split_seeds
        if is_sibling and any(row.name not in names for row in rows):
            found.append(Analysis.of(replace(other, rows=rows), analysis.metric))
    return found


def _tables(
    analysis: Analysis, comparison: Comparison, texts: Texts, options: ReportOptions, other_splits: Sequence[Analysis]
) -> list[Table]:
    """Each table carries its own notes, since a paper includes it alone. In `comparison`, no ranking is cut."""
    of_the_metric = [
        effectiveness.overall(analysis, options.with_paper, other_splits=other_splits),
        effectiveness.significance(analysis),
        drift_and_crowding(analysis),
        effectiveness.naive_variants(analysis),
        effectiveness.forward_transfer(analysis, options.with_paper),
        effectiveness.by_dataset(analysis),
        *diagnostics.breakdowns(analysis),
    ]
    others = [
        diagnostics.old_page_bias(comparison),
        diagnostics.recall(comparison, options.recall_by),
        diagnostics.indexing_accuracy(comparison),
        diagnostics.stale_hits(comparison),
        cost(comparison),
        case_study(analysis, texts, options.cases),
        benchmark_statistics(comparison),
        provenance(comparison),
    ]
    data_notes = judgments.data_notes(comparison)
    tables = [replace(table, notes=[*table.notes, *analysis.notes]) for table in of_the_metric if table]
    return tables + [replace(table, notes=data_notes) for table in others if table]


def _named_row(comparison: Comparison, name: str | None) -> Row | None:
    """The row of exactly that name. A method's name stands for its row with the fewest changed settings."""
    rows = [row for row in comparison.rows if name and row.is_called(name)]
    standard = comparison.standard_rows()
    return min(rows, key=lambda row: (row.name != name, row not in standard), default=None)


def _notices(comparison: Comparison) -> list[str]:
    """What the runs told their users, each once. One that not every row gave is preceded by the rows that did."""
    rows_by_notice: dict[str, list[str]] = {}
    for row in comparison.rows:
        for notice in row.notices:
            rows_by_notice.setdefault(notice, []).append(row.name)
    return [
        notice if len(names) == len(comparison.rows) else f"{', '.join(names)}: {notice}"
        for notice, names in rows_by_notice.items()
    ]


def _check_options(options: ReportOptions, repeats: Sequence[Repeat], comparisons: Sequence[Comparison]) -> None:
    """Refuse a metric that does not exist, and a row, setting or query that none of the runs has."""
    if options.metric:
        measures.canonical(options.metric)
    if options.reference:
        require_row_called(options.reference, [row for comparison in comparisons for row in comparison.rows])
    require_known("setting", options.recall_by, {key for repeat in repeats for key in repeat.record.settings})
    for name in options.cases:
        if not any(_may_have_query(repeat, name) for repeat in repeats):
            raise UserError(f"No run has the query {name!r}. Give --case an id from a run's queries.parquet.")


def _may_have_query(repeat: Repeat, name: str) -> bool:
    try:
        return bool(named_queries(repeat.queries, name).any())
    except FileError:
        return True  # the damage is named with the run's own comparison
