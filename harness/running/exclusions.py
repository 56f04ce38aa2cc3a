"""Pages that must not be ranked for a query: those that the data lists, and the query's own copy in the corpus.

In sets such as ArguAna every query is also a page, under the same id. BEIR takes that page out of the ranking.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from harness.config import EvaluationSettings
from harness.data.benchmark import Benchmark, JudgedQuery
from harness.retriever import Hit

SelfMatchRule = Literal["kept", "removed"]


def self_match_rule(benchmark: Benchmark, settings: EvaluationSettings) -> SelfMatchRule | None:
    """What becomes of a page that has its query's id. None if no page has."""
    if benchmark.self_matches == "none":
        return None
    if settings.self_matches == "auto":
        return "removed" if benchmark.self_matches == "same text" else "kept"
    return "removed" if settings.self_matches == "remove" else "kept"


def with_exclusions(judged: Sequence[JudgedQuery], rule: SelfMatchRule | None) -> list[JudgedQuery]:
    """The queries, with each one's namesake among its `excluded` pages if the rule says so."""
    if rule != "removed":
        return list(judged)
    with_namesakes = []
    for item in judged:
        excluded = item.excluded if item.namesake is None else (*item.excluded, item.namesake)
        with_namesakes.append(replace(item, excluded=excluded))
    return with_namesakes


def without_excluded(ranking: Sequence[Hit], item: JudgedQuery, k: int) -> list[Hit]:
    """The first `k` hits that the query allows."""
    excluded = set(item.excluded)
    return [hit for hit in ranking if hit.page not in excluded][:k]


def scored_queries(benchmark: Benchmark, settings: EvaluationSettings, session: int) -> list[JudgedQuery]:
    """The queries that are searched after this session, by default Q_0 to Q_t, with their gold as it now stands."""
    return with_exclusions(benchmark.scored_after(settings.queries, session), self_match_rule(benchmark, settings))
