"""CLEVER's page encoder, tanh(W·[CLS]), which is trained on the base corpus in alternation with k-means."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from baselines.dense.towers import Tower, TowerSettings
from baselines.dsi.quantiser import Quantiser, repeated_share
from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness.documents import Corpus, Page
from harness.neural.pretrained import require_positions
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.examples import Examples, pack_fields, unpack_fields
from harness.neural.training.loop import Loss, TrainingPhase, TrainingSettings, train
from harness.neural.training.parallel import forward_in_parallel, infer_in_parallel
from harness.neural.training.sampling import PageSampler, page_samplers
from harness.neural.weights import unfrozen
from harness.retriever import Context, Session
from harness.settings import OPT_IN, Settings
from harness.text import opening

_SPAN_WORDS = ((4, 16), (16, 64), (64, 128))  # the least and most words of a short, a medium and a long span
_TEMPERATURE = 0.1
_PAGES_PER_EMBEDDING_CHUNK = 4096
_PAGES_PER_EXAMPLE_CHUNK = 256


class CodeSettings(Settings):
    """How pages are embedded and product-quantised into the codes that are their docids."""

    encoder: TowerSettings = TowerSettings(dimensions=768)
    page_tokens: int = Field(512, ge=8, description="How much of a page the encoder reads")
    positions: int = Field(8, ge=1, description="M: the sub-vectors, and so the length of a code")
    max_collisions: Annotated[float | None, OPT_IN] = Field(
        None, ge=0, le=1, description="M is doubled while a larger share of D0 repeats a code; null keeps M"
    )
    centroids: int = Field(256, ge=1, description="K: centroids per position, at the start")
    rounds: int = Field(6, ge=0, description="Turns of k-means and training; 0 leaves the encoder as it is")
    spans: int = Field(5, ge=1, description="Spans per page, of each of the three lengths")
    training: TrainingSettings = TrainingSettings(batch_tokens=32_768, clip_norm=1)

    def unused(self) -> set[str]:
        return {"training.label_smoothing"} if self.rounds else {"spans", "training"}


def span_contrast(pages: Tensor, spans: Tensor) -> Tensor:
    """The contrastive loss of each page's own spans against all spans of the batch.

    Every page has the same number of rows in `spans`, in the order of `pages`.
    """
    cosines = functional.normalize(pages, dim=1) @ functional.normalize(spans, dim=1).T
    log_probabilities = (cosines.float() / _TEMPERATURE).log_softmax(1)
    by_source_page = log_probabilities.view(len(pages), len(pages), -1)
    return -by_source_page.diagonal().mean()


class PageEncoder:
    """Embeds the start of a page as the vector that is quantised into its code."""

    def __init__(self, tower: Tower, settings: CodeSettings, context: Context) -> None:
        require_positions(tower.body, settings.page_tokens, "codes.page_tokens")
        self._tower = tower
        self._settings = settings
        self._context = context
        self._tokeniser = InputTokeniser(tower.tokenizer, settings.page_tokens)

    @classmethod
    def fit(cls, session: Session, settings: CodeSettings, context: Context) -> tuple[Self, Quantiser]:
        """Cluster the pages and train the encoder in turns. Return it with the quantiser of its final vectors."""
        tower = Tower.start(settings.encoder, context, session.seed_for("encoder"))
        encoder = cls(tower, settings, context)
        for round_number in range(settings.rounds):
            quantiser = encoder._fit_quantiser(session, round_number)
            phase = TrainingPhase.within(session, f"encoder_{round_number}", context)
            encoder._train(session, quantiser, phase)
        return encoder, encoder._fit_quantiser(session, settings.rounds)

    @classmethod
    def load(cls, folder: Path, settings: CodeSettings, context: Context) -> Self:
        return cls(Tower.load(folder, settings.encoder, context), settings, context)

    def save(self, folder: Path) -> None:
        self._tower.save(folder)

    def _opening(self, page: Page) -> str:
        return opening(page, self._settings.page_tokens)

    def vectors(self, corpus: Corpus, numbers: range) -> np.ndarray:
        """A vector for each of the numbered pages."""
        tracked = self._context.reporter.track(numbers, "Embedding pages")
        outputs = [self._tower_outputs(corpus, chunk) for chunk in chunks(tracked, _PAGES_PER_EMBEDDING_CHUNK)]
        return np.tanh(np.concatenate(outputs))

    def _tower_outputs(self, corpus: Corpus, pages: list[int]) -> np.ndarray:
        tokens = self._tokeniser.openings(corpus[page] for page in pages)

        def vectors(rows: np.ndarray) -> np.ndarray:
            return self._tower.vectors(tokens.take(rows), precise=True)  # rounding must not choose a docid

        return infer_in_parallel(vectors, len(pages), self._context.team)

    def _fit_quantiser(self, session: Session, round_number: int) -> Quantiser:
        """With the shortest code that tells the pages apart, if `max_collisions` is set."""
        settings = self._settings
        vectors = self.vectors(session.corpus, session.new)
        random = np.random.default_rng(session.seed_for("k-means", round_number))
        quantiser = Quantiser.fit(vectors, settings.positions, settings.centroids, random)
        if settings.max_collisions is None:
            return quantiser
        allowed = settings.max_collisions + repeated_share(vectors)  # no code can tell copies of a page apart
        while repeated_share(quantiser.codes) > allowed and 2 * len(quantiser.subspaces) <= vectors.shape[1]:
            quantiser = Quantiser.fit(vectors, 2 * len(quantiser.subspaces), settings.centroids, random)
        return quantiser

    def _sample_spans(self, sampler: PageSampler, text: str) -> list[str]:
        spans = []
        for least_words, most_words in _SPAN_WORDS:
            for _ in range(self._settings.spans):
                length = sampler.random.randint(least_words, most_words)
                spans.append(sampler.ngram(text, length))
        return spans

    def _examples(self, session: Session, seed: int) -> Iterator[Examples]:
        """An example for each page. Its source is the page's start, and its target the page's number and spans."""
        for samplers in chunks(page_samplers(session.corpus, session.new, seed), _PAGES_PER_EXAMPLE_CHUNK):
            sources = []
            targets = []
            for sampler in samplers:
                text = self._opening(sampler.page)
                spans = self._sample_spans(sampler, text)
                page_tokens, *span_tokens = self._tokeniser.inputs([text, *spans]).tokens
                sources.append(page_tokens)
                targets.append(pack_fields([sampler.page.number], *span_tokens))
            yield Examples(Ragged.of(sources), Ragged.of(targets))

    def _forward(self, tokens: Ragged) -> Tensor:
        outputs = forward_in_parallel(lambda rows: self._tower(tokens.take(rows)), len(tokens), self._context.team)
        return torch.tanh(outputs)

    def _batch_loss(self, batch: Examples, quantiser: Quantiser) -> Tensor:
        """The contrastive loss, plus the mean squared error between each page's vector and its quantised form."""
        pages = []
        span_tokens = []
        for row in range(len(batch)):
            [page], *spans = unpack_fields(batch.targets[row])
            pages.append(page)
            span_tokens += spans
        page_vectors = self._forward(batch.sources)
        span_vectors = self._forward(Ragged.of(span_tokens))
        quantised = page_vectors.new_tensor(quantiser.quantised(quantiser.codes[pages]))
        return span_contrast(page_vectors, span_vectors) + functional.mse_loss(page_vectors, quantised)

    def _train(self, session: Session, quantiser: Quantiser, phase: TrainingPhase) -> None:
        training = self._settings.training
        examples = phase.spool(self._examples(session, phase.seed))
        objective = Loss(lambda batch: self._batch_loss(batch, quantiser), coupled=True)
        with unfrozen(self._tower, training.dropout):
            train(self._tower, objective, examples, training, phase)
