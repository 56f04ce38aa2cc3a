"""SEAL, Search Engines with Autoregressive Language models (Bevilacqua et al. 2022).

It generates n-grams that occur in the corpus, and scores pages by the n-grams that they contain.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field

from baselines.seal.decoding import Ngram, decode_ngrams
from baselines.seal.scoring import ScoredNgram, score_pages, weight
from baselines.seal.spans import overlapping_spans
from baselines.seal.suffix_array import Occurrences, SuffixArray
from harness._support.arrays import Ragged, offsets_of
from harness._support.iteration import chunks
from harness.documents import Corpus, LabelledQuery, Query
from harness.neural.batching import map_in_length_batches
from harness.neural.devices import require_memory
from harness.neural.fast.network import network_of, tokens_per_search_batch
from harness.neural.generative.backbone import PAIRS_AT_ONCE, Backbone, likelihood
from harness.neural.generative.backbone_settings import (
    LAPTOP_BACKBONE,
    LAPTOP_FINETUNING,
    SMOKE_BACKBONE,
    BackboneSettings,
)
from harness.neural.generative.search import SearchSettings
from harness.neural.generative.stepping import Stepper, require_own_decoder
from harness.neural.training.examples import Examples
from harness.neural.training.loop import SMOKE_TRAINING, TrainingPhase, TrainingSettings, train
from harness.neural.training.pairs import Pair, single_page_pairs
from harness.retriever import Context, ContinualRetriever, Hit, Labels, Outline, Ranking, Recipe, Session
from harness.settings import Scope, Settings
from harness.spaces import Range

_BYTES_PER_TOKEN_OF_TEXT = 4
_BYTES_PER_TOKEN_TO_SORT = 48  # two suffixes a token, of 8 bytes at this size, and NumPy's copies of them
_BATCH_TOKENS = 8192
_PAGES_AT_ONCE = 256


class SpanSettings(Settings):
    """The spans of gold pages that the model learns to generate."""

    per_pair: int = Field(10, ge=0, description="Spans of the gold page for each labelled pair")
    words: int = Field(10, ge=1, description="Their length")


class NgramSearchSettings(Settings):
    """How n-grams are decoded, and how many pages they score."""

    beams: int = Field(15, ge=1, description="For n-grams, and for titles")
    tokens: int = Field(10, ge=0, description="The longest n-gram; 0 scores by titles alone")
    candidates: int = Field(1500, ge=1, description="Pages scored in full, chosen by an upper bound")


class SEALSettings(Settings):
    """The settings of SEAL."""

    backbone: BackboneSettings = BackboneSettings()
    spans: SpanSettings = SpanSettings()
    finetuning: TrainingSettings = TrainingSettings(min_steps=10_000)
    search: Annotated[NgramSearchSettings, Scope.SEARCH] = NgramSearchSettings()

    def unused(self) -> set[str]:
        return {"spans", "finetuning"} if self.backbone.checkpoint else set()


def _without_retired(pages: Ragged, corpus: Corpus) -> Ragged:
    """The tokens of the first pages of the corpus, with an empty row for each page that is retired."""
    is_current = np.isin(np.arange(len(pages)), corpus.current_numbers())
    if is_current.all():
        return pages
    return Ragged(pages.values[np.repeat(is_current, pages.lengths)], offsets_of(pages.lengths * is_current))


class SEAL(ContinualRetriever):
    """SEAL: generates titles and n-grams that occur in the corpus. New pages only join its index."""

    display_name = "SEAL"
    table_order = 60
    citation = """@misc{bevilacqua2022autoregressive,
  title = {Autoregressive Search Engines: Generating Substrings as Document Identifiers},
  author = {Michele Bevilacqua and Giuseppe Ottaviano and Patrick Lewis and Wen-tau Yih and Sebastian Riedel
            and Fabio Petroni},
  howpublished = {arXiv:2204.10628},
  year = {2022},
  url = {https://arxiv.org/abs/2204.10628}
}"""

    settings_type = SEALSettings
    recipe = Recipe("seal", 1)
    follows_changes = True
    learns_later_labels = True
    profiles: ClassVar = {
        "smoke": {
            "backbone": SMOKE_BACKBONE,
            "spans.per_pair": 1,
            "finetuning": {**SMOKE_TRAINING, "max_steps": 16},
            "search": {"beams": 3, "tokens": 4},
        },
        "laptop": {
            "backbone": LAPTOP_BACKBONE,
            "spans.per_pair": 1,
            "finetuning": LAPTOP_FINETUNING,
            "search": {"beams": 5, "tokens": 5, "candidates": 100},
        },
    }
    ablations: ClassVar = {"titles_only": {"search.tokens": 0}}
    space: ClassVar = {"finetuning.learning_rate": Range(1e-5, 2e-3, log=True), "spans.per_pair": Range(1, 10)}

    settings: SEALSettings
    backbone: Backbone

    @classmethod
    def check(cls, settings: SEALSettings, outline: Outline, context: Context) -> None:
        if not settings.backbone.checkpoint:
            outline.require_training_queries("seal", "Or name a trained model as backbone.checkpoint.")
        tokens = outline.text_bytes / _BYTES_PER_TOKEN_OF_TEXT
        require_memory(
            tokens * _BYTES_PER_TOKEN_TO_SORT,
            torch.device("cpu"),
            f"Building a suffix array of some {tokens / 1e9:.1f} billion tokens",
            "Use fewer pages (`harness data prepare --max-pages`).",
        )

    def learn_base(self, session: Session, labels: Labels) -> None:
        self.backbone = Backbone.start(self.settings.backbone, self.context, session.seed_for("weights"))
        require_own_decoder(self.backbone.model, "seal")
        self._add_pages(session, old_pages=Ragged.of([]))
        if not self.settings.backbone.checkpoint:
            self._finetune(session, labels.train)
        self._prepare_search()

    def learn(self, session: Session) -> None:
        self._add_pages(session, old_pages=_without_retired(self._index.pages, session.corpus))
        if not session.train_queries:
            return
        if self.settings.backbone.checkpoint:
            self.context.reporter.notice("backbone.checkpoint is taken as it is, so later labels are not used.")
        else:
            self._finetune(session, session.train_queries)
            self._prepare_search()

    def _add_pages(self, session: Session, old_pages: Ragged) -> None:
        """Index each page as: title, end token, text, end token. Only new ones are tokenised, but all are sorted."""
        self.backbone.add_titles(session)
        titles = self.backbone.docids.paths
        end = self.backbone.special_tokens.end
        parts = [old_pages]
        for pages in chunks(self.context.reporter.track(session.new, "Tokenising pages"), _PAGES_AT_ONCE):
            texts = self._tokenise([session.corpus[page].text for page in pages])
            rows = [[*titles[page].tolist(), end, *text, end] for page, text in zip(pages, texts, strict=True)]
            parts.append(Ragged.of(rows))
        self._index = SuffixArray.build(Ragged.join(parts), end)

    def _tokenise(self, texts: Sequence[str]) -> list[list[int]]:
        """With one space before every word, so that it has the same tokens in a page and in a span."""
        return self.backbone.input_tokeniser.plain([" " + " ".join(text.split()) for text in texts])

    def _with_span_marker(self, inputs: Ragged) -> Ragged:
        """One more token at the end of a query tells the model to generate a span, not a title."""
        marker = self.backbone.special_tokens.separator
        return Ragged.of([[*row, marker] for row in inputs.tolist()])

    def _finetune(self, session: Session, queries: Sequence[LabelledQuery]) -> None:
        settings = self.settings.finetuning
        with self.backbone.training() as model:
            phase = TrainingPhase.within(session, "finetuning", self.context)
            examples = phase.spool(self._examples(session, queries))
            train(model, likelihood(model, settings), examples, settings, phase)

    def _examples(self, session: Session, queries: Sequence[LabelledQuery]) -> Iterator[Examples]:
        """From each labelled query to its gold page's title, and to spans of that page."""
        random = np.random.default_rng(session.seed_for("spans"))
        all_pairs = single_page_pairs(self.context.reporter.track(queries, "Drawing spans"))
        for pairs in chunks(all_pairs, PAIRS_AT_ONCE):
            title_examples, _ = self.backbone.examples(pairs)
            yield title_examples
            yield self._span_examples(session, pairs, title_examples.sources, random)

    def _span_examples(
        self, session: Session, pairs: Sequence[Pair], inputs: Ragged, random: np.random.Generator
    ) -> Examples:
        settings = self.settings.spans
        spans: list[str] = []
        span_counts = []
        for pair in pairs:
            page = session.corpus[pair.pages[0]]
            drawn = overlapping_spans(pair.text, page.text, settings.words, settings.per_pair, random)
            spans += drawn
            span_counts.append(len(drawn))
        pair_of_span = np.repeat(np.arange(len(pairs)), span_counts)
        targets = Ragged.of(self._tokenise(spans))
        examples = Examples(self._with_span_marker(inputs.take(pair_of_span)), targets)
        return examples.take(np.flatnonzero(targets.lengths))

    def _prepare_search(self) -> None:
        self._title_searcher = self.backbone.searcher(SearchSettings(beams=self.settings.search.beams))
        self._network = network_of(self.backbone.model, searching=True)

    @torch.inference_mode()
    def search(self, queries: Sequence[Query], k: int) -> Sequence[Ranking]:
        if not self._title_searcher.is_current(self.backbone.model):  # a method that builds on this one has trained it
            self._prepare_search()
        settings = self.settings.search
        inputs = self.backbone.inputs(queries)
        titles_by_query = self._title_searcher.search(inputs, self.backbone.docids.trie, max(k, settings.beams))
        if not settings.tokens or not self._index.everything.size:
            return [self._rank(titles, [], k) for titles in titles_by_query]

        batch_tokens = tokens_per_search_batch(self._network, _BATCH_TOKENS, settings.beams)
        ngrams_by_query = map_in_length_batches(
            self._decode_ngrams, self._with_span_marker(inputs), settings.beams, batch_tokens
        )
        return [self._rank(titles, ngrams, k) for titles, ngrams in zip(titles_by_query, ngrams_by_query, strict=True)]

    def _decode_ngrams(self, batch: Ragged) -> list[list[Ngram]]:
        settings = self.settings.search
        stepper = Stepper(self._network, batch, settings.tokens)
        start = self.backbone.special_tokens.start
        return decode_ngrams(stepper, len(batch), start, self._index, settings.beams, settings.tokens)

    def _rank(self, titles: Sequence[Hit], ngrams: Sequence[Ngram], k: int) -> Ranking:
        """Pages by their titles and n-grams. Decoded titles that earned no score fill up the ranking."""
        candidates = max(k, self.settings.search.candidates)
        hits = score_pages(self._scored_ngrams(titles, ngrams), self._index.pages.offsets, candidates)[:k]
        scored_pages = {hit.page for hit in hits}
        unscored = [Hit(title.page, 0) for title in titles if title.page not in scored_pages]
        return [*hits, *unscored][:k]

    def _scored_ngrams(self, titles: Sequence[Hit], ngrams: Sequence[Ngram]) -> list[ScoredNgram]:
        pages = self._index.pages
        corpus_tokens = len(pages.values)
        scored = []
        for page, log_probability in titles:  # a title occurs only at the start of its own page
            tokens = self.backbone.docids.paths[page].tolist()
            occurrence = Occurrences(pages.offsets[[page]], np.array([page]))
            scored.append(ScoredNgram(tokens, weight(log_probability, 1, corpus_tokens), occurrence))
        for ngram in ngrams:
            ngram_weight = weight(ngram.log_probability, ngram.matches.size, corpus_tokens)
            if ngram_weight:
                scored.append(ScoredNgram(ngram.tokens, ngram_weight, self._index.places(ngram.matches)))
        return scored

    def save(self, folder: Path) -> None:
        self.backbone.save(folder)
        self._index.save(folder / "index")

    def load(self, folder: Path) -> None:
        self.backbone = Backbone.load(folder, self.settings.backbone, self.context)
        self._index = SuffixArray.open(folder / "index", self.backbone.special_tokens.end)
        self._prepare_search()
