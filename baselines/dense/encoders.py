"""A query tower and a passage tower, and their training by a softmax over the batch."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from baselines.dense.pairs import DensePair
from baselines.dense.passages import Passage
from baselines.dense.query_limit import LongQueryTokens, QueryLimit
from baselines.dense.towers import BERT_BASE, Tower, TowerSettings
from harness._support.arrays import Ragged
from harness._support.iteration import chunks
from harness._support.process_group import ProcessGroup
from harness._support.reporter import Reporter
from harness.documents import Query
from harness.errors import UserError
from harness.neural.pretrained import require_positions
from harness.neural.prompts import NO_PROMPTS, PROMPTED_MODEL, Prompts, PromptSettings
from harness.neural.tokenising import InputTokeniser, ShortMarkers
from harness.neural.training.examples import Examples, pack_fields, unpack_fields
from harness.neural.training.loop import Loss, TrainingPhase, TrainingSettings, train
from harness.neural.training.parallel import forward_in_parallel
from harness.neural.weights import unfrozen
from harness.retriever import Context

_PAIRS_PER_CHUNK = 1024

Penalty = Callable[[Sequence[tuple[int, int]], Tensor], Tensor]
"""A further loss, from the page and part of each of a batch's positive passages, and from their vectors."""


class EncoderSettings(TowerSettings):
    """The settings of both towers, and of the loss that trains them."""

    model: Annotated[str, PROMPTED_MODEL] = Field(BERT_BASE, description="A BERT-like or DPR encoder")
    query_model: Annotated[str | None, PROMPTED_MODEL] = Field(
        None, description="The query tower's own start, as DPR has"
    )
    prompts: PromptSettings = PromptSettings()
    shared: bool = Field(False, description="One tower for queries and passages")
    query_tokens: int = Field(256, ge=8, description="Longer queries are cut around what matters")
    long_query_tokens: LongQueryTokens = None
    short_markers: ShortMarkers = False
    temperature: float = Field(1, gt=0, description="Scores are divided by it in training")
    log_q: bool = Field(False, description="Correct the softmax for how often a passage is in a batch")

    def unused(self) -> set[str]:
        if self.query_model:
            return super().unused() | {"shared"}
        return super().unused()


def in_batch_loss(scores: Tensor, is_relevant: Tensor, log_frequencies: Tensor | None) -> Tensor:
    """Cross-entropy over a batch's candidate passages, where query i's positive is candidate i.

    Other candidates that are relevant to a query do not count as its negatives. Subtracting `log_frequencies` is the
    log Q correction of a sampled softmax.
    """
    positives = torch.arange(len(scores), device=scores.device)
    is_false_negative = is_relevant.clone()
    is_false_negative[positives, positives] = False
    logits = scores if log_frequencies is None else scores - log_frequencies
    return functional.cross_entropy(logits.masked_fill(is_false_negative, -torch.inf), positives)


class _Target(NamedTuple):
    """The passages of a `DensePair`, tokenised. It is spooled as one target row."""

    positive_page: int
    positive_part: int
    relevant_pages: Sequence[int]
    negative_pages: list[int]
    positive_tokens: list[int]
    negative_tokens: list[list[int]]

    def pack(self) -> list[int]:
        positive = (self.positive_page, self.positive_part)
        tokens = (self.positive_tokens, *self.negative_tokens)
        return pack_fields(positive, self.relevant_pages, self.negative_pages, *tokens)

    @classmethod
    def unpack(cls, row: np.ndarray) -> Self:
        (page, part), relevant_pages, negative_pages, positive_tokens, *negative_tokens = unpack_fields(row)
        return cls(page, part, relevant_pages, negative_pages, positive_tokens, negative_tokens)


def _positive_ids(examples: Examples) -> np.ndarray:
    """One integer for each example's positive passage, read from the packed `_Target` rows without unpacking them."""
    row_starts = examples.targets.offsets[:-1]
    pages = examples.targets.values[row_starts + 1]  # the first field's length comes before it
    parts = examples.targets.values[row_starts + 2]
    return (pages.astype(np.int64) << 32) | parts


class _PositiveCounts:
    """How often each passage is the positive of a training example."""

    def __init__(self, examples: Examples) -> None:
        self._ids, self._counts = np.unique(_positive_ids(examples), return_counts=True)

    def log_frequencies(self, batch: Examples, candidates: int) -> np.ndarray:
        """The log count of each of a batch's candidates, whose positives come first."""
        frequencies = np.ones(candidates)  # a hard negative is in the batch for one query's sake
        frequencies[: len(batch)] = self._counts[np.searchsorted(self._ids, _positive_ids(batch))]
        return np.log(frequencies)


def _encode(tower: Tower, tokens: Ragged, processes: ProcessGroup) -> Tensor:
    return forward_in_parallel(lambda rows: tower(tokens.take(rows)), len(tokens), processes)


class DualEncoder(nn.Module):
    """A query tower and a passage tower, which may be one and the same. A score is the dot product of their vectors."""

    def __init__(
        self,
        query: Tower,
        passage: Tower,
        settings: EncoderSettings,
        passage_tokens: int,
        prompts: Prompts = NO_PROMPTS,
    ) -> None:
        super().__init__()
        if query.dimensions != passage.dimensions:
            raise UserError(
                f"The query tower gives {query.dimensions} dimensions and the passage tower {passage.dimensions}. "
                "Name models that belong together, or set encoder.dimensions."
            )
        self.query_limit = QueryLimit(query, settings, "encoder.", prompts.query)
        require_positions(passage.body, passage_tokens, "passages.tokens")
        self.query = query
        self.passage = passage
        self._settings = settings
        self._prompts = prompts
        self._passage_tokeniser = InputTokeniser(passage.tokenizer, passage_tokens, prompt=prompts.page)

    @classmethod
    def start(cls, settings: EncoderSettings, passage_tokens: int, context: Context, seed: int) -> Self:
        passage = Tower.start(settings, context, seed)
        if settings.shared and not settings.query_model:
            query = passage
        else:
            query = Tower.start(settings, context, seed, settings.query_model)
        prompts = settings.prompts.for_models(settings.query_model or settings.model, settings.model, context.reporter)
        return cls(query, passage, settings, passage_tokens, prompts)

    @classmethod
    def load(cls, folder: Path, settings: EncoderSettings, passage_tokens: int, context: Context) -> Self:
        passage = Tower.load(folder / "passage", settings, context)
        is_shared = not (folder / "query").exists()
        query = passage if is_shared else Tower.load(folder / "query", settings, context)
        encoder = cls(query, passage, settings, passage_tokens, Prompts.load(folder))
        encoder.query_limit.load(folder)
        return encoder

    def save(self, folder: Path) -> None:
        self.passage.save(folder / "passage")
        self._prompts.save(folder)
        self.query_limit.save(folder)
        if self.query is not self.passage:
            self.query.save(folder / "query")

    def query_vectors(self, queries: Sequence[Query], reporter: Reporter) -> np.ndarray:
        tokens = self.query_limit.tokeniser.queries(queries, reporter)
        return self.query.vectors(tokens, precise=True)

    def passage_tokens(self, passages: Sequence[Passage]) -> list[list[int]]:
        titles = [passage.title for passage in passages]
        texts = [passage.text for passage in passages]
        return self._passage_tokeniser.headed(titles, texts)

    def fit(
        self,
        pairs: Iterable[DensePair],
        settings: TrainingSettings,
        phase: TrainingPhase,
        penalty: Penalty | None = None,
    ) -> None:
        """Train both towers in place. If `settings` ask for no step, the pairs are not even drawn."""
        if settings.is_skipped:
            return
        examples = phase.spool(self._examples(chunk) for chunk in chunks(pairs, _PAIRS_PER_CHUNK))
        positive_counts = _PositiveCounts(examples)

        def loss(batch: Examples) -> Tensor:
            return self._batch_loss(batch, positive_counts, phase.context.team, penalty)

        with unfrozen(self, settings.dropout):
            train(self, Loss(loss, coupled=True), examples, settings, phase)

    def _examples(self, pairs: Sequence[DensePair]) -> Examples:
        passages = []
        for pair in pairs:
            passages += [pair.positive, *pair.negatives]
        tokens = iter(self.passage_tokens(passages))  # one call, which is faster than one for each pair

        targets = []
        for pair in pairs:
            positive_tokens = next(tokens)
            negative_tokens = [next(tokens) for _ in pair.negatives]
            negative_pages = [negative.page for negative in pair.negatives]
            target = _Target(
                pair.positive.page, pair.positive.part, pair.relevant, negative_pages, positive_tokens, negative_tokens
            )
            targets.append(target.pack())
        sources = self.query_limit.tokeniser.queries([pair.query for pair in pairs], Reporter())
        return Examples(sources, Ragged.of(targets), Ragged.of([[pair.positive.page] for pair in pairs]))

    def count_tokens(self, pairs: Iterable[DensePair]) -> int:
        """What the pairs take of a budget."""
        return sum(self._examples(chunk).tokens for chunk in chunks(pairs, _PAIRS_PER_CHUNK))

    def _batch_loss(
        self, batch: Examples, positive_counts: _PositiveCounts, processes: ProcessGroup, penalty: Penalty | None
    ) -> Tensor:
        """Score every query against every candidate: the batch's positives, then its hard negatives."""
        targets = [_Target.unpack(batch.targets[row]) for row in range(len(batch))]
        candidate_pages = [target.positive_page for target in targets]
        candidate_tokens = [target.positive_tokens for target in targets]
        for target in targets:
            candidate_pages += target.negative_pages
            candidate_tokens += target.negative_tokens

        queries = _encode(self.query, batch.sources, processes)
        candidates = _encode(self.passage, Ragged.of(candidate_tokens), processes)
        with torch.autocast(queries.device.type, enabled=False):
            scores = queries @ candidates.T / self._settings.temperature

        is_relevant = np.array([np.isin(candidate_pages, target.relevant_pages) for target in targets])
        log_frequencies = None
        if self._settings.log_q:
            log_frequencies = scores.new_tensor(positive_counts.log_frequencies(batch, len(candidate_pages)))
        loss = in_batch_loss(scores, torch.as_tensor(is_relevant, device=scores.device), log_frequencies)
        if penalty is None:
            return loss
        positives = [(target.positive_page, target.positive_part) for target in targets]
        return loss + penalty(positives, candidates[: len(targets)])
