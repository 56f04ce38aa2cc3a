"""The session loop. For each session: let the retriever learn it, search all queries so far, and score the rankings.

Learning and searching are each a stage of the cache, so either happens only if no run has done it before.
`runner.py` calls this loop, and keeps the run's record.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness._support.starting import base_trainer, load_base_session, settings_for
from harness.config import RunConfig
from harness.data.benchmark import JudgedQuery
from harness.records.record import SessionResult
from harness.records.scoring import ScoreSheets, scoring_notices
from harness.retriever import Context, ContinualRetriever
from harness.running.evaluation import load_rankings, rank_queries, save_rankings
from harness.running.exclusions import scored_queries
from harness.running.feed import GrowingCorpus, SessionFeed
from harness.running.guard import notice_unsaved_state
from harness.running.journal import Curves, Journal, JournalReporter
from harness.running.notices import benchmark_notices, method_notices
from harness.running.parts import StagedPart, shallow_part_notices
from harness.running.plan import Plan, Step, plan_run
from harness.running.results import SessionStages, part_models, session_result
from harness.running.stages import Stage, StageCache

_JOURNAL = "journal.json"

CurveWatcher = Callable[[tuple[str, ...], int, Curves], None]
"""Is given the path of the part that trains, which is empty for the method itself, the session, and its curves."""


class SessionLoop:
    """Takes one method through a benchmark. Each of its parts has a loop of its own.

    Args:
        config: The method and its settings.
        stream: The feed that shows it the benchmark, a session at a time.
        cache: Where stages are found and stored.
        context: The device, the processes, and who is told of progress.
        force: Compute every stage, even if it is in the cache.
        plan: The keys of its stages, if they are known already.
        watcher: Is told of each point of a training curve.
        path: The names of the parts that lead to this one.
    """

    def __init__(
        self,
        config: RunConfig,
        stream: SessionFeed,
        cache: StageCache,
        context: Context,
        force: bool,
        plan: Plan | None = None,
        watcher: CurveWatcher | None = None,
        path: tuple[str, ...] = (),
    ) -> None:
        self._config = config
        self._feed = stream
        self._cache = cache
        self._force = force
        self._plan = plan or plan_run(config, stream)
        self._watcher = partial(watcher, path) if watcher else None
        self._display = context.reporter
        self._reporter = JournalReporter(context.reporter)
        self._corpus = GrowingCorpus()
        self._part_loops: dict[str, SessionLoop] = {}
        self._parts: dict[str, StagedPart] = {}
        for name, part in config.parts.items():
            part_plan = self._plan.parts[name]
            feed = stream.for_part(part.config)
            loop = SessionLoop(part.config, feed, cache, context, force, part_plan, watcher, (*path, name))
            self._part_loops[name] = loop
            self._parts[name] = StagedPart(name, part_plan.depth, loop.trained, self._corpus, self._reporter)
        self.context = replace(context, reporter=self._reporter, corpus=self._corpus, parts=self._parts)

        self._stages: dict[int, SessionStages] = {}
        self._retriever: ContinualRetriever | None = None
        self._retriever_key: str | None = None  # of the training stage whose state the retriever has

    def run(self, sessions: int, sheets: ScoreSheets, name: str) -> Iterator[SessionResult]:
        """The result of each of the first `sessions`, as soon as it is known. `sheets` gets the per-query scores."""
        datasets = list(self._feed.benchmark.store.manifest.tasks)
        for session in self._display.track(range(sessions), f"Sessions of {name}"):
            stages = self.run_session(session)
            judged = self._scored_queries(session)
            rankings = load_rankings(stages.search.output)
            scores = sheets.add(session, judged, rankings)
            notices = scoring_notices(judged, session, datasets, self._plan.depth, rankings)
            notices += shallow_part_notices(self._plan)
            notices += benchmark_notices(self._feed.benchmark, self._config.protocol.evaluation.queries, session)
            notices += method_notices(self._config, stages.search, session, len(judged))
            yield session_result(session, stages, scores, len(judged), notices)

    def run_session(self, session: int) -> SessionStages:
        """Learn one session and search after it. The sessions before it have been run."""
        if session not in self._stages:
            step = self._plan.steps[session]
            parts = self.enter_session(session)
            previous = self._stages[session - 1].model if session else None
            model = self.train(step, previous)
            search = self.evaluate(step, model, self._scored_queries(session), self._plan.depth)
            self._stages[session] = SessionStages(model, search, parts)
        return self._stages[session]

    def enter_session(self, session: int) -> dict[str, SessionStages]:
        """Let the session's pages arrive, and take the method's parts through it."""
        self._corpus.arrived = self._feed.benchmark.corpus(session)
        stages = {name: loop.run_session(session) for name, loop in self._part_loops.items()}
        for name, part in self._parts.items():
            part.advance(stages[name], self._scored_queries(session))
        return stages

    def train(self, step: Step, parent: Stage | None) -> Stage:
        """The stage that holds the retriever after it has learned the session."""
        is_shared = self._is_shared(step.training_key)

        def learn(output: Path, scratch: Path) -> Journal:
            retriever = self.new_retriever(for_base_session=True) if parent is None else self.trained(parent)
            self._retriever_key = None  # it is about to change
            checkpoints = scratch / "retriever"
            checkpoints.mkdir(exist_ok=True)
            on_curve = partial(self._watcher, step.session) if self._watcher else None
            with self._reporter.recording(scratch / _JOURNAL, on_curve) as journal:
                saved = parent.output if parent else None
                self._feed.teach(retriever, step.session, checkpoints, saved)  # calls its `learn_base` or its `learn`
                notice_unsaved_state(retriever, self._reporter)
            if self.context.team.leads:
                retriever.save(output)
            if not is_shared:
                self._retriever = retriever
                self._retriever_key = step.training_key
            return journal

        inputs = [] if is_shared else self._part_models()
        return self._cache.obtain(step.training_key, parent, learn, force=self._force, inputs=inputs)

    def train_all(self) -> Stage:
        """The last training stage, with no search but that of the method's parts."""
        stage = None
        for step in self._plan.steps:
            self.enter_session(step.session)
            stage = self.train(step, stage)
        assert stage is not None
        return stage

    def evaluate(self, step: Step, model: Stage, judged: Sequence[JudgedQuery], depth: int) -> Stage:
        """The stage that holds a ranking for each of the `judged` queries, whose gold the retriever never sees."""
        arrived = self._feed.benchmark.ends[step.session]

        def search(output: Path, scratch: Path) -> Journal:
            retriever = self.trained(model)
            with self._reporter.recording(scratch / _JOURNAL) as journal:
                rankings = rank_queries(retriever, judged, depth, arrived, self.context)
                self._reporter.add_counts_of(self.context.team)
            save_rankings(rankings, output)
            return journal

        return self._cache.obtain(step.evaluation_key, model, search, force=self._force, inputs=self._part_models())

    def new_retriever(self, *, for_base_session: bool = False) -> ContinualRetriever:
        """One that has learned nothing. The base session is learned by the class that the method starts from."""
        method = self._config.retriever_type
        if for_base_session and self._plan.shares_base:
            trainer = base_trainer(method)
            return trainer(settings_for(trainer, self._config.settings), self.context)
        return method(self._config.settings, self.context)

    def trained(self, model: Stage) -> ContinualRetriever:
        """The retriever as that training stage left it. It is loaded only if it is not in memory."""
        if self._retriever is not None and self._retriever_key == model.manifest.key:
            return self._retriever
        self._retriever = None  # frees the old model before the next is loaded
        retriever = self.new_retriever()
        if self._is_shared(model.manifest.key):
            load_base_session(retriever, model.output)
        else:
            retriever.load(model.output)
        self._retriever = retriever
        self._retriever_key = model.manifest.key
        return retriever

    def _is_shared(self, training_key: str) -> bool:
        return self._plan.shares_base and training_key == self._plan.steps[0].training_key

    def _part_models(self) -> list[Stage]:
        return part_models({name: part.stages for name, part in self._parts.items()})

    def _scored_queries(self, session: int) -> list[JudgedQuery]:
        return scored_queries(self._feed.benchmark, self._config.protocol.evaluation, session)
