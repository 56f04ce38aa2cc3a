"""Task-specific adapters (§4.3): the paper's low-rank layers, or peft's LoRA (low-rank adaptation).

An adapter is a set of named tensors. For training it is attached to a variant of the backbone, and for search it is
folded into the backbone's weights. A model never holds more than one, so training can reach neither another task's
adapter nor the backbone's own weights.
"""

from typing import Any, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from harness.errors import UserError
from harness.neural.adapter_folder import tied_weights
from harness.neural.peft_adapters import LoraLayer
from harness.neural.weights import Weights, variant
from harness.settings import Settings
from methods.corpusbrain.stored_weights import MISMATCH_REMEDY, start_from

# The last linear layer of an attention and of a feed-forward sub-layer, as T5 and BART name them.
_SUBLAYER_OUTPUTS = ("o", "wo", "out_proj", "fc2")


class AdapterSettings(Settings):
    """The kind and size of each task's adapter, and how fast it learns."""

    kind: Literal["low_rank", "lora"] = Field("low_rank", description="low_rank is the paper's; lora is peft's")
    rank: int | None = Field(None, ge=1, description="null takes a sixteenth of the model's width")
    learning_rate: float | None = Field(None, gt=0, description="For adapters, in place of update.training's")


class LowRankAdapter(nn.Module):
    """The last linear layer of a sub-layer S, followed by an adapter: S(h) + S(h)·W_down·W_up (Eqs. 14 and 15).

    Eq. 15 omits the first term, but the authors' library has it: without it a new adapter erases the backbone.
    """

    def __init__(self, sublayer_output: nn.Linear, rank: int) -> None:
        super().__init__()
        self.inner = sublayer_output
        width = sublayer_output.out_features
        device = sublayer_output.weight.device
        bound = width**-0.5
        # Drawn on the CPU, so that a seed gives the same start on every device.
        down = torch.empty(rank, width, device="cpu").uniform_(-bound, bound)
        self.down = nn.Parameter(down.to(device))
        self.up = nn.Parameter(torch.zeros(width, rank, device=device))

    @property
    def weight(self) -> Tensor:
        """The inner layer's weight, which transformers' T5 reads to learn the layer's dtype."""
        return self.inner.weight

    def forward(self, hidden: Tensor) -> Tensor:
        output = self.inner(hidden)
        return output + output @ self.down.T @ self.up.T


def with_adapter(backbone: Any, settings: AdapterSettings, start: Weights | None, seed: int) -> Any:
    """A variant of the backbone in which only an adapter trains: `start`, or a new one that changes nothing."""
    model = variant(backbone)
    rank = settings.rank or max(1, backbone.config.hidden_size // 16)
    torch.manual_seed(seed)
    if settings.kind == "lora":
        _attach_lora(model, rank)
    else:
        _attach_low_rank(model, rank)
    if start is not None:
        start_from(model, start)
    return model


def _attach_lora(model: Any, rank: int) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    # alpha = rank leaves the product unscaled, as `lora_layers` assumes.
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear"), model)


def _attach_low_rank(model: Any, rank: int) -> None:
    outputs = {name: layer for name, layer in _linear_layers(model).items() if name.split(".")[-1] in _SUBLAYER_OUTPUTS}
    if not outputs:
        raise UserError(f"Cannot find the sub-layers of {model.config.model_type}. Use --set adapter.kind=lora.")
    for name, layer in outputs.items():
        model.set_submodule(name, LowRankAdapter(layer, rank))


def _linear_layers(model: nn.Module) -> dict[str, nn.Linear]:
    return {name: module for name, module in model.named_modules() if isinstance(module, nn.Linear)}


def folded(backbone: Any, adapter: Weights) -> Any:
    """The backbone with the adapter multiplied into its weights. Both kinds are linear, so search pays nothing."""
    weights = dict(backbone.named_parameters())
    changed = {}
    for layer in lora_layers(backbone, adapter):
        changed[f"{layer.name}.weight"] = weights[f"{layer.name}.weight"] + layer.up @ layer.down
        if layer.bias is not None:
            changed[f"{layer.name}.bias"] = weights[f"{layer.name}.bias"] + layer.bias
    return variant(backbone, changed)


class _Suffixes(NamedTuple):
    """What follows a layer's name in the names of an adapter's two projections."""

    down: str
    up: str


_LOW_RANK = _Suffixes(".down", ".up")
_LORA = _Suffixes(".lora_A.default.weight", ".lora_B.default.weight")


def lora_layers(backbone: Any, adapter: Weights) -> list[LoraLayer]:
    """An adapter of either kind as what it adds to the weights and biases of the backbone's linear layers.

    A low-rank adapter follows a layer y = Wx + b, and y + up·down·y = (W + up·(down·W))x + b + up·down·b.
    """
    linear_layers = _linear_layers(backbone)
    tied = tied_weights(backbone)
    layers = []
    for name, suffixes in _adapted_layers(adapter).items():
        if name not in linear_layers:
            raise _cannot_fold(f"the backbone has no linear layer {name}")
        if f"{name}.weight" in tied or f"{name}.bias" in tied:
            raise _cannot_fold(f"{name} shares its weights with another layer, which would change too")
        linear = linear_layers[name]
        down = adapter[name + suffixes.down].to(backbone.device)
        up = adapter[name + suffixes.up].to(backbone.device)
        input_width = linear.in_features if suffixes is _LORA else linear.out_features
        if down.ndim != 2 or down.shape[1] != input_width or up.shape != (linear.out_features, len(down)):
            raise _cannot_fold(
                f"the projections of {name} have the shapes {list(down.shape)} and {list(up.shape)}, "
                f"not [rank, {input_width}] and [{linear.out_features}, rank]"
            )
        if suffixes is _LORA:
            layers.append(LoraLayer(name, down, up))
        else:
            bias = None if linear.bias is None else up @ (down @ linear.bias)
            layers.append(LoraLayer(name, down @ linear.weight, up, bias))
    return layers


def _adapted_layers(adapter: Weights) -> dict[str, _Suffixes]:
    """The name of each layer that the adapter has weights for, with the suffixes of its kind."""
    layers: dict[str, _Suffixes] = {}
    for weight_name in adapter:
        suffixes = _LORA if weight_name.endswith(_LORA) else _LOW_RANK
        if not weight_name.endswith(suffixes):
            raise _cannot_fold(f"{weight_name} is no weight of a low-rank or LoRA adapter")
        suffix = suffixes.down if weight_name.endswith(suffixes.down) else suffixes.up
        layer = weight_name.removesuffix(suffix)
        for needed in (layer + suffixes.down, layer + suffixes.up):
            if needed not in adapter:
                raise _cannot_fold(f"it has {weight_name} but lacks {needed}")
        if layers.get(layer, suffixes) is not suffixes:
            raise _cannot_fold(f"it has both low-rank and LoRA weights for {layer}")
        layers[layer] = suffixes
    return layers


def _cannot_fold(cause: str) -> UserError:
    return UserError(f"Cannot fold an adapter's weights into the backbone: {cause}. {MISMATCH_REMEDY}")
