"""A run's retriever, to search by hand or to export."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness._support.storage import require_empty
from harness.data.readers.folder import task_named
from harness.documents import Query, Task
from harness.errors import UserError
from harness.retriever import Hit
from harness.running.restore import Restored
from harness.running.stale import current_search


@dataclass(frozen=True)
class SearchHit:
    """A page that was found: its `title`, its `id` in the benchmark, and the `session` in which it arrived."""

    title: str
    id: str
    session: int
    score: float


class TrainedRetriever:
    """A method as it stood after one session.

    Attributes:
        method: The `ContinualRetriever` itself.
        corpus: The pages that it has learned, by number.
    """

    def __init__(self, restored: Restored) -> None:
        self.method = restored.retriever
        self.corpus = restored.corpus
        self._benchmark = restored.benchmark

    def __repr__(self) -> str:
        return f"<{type(self.method).__name__}, trained on {len(self.corpus.current_numbers()):,} pages>"

    def search(self, queries: Iterable[str | Query], k: int = 10, *, task: str | None = None) -> list[list[SearchHit]]:
        """The best `k` pages for each query, best first.

        Args:
            queries: Texts, or `Query` objects that name their own task.
            k: The most pages for a query.
            task: The texts' task, for a method with a model for each. By default the benchmark's, if it has only one.
        """
        if isinstance(queries, str):
            raise UserError(f"`search` takes several queries. Write search([{queries!r:.60}]).")
        if k < 1:
            raise UserError(f"k cannot be {k}. Ask for at least one page.")
        known_task = self._only_task() if task is None else task_named(task)
        asked = [query if isinstance(query, Query) else Query(query, known_task) for query in queries]
        for query in asked:
            require_text(query.text)
        rankings = current_search(self.method, asked, k, self.corpus) if asked else []
        return [[self._described(hit) for hit in ranking] for ranking in rankings]

    def export(self, folder: str | Path) -> Path:
        """Write its generative model into a new folder, which transformers and peft load without the harness."""
        folder = Path(folder).expanduser().resolve()
        require_empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self.method.export_model(folder)
        except BaseException:
            shutil.rmtree(folder)  # half a model must not pass for a whole one
            raise
        return folder

    def _only_task(self) -> Task | None:
        tasks = self._benchmark.tasks
        return tasks[0] if len(tasks) == 1 else None

    def _described(self, hit: Hit) -> SearchHit:
        [session] = self._benchmark.history.present_since([hit.page])
        return SearchHit(self.corpus.title(hit.page), self._benchmark.page_id(hit.page), int(session), hit.score)


def require_text(query: object) -> None:
    if not isinstance(query, str):
        raise UserError(f"The query {query!r:.60} is not text. Give each query as a string.")
    if not query.strip():
        raise UserError("The query is empty. Give some text to search for.")
