"""A BERT-like encoder of short texts, for embedding or classifying them. It runs through transformers' own code."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch

from harness._support.arrays import Ragged
from harness._support.probing import all_rows
from harness.neural.devices import mixed_precision
from harness.neural.fast.forward import padded
from harness.neural.pretrained import Pretrained
from harness.neural.tokenising import InputTokeniser

Pooling = Literal["cls", "mean"]

_TEXTS_AT_ONCE = 64


def pooled(states: torch.Tensor, mask: torch.Tensor, pooling: Pooling) -> torch.Tensor:
    """One vector for each text: its first token's state, or the mean over its real tokens."""
    if pooling == "cls":
        return states[:, 0].clone()  # a view would keep all the states alive
    return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


@torch.inference_mode()
def in_batches(
    compute: Callable[[Ragged], torch.Tensor], rows: Ragged, device: torch.device, *, precise: bool = False
) -> np.ndarray:
    """Apply `compute` to one or more rows, in batches of similar length, and in mixed precision unless `precise`."""
    with mixed_precision(device, not precise):
        return all_rows(lambda chosen: _by_length(compute, rows.take(chosen)), len(rows))


def _by_length(compute: Callable[[Ragged], torch.Tensor], rows: Ragged) -> np.ndarray:
    order = np.argsort(rows.lengths, kind="stable")
    batches = np.split(order, range(_TEXTS_AT_ONCE, len(order), _TEXTS_AT_ONCE))
    outputs = [compute(rows.take(batch)) for batch in batches]
    sorted_outputs = torch.cat(outputs).float().cpu().numpy()
    return sorted_outputs[np.argsort(order)]


class TextEncoder:
    """A pretrained encoder with its tokenizer. It reads the first `max_tokens` tokens of a text."""

    def __init__(self, pretrained: Pretrained, max_tokens: int) -> None:
        self.pretrained = pretrained
        self._tokeniser = InputTokeniser(pretrained.tokenizer, max_tokens)

    def tokens(self, texts: Sequence[str]) -> Ragged:
        return Ragged.of(self._tokeniser.inputs(texts).tokens)

    def run(self, rows: Ragged) -> tuple[Any, torch.Tensor]:
        """The model's output for rows of tokens, and their attention mask."""
        model = self.pretrained.model
        tokens, mask = padded(rows, self.pretrained.tokenizer.pad_token_id, model.device)
        return model(input_ids=tokens, attention_mask=mask), mask

    def vectors(self, texts: Sequence[str], read: Pooling | Literal["logits"]) -> np.ndarray:
        """A row for each of one or more texts: its pooled states, or a classifier's logits."""

        def compute(rows: Ragged) -> torch.Tensor:
            output, mask = self.run(rows)
            if read == "logits":
                return output.logits
            return pooled(output.last_hidden_state, mask, read)

        return in_batches(compute, self.tokens(texts), self.pretrained.model.device, precise=True)
