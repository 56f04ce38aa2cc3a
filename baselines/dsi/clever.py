"""CLEVER (Chen et al. 2023): generative retrieval whose docids grow by incremental product quantisation.

A later session rehearses a memory bank of old pages whose codes are near the new ones, and generated queries, under
elastic weight consolidation (EWC). An edited page keeps its docid, and that of a removed one is never issued again.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from torch import Tensor

from baselines.dsi.indexing_accuracy import old_pages
from baselines.dsi.memory_bank import memory_bank, sorted_memory_bank
from baselines.dsi.model import START, DocidModel
from baselines.dsi.owners import DocidOwners
from baselines.dsi.page_encoder import CodeSettings, PageEncoder
from baselines.dsi.quantiser import Quantiser, code_tokens
from baselines.dsi.regularisers import elastic_consolidation, fisher_information
from baselines.dsi.settings import LAPTOP, SMOKE, DocidSettings
from baselines.dsi.training_data import TrainingData, fit_query_generator, taught_pages
from harness._support.arrays import Ragged, offsets_of
from harness.documents import Query
from harness.neural.fast.forward import sequence_loss
from harness.neural.generative.docids import Docids, SpecialTokens
from harness.neural.generative.query_generator import QueryGenerator
from harness.neural.generative.search import EncoderCache, Searcher, SearchSettings
from harness.neural.generative.trie import Trie
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING, GradientRule, TrainingPhase
from harness.neural.weights import trainable_weights
from harness.retriever import Context, ContinualRetriever, Labels, Outline, Ranking, Recipe, Session
from harness.settings import OPT_IN, Scope, Settings
from harness.spaces import Choice, Range

SPECIAL_TOKENS = SpecialTokens(START, separator=1, end=2)

_MANY_COLLISIONS_PERCENT = 10
_BEAMS = 10


class MemorySettings(Settings):
    """How a later session guards against forgetting."""

    old_pages: int = Field(5, ge=0, description="The memory bank takes this many of each new page's nearest")
    neighbours: Annotated[int | None, OPT_IN] = Field(
        None, ge=2, description="Old pages that a new one meets in each sorted order of codes; null meets all"
    )
    new_copies: Annotated[int, OPT_IN] = Field(1, ge=1, description="Copies of a new page's indexing example")
    queries: int = Field(3, ge=0, description="Generated queries per page")
    ewc: float = Field(0.5, ge=0, description="EWC's λ; 0 trains without it")
    fisher_pages: int = Field(1024, ge=1, description="Old pages from which EWC's F is estimated")

    def unused(self) -> set[str]:
        return set() if self.ewc else {"fisher_pages"}


class CLEVERSettings(DocidSettings):
    """The settings of CLEVER."""

    codes: CodeSettings = CodeSettings()
    memory: Annotated[MemorySettings, Scope.LATER] = MemorySettings()
    beams: Annotated[int, Scope.SEARCH] = Field(
        _BEAMS, ge=1, description="Raised to the search depth if that is larger"
    )


def docids_of(codes: np.ndarray, in_use: np.ndarray | None = None) -> Docids:
    """Each row's docid: a token for each position of its code. The n-th row to repeat a code adds the n-th suffix.

    The trie holds the rows that are `in_use`, by default all.
    """
    positions = list(range(codes.shape[1]))
    repeats = pd.DataFrame(codes).groupby(positions).cumcount().to_numpy()  # earlier rows with the same code
    suffixed_codes = np.column_stack([codes, repeats - 1])
    first_code_token = SPECIAL_TOKENS.end + 1
    tokens = first_code_token + code_tokens(suffixed_codes)
    is_used = np.column_stack([np.ones(codes.shape, bool), repeats > 0])
    paths = Ragged(tokens[is_used].astype(np.int32), offsets_of(is_used.sum(1)))
    return Docids(paths, Trie.build(paths, in_use))


class CLEVER(ContinualRetriever):
    """CLEVER: incrementally quantised docids, a memory bank, generated queries and EWC."""

    display_name = "CLEVER"
    table_order = 80

    settings_type = CLEVERSettings
    recipe = Recipe("clever", 1)
    follows_changes = True
    learns_later_labels = True
    profiles: ClassVar = {
        "smoke": {
            **SMOKE,
            "codes": {
                "encoder": {"model": "random:bert", "dimensions": 8},
                "page_tokens": 48,
                "positions": 2,
                "centroids": 4,
                "rounds": 1,
                "spans": 1,
                "training": {**SMOKE_TRAINING, "max_steps": 2},
            },
            "memory.fisher_pages": 2,
        },
        "laptop": {
            **LAPTOP,
            "codes": {
                "encoder": {"model": "google/bert_uncased_L-2_H-128_A-2", "dimensions": 64},
                "page_tokens": 128,
                "positions": 2,
                "max_collisions": 0.05,
                "centroids": 64,
                "rounds": 2,
                "spans": 2,
                "training": {**UNREGULARISED_TRAINING, "learning_rate": 5e-4, "batch_tokens": 16_384, "min_steps": 10},
            },
            "training": {
                **UNREGULARISED_TRAINING,
                "learning_rate": 7e-4,
                "batch_tokens": 1024,
                "epochs": 5,
                "min_steps": 120,
            },
            "update": {
                **UNREGULARISED_TRAINING,
                "learning_rate": 5e-4,
                "batch_tokens": 1024,
                "min_steps": 20,
            },
            "memory": {"old_pages": 3, "queries": 1, "new_copies": 10, "fisher_pages": 32, "neighbours": 16},
        },
        "paper": {"memory.neighbours": 16},
    }
    ablations: ClassVar = {"no_replay": {"memory.old_pages": 0}, "no_ewc": {"memory.ewc": 0}}
    space: ClassVar = {
        "update.learning_rate": Range(1e-5, 1e-3, log=True),
        "memory.ewc": Range(0.05, 500.0, log=True),
        "memory.old_pages": Choice(1, 2, 5),
    }
    citation = """
        @inproceedings{chen2023clever,
          title = {Continual Learning for Generative Retrieval over Dynamic Corpora},
          author = {Chen, Jiangui and Zhang, Ruqing and Guo, Jiafeng and de Rijke, Maarten and Chen, Wei and
            Fan, Yixing and Cheng, Xueqi},
          booktitle = {Proceedings of the 32nd ACM International Conference on Information and Knowledge Management},
          pages = {306--315},
          year = {2023},
          doi = {10.1145/3583780.3614821},
        }
    """

    settings: CLEVERSettings

    @classmethod
    def check(cls, settings: CLEVERSettings, outline: Outline, context: Context) -> None:
        outline.require_training_queries("clever")

    def learn_base(self, session: Session, labels: Labels) -> None:
        settings = self.settings
        self._model = DocidModel.start(settings.backbone, self.context, session.seed_for("weights"))
        self._encoder, self._quantiser = PageEncoder.fit(session, settings.codes, self.context)
        self._generator = fit_query_generator(self._model, session, labels, settings, self.context)
        self._owners = DocidOwners.in_order(len(session.corpus))
        self._assign_docids(session)

        data = self._training_data(session)
        examples = data.base(labels.train, settings.indexing_ratio)
        phase = TrainingPhase.within(session, "indexing", self.context)
        self._model.fit(examples, settings.training, phase)
        data.log_indexing_accuracy(self._rank)

    def learn(self, session: Session) -> None:
        self._update_codes(session)
        self._assign_docids(session)

        data = self._training_data(session)
        if taught := taught_pages(session):
            self._train(session, data, taught)
        data.log_indexing_accuracy(self._rank)

    def _train(self, session: Session, data: TrainingData, taught: list[int]) -> None:
        """Train on a later session's examples, and rehearse the old pages whose codes are near the `taught` pages'."""
        memory = self.settings.memory
        old = old_pages(session)
        random = np.random.default_rng(session.seed_for("memory"))
        fisher_sample = random.choice(old, min(len(old), memory.fisher_pages), replace=False)
        codes = self._quantiser.codes[[self._owners.docid(page) for page in (*old, *taught)]]
        if memory.neighbours:
            rows = sorted_memory_bank(codes, len(old), memory.old_pages, memory.neighbours, random)
        else:
            rows = memory_bank(codes, len(old), memory.old_pages, random)
        bank = [old[row] for row in rows]

        examples = data.later(bank, self._generator, copies=1, queries=memory.queries, new_copies=memory.new_copies)
        ewc = partial(self._ewc, data, sorted(fisher_sample.tolist())) if memory.ewc else None
        phase = TrainingPhase.within(session, "update", self.context)
        self._model.fit(examples, data.within_budget(self.settings.update), phase, ewc)

    def _update_codes(self, session: Session) -> None:
        """Take retired pages out of the clusters, and quantise the added ones."""
        changes = self._owners.follow(session)
        self._quantiser.remove(changes.removed)
        if not session.new:
            return
        vectors = self._encoder.vectors(session.corpus, session.new)
        self._quantiser.replace({docid: vectors[session.new.index(page)] for docid, page in changes.edited.items()})
        added_vectors = vectors[np.isin(session.new, changes.added)]
        self._quantiser.append(added_vectors, np.random.default_rng(session.seed_for("quantisation")))

    def _assign_docids(self, session: Session) -> None:
        """Turn the codes into docids, and give the decoder a row for each token that is new."""
        in_use = self._owners.in_use
        self._docids = docids_of(self._quantiser.codes, in_use)
        vocabulary_size = int(self._docids.paths.values.max()) + 1
        self._model.grow(reads=vocabulary_size, writes=vocabulary_size, seed=session.seed_for("rows"))

        self._report_codes(session)

    def _report_codes(self, session: Session) -> None:
        """A page whose code collides with an earlier one's is told from it only by a suffix that means nothing."""
        reporter = self.context.reporter
        subspaces = self._quantiser.subspaces
        has_suffix = self._docids.paths.lengths > len(subspaces)
        reporter.measure("code_length", len(subspaces))
        reporter.measure("centroids", sum(len(subspace.centroids) for subspace in subspaces))
        reporter.measure("suffixed_docids", int(has_suffix[self._owners.in_use].sum()))
        if not session.new:
            return
        collisions = 100 * has_suffix[[self._owners.docid(page) for page in session.new]].mean()
        reporter.measure("code_collisions", collisions)
        if collisions > _MANY_COLLISIONS_PERCENT:
            reporter.notice(
                f"Over {_MANY_COLLISIONS_PERCENT}% of a session's own pages have the code of an earlier page, so the "
                "scores understate the method. Raise codes.positions or codes.centroids."
            )

    def _training_data(self, session: Session) -> TrainingData:
        def docid(page: int) -> Sequence[int]:
            return self._docids.target([self._owners.docid(page)], SPECIAL_TOKENS)

        return TrainingData(session, self._model, docid, self.context.reporter)

    def _ewc(self, data: TrainingData, pages: list[int], model: Any) -> GradientRule:
        """EWC around the model's present weights, with the Fisher information of indexing these old `pages`."""

        def losses() -> Iterator[Tensor]:
            for examples in data.indexing(pages):
                for row in range(len(examples)):
                    example = examples.take(np.array([row]))
                    yield sequence_loss(model, example.sources, example.targets)

        weights = trainable_weights(model)
        fisher = fisher_information(weights, losses())
        return elastic_consolidation(weights, fisher, self.settings.memory.ewc)

    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        inputs = self._model.input_tokeniser.queries(queries, self.context.reporter)
        return self._rank(inputs, k, self.settings.beams)

    def _rank(self, inputs: Ragged, k: int, beams: int = _BEAMS) -> Sequence[Ranking]:
        """Indexing accuracy is stored with the training, so it must not depend on the setting `beams`."""
        settings = SearchSettings(beams=beams)
        searcher = Searcher(self._model.assembled(), SPECIAL_TOKENS, settings, EncoderCache(0))
        return [self._owners.ranked_pages(docids) for docids in searcher.search(inputs, self._docids.trie, k)]

    def save(self, folder: Path) -> None:
        self._model.save(folder)
        self._generator.save(folder / "generator")
        self._encoder.save(folder / "encoder")
        self._quantiser.save(folder / "quantiser")
        self._owners.save(folder)

    def load(self, folder: Path) -> None:
        self._model = DocidModel.load(folder, self.settings.backbone, self.context)
        self._generator = QueryGenerator.load(folder / "generator", self.settings.generator, self.context)
        self._encoder = PageEncoder.load(folder / "encoder", self.settings.codes, self.context)
        self._quantiser = Quantiser.load(folder / "quantiser")
        self._owners = DocidOwners.load(folder, len(self._quantiser.codes))
        self._docids = docids_of(self._quantiser.codes, self._owners.in_use)
