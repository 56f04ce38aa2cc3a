"""Relabel's settings, and their values in three sizes."""

from typing import Annotated

from pydantic import Field

from harness.neural.generative.search import SearchSettings
from harness.neural.training.budget import LAPTOP_BUDGET
from harness.neural.training.loop import SMOKE_TRAINING, UNREGULARISED_TRAINING, TrainingSettings
from harness.settings import Overrides, Scope, Settings
from methods.corpusbrain.base_session import BaseSessionSettings


class MixSettings(Settings):
    """How many pairs of each kind a session trains on, for each of its new pages. Under a budget, proportions."""

    labelled: float = Field(3, ge=0, description="Labelled queries, replayed")
    pseudo: float = Field(6, ge=0, description="Pseudo-queries, of any current page")
    new_weight: float = Field(2, gt=0, description="A page of the session gets so many times an earlier one's")
    span_words: int = Field(12, ge=1, description="The words of a pseudo-query that is a span of its page")
    key_words: int = Field(5, ge=1, description="The words of one that is drawn from its page's rare words")
    borrowed_words: int = Field(4, ge=0, description="Each starts with so many of a labelled query")

    def unused(self) -> set[str]:
        return set() if self.pseudo else {"new_weight", "span_words", "key_words", "borrowed_words"}


class TeacherSettings(Settings):
    """How the labels of an edited or removed page are divided among its new version and its heirs."""

    heir_similarity: float | None = Field(
        0.25, gt=0, le=1, description="A new page this like a retired one shares its labels; null is none"
    )
    temperature: float = Field(0.05, gt=0, description="Of the softmax over a query's tf-idf cosines")
    head_start: float = Field(0.05, ge=0, description="Added to the cosine of the page's own new version")

    def unused(self) -> set[str]:
        return set() if self.heir_similarity else {"temperature", "head_start"}


class RelabelSettings(BaseSessionSettings):
    """The base session's settings and those of `search` are handed on to Direct, which Relabel starts from."""

    mix: Annotated[MixSettings, Scope.LATER] = MixSettings()
    teacher: Annotated[TeacherSettings, Scope.LATER] = TeacherSettings()
    update: Annotated[TrainingSettings, Scope.LATER] = TrainingSettings(learning_rate=1e-5, batch_tokens=1024)
    search: Annotated[SearchSettings, Scope.SEARCH] = SearchSettings()


PROFILES: dict[str, Overrides] = {
    "smoke": {"update": {**SMOKE_TRAINING, "max_steps": 2}},
    "laptop": {
        "update": {**UNREGULARISED_TRAINING, "learning_rate": 5e-4, "batch_tokens": 768, "min_steps": 4},
        "update.budget": LAPTOP_BUDGET,
    },
}
