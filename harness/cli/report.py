"""`harness report`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from harness.cli import options
from harness.errors import UserError

if TYPE_CHECKING:
    from reports.report import Report


def report(
    out: Annotated[Path | None, Option(help="The folder to write into.")] = None,
    runs: Annotated[
        list[str] | None,
        Argument(help="Runs by id or label, or folders of records.", show_default="all in the workspace"),
    ] = None,
    formats: Annotated[str, Option("--format", help="Any of the default's.")] = "latex,markdown,csv,html",
    metric: Annotated[str | None, Option(help="Any measure: map, ndcg@20...", show_default="the runs' own")] = None,
    reference: Annotated[str | None, Option(help="The row that the others are tested against.")] = None,
    test: Annotated[Literal["randomisation", "t"], Option(help="The test behind the marks.")] = "randomisation",
    cases: Annotated[list[str] | None, Option("--case", help="A query id for the case study. Repeatable.")] = None,
    recall_by: Annotated[str, Option(help="Settings to show as columns of the recall table.")] = "",
    with_paper: Annotated[bool, Option("--with-paper", help="Quote the paper's rows beside the measured.")] = False,
    data: Annotated[str | None, Option(help="The runs' data, for the text of queries and titles.")] = None,
    mlflow: Annotated[str | None, Option(metavar="URI", help="Take the runs from this MLflow server.")] = None,
    experiment: Annotated[str | None, Option(help="The MLflow experiment.", show_default="harness")] = None,
    workspace: options.WorkspaceOption = None,
    file: Annotated[Path | None, Option(help="A YAML file of your own tables and figures.")] = None,
    init: Annotated[bool, Option("--init", help="Only write a first such file: report.yaml, or --file.")] = False,
    venue: Annotated[Literal["acm", "acl"] | None, Option(help="For the figures.", show_default="acm")] = None,
    with_published: Annotated[bool, Option("--with-published", help="Add the published runs on their data.")] = False,
) -> None:
    """Turn run records into tables, figures and significance tests for a paper."""
    from harness._support.console import printable
    from harness._support.progress import ConsoleReporter
    from harness.api import reporting

    if init:
        file = file or Path("report.yaml")
        reporting.write_starter(file, runs or [], options.open_workspace(workspace), mlflow, experiment)
        command = shlex.join(["harness", "report", *(runs or []), "--file", str(file), "--out", str(out or "report")])
        print(printable(f"Wrote {file}. Edit it, then run: {command}"))
        return
    if out is None:
        raise UserError("Name the folder to write into, as in --out report.")
    with ConsoleReporter().active() as display:
        result = reporting.report(
            runs or None,
            out=out,
            formats=options.listed(formats),
            metric=metric,
            reference=reference,
            test=test,
            cases=cases or (),
            recall_by=options.listed(recall_by),
            with_paper=with_paper,
            data=data,
            mlflow=mlflow,
            experiment=experiment,
            workspace=workspace,
            reporter=display,
            file=file,
            venue=venue,
            with_published=with_published,
        )
    show_report(result.content, result.files, out)


def show_report(result: "Report", written: list[Path], out: Path) -> None:
    from harness._support.console import console, printable
    from reports.formats import terminal

    for table in result.main_tables:
        console().print(terminal.render(table))
    documents = [path.name for path in written if path.parent == out]
    print(printable(f"Wrote {len(written)} files to {out}:"), *documents)
