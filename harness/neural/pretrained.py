"""Loading a model and its tokenizer by name. `model_names.py` says what a name can be."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch

from harness.errors import UserError
from harness.neural import tiny
from harness.neural.devices import pick_device
from harness.neural.export_folder import notice_unapplied_tasks
from harness.neural.model_names import MODEL as MODEL
from harness.neural.model_names import ModelSource, cannot_load, find_model
from harness.neural.model_names import revision as revision
from harness.retriever import Context

AutoClass = Literal["AutoModel", "AutoModelForSeq2SeqLM", "AutoModelForSequenceClassification"]
"""The name of the transformers class that loads a model, which decides the model's head."""

LOADING_OPTIONS = {"dtype": torch.float32, "use_kernels": False}
"""With kernels, a GPU would run code from the hub, which no record names and an offline machine cannot fetch."""

# What a checkpoint may lack: a head that is about to be trained, or a pooler that is not used.
_OPTIONAL_LAYERS = {"AutoModel": ("pooler",), "AutoModelForSequenceClassification": ("pooler", "classifier")}
_MIN_VOCABULARY = 256
_LOADING_ERRORS = (OSError, ValueError, KeyError)


@dataclass(frozen=True)
class Pretrained:
    """A transformers model with its tokenizer."""

    model: Any
    tokenizer: Any

    @classmethod
    def load(cls, name: str | Path, head: AutoClass, context: Context, seed: int = 0, **config: Any) -> "Pretrained":
        """Load a model onto the run's device. That may take a download, so it is no part of the method's cost."""
        notice_unapplied_tasks(Path(name).expanduser(), context.reporter)
        with context.reporter.untimed():
            return load_pretrained(name, head, pick_device(context.device), seed, **config)

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


def model_width(name: str) -> int:
    """The size of the named model's hidden states, found without fetching any weights."""
    return _load_config(name).hidden_size


def _load_config(name: str) -> Any:
    from transformers import AutoConfig

    if name.startswith(tiny.PREFIX):
        return tiny.tiny_config(name.removeprefix(tiny.PREFIX))
    source = find_model(name)
    with loading(name):
        return AutoConfig.from_pretrained(source.location, revision=source.commit)


def require_positions(model: Any, tokens: int, setting: str) -> None:
    """Raise `UserError` if the model cannot read `tokens` tokens, which is the value of the named setting."""
    positions = getattr(model.config, "max_position_embeddings", tokens)
    if tokens > positions:
        raise UserError(f"This {model.config.model_type} model reads {positions} tokens at most. Lower {setting}.")


def load_pretrained(
    name: str | Path, head: AutoClass, device: torch.device, seed: int = 0, **config: Any
) -> Pretrained:
    """Load a model in float32 and evaluation mode, with every weight frozen. `seed` decides any new weights."""
    import transformers

    name = str(name)
    model_class = getattr(transformers, head)
    torch.manual_seed(seed)
    with loading(name):
        if name.startswith(tiny.PREFIX):
            model = model_class.from_config(tiny.tiny_config(name.removeprefix(tiny.PREFIX), **config))
            tokenizer = tiny.byte_tokenizer()
        else:
            source = find_model(name)
            model = _load_model(name, source, head, config)
            tokenizer = _load_tokenizer(name, source)
    return Pretrained(frozen_on(device, model), tokenizer)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load the named model quietly within the block, and explain a failure."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # transformers would ask the hub, in the user's name, to convert a model that has no safetensors file.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"
    try:
        yield
    except _LOADING_ERRORS as error:
        raise cannot_load(name, error) from error


def frozen_on(device: torch.device, model: Any) -> Any:
    """The model on that device, in evaluation mode and with every weight frozen."""
    # Weights mapped from a file are not aligned as fresh ones are, and BLAS then rounds differently.
    for parameter in model.parameters():
        parameter.data = parameter.data.to(device, copy=True)
    return model.to(device).eval().requires_grad_(False)


def _load_model(name: str, source: ModelSource, head: AutoClass, config: dict[str, Any]) -> Any:
    import transformers

    model_class = getattr(transformers, head)
    # `AutoModel` takes every DPR checkpoint for a question encoder, and leaves a context encoder's weights out.
    if head == "AutoModel" and _load_config(name).architectures == ["DPRContextEncoder"]:
        model_class = transformers.DPRContextEncoder
    model, report = model_class.from_pretrained(
        source.location, revision=source.commit, output_loading_info=True, **LOADING_OPTIONS, **config
    )
    if getattr(model, "peft_config", None):  # transformers attaches it unmerged, where our fast paths would miss it
        raise UserError(f"The model {name!r} comes with a peft adapter. Download it, and name the adapter's folder.")
    optional = _OPTIONAL_LAYERS.get(head, ())
    missing = [key for key in report["missing_keys"] if not any(layer in key for layer in optional)]
    if missing:
        raise UserError(f"The model {name!r} lacks {len(missing)} weights, such as {min(missing)}. Name a whole one.")
    return model if source.adapter is None else source.adapter.merged_into(model)


def _load_tokenizer(name: str, source: ModelSource) -> Any:
    from transformers import AutoTokenizer

    if source.adapter is not None and (source.adapter.path / "tokenizer_config.json").is_file():
        tokenizer = AutoTokenizer.from_pretrained(source.adapter.path)
    else:
        tokenizer = AutoTokenizer.from_pretrained(source.location, revision=source.commit)
    if len(tokenizer) < _MIN_VOCABULARY:  # transformers makes up an empty tokenizer for a folder that has none
        raise UserError(f"The model {name!r} has no tokenizer. Save one beside it with tokenizer.save_pretrained.")
    return tokenizer
