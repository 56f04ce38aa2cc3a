"""Data parallelism that takes the same steps as one process: each computes its share of a batch, and gradients add."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed

from harness._support.iteration import chunks
from harness._support.probing import all_rows
from harness._support.process_group import ProcessGroup

T = TypeVar("T")

_TIMEOUT = timedelta(days=7)  # the others wait while the leader prepares data or draws pseudo-queries
_TENSORS_PER_ALL_REDUCE = 64


class AcceleratedGroup(ProcessGroup):
    """The processes that `accelerate launch` or `torchrun` started."""

    def __init__(self, device: str) -> None:
        from accelerate import PartialState

        on_cpu = device == "cpu" or not torch.cuda.is_available()
        state = PartialState(cpu=on_cpu, timeout=_TIMEOUT)
        self.rank = state.process_index
        self.size = state.num_processes
        self.device = f"cuda:{state.device.index}" if state.device.type == "cuda" else "cpu"

    def from_leader(self, value: T) -> T:
        values = [value]
        distributed.broadcast_object_list(values)
        return values[0]

    def gather(self, value: T) -> list[T]:
        values = [value] * self.size
        distributed.all_gather_object(values, value)
        return values


def own_rows(count: int, processes: ProcessGroup) -> np.ndarray:
    """This process's share of the row indices below `count`, which may be empty."""
    shares = np.array_split(np.arange(count), processes.size)
    return shares[processes.rank]


def forward_in_parallel(compute: Callable[[np.ndarray], Tensor], count: int, processes: ProcessGroup) -> Tensor:
    """The outputs of `compute` for all `count` rows, for a loss that needs the whole batch.

    Each process computes its share of the rows, and its gradients flow through that share alone.
    """
    rows = own_rows(count, processes)
    if processes.size == 1:
        return compute(rows)
    # A process without rows still needs a graph, so it computes row 0 and keeps nothing of it.
    own_outputs = compute(rows) if len(rows) else compute(np.zeros(1, int))[:0]
    gathered = processes.gather(own_outputs.detach().cpu())
    outputs = [share.to(own_outputs.device) for share in gathered]
    outputs[processes.rank] = own_outputs
    return torch.cat(outputs)


def infer_in_parallel(compute: Callable[[np.ndarray], np.ndarray], count: int, processes: ProcessGroup) -> np.ndarray:
    """The outputs of `compute` for all `count` rows, without gradients. Each process computes its share."""
    rows = own_rows(count, processes)
    own_outputs = all_rows(lambda places: compute(rows[places]), len(rows)) if len(rows) else None
    outputs = processes.gather(own_outputs)
    return np.concatenate([share for share in outputs if share is not None])


def sum_gradients(weights: Iterable[Tensor], processes: ProcessGroup) -> None:
    """Replace each weight's gradient with its sum over all processes."""
    if processes.size == 1:
        return
    gradients = (weight.grad for weight in weights if weight.grad is not None)
    for bucket in chunks(gradients, _TENSORS_PER_ALL_REDUCE):
        flat = torch.cat([gradient.flatten() for gradient in bucket])
        distributed.all_reduce(flat)
        sums = flat.split([gradient.numel() for gradient in bucket])
        for gradient, summed in zip(bucket, sums, strict=True):
            gradient.copy_(summed.view_as(gradient))
