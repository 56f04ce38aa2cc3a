"""`harness search`"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.documents import Task


def search(
    run: options.RunArgument,
    query: Annotated[str, Argument(help="The text to search for.")],
    task: Annotated[str | None, Option(help=f"One of: {', '.join(Task)}.")] = None,
    session: Annotated[int | None, Option(help="Search as after this session.", show_default="the last")] = None,
    k: Annotated[int, Option("--k", min=1, help="How many pages to show.")] = 10,
    device: options.DeviceOption = "auto",
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Put one query to a run's retriever."""
    from harness._support.progress import ConsoleReporter
    from harness.api.runs import load_run
    from harness.api.trained import require_text
    from harness.cli.output import print_json, print_table
    from harness.data.readers.folder import task_named

    if task is not None:
        task_named(task)  # a mistake is named before any model is loaded
    require_text(query)
    result = load_run(run, workspace=workspace)
    with ConsoleReporter().active() as display:
        retriever = result.retriever(session, device=device, reporter=display)
        [hits] = retriever.search([query], k, task=task)

    record = result.record
    if as_json:
        print_json({"run": record.id, "synthetic": record.data.synthetic, "hits": [asdict(hit) for hit in hits]})
        return
    title = f"{record.name}, {len(retriever.corpus.current_numbers()):,} pages of {record.data.title}"
    if not hits:
        title += ": nothing found"
    rows = [[rank, hit.title, hit.id, hit.session, f"{hit.score:.3f}"] for rank, hit in enumerate(hits, 1)]
    print_table(title, ["Rank", "Title", "Id", "Session", "Score"], rows, text_columns=3)
