"""Time and memory as a generated corpus in KILT's format grows: preparing it, whole runs, and their parts."""

import json
import multiprocessing
import shutil
from argparse import ArgumentParser
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.corpus import write_corpus
from benchmarks.timing import print_machine, timed
from harness._support.reporter import Reporter
from harness.cli.output import print_table
from harness.config import resolve
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog
from harness.data.split import SplitSettings
from harness.documents import Task
from harness.retriever import Context, Session
from harness.running.runner import Run
from harness.workspace import Workspace

_POLL_SECONDS = 0.25
_BUDGET = 200_000

Step = Callable[[Path], None]
"""A piece of work on the workspace in a folder."""


class Usage(NamedTuple):
    seconds: float
    gigabytes: float


def _pages_file(folder: Path) -> Path:
    return folder / "kilt" / "knowledgesource.jsonl"


def _exhaust(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def _first_later_session(folder: Path) -> Session:
    store = Catalog(Workspace.at(folder)).open("kilt").store
    benchmark = Benchmark(store, SplitSettings())
    return Session(1, benchmark.corpus(1), benchmark.new_pages(1), benchmark.tasks, 0, folder)


def parse_only(folder: Path) -> None:
    """The peer of `prepare`: it parses every page with the standard library, and keeps nothing."""
    with _pages_file(folder).open(encoding="utf-8") as file:
        _exhaust(map(json.loads, file))


def prepare(folder: Path) -> None:
    Catalog(Workspace.at(folder)).open(str(folder / "kilt"))


def bm25(folder: Path) -> None:
    Run(resolve("bm25", data="kilt"), Workspace.at(folder)).execute()


def embedding(folder: Path) -> None:
    Run(resolve("embedding", data="kilt", profile="smoke", overrides={"tokens": 32}), Workspace.at(folder)).execute()


def corpusbrainpp(folder: Path) -> None:
    """With tiny models, and a budget of tokens as under `laptop`."""
    overrides = {"split.train_share": 0.5, "pretraining.budget": _BUDGET, "update.budget": _BUDGET}
    Run(resolve("corpusbrainpp", data="kilt", profile="smoke", overrides=overrides), Workspace.at(folder)).execute()


def pseudo_queries(folder: Path) -> None:
    """Make open-domain questions for a session's new pages, three a page as in the CorpusBrain++ paper."""
    from methods.corpusbrain.curriculum import Curriculum
    from methods.corpusbrain.settings import CorpusBrainSettings

    curriculum = Curriculum(_first_later_session(folder), [], CorpusBrainSettings(), None, Reporter())
    _exhaust(curriculum.training_pairs([Task.OPEN_DOMAIN_QA]))


def rehearsal(folder: Path) -> None:
    """Choose old pages to rehearse. The encoder is tiny, so that what is timed is mostly the clustering."""
    from methods.corpusbrain.rehearsal import RehearsalSettings, rehearsed_pages

    settings = RehearsalSettings(encoder="random:bert", pooling="mean")
    rehearsed_pages(_first_later_session(folder), settings, Context())


OPTIONAL_STEPS: dict[str, Step] = {
    step.__name__: step for step in (bm25, embedding, corpusbrainpp, pseudo_queries, rehearsal)
}


def peak_gigabytes(step: Step, folder: Path) -> float:
    """Take the step in a fresh process, and give the most memory that it held at once."""
    process = multiprocessing.get_context("spawn").Process(target=step, args=(folder,))
    process.start()
    peak_bytes = 0
    while process.is_alive():
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, _private_bytes(psutil.Process(process.pid)))
        process.join(_POLL_SECONDS)
    if process.exitcode:
        raise SystemExit(f"{step.__name__} failed.")
    return peak_bytes / 1e9


def _private_bytes(process: psutil.Process) -> int:
    """The memory of a process and its workers, less the files that they map."""
    total = 0
    for member in [process, *process.children(recursive=True)]:
        memory = member.memory_info()
        total += memory.rss - getattr(memory, "shared", 0)
    return total


def measure(optional_steps: list[str], folder: Path, pages: int) -> dict[str, Usage]:
    """What each step uses on a corpus of that many pages. The folder is removed afterwards."""
    write_corpus(folder / "kilt", pages)
    corpus_bytes = _pages_file(folder).stat().st_size
    usages = {}
    for step in [parse_only, prepare, *(OPTIONAL_STEPS[name] for name in optional_steps)]:
        gigabytes, seconds = timed(partial(peak_gigabytes, step, folder))
        usages[step.__name__] = Usage(seconds, gigabytes)
        print(f"{step.__name__}: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
    shutil.rmtree(folder)
    megabytes_per_second = corpus_bytes / 1e6 / usages["prepare"].seconds
    ratio = usages["prepare"].seconds / usages["parse_only"].seconds
    speed = f"{megabytes_per_second:.0f} MB/s, in {ratio:.2f} times the time of json.loads alone"
    print(f"{pages:,} pages, {corpus_bytes / 1e9:.2f} GB: prepared at {speed}", flush=True)
    return usages


def _growth_cells(before: float, after: float, digits: int) -> list[str]:
    return [f"{value:.{digits}f}" for value in (before, after, after / before)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder with 25 GB free for a million pages")
    parser.add_argument("--pages", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--steps", nargs="*", choices=list(OPTIONAL_STEPS), default=list(OPTIONAL_STEPS))
    arguments = parser.parse_args()
    few_pages, many_pages = arguments.pages
    small = measure(arguments.steps, arguments.folder / str(few_pages), few_pages)
    large = measure(arguments.steps, arguments.folder / str(many_pages), many_pages)

    rows = []
    for step in small:
        time_cells = _growth_cells(small[step].seconds, large[step].seconds, digits=1)
        memory_cells = _growth_cells(small[step].gigabytes, large[step].gigabytes, digits=2)
        rows.append([step, *time_cells, *memory_cells])
    headers = [""]
    for unit in ("s", "GB"):
        headers += [f"{unit}, {few_pages:,}", f"{unit}, {many_pages:,}", f"{unit}, ratio"]
    print_table(f"For {many_pages / few_pages:g} times the pages", headers, rows)
    print_machine()


if __name__ == "__main__":
    main()
