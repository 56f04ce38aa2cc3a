"""Graft 2's settings. The defaults are the same on every benchmark: what must differ is learned from its labels."""

from typing import Annotated

from pydantic import Field

from harness.settings import Scope, Settings


class SignalSettings(Settings):
    """What the ranker knows of a page, beside its score from the dense part."""

    lexical: bool = Field(True, description="Its score from the lexical part")
    classifier: bool = Field(True, description="Its score from the classifier part")
    listed: bool = Field(True, description="Whether it is in the dense and in the lexical part's ranking at all")
    names: bool = Field(False, description="Whether the query calls it by one of its names")
    links: bool = Field(False, description="How many pages link to it")
    demand: bool = Field(False, description="How many labelled queries ask for it")
    votes: bool = Field(True, description="Whether the nearest labelled queries ask for it")


class Graft2Settings(Settings):
    signals: SignalSettings = SignalSettings()
    voters: int = Field(10, ge=1, description="So many of the nearest labelled queries vote")
    held_out: float = Field(
        0.4, ge=0, lt=1, description="The share of pages that pass for new while weights are fitted"
    )
    heir_similarity: Annotated[float | None, Scope.LATER] = Field(
        0.2, gt=0, le=1, description="A new page this like a retired one shares its labels; null is none"
    )

    def unused(self) -> set[str]:
        return set() if self.signals.votes else {"voters"}
