"""Any embedding model of sentence-transformers, as it comes: today's usual dense baseline."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from baselines.dense.faiss_index import IndexSettings, require_faiss
from baselines.dense.index import INDEX_FOLDER, carry_over, new_index
from baselines.dense.passages import PassageSettings, notice_unspaced_text, passages_of
from baselines.dense.query_cache import QueryCache
from baselines.dense.shards import Shard, embed_in_shards
from harness.documents import Corpus, Query
from harness.errors import UserError
from harness.neural.devices import mixed_precision
from harness.neural.prompts import Prompts, PromptSettings
from harness.neural.sentence_model_names import SENTENCE_MODEL
from harness.neural.sentence_models import (
    MODEL_FOLDER,
    embeddings,
    load_sentence_model,
    save_sentence_model,
)
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.parallel import infer_in_parallel
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.settings import Settings
from harness.spaces import Choice


class EmbeddingSettings(Settings):
    """The model, and how much of a page it is shown."""

    model: Annotated[str, SENTENCE_MODEL] = Field(
        "intfloat/e5-base-v2", description="A model of sentence-transformers: a hub name or a folder"
    )
    prompts: PromptSettings = PromptSettings()
    tokens: int | None = Field(None, ge=8, description="Longer texts are cut; null is the model's own limit")
    passages: int | None = Field(1, ge=1, description="Embedded per page, from its start; null takes all")
    passage_words: int = Field(100, ge=1, description="Words per passage, if a page has more than one")
    mixed_precision: bool = Field(False, description="Embed pages in bfloat16: faster, but less exact")
    index: IndexSettings = IndexSettings()

    def unused(self) -> set[str]:
        return {"passage_words"} if self.passages == 1 else set()


class Embedding(ContinualRetriever):
    """A sentence-transformers model without any training; new pages are embedded and appended."""

    display_name = "Embedding"
    table_order = 25
    follows_changes = True

    settings_type = EmbeddingSettings
    recipe = Recipe("embedding", 1)
    profiles: ClassVar = {
        "smoke": {"model": "random:bert", "tokens": 96},
        "laptop": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
    }
    ablations: ClassVar = {"no_prompts": {"prompts.query": "", "prompts.page": ""}}
    space: ClassVar = {"passages": Choice(1, 2, 4, 8)}
    citation = """
        @inproceedings{reimers2019sbert,
          title = {Sentence-{BERT}: Sentence Embeddings using {S}iamese {BERT}-Networks},
          author = {Reimers, Nils and Gurevych, Iryna},
          booktitle = {Proceedings of the 2019 Conference on Empirical Methods in Natural Language Processing},
          year = {2019},
        }
    """

    settings: EmbeddingSettings

    @classmethod
    def search_mode(cls, settings: EmbeddingSettings) -> str:
        return settings.index.mode

    @classmethod
    def check(cls, settings: EmbeddingSettings, outline: Outline, context: Context) -> None:
        if settings.index.faiss:
            require_faiss()

    def learn_base(self, session: Session, labels: Labels) -> None:
        name = self.settings.model
        model = load_sentence_model("SentenceTransformer", name, self.context, session.seed_for("weights"))
        self._adopt(model, self.settings.prompts.for_models(name, name, self.context.reporter))
        self.learn(session)

    def _adopt(self, model: Any, prompts: Prompts) -> None:
        tokens = self.settings.tokens
        if model.similarity_fn_name not in ("cosine", "dot"):
            raise UserError(
                f"The model {self.settings.model!r} compares vectors by {model.similarity_fn_name} distance. "
                "Name one that uses the cosine or the dot product."
            )
        if tokens and tokens > model.max_seq_length:
            raise UserError(f"The model {self.settings.model!r} reads {model.max_seq_length} tokens. Lower tokens.")
        if tokens:
            model.max_seq_length = tokens
        self._model = model
        self._prompts = prompts
        self._queries = QueryCache(self._encode_queries)
        self._index = new_index(self.settings.index, model.get_embedding_dimension())
        self._query_tokeniser = None
        if model.transformers_model is not None:  # a table of static embeddings reads a text of any length
            self._query_tokeniser = InputTokeniser(model.tokenizer, model.max_seq_length, prompt=prompts.query)

    def learn(self, session: Session) -> None:
        carry_over(self._index, session)
        embed = partial(self._embed_shard, session.corpus)
        self._index.append(embed_in_shards(embed, session.new, session, self.context))

    def _embed_shard(self, corpus: Corpus, pages: Sequence[int]) -> Shard:
        settings = self.settings
        words = settings.passage_words
        if settings.passages == 1:
            words = min(self._model.max_seq_length, 2**31)  # a word is at least one token
        splitting = PassageSettings(words=words, per_page=settings.passages)
        passages = [passage for page in pages for passage in passages_of(corpus[page], splitting)]
        if settings.passages != 1:
            notice_unspaced_text(passages, self._model.max_seq_length, self.context.reporter)
        texts = [f"{passage.title} {passage.text}".strip() for passage in passages]

        def embed(rows: np.ndarray) -> np.ndarray:
            with mixed_precision(self._model.device, settings.mixed_precision):
                return embeddings(self._model, [texts[row] for row in rows], self._prompts.page, "document")

        vectors = infer_in_parallel(embed, len(texts), self.context.team)
        return Shard(np.array([passage.page for passage in passages]), vectors)

    def _encode_queries(self, texts: list[str]) -> np.ndarray:
        return embeddings(self._model, texts, self._prompts.query, "query")

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        texts = [query.text for query in queries]
        if self._query_tokeniser:  # the library would keep their start, and might lose a mention or the last turn
            texts = self._query_tokeniser.shortened(queries, self.context.reporter)
        return self._index.search(self._queries.vectors(texts), k) if queries else []

    def save(self, folder: Path) -> None:
        save_sentence_model(self._model, folder)
        self._prompts.save(folder)
        self._index.save(folder / INDEX_FOLDER)

    def load(self, folder: Path) -> None:
        model = load_sentence_model("SentenceTransformer", folder / MODEL_FOLDER, self.context)
        self._adopt(model, Prompts.load(folder))
        self._index.load(folder / INDEX_FOLDER)
