"""The CorpusBrain family's one retriever. `variants.py` names points in the space of its settings."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq
from safetensors.torch import load_file, save_file

from harness.documents import Query
from harness.neural.backbone import Backbone
from harness.neural.pairs import labelled_pairs, pair_table, table_pairs
from harness.neural.search import EncoderCache, Searcher
from harness.neural.training import Job
from harness.neural.weights import Weights, trainable_copy, trainable_weights, variant
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.sampling import visits
from harness.spaces import Range, Space
from harness.tasks import Task
from methods.adapters import folded, with_adapter
from methods.curriculum import Curriculum
from methods.pretraining import pretraining_pairs
from methods.profiles import PROFILES
from methods.rehearsal import rehearsed_pages
from methods.relations import RelationDetector, relation_examples
from methods.settings import CorpusBrainSettings

ALL_TASKS = "all_tasks"
_VALIDATION_QUERIES = 256


class CorpusBrain(ContinualRetriever):
    """Generates titles. `updates` holds what later sessions have trained, by task or under `ALL_TASKS`."""

    settings_type = CorpusBrainSettings
    profiles = PROFILES
    recipe = Recipe("corpusbrain", 2)
    space: ClassVar[Space] = {
        "pretraining.learning_rate": Range(1e-5, 2e-3, log=True),
        "finetuning.learning_rate": Range(1e-5, 2e-3, log=True),
    }

    settings: CorpusBrainSettings
    backbone: Backbone

    def __init__(self, settings: CorpusBrainSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.updates: dict[str, Weights] = {}
        self._labels: dict[str, pa.Table] = {}  # what is still needed of R0
        self._detector: RelationDetector | None = None
        self._searcher: tuple[str | None, Searcher] | None = None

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
        """§3.1: pre-train on D0, then fine-tune on R0, all tasks together."""
        # Kept whatever the variant, since all share this stage and later sessions are given no labels.
        self._labels = {
            "relations": relation_examples(labels.train, session.corpus),
            "pairs": pair_table(labelled_pairs(labels.train)),
        }
        self._train_backbone(session)
        with self.context.reporter.untimed():
            every = -(-len(labels.validation) // _VALIDATION_QUERIES) or 1
            if held_out := list(labelled_pairs(labels.validation[::every])):
                loss = self.backbone.loss(self.backbone.model, held_out)
                self.context.reporter.measure("finetuning/held_out_loss", loss)

    def _train_backbone(self, session: Session) -> None:
        """From the start, on every page so far."""
        settings, everything = self.settings, replace(session, new=range(len(session.corpus)))
        self.backbone = backbone = Backbone.start(settings.backbone, self.context, session.seed_for("weights"))
        self._searcher = None
        backbone.add_titles(everything)
        if settings.backbone.checkpoint:
            return
        model = trainable_copy(backbone.model, settings.backbone.train_embeddings)
        numbers = self.context.reporter.track(everything.new, "Drawing pairs")
        pages = visits(session.corpus, numbers, session.seed_for("pairs"))
        phases = {
            "pretraining": (pair for visit in pages for pair in pretraining_pairs(visit, settings.pretraining_tasks)),
            "finetuning": table_pairs(self._labels["pairs"]),
        }
        for name, pairs in phases.items():
            backbone.fit(model, pairs, getattr(settings, name), Job.within(session, name, self.context))
        backbone.model = model.requires_grad_(False)

    def learn(self, session: Session) -> None:
        """§4.5: add the new titles, then train on pseudo-queries of the new pages and of some old ones."""
        update, reporter = self.settings.update, self.context.reporter
        self._prepare_detector(session)
        if update.trains == "from_scratch":
            self._train_backbone(session)
            return
        self._labels = {}
        self.backbone.add_titles(session)
        if update.trains == "nothing":
            return
        self._searcher = None
        rehearsed = rehearsed_pages(session, self.settings.rehearsal, self.context)
        reporter.measure("rehearsed_pages", len(rehearsed))
        curriculum = Curriculum(session, rehearsed, self.settings, self._detector, reporter)
        if update.trains != "backbone":
            for task in session.tasks:
                with reporter.independent(task):
                    self._update(task, [task], curriculum)
        else:
            self._update(ALL_TASKS, curriculum.joint_tasks(), curriculum)
            if update.carry_over:  # the old weights are never needed again, so they must not count as storage
                self.backbone.model = variant(self.backbone.model, self.updates.pop(ALL_TASKS))

    def _prepare_detector(self, session: Session) -> None:
        examples = self._labels.pop("relations", None)
        if examples is None or "relations" in self.settings.unused() or Task.SLOT_FILLING not in session.tasks:
            return
        if len(examples):
            job = Job.within(session, "relations", self.context)
            self._detector = RelationDetector.fit(examples, self.settings.relations, job)
        else:
            self.context.reporter.notice(
                "R0 has no slot-filling query with a relation and a sentence of evidence, so there is no "
                "relation detector, and slot filling trains on ISS."
            )

    def _update(self, owner: str, tasks: Sequence[Task], curriculum: Curriculum) -> None:
        settings, backbone, session = self.settings, self.backbone, curriculum.session
        start, training = self.updates.get(owner) if settings.update.carry_over else None, settings.update.training
        if settings.update.trains == "adapters":
            model = with_adapter(backbone.model, settings.adapter, start, session.seed_for("adapter", owner))
            rate = settings.adapter.learning_rate or training.learning_rate
            training = training.model_copy(update={"learning_rate": rate})
        else:
            model = trainable_copy(backbone.model, settings.backbone.train_embeddings, start)
        backbone.fit(model, curriculum.training_pairs(tasks), training, Job.within(session, owner, self.context))
        self.updates[str(owner)] = {name: weight.detach().cpu() for name, weight in trainable_weights(model).items()}
        with self.context.reporter.untimed():
            if pairs := curriculum.held_out_pairs(tasks):
                for name, scorer in {"held_out_loss": model, "held_out_loss_backbone": backbone.model}.items():
                    self.context.reporter.measure(f"{owner}/{name}", backbone.loss(scorer, pairs))

    def model_for(self, owner: str | None) -> Any:
        """The backbone with one of `updates` in its weights, or bare for None."""
        if owner is None:
            return self.backbone.model
        merge = folded if self.settings.update.trains == "adapters" else variant
        return merge(self.backbone.model, self.updates[owner])

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        """§4.6: each task's queries go through the backbone with that task's update."""
        by_owner: dict[str | None, list[int]] = {}
        for index, query in enumerate(queries):
            owner = next((name for name in (ALL_TASKS, query.task) if name in self.updates), None)
            by_owner.setdefault(owner, []).append(index)
        if self.updates and None in by_owner:
            self.context.reporter.notice("A query without a task that was trained for goes through the bare backbone.")
        rankings: dict[int, Ranking] = {}
        for owner, indices in by_owner.items():
            if self._searcher is None or self._searcher[0] != owner:
                punctuation = self.backbone.punctuation
                self._searcher = (
                    owner,
                    Searcher(self.model_for(owner), punctuation, self.settings.search, EncoderCache()),
                )
            inputs = self.backbone.inputs([queries[index] for index in indices])
            rankings.update(zip(indices, self._searcher[1].search(inputs, self.backbone.docids.trie, k), strict=True))
        return [rankings[index] for index in range(len(queries))]

    def save(self, folder: Path) -> None:
        self.backbone.save(folder)
        for owner, weights in self.updates.items():
            save_file(dict(weights), folder / f"{owner}.safetensors")
        for name, table in self._labels.items():
            pq.write_table(table, folder / f"{name}.parquet", compression="zstd")
        if self._detector is not None:
            self._detector.save(folder / "relations")

    def load(self, folder: Path) -> None:
        self.backbone, self._searcher = Backbone.load(folder, self.settings.backbone, self.context), None
        self.updates = {
            file.stem: {name: weight.clone() for name, weight in load_file(file).items()}
            for file in folder.glob("*.safetensors")
        }
        self._labels = {file.stem: pq.ParquetFile(file).read() for file in folder.glob("*.parquet")}
        detector = folder / "relations"
        self._detector = RelationDetector.load(detector, self.context) if detector.exists() else None
