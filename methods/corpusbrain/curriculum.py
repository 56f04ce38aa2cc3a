"""The training pairs of a later session: pseudo-queries of its new pages and of the rehearsed old ones (Eq. 17)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness._support.plugins import load_reference
from harness._support.reporter import Reporter
from harness.documents import LabelledQuery, Task
from harness.errors import UserError
from harness.neural.training.budget import estimated_total, filling_factor, session_budget
from harness.neural.training.pairs import Pair, labelled_pairs
from harness.neural.training.sampling import PageSampler, page_samplers
from harness.retriever import Session
from methods.corpusbrain.pretraining import pretraining_pairs
from methods.corpusbrain.pseudo_queries import DetectRelations, task_specific_pairs
from methods.corpusbrain.settings import CorpusBrainSettings

_WIDER_DRAW = 4


@dataclass(frozen=True)
class Curriculum:
    """Draws one session's pairs for any task, by the objective that `update.objective` names.

    With `count_tokens`, it draws as many as fill `update.budget`, of which each task has an equal share.
    """

    session: Session
    rehearsed: Sequence[int]
    settings: CorpusBrainSettings
    detect: DetectRelations | None
    reporter: Reporter
    count_tokens: Callable[[Iterable[Pair]], int] | None = None
    _factors: dict[Task, float] = field(default_factory=dict, init=False)

    def joint_tasks(self) -> tuple[Task, ...]:
        """The tasks whose pairs a shared model learns. The original objective knows no task, so it is drawn once."""
        if self.settings.update.objective == "original":
            return (Task.GENERIC,)
        return self.session.tasks

    @cached_property
    def _task_budget(self) -> float | None:
        tokens = session_budget(self.settings.update.budget, self.session.corpus, self.session.new)
        tasks = self.joint_tasks() if self.settings.update.trains == "backbone" else self.session.tasks
        return None if tokens is None else tokens / len(tasks)

    def budget_for(self, tasks: Sequence[Task], labelled: Iterable[LabelledQuery]) -> float | None:
        """The tokens of one training, if there is a budget. Labelled queries come on top of it."""
        if self._task_budget is None or self.count_tokens is None:
            return None
        labelled_tokens = self.count_tokens(labelled_pairs(labelled))
        return self.settings.update.training.with_labels_on_top(len(tasks) * self._task_budget, labelled_tokens)

    def _factor(self, task: Task) -> float:
        """By which the task's pairs per page are multiplied."""
        count_tokens = self.count_tokens
        if count_tokens is None:
            return 1

        def drawn_tokens() -> float:
            pages = [*self.rehearsed, *self.session.new]
            return estimated_total(lambda sample: count_tokens(self._pairs(task, sample, "probe", 1)), pages)

        if task not in self._factors:
            self._factors[task] = filling_factor(self._task_budget, self.settings.update.training.epochs, drawn_tokens)
        return self._factors[task]

    def training_pairs(self, tasks: Iterable[Task]) -> Iterator[Pair]:
        for task in tasks:
            pages = self.reporter.track([*self.rehearsed, *self.session.new], f"Drawing pairs for {task}")
            yield from self._pairs(task, pages, "pairs", self._factor(task))

    def labelled_queries(self, task: Task | None = None) -> list[LabelledQuery]:
        """The session's own labelled queries of one task, or of all. The paper's protocol gives it none."""
        return [query for query in self.session.train_queries if task in (None, query.task)]

    def held_out_pairs(self, tasks: Iterable[Task]) -> list[Pair]:
        """Fresh pairs from a few new pages, without any that training has also drawn."""
        return [pair for task in tasks for pair in self._held_out_pairs_of(task)]

    def _held_out_pairs_of(self, task: Task) -> list[Pair]:
        pages = self.session.new[: self.settings.update.held_out_pages]
        trained_texts = {pair.text for pair in self._pairs(task, pages, "pairs", self._factor(task))}

        def fresh_pairs(factor: float) -> list[Pair]:
            return [pair for pair in self._pairs(task, pages, "held out", factor) if pair.text not in trained_texts]

        # A page's first pair may be its lead sentence, which training always has.
        return fresh_pairs(1) or fresh_pairs(_WIDER_DRAW)

    def _pairs(self, task: Task, pages: Iterable[int], purpose: str, factor: float) -> Iterator[Pair]:
        """The task's pairs from `pages`. `purpose` enters the seed, so the same one gives the same pairs again."""
        objective = self.settings.update.objective
        samplers = page_samplers(self.session.corpus, pages, self.session.seed_for(purpose, task))
        if objective == "task_specific":
            yield from task_specific_pairs(task, samplers, self.settings.pseudo_queries.times(factor), self.detect)
        elif objective == "original":
            for sampler in samplers:
                yield from pretraining_pairs(sampler, self.settings.pretraining_tasks.times(factor))
        else:
            yield from _custom_pairs(objective, task, samplers)


def _custom_pairs(objective: str, task: Task, samplers: Iterable[PageSampler]) -> Iterator[Pair]:
    """The pairs from a user's function, which `objective` names as module:function."""
    make_pairs = load_reference(objective)
    for sampler in samplers:
        for pair in make_pairs(sampler.page, task, sampler.random):
            if not isinstance(pair, Pair):
                raise UserError(f"{objective} gave {pair!r:.80}. Make it yield harness.Pair.")
            yield pair
