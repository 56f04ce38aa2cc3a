"""Where, and at what precision, models run."""

import re

import torch

from harness.errors import UserError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UserError(f"Unknown device {name!r}. Choose from: auto, cpu, cuda, cuda:N.")
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise UserError(f"torch sees {torch.cuda.device_count()} GPUs, so not {name}. Use --device cpu.")
        torch.cuda.set_device(device.index or 0)
    return device


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 on a GPU that has it. Never float16, in which T5's activations overflow."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))
