"""`harness export`, `harness export-model`, `harness log-model` and `harness import-run`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options


def export(
    run: options.RunArgument,
    out: options.NewFolderOption,
    formats: Annotated[str, Option("--format", help="kilt, trec or both.")] = "kilt,trec",
    workspace: options.WorkspaceOption = None,
) -> None:
    """Write a run's rankings and their gold as KILT predictions, and as TREC runs and qrels."""
    from harness.exchange.export import export_run
    from harness.records.finding import find_run

    export_run(find_run(options.open_workspace(workspace), run), out, options.listed(formats.lower()))
    print(out)


def export_model(
    run: options.RunArgument,
    out: options.NewFolderOption,
    session: Annotated[int | None, Option(help="The model as after this session.", show_default="the last")] = None,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Write a run's generative model as a folder that transformers and peft load."""
    from harness._support.progress import ConsoleReporter
    from harness.api.runs import load_run

    with ConsoleReporter().active() as display:
        load_run(run, workspace=workspace).retriever(session, device="cpu", reporter=display).export(out)
    print(out)


def log_model(run: options.RunArgument, workspace: options.WorkspaceOption = None) -> None:
    """Log a run's retriever as an MLflow model, and print the address that `mlflow.pyfunc.load_model` takes."""
    from harness._support.progress import ConsoleReporter
    from harness.api.runs import load_run

    with ConsoleReporter().active() as display:
        address = load_run(run, workspace=workspace).log_model(reporter=display)
    print(address)


def import_run(
    folder: Annotated[Path, Argument(help="Holds session-0, session-1 and so on, as `harness export` writes them.")],
    label: Annotated[str, Option(help="The system's name in tables and in MLflow.")],
    data: Annotated[str | None, Option(help="What the rankings were made on, unless the folder says.")] = None,
    seed: Annotated[int | None, Option(help="Tells several runs of one system apart.", show_default="0")] = None,
    split_seed: options.SplitSeedOption = None,
    assignments: options.SetOption = None,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
    file_format: Annotated[
        str | None, Option("--format", help="kilt or trec: which files to read, where the folder has both.")
    ] = None,
) -> None:
    """Score another system's rankings, and make them a run that reports can compare."""
    from harness._support.progress import ConsoleReporter
    from harness.api.arguments import chosen_values
    from harness.api.tracked import open_tracker
    from harness.cli.run_tables import show_result
    from harness.exchange import importing

    place = options.open_workspace(workspace)
    overrides = chosen_values(None, options.assigned(assignments), {"seed": seed, "split.seed": split_seed})
    chosen_format = file_format.lower() if file_format else None
    with ConsoleReporter().active() as display:
        record, run_folder = importing.import_run(folder, label, place, data, overrides, display, chosen_format)
        tracker = open_tracker(place, display)
        tracker(record, run_folder)
    show_result(record, run_folder, tracker.run_id, as_json, tracker.url)
