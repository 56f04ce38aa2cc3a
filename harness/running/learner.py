"""Takes one retriever through its stages, loading it only when a stage has to be computed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.config import RunConfig
from harness.data.benchmark import Benchmark, JudgedQuery
from harness.retriever import Context, ContinualRetriever, Session
from harness.running.evaluation import rank_queries, save_rankings
from harness.running.journal import Journal, JournalReporter
from harness.running.plan import Step
from harness.running.stages import Stage, StageCache

_JOURNAL = "journal.json"


class Learner:
    def __init__(
        self, config: RunConfig, benchmark: Benchmark, cache: StageCache, context: Context, force: bool
    ) -> None:
        self._config, self._benchmark, self._cache, self._force = config, benchmark, cache, force
        self._reporter = JournalReporter(context.reporter)
        self._context = replace(context, reporter=self._reporter)
        self._retriever: ContinualRetriever | None = None
        self._state: str | None = None  # the key of the training stage that the retriever embodies

    def train(self, step: Step, parent: Stage | None) -> Stage:
        return self._cache.obtain(step.training_key, parent, partial(self._train, step, parent), force=self._force)

    def evaluate(self, step: Step, model: Stage, judged: Sequence[JudgedQuery], depth: int) -> Stage:
        def compute(output: Path, scratch: Path) -> Journal:
            retriever, arrived = self._at(model), self._benchmark.ends[step.session]
            with self._reporter.recording(scratch / _JOURNAL) as journal:
                rankings = rank_queries(retriever, judged, depth, arrived, self._reporter)
            save_rankings(rankings, output)
            return journal

        return self._cache.obtain(step.evaluation_key, model, compute, force=self._force)

    def _train(self, step: Step, parent: Stage | None, output: Path, scratch: Path) -> Journal:
        benchmark, retriever = self._benchmark, self._at(parent)
        session = Session(
            index=step.session,
            corpus=benchmark.corpus(step.session),
            new=benchmark.new_pages(step.session),
            tasks=benchmark.tasks,
            seed=self._config.protocol.seed,
            scratch=scratch / "retriever",
        )
        session.scratch.mkdir(exist_ok=True)
        labels = benchmark.labels() if step.session == 0 else None
        with self._reporter.recording(scratch / _JOURNAL) as journal:
            if labels is None:
                retriever.learn(session)
            else:
                retriever.learn_base(session, labels)
        retriever.save(output)
        self._state = step.training_key
        return journal

    def _at(self, stage: Stage | None) -> ContinualRetriever:
        wanted = stage.manifest.key if stage else None
        if self._retriever is None or self._state != wanted:
            self._retriever = None  # frees the old model before the next is loaded
            self._retriever = self._config.retriever_type(self._config.settings, self._context)
            if stage:
                self._retriever.load(stage.output)
            self._state = wanted
        return self._retriever
