"""A probe: the first sessions of a run, with their long loops cut short, to learn what each stage will cost."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness._support.hashing import digest
from harness._support.probing import probing
from harness._support.reporter import Reporter
from harness.config import RunConfig
from harness.data.benchmark import Benchmark, JudgedQuery
from harness.errors import UserError
from harness.retriever import Context
from harness.running.estimate import StageCost, StageCosts
from harness.running.evaluation import search_batches
from harness.running.exclusions import scored_queries
from harness.running.feed import SessionFeed
from harness.running.loop import SessionLoop
from harness.running.plan import Plan, Step
from harness.running.stages import Compute, Stage, StageCache
from harness.workspace import Workspace

_SESSIONS = 3  # the base session, one that may set something up, and one like the rest
_QUERIES_PER_SESSION = 32
_QUERIES_IF_QUICK = 256
_QUICK_SECONDS = 120
_FULL_SEARCH_SECONDS = 40
_MOST_MINUTES = 5


class _Deadline(Reporter):
    """Shows nothing, and stops the probe at the first progress that it makes too late."""

    def __init__(self) -> None:
        self._end = time.monotonic() + 60 * _MOST_MINUTES

    @contextmanager
    def progress(self, description: str, total: float | None) -> Iterator[Callable[[float], None]]:
        def advance(amount: float) -> None:
            if time.monotonic() > self._end:
                raise UserError(f'It was still at "{description}" after {_MOST_MINUTES} minutes.')

        yield advance


class _ProbingCache(StageCache):
    """Computes each stage as a probe, and keeps what it would have cost in full."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, Reporter())
        self.costs: StageCosts = {}
        self.cuts_short = True

    def obtain(
        self, key: str, parent: Stage | None, compute: Compute, *, force: bool = False, inputs: Sequence[Stage] = ()
    ) -> Stage:
        if not self.cuts_short:
            return super().obtain(key, parent, compute, inputs=inputs)
        with probing() as skipped:
            stage = super().obtain(key, parent, compute, inputs=inputs)
        cost = StageCost.of(stage)
        self.costs.setdefault(key, cost._replace(seconds=cost.seconds + skipped.seconds))
        return stage


def probe(config: RunConfig, feed: SessionFeed, plan: Plan, context: Context, workspace: Workspace) -> StageCosts:
    """What each stage of the plan is likely to cost. Nothing that the probe computes is kept."""
    costs = _probe(config, feed, plan, context, workspace, _QUERIES_PER_SESSION)
    # A quick search is mostly setting up, which too few queries would pass off as the cost of each.
    if sum(cost.seconds for cost in costs.values()) < _QUICK_SECONDS:
        return _probe(config, feed, plan, context, workspace, _QUERIES_IF_QUICK)
    return costs


def _probe(
    config: RunConfig, feed: SessionFeed, plan: Plan, context: Context, workspace: Workspace, queries_per_session: int
) -> StageCosts:
    whole = feed.benchmark
    queries_per_dataset = math.ceil(queries_per_session / len(whole.store.manifest.tasks))
    sample = Benchmark(whole.store, whole.split, queries_per_dataset, whole.cells)
    sessions = whole.sessions[:_SESSIONS]

    def query_counts(benchmark: Benchmark) -> list[int]:
        return [len(benchmark.scored_after(config.protocol.evaluation.queries, each)) for each in whole.sessions]

    with tempfile.TemporaryDirectory(prefix=".probe", dir=workspace.root) as folder:
        cache = _ProbingCache(Workspace(Path(folder)))
        quiet = replace(context, reporter=_Deadline())
        loop = SessionLoop(config, replace(feed, benchmark=sample), cache, quiet, force=False, plan=plan)
        for session in context.reporter.track(sessions, "Probing the time and memory"):
            loop.run_session(session)
        costs = _extrapolated(plan, cache.costs, query_counts(sample), query_counts(whole))

        last = plan.steps[sessions[-1]]
        judged = scored_queries(whole, config.protocol.evaluation, last.session)
        batch = _affordable_batch(judged, costs[last.evaluation_key].seconds)
        cache.cuts_short = False
        full_search = _searched(loop, last, batch, plan.depth)
    return {key: cost.with_memory_of(full_search) for key, cost in costs.items()}


def _affordable_batch(judged: list[JudgedQuery], seconds_for_all: float) -> list[JudgedQuery]:
    """The largest batch that a run would search, or as much of it as the probe has time for."""
    largest: list[int] = max(search_batches(judged), key=len, default=[])
    if seconds_for_all:
        largest = largest[: math.ceil(len(judged) * _FULL_SEARCH_SECONDS / seconds_for_all)]
    return [judged[index] for index in largest]


def _searched(loop: SessionLoop, step: Step, batch: list[JudgedQuery], depth: int) -> StageCost:
    """The cost of one more search after that step. Beam search needs far more memory for a batch than for a sample."""
    model = loop.run_session(step.session).model
    again = replace(step, evaluation_key=digest(step.evaluation_key, "again"))
    return StageCost.of(loop.evaluate(again, model, batch, depth))


def _extrapolated(plan: Plan, probed: StageCosts, sampled_queries: list[int], queries: list[int]) -> StageCosts:
    """A session that was not probed trains as long as the last that was, and searches at its rate."""
    costs = {}
    for step in plan.steps:
        probed_step = plan.steps[min(step.session, _SESSIONS - 1)]
        search = probed[probed_step.evaluation_key]
        seconds_per_query = search.seconds / max(1, sampled_queries[probed_step.session])
        costs[step.training_key] = probed[probed_step.training_key]
        costs[step.evaluation_key] = search._replace(seconds=seconds_per_query * queries[step.session])
    for part in plan.parts.values():
        costs |= _extrapolated(part, probed, sampled_queries, queries)
    return costs
