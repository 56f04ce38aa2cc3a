"""Rankings from a model that generates docids, by exact or by fast decoding."""

import math
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field

from harness._support.arrays import Ragged
from harness.neural.batching import map_in_length_batches
from harness.neural.devices import mixed_precision, sent_to
from harness.neural.fast.decoder import StepDecoder
from harness.neural.fast.fallback import SoftmaxHead, TransformersDecoder
from harness.neural.fast.forward import run_stack
from harness.neural.fast.head import OutputHead
from harness.neural.fast.network import Network, Stack, is_t5_or_bart, network_of, tokens_per_search_batch
from harness.neural.fast.packing import Packed, length_groups
from harness.neural.generative.beam import BeamConfig, BeamSearch, Hypothesis
from harness.neural.generative.docids import SpecialTokens
from harness.neural.generative.generate import search_by_generate
from harness.neural.generative.trie import Trie
from harness.neural.training.pairs import MAX_DOCIDS
from harness.retriever import Hit
from harness.settings import Settings

_CPU_ENCODER_TOKENS = 3072  # small enough for a layer's activations to stay in the processor's cache
_FAST_MARGIN = 4.0  # in nats: 55 times less likely than the best
_FLOORS = (-4.0, -12.0, -np.inf)  # in nats, and exact in float32; most queries' best title lies above the first


class SearchSettings(Settings):
    """How docids are decoded."""

    beams: int = Field(10, ge=1, description="Raised to the search depth if that is larger")
    docids: int = Field(1, ge=1, le=MAX_DOCIDS, description="Docids decoded per beam")
    length_penalty: float = Field(0, ge=0, description="Scores are divided by length to this power")
    mode: Literal["exact", "fast"] = Field("exact", description="fast is approximate, and is marked as such")
    batch_tokens: int = Field(20480, ge=1, description="A batch's budget; lower it to save memory")


class EncoderCache:
    """The encoder's states for whole batches, so that reusing them gives the same bits as encoding again.

    When it is full it takes nothing new: queries come round in the same order, so evicting would lose them all.
    """

    def __init__(self, max_bytes: int = 512 * 2**20) -> None:
        self._free_bytes = max_bytes
        self._states: dict[tuple[bytes, bytes], torch.Tensor] = {}

    def encode(self, encoder: Stack, batch: Ragged, device: torch.device) -> torch.Tensor:
        key = (batch.values.tobytes(), batch.offsets.tobytes())
        if key in self._states:
            return self._states[key]
        states = encode(encoder, batch, device)
        if states.nbytes <= self._free_bytes:
            self._states[key] = states
            self._free_bytes -= states.nbytes
        return states


def encode(encoder: Stack, batch: Ragged, device: torch.device) -> torch.Tensor:
    """The encoder's packed states for a batch that is sorted by length."""
    part_count = 1
    if device.type == "cpu":
        part_count = min(len(batch), math.ceil(len(batch.values) / _CPU_ENCODER_TOKENS))
    states = []
    for rows in np.array_split(np.arange(len(batch)), part_count):
        part = batch.take(rows)
        states.append(run_stack(encoder, Packed(part, length_groups(part.lengths), device)))
    return torch.cat(states)


def _ranking(hypotheses: list[Hypothesis], docids: int) -> list[Hit]:
    """With several docids in a hypothesis, pages rank by their first appearance."""
    if docids == 1:
        return [Hit(page, score) for (page,), score in hypotheses]
    pages = dict.fromkeys(page for hypothesis in hypotheses for page in hypothesis.pages)
    return [Hit(page, -rank) for rank, page in enumerate(pages, 1)]


def _weight_versions(model: Any) -> list[tuple[int, int]]:
    """Where each weight lies and how often it has been written to, which torch does not count in inference mode."""
    return [(weight.data_ptr(), 0 if weight.is_inference() else weight._version) for weight in model.parameters()]


class Searcher:
    """Searches with one fixed set of weights, of which it keeps copies. Make another once it is not `is_current`."""

    def __init__(
        self, model: Any, special_tokens: SpecialTokens, settings: SearchSettings, cache: EncoderCache
    ) -> None:
        self._model = model
        self._special_tokens = special_tokens
        self._settings = settings
        self._cache = cache
        self._network = network_of(model, searching=True)
        self._weight_versions = _weight_versions(model)

    def is_current(self, model: Any) -> bool:
        """Whether this searcher was made for `model`, and its weights have not been trained in place since."""
        return model is self._model and _weight_versions(model) == self._weight_versions

    def rules(self, k: int) -> BeamConfig:
        """The configuration of a beam search for `k` pages."""
        settings = self._settings
        beams = max(settings.beams, k)
        # Under a length penalty or with several docids, the rest of a title can still change the order much.
        finishes_early = settings.mode == "fast" and settings.docids == 1 and not settings.length_penalty
        return BeamConfig(
            beams=beams,
            keep=k if settings.docids == 1 else beams,
            docids=settings.docids,
            length_penalty=settings.length_penalty,
            special_tokens=self._special_tokens,
            margin=_FAST_MARGIN if finishes_early else None,
        )

    @torch.inference_mode()
    def search(self, inputs: Ragged, trie: Trie, k: int) -> list[list[Hit]]:
        """The best `k` pages of the trie for each row of tokens."""
        config = self.rules(k)
        if is_t5_or_bart(self._model):
            beam_search = BeamSearch(trie, self._head(trie), config, self._model.device)
            decode = partial(self._decode, beam_search, config)
        else:
            decode = partial(search_by_generate, self._model, trie=trie, config=config)

        def rank(batch: Ragged) -> list[list[Hit]]:
            return [_ranking(hypotheses, config.docids)[:k] for hypotheses in decode(batch)]

        batch_tokens = tokens_per_search_batch(self._network, self._settings.batch_tokens, config.beams)
        return map_in_length_batches(rank, inputs, config.beams, batch_tokens)

    def _head(self, trie: Trie) -> OutputHead | SoftmaxHead:
        """In fast mode the softmax is over just the tokens that occur in docids."""
        vocabulary = None
        if self._settings.mode == "fast":
            is_used = np.zeros(len(self._model.get_output_embeddings().weight), bool)
            is_used[trie.token[1:]] = True  # no token leads to the root
            is_used[[self._special_tokens.separator, self._special_tokens.end]] = True
            vocabulary = torch.as_tensor(np.flatnonzero(is_used), device=self._model.device)
        if isinstance(self._network, Network):
            return OutputHead(self._network.head_weight, self._network.head_bias, vocabulary)
        return SoftmaxHead(vocabulary)

    def _decode(self, beam_search: BeamSearch, config: BeamConfig, batch: Ragged) -> list[list[Hypothesis]]:
        device = self._model.device
        with mixed_precision(device, self._settings.mode == "fast" and device.type == "cuda"):
            if isinstance(self._network, Network):
                return self._decode_above_floors(self._network, beam_search, config, batch)
            return beam_search.run(TransformersDecoder(self._model, batch), len(batch))

    def _decode_above_floors(
        self, network: Network, beam_search: BeamSearch, config: BeamConfig, batch: Ragged
    ) -> list[list[Hypothesis]]:
        """Search above a high floor first, and above a lower one only for the queries that found nothing.

        Scores only fall, so a best title that is found above a floor is the same as without the floor.
        """
        device = self._model.device
        floors_are_safe = config.keep == 1 and not config.length_penalty and config.margin is None
        states = self._cache.encode(network.encoder, batch, device)
        found: list[list[Hypothesis]] = [[] for _ in range(len(batch))]
        for floor in _FLOORS if floors_are_safe else [-np.inf]:
            is_unanswered = np.array([not hypotheses for hypotheses in found])
            if not is_unanswered.any():
                break
            rows = np.flatnonzero(is_unanswered)
            inputs = Packed(batch.take(rows), [slice(None)], device)
            tokens = sent_to(device, np.flatnonzero(np.repeat(is_unanswered, batch.lengths)))
            decoder = StepDecoder(network.decoder, inputs, states[tokens], beam_search.max_steps)
            for row, hypotheses in zip(rows, beam_search.run(decoder, len(rows), floor), strict=True):
                found[row] = hypotheses
        return found
