"""The examples that DSI++ and CLEVER train on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from baselines.dsi.indexing_accuracy import log_indexing_accuracy
from baselines.dsi.model import DocidModel
from baselines.dsi.settings import DocidSettings
from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness._support.reporter import Reporter
from harness.documents import LabelledQuery
from harness.neural.generative.query_generator import QueryGenerator
from harness.neural.training.budget import session_budget
from harness.neural.training.examples import Examples
from harness.neural.training.loop import TrainingPhase, TrainingSettings
from harness.neural.training.pairs import MIN_BLEU, Pair, single_page_pairs
from harness.retriever import Context, Labels, Ranking, Session

_EXAMPLES_PER_CHUNK = 2048

_Ranker = Callable[[Ragged, int], Sequence[Ranking]]


def fit_query_generator(
    model: DocidModel, session: Session, labels: Labels, settings: DocidSettings, context: Context
) -> QueryGenerator:
    """Train, on the labelled queries, the model that writes queries for the pages of later sessions."""
    phase = TrainingPhase.within(session, "generator", context)
    pairs = single_page_pairs(labels.train)
    return QueryGenerator.fit(model.pretrained, pairs, session.corpus, settings.backbone, settings.generator, phase)


def taught_pages(session: Session) -> list[int]:
    """The pages that a later session has something to teach about: the new ones, and the gold of its labels."""
    return sorted({*session.new, *(pair.pages[0] for pair in _later_single_page_pairs(session))})


def _later_single_page_pairs(session: Session) -> Iterator[Pair]:
    return single_page_pairs(session.train_queries)


@dataclass(frozen=True)
class TrainingData:
    """The examples of one session. `docid` gives the tokens that the decoder must write for a page."""

    session: Session
    model: DocidModel
    docid: Callable[[int], Sequence[int]]
    reporter: Reporter

    def _examples(self, sources: Ragged, pages: Sequence[int]) -> Examples:
        docids = Ragged.of([self.docid(page) for page in pages])
        return Examples(sources, docids, Ragged.of([[page] for page in pages]))

    def indexing(self, pages: Iterable[int], copies: int = 1) -> Iterator[Examples]:
        """The indexing examples of the pages, which map the start of a page to its docid."""
        for chunk in chunks(pages, _EXAMPLES_PER_CHUNK):
            examples = self._examples(self._page_inputs(chunk), chunk)
            yield from [examples] * copies

    def _retrieval(self, all_pairs: Iterable[Pair]) -> Iterator[Examples]:
        """The retrieval examples of the pairs, which map a labelled query to the docid of a gold page."""
        for pairs in chunks(all_pairs, _EXAMPLES_PER_CHUNK):
            encoded = self.model.input_tokeniser.pairs(pairs)
            yield self._examples(Ragged.of(encoded.tokens), [pair.pages[0] for pair in pairs])

    def base(self, queries: Sequence[LabelledQuery], ratio: float) -> Iterator[Examples]:
        """The base session's examples: an indexing example for each page, and a retrieval example for each pair.

        The scarcer kind is repeated until there are about `ratio` indexing examples to one retrieval example.
        """
        pages = self.session.new
        pair_count = sum(1 for _ in single_page_pairs(queries))
        if not pair_count:
            self.reporter.notice(f"No gold page of R0 has a bleu_score above {MIN_BLEU}, so no query was trained on.")
        wanted_per_page = ratio * pair_count / len(pages)
        page_copies = max(1, round(wanted_per_page))
        yield from self.indexing(self.reporter.track(pages, "Reading pages"), page_copies)

        for examples in self._retrieval(single_page_pairs(queries)):
            pair_copies = max(1, round(1 / wanted_per_page))
            yield from [examples] * pair_copies

    def later(
        self, old: Sequence[int], generator: QueryGenerator, copies: int, queries: int, new_copies: int | None = None
    ) -> Iterator[Examples]:
        """A later session's examples: per new or `old` page, `copies` indexing examples and `queries` generated.

        A new page has `new_copies` in place of `copies`, if that is given. If the session has labels, each of their
        pairs adds a retrieval example.
        """
        pages = [*old, *self.session.new]
        self.reporter.measure("replayed_pages", len(old))
        yield from self.indexing(pages, copies)
        if new_copies:
            yield from self.indexing(self.session.new, new_copies - copies)

        page_of_query = self.reporter.track(np.repeat(pages, queries).tolist(), "Generating queries")
        for index, chunk in enumerate(chunks(page_of_query, _EXAMPLES_PER_CHUNK)):
            seed = self.session.seed_for("generated queries", index)
            generated = generator.sample((self.session.corpus[page] for page in chunk), seed)
            yield self._examples(Ragged.of(generated), chunk)

        yield from self._retrieval(_later_single_page_pairs(self.session))

    def within_budget(self, update: TrainingSettings) -> TrainingSettings:
        """The settings of a later session's training, with its share of any budget. Its labels come on top."""
        tokens = session_budget(update.budget, self.session.corpus, self.session.new)
        if tokens is None:
            return update
        for examples in self._retrieval(_later_single_page_pairs(self.session)):
            tokens += update.epochs * examples.tokens
        return update.with_budget(tokens)

    def log_indexing_accuracy(self, rank: _Ranker) -> None:
        log_indexing_accuracy(self.session, lambda pages: rank(self._page_inputs(pages), 1), self.reporter)

    def _page_inputs(self, pages: Iterable[int]) -> Ragged:
        return self.model.page_inputs(self.session.corpus[page] for page in pages)
