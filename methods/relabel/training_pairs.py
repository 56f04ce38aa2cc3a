"""The training pairs of a later session: labelled queries, and pseudo-queries of the pages that have few of those."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

import numpy as np

from harness.neural.training.pairs import Pair
from harness.neural.training.sampling import PageSampler, page_samplers
from harness.retriever import Session
from harness.text import focus_of, name_of_page, opening, sentences, without_markers
from methods.graft.demand import apportioned
from methods.graft2.heirs import compared_texts
from methods.graft2.labels import LabelBook
from methods.graft2.similarity import TextIndex
from methods.relabel.settings import MixSettings

_OPENING_WORDS = 120
_TITLE_REPEATS = 3  # beside the one in the opening
_LEAST_WEIGHT = 1e-9  # a page may have nothing but stop words


def training_pairs(session: Session, labels: LabelBook, mix: MixSettings, scale: float) -> Iterator[Pair]:
    """About `scale` pairs for each that the mix counts."""
    yield from _replayed(labels, round(mix.labelled * scale), Random(session.seed_for("replay")))

    counts = _pseudo_query_counts(session, labels, mix, mix.pseudo * scale)
    if not counts:
        return
    index = TextIndex(compared_texts(list(counts), session.corpus))
    for sampler in page_samplers(session.corpus, counts, session.seed_for("pseudo-queries")):
        page = sampler.page.number
        for text in islice(_page_texts(sampler, index, mix), counts[page]):
            yield Pair(" ".join([*_opening_words(labels, mix.borrowed_words, sampler.random), text]), (page,))


def _pseudo_query_counts(session: Session, labels: LabelBook, mix: MixSettings, total: float) -> Counter[int]:
    """By page. The labelled queries teach their own pages, so most pseudo-queries go to the others."""
    weights = np.zeros(len(session.corpus))
    for page in session.corpus.current_numbers():
        weights[page] = 1 / (1 + labels.demand[page])
    weights[session.new.start :] *= mix.new_weight
    random = np.random.default_rng(session.seed_for("shares"))
    return Counter(apportioned(range(len(weights)), weights, total, random))


def _replayed(labels: LabelBook, count: int, random: Random) -> Iterator[Pair]:
    """The queries take turns. Each time, a query's page is drawn by the shares of its label."""
    rows = random.sample(range(len(labels.queries)), len(labels.queries))
    for row in islice(cycle(rows), count):
        query = labels.queries[row]
        shares = labels.shares[row]
        [page] = random.choices(list(shares), list(shares.values()))
        yield Pair(query.text, (page,), focus_of(query.text, query.task))


def _page_texts(sampler: PageSampler, index: TextIndex, mix: MixSettings) -> Iterator[str]:
    """Without end: the page's name, and then by turns two draws of its rare words and a span."""
    page = sampler.page
    random = sampler.random
    of_page = sentences(page)
    words = page.title.split() * _TITLE_REPEATS + opening(page, _OPENING_WORDS).split()
    if not words:
        words = [page.id]
    weights = np.square(index.rarities(words)) + _LEAST_WEIGHT
    yield name_of_page(page)
    while True:
        for _ in range(2):
            yield " ".join(random.choices(words, weights.tolist(), k=mix.key_words))
        yield sampler.ngram(random.choice(of_page), mix.span_words)


def _opening_words(labels: LabelBook, count: int, random: Random) -> Sequence[str]:
    """Of a random labelled query. Without them, the model could tell a new page's texts from real queries by style."""
    if not labels.queries:
        return []
    return without_markers(random.choice(labels.queries).text).split()[:count]
