"""How near a contender comes to the rate at which the device multiplies large matrices in float32."""

from collections.abc import Callable, Mapping
from functools import partial
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Contender, timed
from harness.neural.fast.linear import linear

_TURNS = 5


def peak_rate(device: torch.device) -> float:
    """In floating-point operations a second, at the best of several turns, through the library that search uses."""
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.ones(size, size, device=device)
    return 2 * size**3 / min(timed(lambda: linear(matrix, matrix))[1] for _ in range(_TURNS))


def count_operations(work: Callable[[], object]) -> int:
    """Those of its dense matrix products. By itself, torch's counter takes oneDNN's linear layers to be free."""
    formulas = {torch.ops.mkldnn._linear_pointwise: _linear_operations} if torch.backends.mkldnn.is_available() else {}
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        work()
    return counter.get_total_flops()


def _linear_operations(input_shape: torch.Size, *others: object, out_shape: torch.Size) -> int:
    return 2 * input_shape.numel() * out_shape[-1]


def print_peak_shares(contenders: Mapping[str, Contender], count: int, device: torch.device) -> None:
    """For contenders that have been raced on `count` items."""
    peak = peak_rate(device)
    for name, contender in contenders.items():
        operations = count_operations(partial(contender.run, contender.batch, count)) / count
        share = operations * median(contender.rates) / peak
        print(f"{name}: {operations / 1e9:.2f} GFLOP each, {share:.0%} of the float32 peak of {peak / 1e9:.0f} GFLOP/s")
