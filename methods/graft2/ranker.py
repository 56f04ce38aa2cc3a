"""A weighted sum of the signals, fitted so that its softmax over a query's candidates falls on the gold pages."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy import optimize

from harness.retriever import Hit
from methods.graft2.signals import Candidates

Weights = Mapping[str, float]
"""By signal."""

Example = tuple[Candidates, Sequence[int]]
"""A query's candidates, and its gold pages."""

_PENALTY = 0.01  # on the squares of the weights, for signals with a spread of 1


def ranking(candidates: Candidates, weights: Weights, k: int) -> list[Hit]:
    """Ties keep the order of arrival."""
    scores = np.sum([weight * candidates.signals[name] for name, weight in weights.items()], axis=0)
    best = np.argsort(-scores, kind="stable")[:k]
    return list(map(Hit, candidates.pages[best].tolist(), scores[best].tolist()))


def hedged_weights(examples: Sequence[Example], doubted: str) -> Weights | None:
    """The mean of two fits, one with the `doubted` signal and one without it."""
    trusting = fitted_weights(examples)
    doubting = fitted_weights((candidates.without(doubted), gold) for candidates, gold in examples)
    if trusting is None or doubting is None:
        return None
    return {name: (weight + doubting.get(name, 0)) / 2 for name, weight in trusting.items()}


def fitted_weights(examples: Iterable[Example]) -> Weights | None:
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
