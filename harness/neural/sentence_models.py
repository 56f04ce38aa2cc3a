"""Embedding models and cross-encoders through sentence-transformers, each with its own pooling or head."""

import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from harness.errors import UserError
from harness.neural import tiny
from harness.neural.devices import pick_device
from harness.neural.model_names import pinned
from harness.neural.pretrained import LOADING_OPTIONS, frozen_on, load_pretrained, loading
from harness.retriever import Context

Kind = Literal["SentenceTransformer", "CrossEncoder"]

MODEL_FOLDER = "model"

_SCORING_HEADS = ("ForSequenceClassification", "ForCausalLM")


def load_sentence_model(kind: Kind, name: str | Path, context: Context, seed: int = 0) -> Any:
    """The named model in float32, frozen and on the run's device. Loading is no part of the method's cost."""
    name = str(name)
    with context.reporter.untimed(), loading(name), tempfile.TemporaryDirectory() as folder:
        import sentence_transformers

        if name.startswith(tiny.PREFIX):
            _save_tiny_model(kind, name, Path(folder), seed)
        location, commit = pinned(folder if name.startswith(tiny.PREFIX) else name)
        model_class = getattr(sentence_transformers, kind)
        model = model_class(location, revision=commit, device="cpu", model_kwargs=dict(LOADING_OPTIONS))
        if kind == "CrossEncoder":
            _require_scoring_head(name, model)
        return frozen_on(pick_device(context.device), model)


def save_sentence_model(model: Any, folder: Path) -> None:
    model.save(str(folder / MODEL_FOLDER), create_model_card=False)


def embeddings(model: Any, texts: list[str], prompt: str, task: str) -> np.ndarray:
    """A vector for each text, of length 1 if the model compares by the cosine."""
    return model.encode(
        texts,
        prompt=prompt,
        task=task,
        normalize_embeddings=model.similarity_fn_name == "cosine",
        batch_size=_batch_size(model),
        show_progress_bar=False,
    )


def pair_logits(model: Any, pairs: list[tuple[str, str]]) -> np.ndarray:
    """A cross-encoder's scores before any sigmoid, which would round those of the best pages to a tie."""
    return model.predict(
        pairs, activation_fn=torch.nn.Identity(), batch_size=_batch_size(model), show_progress_bar=False
    )


def _batch_size(model: Any) -> int:
    """On a CPU a small batch is as fast as a large one, and pads less."""
    return 8 if model.device.type == "cpu" else 128


def _save_tiny_model(kind: Kind, name: str, folder: Path, seed: int) -> None:
    """The library loads only from files."""
    cpu = torch.device("cpu")
    if kind == "CrossEncoder":
        load_pretrained(name, "AutoModelForSequenceClassification", cpu, seed, num_labels=1).save(folder)
    else:
        load_pretrained(name, "AutoModel", cpu, seed).save(folder)


def _require_scoring_head(name: str, model: Any) -> None:
    """The library gives a model without a head a random one, whose scores would mean nothing."""
    architectures = model.config.architectures or []
    if not any(architecture.endswith(_SCORING_HEADS) for architecture in architectures) or model.num_labels != 1:
        raise UserError(
            f"The model {name!r} does not give one score for a query and a page. "
            "Name a cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2."
        )
