"""The training pairs of a later session: labelled queries, and pseudo-queries of the pages that have few of those."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from random import Random

import numpy as np

from harness.neural.training.pairs import Pair
from harness.neural.training.sampling import PageSampler, page_samplers
from harness.retriever import Session
from harness.text import focus_of, name_of_page, sentences, without_markers
from methods.graft.demand import apportioned
from methods.graft2.labels import LabelBook
from methods.relabel.settings import MixSettings


def training_pairs(session: Session, labels: LabelBook, mix: MixSettings, scale: float) -> Iterator[Pair]:
    """About `scale` pairs for each that the mix counts."""
    yield from _replayed(labels, round(mix.labelled * scale), Random(session.seed_for("replay")))

    # The labelled queries teach their own pages, so pseudo-queries go to the others.
    weights = np.zeros(len(session.corpus))
    for page in session.corpus.current_numbers():
        weights[page] = 1 / (1 + labels.demand[page])
    random = np.random.default_rng(session.seed_for("shares"))
    counts = Counter(apportioned(session.new, weights, mix.new * scale, random))
    counts.update(apportioned(range(session.new.start), weights, mix.old * scale, random))
    for sampler in page_samplers(session.corpus, counts, session.seed_for("pseudo-queries")):
        page = sampler.page.number
        for text in islice(_page_texts(sampler, mix.span_words), counts[page]):
            yield Pair(" ".join([*_opening_words(labels, mix.borrowed_words, sampler.random), text]), (page,))


def _replayed(labels: LabelBook, count: int, random: Random) -> Iterator[Pair]:
    """The queries take turns. Each time, a query's page is drawn by the shares of its label."""
    rows = random.sample(range(len(labels.queries)), len(labels.queries))
    for row in islice(cycle(rows), count):
        query = labels.queries[row]
        shares = labels.shares[row]
        [page] = random.choices(list(shares), list(shares.values()))
        yield Pair(query.text, (page,), focus_of(query.text, query.task))


def _page_texts(sampler: PageSampler, span_words: int) -> Iterator[str]:
    """Without end: the page's name, a span of its lead sentence, and spans of any."""
    of_page = sentences(sampler.page)
    yield name_of_page(sampler.page)
    yield sampler.ngram(of_page[0], span_words)
    while True:
        yield sampler.ngram(sampler.random.choice(of_page), span_words)


def _opening_words(labels: LabelBook, count: int, random: Random) -> Sequence[str]:
    """Of a random labelled query. Without them, the model could tell a new page's texts from real queries by style."""
    if not labels.queries:
        return []
    return without_markers(random.choice(labels.queries).text).split()[:count]
