"""A sequence-to-sequence model with its docids: all that a retriever which generates titles needs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness.documents import Corpus, Query
from harness.errors import UserError
from harness.neural.batching import length_batches
from harness.neural.export_folder import notice_other_text_format
from harness.neural.fast.forward import sequence_logits, sequence_loss
from harness.neural.fast.guard import guard_seq2seq
from harness.neural.fast.network import is_t5_or_bart
from harness.neural.generative.backbone_settings import BackboneSettings
from harness.neural.generative.docids import Docids, TitleSpeller
from harness.neural.generative.search import EncoderCache, Searcher, SearchSettings
from harness.neural.generative.spelling import omits_leading_space
from harness.neural.model_names import is_foreign, model_folder
from harness.neural.pretrained import Pretrained, require_positions
from harness.neural.tokenising import InputTokeniser
from harness.neural.training.examples import Examples
from harness.neural.training.loop import Loss, TrainingPhase, TrainingSettings, train
from harness.neural.training.pairs import Pair, current_pairs
from harness.neural.weights import Weights, trainable_copy
from harness.retriever import Context, Session
from harness.text import name_of

PAIRS_AT_ONCE = 2048
"""How many training pairs are tokenised together."""

_SCORING_BATCH_TOKENS = 2048  # of input; each target token takes a row of logits
_LOSS_BATCH_TOKENS = 1536
_PAGES_IN_A_NOTICE = 5
_NO_LEADING_SPACE_FILE = "no_leading_space"  # empty


def likelihood(model: Any, settings: TrainingSettings) -> Loss:
    """The training loss: cross-entropy of the target docids (Eq. 9 of CorpusBrain++)."""

    def loss(batch: Examples) -> torch.Tensor:
        return sequence_loss(
            model, batch.sources, batch.targets, dropout=settings.dropout, label_smoothing=settings.label_smoothing
        )

    return Loss(loss)


def _retired_numbers(corpus: Corpus) -> list[int]:
    """The numbers of all pages that have been edited or removed so far."""
    current = corpus.current_numbers()
    if len(current) == len(corpus):
        return []
    return np.setdiff1d(np.arange(len(corpus)), current, assume_unique=True).tolist()


class Backbone:
    """A sequence-to-sequence model that generates the titles of pages as their document identifiers (docids).

    A continual rule typically calls `add_titles` and then `train_on` in each session.

    Attributes:
        model: The transformers model. It is frozen: training works on a copy, which then replaces it.
        tokenizer: The model's tokenizer, from transformers.
        input_tokeniser: Turns texts into the model's input tokens.
        docids: The docid of every page so far, and the trie of those that are not retired.
        special_tokens: The tokens that start, separate and end docids.
        settings: Those that it was made with, but with `leading_space` off for a checkpoint that writes none.
    """

    def __init__(self, pretrained: Pretrained, docids: Docids, settings: BackboneSettings, context: Context) -> None:
        self.model = pretrained.model
        self.tokenizer = pretrained.tokenizer
        self.docids = docids
        self._context = context
        self._reporter = context.reporter
        self._trains_embeddings = settings.train_embeddings
        self._finished_phases: set[tuple[int, Path]] = set()

        require_positions(self.model, settings.input_tokens, "backbone.input_tokens")
        if is_t5_or_bart(self.model):
            guard_seq2seq(self.model, settings.implementation, self._reporter)
        else:
            self._reporter.notice(
                f"Only BART and T5 have fast paths, so {self.model.config.model_type} trains and searches through "
                "transformers' own forward and generate. That is several times slower, and never approximate."
            )

        self.input_tokeniser = InputTokeniser(
            self.tokenizer, settings.input_tokens, short_markers=settings.short_markers
        )
        self._spell_by(settings)

    def _spell_by(self, settings: BackboneSettings) -> None:
        self.settings = settings
        start_token = self.model.config.decoder_start_token_id
        self._speller = TitleSpeller(
            self.input_tokeniser, start_token, self.tokenizer.eos_token_id, settings.leading_space
        )
        self.special_tokens = self._speller.special_tokens

    @classmethod
    def start(cls, settings: BackboneSettings, context: Context, seed: int = 0) -> Self:
        """Load the model that the settings name. It has no docids yet.

        Args:
            settings: The model's name, and how it reads its inputs.
            context: The retriever's context, which gives the device and the reporter.
            seed: Decides the weights of a `random:` model.
        """
        pretrained = Pretrained.load(settings.source, "AutoModelForSeq2SeqLM", context, seed)
        folder = model_folder(settings.source)
        if folder is not None:
            notice_other_text_format(folder, settings.text_format, context.reporter)
        return cls(pretrained, Docids.of(Ragged.of([])), settings, context)

    @classmethod
    def load(cls, folder: Path, settings: BackboneSettings, context: Context) -> Self:
        """Load a saved backbone, with its docids.

        Args:
            folder: The folder that was given to `save`.
            settings: The settings that the backbone was made with.
            context: The retriever's context, which gives the device and the reporter.
        """
        pretrained = Pretrained.load(folder / "backbone", "AutoModelForSeq2SeqLM", context)
        if (folder / _NO_LEADING_SPACE_FILE).exists():
            settings = settings.without_leading_space()
        return cls(pretrained, Docids.open(folder / "docids"), settings, context)

    def save(self, folder: Path) -> None:
        """Write the model, its tokenizer and the docids.

        Args:
            folder: It gets the subfolders `backbone` and `docids`.
        """
        Pretrained(self.model, self.tokenizer).save(folder / "backbone")
        self.docids.save(folder / "docids")
        if not self.settings.leading_space:
            (folder / _NO_LEADING_SPACE_FILE).touch()

    def add_titles(self, session: Session) -> None:
        """Give each new page a docid, so that it can be trained on and found. Call it once in each session.

        Retired pages can no longer be found, and their titles are free. An edit that keeps the title keeps the docid.

        Args:
            session: The current session. A page whose title is taken gets its number appended, with a notice.
        """
        corpus = session.corpus
        if not len(self.docids):
            self._adopt_spelling_of_checkpoint(corpus)
        titles = (name_of(corpus, page) for page in session.new)
        # Not `session.retired`: a method that does not follow changes is spared the sessions that only remove.
        retired = _retired_numbers(corpus)
        predecessors = self._predecessors(corpus, retired)
        self.docids, renamed = self.docids.extended(titles, self._speller, retired, predecessors)
        self._reporter.measure("renamed_docids", len(renamed))
        if renamed:
            shown = [repr(session.corpus[page].id) for page in renamed[:_PAGES_IN_A_NOTICE]]
            if len(renamed) > len(shown):
                shown.append("...")
            self._reporter.notice(
                f"In session {session.index}, {len(renamed)} titles spell the same docid as an earlier page, "
                f"so their page's number was added to it. Their ids: {', '.join(shown)}"
            )

    def _adopt_spelling_of_checkpoint(self, corpus: Corpus) -> None:
        settings = self.settings
        is_in_doubt = settings.checkpoint and settings.leading_space and is_foreign(settings.checkpoint)
        if is_in_doubt and omits_leading_space(self.model, self.input_tokeniser, corpus):
            self._spell_by(settings.without_leading_space())
            self._reporter.notice(
                "The checkpoint writes titles without a leading space, as CorpusBrain's authors do, so docids are "
                "spelt that way. backbone.leading_space=false says so beforehand."
            )

    def _predecessors(self, corpus: Corpus, retired: Sequence[int]) -> dict[int, int]:
        """For each new version of a page whose title is unchanged, the version that the trie holds."""
        predecessors = {}
        for page in np.intersect1d(self.docids.trie.pages, np.array(retired, np.int64)).tolist():
            successor = corpus.current(page)
            if successor is not None and name_of(corpus, successor) == name_of(corpus, page):
                predecessors[successor] = page
        return predecessors

    def inputs(self, queries: Sequence[Query]) -> Ragged:
        """Tokenise queries, for `Searcher.search` or `log_probabilities`.

        Args:
            queries: One that is too long is cut around its focus, and counted in the record.
        """
        return self.input_tokeniser.queries(queries, self._reporter)

    def searcher(self, settings: SearchSettings, model: Any = None) -> Searcher:
        """A searcher for the weights as they now stand. It does not follow later training: see `Searcher.is_current`.

        Args:
            settings: The number of beams, and so on.
            model: A variant of the backbone's model to search with in its place.
        """
        return Searcher(self.model if model is None else model, self.special_tokens, settings, EncoderCache())

    def examples(self, pairs: Sequence[Pair]) -> tuple[Examples, int]:
        """Tokenise training pairs.

        Args:
            pairs: Texts, each with the pages whose docids are its target.

        Returns:
            The examples, and how many of their inputs were cut.
        """
        encoded = self.input_tokeniser.pairs(pairs)
        targets = [self.docids.target(pair.pages, self.special_tokens) for pair in pairs]
        pages = Ragged.of([pair.pages for pair in pairs])
        return Examples(Ragged.of(encoded.tokens), Ragged.of(targets), pages), encoded.truncated

    def count_tokens(self, pairs: Iterable[Pair]) -> int:
        """The input and target tokens of training pairs, which is what they take of a budget.

        Args:
            pairs: As for `examples`.
        """
        total = 0
        for chunk in chunks(pairs, PAIRS_AT_ONCE):
            examples, _ = self.examples(chunk)
            total += examples.tokens
        return total

    def trainable(self, start: Weights | None = None) -> Any:
        """A copy of the model to train in full. The backbone's own model stays as it is.

        Args:
            start: Weights by name to start from, in place of the model's own. Only these are then trained.
        """
        return trainable_copy(self.model, self._trains_embeddings, start)

    @contextmanager
    def training(self) -> Iterator[Any]:
        """Yield a trainable copy of the model, which replaces `model` when the block ends without an error."""
        model = self.trainable()
        yield model
        self.model = model.requires_grad_(False)

    def train_on(
        self, pairs: Iterable[Pair], settings: TrainingSettings, session: Session, name: str = "update"
    ) -> None:
        """Train the whole model to generate each pair's docids from its text, and keep the result as `model`.

        Args:
            pairs: The training pairs. Their pages must have docids already: see `add_titles`. An edited page stands
                for its current version, and a removed one is left out.
            settings: The learning rate, the number of steps and so on.
            session: The current session, which gives the seed and the folder for checkpoints.
            name: Labels the loss curve and the checkpoint. Each training within a session needs its own.
        """
        phase = TrainingPhase.within(session, name, self._context)
        if (session.index, phase.folder) in self._finished_phases:  # its checkpoint would pass for this training's
            raise UserError(f"Session {session.index} has trained {name!r} already. Give train_on another name.")
        with self.training() as model:
            self.fit(model, pairs, settings, phase)
        self._finished_phases.add((session.index, phase.folder))

    def fit(self, model: Any, pairs: Iterable[Pair], settings: TrainingSettings, phase: TrainingPhase) -> None:
        """Train a variant of the model, in place, to generate each pair's docids from its text.

        Args:
            model: From `trainable` or `training`, or any variant with some trainable weights, such as an adapter's.
            pairs: The training pairs, as for `train_on`.
            settings: The learning rate, the number of steps and so on.
            phase: The training's name, seed and folder for checkpoints: see `TrainingPhase.within`.
        """
        if settings.is_skipped:
            return

        def tokenised() -> Iterator[Examples]:
            total_truncated = 0
            for chunk in chunks(pairs, PAIRS_AT_ONCE):
                current = self._current(chunk, phase)
                if not current:
                    continue
                examples, truncated = self.examples(current)
                total_truncated += truncated
                yield examples
            self._reporter.measure(f"{phase.name}/truncated", total_truncated)

        train(model, likelihood(model, settings), phase.spool(tokenised()), settings, phase)

    def _current(self, pairs: Sequence[Pair], phase: TrainingPhase) -> Sequence[Pair]:
        """The pairs with their pages' current numbers, for a method that keeps pairs and ignores what is retired."""
        corpus = self._context.corpus
        if len(corpus) != len(self.docids):  # the newest versions have no docids yet
            return pairs
        current = list(current_pairs(pairs, corpus))
        if len(current) < len(pairs):
            self._reporter.count(f"{phase.name}/dropped_pairs", len(pairs) - len(current))
        return current

    @torch.inference_mode()
    def log_probabilities(self, inputs: Ragged, pages: Sequence[int]) -> np.ndarray:
        """The log-probability of one page's docid for each query: the score that an exact search would give it.

        Args:
            inputs: The queries' tokens, from `inputs`.
            pages: One page for each query.
        """
        scores = np.zeros(len(pages))
        endings = [self.special_tokens.separator, self.special_tokens.end]
        for rows in length_batches(inputs.lengths, 1, _SCORING_BATCH_TOKENS):
            targets = Ragged.of([self.docids.target([pages[row]], self.special_tokens) for row in rows])
            logits, labels = sequence_logits(self.model, inputs.take(rows), targets)
            label_logits = logits.gather(1, labels[:, None])[:, 0]
            # As in search, a docid ends at either token.
            label_logits = torch.where(labels == self.special_tokens.end, logits[:, endings].logsumexp(1), label_logits)
            token_scores = (label_logits - logits.logsumexp(1)).cpu().numpy()
            scores[rows] = np.add.reduceat(token_scores, targets.offsets[:-1])
        return scores

    @torch.no_grad()
    def loss(self, model: Any, pairs: Sequence[Pair]) -> float:
        """The mean negative log-likelihood of a target token, without dropout or label smoothing.

        Args:
            model: The backbone's model, or a variant of it.
            pairs: The pairs to measure it on.
        """
        examples, _ = self.examples(pairs)
        losses = []
        token_counts = []
        for rows in examples.epoch(_LOSS_BATCH_TOKENS, np.random.default_rng(0)):
            batch = examples.take(rows)
            losses.append(sequence_loss(model, batch.sources, batch.targets).item())
            token_counts.append(len(batch.targets.values))
        return float(np.average(losses, weights=token_counts))
