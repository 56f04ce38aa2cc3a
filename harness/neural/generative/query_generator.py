"""A model that writes a query for a page. It is trained on the base session's labelled queries, and then frozen."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import torch
from pydantic import Field

from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness.documents import Corpus, Page
from harness.neural.batching import map_in_length_batches
from harness.neural.fast.guard import Implementation, guard_seq2seq
from harness.neural.fast.network import network_of
from harness.neural.generative.backbone import PAIRS_AT_ONCE, likelihood
from harness.neural.generative.backbone_settings import Seq2SeqSettings
from harness.neural.generative.stepping import Stepper
from harness.neural.pretrained import Pretrained
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.examples import Examples
from harness.neural.training.loop import TrainingPhase, TrainingSettings, train
from harness.neural.training.pairs import Pair
from harness.neural.weights import trainable_copy
from harness.retriever import Context
from harness.settings import Settings

_BATCH_TOKENS = 20480
_TRANSFORMERS_FILE = "use_transformers"  # empty, and saved only under `backbone.implementation=transformers`


class GeneratorSettings(Settings):
    """How the query generator is trained, and how it samples."""

    page_tokens: int = Field(256, ge=8, description="How much of a page it reads")
    query_tokens: int = Field(64, ge=4, description="The longest query that it writes")
    top_k: int = Field(10, ge=1, description="Each token is drawn from this many of the likeliest")
    training: TrainingSettings = TrainingSettings()


class QueryGenerator:
    """Samples queries for pages. They stay tokens, for a model with the same tokenizer, unless `texts` is used."""

    def __init__(
        self, pretrained: Pretrained, settings: GeneratorSettings, implementation: Implementation = "auto"
    ) -> None:
        self._pretrained = pretrained
        self._settings = settings
        self._implementation = implementation
        self._page_tokeniser = InputTokeniser(pretrained.tokenizer, settings.page_tokens)

    @classmethod
    def fit(
        cls,
        start: Pretrained,
        pairs: Iterable[Pair],
        corpus: Corpus,
        backbone: Seq2SeqSettings,
        settings: GeneratorSettings,
        phase: TrainingPhase,
    ) -> Self:
        """Train a copy of `start` to write each pair's text from the opening of its page."""
        guard_seq2seq(start.model, backbone.implementation, phase.context.reporter)
        model = trainable_copy(start.model, backbone.train_embeddings)
        generator = cls(Pretrained(model, start.tokenizer), settings, backbone.implementation)
        query_tokeniser = InputTokeniser(start.tokenizer, settings.query_tokens, short_markers=backbone.short_markers)

        def tokenised(chunk: list[Pair]) -> Examples:
            queries = query_tokeniser.pairs(chunk)
            pages = generator._page_tokeniser.openings(corpus[pair.pages[0]] for pair in chunk)
            return Examples(pages, Ragged.of(queries.tokens))

        examples = phase.spool(map(tokenised, chunks(pairs, PAIRS_AT_ONCE)))
        train(model, likelihood(model, settings.training), examples, settings.training, phase)
        model.requires_grad_(False)
        return generator

    @classmethod
    def load(cls, folder: Path, settings: GeneratorSettings, context: Context) -> Self:
        pretrained = Pretrained.load(folder, "AutoModelForSeq2SeqLM", context)
        implementation: Implementation = "transformers" if (folder / _TRANSFORMERS_FILE).exists() else "auto"
        guard_seq2seq(pretrained.model, implementation, context.reporter)
        return cls(pretrained, settings, implementation)

    def save(self, folder: Path) -> None:
        self._pretrained.save(folder)
        if self._implementation == "transformers":
            (folder / _TRANSFORMERS_FILE).touch()

    @torch.inference_mode()
    def sample(self, pages: Iterable[Page], seed: int) -> list[list[int]]:
        """The tokens of one query for each page."""
        inputs = self._page_tokeniser.openings(pages)
        network = network_of(self._pretrained.model, searching=True)
        random = torch.Generator().manual_seed(seed)

        def sample_batch(batch: Ragged) -> list[list[int]]:
            stepper = Stepper(network, batch, self._settings.query_tokens)
            return self._decode(stepper, len(batch), random)

        return map_in_length_batches(sample_batch, inputs, 1, _BATCH_TOKENS)

    def texts(self, pages: Iterable[Page], seed: int) -> list[str]:
        """As `sample`, for a model with another tokenizer."""
        return self._pretrained.tokenizer.batch_decode(self.sample(pages, seed), skip_special_tokens=True)

    def _decode(self, stepper: Stepper, count: int, random: torch.Generator) -> list[list[int]]:
        end = self._pretrained.tokenizer.eos_token_id
        queries: list[list[int]] = [[] for _ in range(count)]
        unfinished = torch.arange(count)
        parents = unfinished
        tokens = torch.full_like(unfinished, self._pretrained.model.config.decoder_start_token_id)
        for _ in range(self._settings.query_tokens - 1):
            scores = stepper.step(tokens, parents, unfinished, torch.zeros_like(unfinished))
            tokens = self._draw_from_top_k(scores, random)
            parents = (tokens != end).nonzero()[:, 0]
            unfinished = unfinished[parents]
            tokens = tokens[parents]
            if not len(unfinished):
                break
            for row, token in zip(unfinished.tolist(), tokens.tolist(), strict=True):
                queries[row].append(token)
        return [[*query, end] for query in queries]

    def _draw_from_top_k(self, scores: torch.Tensor, random: torch.Generator) -> torch.Tensor:
        """A token for each row, drawn on the CPU so that a seed means the same on every device."""
        best = scores.topk(min(self._settings.top_k, scores.shape[1]))
        choices = torch.multinomial(best.values.cpu().softmax(1), 1, generator=random)
        return best.indices.cpu().gather(1, choices)[:, 0]
