"""The settings and profile values that DSI++ and CLEVER have in common."""

from typing import Annotated

from pydantic import Field

from baselines.dsi.model import DocidModelSettings
from harness.neural.generative.backbone_settings import LAPTOP_BACKBONE, SMOKE_BACKBONE
from harness.neural.generative.query_generator import GeneratorSettings
from harness.neural.training.budget import LAPTOP_BUDGET
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING, TrainingSettings
from harness.settings import Scope, Settings


class DocidSettings(Settings):
    """The settings of a `DocidModel`'s method. `training` is for the base session, and `update` for later ones."""

    backbone: DocidModelSettings = DocidModelSettings()
    generator: GeneratorSettings = GeneratorSettings()
    indexing_ratio: float = Field(2, gt=0, description="Indexing examples to a pair of R0, in the base session")
    training: TrainingSettings = TrainingSettings(epochs=20, batch_tokens=8192)
    update: Annotated[TrainingSettings, Scope.LATER] = TrainingSettings(epochs=10, batch_tokens=8192)


SMOKE = {
    "backbone": SMOKE_BACKBONE,
    "generator": {"page_tokens": 32, "query_tokens": 12, "training": {**SMOKE_TRAINING, "max_steps": 2}},
    "training": {**SMOKE_TRAINING, "max_steps": 8},
    "update": {**SMOKE_TRAINING, "max_steps": 2},
}
LAPTOP = {
    "backbone": {**LAPTOP_BACKBONE, "page_tokens": 16},
    "update.budget": LAPTOP_BUDGET,
    "generator": {
        "page_tokens": 24,
        "query_tokens": 20,
        "training": {
            **UNREGULARISED_TRAINING,
            "learning_rate": 7e-4,
            "batch_tokens": 768,
            "min_steps": 40,
            "max_steps": 120,
        },
    },
}
