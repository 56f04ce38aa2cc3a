"""The evaluation stage: a ranking for every query so far. The retriever gets their text and task, never their gold."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness._support.iteration import chunks
from harness.data.benchmark import JudgedQuery
from harness.documents import Query
from harness.records.record import STALE_HITS
from harness.retriever import Context, ContinualRetriever, Hit
from harness.running.exclusions import without_excluded
from harness.running.guard import checked_search
from harness.running.stale import StaleCount, current_search, retired_count

_RANKINGS = "rankings.parquet"
_SCHEMA = pa.schema([("pages", pa.list_(pa.int64())), ("scores", pa.list_(pa.float64()))])
_QUERIES_PER_CALL = 1024


def rank_queries(
    retriever: ContinualRetriever, judged: Sequence[JudgedQuery], k: int, arrived: int, context: Context
) -> list[list[Hit]]:
    """The top `k` for each query, among the `arrived` pages. The processes of a group take the batches in turn."""
    group = context.team
    own_batches = search_batches(judged)[group.rank :: group.size]
    own_rankings: dict[int, list[Hit]] = {}
    has_retired_pages = retired_count(context.corpus) > 0
    count = StaleCount()

    def search(queries: list[Query], depth: int) -> list[list[Hit]]:
        if has_retired_pages:
            return current_search(retriever, queries, depth, context.corpus, count)
        return checked_search(retriever, queries, depth, arrived)

    with context.reporter.progress("Searching", sum(map(len, own_batches))) as advance:
        for batch in own_batches:
            rankings = _search_batch(search, [judged[index] for index in batch], k, arrived)
            own_rankings.update(zip(batch, rankings, strict=True))
            advance(len(batch))
    if has_retired_pages:
        counts = group.gather(count)
        hits = sum(each.hits for each in counts)
        context.reporter.measure(STALE_HITS, 100 * sum(each.stale for each in counts) / max(hits, 1))
    by_index: dict[int, list[Hit]] = {}
    for share in group.gather(own_rankings):
        by_index |= share
    return [by_index[index] for index in range(len(judged))]


def _search_batch(
    search: Callable[[list[Query], int], list[list[Hit]]], batch: list[JudgedQuery], k: int, arrived: int
) -> list[list[Hit]]:
    """It searches so much deeper that each ranking is still `k` long without the query's excluded pages."""
    most_excluded = max(sum(page < arrived for page in item.excluded) for item in batch)
    rankings = search([item.query for item in batch], k + most_excluded)
    return [without_excluded(ranking, item, k) for ranking, item in zip(rankings, batch, strict=True)]


def search_batches(judged: Sequence[JudgedQuery]) -> list[list[int]]:
    """The queries of each call of `search`, by index. A batch holds one task's queries of one session.

    A query is thus in the same batch after every session, so that rounding cannot pass for forgetting.
    """
    by_task_and_session: dict[tuple[str, int], list[int]] = {}
    for index, item in enumerate(judged):
        by_task_and_session.setdefault((item.query.task or "", item.session), []).append(index)
    batches: list[list[int]] = []
    for _, indices in sorted(by_task_and_session.items()):
        batches += chunks(indices, _QUERIES_PER_CALL)
    return batches


def save_rankings(rankings: list[list[Hit]], folder: Path) -> None:
    pages = [[hit.page for hit in ranking] for ranking in rankings]
    scores = [[hit.score for hit in ranking] for ranking in rankings]
    pq.write_table(pa.table([pages, scores], schema=_SCHEMA), folder / _RANKINGS)


def load_rankings(folder: Path) -> list[list[Hit]]:
    rows = pq.ParquetFile(folder / _RANKINGS).read().to_pylist()
    return [list(map(Hit, row["pages"], row["scores"])) for row in rows]
