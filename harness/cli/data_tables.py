"""What `harness data` prints."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.data.catalog import Data
    from harness.data.split import SplitSettings


def describe(data: "Data", split: "SplitSettings", as_json: bool) -> None:
    from harness.cli.output import print_json, print_table
    from harness.data.benchmark import Benchmark
    from harness.data.statistics import benchmark_size

    manifest, size = data.store.manifest, benchmark_size(Benchmark(data.store, split))
    if as_json:
        facts = manifest.model_dump(mode="json", exclude={"files", "format_version", "tasks"})
        print_json(
            {
                "name": data.name,
                **facts,
                "links": manifest.links,
                "split": split.model_dump(),
                "size": size.model_dump(mode="json"),
            }
        )
        return
    counts = {name: [part.train, sum(part.validation), *part.test] for name, part in size.datasets.items()}
    resolved = f" ({manifest.anchors / manifest.links:.1%} of the links)" if manifest.links else ""
    order = f"split seed {split.seed}" if split.order == "random" else f"in the order of its {manifest.arrival}"
    print_table(
        f"{data.title}: {manifest.pages:,} pages, "
        f"{manifest.anchors:,} anchors{resolved}, {order}, scored by {manifest.metric}",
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
