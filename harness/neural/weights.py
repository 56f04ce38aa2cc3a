"""Variants of a model that share its unchanged weights, and never write to them."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

Weights = Mapping[str, Tensor]


def variant(model: Any, replaced: Weights | None = None, *, trainable: bool = False) -> Any:
    """A copy of `model` in which only the `replaced` weights differ, and only they can be `trainable`."""
    replaced = replaced or {}
    copies: dict[int, Any] = {id(buffer): buffer for buffer in model.buffers()}
    for name, parameter in model.named_parameters():
        if name not in replaced:
            copies[id(parameter)] = nn.Parameter(parameter.data, requires_grad=False)
        else:
            weight = replaced[name].detach().to(parameter.device, copy=trainable)
            copies[id(parameter)] = nn.Parameter(weight, requires_grad=trainable)
    return copy.deepcopy(model, copies)


def trainable_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def trainable_copy(model: Any, embeddings: bool, start: Weights | None = None) -> Any:
    """A copy for training in full, from the model's own weights or from `start`."""
    tables = {id(model.get_input_embeddings().weight), id(model.get_output_embeddings().weight)}
    # Pegasus and Marian keep fixed sinusoids as a parameter.
    frozen = {
        id(parameter)
        for module in model.modules()
        if "Sinusoidal" in type(module).__name__
        for parameter in module.parameters()
    } | (set() if embeddings else tables)
    own = {name: weight for name, weight in model.named_parameters() if id(weight) not in frozen}
    return variant(model, start or own, trainable=True)


@contextmanager
def unfrozen(model: nn.Module, dropout: float) -> Iterator[None]:
    """For training a model in place, through transformers' own forward pass."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = dropout
    model.train().requires_grad_()
    try:
        yield
    finally:
        model.eval().requires_grad_(False)
