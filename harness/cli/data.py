"""`harness data`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from harness.cli import options
from harness.errors import UserError

if TYPE_CHECKING:
    from harness.data.catalog import Data
    from harness.data.split import SplitSettings

app = Typer(help="Prepare and describe benchmarks.", no_args_is_help=True)
DataArgument = Annotated[str, Argument(help="demo, the name of prepared data, or a folder in KILT's layout.")]


@app.command()
def prepare(
    data: DataArgument,
    name: Annotated[str | None, Option(help="What --data will call it.", show_default="the folder's name")] = None,
    pages: Annotated[int | None, Option(help="For demo: how many pages.", show_default="150")] = None,
    seed: Annotated[int | None, Option(min=0, help="For demo: seeds the generator.", show_default="0")] = None,
    out: Annotated[Path | None, Option(help="For demo: also keep its KILT files in this new folder.")] = None,
    force: Annotated[bool, Option("--force", help="Prepare it even if nothing has changed.")] = False,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Read a benchmark into the workspace, and describe it."""
    from harness.cli.progress import Display
    from harness.data.catalog import Catalog, demo_name
    from harness.data.demo.generate import DEFAULT_PAGES, write_demo
    from harness.data.split import SplitSettings
    from harness.storage import require_empty

    if data != "demo" and (pages, seed, out) != (None, None, None):
        raise UserError("--pages, --seed and --out are for `harness data prepare demo`. Leave them out.")
    if out:
        require_empty(out)
    with Display().active() as display:
        if data == "demo":
            size = DEFAULT_PAGES if pages is None else max(pages, 0)
            data = str(out.resolve()) if out else demo_name(size, seed or 0)
            if out:
                write_demo(out, size, seed or 0, display)
        prepared = Catalog(options.open_workspace(workspace), display).open(data, name=name, force=force)
        display.say(f"Prepared. Use it with --data {prepared.name}")
    # Below ten pages, one of the five usual sessions would be empty.
    _describe(prepared, SplitSettings() if len(prepared.store) >= 10 else SplitSettings(sessions=1), as_json)


@app.command()
def info(
    data: DataArgument = "demo",
    split_seed: options.SplitSeedOption = None,
    assignments: options.SetOption = None,
    as_json: options.JsonOption = False,
    workspace: options.WorkspaceOption = None,
) -> None:
    """Show a benchmark's sessions (the paper's Table 1), and everything that was dropped from it."""
    _describe(*_opened(data, split_seed, assignments, workspace), as_json)


@app.command()
def sessions(
    data: DataArgument,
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
    from harness.cli.progress import Display
    from harness.config import resolve_protocol
    from harness.data.catalog import Catalog

    split = resolve_protocol(options.given_values(None, assignments, {"split.seed": split_seed})).split
    with Display().active() as display:
        return Catalog(options.open_workspace(workspace), display).open(data), split


def _describe(data: "Data", split: "SplitSettings", as_json: bool) -> None:
    from harness.cli.output import print_json, print_table
    from harness.data.benchmark import Benchmark
    from harness.data.statistics import benchmark_size

    manifest, size = data.store.manifest, benchmark_size(Benchmark(data.store, split))
    if as_json:
        facts = manifest.model_dump(mode="json", exclude={"file_sizes", "format_version", "tasks"})
        print_json({"name": data.name, **facts, "split": split.model_dump(), "size": size.model_dump(mode="json")})
        return
    counts = {name: [part.train, sum(part.validation), *part.test] for name, part in size.datasets.items()}
    print_table(
        f"{data.name}{' (synthetic)' * manifest.synthetic}: {manifest.pages:,} pages, "
        f"{manifest.anchors:,} anchors, split seed {split.seed}",
        ["Data set", "Task", "R0", "Validation", *(f"Q{session}" for session in range(len(size.pages)))],
        [[name, size.datasets[name].task, *(count or "–" for count in row)] for name, row in counts.items()],
        [["queries", "", *map(sum, zip(*counts.values(), strict=True))], ["new pages", "", "", "", *size.pages]],
        text_columns=2,
    )
    for title, tallies in {"Dropped": manifest.dropped, "Kept, but worth knowing": manifest.noted}.items():
        if tallies:
            rows = [[tally.file, tally.unit, tally.reason, tally.count] for tally in tallies]
            print_table(title, ["File", "What", "Reason", "Count"], rows, text_columns=3)
    if not manifest.dropped:
        print("Nothing was dropped.")
