"""GENRE, Generative Entity Retrieval (De Cao et al. 2021): a model that generates the title of a page.

It is fine-tuned in the base session, without CorpusBrain's pre-training. New pages only join its trie. Where later
sessions bring labels, it is fine-tuned further on each session's own.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from harness.documents import Query
from harness.neural.generative.backbone import Backbone
from harness.neural.generative.backbone_settings import (
    LAPTOP_BACKBONE,
    LAPTOP_FINETUNING,
    SMOKE_BACKBONE,
    BackboneSettings,
)
from harness.neural.generative.search import SearchSettings
from harness.neural.pretrained import Pretrained
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING, TrainingPhase, TrainingSettings
from harness.neural.training.pairs import Pair, anchor_pair, single_page_pairs
from harness.neural.training.sampling import page_samplers
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.settings import Scope, Settings
from harness.spaces import Choice, Range


class GENRESettings(Settings):
    """The settings of GENRE. `linking` is the training on anchors, and `finetuning` that on labelled queries."""

    backbone: BackboneSettings = BackboneSettings()
    anchors: float = Field(0, ge=0, description="Anchors in context per page of D0, trained on first, as BLINK's data")
    linking: TrainingSettings = TrainingSettings()
    finetuning: TrainingSettings = TrainingSettings(min_steps=10_000, max_steps=10_000)
    search: Annotated[SearchSettings, Scope.SEARCH] = SearchSettings()

    def unused(self) -> set[str]:
        if self.backbone.checkpoint:
            return {"anchors", "linking", "finetuning"}
        return set() if self.anchors else {"linking"}


class GENRE(ContinualRetriever):
    """GENRE: generates one title, after fine-tuning on R0 alone."""

    display_name = "GENRE"
    table_order = 50
    citation = """@inproceedings{decao2021autoregressive,
  title = {Autoregressive Entity Retrieval},
  author = {Nicola {De Cao} and Gautier Izacard and Sebastian Riedel and Fabio Petroni},
  booktitle = {9th International Conference on Learning Representations ({ICLR})},
  year = {2021},
  url = {https://openreview.net/forum?id=5k8F6UU39V}
}"""

    follows_changes = True
    learns_later_labels = True
    settings_type = GENRESettings
    recipe = Recipe("genre", 1)
    profiles: ClassVar = {
        "smoke": {
            "backbone": SMOKE_BACKBONE,
            "linking": {**SMOKE_TRAINING, "max_steps": 8},
            "finetuning": {**SMOKE_TRAINING, "max_steps": 16},
        },
        "laptop": {
            "backbone": LAPTOP_BACKBONE,
            "linking": {**UNREGULARISED_TRAINING, "learning_rate": 7e-4, "batch_tokens": 1024},
            "finetuning": LAPTOP_FINETUNING,
        },
        "paper": {"search.length_penalty": 1},
    }
    ablations: ClassVar = {"with_anchors": {"anchors": 1}}
    space: ClassVar = {"finetuning.learning_rate": Range(1e-5, 2e-3, log=True), "anchors": Choice(0, 1, 2)}

    settings: GENRESettings
    backbone: Backbone

    @classmethod
    def search_mode(cls, settings: GENRESettings) -> str:
        return settings.search.mode

    @classmethod
    def check(cls, settings: GENRESettings, outline: Outline, context: Context) -> None:
        trains_on_anchors = settings.anchors > 0 and bool(outline.anchors)
        if not settings.backbone.checkpoint and not trains_on_anchors:
            outline.require_training_queries("genre", "Or name a trained model as backbone.checkpoint.")

    def learn_base(self, session: Session, labels: Labels) -> None:
        self.backbone = Backbone.start(self.settings.backbone, self.context, session.seed_for("weights"))
        self.backbone.add_titles(session)
        if not self.settings.backbone.checkpoint:
            self._train(session, labels)
        self._prepare_search()

    def _train(self, session: Session, labels: Labels) -> None:
        with self.backbone.training() as model:
            if self.settings.anchors:
                phase = TrainingPhase.within(session, "linking", self.context)
                self.backbone.fit(model, self._anchor_pairs(session), self.settings.linking, phase)
            phase = TrainingPhase.within(session, "finetuning", self.context)
            self.backbone.fit(model, single_page_pairs(labels.train), self.settings.finetuning, phase)

    def _anchor_pairs(self, session: Session) -> Iterator[Pair]:
        """Entity-linking queries made from a sample of each page's anchors."""
        for sampler in page_samplers(session.corpus, session.new, session.seed_for("anchors")):
            for anchor in sampler.sample(sampler.page.anchors, self.settings.anchors):
                yield anchor_pair(sampler.page, anchor)

    def learn(self, session: Session) -> None:
        self.backbone.add_titles(session)
        if not session.train_queries:
            return
        if self.settings.backbone.checkpoint:
            self.context.reporter.notice("A backbone.checkpoint is not fine-tuned, so later labels are not used.")
            return
        pairs = single_page_pairs(session.train_queries)
        self.backbone.train_on(pairs, self.settings.finetuning, session, "finetuning")

    def _prepare_search(self) -> None:
        self._searcher = self.backbone.searcher(self.settings.search)

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        if not self._searcher.is_current(self.backbone.model):  # a method that builds on this one has trained it
            self._prepare_search()
        return self._searcher.search(self.backbone.inputs(queries), self.backbone.docids.trie, k)

    def save(self, folder: Path) -> None:
        self.backbone.save(folder)

    def load(self, folder: Path) -> None:
        self.backbone = Backbone.load(folder, self.settings.backbone, self.context)
        self._prepare_search()

    def export_model(self, folder: Path) -> None:
        Pretrained(self.backbone.model, self.backbone.tokenizer).save(folder)
        self.backbone.settings.text_format.save(folder)
