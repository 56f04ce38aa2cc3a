"""Relabel's recipe: CorpusBrain's base session, then its labelled queries again, among pseudo-queries of the pages."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import ClassVar

from harness import Backbone, Context, ContinualRetriever, Outline, Query, Range, Session, Task
from harness.neural.training.budget import filling_factor, session_budget
from harness.neural.training.pairs import Pair, later_pairs, table_pairs
from harness.retriever import Recipe
from methods.graft2.labels import LabelBook
from methods.relabel.settings import PROFILES, RelabelSettings
from methods.relabel.teacher import relabelled
from methods.relabel.training_pairs import training_pairs

_LABELS = "replayed"
_PROBED_SCALE = 50


class Relabel(ContinualRetriever):
    """Ours, purely generative: CorpusBrain that replays R0, whose labels a lexical teacher hands on as pages change."""

    display_name = "Relabel"
    table_order = 125
    plot_colour = "#882255"
    ablation_names: ClassVar = {
        "no_labels": "Relabel −Labelled queries",
        "no_teacher": "Relabel −Teacher",
        "no_pseudo_queries": "Relabel −Pseudo-queries",
    }

    starts_from = "direct"
    follows_changes = True
    learns_later_labels = True
    settings_type = RelabelSettings
    profiles = PROFILES
    later_recipe = Recipe("relabel", 2)
    ablations: ClassVar = {
        "no_labels": {"mix.labelled": 0},
        "no_teacher": {"teacher.heir_similarity": None},
        "no_pseudo_queries": {"mix.pseudo": 0},
    }
    space: ClassVar = {"update.learning_rate": Range(1e-4, 1e-3, log=True), "mix.labelled": Range(1.0, 10.0)}

    settings: RelabelSettings

    def __init__(self, settings: RelabelSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._labels: LabelBook | None = None  # in the base session, Direct holds them

    @classmethod
    def search_mode(cls, settings: RelabelSettings) -> str:
        return settings.search.mode

    @classmethod
    def check(cls, settings: RelabelSettings, outline: Outline, context: Context) -> None:
        outline.require_training_queries("relabel")

    def learn(self, session: Session) -> None:
        """Update the titles and the labels, then train on the labelled queries and on pseudo-queries."""
        labels = self._labels or label_book(table_pairs(self.base.labels["pairs"]))
        self.base.labels = {}  # never needed again, so they must not count as storage
        labels = relabelled(labels, session, self.settings.teacher)
        own = label_book(later_pairs(session))
        self._labels = LabelBook([*labels.queries, *own.queries], [*labels.shares, *own.shares])
        self.base.backbone.add_titles(session)
        if session.new or session.train_queries:
            self._train(self.base.backbone, labels, session)

    def _train(self, backbone: Backbone, labels: LabelBook, session: Session) -> None:
        """Spend the session's budget, if there is one. Its own labelled queries come on top."""
        mix = self.settings.mix
        update = self.settings.update
        tokens = session_budget(update.budget, session.corpus, session.new)

        def drawn_tokens() -> float:
            probed = training_pairs(session, labels, mix, _PROBED_SCALE)
            return backbone.count_tokens(probed) * len(session.new) / _PROBED_SCALE

        scale = len(session.new) * filling_factor(tokens, update.epochs, drawn_tokens)
        if tokens is not None:
            update = update.with_budget(update.with_labels_on_top(tokens, backbone.count_tokens(later_pairs(session))))
        backbone.train_on(chain(later_pairs(session), training_pairs(session, labels, mix, scale)), update, session)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self._labels:
            (folder / _LABELS).mkdir()
            self._labels.save(folder / _LABELS)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._labels = LabelBook.load(folder / _LABELS) if (folder / _LABELS).exists() else None


def label_book(pairs: Iterable[Pair]) -> LabelBook:
    """A pair does not know its task, of which only this matters here: whether a long input keeps its end."""
    queries = []
    shares = []
    for pair in pairs:
        queries.append(Query(pair.text, Task.DIALOGUE if pair.keeps_its_end else Task.GENERIC))
        shares.append(dict.fromkeys(pair.pages, 1.0))
    return LabelBook(queries, shares)
