"""`harness list`"""

from typing import Annotated

from typer import Option, Typer

from harness.cli import options

app = Typer(help="List methods, ablations, data sets, your runs or the published ones.", no_args_is_help=True)


def _show(kind: str, headers: list[str], rows: list[list[object]], as_json: bool, figures: int = 0) -> None:
    """The last `figures` columns hold numbers."""
    from harness._support.console import score
    from harness.cli.output import print_json, print_table

    if as_json:
        keys = [header.lower().replace(" ", "_") for header in headers]
        print_json({kind: [dict(zip(keys, row, strict=True)) for row in rows]})
    elif rows:
        cells = [[score(cell) if isinstance(cell, float | None) else cell for cell in row] for row in rows]
        print_table("", headers, cells, text_columns=len(headers) - figures)
    else:
        print(f"There are no {kind}.")


@app.command()
def methods(as_json: options.JsonOption = False, workspace: options.WorkspaceOption = None) -> None:
    """The installed methods."""
    from harness.registry import describe, method_names

    _show("methods", ["Method", "Description"], [[name, describe(name)] for name in method_names()], as_json)


@app.command()
def ablations(
    method: Annotated[str | None, Option(help="Only this method's.")] = None,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Each ablation, with the settings that it changes."""
    from harness.registry import load_method, method_names
    from harness.settings import flatten

    rows: list[list[object]] = []
    for name in [method] if method else method_names():
        for ablation, overrides in load_method(name).ablations.items():
            changes = " ".join(f"{key}={value}" for key, value in flatten(overrides).items())
            rows.append([name, ablation, changes])
    _show("ablations", ["Method", "Ablation", "Changes"], rows, as_json)


@app.command()
def datasets(
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
    brief: Annotated[bool, Option("--brief", help="Leave out the benchmarks' credit, limits and BibTeX.")] = False,
) -> None:
    """What --data can name, with each named benchmark's credit, limits and BibTeX entry. It downloads nothing."""
    from harness._support.progress import ConsoleReporter
    from harness.cli.dataset_list import print_datasets

    print_datasets(options.open_workspace(workspace), ConsoleReporter(), brief=brief, as_json=as_json)


@app.command()
def published(as_json: options.JsonOption = False) -> None:
    """The runs that `harness reproduce` repeats, with the minutes that each took to train and search."""
    from harness.exchange.published import published_runs

    rows: list[list[object]] = []
    for record in (run.record for run in published_runs()):
        minutes = round(sum(cost.train_seconds + cost.search_seconds for cost in record.costs) / 60)
        used_gpu = any(result.environment and result.environment.gpu for result in record.sessions)
        choice = [record.data.name, record.method, record.ablation, "GPU" if used_gpu else "CPU"]
        rows.append([*choice, record.settings["seed"], minutes, record.summary().final])
    _show("published", ["Data", "Method", "Ablation", "Device", "Seed", "Minutes", "Final"], rows, as_json, figures=3)


@app.command()
def runs(as_json: options.JsonOption = False, workspace: options.WorkspaceOption = None) -> None:
    """The workspace's runs, oldest first."""
    from harness._support.progress import ConsoleReporter
    from harness.records.finding import read_records, run_folders

    place = options.open_workspace(workspace)
    rows: list[list[object]] = []
    for record in sorted(read_records(run_folders(place), ConsoleReporter()).values(), key=lambda run: run.started_at):
        summary = record.summary() if record.status == "finished" else None
        scores = [summary.ap, summary.bwt, summary.fwt] if summary else [None] * 3
        killed = record.status == "running" and not place.is_running(record.id)
        remarks = ", ".join([record.profile, *record.remarks])
        status = "interrupted" if killed else record.status
        rows.append([record.id, record.label, record.data.name, remarks, status, record.settings["seed"], *scores])
    _show("runs", ["Run", "Label", "Data", "Setup", "Status", "Seed", "AP", "BWT", "FWT"], rows, as_json, figures=4)
