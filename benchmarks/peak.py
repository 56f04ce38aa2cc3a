"""How near a contender comes to the rate at which the device multiplies large matrices in float32."""

from collections.abc import Mapping
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Contender, timed

_TURNS = 5


def peak_rate(device: torch.device) -> float:
    """In floating-point operations a second, at the best of several turns."""
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.ones(size, size, device=device)
    return 2 * size**3 / min(timed(lambda: matrix @ matrix)[1] for _ in range(_TURNS))


def print_peak_shares(contenders: Mapping[str, Contender], count: int, device: torch.device) -> None:
    """For contenders that have been raced on `count` items. Only their dense matrix products are counted."""
    peak = peak_rate(device)
    for name, contender in contenders.items():
        with FlopCounterMode(display=False) as counter:
            contender.run(contender.batch, count)
        operations = counter.get_total_flops() / count
        share = operations * median(contender.rates) / peak
        print(f"{name}: {operations / 1e9:.2f} GFLOP each, {share:.0%} of the float32 peak of {peak / 1e9:.0f} GFLOP/s")
