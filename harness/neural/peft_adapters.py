"""Writing an adapter in peft's folder format, as LoRA (low-rank adaptation)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from harness.neural.adapter_folder import WEIGHTS_FILE


@dataclass(frozen=True)
class LoraLayer:
    """A change to the linear layer called `name`: `up @ down` is added to its weight, and `bias` to its bias."""

    name: str
    down: Tensor
    up: Tensor
    bias: Tensor | None = None


def save_lora(layers: Sequence[LoraLayer], base_folder: Path, folder: Path) -> None:
    """Write layers of equal rank as an adapter that `peft.PeftModel.from_pretrained` loads."""
    from peft import LoraConfig

    [rank] = {len(layer.down) for layer in layers}
    has_biases = any(layer.bias is not None for layer in layers)
    weights = {}
    for layer in layers:
        prefix = f"base_model.model.{layer.name}"
        weights[f"{prefix}.lora_A.weight"] = layer.down
        weights[f"{prefix}.lora_B.weight"] = layer.up
        if has_biases:  # peft gives a bias to every layer or to none
            weights[f"{prefix}.lora_B.bias"] = torch.zeros(len(layer.up)) if layer.bias is None else layer.bias
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM",
        base_model_name_or_path=str(base_folder.resolve()),
        r=rank,
        lora_alpha=rank,  # peft scales the product by alpha / rank
        lora_bias=has_biases,
        inference_mode=True,
    )
    # Set afterwards, because peft would turn the list into a set, whose order in the file differs from run to run.
    config.target_modules = sorted(layer.name for layer in layers)
    config.save_pretrained(str(folder))
    on_cpu = {name: weight.detach().cpu().contiguous() for name, weight in weights.items()}
    save_file(on_cpu, folder / WEIGHTS_FILE, metadata={"format": "pt"})
