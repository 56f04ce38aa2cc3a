"""`harness.suite`"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness.api import tracked
from harness.api.arguments import DataName, PathLike, chosen_values, require_folder
from harness.api.mlflow_suite import log_suite
from harness.api.notebook import Shown
from harness.api.reporting import ReportResult, read_report_file, written_report
from harness.api.run_result import RunResult
from harness.api.runs import warn_of_tuning_overlap
from harness.errors import unknown
from harness.records.record import RunRecord
from harness.retriever import Context
from harness.scheduling.executors import Workers
from harness.scheduling.suite import SuiteEntry, SuiteRunner, plan_suite
from harness.scheduling.suite_file import Suite, SuiteRun, read_suite, suite_of
from harness.settings import Overrides
from harness.workspace import Workspace
from reports.authored.schema import ReportFile
from reports.report import ReportOptions
from reports.writing import FORMATS


@dataclass(frozen=True, repr=False)
class SuiteResult(Shown):
    """How the runs of a suite ended. Iterating over it gives those that finished.

    Attributes:
        name: The suite's.
        entries: Every run with its `state`, and the `message` of one that failed.
        runs: The results of those that finished.
        report: The report on those, if there are any.
        mlflow_run_ids: By the folder of each run.
        mlflow_url: The page of MLflow that shows its runs together.
    """

    name: str
    entries: list[SuiteEntry]
    runs: list[RunResult]
    report: ReportResult | None
    mlflow_run_ids: Mapping[Path, str | None]
    mlflow_url: str | None = None

    @property
    def failed(self) -> list[SuiteEntry]:
        return [entry for entry in self.entries if entry.state == "failed"]

    def __iter__(self) -> Iterator[RunResult]:
        return iter(self.runs)

    def table(self) -> pd.DataFrame:
        """A row for each run."""
        rows = []
        for entry in self.entries:
            protocol = entry.run.config.protocol
            rows.append([entry.name, entry.state, protocol.seed, protocol.split.seed, entry.ap, entry.final])
        table = pd.DataFrame(rows, columns=["run", "state", "seed", "split_seed", "AP", "Final"])
        if any(entry.remarks for entry in self.entries):
            table["remarks"] = [", ".join(entry.remarks) for entry in self.entries]
        return table.astype({"AP": float, "Final": float})

    def _title(self) -> str:
        return self.name

    def _notes(self) -> list[str]:
        return [f"{entry.name} failed: {entry.message}" for entry in self.failed]


def suite(
    suite: PathLike | Mapping[str, Any] | Sequence[Any],
    *,
    data: "DataName | None" = None,
    profile: str | None = None,
    seeds: Sequence[int] | str | None = None,
    split_seeds: Sequence[int] | str | None = None,
    overrides: Overrides | None = None,
    config: PathLike | None = None,
    out: PathLike | None = None,
    workers: int | None = None,
    ray: str | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    device: str = "auto",
    dry_run: bool = False,
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
    report_file: PathLike | Mapping[str, Any] | None = None,
) -> SuiteResult:
    """Run many methods, ablations and seeds on workers, then report on them. One that fails stops no other.

    Args:
        suite: `paper`, `baselines`, `two-tower`, `quick`, a YAML file, a mapping with such a file's keys, or a list of
            methods.
        data: In place of the suite's own.
        profile: In place of the suite's own.
        seeds: Training seeds, each of which is a repeat.
        split_seeds: Seeds of the split, which are paired with `seeds`.
        overrides: Settings, each of which goes to the methods that have it.
        config: A YAML file of more such settings.
        out: The folder for the report. By default `reports/<suite>` in the workspace.
        workers: Runs at a time. By default one, or all that Ray fits.
        ray: Run them on the Ray cluster at this address; `local` starts one.
        cpus: For each Ray task.
        gpus: For each Ray task.
        device: As for `harness.run`.
        dry_run: Only check the suite, and list its runs.
        workspace: As for `harness.run`.
        reporter: As for `harness.run`.
        report_file: Your own tables and figures, as for `harness.report`, in place of the suite's `report.file`.
    """
    place = Workspace.at(workspace)
    pool = Workers(workers, ray, cpus, gpus, device)
    require_folder(Path(out) if out else None)
    arguments = {"data": data, "profile": profile, "seeds": seeds, "split_seeds": split_seeds}
    chosen = _suite_named(suite, chosen_values(config, overrides, arguments))
    own = read_report_file(chosen.report.file if report_file is None else report_file)  # before anything trains

    with showing_progress(reporter) as display:
        if dry_run:
            return SuiteResult(chosen.name, plan_suite(chosen.runs, place, Context(display, device)), [], None, {})
        entries, run_ids = run_entries(chosen.runs, place, display, pool)
        runs = finished_runs(entries, place, run_ids)
        folder = Path(out) if out else place.root / "reports" / chosen.name
        report = _report(chosen, own, entries, runs, folder, display) if runs else None
        url = log_suite(chosen.name, entries, run_ids, report, tracked.open_tracker(place, display), display)
    return SuiteResult(chosen.name, entries, runs, report, run_ids, url)


def _suite_named(suite: PathLike | Mapping[str, Any] | Sequence[Any], overrides: Overrides) -> Suite:
    if isinstance(suite, Mapping):
        return suite_of("suite", suite, overrides)
    if not isinstance(suite, PathLike):
        return suite_of("suite", {"runs": list(suite)}, overrides)
    shipped = {file.name.removesuffix(".yaml"): Path(str(file)) for file in (files("sweeps") / "suites").iterdir()}
    if str(suite) not in shipped and not Path(suite).is_file():
        raise unknown("suite", str(suite), shipped, advice="Or give the path of a YAML file.")
    return read_suite(shipped.get(str(suite), Path(suite)), overrides)


def run_entries(
    runs: list[SuiteRun], workspace: Workspace, display: Reporter, workers: Workers
) -> tuple[list[SuiteEntry], dict[Path, str | None]]:
    """Do the runs. Returns how each has ended, and the MLflow run of each one's folder."""
    entries = plan_suite(runs, workspace, Context(display, workers.device))
    for run in runs:
        warn_of_tuning_overlap(run.config, workspace, display)
    tracker = tracked.open_tracker(workspace, display)
    run_ids: dict[Path, str | None] = {}

    def observe(record: RunRecord, folder: Path) -> None:
        tracker(record, folder)
        run_ids[folder] = tracker.run_id

    SuiteRunner(entries, workspace, display, observe).execute(workers)
    return entries, run_ids


def finished_runs(
    entries: list[SuiteEntry], workspace: Workspace, run_ids: Mapping[Path, str | None]
) -> list[RunResult]:
    results = []
    for entry in entries:
        if entry.state == "finished" and entry.record and entry.folder:
            method = entry.run.config.retriever_type
            results.append(RunResult(entry.record, entry.folder, workspace, run_ids.get(entry.folder), method))
    return results


def _report(
    chosen: Suite,
    own: ReportFile | None,
    entries: list[SuiteEntry],
    runs: list[RunResult],
    out: Path,
    display: Reporter,
) -> ReportResult:
    asked: dict[str, Any] = chosen.report.model_dump() | {"file": own}
    if own and len(runs) < len(entries):
        display.notice("The report file's tables and figures are left out until every run has finished.")
        asked["file"] = None
    finished = [entry for entry in entries if entry.state == "finished"]
    reference = chosen.report.reference
    if reference and not any(reference in (entry.name, entry.run.config.name) for entry in finished):
        display.notice(
            f"No run named {reference} has finished, so the report takes its default reference. "
            "Mend that run, or name another in report.reference."
        )
        asked["reference"] = None
    folders = [run.folder for run in runs]
    content, written = written_report(
        folders, [], ReportOptions(**asked), out, list(FORMATS), runs[0].workspace, display
    )
    return ReportResult(content, out, written)
