"""Intervals and paired tests for measures that are means over data sets, with queries clustered by gold page.

A page has one weight, or one sign, in every run of a comparison. Rows are thereby paired within each split,
and a query that recurs under several split seeds is not mistaken for fresh evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse, stats

Test = Literal["randomisation", "t"]

ALPHA = 0.05
RESAMPLES = 2000
PERMUTATIONS = 10_000
_DRAWS_AT_ONCE = 250


def measure_names(sessions: int) -> list[str]:
    return [*(f"VP{t}" for t in range(sessions)), "AP", "BWT", "FWT"]


def _measures(matrices: np.ndarray) -> np.ndarray:
    """`harness.metrics.continual` for many matrices at once: from (draw, t, i) to (draw, measure)."""
    vp, undefined = np.diagonal(matrices, axis1=1, axis2=2), np.full(len(matrices), np.nan)
    if vp.shape[1] == 1:
        return np.column_stack([vp, vp, undefined, undefined])
    forgetting = np.fmax.reduce(matrices[:, :-1, :-1], axis=1) - matrices[:, -1, :-1]
    return np.column_stack([vp, matrices[:, -1].mean(1), forgetting.mean(1), vp[:, 1:].mean(1)])


def _coefficients(sessions: int) -> np.ndarray:
    """What each cell (t, i) weighs in each measure. BWT is not linear, and has NaN."""
    cells = np.eye(sessions**2).reshape(-1, sessions, sessions)
    coefficients = _measures(cells)
    coefficients[:, measure_names(sessions).index("BWT")] = np.nan
    return coefficients


class Cells:
    """One run's scores in percent, summed by gold page and by cell (t, i, data set)."""

    def __init__(self, scores: pd.DataFrame, metric: str, pages: pd.Index, sessions: int) -> None:
        datasets, names = pd.factorize(scores["dataset"])
        self._shape = (sessions, sessions, max(1, len(names)))
        cells = np.ravel_multi_index((scores["after_session"], scores["query_session"], datasets), self._shape)
        places, size = (pages.get_indexer(scores["gold_page"]), cells), (len(pages), np.prod(self._shape))
        self._sums = sparse.csr_array((100 * scores[metric].to_numpy(float), places), size)
        self._counts = sparse.csr_array((np.ones(len(scores)), places), size)

    def measures(self, page_weights: np.ndarray | None = None) -> np.ndarray:
        """The matrix recomputed under each row of weights, then its measures. An empty cell is left out."""
        weights = np.ones((1, self._sums.shape[0])) if page_weights is None else page_weights
        with np.errstate(invalid="ignore"):
            means = ((weights @ self._sums) / (weights @ self._counts)).reshape(-1, *self._shape)
            return _measures(np.nansum(means, axis=-1) / np.isfinite(means).sum(-1))

    def shares(self) -> np.ndarray:
        """(what it adds, what it weighs) for each page and measure. Summed over pages: the measure, and 1."""
        counts = self._counts.sum(0).reshape(self._shape)
        per_query = (counts > 0) / np.maximum(1, counts * (counts > 0).sum(-1, keepdims=True))
        weights = per_query.reshape(-1, 1) * np.repeat(_coefficients(self._shape[0]), self._shape[2], axis=0)
        undefined = np.where(np.isnan(self.measures()) | np.isnan(weights[:1]), np.nan, 0)
        return np.stack([self._sums @ weights, self._counts @ weights]) + undefined


Pool = Sequence[tuple[Cells, float]]
"""A row's repeats, each with its weight."""


def bootstrap(pools: Sequence[Pool], pages: int, resamples: int = RESAMPLES) -> np.ndarray:
    """(row, draw, measure), with gold pages drawn with replacement."""
    random, parts = np.random.default_rng(0), []
    for first in range(0, resamples, _DRAWS_AT_ONCE):
        drawn = random.multinomial(pages, np.full(pages, 1 / pages), min(_DRAWS_AT_ONCE, resamples - first))
        weights = np.asfortranarray(drawn, float)
        parts.append(np.array([sum(share * cells.measures(weights) for cells, share in pool) for pool in pools]))
    return np.concatenate(parts, axis=1)


def interval(draws: np.ndarray) -> tuple[float, float] | None:
    """The percentile interval, over the draws in which the measure is defined."""
    if not len(defined := draws[np.isfinite(draws)]):
        return None
    low, high = np.quantile(defined, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def bootstrap_p(differences: np.ndarray) -> float:
    """Two-sided: the smallest level at which the percentile interval leaves out zero."""
    if not len(defined := differences[np.isfinite(differences)].round(9)):
        return np.nan
    return min(1, 2 * (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + len(defined)))


def t_test(gains: np.ndarray, weights: np.ndarray) -> float:
    """Two-sided, with a cluster-robust variance. With one query a page and one data set, it is the paired t-test.

    `gains` holds what each page adds to the difference, and `weights` what it weighs in it.
    """
    gains, weights = gains[weights > 0], weights[weights > 0]
    if len(gains) < 2:
        return np.nan
    if abs(difference := gains.sum()) < 1e-9:
        return 1.0
    variance = ((gains - weights * difference) ** 2).sum() * len(gains) / (len(gains) - 1)
    return float(2 * stats.t.sf(abs(difference) / np.sqrt(variance), len(gains) - 1)) if variance else 0.0


def randomisation_test(gains: np.ndarray, permutations: int = PERMUTATIONS) -> np.ndarray:
    """Two-sided, for each column of (page, test): the two systems swap places on whole pages at random."""
    random, observed = np.random.default_rng(0), np.abs(gains.sum(0))
    extreme = np.zeros(gains.shape[1])
    for first in range(0, permutations, _DRAWS_AT_ONCE):
        signs = random.choice([-1.0, 1.0], (min(_DRAWS_AT_ONCE, permutations - first), len(gains)))
        extreme += (np.abs(signs @ gains) >= observed - 1e-9).sum(0)
    return np.where(np.isnan(observed), np.nan, (1 + extreme) / (1 + permutations))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. A NaN is no test."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


@dataclass(frozen=True)
class Inference:
    """By (row, measure). Differences are from the reference row, whose own p-values are NaN."""

    draws: np.ndarray
    difference_draws: np.ndarray
    p_values: dict[Test, np.ndarray]

    def corrected(self, test: Test) -> np.ndarray:
        """Holm's correction over the rows, one measure at a time."""
        return np.apply_along_axis(holm, 0, self.p_values[test])


def infer(pools: Sequence[Pool], reference: int, pages: int, sessions: int) -> Inference:
    draws = bootstrap(pools, pages)
    shares = np.array([sum(share * cells.shares() for cells, share in pool) for pool in pools])
    gains, weights = np.moveaxis(shares[:, 0] - shares[reference, 0], 1, 2), shares[reference, 1].T
    p_values: dict[Test, np.ndarray] = {
        "t": np.array([list(map(t_test, row, weights)) for row in gains]),
        "randomisation": randomisation_test(gains.reshape(-1, pages).T).reshape(gains.shape[:2]),
    }
    differences, bwt = draws - draws[reference], measure_names(sessions).index("BWT")
    for values in p_values.values():
        values[:, bwt] = [bootstrap_p(row[:, bwt]) for row in differences]
        values[reference] = np.nan
    return Inference(draws, differences, p_values)
