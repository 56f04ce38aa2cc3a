"""The settings of a sequence-to-sequence backbone, and their values under `smoke` and `laptop`."""

from typing import Annotated, Self

from pydantic import Field

from harness.neural.export_folder import TextFormat
from harness.neural.fast.guard import IMPLEMENTATION_HELP, Implementation
from harness.neural.model_names import CHECKPOINT, MODEL
from harness.neural.tokenising import ShortMarkers
from harness.neural.training.loop import UNREGULARISED_TRAINING
from harness.settings import OPT_IN, Settings


class Seq2SeqSettings(Settings):
    """Which sequence-to-sequence model to start from, and how it reads its inputs."""

    model: Annotated[str, MODEL] = Field(
        "facebook/bart-large", description="A hub name, a folder, or random:t5 or random:bart"
    )
    input_tokens: int = Field(384, ge=8, description="Longer inputs are cut around what matters")
    train_embeddings: bool = Field(True, description="Whether full training also changes the token embeddings")
    short_markers: ShortMarkers = False
    implementation: Annotated[Implementation, OPT_IN] = Field("auto", description=IMPLEMENTATION_HELP)


class BackboneSettings(Seq2SeqSettings):
    """The settings of a `Backbone`."""

    checkpoint: Annotated[str | None, CHECKPOINT] = Field(
        None, description="A trained model, which takes the place of session 0"
    )
    leading_space: bool = Field(True, description="Tokenise titles as they stand inside a sentence")

    def unused(self) -> set[str]:
        return {"model"} if self.checkpoint else set()

    @property
    def source(self) -> str:
        """The name of the model to load."""
        return self.checkpoint or self.model

    def without_leading_space(self) -> Self:
        return self.model_copy(update={"leading_space": False})

    @property
    def text_format(self) -> TextFormat:
        return TextFormat(short_markers=self.short_markers, leading_space=self.leading_space)


SMOKE_BACKBONE = {"model": "random:t5", "input_tokens": 64, "short_markers": True}
LAPTOP_BACKBONE = {"model": "google-t5/t5-small", "input_tokens": 48, "train_embeddings": False, "short_markers": True}
LAPTOP_FINETUNING = {
    **UNREGULARISED_TRAINING,
    "learning_rate": 5e-4,
    "batch_tokens": 768,
    "epochs": 2,
    "min_steps": 80,
    "max_steps": None,
}
