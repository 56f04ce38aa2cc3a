"""MURR (Yang et al. 2025): model updating with regularised replay. It is built from the paper's abstract.

The encoder goes on training, but old pages are never embedded again. Replayed pairs keep new queries able to find
the old vectors, and a penalty keeps the vectors of replayed passages where the index has them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, field_validator
from torch import Tensor

from baselines.dense.dpr import DPR
from baselines.dense.encoders import Penalty
from baselines.dense.faiss_index import IndexSettings
from baselines.dense.index import ExactIndex, carry_over
from baselines.dense.pairs import DensePair, labelled_dense_pairs
from baselines.dense.passages import passages_of
from baselines.dense.replay import ReplayMemory
from baselines.dense.retriever import DenseRetriever, DenseSettings
from harness.documents import LabelledQuery, Query
from harness.neural.training.budget import LAPTOP_BUDGET, estimated_total, filling_factor, session_budget
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING, TrainingPhase
from harness.neural.training.sampling import page_samplers
from harness.retriever import Labels, Recipe, Session
from harness.settings import Scope
from harness.spaces import Choice, Range
from harness.text import sentences


class MURRSettings(DenseSettings):
    """DPR's settings for the base session, and MURR's own for the later ones."""

    pseudo_queries: Annotated[float, Scope.LATER] = Field(3, ge=0, description="Sentences per new page")
    replay: Annotated[float, Scope.LATER] = Field(1, ge=0, description="Old pairs replayed for each of a session's own")
    penalty: Annotated[float, Scope.LATER] = Field(
        1, ge=0, description="The weight of a replayed passage's squared distance from its stored vector"
    )
    reindex: Annotated[bool, Scope.LATER] = Field(False, description="Embed all pages again after each session")

    @field_validator("index")
    @classmethod
    def _is_exact(cls, index: IndexSettings) -> IndexSettings:
        if index.faiss:
            raise ValueError("murr reads the stored vectors, which FAISS may not keep; leave out index.faiss")
        return index

    def unused(self) -> set[str]:
        return (super().unused() | {"keep_pretraining"}) - {"update"}


def drift_penalty(stored: Mapping[int, np.ndarray], weight: float) -> Penalty:
    """`weight` times the mean squared distance of a batch's passages from their `stored` vectors, if they have any."""

    def penalty(passages: Sequence[tuple[int, int]], vectors: Tensor) -> Tensor:
        stored_vectors = {row: stored[page][part] for row, (page, part) in enumerate(passages) if page in stored}
        if not stored_vectors:
            return vectors.new_zeros(())
        anchors = torch.as_tensor(np.stack([*stored_vectors.values()]), device=vectors.device)
        return weight * (vectors[list(stored_vectors)] - anchors).square().sum(1).mean()

    return penalty


class MURR(DenseRetriever):
    """MURR: a dual encoder that goes on training with regularised replay, and never embeds old pages again."""

    display_name = "MURR"
    table_order = 35
    ablation_names: ClassVar = {
        "no_replay": "MURR −Replay",
        "no_penalty": "MURR −Penalty",
        "reindex": "MURR +Reindexing",
    }

    settings_type = MURRSettings
    recipe = Recipe("murr", 1)
    follows_changes = True
    learns_later_labels = True
    defaults = DPR.defaults
    profiles: ClassVar = {
        "smoke": {**DPR.profiles["smoke"], "update": {**SMOKE_TRAINING, "max_steps": 2}},
        "laptop": {
            **DPR.profiles["laptop"],
            "hard_negatives": 0,
            "update": {**UNREGULARISED_TRAINING, "learning_rate": 2e-5, "budget": LAPTOP_BUDGET},
        },
        "paper": {
            **DPR.profiles["paper"],
            "update": {"learning_rate": 1e-5, "batch_tokens": 40_000, "max_steps": 30_000, "spread": True},
            "penalty": 0.01,  # BERT's vectors are far longer than 1
        },
    }
    ablations: ClassVar = {
        "no_replay": {"replay": 0, "penalty": 0},
        "no_penalty": {"penalty": 0},
        "reindex": {"reindex": True},
    }
    space: ClassVar = {
        "update.learning_rate": Range(2e-6, 1e-4, log=True),
        "penalty": Range(0.01, 100.0, log=True),
        "replay": Choice(0.25, 1, 4),
    }
    citation = """
        @inproceedings{yang2025murr,
          title = {{MURR}: Model Updating with Regularized Replay for Searching a Document Stream},
          author = {Yang, Eugene and Tonellotto, Nicola and Lawrie, Dawn and MacAvaney, Sean and Mayfield, James and
            Oard, Douglas W. and Miller, Scott},
          booktitle = {European Conference on Information Retrieval},
          year = {2025},
        }
    """

    settings: MURRSettings
    _index: ExactIndex

    def learn_base(self, session: Session, labels: Labels) -> None:
        super().learn_base(session, labels)
        self._memory = ReplayMemory()
        self._memory.add(self._labelled_pairs(session, labels.train), session)

    def learn(self, session: Session) -> None:
        carry_over(self._index, session)
        self._memory.follow(session)
        labelled = self._labelled_pairs(session, session.train_queries)
        if session.new or labelled:
            self._update(session, labelled)
        if self.settings.reindex:
            self._index = ExactIndex()
        self._embed(session, session.corpus.current_numbers() if self.settings.reindex else session.new)

    def _update(self, session: Session, labelled: list[DensePair]) -> None:
        """Train on the session's own pairs and on replayed ones, and remember the former."""
        settings = self.settings
        tokens = session_budget(settings.update.budget, session.corpus, session.new)
        per_page = settings.pseudo_queries * filling_factor(
            tokens, settings.update.epochs, lambda: self._drawn(session)
        )
        own = [*labelled, *self._pseudo_pairs(session, session.new, per_page)]
        replayed = self._memory.sample(round(settings.replay * len(own)), session, settings.passages)
        self.context.reporter.measure("replayed_pairs", len(replayed))
        if tokens is not None:  # labels come on top of the budget, and so does their share of the replay
            tokens += settings.update.epochs * self._with_replay(self._encoder.count_tokens(labelled))

        stored = self._index.vectors_of({pair.positive.page for pair in replayed})
        penalty = drift_penalty(stored, settings.penalty) if settings.penalty else None
        phase = TrainingPhase.within(session, "update", self.context)
        self._encoder.fit([*own, *replayed], settings.update.with_budget(tokens), phase, penalty)
        self._memory.add(own, session)

    def _drawn(self, session: Session) -> float:
        """The tokens of a session's pairs, if there were no budget."""

        def count_tokens(pages: Sequence[int]) -> int:
            return self._encoder.count_tokens(self._pseudo_pairs(session, pages, self.settings.pseudo_queries))

        return self._with_replay(estimated_total(count_tokens, session.new))

    def _with_replay(self, tokens: float) -> float:
        return tokens * (1 + self.settings.replay)

    def _labelled_pairs(self, session: Session, queries: Sequence[LabelledQuery]) -> list[DensePair]:
        return list(labelled_dense_pairs(queries, session.corpus, self.settings.passages, negatives=0))

    def _pseudo_pairs(self, session: Session, pages: Iterable[int], per_page: float) -> Iterator[DensePair]:
        """Sentences of each page, each with one of its indexed passages: if possible, one that lacks the sentence."""
        for sampler in page_samplers(session.corpus, pages, session.seed_for("pairs")):
            passages = passages_of(sampler.page, self.settings.passages)
            for sentence in sampler.sample(sentences(sampler.page), per_page):
                others = [passage for passage in passages if sentence not in passage.text]
                yield DensePair(Query(sentence), sampler.random.choice(others or passages), (sampler.page.number,))

    def save(self, folder: Path) -> None:
        super().save(folder)
        self._memory.save(folder)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self._memory = ReplayMemory.load(folder)
