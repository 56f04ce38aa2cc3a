"""`harness.prepare`"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import pandas as pd

from harness._support.progress import showing_progress
from harness._support.reporter import Reporter
from harness._support.storage import require_empty
from harness.api.arguments import PathLike, data_name
from harness.api.notebook import Shown
from harness.config import resolve_protocol
from harness.data.account import left_out, omissions
from harness.data.benchmark import Benchmark
from harness.data.benchmarks.demo.generate import DEFAULT_PAGES, write_demo
from harness.data.benchmarks.demo.named import demo_name
from harness.data.benchmarks.named import NamedBenchmark
from harness.data.catalog import Catalog, Data
from harness.data.catalog_entry import Sample
from harness.data.readers.folder import task_named
from harness.data.readers.source import SESSION, ReadOptions
from harness.data.split import SplitSettings
from harness.data.statistics import BenchmarkSize, benchmark_size
from harness.data.store import Manifest, Tally
from harness.errors import UserError, require_known
from harness.metrics import measures
from harness.workspace import Workspace


@dataclass(frozen=True, repr=False)
class PreparedData(Shown):
    """A benchmark in the workspace, under its default `split`. Pass it, or its `name`, as `data=`.

    `benchmark` is the named benchmark that it is or was drawn from, if any. That has the credit, limits and BibTeX.
    """

    data: Data
    split: SplitSettings
    benchmark: NamedBenchmark | None = None

    @property
    def name(self) -> str:
        return self.data.name

    def __str__(self) -> str:
        return self.name

    @cached_property
    def size(self) -> BenchmarkSize:
        """Its pages and queries, by session."""
        return benchmark_size(Benchmark(self.data.store, self.split))

    def table(self) -> pd.DataFrame:
        """For each data set, its training and validation queries, and its test queries by session."""
        rows = {}
        for name, dataset in self.size.datasets.items():
            tests = {f"Q{session}": count for session, count in enumerate(dataset.test)}
            rows[name] = {"task": str(dataset.task), "R0": dataset.train, "validation": sum(dataset.validation)} | tests
        return pd.DataFrame.from_dict(rows, orient="index")

    @property
    def left_out(self) -> list[str]:
        """What the files have and the benchmark lacks: queries, judgments, files and columns, in a sentence each."""
        return left_out(self.data.store.manifest)

    def _title(self) -> str:
        manifest = self.data.store.manifest
        by_session = " + ".join(f"{pages:,}" for pages in self.size.pages)
        return f"{self.data.title}: {by_session} pages, scored by {measures.label(manifest.metric, manifest.judgments)}"

    def _notes(self) -> list[str]:
        names = session_names(self.data.store.manifest, self.split)
        notes = [f"Sessions, in order: {', '.join(names)}."] if names else []
        if self.size.edited:
            notes.append(f"Later sessions edit {sum(self.size.edited):,} pages and remove {sum(self.size.removed):,}.")
        notes += self.left_out
        for verdict, tallies in other_tallies(self.data.store.manifest).items():
            notes += [f"{each.file}: {each.count:,} × {each.unit} {verdict}: {each.reason}." for each in tallies]
        if self.benchmark:
            notes += [self.benchmark.credit, *self.benchmark.licences, *self.benchmark.limits]
        return notes


def session_names(manifest: Manifest, split: SplitSettings) -> list[str]:
    """The sessions' names in order, if a column of the documents names them and `split` follows it."""
    if split.order != "given":
        return []
    return [tally.reason for tally in manifest.noted if tally.unit == SESSION]


def other_tallies(manifest: Manifest) -> dict[str, list[Tally]]:
    """The tallies of what was `dropped` and `kept` that the account of what was left out does not give in full."""
    in_account = omissions(manifest)
    return {
        "dropped": [tally for tally in manifest.dropped if tally not in in_account],
        "kept": [tally for tally in manifest.noted if tally not in in_account and tally.unit != SESSION],
    }


def prepare(
    data: PathLike = "demo",
    *,
    name: str | None = None,
    max_pages: int | None = None,
    pages: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    metric: str | None = None,
    depth: int | None = None,
    documents: PathLike | None = None,
    queries: PathLike | None = None,
    qrels: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    sessions: Literal["random", "column", "date"] | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    task: str | None = None,
    force: bool = False,
    workspace: PathLike | None = None,
    reporter: Reporter | None = None,
) -> PreparedData:
    """Read a benchmark into the workspace. How to read it is kept, so later calls need only its name.

    Args:
        data: `demo`, a named benchmark such as `attack`, prepared data, a folder, or a file in SQuAD's format.
        name: What to call it. By default the folder's name.
        max_pages: Draw a smaller benchmark from it.
        pages: For `demo`: how many pages.
        seed: Seeds the demo, or `max_pages`.
        out: For `demo`: also keep its files in this new folder.
        metric: The headline metric, such as `map`, `mrr@10` or `R(rel=2)@1000`. It raises `depth` to its cut-off.
        depth: Pages per ranking.
        documents: For plain tables: the file or folder of documents, if its name does not tell.
        queries: The same for the queries.
        qrels: The same for the judgments.
        columns: The column for each role, such as `{"text": "abstract"}`. In a file without a header, its
            position from 1. An empty name leaves the role out.
        sessions: How pages arrive: at `random`, by a `column` of sessions, or by `date`.
        date_format: Such as `%d/%m/%Y`.
        encoding: Such as `cp1252`. By default UTF-8 or UTF-16.
        task: The queries' kind of task. By default `generic`.
        force: Prepare it even if nothing has changed.
        workspace: As for `harness.run`.
        reporter: As for `harness.run`.
    """
    source = data_name(data)
    has_demo_options = pages is not None or out is not None or (seed is not None and not max_pages)
    if source != "demo" and has_demo_options:
        raise UserError("--pages, --seed and --out are for `harness data prepare demo`. Leave them out.")
    for argument, value in {"max_pages": max_pages, "depth": depth}.items():
        if value is not None and value < 1:
            raise UserError(f"{argument} cannot be {value}. Give a positive whole number.")
    require_known("way of arriving", [sessions or "random"], ("random", "column", "date"))
    files = {"documents": documents, "queries": queries, "qrels": qrels}
    options = ReadOptions(
        files={role: _located(Path(file)) for role, file in files.items() if file},
        columns={role.strip().lower(): str(column) for role, column in (columns or {}).items()},
        task=task_named(task) if task else None,
        sessions=sessions,
        date_format=date_format,
        encoding=_checked_encoding(encoding),
        metric=measures.canonical(metric) if metric else None,
        depth=depth,
        cutoff=measures.depth_needed(metric) if metric else None,
    )

    with showing_progress(reporter) as display:
        if source == "demo":
            source = _demo(pages, seed or 0, Path(out) if out else None, display)
        catalog = Catalog(Workspace.at(workspace), display)
        said = None if options == ReadOptions() else options  # if nothing was said, what was said before still holds
        prepared = catalog.open(source, name=None if max_pages else name, force=force, options=said)
        if max_pages:
            whole = source if source.startswith(f"{prepared.name}@") else prepared.name
            sample = Sample(of=whole, max_pages=max_pages, seed=seed or 0)
            prepared = catalog.sample(sample, name=name, force=force)
        return PreparedData(prepared, _workable_split(prepared, display), catalog.benchmark_behind(prepared))


def _located(file: Path) -> Path:
    """A file that is not in the current folder is looked for in the data's."""
    return file.resolve() if file.exists() else file


def _checked_encoding(encoding: str | None) -> str | None:
    try:
        "".encode(encoding or "utf-8")  # `codecs.lookup` would also accept base64 and the like
    except (LookupError, ValueError) as error:
        raise UserError(f"Unknown encoding {encoding!r}. Name one such as cp1252 or latin-1.") from error
    return encoding


def _demo(pages: int | None, seed: int, out: Path | None, display: Reporter) -> str:
    """The name of a demo of that size, or the folder into which one was written."""
    size = DEFAULT_PAGES if pages is None else max(pages, 0)
    if out is None:
        return demo_name(size, seed)
    require_empty(out)
    write_demo(out, size, seed, display)
    return str(out.resolve())


def _workable_split(data: Data, display: Reporter) -> SplitSettings:
    split = resolve_protocol({}, data.store.manifest.settings).split
    try:
        Benchmark(data.store, split)
    except UserError as error:
        display.notice(f"{error} It is shown as one session.")
        return SplitSettings(sessions=1)
    return split
