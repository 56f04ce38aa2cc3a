"""What a reader of a run's scores must know of its protocol, and of how the method met it."""

import numpy as np

from harness._support.overriding import learn_declares
from harness.config import RunConfig
from harness.data.benchmark import Benchmark, QuerySet
from harness.data.scored_cells import ENDS_NOTE
from harness.records.record import STALE_HITS
from harness.running.stages import Stage


def benchmark_notices(benchmark: Benchmark, queries: QuerySet, session: int) -> list[str]:
    """Those that arise with `session`."""
    notices = _without_gold(benchmark, queries, session)
    if session == benchmark.sessions[-1]:
        notices += _lopsided(benchmark, queries)
        if benchmark.cells == "ends":
            notices.append(ENDS_NOTE)
        if benchmark.history.superseded:
            notices.append(
                f"{benchmark.history.superseded:,} rows of documents are never shown, since a later row for the same "
                "page falls into the same session. Raise split.sessions to show more of them."
            )
    return notices


def method_notices(config: RunConfig, search: Stage, session: int, queries: int) -> list[str]:
    """Those that arise with `session`, after which the method searched so many `queries` in the stage `search`."""
    notices = []
    if session == 0 and search.manifest.journal.measures.get("truncated_queries", 0) > queries / 2:
        notices.append(
            f"{config.name} read only a part of most queries, which are longer than its limit of tokens. "
            "With --dry-run, the same command lists that setting."
        )
    if search.manifest.journal.measures.get(STALE_HITS):
        notices.append(
            f"{config.name} returned pages that had been edited or removed. Their current versions stand in for them, "
            f"or deeper hits; the measure {STALE_HITS} has their share."
        )
    if session == 1 and config.protocol.split.labels == "every_session" and not _learns_later_labels(config):
        notices.append(f"Later sessions bring labels, but {config.name} does not declare that it learns from them.")
    return notices


def _learns_later_labels(config: RunConfig) -> bool:
    of_parts = (_learns_later_labels(part.config) for part in config.parts.values())
    return learn_declares(config.retriever_type, "learns_later_labels") or any(of_parts)


def _without_gold(benchmark: Benchmark, queries: QuerySet, session: int) -> list[str]:
    if not benchmark.has_moving_gold:
        return []
    notices = []
    counts = []
    for earlier in benchmark.scored_sessions(session):
        missing = len(benchmark.scored_indices(queries, earlier)) - len(benchmark.judged(queries, earlier, session))
        if missing:
            counts.append(f"{missing:,} of Q{earlier}")
    if counts:
        notices.append(f"After session {session}, queries without gold are left out: {', '.join(counts)}.")
    unlabelled = len(benchmark.roles.indices("train", session)) - len(benchmark.query_indices("train", session))
    if unlabelled:
        notices.append(f"{unlabelled:,} train queries of session {session} have no gold yet, and are no labels.")
    return notices


def _lopsided(benchmark: Benchmark, queries: QuerySet) -> list[str]:
    """Under KILT++'s rule, a query with many gold pages nearly always waits for the last session."""
    roles = benchmark.roles
    last = benchmark.sessions[-1]
    is_scored = roles.masks[queries]
    is_late = is_scored & (roles.sessions == last)
    if benchmark.split.join != "last_gold" or 2 * is_late.sum() <= is_scored.sum():
        return []
    has_time = benchmark.store.queries["session"].is_valid().to_numpy() & (benchmark.split.order == "given")
    would_move = is_late & ~has_time & (roles.first_gold_sessions < last)
    if 2 * np.sum(would_move) <= is_late.sum():
        return []
    return [
        f"{is_late.sum():,} of the {is_scored.sum():,} queries fall into the last session, since each waits for its "
        "last gold page. With --set split.join=first_gold, a query joins with its first."
    ]
