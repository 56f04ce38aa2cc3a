"""BM25 over whole pages. Its statistics cover just the pages that have arrived."""

from collections.abc import Sequence
from pathlib import Path

import bm25s
import numpy as np
from pydantic import Field

from baselines.analysis import terms
from harness.arrays import Ragged
from harness.documents import Query
from harness.retriever import Context, ContinualRetriever, Hit, Labels, Ranking, Recipe, Session
from harness.settings import Settings
from harness.streams import chunks


class BM25Settings(Settings):
    k1: float = Field(0.9, ge=0, description="How slowly a term's repeats stop counting")
    b: float = Field(0.4, ge=0, le=1, description="How much a page's length counts against it")


class BM25(ContinualRetriever):
    """BM25 with Lucene's formula, through bm25s."""

    settings_type = BM25Settings
    recipe = Recipe("bm25", 1)
    settings: BM25Settings

    def __init__(self, settings: BM25Settings, context: Context) -> None:
        super().__init__(settings, context)
        self._vocabulary: dict[str, int] = {}
        self._pages = Ragged.of([])
        self._index = bm25s.BM25()

    def learn_base(self, session: Session, labels: Labels) -> None:
        self.learn(session)

    def learn(self, session: Session) -> None:
        """Only new pages are analysed, but every weight is computed again, since IDF and mean length move."""
        vocabulary, parts = self._vocabulary, [self._pages]
        for numbers in chunks(self.context.reporter.track(session.new, "Analysing pages"), 1024):
            pages = (session.corpus[number] for number in numbers)
            analysed = (terms(f"{page.title}\n{page.text}") for page in pages)
            parts.append(Ragged.of([[vocabulary.setdefault(t, len(vocabulary)) for t in page] for page in analysed]))
        self._pages = Ragged.join(parts)
        self._index = bm25s.BM25(k1=self.settings.k1, b=self.settings.b, method="lucene")
        self._index.index((self._pages.tolist(), vocabulary), create_empty_token=False, show_progress=False)

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        return [self._rank(query.text, k) for query in queries]

    def _rank(self, text: str, k: int) -> Ranking:
        known = [self._vocabulary[term] for term in terms(text) if term in self._vocabulary]
        if not known:
            return []
        scores = self._index.get_scores_from_ids(known)
        kth = np.partition(scores, -k)[-k] if k < len(scores) else 0
        pages = np.flatnonzero((scores >= kth) & (scores > 0))
        return [Hit(int(page), float(scores[page])) for page in pages[np.argsort(-scores[pages], kind="stable")][:k]]

    def save(self, folder: Path) -> None:
        self._pages.save(folder / "terms")
        self._index.save(folder / "index", show_progress=False)

    def load(self, folder: Path) -> None:
        self._pages = Ragged.open(folder / "terms")
        self._index = bm25s.BM25.load(folder / "index", mmap=True, show_progress=False)
        self._vocabulary = self._index.vocab_dict
