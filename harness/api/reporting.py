"""`harness.report`"""

import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from harness._support.console import printable
from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness._support.storage import replacing
from harness.api.arguments import DataName, PathLike, data_name, require_folder
from harness.api.notebook import as_html
from harness.api.run_result import RunResult
from harness.data.catalog import Catalog
from harness.errors import UserError, require_known, unknown
from harness.exchange.published import published_runs
from harness.records.comparable import ComparisonKey
from harness.records.finding import find_runs, run_folders
from harness.records.mlflow_connection import tracking_uri
from harness.records.record import RunRecord
from harness.workspace import Workspace
from reports.authored.schema import ReportFile
from reports.authored.starter import starter
from reports.comparison import compare
from reports.drawing import Picture, Venue
from reports.report import Chapter, Report, ReportOptions, build_report
from reports.sources import Runs, download_records
from reports.table import Table
from reports.writing import FORMATS, check_formats, write_report

RunName = RunResult | str | Path
Item = TypeVar("Item", Table, Picture)


@dataclass(frozen=True, repr=False)
class ReportResult:
    """Tables, figures and tests, and the `files` that were written into `folder`.

    Runs that cannot be compared, such as those on different data, are in different `comparisons`.
    """

    content: Report
    folder: Path | None
    files: list[Path]

    @property
    def comparisons(self) -> list[str]:
        return [chapter.comparison.slug for chapter in self.content.chapters]

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables should know."""
        own_notes = [note for table in self.content.own_tables for note in table.notes]
        table_notes = [note for chapter in self.content.chapters for note in chapter.table_notes]
        return [*_notes(self.content), *dict.fromkeys(own_notes), *table_notes]

    def table(self, name: str = "overall", comparison: str | None = None) -> Table:
        """One table, by the name of its file. It shows in a notebook, and `to_frame()` gives a DataFrame."""
        return self._named("table", name, comparison, self.content.own_tables, lambda chapter: chapter.tables)

    def figure(self, name: str, comparison: str | None = None) -> Picture:
        """One figure, by the name of its file. It shows in a notebook."""
        return self._named("figure", name, comparison, self.content.own_pictures, lambda chapter: chapter.pictures)

    def _named(
        self, kind: str, name: str, comparison: str | None, own: list[Item], standard: Callable[[Chapter], list[Item]]
    ) -> Item:
        """One of the report file's, unless a comparison is named, or else a standard one."""
        by_name = {item.name: item for item in own} if comparison is None else {}
        if name not in by_name and (self.content.chapters or comparison):
            by_name |= {item.name: item for item in standard(self._chapter(comparison))}
        require_known(kind, [name], by_name)
        return by_name[name]

    def _chapter(self, comparison: str | None) -> Chapter:
        chapters = dict(zip(self.comparisons, self.content.chapters, strict=True))
        if comparison is None and len(chapters) > 1:
            raise UserError(f"This report has several comparisons. Name one of: {', '.join(chapters)}.")
        if comparison is not None and comparison not in chapters:
            raise unknown("comparison", comparison, chapters)
        return chapters[comparison or self.comparisons[0]]

    def __repr__(self) -> str:
        tables = map(str, self.content.main_tables)
        return "\n".join([*tables, *(f"Note: {printable(note)}" for note in _notes(self.content))])

    def _repr_html_(self) -> str:
        tables = [table._repr_html_() for table in self.content.main_tables]
        return as_html("".join(tables), _notes(self.content))


def report(
    runs: RunName | Iterable[RunName] | None = None,
    *,
    out: PathLike | None = None,
    formats: Iterable[str] = tuple(FORMATS),
    metric: str | None = None,
    reference: RunResult | str | None = None,
    test: Literal["randomisation", "t"] = "randomisation",
    cases: Sequence[str] = (),
    recall_by: Sequence[str] = (),
    with_paper: bool = False,
    data: "DataName | None" = None,
    mlflow: str | None = None,
    experiment: str | None = None,
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
    file: PathLike | Mapping[str, Any] | None = None,
    venue: Venue | None = None,
    with_published: bool = False,
) -> ReportResult:
    """Turn runs into tables, figures and significance tests for a paper.

    Args:
        runs: Results of `harness.run`, runs' ids or labels, or folders of records. By default all in the workspace.
        out: The folder to write into. Without one, nothing is written.
        formats: Any of `latex`, `markdown`, `csv` and `html`.
        metric: Any measure, such as `map` or `nDCG@20`. One that the runs did not record is computed from their
            stored rankings. By default their headline metric.
        reference: The run, or the name of the row, that the others are tested against.
        test: The test behind the marks of significance.
        cases: Query ids for the case study.
        recall_by: Settings to show as columns of the recall table.
        with_paper: Quote the CorpusBrain++ paper's rows beside the measured ones.
        data: The runs' data, if the workspace lacks it, for the text of queries and titles.
        mlflow: Take runs from the MLflow server at this URI.
        experiment: Take runs from this MLflow experiment.
        workspace: By default that of the first result given, or else the usual one.
        reporter: As for `harness.run`.
        file: A report file of your own tables and figures, or a mapping with such a file's keys.
        venue: `acm` (the default) or `acl`: whose sizes and font the figures have.
        with_published: Add the published runs that have the data and the protocol of any of these.
    """
    named = [runs] if isinstance(runs, RunName) else list(runs or [])
    if runs is not None and not named:
        raise UserError("The list of runs is empty. Name some, or leave it out to report on the whole workspace.")
    results = [each for each in named if isinstance(each, RunResult)]
    place = results[0].workspace if results and workspace is None else Workspace.at(workspace)
    folder = Path(out) if out else None
    require_folder(folder)
    wanted_formats = [name.lower() for name in _as_list(formats)]
    check_formats(wanted_formats)
    require_known("test", [test], ("randomisation", "t"))
    require_known("venue", filter(None, [venue]), get_args(Venue))
    reference_name = reference.id if isinstance(reference, RunResult) else reference
    own = read_report_file(file)
    options = ReportOptions(metric, reference_name, test, _as_list(cases), _as_list(recall_by), with_paper, own, venue)

    with showing_progress(reporter) as display, tempfile.TemporaryDirectory() as downloads:
        records, notes = _records(named, place, mlflow, experiment, Path(downloads))
        if data:
            Catalog(place, display).open(data_name(data))
        if with_published:
            records += _published_beside(records, place, display)
        content, files = written_report(records, notes, options, folder, wanted_formats, place, display)
    return ReportResult(content, folder, files)


def read_report_file(file: PathLike | Mapping[str, Any] | None) -> ReportFile | None:
    if file is None:
        return None
    return ReportFile.read(file if isinstance(file, Mapping) else Path(file).expanduser())


def write_starter(
    file: Path, runs: Sequence[RunName], workspace: Workspace, mlflow: str | None, experiment: str | None
) -> None:
    """For `harness report --init`: a commented report file for these runs."""
    if file.exists():
        raise UserError(f"{file} exists, and is left as it is. Name a new file with --file.")
    with tempfile.TemporaryDirectory() as downloads:
        folders, _ = _records(runs, workspace, mlflow, experiment, Path(downloads))
        comparisons, _ = compare(Runs.read(folders).repeats)
    with replacing(file) as temporary:
        temporary.write_text(starter(comparisons), encoding="utf-8")


def _records(
    named: Sequence[RunName], workspace: Workspace, mlflow: str | None, experiment: str | None, downloads: Path
) -> tuple[list[Path], list[str]]:
    """The folders of the runs to report on, and a note for each of MLflow's that is left out."""
    folders: list[Path] = []
    for each in named:
        folders += [each.folder] if isinstance(each, RunResult) else find_runs(workspace, str(each))
    if mlflow or experiment:
        fetched, notes = download_records(mlflow or tracking_uri(workspace), experiment, downloads)
        return folders + fetched, notes
    if not named:
        folders = run_folders(workspace)
    return folders, []


def _published_beside(folders: list[Path], workspace: Workspace, display: Reporter) -> list[Path]:
    """The folders of the published runs that can stand in one table with any of these."""

    def setup(record: RunRecord) -> tuple[ComparisonKey, int]:
        return ComparisonKey.of(record), record.settings["split.seed"]

    own_setups = {setup(repeat.record) for repeat in Runs.read(folders).repeats}
    published = [run for run in published_runs() if run.has_rankings]
    comparable = [run for run in published if setup(run.record) in own_setups]
    if not comparable:
        names = ", ".join(dict.fromkeys(run.record.data.name for run in published))
        raise UserError(
            f"No published run has the data and the protocol of yours. Run on one of {names} with exact search, and "
            "leave the settings split.* and evaluation.* at their defaults."
        )
    return [run.unpacked(workspace, display) for run in display.track(comparable, "Scoring the published runs")]


def written_report(
    folders: list[Path],
    notes: list[str],
    chosen: ReportOptions,
    out: Path | None,
    formats: list[str],
    workspace: Workspace,
    display: Reporter,
) -> tuple[Report, list[Path]]:
    """The report on the records in `folders`, and the files of it that were written into `out`."""
    found = Runs.read(folders, notes)
    with display.progress(f"Reporting on {len(found.repeats)} runs", None):
        catalog = Catalog(workspace, display)
        content = build_report(found.repeats, chosen, catalog.find, found.notes)
        digests = dict.fromkeys(comparison.key.data for comparison in content.comparisons)
        content.data_citations.extend(filter(None, map(catalog.citation_of, digests)))
        files = write_report(content, out, formats) if out else []
    for note in _notes(content):
        display.notice(note)
    return content, files


def _notes(content: Report) -> list[str]:
    """The notes that no table shows."""
    notes = list(content.notes)
    for chapter in content.chapters:
        notes += chapter.notes
    return notes


def _as_list(names: Iterable[str]) -> list[str]:
    """A single name is not taken for a list of its letters."""
    return [names] if isinstance(names, str) else list(names)
