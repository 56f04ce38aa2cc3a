"""A BERT-like encoder over short texts: for embedding them, or for classifying them."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch

from harness.arrays import Ragged
from harness.neural.codec import Codec
from harness.neural.devices import mixed_precision
from harness.neural.forward import padded
from harness.neural.pretrained import Pretrained

Pooling = Literal["cls", "mean"]

_TEXTS_AT_ONCE = 128


class TextEncoder:
    def __init__(self, pretrained: Pretrained, max_tokens: int) -> None:
        self.pretrained = pretrained
        self._codec = Codec(pretrained.tokenizer, max_tokens)

    def tokens(self, texts: Sequence[str]) -> Ragged:
        return Ragged.of(self._codec.inputs(texts).tokens)

    def run(self, rows: Ragged) -> tuple[Any, torch.Tensor]:
        """The model's output, and the mask of the real tokens."""
        model = self.pretrained.model
        tokens, mask = padded(rows, self.pretrained.tokenizer.pad_token_id, model.device)
        return model(input_ids=tokens, attention_mask=mask), mask

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str], read: Pooling | Literal["logits"]) -> np.ndarray:
        """One row for each of at least one text."""
        rows = self.tokens(texts)
        order, parts = np.argsort(rows.lengths, kind="stable"), []
        for first in range(0, len(order), _TEXTS_AT_ONCE):
            with mixed_precision(self.pretrained.model.device):
                output, mask = self.run(rows.take(order[first : first + _TEXTS_AT_ONCE]))
            if read == "mean":
                parts.append((output.last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
            else:
                parts.append(output.logits if read == "logits" else output.last_hidden_state[:, 0].clone())
        return torch.cat(parts).float().cpu().numpy()[np.argsort(order)]
