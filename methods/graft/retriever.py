"""Graft's recipe: CorpusBrain's base session, then grafted queries for its model and an index of names beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness import Backbone, Context, ContinualRetriever, Outline, Query, Range, Ranking, Reporter, Session
from harness.neural.training.pairs import updated_table
from harness.retriever import Recipe
from methods.graft.fusion import bonuses, fused
from methods.graft.name_index import NameIndex
from methods.graft.settings import PROFILES, GraftSettings
from methods.graft.training_pairs import training_pairs, within_budget

_INDEX = "index"


class Graft(ContinualRetriever):
    """Ours, a hybrid: CorpusBrain trained on R0's queries with new pages' names in them, and an index of names."""

    display_name = "Graft (hybrid)"
    table_order = 130
    plot_colour = "#000000"
    ablation_names: ClassVar = {
        "no_index": "Graft −Index",
        "no_late_bonus": "Graft −Late bonus (hybrid)",
        "no_training": "Graft −Training (hybrid)",
        "no_rehearsal": "Graft −Rehearsal (hybrid)",
        "titles_only": "Graft −Aliases (hybrid)",
        "any_donor": "Graft −Similar donors (hybrid)",
        "equal_shares": "Graft −Link shares (hybrid)",
    }

    starts_from = "direct"
    follows_changes = True
    learns_later_labels = True
    settings_type = GraftSettings
    profiles = PROFILES
    later_recipe = Recipe("graft", 1)
    ablations: ClassVar = {
        "no_index": {"fusion.weight": 0},
        "no_late_bonus": {"fusion.late_bonus": 0},
        "no_training": {"mix.new": 0, "mix.old": 0, "mix.replay": 0},
        "no_rehearsal": {"mix.old": 0, "mix.replay": 0},
        "titles_only": {"mix.alias_share": 0},
        "any_donor": {"donors.nearest": None},
        "equal_shares": {"mix.link_power": 0},
    }
    space: ClassVar = {
        "update.learning_rate": Range(1e-5, 1e-3, log=True),
        "fusion.weight": Range(0.5, 4.0),
        "fusion.late_bonus": Range(0.0, 10.0),
    }

    settings: GraftSettings

    def __init__(self, settings: GraftSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._names = NameIndex()  # empty in the base session, which is CorpusBrain's and nothing more

    @property
    def backbone(self) -> Backbone:
        return self.base.backbone

    @backbone.setter
    def backbone(self, backbone: Backbone) -> None:
        self.base.backbone = backbone

    @classmethod
    def search_mode(cls, settings: GraftSettings) -> str:
        return settings.search.mode

    @classmethod
    def check(cls, settings: GraftSettings, outline: Outline, context: Context) -> None:
        outline.require_training_queries("graft")
        if settings.mix.link_power and not outline.anchors:
            context.reporter.notice(f"{outline.name} has no anchors, so every page gets an equal share of the grafts.")

    def learn(self, session: Session) -> None:
        """Update the titles and names, then train on labelled queries with new and old pages' names in them."""
        reporter = self.context.reporter
        labelled = updated_table(self.base.labels["pairs"], session, reporter)
        self.base.labels = {"pairs": labelled}  # the rest is never needed, so it must not count as storage
        self.backbone.add_titles(session)
        self._names.extend(session, reporter)
        has_labels = bool(session.train_queries)
        if self.settings.mix.is_empty:
            if has_labels:
                reporter.notice("With an empty mix Graft does not train, so the labels of later sessions are not used.")
            return
        if not session.new and not has_labels:
            return
        settings = within_budget(self.settings, session, labelled, self.backbone)
        pairs = training_pairs(session, labelled, self._names, self.backbone.input_tokeniser, settings, self.context)
        self.backbone.train_on(pairs, settings.update, session)

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        """The model's ranking, with a bonus for each page that the query names."""
        rankings = self.base.search(queries, k)
        if not self.settings.fusion.weight:
            return rankings
        # The search above has counted those that are cut.
        inputs = self.backbone.input_tokeniser.queries(queries, Reporter())

        def log_probabilities(rows: np.ndarray, pages: Sequence[int]) -> np.ndarray:
            return self.backbone.log_probabilities(inputs.take(rows), pages)

        query_bonuses = [bonuses(query, self._names, self.settings.fusion) for query in queries]
        return fused(rankings, query_bonuses, k, log_probabilities)

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self._names.base_size:
            self._names.save(folder / _INDEX)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._names = NameIndex.load(folder / _INDEX) if (folder / _INDEX).exists() else NameIndex()

    def export_model(self, folder: Path) -> None:
        if self.settings.fusion.weight:
            self.context.reporter.notice("The export is Graft's model alone, without its index of names.")
        super().export_model(folder)
