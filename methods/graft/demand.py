"""Which pages will be asked about. No label tells that of a new page, but links do."""

import numpy as np

from harness.documents import Corpus

_LINKING_PAGES = 200_000  # beyond this many, links are counted in a sample


def in_links(corpus: Corpus, random: np.random.Generator) -> np.ndarray:
    """For each page, how many link to it."""
    counts, read = np.zeros(len(corpus)), min(len(corpus), _LINKING_PAGES)
    for number in random.choice(len(corpus), read, replace=False).tolist():
        counts[list({anchor.target for anchor in corpus[number].anchors})] += len(corpus) / read
    return counts


def apportioned(pages: range, weights: np.ndarray, total: float, random: np.random.Generator) -> list[int]:
    """About `total` draws, in order. Systematic sampling keeps each page within one draw of its share."""
    if not total:
        return []
    edges = np.cumsum([0, *weights[pages.start : pages.stop]])
    counts = np.diff(np.floor(edges * total / edges[-1] + random.random())).astype(int)
    return np.repeat(pages, counts).tolist()
