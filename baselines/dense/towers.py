"""Towers, which encode a text as one vector: a transformer, or Chang et al.'s BoW-MLP.

The latter is a multi-layer perceptron (MLP) over a bag of words (BoW): the mean of the tokens' embeddings.
"""

from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from harness._support.arrays import Ragged
from harness.neural.encoder import Pooling, in_batches, pooled
from harness.neural.fast.forward import first_states, padded
from harness.neural.fast.guard import IMPLEMENTATION_HELP, Implementation, guard_bert
from harness.neural.fast.network import bert_stack, uses_transformers
from harness.neural.fast.packing import length_groups
from harness.neural.pretrained import MODEL, Pretrained
from harness.retriever import Context
from harness.settings import OPT_IN, Settings

BERT_BASE = "google-bert/bert-base-uncased"

_HEAD_FILE = "head.safetensors"


class TowerSettings(Settings):
    """The settings of a `Tower`."""

    model: Annotated[str, MODEL] = Field(BERT_BASE, description="A BERT-like or DPR encoder")
    kind: Literal["transformer", "bow"] = Field("transformer", description="bow keeps only the token embeddings")
    pretrained: bool = Field(True, description="false starts from random weights of the model's shape")
    embedding_std: Annotated[float | None, OPT_IN] = Field(
        None, gt=0, description="Of a bag of words' random embeddings; null is the transformer's own"
    )
    pooling: Pooling = Field("cls", description="cls or mean, as the model was trained")
    dimensions: int | None = Field(None, ge=1, description="A linear layer projects to these; null has none")
    normalise: bool = Field(False, description="Vectors of length 1, so that the dot product is the cosine")
    implementation: Annotated[Implementation, OPT_IN] = Field("auto", description=IMPLEMENTATION_HELP)

    @property
    def reads_first_token(self) -> bool:
        return self.kind == "transformer" and self.pooling == "cls"

    def unused(self) -> set[str]:
        unused = {"pooling"} if self.kind == "bow" else set()
        if not self.reads_first_token:  # only that has a hand-written pass
            unused.add("implementation")
        if self.kind != "bow" or self.pretrained:
            unused.add("embedding_std")
        return unused


class Tower(nn.Module):
    """Encodes rows of tokens as vectors. `body` is a transformers model, and `head` follows its pooled states."""

    def __init__(self, pretrained: Pretrained, settings: TowerSettings) -> None:
        super().__init__()
        self.body = pretrained.model
        self.tokenizer = pretrained.tokenizer
        self._settings = settings
        config = self.body.config
        body_width = getattr(config, "projection_dim", 0) or config.hidden_size  # a DPR encoder may project
        self.dimensions = settings.dimensions or body_width
        self.head = self._new_head(body_width)
        self.to(self.body.device).eval().requires_grad_(False)

    def _new_head(self, body_width: int) -> nn.Sequential:
        if self._settings.kind == "bow":
            embedding_width = self.body.get_input_embeddings().embedding_dim
            return nn.Sequential(
                nn.Linear(embedding_width, self.dimensions),
                nn.Tanh(),
                nn.Linear(self.dimensions, self.dimensions),
                nn.Tanh(),
            )
        if self._settings.dimensions:
            return nn.Sequential(nn.Linear(body_width, self.dimensions))
        return nn.Sequential()

    @classmethod
    def start(cls, settings: TowerSettings, context: Context, seed: int, model: str | None = None) -> Self:
        """An untrained tower, from `model` if that is given and else from the model that the settings name."""
        config_changes = {"num_hidden_layers": 0} if settings.kind == "bow" else {}
        loaded = Pretrained.load(model or settings.model, "AutoModel", context, seed, **config_changes)
        torch.manual_seed(seed)
        body = loaded.model
        if not settings.pretrained:
            body = type(body)(body.config).to(body.device)
            if settings.kind == "bow" and settings.embedding_std:
                embeddings = body.get_input_embeddings().weight
                # Drawn on the CPU, so that a seed means the same on every device.
                embeddings.data.copy_(settings.embedding_std * torch.randn(embeddings.shape))
        tower = cls(Pretrained(body, loaded.tokenizer), settings)
        tower._guard(context)
        return tower

    @classmethod
    def load(cls, folder: Path, settings: TowerSettings, context: Context) -> Self:
        tower = cls(Pretrained.load(folder, "AutoModel", context), settings)
        tower.head.load_state_dict(load_file(folder / _HEAD_FILE))
        tower._guard(context)
        return tower

    def save(self, folder: Path) -> None:
        Pretrained(self.body, self.tokenizer).save(folder)
        save_file(self.head.state_dict(), folder / _HEAD_FILE)

    def _guard(self, context: Context) -> None:
        if self._uses_packed_pass:
            guard_bert(self.body, self._settings.implementation, context.reporter)

    @property
    def _uses_packed_pass(self) -> bool:
        """Whether the hand-written pass runs, which computes just the first token's state of a BERT model."""
        settings = self._settings
        is_allowed = settings.implementation == "auto" and not uses_transformers(self.body)
        return self.body.config.model_type == "bert" and settings.reads_first_token and is_allowed

    def forward(self, rows: Ragged) -> Tensor:
        order = np.argsort(rows.lengths, kind="stable")
        sorted_states = self._pooled_states(rows.take(order))
        vectors = self.head(sorted_states[np.argsort(order)]).float()
        return functional.normalize(vectors, dim=1) if self._settings.normalise else vectors

    def _pooled_states(self, rows: Ragged) -> Tensor:
        """One state for each row. The rows come sorted by length, so that little is spent on padding."""
        if self._uses_packed_pass:
            return first_states(bert_stack(self.body), rows, self.body.device)
        indices = np.arange(len(rows))
        groups = [rows.take(indices[group]) for group in length_groups(rows.lengths)]
        return torch.cat([self._pooled_by_transformers(group) for group in groups])

    def _pooled_by_transformers(self, rows: Ragged) -> Tensor:
        tokens, mask = padded(rows, self.tokenizer.pad_token_id, self.body.device)
        if self._settings.kind == "bow":
            return pooled(self.body.get_input_embeddings()(tokens), mask, "mean")
        output = self.body(input_ids=tokens, attention_mask=mask)
        if self.body.config.model_type == "dpr":
            return output.pooler_output
        return pooled(output.last_hidden_state, mask, self._settings.pooling)

    def vectors(self, rows: Ragged, *, precise: bool = False) -> np.ndarray:
        """The rows' vectors, without gradients, and in mixed precision unless `precise`."""
        return in_batches(self, rows, self.body.device, precise=precise)
