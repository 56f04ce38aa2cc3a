"""Which of a model's weights are trained: in variants that share the others, or in the model itself."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

Weights = Mapping[str, Tensor]
"""Tensors by the names that `named_parameters` gives them."""


def variant(model: Any, replaced: Weights | None = None, *, trainable: bool = False) -> Any:
    """A copy of `model` in which only the `replaced` weights differ, and only they can be `trainable`."""
    replaced = replaced or {}
    # deepcopy takes what its memo holds as already copied, so these tensors are shared.
    memo: dict[int, Any] = {id(buffer): buffer for buffer in model.buffers()}
    for name, parameter in model.named_parameters():
        if name in replaced:
            weight = replaced[name].detach().to(parameter.device, copy=trainable)
            memo[id(parameter)] = nn.Parameter(weight, requires_grad=trainable)
        else:
            memo[id(parameter)] = nn.Parameter(parameter.data, requires_grad=False)
    return copy.deepcopy(model, memo)


def trainable_weights(model: nn.Module) -> dict[str, Tensor]:
    """The parameters that require a gradient, by name."""
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def trainable_copy(model: Any, embeddings: bool, start: Weights | None = None) -> Any:
    """A copy of `model` for full fine-tuning, in which the token embeddings train only if `embeddings` is true.

    If `start` is given, just the weights that it names train, from its values.
    """
    frozen_ids = set()
    if not embeddings:
        frozen_ids.add(id(model.get_input_embeddings().weight))
        frozen_ids.add(id(model.get_output_embeddings().weight))
    for module in model.modules():
        if "Sinusoidal" in type(module).__name__:  # Pegasus and Marian keep fixed sinusoids as a parameter
            frozen_ids.update(id(parameter) for parameter in module.parameters())
    weights = {name: weight for name, weight in model.named_parameters() if id(weight) not in frozen_ids}
    return variant(model, start or weights, trainable=True)


@contextmanager
def unfrozen(model: nn.Module, dropout: float) -> Iterator[None]:
    """Make all of `model` trainable in place, with this rate of dropout, and freeze it again after the block."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = dropout
    model.train().requires_grad_()
    try:
        yield
    finally:
        model.eval().requires_grad_(False)
