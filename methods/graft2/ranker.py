"""A weighted sum of the signals, fitted so that its softmax over a query's candidates falls on the gold pages."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import optimize

from harness.retriever import Hit, Ranking
from methods.graft2.signals import Candidates

SignalWeights = Mapping[str, float]

Example = tuple[Candidates, Sequence[int]]
"""A query's candidates, and its gold pages."""

_PENALTY = 0.01  # on the squares of the weights, for signals with a spread of 1


def ranking(candidates: Candidates, weights: SignalWeights, k: int) -> list[Hit]:
    """Ties keep the order of arrival."""
    scores = np.sum([weight * candidates.signals[name] for name, weight in weights.items()], axis=0)
    best = np.argsort(-scores, kind="stable")[:k]
    return list(map(Hit, candidates.pages[best].tolist(), scores[best].tolist()))


def continued(first: Ranking, deeper: Ranking, k: int) -> Ranking:
    """The `first` ranking, then the hits that only the `deeper` one has, with their scores moved below its own."""
    ranked = {hit.page for hit in first}
    further = [hit for hit in deeper if hit.page not in ranked]
    if not first or not further:
        return first or deeper
    shift = first[-1].score - further[0].score - 1
    return [*first, *(Hit(hit.page, hit.score + shift) for hit in further)][:k]


def hedged_weights(examples: Sequence[Example], doubted: str) -> SignalWeights | None:
    """The mean of two fits, one with the `doubted` signal and one without it."""
    trusting = fitted_weights(examples)
    if trusting is None or doubted not in trusting:
        return trusting
    doubting = fitted_weights((candidates.without(doubted), gold) for candidates, gold in examples)
    assert doubting is not None, "both fits have the same candidates"
    return {name: (weight + doubting.get(name, 0)) / 2 for name, weight in trusting.items()}


def fitted_weights(examples: Iterable[Example]) -> SignalWeights | None:
    """None if no gold page is ever a candidate."""
    tables = []
    targets = []
    for candidates, gold in examples:
        is_gold = np.isin(candidates.pages, gold)
        if is_gold.any():
            names = list(candidates.signals)
            table = np.column_stack(list(candidates.signals.values()))
            tables.append(table - table.mean(0))
            targets.append(is_gold / is_gold.sum())
    if not tables:
        return None

    signals = np.concatenate(tables)
    spreads = signals.std(0)
    spreads[spreads < 1e-9] = np.inf  # a signal that never varies gets no weight
    sizes = np.array([len(table) for table in tables])
    arguments = (signals / spreads, np.concatenate(targets), sizes)
    fitted = optimize.minimize(_loss_and_gradient, np.zeros(len(names)), arguments, "L-BFGS-B", jac=True)
    return dict(zip(names, (fitted.x / spreads).tolist(), strict=True))


def _loss_and_gradient(
    weights: np.ndarray, signals: np.ndarray, targets: np.ndarray, sizes: np.ndarray
) -> tuple[float, np.ndarray]:
    """The mean cross-entropy of queries whose candidates lie end to end, so many `sizes` for each."""
    scores = signals @ weights
    log_probabilities = scores - np.repeat(np.logaddexp.reduceat(scores, np.cumsum(sizes) - sizes), sizes)
    loss = -targets @ log_probabilities / len(sizes)
    gradient = signals.T @ (np.exp(log_probabilities) - targets) / len(sizes)
    return loss + _PENALTY * weights @ weights, gradient + 2 * _PENALTY * weights
