"""Stand-ins for `StepDecoder` and `OutputHead` that compute through transformers' own forward pass."""

from typing import Any

import torch
from torch import Tensor

from harness._support.arrays import Ragged
from harness.neural.devices import sent_to
from harness.neural.fast.forward import padded


class TransformersDecoder:
    """Decodes a batch of queries step by step, with transformers' cache. That holds a query's keys once per beam."""

    def __init__(self, model: Any, batch: Ragged) -> None:
        self._model = model
        tokens, self._mask = padded(batch, model.config.pad_token_id, model.device)
        self._states = model.get_encoder()(input_ids=tokens, attention_mask=self._mask).last_hidden_state
        self._cache: Any = None
        self._steps = 0

    def step(self, tokens: Tensor, parents: Tensor, queries: Tensor, slots: Tensor) -> Tensor:
        """The next logits of each beam. The arguments are those of `StepDecoder.step`."""
        tokens, parents, queries = sent_to(self._model.device, torch.stack([tokens, parents, queries]))
        if self._cache is not None:
            self._cache.reorder_cache(parents)
        output = self._model(
            encoder_outputs=(self._states[queries],),
            attention_mask=self._mask[queries],
            decoder_input_ids=tokens[:, None],
            cache=self._cache,
            use_cache=True,
        )
        self._cache = output.cache
        self._steps += 1
        if self._cache.get_seq_length() != self._steps:  # transformers ignores arguments that it does not know
            raise RuntimeError("transformers did not use the decoder's cache. Its interface may have changed.")
        return output.logits[:, -1].float()


class SoftmaxHead:
    """The softmax over a `TransformersDecoder`'s logits. Given a `vocabulary`, it normalises over those tokens."""

    def __init__(self, vocabulary: Tensor | None = None) -> None:
        self._vocabulary = vocabulary

    def log_probabilities(self, logits: Tensor, tokens: Tensor) -> Tensor:
        """For each row of logits, the log-probabilities of its row of `tokens`."""
        normalised_over = logits if self._vocabulary is None else logits[:, self._vocabulary]
        return logits.gather(1, tokens) - normalised_over.logsumexp(1, keepdim=True)
