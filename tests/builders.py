"""Small benchmarks, sessions and runs for tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from harness.config import resolve
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog
from harness.data.split import SplitSettings
from harness.documents import Corpus, Page
from harness.reporter import Reporter
from harness.retriever import Session
from harness.running.runner import Run
from harness.tasks import Task

ROOT = Path(__file__).parents[1]


def page(page_id, title=None, *paragraphs, anchors=()):
    title = title or f"Page {page_id}"
    text = [title + "\n", *(paragraphs or [f"All about {title}.\n"])]
    return {"wikipedia_id": page_id, "wikipedia_title": title, "text": text, "anchors": list(anchors)}


def query(query_id, text, *evidence):
    output = [{"provenance": [{"wikipedia_id": page_id} for page_id in pages]} for pages in evidence]
    return {"id": query_id, "input": text, "output": output}


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def kilt_folder(folder, pages=None, dev=None, train=None):
    """By default 20 pages, each with a train and a test query in the data set `nq`."""
    pages = pages or [page(str(n)) for n in range(20)]
    asked = [(each["wikipedia_id"], each["wikipedia_title"]) for each in pages]
    write_lines(folder / "knowledgesource.jsonl", pages)
    write_lines(folder / "nq-dev-kilt.jsonl", dev or [query(f"d{id}", f"test {title}", [id]) for id, title in asked])
    if train != []:
        train = train or [query(f"t{id}", f"train {title}", [id]) for id, title in asked]
        write_lines(folder / "nq-train-kilt.jsonl", train)
    return folder


def benchmark_of(data, workspace, **split):
    return Benchmark(Catalog(workspace).open(str(data)).store, SplitSettings(**split))


def make_run(workspace, method, data="demo-24", ablation=None, context=None, **overrides):
    """Under `smoke`. In `overrides`, `__` stands for a dot."""
    overrides = {key.replace("__", "."): value for key, value in overrides.items()}
    config = resolve(method, ablation=ablation, data=str(data), profile="smoke", overrides=overrides)
    return Run(config, workspace, context)


def rankings_of(folder):
    table = pd.read_parquet(Path(folder) / "rankings.parquet")
    return [(row.after_session, row.query_id, list(row.page_ids), list(row.scores)) for row in table.itertuples()]


class ListCorpus(Corpus):
    def __init__(self, pages):
        self.pages = list(pages)

    @classmethod
    def of(cls, *entries):
        """From titles, or from (title, text) pairs."""
        entries = [(entry, "") if isinstance(entry, str) else entry for entry in entries]
        return cls(Page(number, f"id{number}", title, (text,)) for number, (title, text) in enumerate(entries))

    def __len__(self):
        return len(self.pages)

    def __getitem__(self, number):
        return self.pages[number]

    def title(self, number):
        return self.pages[number].title


def session_of(corpus, scratch=Path("unused"), *, first_new=0, index=None, tasks=(Task.GENERIC,), seed=0):
    index = int(first_new > 0) if index is None else index
    return Session(index, corpus, range(first_new, len(corpus)), tasks, seed, scratch)


class Listener(Reporter):
    def __init__(self):
        self.notices, self.measures, self.curves = [], {}, {}

    def notice(self, message):
        self.notices.append(message)

    def measure(self, name, value):
        self.measures[name] = value

    def count(self, name, amount):
        self.measures[name] = self.measures.get(name, 0) + amount

    def curve(self, name, step, value):
        self.curves[name, step] = value


def python(*arguments, cwd=ROOT, timeout=600, **environment):
    """A fresh process that can import the tests' own modules."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | {key: str(value) for key, value in environment.items()}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=timeout)
