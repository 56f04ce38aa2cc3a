"""A query's candidate pages, and what the ranker knows of each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness._support.iteration import chunks
from harness.documents import Query
from harness.retriever import Ranking
from methods.graft.name_index import NameIndex
from methods.graft2.labels import LabelBook, focus_words
from methods.graft2.settings import Graft2Settings

PART_DEPTH = 100

_FAINT_VOTE = 0.05  # that of one query with a cosine of 0.22
_QUERIES_AT_ONCE = 128


class Retrieved(NamedTuple):
    """A query, with its rankings from the parts."""

    query: Query
    dense: Ranking
    lexical: Ranking
    classifier: Ranking


class Candidates(NamedTuple):
    """Pages, and by the name of each signal its value for each of them."""

    pages: np.ndarray
    signals: dict[str, np.ndarray]

    def without(self, signal: str) -> "Candidates":
        return Candidates(self.pages, {name: values for name, values in self.signals.items() if name != signal})


@dataclass(frozen=True)
class Knowledge:
    """What is known of the corpus, whatever the query.

    Attributes:
        in_links: For each page, how many link to it.
        is_late: For each page, whether it came after the base session, and so too late to be labelled there.
    """

    labels: LabelBook
    names: NameIndex
    in_links: np.ndarray
    is_late: np.ndarray


def scores_in(ranking: Ranking, pages: np.ndarray) -> np.ndarray:
    """A page that a full ranking lacks scores as its last. A short one has all the pages that score above 0."""
    scores = dict(ranking)
    lowest = min(scores.values(), default=0)
    return _looked_up(scores, pages, lowest if len(ranking) >= PART_DEPTH else min(lowest, 0))


def _is_listed(ranking: Ranking, pages: np.ndarray) -> np.ndarray:
    return np.isin(pages, [hit.page for hit in ranking]).astype(float)


def _looked_up(values: Mapping[int, float], pages: np.ndarray, default: float = 0) -> np.ndarray:
    return np.array([values.get(page, default) for page in pages.tolist()], float)


def candidates_of(queries: Sequence[Retrieved], known: Knowledge, settings: Graft2Settings) -> Iterator[Candidates]:
    for chunk in chunks(queries, _QUERIES_AT_ONCE):
        query_words = [focus_words(retrieved.query) for retrieved in chunk]
        votes: Sequence[Mapping[int, float]] = [{}] * len(chunk)
        if settings.signals.votes:
            votes = known.labels.votes(query_words, settings.voters)
        for retrieved, words, voted in zip(chunk, query_words, votes, strict=True):
            yield _candidates(retrieved, known.names.evidence(words), voted, known, settings)


def _candidates(
    retrieved: Retrieved,
    named: Mapping[int, float],
    votes: Mapping[int, float],
    known: Knowledge,
    settings: Graft2Settings,
) -> Candidates:
    uses = settings.signals
    found = dict([*retrieved.dense, *retrieved.lexical, *retrieved.classifier])
    pages = np.array(sorted({*found, *named, *votes}), np.int64)
    demand = _looked_up(known.labels.demand, pages)
    signals = {
        "dense": scores_in(retrieved.dense, pages),
        # Having no label counts against an old page, but not against a late one. It fades as that gets some.
        "late": known.is_late[pages] * np.exp(-demand),
    }
    if uses.lexical:  # BM25's scores grow with a query's length
        lexical = scores_in(retrieved.lexical, pages)
        signals["lexical"] = lexical / (np.abs(lexical).max(initial=0) or 1)
    if uses.classifier:
        signals["classifier"] = scores_in(retrieved.classifier, pages)
    if uses.listed:  # an unlisted page scores as the last, and these weights learn how far below that it lies
        signals["dense_listed"] = _is_listed(retrieved.dense, pages)
        signals["lexical_listed"] = _is_listed(retrieved.lexical, pages)
    if uses.names:
        signals["named"] = np.isin(pages, list(named)).astype(float)
        signals["name_evidence"] = _looked_up(named, pages).clip(0)
    if uses.links:
        signals["links"] = np.log1p(known.in_links[pages])
    if uses.demand:
        signals["demand"] = np.log1p(demand)
    if uses.votes:
        signals["votes"] = np.log1p(_looked_up(votes, pages) / _FAINT_VOTE)
    return Candidates(pages, signals)
