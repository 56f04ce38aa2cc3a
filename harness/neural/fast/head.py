"""The output layer in search: from decoder states to the log-probabilities of the few tokens that the trie allows."""

import torch
from torch import Tensor

from harness.neural.fast.linear import linear, uses_onednn

_CPU_TOKENS_AT_ONCE = 1024  # so that the passes of the softmax stay in the processor's cache


class OutputHead:
    """An output layer with its softmax.

    Given a `vocabulary`, it projects onto those tokens alone, which is faster but changes the softmax's normaliser.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, vocabulary: Tensor | None = None) -> None:
        self._row_of_token = None
        if vocabulary is not None:
            self._row_of_token = torch.zeros(len(weight), dtype=torch.long, device=weight.device)
            self._row_of_token[vocabulary] = torch.arange(len(vocabulary), device=weight.device)
            weight = weight[vocabulary]
            if bias is not None:
                bias = bias[vocabulary]
        self._weight = weight
        self._bias = bias[:, None] if bias is not None and bias.any() else None
        self._tokens_at_once = _CPU_TOKENS_AT_ONCE if weight.is_cpu else len(weight)
        self._buffer = weight.new_empty(0)

    def log_probabilities(self, hidden: Tensor, tokens: Tensor) -> Tensor:
        """For each state, the log-probabilities of its row of `tokens`. They are not renormalised over that row."""
        logits = self._project(hidden.float())
        if self._bias is not None:
            logits += self._bias
        rows = tokens if self._row_of_token is None else self._row_of_token[tokens]
        scores = logits.T.gather(1, rows)
        partial_normalisers = [_logsumexp_in_place(part) for part in logits.split(self._tokens_at_once)]
        return scores - torch.stack(partial_normalisers, 1).logsumexp(1, keepdim=True)

    def _project(self, hidden: Tensor) -> Tensor:
        """The logits as (vocabulary, state), the shape in which the product is fastest."""
        if uses_onednn(self._weight):
            return linear(self._weight, hidden)
        # One buffer for all steps: fresh memory of this size costs the system more than the softmax does.
        size = len(self._weight) * len(hidden)
        if len(self._buffer) < size:
            self._buffer = self._weight.new_empty(size)
        return torch.mm(self._weight, hidden.T, out=self._buffer[:size].view(-1, len(hidden)))


def _logsumexp_in_place(logits: Tensor) -> Tensor:
    largest = logits.amax(0)
    return logits.sub_(largest).exp_().sum(0).log() + largest
