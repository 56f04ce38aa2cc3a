"""Where, and at what precision, models run."""

import ctypes
import os
import platform
import re
from functools import cache

import numpy as np
import psutil
import torch

from harness.errors import UserError

# Parameters of glibc's mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


@cache
def _tune_cpu_memory() -> None:
    # Packed batches seldom repeat a shape, and oneDNN's 1,024 cached kernels would grow to gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
    # glibc hands large blocks back after every step, and faulting them in again takes a tenth of the next.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def pick_device(name: str) -> torch.device:
    """The device named auto, cpu, mps, cuda or cuda:N, made ready for use."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"Unknown device {name!r}. Choose from: auto, cpu, mps, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        index = device.index or 0
        if index >= torch.cuda.device_count():
            raise UserError(f"torch sees {torch.cuda.device_count()} GPUs, so not {name}. Use --device cpu.")
        torch.cuda.set_device(index)
        # cuDNN's attention plans anew for each shape, and packed batches seldom repeat one.
        torch.backends.cuda.enable_cudnn_sdp(False)
    elif device.type == "mps":
        if not torch.backends.mps.is_available():
            raise UserError("torch sees no Apple GPU, so not mps. Use --device cpu.")
    else:
        _tune_cpu_memory()
    return device


def sent_to(device: torch.device, values: np.ndarray | torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """The values on the device, without waiting for the work that is queued there."""
    # CUDA has read the source by the time that the call returns. Apple's GPUs may not have.
    return torch.as_tensor(values, dtype=dtype, device="cpu").to(device, non_blocking=device.type == "cuda")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 in hardware. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """A context that computes in bfloat16 if the device has it. Never float16, in which T5's activations overflow."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


def memory_bytes(device: torch.device) -> int:
    """The total memory of the device, whether free or in use."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    return psutil.virtual_memory().total


def require_memory(needed: float, device: torch.device, what: str, remedy: str) -> None:
    """Raise `UserError` now if `what` needs more bytes than the device has, and so would fail hours later."""
    total = memory_bytes(device)
    if needed > total:
        where = "this machine" if device.type == "cpu" else f"the GPU {device}"
        raise UserError(f"{what} would need about {needed / 1e9:,.1f} GB, and {where} has {total / 1e9:,.1f}. {remedy}")
