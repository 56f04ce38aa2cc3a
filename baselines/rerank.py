"""A cross-encoder that reads a query with each of another method's best pages (Nogueira and Cho 2019)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from harness._support.iteration import chunks
from harness.documents import Query
from harness.neural.sentence_model_names import SENTENCE_MODEL
from harness.neural.sentence_models import (
    MODEL_FOLDER,
    load_sentence_model,
    pair_logits,
    save_sentence_model,
)
from harness.neural.tokenising import InputTokeniser
from harness.retriever import ContinualRetriever, Hit, Labels, Part, Ranking, Recipe, Session
from harness.settings import Scope, Settings
from harness.spaces import Choice
from harness.text import opening

_QUERIES_AT_ONCE = 256
_MOST_KEPT_SCORES = 2**22  # about 0.6 GB


class RerankSettings(Settings):
    """The cross-encoder, and how much it reads."""

    model: Annotated[str, SENTENCE_MODEL] = Field(
        "cross-encoder/ms-marco-MiniLM-L6-v2", description="A cross-encoder: a hub name or a folder"
    )
    candidates: Annotated[int, Scope.SEARCH] = Field(
        100, ge=1, description="The part's best so many are reranked; the rest follow in their order"
    )
    query_tokens: Annotated[int, Scope.SEARCH] = Field(128, ge=8, description="Longer queries are cut to what matters")
    page_words: Annotated[int, Scope.SEARCH] = Field(400, ge=1, description="It reads the title and the first words")


class _Pair(NamedTuple):
    """What the cross-encoder reads. An edit that leaves the start of a page alone leaves its pairs the same."""

    query: str
    page: str


def reranked(ranking: Ranking, scores: Sequence[float]) -> list[Hit]:
    """The first hits by their new `scores`, and then the others as they stood, each 1 below the one before."""
    hits = [Hit(hit.page, score) for hit, score in zip(ranking, scores, strict=False)]
    hits.sort(key=lambda hit: -hit.score)
    for hit in ranking[len(scores) :]:
        hits.append(Hit(hit.page, hits[-1].score - 1))
    return hits


class Rerank(ContinualRetriever):
    """A cross-encoder over the best pages of any method: by default, those of BM25 fused with an embedding model."""

    display_name = "Rerank"
    table_order = 44

    parts: ClassVar = {"first": Part("fusion", depth=100)}
    settings_type = RerankSettings
    recipe = Recipe("rerank", 1)
    profiles: ClassVar = {
        "smoke": {"model": "random:bert", "candidates": 4, "query_tokens": 32, "page_words": 8},
        "laptop": {"candidates": 10, "query_tokens": 48, "page_words": 32},
    }
    ablations: ClassVar = {"over_bm25": {"first.method": "bm25"}, "over_embedding": {"first.method": "embedding"}}
    space: ClassVar = {"candidates": Choice(5, 10, 20, 50), "page_words": Choice(32, 64, 128, 256)}
    citation = """
        @article{nogueira2019reranking,
          title = {Passage Re-ranking with {BERT}},
          author = {Nogueira, Rodrigo and Cho, Kyunghyun},
          journal = {arXiv preprint arXiv:1901.04085},
          year = {2019},
        }
    """

    settings: RerankSettings

    def learn_base(self, session: Session, labels: Labels) -> None:
        seed = session.seed_for("weights")
        self._adopt(load_sentence_model("CrossEncoder", self.settings.model, self.context, seed))

    def _adopt(self, model: Any) -> None:
        self._model = model
        self._query_tokeniser = InputTokeniser(model.tokenizer, self.settings.query_tokens)
        self._kept_scores: dict[int, float] = {}  # by the pair's hash, since each session asks the old queries again

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        rankings = self.part("first").search(queries, max(k, self.settings.candidates))
        texts = self._query_tokeniser.shortened(queries, self.context.reporter)
        results: list[Ranking] = []
        for chunk in chunks(zip(texts, rankings, strict=True), _QUERIES_AT_ONCE):
            pairs_by_query = [self._pairs(text, ranking) for text, ranking in chunk]
            scores = self._scores([pair for pairs in pairs_by_query for pair in pairs])
            for (_, ranking), pairs in zip(chunk, pairs_by_query, strict=True):
                results.append(reranked(ranking, [scores[pair] for pair in pairs])[:k])
        return results

    def _pairs(self, query: str, ranking: Ranking) -> list[_Pair]:
        pages = (self.context.corpus[hit.page] for hit in ranking[: self.settings.candidates])
        return [_Pair(query, opening(page, self.settings.page_words)) for page in pages]

    def _scores(self, pairs: Sequence[_Pair]) -> dict[_Pair, float]:
        scores = {pair: self._kept_scores[hash(pair)] for pair in pairs if hash(pair) in self._kept_scores}
        unseen = [pair for pair in dict.fromkeys(pairs) if pair not in scores]
        self.context.reporter.count("scored_pairs", len(unseen))
        if unseen:
            logits = pair_logits(self._model, [(pair.query, pair.page) for pair in unseen])
            scores |= dict(zip(unseen, logits.tolist(), strict=True))
        if len(self._kept_scores) < _MOST_KEPT_SCORES:
            self._kept_scores |= {hash(pair): scores[pair] for pair in unseen}
        return scores

    def save(self, folder: Path) -> None:
        save_sentence_model(self._model, folder)

    def load(self, folder: Path) -> None:
        self._adopt(load_sentence_model("CrossEncoder", folder / MODEL_FOLDER, self.context))
