"""Where, and at what precision, models run."""

import ctypes
import os
import platform
import re
from functools import cache

import psutil
import torch

from harness.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@cache
def _tune_cpu_memory() -> None:
    # Packed batches seldom repeat a shape, and oneDNN's 1,024 remembered kernels would grow to gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
    # glibc hands large blocks back after every step, and faulting them in again takes a tenth of the next.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**30)


def pick_device(name: str) -> torch.device:
    """The named device, made ready for use."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UserError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise UserError(f"torch sees {torch.cuda.device_count()} GPUs, so not {name}. Use --device cpu.")
        torch.cuda.set_device(device.index or 0)
    else:
        _tune_cpu_memory()
    return device


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 on a device that has it. Never float16, in which T5's activations overflow."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


def memory_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total


def require_memory(needed: float, device: torch.device, what: str, remedy: str) -> None:
    """Refuse now what would run out of memory hours later."""
    if needed > (held := memory_bytes(device)):
        holder = "this machine" if device.type == "cpu" else f"the GPU {device}"
        raise UserError(f"{what} would need about {needed / 1e9:,.1f} GB, and {holder} has {held / 1e9:,.1f}. {remedy}")
