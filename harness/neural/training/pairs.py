"""Training pairs for generative retrievers: a query's text, and the pages whose docids are its target."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness._support.iteration import chunks
from harness._support.reporter import Reporter
from harness.documents import BULLET, HEADING, Anchor, Corpus, LabelledQuery, Page, Provenance, Task
from harness.retriever import Session
from harness.text import MENTION_END, MENTION_START, Span, context_span, focus_of

MIN_BLEU = 0.5
"""A gold page is well aligned, and is trained on, if KILT matched its evidence with a BLEU score above this."""

MAX_DOCIDS = 5
"""The most pages that one target names."""

_ROWS_PER_BATCH = 8192
_SCHEMA = pa.schema([("text", pa.string()), ("pages", pa.list_(pa.int32())), ("focus", pa.list_(pa.int32()))])


@dataclass(frozen=True, slots=True)
class Pair:
    """A training example before it is tokenised: a query, and the pages that the model should retrieve for it.

    Attributes:
        text: The query, real or made up.
        pages: The `Page.number` of each target page, in the order in which their docids are generated. There must be
            at least one, and each must have arrived.
        focus: The start and end, in characters, of the part of `text` that matters most. If the text is too long for
            the model, what lies around this part is kept. By default that is its beginning.
    """

    text: str
    pages: tuple[int, ...]
    focus: Span = (0, 0)

    @property
    def keeps_its_end(self) -> bool:
        """Whether it is cut as a dialogue is, from the front."""
        return self.focus == focus_of(self.text, Task.DIALOGUE)


def labelled_pairs(queries: Iterable[LabelledQuery]) -> Iterator[Pair]:
    """The fine-tuning pairs: each wording of a query with each of its sets of evidence (CorpusBrain++, §3.1.4)."""
    for query in queries:
        targets = [_well_aligned_pages(evidence) for evidence in query.evidence]
        for pages in dict.fromkeys(targets):
            if not pages:
                continue
            for text in (query.text, *query.paraphrases):
                yield Pair(text, pages, focus_of(text, query.task))


def later_pairs(session: Session) -> Iterator[Pair]:
    """The fine-tuning pairs of a later session's own labels. It has some only under `split.labels=every_session`."""
    return labelled_pairs(session.train_queries)


def is_well_aligned(provenance: Provenance) -> bool:
    return provenance.bleu_score > MIN_BLEU


def _well_aligned_pages(evidence: Iterable[Provenance]) -> tuple[int, ...]:
    distinct = dict.fromkeys(provenance.page for provenance in evidence if is_well_aligned(provenance))
    return tuple(distinct)[:MAX_DOCIDS]


def single_page_pairs(queries: Iterable[LabelledQuery]) -> Iterator[Pair]:
    """The fine-tuning pairs for a model that names one page at a time: each wording with each gold page, once."""
    for query in queries:
        pairs: list[Pair] = []
        for pair in labelled_pairs([query]):
            pairs.extend(Pair(pair.text, (page,), pair.focus) for page in pair.pages)
        yield from dict.fromkeys(pairs)


def pair_table(pairs: Iterable[Pair]) -> pa.Table:
    """The pairs as an Arrow table, in which they can be kept from one session to the next."""
    rows = ({"text": pair.text, "pages": pair.pages, "focus": pair.focus} for pair in pairs)
    batches = [pa.RecordBatch.from_pylist(chunk, _SCHEMA) for chunk in chunks(rows, _ROWS_PER_BATCH)]
    return pa.Table.from_batches(batches, _SCHEMA)


def table_pairs(table: pa.Table) -> Iterator[Pair]:
    """The pairs that `pair_table` made a table of."""
    for batch in table.to_batches(_ROWS_PER_BATCH):
        for row in batch.to_pylist():
            yield Pair(row["text"], tuple(row["pages"]), tuple(row["focus"]))


def current_pairs(pairs: Iterable[Pair], corpus: Corpus) -> Iterator[Pair]:
    """The pairs with each edited page's current number, and without removed pages. A pair that has none left goes."""
    arrived = range(len(corpus))
    for pair in pairs:
        # A number that no page has is left for training to refuse.
        numbers = [corpus.current(page) if page in arrived else page for page in map(int, pair.pages)]
        if numbers == list(pair.pages):
            yield pair
            continue
        pages = tuple(dict.fromkeys(number for number in numbers if number is not None))
        if pages:
            yield replace(pair, pages=pages)


def updated_table(table: pa.Table, session: Session, reporter: Reporter) -> pa.Table:
    """A table of labelled pairs from earlier sessions, after this session's edits and removals and with its labels."""
    if session.retired:
        pages = table["pages"].combine_chunks()
        is_retired = np.isin(pages.flatten(), list(session.retired))
        is_outdated = np.zeros(len(table), bool)
        is_outdated[pc.list_parent_indices(pages).to_numpy()[is_retired]] = True
        followed = pair_table(current_pairs(table_pairs(table.filter(is_outdated)), session.corpus))
        reporter.measure("dropped_pairs", int(is_outdated.sum()) - len(followed))
        table = pa.concat_tables([table.filter(~is_outdated).cast(_SCHEMA), followed])
    if session.labels:
        table = pa.concat_tables([table.cast(_SCHEMA), pair_table(later_pairs(session))])
    return table


def anchor_pair(page: Page, anchor: Anchor) -> Pair:
    """An entity-linking pair made from a hyperlink: its sentence, with the anchor text marked, and its target."""
    paragraph = page.paragraphs[anchor.paragraph]
    start, end = context_span(paragraph, anchor.start, anchor.end)
    before = paragraph[start : anchor.start].removeprefix(HEADING).removeprefix(BULLET)
    mention = paragraph[anchor.start : anchor.end]
    after = paragraph[anchor.end : end]
    marked = f"{before} {MENTION_START} {mention} {MENTION_END} {after}"
    text = " ".join(marked.split())
    return Pair(text, (anchor.target,), focus_of(text, Task.ENTITY_LINKING))
