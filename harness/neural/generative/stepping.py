"""Decoding without a trie: the whole distribution at every step, for sampling or for another constraint."""

import torch
from torch import Tensor

from harness._support.arrays import Ragged
from harness.errors import UserError, scores_not_finite
from harness.neural.fast.decoder import StepDecoder
from harness.neural.fast.fallback import TransformersDecoder
from harness.neural.fast.linear import linear
from harness.neural.fast.network import Network, TransformersNetwork, is_t5_or_bart
from harness.neural.fast.packing import Packed
from harness.neural.generative.search import encode


def require_own_decoder(model: torch.nn.Module, method: str) -> None:
    """Refuse any architecture but T5 and BART for `method`."""
    if not is_t5_or_bart(model):
        raise UserError(f"{method} is built on BART or T5. Name one of those as backbone.model.")


class Stepper:
    """Decodes a batch of queries, sorted by length, step by step. `network` is `network_of(model, searching=True)`."""

    def __init__(self, network: Network | TransformersNetwork, batch: Ragged, max_steps: int) -> None:
        self._network = network
        self._decoder: StepDecoder | TransformersDecoder
        if isinstance(network, Network):
            self.device = network.head_weight.device
            states = encode(network.encoder, batch, self.device)
            inputs = Packed(batch, [slice(None)], self.device)
            self._decoder = StepDecoder(network.decoder, inputs, states, max_steps)
        else:
            self.device = network.model.device
            self._decoder = TransformersDecoder(network.model, batch)

    def step(self, tokens: Tensor, parents: Tensor, queries: Tensor, slots: Tensor) -> Tensor:
        """Each beam's log-probabilities of the next token. The arguments are those of `StepDecoder.step`."""
        outputs = self._decoder.step(tokens, parents, queries, slots)
        if isinstance(self._network, Network):
            logits = linear(outputs, self._network.head_weight, self._network.head_bias)
        else:
            logits = outputs
        scores = logits.log_softmax(1)
        if scores[:, 0].isnan().any():  # one logit that is not finite spoils its whole row
            raise scores_not_finite()
        return scores
