"""The dense retriever: pre-train two towers if asked, fine-tune them on the labelled queries, then embed pages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from baselines.dense.encoders import DualEncoder, EncoderSettings
from baselines.dense.faiss_index import IndexSettings, require_faiss
from baselines.dense.index import INDEX_FOLDER, Index, carry_over, new_index
from baselines.dense.pairs import DensePair, NegativesEngine, labelled_dense_pairs
from baselines.dense.passages import PassageSettings, notice_unspaced_text, passages_of
from baselines.dense.pretraining import PretrainingPairSettings, pretraining_dense_pairs
from baselines.dense.shards import Shard, embed_in_shards
from baselines.lexical.lucene import require_lucene
from harness._support.arrays import Ragged
from harness.documents import Corpus, LabelledQuery, Query
from harness.errors import DivergedError, UserError
from harness.neural.training.loop import TrainingPhase, TrainingSettings
from harness.neural.training.parallel import infer_in_parallel
from harness.neural.training.sampling import page_samplers
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.settings import OPT_IN, Scope, Settings


class DenseSettings(Settings):
    """The settings of DPR and of the two-tower model."""

    encoder: EncoderSettings = EncoderSettings()
    passages: PassageSettings = PassageSettings()
    pairs: PretrainingPairSettings = PretrainingPairSettings()
    pretraining: TrainingSettings = TrainingSettings(label_smoothing=0, clip_norm=2)
    finetuning: TrainingSettings = TrainingSettings(label_smoothing=0, clip_norm=2)
    hard_negatives: int = Field(0, ge=0, description="Passages from BM25's best wrong pages, per labelled query")
    negatives_engine: Annotated[NegativesEngine, OPT_IN] = Field(
        "bm25s", description="Finds those: bm25s in memory, or lucene on disk"
    )
    keep_pretraining: Annotated[bool, Scope.LATER] = Field(
        False, description="Pre-train on each session's new pages, and embed all pages again"
    )
    update: Annotated[TrainingSettings, Scope.LATER] = TrainingSettings(label_smoothing=0, clip_norm=2)
    index: IndexSettings = IndexSettings()

    def unused(self) -> set[str]:
        # The softmax is over a batch with masked candidates, which cannot be smoothed.
        unused = {"pretraining.label_smoothing", "finetuning.label_smoothing", "update.label_smoothing"}
        if not self.pairs.tasks:
            unused |= {"pretraining", "keep_pretraining", "update"}
        if not self.hard_negatives or self.finetuning.is_skipped:
            unused.add("negatives_engine")
        if not self.keep_pretraining:
            unused.add("update")
        return unused


class DenseRetriever(ContinualRetriever):
    """A dual encoder and an index of passage vectors. A later session embeds its new pages and appends them.

    A session that trains the encoder, on its labels or by `keep_pretraining`, embeds all current pages anew.
    """

    settings_type = DenseSettings
    recipe = Recipe("dense", 1)
    follows_changes = True
    learns_later_labels = True
    settings: DenseSettings

    @classmethod
    def search_mode(cls, settings: DenseSettings) -> str:
        return settings.index.mode

    @classmethod
    def check(cls, settings: DenseSettings, outline: Outline, context: Context) -> None:
        if settings.index.faiss:
            require_faiss()
        if settings.negatives_engine == "lucene" and "negatives_engine" not in settings.unused():
            require_lucene()
        if not settings.finetuning.is_skipped:
            outline.require_training_queries("Fine-tuning", "Or skip it with --set finetuning.epochs=0.")
        source = outline
        if settings.pairs.tasks and settings.pairs.corpus:
            source = outline.outside[settings.pairs.corpus]
        # Beside other tasks, WLP is only left out, with a notice.
        if set(settings.pairs.tasks) == {"wlp"} and not source.anchors:
            raise UserError(
                f"WLP learns from links, and {source.name} has none. Name a corpus that has with --set "
                "pairs.corpus=FOLDER, or leave it out with --set pairs.tasks=[ict,bfs]."
            )

    def learn_base(self, session: Session, labels: Labels) -> None:
        settings = self.settings
        seed = session.seed_for("weights")
        self._encoder = DualEncoder.start(settings.encoder, settings.passages.tokens, self.context, seed)
        self._encoder.query_limit.make_room_for(labels.train, self.context.reporter)
        self._index = self._new_index()  # now, so that a wrong factory string fails before training
        if settings.pairs.tasks:
            corpus = session.outside[settings.pairs.corpus] if settings.pairs.corpus else session.corpus
            self._pretrain(session, corpus, corpus.current_numbers(), settings.pretraining)
        self._finetune(session, labels.train)
        self._embed(session, session.new)

    def learn(self, session: Session) -> None:
        settings = self.settings
        is_trained = False
        if settings.pairs.tasks and settings.keep_pretraining and session.new:
            self._pretrain(session, session.corpus, session.new, settings.update)
            is_trained = True
        if session.train_queries:
            if settings.finetuning.is_skipped:
                self.context.reporter.notice("The settings skip fine-tuning, so later sessions' labels are not used.")
            else:
                self._finetune(session, session.train_queries)
                is_trained = True

        if is_trained:
            self._index = self._new_index()
            self._embed(session, session.corpus.current_numbers())
        else:
            carry_over(self._index, session)
            self._embed(session, session.new)

    def _new_index(self) -> Index:
        return new_index(self.settings.index, self._encoder.passage.dimensions)

    def _finetune(self, session: Session, labelled: Sequence[LabelledQuery]) -> None:
        settings = self.settings
        queries = self.context.reporter.track(labelled, "Choosing passages")
        pairs = labelled_dense_pairs(
            queries,
            session.corpus,
            settings.passages,
            settings.hard_negatives,
            settings.negatives_engine,
            session.scratch,
        )
        self._encoder.fit(pairs, settings.finetuning, TrainingPhase.within(session, "finetuning", self.context))

    def _pretrain(self, session: Session, corpus: Corpus, pages: Sequence[int], training: TrainingSettings) -> None:
        pairs = self._pretraining_pairs(corpus, pages, session.seed_for("pairs"))
        phase = TrainingPhase.within(session, "pretraining", self.context)
        if corpus is not session.corpus:  # its numbers are not those of the new pages
            phase = replace(phase, new=range(0))
        self._encoder.fit(pairs, training, phase)

    def _pretraining_pairs(self, corpus: Corpus, pages: Sequence[int], seed: int) -> Iterator[DensePair]:
        """Draw the pairs, and at the end report how many each task gave."""
        reporter = self.context.reporter
        counts = dict.fromkeys(self.settings.pairs.tasks, 0)
        for sampler in page_samplers(corpus, reporter.track(pages, "Drawing pairs"), seed):
            for task, pair in pretraining_dense_pairs(sampler, corpus, self.settings.pairs):
                counts[task] += 1
                yield pair
        for task, count in counts.items():
            reporter.measure(f"pretraining/{task}_pairs", count)
            if not count:
                reporter.notice(f"The pages gave no pair for {task.upper()}, so it was not trained on.")

    def _embed(self, session: Session, pages: Sequence[int]) -> None:
        self._index.append(embed_in_shards(partial(self._embed_shard, session.corpus), pages, session, self.context))

    def _embed_shard(self, corpus: Corpus, pages: Sequence[int]) -> Shard:
        passages = []
        for page in pages:
            passages += passages_of(corpus[page], self.settings.passages)
        notice_unspaced_text(passages, self.settings.passages.tokens, self.context.reporter)
        tokens = Ragged.of(self._encoder.passage_tokens(passages))

        def embed(rows: np.ndarray) -> np.ndarray:
            return self._encoder.passage.vectors(tokens.take(rows), precise=not self.settings.passages.mixed_precision)

        vectors = infer_in_parallel(embed, len(tokens), self.context.team)
        if not np.isfinite(vectors).all():
            raise DivergedError("The passages' vectors are not finite. Train again with a lower learning rate.")
        return Shard(np.array([passage.page for passage in passages]), vectors)

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        if not queries:
            return []
        vectors = self._encoder.query_vectors(queries, self.context.reporter)
        return self._index.search(vectors, k)

    def save(self, folder: Path) -> None:
        self._encoder.save(folder)
        self._index.save(folder / INDEX_FOLDER)

    def load(self, folder: Path) -> None:
        self._encoder = DualEncoder.load(folder, self.settings.encoder, self.settings.passages.tokens, self.context)
        self._index = self._new_index()
        self._index.load(folder / INDEX_FOLDER)
