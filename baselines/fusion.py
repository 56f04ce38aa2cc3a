"""The fusion of two methods' rankings: by reciprocal ranks (Cormack et al. 2009), or by a weighted sum of scores."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from harness.documents import Query
from harness.retriever import ContinualRetriever, Hit, Part, Ranking, Recipe
from harness.settings import Scope, Settings
from harness.spaces import Choice, Range

Rule = Literal["reciprocal_rank", "min_max", "z_score"]

_LEAST_SPREAD = 1e-9  # so that equal scores all become 0


class FusionSettings(Settings):
    """How a part's ranking is turned into scores that can be added, and how much each part counts."""

    rule: Annotated[Rule, Scope.SEARCH] = Field("reciprocal_rank", description="reciprocal_rank, min_max or z_score")
    offset: Annotated[float, Scope.SEARCH] = Field(60, ge=0, description="The k in 1 / (k + rank)")
    weight: Annotated[float, Scope.SEARCH] = Field(
        0.5, ge=0, le=1, description="The first part's share of a score; the second has the rest"
    )

    def unused(self) -> set[str]:
        return set() if self.rule == "reciprocal_rank" else {"offset"}


def normalised_scores(ranking: Ranking, settings: FusionSettings) -> np.ndarray:
    """The scores of a ranking with at least one hit, on a scale that all methods share."""
    scores = np.array([hit.score for hit in ranking])
    if settings.rule == "reciprocal_rank":
        ranks = np.arange(1, len(scores) + 1)
        return 1 / (settings.offset + ranks)
    if settings.rule == "min_max":
        return (scores - scores.min()) / max(np.ptp(scores), _LEAST_SPREAD)
    return (scores - scores.mean()) / max(scores.std(), _LEAST_SPREAD)


def fused(first: Ranking, second: Ranking, settings: FusionSettings) -> list[Hit]:
    """Every page of either ranking. One that lacks a page adds 0. Ties keep the order of `first`, then of `second`."""
    totals = Counter[int]()
    for ranking, weight in ((first, settings.weight), (second, 1 - settings.weight)):
        if ranking and weight:
            scores = weight * normalised_scores(ranking, settings)
            totals.update(dict(zip((hit.page for hit in ranking), scores.tolist(), strict=True)))
    return [Hit(page, score) for page, score in totals.most_common()]


class Fusion(ContinualRetriever):
    """The fused rankings of any two methods: by default, reciprocal ranks of BM25 and an embedding model."""

    display_name = "Fusion"
    table_order = 42
    ablation_names: ClassVar = {
        "min_max": "Fusion (min-max)",
        "z_score": "Fusion (z-scores)",
        "with_dpr": "Fusion with DPR",
    }

    parts: ClassVar = {"first": Part("bm25", depth=100), "second": Part("embedding", depth=100)}
    settings_type = FusionSettings
    recipe = Recipe("fusion", 1)
    ablations: ClassVar = {
        "min_max": {"rule": "min_max"},
        "z_score": {"rule": "z_score"},
        "with_dpr": {"second.method": "dpr"},
    }
    space: ClassVar = {"rule": Choice("reciprocal_rank", "min_max", "z_score"), "weight": Range(0.1, 0.9)}
    citation = """
        @inproceedings{cormack2009rrf,
          title = {Reciprocal Rank Fusion Outperforms {C}ondorcet and Individual Rank Learning Methods},
          author = {Cormack, Gordon V. and Clarke, Charles L. A. and B{\\"u}ttcher, Stefan},
          booktitle = {Proceedings of the 32nd International ACM SIGIR Conference},
          year = {2009},
          doi = {10.1145/1571941.1572114},
        }
    """

    settings: FusionSettings

    def search(self, queries: Sequence[Query], k: int) -> list[Ranking]:
        pairs = zip(self.part("first").search(queries), self.part("second").search(queries), strict=True)
        return [fused(first, second, self.settings)[:k] for first, second in pairs]
