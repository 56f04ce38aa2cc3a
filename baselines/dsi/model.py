"""The model of DSI++ and CLEVER: BART or T5 whose decoder has a vocabulary of document identifiers (docids)."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from harness._support.arrays import Ragged
from harness.documents import Page
from harness.neural.fast.guard import guard_seq2seq
from harness.neural.generative.backbone import likelihood
from harness.neural.generative.backbone_settings import Seq2SeqSettings
from harness.neural.generative.stepping import require_own_decoder
from harness.neural.pretrained import Pretrained, require_positions
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.examples import Examples
from harness.neural.training.loop import GradientRule, TrainingPhase, TrainingSettings, train
from harness.neural.weights import trainable_copy, trainable_weights, variant
from harness.retriever import Context

START = 0
"""The decoder's first token."""

_EMBEDDINGS_FILE = "docids.safetensors"
_DESCRIPTION = "A model with docids of its own"


class DocidModelSettings(Seq2SeqSettings):
    """The settings of a `DocidModel`."""

    page_tokens: int = Field(32, ge=8, description="An indexing example is this much of a page")
    docid_boost: float = Field(
        30, gt=0, description="The new rows' learning rate, over the model's and in units of its embeddings' size"
    )


def _load_pretrained(name: str | Path, settings: DocidModelSettings, context: Context, seed: int = 0) -> Pretrained:
    pretrained = Pretrained.load(name, "AutoModelForSeq2SeqLM", context, seed)
    require_own_decoder(pretrained.model, _DESCRIPTION)
    guard_seq2seq(pretrained.model, settings.implementation, context.reporter)
    return pretrained


class DocidModel:
    """A sequence-to-sequence model whose decoder's input and output embeddings are its own, and grow with the corpus.

    `pretrained` keeps its vocabulary of text, for the encoder. `reads` holds the embeddings of the tokens that the
    decoder reads, and `writes` those of the tokens that it writes.
    """

    def __init__(self, pretrained: Pretrained, reads: Tensor, writes: Tensor, settings: DocidModelSettings) -> None:
        require_own_decoder(pretrained.model, _DESCRIPTION)
        require_positions(pretrained.model, max(settings.input_tokens, settings.page_tokens), "backbone.input_tokens")
        self.pretrained = pretrained
        self._input_embeddings = reads
        self._output_embeddings = writes
        self._settings = settings
        self.input_tokeniser = InputTokeniser(
            pretrained.tokenizer, settings.input_tokens, short_markers=settings.short_markers
        )
        self._page_tokeniser = InputTokeniser(pretrained.tokenizer, settings.page_tokens)

    @classmethod
    def start(cls, settings: DocidModelSettings, context: Context, seed: int) -> Self:
        """A model whose decoder knows only `START`, with the embedding of the pretrained start token."""
        pretrained = _load_pretrained(settings.model, settings, context, seed)
        embeddings = pretrained.model.get_input_embeddings().weight
        start_token = pretrained.model.config.decoder_start_token_id
        return cls(pretrained, embeddings[[start_token]], embeddings[:0], settings)

    @classmethod
    def load(cls, folder: Path, settings: DocidModelSettings, context: Context) -> Self:
        pretrained = _load_pretrained(folder / "backbone", settings, context)
        stored = load_file(folder / _EMBEDDINGS_FILE)
        input_embeddings = stored["reads"].to(pretrained.model.device, copy=True)
        output_embeddings = stored["writes"].to(pretrained.model.device, copy=True)
        return cls(pretrained, input_embeddings, output_embeddings, settings)

    def save(self, folder: Path) -> None:
        self.pretrained.save(folder / "backbone")
        save_file({"reads": self._input_embeddings, "writes": self._output_embeddings}, folder / _EMBEDDINGS_FILE)

    @property
    def _embedding_scale(self) -> float:
        """The root mean square of the pretrained embeddings. T5's is hundreds of times BART's."""
        embeddings = self.pretrained.model.get_input_embeddings().weight
        return float(embeddings.square().mean().sqrt())

    def grow(self, reads: int, writes: int, seed: int) -> None:
        """Let the decoder read `reads` tokens and write `writes`. A new token has a random embedding and logit 0."""
        width = self._input_embeddings.shape[1]
        random = torch.Generator().manual_seed(seed)
        noise = torch.randn(reads - len(self._input_embeddings), width, generator=random)
        new_inputs = noise.to(self._input_embeddings.device) * self._embedding_scale
        new_outputs = self._output_embeddings.new_zeros(writes - len(self._output_embeddings), width)
        self._input_embeddings = torch.cat([self._input_embeddings, new_inputs])
        self._output_embeddings = torch.cat([self._output_embeddings, new_outputs])

    def keep_outputs(self, tokens: np.ndarray) -> None:
        """Let the decoder write only these tokens, which are then numbered from 0 in the given order."""
        self._output_embeddings = self._output_embeddings[torch.from_numpy(tokens)]

    @property
    def output_count(self) -> int:
        """How many tokens the decoder can write."""
        return len(self._output_embeddings)

    def page_inputs(self, pages: Iterable[Page]) -> Ragged:
        """The encoder's input for each page's indexing example."""
        return self._page_tokeniser.openings(pages)

    def assembled(self, *, trainable: bool = False) -> Any:
        """A transformers model whose decoder has the docids' embeddings. A `trainable` one is a copy."""
        inputs = self._input_embeddings
        outputs = self._output_embeddings
        if trainable:
            model = trainable_copy(self.pretrained.model, self._settings.train_embeddings)
            inputs = inputs.clone()
            outputs = outputs.clone()
        else:
            model = variant(self.pretrained.model)

        # On the meta device, a layer draws no random weights.
        decoder = model.get_decoder()
        decoder.embed_tokens = nn.Embedding(len(inputs), inputs.shape[1], device="meta")
        decoder.embed_tokens.weight = nn.Parameter(inputs, requires_grad=trainable)
        model.lm_head = nn.Linear(outputs.shape[1], len(outputs), bias=False, device="meta")
        model.lm_head.weight = nn.Parameter(outputs, requires_grad=trainable)
        model.final_logits_bias = outputs.new_zeros(1, len(outputs))  # only BART reads it
        model.config.decoder_start_token_id = START
        return model

    def fit(
        self,
        parts: Iterable[Examples],
        settings: TrainingSettings,
        phase: TrainingPhase,
        regulariser: Callable[[Any], GradientRule] | None = None,
    ) -> None:
        """Train on the examples. `regulariser` maps the model, before its first step, to the gradient to follow."""
        model = self.assembled(trainable=True)
        inputs = model.get_decoder().embed_tokens.weight
        outputs = model.lm_head.weight
        weights = trainable_weights(model)
        docid_weights = [name for name, weight in weights.items() if weight is inputs or weight is outputs]

        # The size of Adam's steps does not depend on that of the weights, so the learning rate has to.
        boost = self._settings.docid_boost * self._embedding_scale
        loss = replace(likelihood(model, settings), boosts=dict.fromkeys(docid_weights, boost))
        if regulariser is not None:
            loss = replace(loss, gradient=regulariser(model))
        train(model, loss, phase.spool(parts), settings, phase)

        self._input_embeddings = inputs.detach()
        self._output_embeddings = outputs.detach()
        other_weights = {name: weight for name, weight in weights.items() if name not in docid_weights}
        self.pretrained = replace(self.pretrained, model=variant(self.pretrained.model, other_weights))
