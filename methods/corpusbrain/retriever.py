"""The retriever of the CorpusBrain family. Its members in `variants.py` differ only in their settings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from safetensors.torch import load_file, save_file

from harness.documents import LabelledQuery, Query, Task
from harness.errors import UserError
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.search import Searcher
from harness.neural.training.loop import TrainingPhase
from harness.neural.training.pairs import Pair, current_pairs, labelled_pairs, table_pairs, updated_table
from harness.neural.weights import Weights, trainable_weights
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Session
from harness.spaces import Range, Space
from methods.corpusbrain.adapters import folded, with_adapter
from methods.corpusbrain.base_session import (
    RECIPE,
    KeptLabels,
    learn_base_session,
    load_labels,
    save_labels,
    trained_backbone,
)
from methods.corpusbrain.curriculum import Curriculum
from methods.corpusbrain.export import export_adapters, export_task_models, export_whole_model
from methods.corpusbrain.profiles import PROFILES
from methods.corpusbrain.rehearsal import rehearsed_pages
from methods.corpusbrain.relations import RelationDetector
from methods.corpusbrain.settings import CorpusBrainSettings
from methods.corpusbrain.stored_weights import start_from, with_weights

ALL_TASKS = "all_tasks"
"""The name of an update that all tasks share. Any other update is named after its task."""

_DETECTOR_FOLDER = "relations"


@dataclass(frozen=True)
class _CachedSearcher:
    """A searcher, with the backbone's model and the update that it was built from."""

    searcher: Searcher
    model: Any
    update: Weights | None


class CorpusBrain(ContinualRetriever):
    """A retriever that generates the titles of the pages that a query needs.

    Attributes:
        backbone: The sequence-to-sequence model and the docids of the pages.
        updates: The weights that later sessions have trained, an adapter or a whole model, by task or under
            `ALL_TASKS`. To change an update, replace its entry: search does not notice a change in place.
        labels: What is kept of the base session's labelled queries (R0), until `learn` has no more use for it.
    """

    follows_changes = True
    learns_later_labels = True
    settings_type = CorpusBrainSettings
    profiles = PROFILES
    recipe = RECIPE
    space: ClassVar[Space] = {
        "pretraining.learning_rate": Range(1e-5, 2e-3, log=True),
        "finetuning.learning_rate": Range(1e-5, 2e-3, log=True),
    }

    settings: CorpusBrainSettings
    backbone: Backbone

    def __init__(self, settings: CorpusBrainSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.updates: dict[str, Weights] = {}
        self.labels: KeptLabels = {}
        self._detector: RelationDetector | None = None
        self._cached: _CachedSearcher | None = None

    @classmethod
    def search_mode(cls, settings: CorpusBrainSettings) -> str:
        return settings.search.mode

    @classmethod
    def check(cls, settings: CorpusBrainSettings, outline: Outline, context: Context) -> None:
        if not outline.training_queries and not settings.backbone.checkpoint:
            context.reporter.notice(f"{outline.name} has no training queries, so the backbone is only pre-trained.")
        if not outline.anchors:
            context.reporter.notice(
                f"{outline.name} has no anchors, so there are no pairs for HIP or for entity linking."
            )

    def learn_base(self, session: Session, labels: Labels) -> None:
        # Subclasses share the stored result of this method, so it must call nothing that they might override.
        self.backbone, self.labels = learn_base_session(session, labels, self.settings, self.context)

    def labelled_pairs(self) -> list[Pair]:
        """The base session's labelled queries (R0) with their pages, for a method that replays them.

        An edited page has its current number. A removed one is left out, and so is a query that then has no page.

        Raises:
            UserError: If `learn` has dropped them, as it does unless it trains from scratch.
        """
        if "pairs" not in self.labels:
            raise UserError(
                f"{type(self).__name__} does not hold the base session's labelled pairs: its `learn_base` keeps them, "
                "and its `learn` drops them. To keep them, call `backbone.add_titles(session)` in place of `learn`."
            )
        return list(current_pairs(table_pairs(self.labels["pairs"]), self.context.corpus))

    def learn(self, session: Session) -> None:
        """Update the titles, then train on pseudo-queries of the new pages and of some old ones (§4.5).

        An edited page is learned as a new one is. Any labelled queries of the session are mixed in.
        """
        trains = self.settings.update.trains
        if trains != "nothing":
            self._cached = None  # training needs the memory
        self._train_detector_once(session)
        if trains == "from_scratch":
            self.labels["pairs"] = updated_table(self.labels["pairs"], session, self.context.reporter)
            self.backbone = trained_backbone(session, self.labels["pairs"], self.settings, self.context)
            return
        self.labels = {}
        self.backbone.add_titles(session)
        if trains != "nothing":
            self._train_updates(session)
        elif self.learns_later_labels and session.train_queries:
            self.context.reporter.notice("With update.trains=nothing, the labels of later sessions are not used.")

    def _train_detector_once(self, session: Session) -> None:
        """Train the relation detector in the first later session, since not every method of the family needs it."""
        examples = self.labels.pop("relations", None)
        if examples is None or "relations" in self.settings.unused() or Task.SLOT_FILLING not in session.tasks:
            return
        if len(examples) == 0:
            self.context.reporter.notice(
                "R0 has no slot-filling query with a relation and a sentence of evidence, so there is no "
                "relation detector, and slot filling trains on ISS."
            )
            return
        phase = TrainingPhase.within(session, "relations", self.context)
        self._detector = RelationDetector.fit(examples, self.settings.relations, phase)

    def _train_updates(self, session: Session) -> None:
        reporter = self.context.reporter
        rehearsed = rehearsed_pages(session, self.settings.rehearsal, self.context)
        reporter.measure("rehearsed_pages", len(rehearsed))
        curriculum = Curriculum(session, rehearsed, self.settings, self._detector, reporter, self.backbone.count_tokens)
        if self.settings.update.trains == "backbone":
            self._train_update(ALL_TASKS, curriculum.joint_tasks(), curriculum.labelled_queries(), curriculum)
            if self.settings.update.carry_over and ALL_TASKS in self.updates:
                # The old weights are never needed again, so they must not count as storage.
                self.backbone.model = self.model_for(ALL_TASKS)
                del self.updates[ALL_TASKS]
            return
        for task in session.tasks:
            with reporter.independent(task):
                self._train_update(task, [task], curriculum.labelled_queries(task), curriculum)
        for task in sorted({query.task for query in curriculum.labelled_queries()} - set(session.tasks)):
            reporter.notice(f"The benchmark asks no {task} query, so later labels of that task train nothing.")

    def _train_update(
        self, name: str, tasks: Sequence[Task], labelled: Sequence[LabelledQuery], curriculum: Curriculum
    ) -> None:
        """Train the update called `name` on the pseudo-queries of `tasks`, and on the labelled queries."""
        settings = self.settings
        session = curriculum.session
        if not session.new and not labelled:
            return
        training = settings.update.training.with_budget(curriculum.budget_for(tasks, labelled))
        start = self.updates.get(name) if settings.update.carry_over else None
        if settings.update.trains == "adapters":
            model = with_adapter(self.backbone.model, settings.adapter, start, session.seed_for("adapter", name))
            learning_rate = settings.adapter.learning_rate or training.learning_rate
            training = training.model_copy(update={"learning_rate": learning_rate})
        else:
            model = self.backbone.trainable()
            if start is not None:
                start_from(model, start)
        phase = TrainingPhase.within(session, name, self.context)
        pairs = chain(curriculum.training_pairs(tasks), labelled_pairs(labelled))
        self.backbone.fit(model, pairs, training, phase)
        self.updates[str(name)] = {key: weight.detach().cpu() for key, weight in trainable_weights(model).items()}
        with self.context.reporter.untimed():
            self._measure_held_out_loss(name, model, curriculum.held_out_pairs(tasks))

    def _measure_held_out_loss(self, name: str, model: Any, pairs: Sequence[Pair]) -> None:
        """Record the loss with the update and without it, which shows whether training has helped."""
        if pairs:
            reporter = self.context.reporter
            reporter.measure(f"{name}/held_out_loss", self.backbone.loss(model, pairs))
            reporter.measure(f"{name}/held_out_loss_backbone", self.backbone.loss(self.backbone.model, pairs))

    def model_for(self, name: str | None) -> Any:
        """The backbone's model with the named entry of `updates` in its weights, or with none for None."""
        if name is None:
            return self.backbone.model
        if self.settings.update.trains == "adapters":
            return folded(self.backbone.model, self.updates[name])
        return with_weights(self.backbone.model, self.updates[name])

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        """Decode each query's titles with the backbone and the update of the query's task (§4.6)."""
        rows_by_update: dict[str | None, list[int]] = defaultdict(list)
        for row, query in enumerate(queries):
            rows_by_update[self._update_name(query)].append(row)
        if self.updates and None in rows_by_update:
            self.context.reporter.notice("A query without a task that was trained for goes through the bare backbone.")
        rankings: dict[int, Ranking] = {}
        for name, rows in rows_by_update.items():
            inputs = self.backbone.inputs([queries[row] for row in rows])
            found = self._searcher_for(name).search(inputs, self.backbone.docids.trie, k)
            rankings.update(zip(rows, found, strict=True))
        return [rankings[row] for row in range(len(queries))]

    def _update_name(self, query: Query) -> str | None:
        if ALL_TASKS in self.updates:
            return ALL_TASKS
        return query.task if query.task in self.updates else None

    def _searcher_for(self, name: str | None) -> Searcher:
        """The last searcher if it was built from the same model and update, else a new one."""
        model = self.backbone.model
        update = None if name is None else self.updates[name]
        if self._cached is None or self._cached.model is not model or self._cached.update is not update:
            searcher = self.backbone.searcher(self.settings.search, self.model_for(name))
            self._cached = _CachedSearcher(searcher, model, update)
        return self._cached.searcher

    def save(self, folder: Path) -> None:
        self.backbone.save(folder)
        for name, weights in self.updates.items():
            save_file(dict(weights), folder / f"{name}.safetensors")
        save_labels(self.labels, folder)
        if self._detector is not None:
            self._detector.save(folder / _DETECTOR_FOLDER)

    def load(self, folder: Path) -> None:
        self.backbone = Backbone.load(folder, self.settings.backbone, self.context)
        self.updates = {file.stem: _read_weights(file) for file in folder.glob("*.safetensors")}
        self.labels = load_labels(folder)
        self._detector = None
        if (folder / _DETECTOR_FOLDER).exists():
            self._detector = RelationDetector.load(folder / _DETECTOR_FOLDER, self.context)

    def export_model(self, folder: Path) -> None:
        """Write the model and any task's own weights for transformers and peft, with a README on how to use them."""
        settings = self.backbone.settings
        if not self.updates:
            export_whole_model(self.backbone, self.backbone.model, settings, folder)
        elif ALL_TASKS in self.updates:
            export_whole_model(self.backbone, self.model_for(ALL_TASKS), settings, folder)
        elif self.settings.update.trains == "adapters":
            export_adapters(self.backbone, self.updates, settings, folder)
        else:
            export_task_models(self.backbone, self.updates, settings, folder)


def _read_weights(file: Path) -> Weights:
    """The file's tensors, copied so that they no longer depend on the memory-mapped file."""
    return {name: weight.clone() for name, weight in load_file(file).items()}
