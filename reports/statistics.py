"""Confidence intervals and paired tests for the continual measures, with queries clustered by gold page.

P[t,i] is the mean over data sets of the score on session i's queries after session t. The measures of that matrix
are vertical performance (VP), average performance (AP), backward transfer (BWT) and forward transfer (FWT). Final
pools the last session's queries within each data set.

A page has one weight in a bootstrap sample, or one sign in a permutation, in every run of a comparison. Rows are
thereby paired within each split, and a query that recurs under several split seeds is not taken for fresh evidence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from harness.records.final_measures import query_losses

Test = Literal["randomisation", "t"]

ALPHA = 0.05
RESAMPLES = 2000
PERMUTATIONS = 10_000
_DRAWS_PER_BATCH = 250
_CELLS_AT_ONCE = 1_000_000  # of resampled matrices, which bounds the memory that they take
_ROUNDING_ERROR = 1e-9


def measure_names(sessions: int) -> list[str]:
    """The measures, in the order in which every array here holds them."""
    return [*(f"VP{t}" for t in range(sessions)), "AP", "BWT", "FWT", "Final"]


def _measures(matrices: np.ndarray, losses: np.ndarray | None) -> np.ndarray:
    """What `harness.metrics.continual` computes, for many matrices at once: from (draw, t, i) to (draw, measure).

    Where gold moves, `losses` has what the queries of each cell that are also in the last row have lost by then.
    """
    draws, sessions, _ = matrices.shape
    vp = np.diagonal(matrices, axis1=1, axis2=2)
    if sessions == 1:
        undefined = np.full(draws, np.nan)
        return np.column_stack([vp, vp, undefined, undefined])
    final_scores = matrices[:, -1]
    if losses is None:
        forgetting = np.fmax.reduce(matrices[:, :-1, :-1], axis=1) - final_scores[:, :-1]
    else:
        forgetting = np.fmax.reduce(losses[:, :-1, :-1], axis=1)
    ap = final_scores.mean(axis=1)
    bwt = forgetting.mean(axis=1)
    fwt = vp[:, 1:].mean(axis=1)
    return np.column_stack([vp, ap, bwt, fwt])


@cache
def _coefficients(sessions: int) -> sparse.csr_array:
    """By (cell, measure), what each cell (t, i) weighs in each measure. BWT and Final are no sums of cells."""
    names = measure_names(sessions)
    cell_numbers = np.arange(sessions**2).reshape(sessions, sessions)
    diagonal = cell_numbers.diagonal()
    coefficients = sparse.lil_array((sessions**2, len(names)))
    coefficients[diagonal, np.arange(sessions)] = 1
    coefficients[cell_numbers[-1], names.index("AP")] = 1 / sessions
    if sessions > 1:
        coefficients[diagonal[1:], names.index("FWT")] = 1 / (sessions - 1)
    return coefficients.tocsr()


class _Sums(NamedTuple):
    """Both by (page, cell)."""

    scores: sparse.csr_array
    counts: sparse.csr_array


def _mean_over_datasets(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The data sets are the last axis. One without queries is left out."""
    with np.errstate(invalid="ignore"):
        means = sums / counts
        return np.nansum(means, axis=-1) / np.isfinite(means).sum(axis=-1)


class Cells:
    """One run's scores in percent, summed by gold page and by cell (t, i, data set).

    Under `moving_gold` the cells of a column may hold different queries, and BWT compares those that are in both.
    """

    def __init__(
        self, scores: pd.DataFrame, metric: str, pages: pd.Index, sessions: int, moving_gold: bool = False
    ) -> None:
        datasets = pd.Index(scores["dataset"].unique())
        self._shape = (sessions, sessions, max(1, len(datasets)))

        def summed(rows: pd.DataFrame) -> _Sums:
            coordinates = (rows["after_session"], rows["query_session"], datasets.get_indexer(rows["dataset"]))
            places = (pages.get_indexer(rows["gold_page"]), np.ravel_multi_index(coordinates, self._shape))
            pages_by_cells = (len(pages), np.prod(self._shape))
            return _Sums(
                scores=sparse.csr_array((100 * rows[metric].to_numpy(float), places), pages_by_cells),
                counts=sparse.csr_array((np.ones(len(rows)), places), pages_by_cells),
            )

        self._sums, self._counts = summed(scores)
        self._losses = summed(query_losses(scores, [metric], sessions - 1)) if moving_gold else None

    def measures(self, page_weights: np.ndarray | None = None) -> np.ndarray:
        """The measures by (draw, measure), under weights by (draw, page). A cell without queries is left out."""
        if page_weights is None:
            page_weights = np.ones((1, self._sums.shape[0]))
        draws_at_once = max(1, _CELLS_AT_ONCE // self._sums.shape[1])
        starts = range(0, len(page_weights), draws_at_once)
        return np.concatenate([self._weighted(page_weights[start : start + draws_at_once]) for start in starts])

    def _weighted(self, page_weights: np.ndarray) -> np.ndarray:
        def by_cell(by_page: sparse.csr_array) -> np.ndarray:
            return (page_weights @ by_page).reshape(-1, *self._shape)

        sums = by_cell(self._sums)
        counts = by_cell(self._counts)
        losses = _mean_over_datasets(*map(by_cell, self._losses)) if self._losses else None
        final = _mean_over_datasets(sums[:, -1].sum(axis=1), counts[:, -1].sum(axis=1))
        return np.column_stack([_measures(_mean_over_datasets(sums, counts), losses), final])

    def shares(self) -> np.ndarray:
        """Two stacked arrays by (page, measure): what a page adds to the measure, and what it weighs in it.

        Summed over the pages, the first gives the measure and the second gives 1. Both are NaN for BWT.
        """
        sessions, _, datasets = self._shape
        query_counts = self._counts.sum(axis=0).reshape(self._shape)
        has_queries = query_counts > 0
        datasets_present = has_queries.sum(axis=-1, keepdims=True)
        weight_in_matrix = has_queries / np.maximum(1, query_counts * datasets_present)
        coefficients = _coefficients(sessions)[np.repeat(np.arange(sessions**2), datasets)]
        query_weights = sparse.diags_array(weight_in_matrix.ravel()) @ coefficients
        query_weights += _final_weights(query_counts)
        is_bwt = np.array(measure_names(sessions)) == "BWT"
        is_undefined = np.isnan(self.measures()) | is_bwt
        shares = np.stack([(self._sums @ query_weights).toarray(), (self._counts @ query_weights).toarray()])
        return shares + np.where(is_undefined, np.nan, 0)


def _final_weights(query_counts: np.ndarray) -> sparse.csr_array:
    """By (cell, measure), what one query weighs in Final. The counts are by (t, i, data set)."""
    names = measure_names(len(query_counts))
    by_dataset = query_counts[-1].sum(axis=0)
    weights = np.zeros(query_counts.shape)
    weights[-1] = (by_dataset > 0) / np.maximum(1, by_dataset * np.count_nonzero(by_dataset))
    cells = np.flatnonzero(weights)
    columns = np.full(len(cells), names.index("Final"))
    return sparse.csr_array((weights.ravel()[cells], (cells, columns)), (weights.size, len(names)))


Pool = Sequence[tuple[Cells, float]]
"""A row's repeats, each with its weight."""


def _batch_sizes(draws: int) -> Iterator[int]:
    for first in range(0, draws, _DRAWS_PER_BATCH):
        yield min(_DRAWS_PER_BATCH, draws - first)


def bootstrap(pools: Sequence[Pool], pages: int, resamples: int = RESAMPLES) -> np.ndarray:
    """The measures by (row, draw, measure), when the gold pages are drawn with replacement."""
    random = np.random.default_rng(0)
    batches = []
    for batch_size in _batch_sizes(resamples):
        times_drawn = random.multinomial(pages, np.full(pages, 1 / pages), batch_size)
        page_weights = np.asfortranarray(times_drawn, float)
        by_row = []
        for pool in pools:
            by_row.append(sum(weight * cells.measures(page_weights) for cells, weight in pool))
        batches.append(np.array(by_row))
    return np.concatenate(batches, axis=1)


def interval(draws: np.ndarray) -> tuple[float, float] | None:
    """The percentile interval of bootstrap draws, over those in which the measure is defined."""
    defined = draws[np.isfinite(draws)]
    if not len(defined):
        return None
    low, high = np.quantile(defined, [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def bootstrap_p(differences: np.ndarray) -> float:
    """The two-sided p-value of bootstrapped differences: the smallest level at which their interval leaves out zero."""
    defined = differences[np.isfinite(differences)].round(9)
    if not len(defined):
        return np.nan
    smaller_tail = min((defined <= 0).sum(), (defined >= 0).sum())
    return min(1, 2 * (1 + smaller_tail) / (1 + len(defined)))


def t_test(gains: np.ndarray, weights: np.ndarray) -> float:
    """The two-sided p-value of a t-test with a cluster-robust variance.

    `gains` holds what each page adds to the difference, and `weights` what it weighs in it. With one query a page and
    one data set, this is the ordinary paired t-test.
    """
    has_weight = weights > 0
    gains = gains[has_weight]
    weights = weights[has_weight]
    pages = len(gains)
    if pages < 2:
        return np.nan
    difference = gains.sum()
    if abs(difference) < _ROUNDING_ERROR:
        return 1.0
    residuals = gains - weights * difference
    variance = (residuals**2).sum() * pages / (pages - 1)
    if not variance:
        return 0.0
    statistic = abs(difference) / np.sqrt(variance)
    return float(2 * special.stdtr(pages - 1, -statistic))


def randomisation_test(gains: np.ndarray, permutations: int = PERMUTATIONS) -> np.ndarray:
    """The two-sided p-value for each column of `gains`, by (page, test). The systems swap places on whole pages."""
    random = np.random.default_rng(0)
    pages, tests = gains.shape
    observed = np.abs(gains.sum(axis=0))
    as_extreme = np.zeros(tests)
    for batch_size in _batch_sizes(permutations):
        signs = random.choice([-1.0, 1.0], (batch_size, pages))
        permuted = np.abs(signs @ gains)
        as_extreme += (permuted >= observed - _ROUNDING_ERROR).sum(axis=0)
    p_values = (1 + as_extreme) / (1 + permutations)
    return np.where(np.isnan(observed), np.nan, p_values)


def holm(p_values: np.ndarray) -> np.ndarray:
    """The p-values after Holm's step-down correction. A NaN does not count as a test."""
    tests = np.isfinite(p_values).sum()
    ascending = np.argsort(p_values)[:tests]  # NaNs sort last
    scaled = p_values[ascending] * np.arange(tests, 0, -1)
    corrected = np.full(len(p_values), np.nan)
    corrected[ascending] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected


@dataclass(frozen=True)
class Inference:
    """Bootstrap draws by (row, draw, measure), and each test's p-values by (row, measure).

    Differences are from the reference row, whose own p-values are NaN.
    """

    draws: np.ndarray
    difference_draws: np.ndarray
    p_values: dict[Test, np.ndarray]

    def corrected(self, test: Test) -> np.ndarray:
        """The test's p-values after Holm's correction over the rows, one measure at a time."""
        return np.apply_along_axis(holm, 0, self.p_values[test])


def infer(pools: Sequence[Pool], reference: int, pages: int, sessions: int) -> Inference:
    """Bootstrap every row, and test it against the row at index `reference`."""
    draws = bootstrap(pools, pages)
    difference_draws = draws - draws[reference]

    shares = np.array([_pooled_shares(pool) for pool in pools])
    contributions = shares[:, 0]
    gains = np.moveaxis(contributions - contributions[reference], 1, 2)  # by (row, measure, page)
    weights = shares[reference, 1].T  # by (measure, page)
    gains_by_page = gains.reshape(-1, pages).T
    p_values: dict[Test, np.ndarray] = {
        "t": np.array([list(map(t_test, row_gains, weights)) for row_gains in gains]),
        "randomisation": randomisation_test(gains_by_page).reshape(gains.shape[:2]),
    }

    # BWT is no weighted sum of scores, so the bootstrap stands in for either test.
    bwt = measure_names(sessions).index("BWT")
    bwt_p_values = [bootstrap_p(row_draws[:, bwt]) for row_draws in difference_draws]
    for values in p_values.values():
        values[:, bwt] = bwt_p_values
        values[reference] = np.nan
    return Inference(draws, difference_draws, p_values)


def _pooled_shares(pool: Pool) -> np.ndarray:
    return np.asarray(sum(weight * cells.shares() for cells, weight in pool))
