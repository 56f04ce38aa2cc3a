"""Fusing the model with the name index: a page scores its log-probability, plus a bonus if the query names it."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import Field

from harness.documents import Query, Task
from harness.retriever import Hit, Ranking
from harness.settings import Settings
from harness.text import subject_of, words
from methods.graft.name_index import NameIndex

_ROUNDING_ERROR = 1e-4  # of a probability that was computed in float32

Bonuses = dict[int, float]
"""One query's bonuses, by page."""

LogProbabilities = Callable[[np.ndarray, Sequence[int]], np.ndarray]
"""A function from the rows of queries and as many pages to each page's log-probability for the query beside it."""


class FusionSettings(Settings):
    """Which pages get a bonus from the name index, and how large it is."""

    weight: float = Field(1.5, ge=0, description="Of the name index's evidence; 0 searches without the index")
    late_bonus: float = Field(5, ge=0, description="In nats, for a named page that came after the base session")
    query_words: int = Field(40, ge=1, description="Names are sought in a query's first words, or a dialogue's last")
    pages: int = Field(8, ge=1, description="The most pages that get a bonus, for one query")

    def unused(self) -> set[str]:
        return set() if self.weight else {"late_bonus", "query_words", "pages"}


def subject_words(query: Query, count: int) -> list[str]:
    """Where a query says what it is about: in its marked mention, its first words, or a dialogue's last."""
    query_words = words(subject_of(query.text))
    return query_words[-count:] if query.task is Task.DIALOGUE else query_words[:count]


def bonuses(query: Query, index: NameIndex, settings: FusionSettings) -> Bonuses:
    """The largest bonuses among the pages that the query names. All are positive."""
    query_words = subject_words(query, settings.query_words)
    by_page = {}
    for page, evidence in index.evidence(query_words).items():
        by_page[page] = settings.weight * evidence
        if index.is_late(page):  # the model leans to the pages that it was pre-trained and fine-tuned on
            by_page[page] += settings.late_bonus
    best_pages = sorted(by_page, key=lambda page: (-by_page[page], page))[: settings.pages]
    return {page: by_page[page] for page in best_pages if by_page[page] > 0}


def fused(
    rankings: Sequence[Ranking], query_bonuses: Sequence[Bonuses], k: int, score: LogProbabilities
) -> list[Ranking]:
    """Each query's top `k` pages by log-probability plus bonus.

    `rankings` are beam search's top `k`. Bonuses are positive, so only a page with a bonus can join them.
    """
    log_probabilities = [{hit.page: hit.score for hit in ranking} for ranking in rankings]
    rows: list[int] = []
    pages: list[int] = []
    for row, ranking in enumerate(rankings):
        for page in _missed_candidates(ranking, query_bonuses[row], k):
            rows.append(row)
            pages.append(page)
    if pages:
        missed_scores = score(np.array(rows), pages).tolist()
        for row, page, log_probability in zip(rows, pages, missed_scores, strict=True):
            log_probabilities[row][page] = log_probability
    return [_top_hits(scores, bonus, k) for scores, bonus in zip(log_probabilities, query_bonuses, strict=True)]


def _missed_candidates(ranking: Ranking, bonus: Bonuses, k: int) -> list[int]:
    """The named pages that beam search missed and that could still enter the top `k`. Only they are worth scoring."""
    missed = sorted(bonus.keys() - {hit.page for hit in ranking})
    if len(ranking) < k:
        return missed
    # A missed page is taken to be no likelier than the last one found, and cannot have more probability than is left.
    probability_found = sum(math.exp(hit.score) for hit in ranking)
    probability_left = max(1 - probability_found, _ROUNDING_ERROR)
    upper_bound = min(ranking[-1].score, math.log(probability_left))
    score_to_beat = min(hit.score + bonus.get(hit.page, 0) for hit in ranking)
    return [page for page in missed if upper_bound + bonus[page] > score_to_beat]


def _top_hits(log_probabilities: dict[int, float], bonus: Bonuses, k: int) -> Ranking:
    hits = [Hit(page, log_probability + bonus.get(page, 0)) for page, log_probability in log_probabilities.items()]
    return sorted(hits, key=lambda hit: -hit.score)[:k]
