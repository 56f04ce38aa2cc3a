"""What a model that generates titles is trained on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.documents import LabelledQuery
from harness.tasks import Span, focus_of

MIN_BLEU = 0.5
MAX_DOCIDS = 5


@dataclass(frozen=True, slots=True)
class Pair:
    """A query and the numbers of its pages. If `text` is too long, what lies around `focus` is kept."""

    text: str
    pages: tuple[int, ...]
    focus: Span = (0, 0)


def labelled_pairs(queries: Iterable[LabelledQuery]) -> Iterator[Pair]:
    """Fine-tuning pairs (§3.1.4): each wording of a query with each of its well-aligned evidence sets."""
    for query in queries:
        aligned = ([cited.page for cited in pages if cited.bleu_score > MIN_BLEU] for pages in query.evidence)
        for pages in dict.fromkeys(tuple(dict.fromkeys(pages))[:MAX_DOCIDS] for pages in aligned if pages):
            for text in (query.text, *query.paraphrases):
                yield Pair(text, pages, focus_of(text, query.task))
