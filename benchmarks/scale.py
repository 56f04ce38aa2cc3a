"""Time and memory as a generated corpus in KILT's format grows: prepare, BM25, pseudo-queries and rehearsal."""

import json
import multiprocessing
import shutil
import time
from argparse import ArgumentParser
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psutil

from harness.cli.output import print_table
from harness.config import resolve
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog
from harness.data.split import SplitSettings
from harness.reporter import Reporter
from harness.retriever import Context, Session
from harness.running.runner import Run
from harness.tasks import Task
from harness.workspace import Workspace

_WORDS, _PARAGRAPHS, _QUERIES = 500_000, 50_000, 200
_PARAGRAPHS_PER_PAGE, _WORDS_PER_PARAGRAPH, _ANCHORS_PER_PAGE = 9, 90, 24  # as KILT: 6 kB and 24 anchors a page
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def word(number: int) -> str:
    rest, last = divmod(number, len(_SYLLABLES))
    return (word(rest - 1) if rest else "") + _SYLLABLES[last]


def zipf(random: np.random.Generator, size: int, shape: tuple[int, ...]) -> list[Any]:
    return (size ** random.random(shape) - 1).astype(int).tolist()


def write_corpus(folder: Path, pages: int) -> None:
    """Words and link targets follow Zipf's law. As in KILT, an anchor has a percent-encoded href and no id."""
    random, vocabulary = np.random.default_rng(0), [word(number) for number in range(_WORDS)]
    drawn = [[vocabulary[n] for n in row] for row in zipf(random, _WORDS, (_PARAGRAPHS, _WORDS_PER_PARAGRAPH))]
    pool = [" ".join(" ".join(row[at : at + 18]).capitalize() + "." for at in range(0, len(row), 18)) for row in drawn]
    folder.mkdir(parents=True)
    with (folder / "knowledgesource.jsonl").open("wb") as file:
        for number in range(pages):
            title, targets = f"The {word(number)}", zipf(random, pages, (_ANCHORS_PER_PAGE,))
            anchors = [
                {"text": "link", "href": f"the%20{word(target)}", "paragraph_id": 1 + n % 6, "start": n, "end": n + 4}
                for n, target in enumerate(targets)
            ]
            text = [title, *(pool[n] for n in random.integers(_PARAGRAPHS, size=_PARAGRAPHS_PER_PAGE))]
            record = {"wikipedia_id": str(number), "wikipedia_title": title, "text": text, "anchors": anchors}
            file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    queries = [
        {"id": n, "input": f"who is the {word(n)} of {word(7 * n)}", "output": [{"provenance": [{"wikipedia_id": n}]}]}
        for n in range(_QUERIES)
    ]
    (folder / "nq-dev-kilt.jsonl").write_text("\n".join(map(json.dumps, queries)))


def parse_only(folder: Path) -> None:
    with (folder / "kilt" / "knowledgesource.jsonl").open(encoding="utf-8") as file:
        deque(map(json.loads, file), 0)


def prepare(folder: Path) -> None:
    Catalog(Workspace.at(folder)).open(str(folder / "kilt"))


def bm25(folder: Path) -> None:
    Run(resolve("bm25", data="kilt"), Workspace.at(folder)).execute()


def _first_later_session(folder: Path) -> Session:
    benchmark = Benchmark(Catalog(Workspace.at(folder)).open("kilt").store, SplitSettings())
    return Session(1, benchmark.corpus(1), benchmark.new_pages(1), benchmark.tasks, 0, folder)


def pseudo_queries(folder: Path) -> None:
    """Open-domain QA's, for a session's new pages, at the paper's three a page."""
    from methods.curriculum import Curriculum
    from methods.settings import CorpusBrainSettings

    curriculum = Curriculum(_first_later_session(folder), [], CorpusBrainSettings(), None, Reporter())
    deque(curriculum.training_pairs([Task.OPEN_DOMAIN_QA]), 0)


def rehearsal(folder: Path) -> None:
    """With a tiny encoder, so that what is timed is mostly the clustering, which could grow faster than the corpus."""
    from methods.rehearsal import RehearsalSettings, rehearsed_pages

    rehearsed_pages(_first_later_session(folder), RehearsalSettings(encoder="random:bert", pooling="mean"), Context())


STEPS: dict[str, Callable[[Path], None]] = {
    step.__name__: step for step in (parse_only, prepare, bm25, pseudo_queries, rehearsal)
}


def measure(step: Callable[[Path], None], folder: Path) -> tuple[float, int]:
    """Seconds, and the peak memory of a fresh process with its workers, less the files that they map."""
    process, peak, started = (
        multiprocessing.get_context("spawn").Process(target=step, args=(folder,)),
        0,
        time.monotonic(),
    )
    process.start()
    while process.is_alive():
        with suppress(psutil.NoSuchProcess):
            own = psutil.Process(process.pid)
            usages = [each.memory_info() for each in (own, *own.children(recursive=True))]
            peak = max(peak, sum(usage.rss - getattr(usage, "shared", 0) for usage in usages))
        process.join(0.25)
    if process.exitcode:
        raise SystemExit(f"{step.__name__} failed.")
    return time.monotonic() - started, peak


def main() -> None:
    arguments = ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="a new folder with 25 GB free for a million pages")
    arguments.add_argument("--pages", type=int, nargs=2, default=[100_000, 1_000_000])
    arguments.add_argument("--steps", nargs="*", choices=list(STEPS)[2:], default=list(STEPS)[2:])
    given = arguments.parse_args()
    results: dict[str, list[tuple[float, int]]] = {name: [] for name in ["parse_only", "prepare", *given.steps]}
    for pages in given.pages:
        write_corpus((folder := given.folder / str(pages)) / "kilt", pages)
        size = (folder / "kilt" / "knowledgesource.jsonl").stat().st_size
        for name, measured in results.items():
            measured.append(measure(STEPS[name], folder))
        shutil.rmtree(folder)
        seconds, peer = results["prepare"][-1][0], results["parse_only"][-1][0]
        speed = f"{size / 1e6 / seconds:.0f} MB/s, in {seconds / peer:.2f} times the time of json.loads alone"
        print(f"{pages:,} pages, {size / 1e9:.2f} GB: prepared at {speed}", flush=True)
    rows = [
        [
            name,
            *(f"{value:.1f}" for value in (small[0], large[0], large[0] / small[0])),
            *(f"{value:.2f}" for value in (small[1] / 1e9, large[1] / 1e9, large[1] / small[1])),
        ]
        for name, (small, large) in results.items()
    ]
    headers = [
        f"{unit}, {each}" for unit in ("s", "GB") for each in (*(f"{pages:,}" for pages in given.pages), "ratio")
    ]
    print_table(f"For {given.pages[1] / given.pages[0]:g} times the pages", ["", *headers], rows)


if __name__ == "__main__":
    main()
