"""Constrained search as it is usually done: transformers' `generate`, with a trie of Python dicts."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch

from harness._support.arrays import Ragged
from harness.neural.generative.beam import BeamConfig
from harness.neural.generative.generate import generate_sequences
from harness.retriever import Hit


class DictTrie:
    """A trie of docids in which a node is a dict by token. The `end` token leads to the number of a page."""

    def __init__(self, paths: Iterable[Sequence[int]], end: int, pages: Iterable[int] | None = None) -> None:
        """The `paths` lead to these `pages`, by default to 0, 1 and so on."""
        self.root: dict[int, Any] = {}
        self.depth = 0
        for page, path in zip(count() if pages is None else pages, paths, strict=False):
            node = self.root
            for token in path:
                node = node.setdefault(token, {})
            node.setdefault(end, page)
            self.depth = max(self.depth, len(path))

    def follow(self, tokens: Sequence[int]) -> Any:
        """The node that the tokens lead to, or the page if they hold a whole docid, or else None."""
        node: Any = self.root
        for token in tokens:
            node = node.get(token)
            if not isinstance(node, dict):
                break
        return node


@torch.inference_mode()
def peer_search(model: Any, inputs: Ragged, trie: DictTrie, config: BeamConfig, batch_size: int) -> list[list[Hit]]:
    """A ranking for each input. The inputs are batched by length, as a careful user would do."""
    special_tokens = config.special_tokens

    def allowed_tokens(prefix: list[int]) -> list[int]:
        node = trie.follow(prefix)
        if not isinstance(node, dict):
            return []
        if special_tokens.end in node:
            return [*node, special_tokens.separator]
        return list(node)

    by_length = np.argsort(inputs.lengths, kind="stable")
    rankings: list[list[Hit]] = [[] for _ in by_length]
    for first in range(0, len(by_length), batch_size):
        batch = by_length[first : first + batch_size]
        generated = generate_sequences(model, inputs.take(batch), allowed_tokens, config, trie.depth)
        for query, sequences in zip(batch, generated, strict=True):
            for tokens, score in sequences:
                page = trie.follow(tokens)
                if isinstance(page, int):
                    rankings[query].append(Hit(page, score))
    return rankings
