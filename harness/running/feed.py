"""All that a retriever is shown of a benchmark: its outline beforehand, then one session after another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from harness._support.overriding import learn_declares
from harness.config import ProtocolSettings, RunConfig
from harness.data.benchmark import Benchmark
from harness.data.catalog import Catalog, Data
from harness.data.split import SplitSettings
from harness.data.store import Store
from harness.documents import Corpus, NoPages, Page
from harness.errors import UserError
from harness.retriever import ContinualRetriever, Outline, Session
from harness.settings import CORPUS


def benchmark_under(protocol: ProtocolSettings, store: Store) -> Benchmark:
    """The data as the protocol splits it, with the queries and the cells that the protocol scores."""
    return Benchmark(store, protocol.split, protocol.evaluation.max_queries, protocol.evaluation.cells)


@dataclass(frozen=True)
class SessionFeed:
    """A benchmark, and under `outside` the other corpora that the method's settings name."""

    name: str
    benchmark: Benchmark
    outside: Mapping[str, Store]
    seed: int

    @classmethod
    def open(cls, config: RunConfig, data: Data, catalog: Catalog) -> Self:
        benchmark = benchmark_under(config.protocol, data.store)
        outside = {}
        for key, name in _named_corpora(config).items():
            outside[name] = catalog.open(name).store
            leaked = int(np.isin(benchmark.later_page_hashes(), outside[name].page_hashes).sum())
            if leaked:
                raise UserError(
                    f"{key} names {name}, which holds {leaked:,} pages that arrive in {data.name} only "
                    "after the base session. Name another corpus, or leave it out to use the base pages."
                )
        return cls(data.name, benchmark, outside, config.protocol.seed)

    def for_part(self, config: RunConfig) -> Self:
        """What a plain run of the part would be shown."""
        return replace(self, outside={name: self.outside[name] for name in _named_corpora(config).values()})

    def outline(self) -> Outline:
        others = {name: _outline(name, store) for name, store in self.outside.items()}
        training_queries = len(self.benchmark.query_indices("train", 0))
        whole = _outline(self.name, self.benchmark.store)
        return replace(whole, pages=self.benchmark.ends[-1], training_queries=training_queries, outside=others)

    def session(self, index: int, scratch: Path) -> Session:
        return Session(
            index=index,
            corpus=self.benchmark.corpus(index),
            new=self.benchmark.new_pages(index),
            tasks=self.benchmark.tasks,
            seed=self.seed,
            scratch=scratch,
            outside=self._outside_corpora,
            retired=self.benchmark.history.retired(index),
            labels=self.benchmark.labels(index) if index and self.benchmark.has_labels(index) else None,
        )

    def teach(self, retriever: ContinualRetriever, index: int, scratch: Path, saved: Path | None = None) -> None:
        """Call `learn_base` for session 0, and `learn` for any other that brings the retriever something."""
        session = self.session(index, scratch)
        if index == 0:
            retriever.learn_base(session, self.benchmark.labels())
        elif _concerns(type(retriever), session):
            retriever.learn(replace(session, saved=saved))

    @cached_property
    def _outside_corpora(self) -> dict[str, Corpus]:
        all_at_once = SplitSettings(sessions=1)
        return {name: Benchmark(store, all_at_once).corpus(0) for name, store in self.outside.items()}


def _concerns(method: type[ContinualRetriever], session: Session) -> bool:
    """A method that knows only of new pages is never given a session without any."""
    if session.new:
        return True
    if session.retired and learn_declares(method, "follows_changes"):
        return True
    return bool(session.labels and session.labels.train) and learn_declares(method, "learns_later_labels")


def _named_corpora(config: RunConfig) -> dict[str, str]:
    """By setting, the other data that the method or one of its parts reads."""
    naming = [leaf for leaf in config.method_leaves() if leaf.refers is CORPUS]
    return {leaf.key: leaf.value for leaf in naming if leaf.used and leaf.value is not None}


def _outline(name: str, store: Store) -> Outline:
    manifest = store.manifest
    return Outline(name, manifest.pages, manifest.text_bytes, manifest.anchors, training_queries=0)


class GrowingCorpus(Corpus):
    """What a retriever has as `context.corpus`. The session loop sets `arrived` as each session begins."""

    def __init__(self) -> None:
        self.arrived: Corpus = NoPages()

    def __len__(self) -> int:
        return len(self.arrived)

    def __iter__(self) -> Iterator[Page]:
        return iter(self.arrived)

    def __getitem__(self, number: Any) -> Any:
        return self.arrived[number]

    def title(self, number: int) -> str:
        return self.arrived.title(number)

    def current(self, number: int) -> int | None:
        return self.arrived.current(number)

    def current_numbers(self) -> Sequence[int]:
        return self.arrived.current_numbers()
