"""`harness data`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from harness.cli import options
from harness.cli.data_tables import describe, describe_unbuilt
from harness.cli.prepare import prepare

if TYPE_CHECKING:
    from harness.data.catalog import Data
    from harness.data.split import SplitSettings

app = Typer(help="Fetch, prepare and describe benchmarks.", no_args_is_help=True)
app.command()(prepare)


@app.command()
def fetch(
    release: Annotated[Literal["kilt"], Argument(help="What to download.")],
    out: Annotated[
        Path | None, Option(help="Where the files go, or are.", show_default="<workspace>/downloads/kilt")
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL|FOLDER", help="Take the files from here, and not from HARNESS_MIRROR.")
    ] = None,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Download KILT's knowledge source and eleven data sets, verify them, and join TriviaQA's questions."""
    from harness._support.progress import ConsoleReporter
    from harness.data.benchmarks import kilt as released
    from harness.data.benchmarks.fetch import Fetcher

    folder = out or options.open_workspace(workspace).downloads / release
    with ConsoleReporter().active() as display:
        Fetcher(folder, mirror, display).fetch(released.KILT_FILES)
        display.say(f"All files are verified. Next: harness data prepare {shlex.quote(str(folder))}")
    print(folder)


@app.command()
def info(
    data: options.DataArgument = "demo",
    split_seed: options.SplitSeedOption = None,
    assignments: options.SetOption = None,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Show a benchmark's sessions (the paper's Table 1), what was dropped from it, and its credit and limits."""
    from harness.data.catalog import Catalog

    catalog = Catalog(options.open_workspace(workspace))
    benchmark = catalog.named_benchmark(data)
    asks_for_sessions = split_seed is not None or bool(assignments)
    if benchmark and not asks_for_sessions and not catalog.has_built(benchmark):
        describe_unbuilt(data, benchmark, as_json)
        return
    prepared, split = _opened(data, split_seed, assignments, workspace)
    describe(prepared, split, as_json, catalog.benchmark_behind(prepared))


@app.command()
def sessions(
    data: options.DataArgument,
    out: options.NewFolderOption,
    split_seed: options.SplitSeedOption = None,
    assignments: options.SetOption = None,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Write each page's and each query's session, for a system that runs elsewhere."""
    from harness.data.benchmark import Benchmark
    from harness.exchange.export import export_sessions

    prepared, split = _opened(data, split_seed, assignments, workspace)
    export_sessions(Benchmark(prepared.store, split), prepared.name, out)
    print(out)


def _opened(
    data: str, split_seed: int | None, assignments: list[str] | None, workspace: Path | None
) -> tuple["Data", "SplitSettings"]:
    from harness._support.progress import ConsoleReporter
    from harness.api.arguments import chosen_values
    from harness.config import resolve_protocol
    from harness.data.catalog import Catalog

    given = chosen_values(None, options.assigned(assignments), {"split.seed": split_seed})
    with ConsoleReporter().active() as display:
        prepared = Catalog(options.open_workspace(workspace), display).open(data)
    return prepared, resolve_protocol(given, prepared.store.manifest.settings).split
