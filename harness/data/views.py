"""The store as a retriever may see it: pages by number, and nothing from the future."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.data.store import Store
from harness.documents import Anchor, Corpus, LabelledQuery, Page, Provenance
from harness.errors import ProtocolError


class ArrivedPages(Corpus):
    def __init__(self, store: Store, rows: np.ndarray, numbers: np.ndarray) -> None:
        """`rows` holds the arrived pages' rows, by number; `numbers` every page's number, by row."""
        self._store, self._rows, self._numbers = store, rows, numbers

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Page]:
        return (self[number] for number in range(len(self)))

    def __getitem__(self, number: Any) -> Any:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        row, store = self._row(number), self._store
        stored = store.anchors[row]
        anchors = tuple(
            Anchor(paragraph, start, end, target)
            for (paragraph, start, end, _), target in zip(
                stored.tolist(), self._numbers[stored["target"]].tolist(), strict=True
            )
            if target < len(self)
        )
        number = int(self._numbers[row])
        return Page(number, store.ids.text(row), store.titles.text(row), tuple(store.paragraphs(row)), anchors)

    def title(self, number: int) -> str:
        return self._store.titles.text(self._row(number))

    def _row(self, number: int) -> int:
        if not -len(self) <= number < len(self):
            raise NotArrivedError(f"Page {number} has not arrived. Read only pages 0 to {len(self) - 1}.")
        return int(self._rows[number])


class NotArrivedError(ProtocolError, IndexError):
    """A retriever asked for a page of a later session."""


class LabelledQueries(Sequence[LabelledQuery]):
    """Chosen queries of the store, decoded as they are read: KILT's R0 has over a million."""

    def __init__(self, store: Store, indices: np.ndarray, numbers: np.ndarray) -> None:
        self._store, self._indices, self._numbers = store, indices, numbers

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[LabelledQuery]:
        return map(self._decode, self._store.query_rows(self._indices))

    def __getitem__(self, index: Any) -> Any:
        chosen = LabelledQueries(self._store, np.atleast_1d(self._indices[index]), self._numbers)
        return chosen if isinstance(index, slice) else next(iter(chosen))

    def _decode(self, row: dict[str, Any]) -> LabelledQuery:
        return LabelledQuery(
            text=row["text"],
            task=self._store.manifest.tasks[row["dataset"]],
            evidence=tuple(tuple(map(self._provenance, cited)) for cited in row["evidence"] if cited),
            answers=tuple(row["answers"]),
            paraphrases=tuple(row["paraphrases"]),
            dataset=row["dataset"],
        )

    def _provenance(self, cited: dict[str, Any]) -> Provenance:
        span = None
        # KILT counts the title as paragraph 0; `Page.paragraphs` does not hold it.
        if cited["span"] and cited["span"][0] > 0:
            first, start, last, end = cited["span"]
            span = (first - 1, start, last - 1, end)
        return Provenance(int(self._numbers[cited["row"]]), cited["bleu_score"], span)
