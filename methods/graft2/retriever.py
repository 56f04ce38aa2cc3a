"""Graft 2's recipe: fit a ranker on the base session's held-out queries, and keep its labels true as pages change."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness import Choice, ContinualRetriever, Labels, Part, Query, Range, Ranking, Session
from harness._support.iteration import evenly_spaced
from harness.documents import LabelledQuery
from harness.retriever import Recipe
from methods.graft.demand import in_links
from methods.graft.name_index import NameIndex
from methods.graft2.heirs import heirs_of
from methods.graft2.labels import LabelBook, Scorer
from methods.graft2.ranker import Example, SignalWeights, continued, hedged_weights, ranking
from methods.graft2.settings import Graft2Settings
from methods.graft2.signals import PART_DEPTH, Knowledge, Retrieved, candidates_of, scores_in

_MOST_LABELS = 50_000  # of a session
_MOST_FITTED_QUERIES = 2000
_FOLDS = 4

_NAMES = "names"
_PAGES = "pages.npz"
_WEIGHTS = "weights.json"


class Graft2(ContinualRetriever):
    """Ours, a hybrid: a ranker over a dual encoder, BM25, a classifier, and labels that follow changed pages."""

    display_name = "Graft 2 (hybrid)"
    table_order = 145
    plot_colour = "#117733"
    ablation_names: ClassVar = {
        "no_lexical": "Graft 2 −BM25",
        "no_classifier": "Graft 2 −Classifier",
        "no_listed": "Graft 2 −Listed",
        "no_votes": "Graft 2 −Votes",
        "no_heirs": "Graft 2 −Heirs",
        "no_hold_out": "Graft 2 −Held-out pages",
        "with_names": "Graft 2 +Names",
        "with_links": "Graft 2 +Links",
        "with_demand": "Graft 2 +Demand",
    }

    parts: ClassVar = {
        "dense": Part("dpr", depth=PART_DEPTH),
        "lexical": Part("bm25", depth=PART_DEPTH),
        "classifier": Part("incdsi", "no_optimisation", PART_DEPTH),
    }
    follows_changes = True
    learns_later_labels = True
    settings_type = Graft2Settings
    recipe = Recipe("graft2", 2)
    ablations: ClassVar = {
        "no_lexical": {"signals.lexical": False},
        "no_classifier": {"signals.classifier": False},
        "no_listed": {"signals.listed": False},
        "no_votes": {"signals.votes": False},
        "no_heirs": {"heir_similarity": None},
        "no_hold_out": {"held_out": 0},
        "with_names": {"signals.names": True},
        "with_links": {"signals.links": True},
        "with_demand": {"signals.demand": True},
    }
    space: ClassVar = {"heir_similarity": Range(0.1, 0.5), "held_out": Range(0.1, 0.7), "voters": Choice(5, 10, 20)}

    settings: Graft2Settings
    _known: Knowledge
    _weights: SignalWeights

    def learn_base(self, session: Session, labels: Labels) -> None:
        self._known = Knowledge(LabelBook(), NameIndex(), np.zeros(0), np.zeros(0, bool))
        self._read(session, labels)

        # The parts have trained on the other queries, so only these show how far they can be trusted.
        examples = list(self._examples(evenly_spaced(labels.validation, _MOST_FITTED_QUERIES), session))
        # The classifier has learned even the pages that pass for new, so it looks better than it will be on new ones.
        weights = hedged_weights(examples, doubted="classifier")
        if weights is None:
            self.context.reporter.notice(
                "No held-out query has a gold page among its candidates, so Graft 2 ranks as its dense part does. "
                "Raise split.validation_share."
            )
        self._weights = weights or {"dense": 1}
        for name, weight in self._weights.items():
            self.context.reporter.measure(f"weight/{name}", weight)

    def _examples(self, queries: Sequence[LabelledQuery], session: Session) -> Iterator[Example]:
        """Each query several times, with other pages passing for new, so that the ranker learns what those are due."""
        retrieved = self._retrieved([Query(query.text, query.task) for query in queries])
        golds = [sorted(query.gold_pages) for query in queries]
        random = np.random.default_rng(session.seed_for("held-out pages"))
        for _ in range(_FOLDS):
            is_held_out = random.random(len(session.corpus)) < self.settings.held_out
            labels = self._known.labels.without(np.flatnonzero(is_held_out).tolist())
            known = replace(self._known, labels=labels, is_late=is_held_out)
            yield from zip(candidates_of(retrieved, known, self.settings), golds, strict=True)

    def learn(self, session: Session) -> None:
        """Hand the labels of edited and removed pages to their successors and heirs, and read the new pages."""
        labels = self._known.labels
        heirs = heirs_of(labels.among(session.retired), session, self.settings.heir_similarity)
        kept = labels.handed_over(session.retired, heirs, self._dense_scorers)
        self.context.reporter.measure("pages_with_heirs", len(heirs))
        self.context.reporter.measure("dropped_labels", len(labels.queries) - len(kept.queries))
        self._known = replace(self._known, labels=kept)
        self._read(session, session.labels)
        # The labelled queries have had their chance to ask for these, as they had for an old page.
        self._known.is_late[list(chain.from_iterable(heirs.values()))] = False

    def _dense_scorers(self, queries: list[Query]) -> list[Scorer]:
        def scorer(hits: Ranking) -> Scorer:
            return lambda pages: self._weights["dense"] * scores_in(hits, pages)

        return list(map(scorer, self.part("dense").search(queries, PART_DEPTH)))

    def _read(self, session: Session, labels: Labels | None) -> None:
        """Take in the session's pages and labels."""
        known = self._known
        if self.settings.signals.names:
            known.names.extend(session, self.context.reporter)
        is_late = np.append(known.is_late, np.full(len(session.new), session.index > 0))
        for page, successor in session.retired.items():
            if successor is not None:
                is_late[successor] = is_late[page]
        links = known.in_links
        if self.settings.signals.links:
            links = in_links(session.corpus, np.random.default_rng(session.seed_for("links")))
        book = known.labels.extended(evenly_spaced(labels.train, _MOST_LABELS) if labels else [])
        self._known = Knowledge(book, known.names, links, is_late)

    def _retrieved(self, queries: Sequence[Query], depth: int = PART_DEPTH) -> list[Retrieved]:
        def rankings(part: str, is_used: bool) -> Sequence[Ranking]:
            return self.part(part).search(queries, depth) if is_used else [[]] * len(queries)

        dense = rankings("dense", is_used=True)
        lexical = rankings("lexical", self.settings.signals.lexical)
        classifier = rankings("classifier", self.settings.signals.classifier)
        return list(map(Retrieved, queries, dense, lexical, classifier))

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        rankings = self._ranked(queries, k, PART_DEPTH)
        if k <= PART_DEPTH:
            return rankings
        # The weights were fitted at the usual depth, and a deeper search must not change the first hits.
        return list(map(partial(continued, k=k), rankings, self._ranked(queries, k, part_depth=k)))

    def _ranked(self, queries: Sequence[Query], k: int, part_depth: int) -> list[Ranking]:
        found = candidates_of(self._retrieved(queries, part_depth), self._known, self.settings)
        return [ranking(candidates, self._weights, k) for candidates in found]

    def save(self, folder: Path) -> None:
        self._known.labels.save(folder)
        self._known.names.save(folder / _NAMES)
        np.savez(folder / _PAGES, in_links=self._known.in_links, is_late=self._known.is_late)
        (folder / _WEIGHTS).write_text(json.dumps(self._weights))

    def load(self, folder: Path) -> None:
        with np.load(folder / _PAGES) as pages:
            self._known = Knowledge(LabelBook.load(folder), NameIndex.load(folder / _NAMES), **pages)
        self._weights = json.loads((folder / _WEIGHTS).read_bytes())
