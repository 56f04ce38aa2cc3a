"""Training pairs for a dense retriever, and how they are made from labelled queries with BM25's hard negatives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Literal

from baselines.dense.passages import Passage, PassageSettings, closest_passage, positive_passage
from baselines.lexical.engines import ANSERINI_B, ANSERINI_K1, Bm25s, Engine
from baselines.lexical.lucene import Lucene
from harness._support.iteration import chunks
from harness.documents import Corpus, LabelledQuery, Query
from harness.neural.training.pairs import is_well_aligned

NegativesEngine = Literal["bm25s", "lucene"]

_QUERIES_AT_ONCE = 1024


@dataclass(frozen=True, slots=True)
class DensePair:
    """A query with its positive passage and any hard negatives. No passage of a `relevant` page is a negative."""

    query: Query
    positive: Passage
    relevant: tuple[int, ...]
    negatives: tuple[Passage, ...] = ()


def labelled_dense_pairs(
    queries: Iterable[LabelledQuery],
    corpus: Corpus,
    settings: PassageSettings,
    negatives: int,
    engine: NegativesEngine = "bm25s",
    scratch: Path | None = None,
) -> Iterator[DensePair]:
    """A pair for each well-aligned gold page, with a passage from each of BM25's best wrong current pages.

    Given a `scratch` folder, BM25 keeps its postings there.
    """
    current_pages = corpus.current_numbers()
    engine_type = Lucene if negatives and engine == "lucene" else Bm25s
    bm25: Engine = engine_type(ANSERINI_K1, ANSERINI_B)
    if negatives:
        bm25.append((replace(corpus[page], number=row) for row, page in enumerate(current_pages)), scratch=scratch)
    for chunk in chunks(queries, _QUERIES_AT_ONCE):
        depth = negatives + max(len(query.gold_pages) for query in chunk)
        for query, hits in zip(chunk, bm25.rank_all([query.text for query in chunk], depth), strict=True):
            found_pages = [current_pages[hit.page] for hit in hits]
            yield from _pairs_of(query, found_pages, corpus, settings, negatives)


def _pairs_of(
    query: LabelledQuery, found_pages: list[int], corpus: Corpus, settings: PassageSettings, negatives: int
) -> Iterator[DensePair]:
    gold_pages = query.gold_pages
    wrong_pages = [page for page in found_pages if page not in gold_pages]
    hard_negatives = tuple(closest_passage(corpus[page], query.text, settings) for page in wrong_pages[:negatives])
    positives = [
        positive_passage(corpus[provenance.page], provenance, query.answers, settings)
        for provenance in chain.from_iterable(query.evidence)
        if is_well_aligned(provenance)
    ]
    for positive in dict.fromkeys(positives):
        yield DensePair(Query(query.text, query.task), positive, gold_pages, hard_negatives)
