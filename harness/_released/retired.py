"""Released definitions that the harness no longer uses. `table.py` leads their old names here."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness._support.config_file import parse_assignment, read_config_file
from harness._support.reporter import Reporter
from harness.config import RunConfig
from harness.data.benchmark import JudgedQuery
from harness.retriever import Context, ContinualRetriever, Hit
from harness.running.evaluation import rank_queries
from harness.running.feed import SessionFeed


@dataclass(frozen=True)
class Command:
    """What the leader of a process group tells a `Worker` to do."""

    action: Literal["load", "learn", "search", "stop"]
    session: int = 0
    folder: Path | None = None
    depth: int = 0


class CountingReporter(Reporter):
    """Keeps what adds up over queries, for the leader to record."""

    def __init__(self) -> None:
        self.totals = Counter[str]()

    def count(self, name: str, amount: int) -> None:
        self.totals[name] += amount


class Worker:
    """One process's retriever, driven by hand or by the leader's commands, without the stage cache."""

    retriever: ContinualRetriever

    def __init__(self, config: RunConfig, stream: SessionFeed, context: Context) -> None:
        self._config = config
        self._feed = stream
        self._context = context

    def load(self, folder: Path | None) -> None:
        self.retriever = self._config.retriever_type(self._config.settings, self._context)
        if folder:
            self.retriever.load(folder)

    def learn(self, session: int, scratch: Path) -> None:
        self._feed.teach(self.retriever, session, scratch)
        self._context.team.gather(None)

    def search(self, judged: Sequence[JudgedQuery], session: int, depth: int) -> list[list[Hit]]:
        reporter = self._context.reporter
        totals = reporter.totals if isinstance(reporter, CountingReporter) else Counter[str]()
        totals.clear()
        rankings = rank_queries(self.retriever, judged, depth, self._feed.benchmark.ends[session], self._context)
        for name, amount in sum(self._context.team.gather(totals), Counter[str]()).items():
            reporter.count(name, amount)
        return rankings

    def follow(self) -> None:
        while (command := self._context.team.from_leader(Command("stop"))).action != "stop":
            if command.action == "load":
                self.load(command.folder)
            elif command.action == "learn":
                with tempfile.TemporaryDirectory() as scratch:
                    self.learn(command.session, Path(scratch))
            else:
                judged: list[JudgedQuery] = []
                for session in range(command.session + 1):
                    judged += self._feed.benchmark.judged(self._config.protocol.evaluation.queries, session)
                self.search(judged, command.session, command.depth)


PAPER_NAMES: dict[tuple[str, str | None], str] = {
    ("title_match", None): "Title match",
    ("bm25", None): "BM25",
    ("dpr", None): "DPR",
    ("two_tower", "bow_no_pretraining"): "BoW-MLP, no pre-training",
    ("two_tower", "bow"): "BoW-MLP, ICT+BFS+WLP",
    ("two_tower", "no_pretraining"): "Two-tower, no pre-training",
    ("two_tower", "mlm"): "Two-tower, MLM",
    ("two_tower", "ict"): "Two-tower, ICT",
    ("two_tower", "bfs"): "Two-tower, BFS",
    ("two_tower", "wlp"): "Two-tower, WLP",
    ("two_tower", None): "Two-tower",
    ("genre", None): "GENRE",
    ("seal", None): "SEAL",
    ("dsipp", None): "DSI++",
    ("clever", None): "CLEVER",
    ("direct", None): "Direct",
    ("sequential", None): "Sequential",
    ("retrain", None): "Retrain",
    ("corpusbrainpp", "no_adapter_st"): "CorpusBrain++ −Adapter (ST)",
    ("corpusbrainpp", "no_adapter_mt"): "CorpusBrain++ −Adapter (MT)",
    ("corpusbrainpp", "original_pretraining"): "CorpusBrain++ OriPT",
    ("corpusbrainpp", "random_rehearsal"): "CorpusBrain++ Random",
    ("corpusbrainpp", "no_rehearsal"): "CorpusBrain++ −Rehearsal",
    ("corpusbrainpp", "individual"): "Individual",
    ("corpusbrainpp", None): "CorpusBrain++",
    ("graft", "no_index"): "Graft −Index",
    ("graft", "no_late_bonus"): "Graft −Late bonus (hybrid)",
    ("graft", "no_training"): "Graft −Training (hybrid)",
    ("graft", "no_rehearsal"): "Graft −Rehearsal (hybrid)",
    ("graft", "titles_only"): "Graft −Aliases (hybrid)",
    ("graft", "any_donor"): "Graft −Similar donors (hybrid)",
    ("graft", "equal_shares"): "Graft −Link shares (hybrid)",
    ("graft", None): "Graft (hybrid)",
}


def paper_order(variant: tuple[str, str | None]) -> int:
    """The paper's own rows come first, as in its Table 4."""
    return list(PAPER_NAMES).index(variant) if variant in PAPER_NAMES else len(PAPER_NAMES)


def given_values(config: Path | None, assignments: list[str] | None, flags: dict[str, Any]) -> dict[str, Any]:
    """What the user asked for, by dotted key: the file, then `--set`, then the flags that were given."""
    values = read_config_file(config) if config else {}
    values |= dict(map(parse_assignment, assignments or []))
    return values | {key: value for key, value in flags.items() if value is not None}
