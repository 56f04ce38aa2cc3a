"""Beam search constrained to the trie of docids (§4.6 of CorpusBrain++), for a batch of queries at once.

The beams are kept on the CPU. The model's device scores their continuations, and is waited for once in a step.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from harness.errors import scores_not_finite
from harness.neural.devices import sent_to
from harness.neural.fast.decoder import StepDecoder
from harness.neural.fast.fallback import SoftmaxHead, TransformersDecoder
from harness.neural.fast.head import OutputHead
from harness.neural.generative.docids import SpecialTokens
from harness.neural.generative.trie import NO_PAGE, ROOT, Trie

_BEAMS_AT_ONCE = 1024  # bounds the logits in memory, at 200 MB for BART


class Hypothesis(NamedTuple):
    """A finished sequence of docids, as their pages, with its score."""

    pages: tuple[int, ...]
    score: float


@dataclass(frozen=True)
class BeamConfig:
    """How to search: `keep` hypotheses are returned for each query, each of up to `docids` docids.

    With a `margin`, a beam that trails its query's best by more than that, and can become only one title,
    finishes at once with the score that it has. That is approximate, and only for one docid.
    """

    beams: int
    keep: int
    docids: int
    length_penalty: float
    special_tokens: SpecialTokens
    margin: float | None = None


class _Beams(NamedTuple):
    """The live beams, sorted by query. The first four fields are the arguments of `StepDecoder.step`."""

    tokens: Tensor
    parents: Tensor
    queries: Tensor
    slots: Tensor
    nodes: Tensor  # in the trie
    scores: Tensor
    pages: Tensor  # (beam, docid): the docids that are complete, then `NO_PAGE`


class _Finished(NamedTuple):
    """Each query's best hypotheses so far, best first."""

    scores: Tensor  # (query, rank)
    pages: Tensor  # (query, rank, docid)


class _Continuations(NamedTuple):
    """Each beam's likeliest children in the trie, and the log-probabilities of those and of the two endings."""

    children: Tensor
    child_scores: Tensor
    ending_scores: Tensor  # of the separator and of the end


class _Endings(NamedTuple):
    """What follows if each beam's docid ends at its node. A score is minus infinity where it cannot."""

    pages: Tensor
    restart_scores: Tensor  # another docid follows
    finish_scores: Tensor  # the sequence ends


class BeamSearch:
    """Beam search over one trie. An `OutputHead` goes with a `StepDecoder`, and a `SoftmaxHead` with the other."""

    def __init__(self, trie: Trie, head: OutputHead | SoftmaxHead, config: BeamConfig, device: torch.device) -> None:
        self._head = head
        self._config = config
        self._device = device
        self._first_child = torch.from_numpy(trie.first_child)
        self._token = torch.from_numpy(trie.token)
        self._page = torch.from_numpy(trie.page)
        self._token_on_device = sent_to(device, trie.token)
        self._ending_tokens = torch.tensor([config.special_tokens.separator, config.special_tokens.end], device=device)
        self.max_steps = config.docids * (trie.depth + 1)

    def run(
        self, decoder: StepDecoder | TransformersDecoder, count: int, floor: float = -torch.inf
    ) -> list[list[Hypothesis]]:
        """The best hypotheses for each of the decoder's `count` queries.

        Only those that score above `floor` are returned, which saves decoding every beam that falls below it.
        """
        beams, finished = self._start(count, floor)
        length = 0
        while len(beams.queries):
            length += 1
            outputs = decoder.step(beams.tokens, beams.parents, beams.queries, beams.slots)
            beams, finished = self._advance(beams, finished, outputs, length)
            if self._config.margin is not None:
                beams, finished = self._finish_trailing_beams(beams, finished, self._config.margin)
        by_query = zip(finished.scores.tolist(), finished.pages.tolist(), strict=True)
        return [_hypotheses_above(floor, scores, pages) for scores, pages in by_query]

    def _start(self, count: int, floor: float) -> tuple[_Beams, _Finished]:
        """One beam at the root for each query, and placeholders that a hypothesis must beat to be kept."""
        config = self._config
        queries = torch.arange(count, device="cpu")
        beams = _Beams(
            tokens=torch.full_like(queries, config.special_tokens.start),
            parents=queries,
            queries=queries,
            slots=torch.zeros_like(queries),
            nodes=torch.full_like(queries, ROOT),
            scores=torch.zeros_like(queries, dtype=torch.float32),
            pages=queries.new_full((count, config.docids), NO_PAGE),
        )
        finished = _Finished(
            scores=torch.full((count, config.keep), floor, device="cpu"),
            pages=queries.new_full((count, config.keep, config.docids), NO_PAGE),
        )
        return beams, finished

    def _advance(self, beams: _Beams, finished: _Finished, outputs: Tensor, length: int) -> tuple[_Beams, _Finished]:
        """One step of the search, given the decoder's `outputs` for the beams."""
        config = self._config
        query_count = len(finished.scores)
        continuations = self._continuations(outputs, beams.nodes)
        endings = self._endings(beams, continuations.ending_scores)

        # Each query's candidates side by side: (query, slot, its children then restart then finish).
        step_scores = torch.column_stack([continuations.child_scores, endings.restart_scores, endings.finish_scores])
        candidates = step_scores.new_full((query_count, config.beams, config.beams + 2), -torch.inf)
        candidates[beams.queries, beams.slots] = beams.scores[:, None] + step_scores
        beam_in_slot = beams.queries.new_zeros((query_count, config.beams))
        beam_in_slot[beams.queries, beams.slots] = torch.arange(len(outputs), device="cpu")

        # As in fairseq and transformers, a hypothesis finishes only if it is among the step's best.
        cutoff = candidates.flatten(1).topk(config.beams).values[:, -1:]
        finishing = candidates[..., -1]
        finishing = finishing.masked_fill(finishing < cutoff, -torch.inf)
        finished = self._merged(finished, finishing / length**config.length_penalty, endings.pages[beam_in_slot])

        # Scores only fall, so a beam that cannot pass the last hypothesis kept is dropped.
        scores, choices = candidates[..., :-1].flatten(1).topk(config.beams)
        survives = scores / self.max_steps**config.length_penalty > finished.scores[:, -1:]
        queries, slots = survives.nonzero(as_tuple=True)
        choices = choices[survives]
        choices_per_slot = config.beams + 1
        parents = beam_in_slot[queries, choices // choices_per_slot]

        children_then_root = functional.pad(continuations.children, (0, 1), value=ROOT)
        nodes = children_then_root[parents, choices % choices_per_slot]
        restarts = nodes == ROOT
        tokens = torch.where(restarts, config.special_tokens.separator, self._token[nodes].long())
        pages = torch.where(restarts[:, None], endings.pages[parents], beams.pages[parents])
        return _Beams(tokens, parents, queries, slots, nodes, scores[survives], pages), finished

    def _continuations(self, outputs: Tensor, nodes: Tensor) -> _Continuations:
        part_count = math.ceil(len(outputs) / _BEAMS_AT_ONCE)
        parts = map(self._best_children, outputs.tensor_split(part_count), nodes.tensor_split(part_count))
        beams = self._config.beams
        places, child_scores, ending_scores = torch.cat(list(parts)).cpu().split([beams, beams, 2], 1)
        if not ending_scores.isfinite().all():  # one logit that is not finite spoils its beam's normaliser
            raise scores_not_finite()
        return _Continuations(self._first_child[nodes, None] + places.long(), child_scores, ending_scores)

    def _best_children(self, outputs: Tensor, nodes: Tensor) -> Tensor:
        """A row for each beam: its best children's places among all its children, their scores, and the endings'."""
        first = self._first_child[nodes].long()
        stop = self._first_child[nodes + 1].long()
        width = max(self._config.beams, int((stop - first).max()))
        first, stop = sent_to(self._device, torch.stack([first, stop]))
        children = first[:, None] + torch.arange(width, device=self._device)
        is_padding = children >= stop[:, None]
        child_tokens = self._token_on_device[children.masked_fill(is_padding, ROOT)].long()
        child_tokens = child_tokens.masked_fill(is_padding, self._config.special_tokens.end)

        tokens = torch.cat([child_tokens, self._ending_tokens.expand(len(nodes), 2)], 1)
        scores = self._head.log_probabilities(outputs, tokens)
        best = scores[:, :width].masked_fill(is_padding, -torch.inf).topk(self._config.beams)
        return torch.cat([best.indices.float(), best.values, scores[:, width:]], 1)

    def _endings(self, beams: _Beams, ending_scores: Tensor) -> _Endings:
        page_here = self._page[beams.nodes].long()
        complete_docids = (beams.pages != NO_PAGE).sum(1)
        ending_scores = ending_scores.masked_fill((page_here == NO_PAGE)[:, None], -torch.inf)
        separator_scores, end_scores = ending_scores.unbind(1)
        # The last docid allowed ends at either token, so it takes the probability of both.
        is_last = complete_docids + 1 == self._config.docids
        return _Endings(
            pages=beams.pages.scatter(1, complete_docids[:, None], page_here[:, None]),
            restart_scores=separator_scores.masked_fill(is_last, -torch.inf),
            finish_scores=torch.where(is_last, ending_scores.logsumexp(1), end_scores),
        )

    def _finish_trailing_beams(self, beams: _Beams, finished: _Finished, margin: float) -> tuple[_Beams, _Finished]:
        """Fast mode's shortcut: see `BeamConfig`."""
        best_scores = finished.scores[:, 0].scatter_reduce(0, beams.queries, beams.scores, "amax")
        sole_pages = self._sole_pages(beams.nodes)
        is_trailing = beams.scores < best_scores[beams.queries] - margin
        finishes = is_trailing & (sole_pages != NO_PAGE)

        shape = (len(best_scores), self._config.beams)
        cells = (beams.queries[finishes], beams.slots[finishes])
        scores = best_scores.new_full(shape, -torch.inf).index_put(cells, beams.scores[finishes])
        pages = sole_pages.new_zeros(shape).index_put(cells, sole_pages[finishes])
        finished = self._merged(finished, scores, pages[..., None])

        survives = ~finishes & (beams.scores > finished.scores[beams.queries, -1])
        return _Beams(*(field[survives] for field in beams)), finished

    def _sole_pages(self, nodes: Tensor) -> Tensor:
        """The page at or below each node if there is just one, else `NO_PAGE`."""
        while True:
            first_children = self._first_child[nodes].long()
            child_counts = self._first_child[nodes + 1] - first_children
            pages = self._page[nodes].long()
            descends = (child_counts == 1) & (pages == NO_PAGE)
            if not descends.any():
                return pages.masked_fill(child_counts > 0, NO_PAGE)
            nodes = torch.where(descends, first_children, nodes)

    def _merged(self, finished: _Finished, scores: Tensor, pages: Tensor) -> _Finished:
        """The best of the `finished` hypotheses and some new ones. The earlier wins a tie."""
        keep = self._config.keep
        all_scores, order = torch.cat([finished.scores, scores], 1).sort(descending=True, stable=True)
        all_pages = torch.cat([finished.pages, pages], 1)
        return _Finished(all_scores[:, :keep], all_pages.take_along_dim(order[:, :keep, None], 1))


def _hypotheses_above(floor: float, scores: list[float], padded_pages: list[list[int]]) -> list[Hypothesis]:
    hypotheses = []
    for score, pages in zip(scores, padded_pages, strict=True):
        if score > floor:
            hypotheses.append(Hypothesis(tuple(page for page in pages if page != NO_PAGE), score))
    return hypotheses
