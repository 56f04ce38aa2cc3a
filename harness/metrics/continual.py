"""Measures across sessions (§2.3). `None` stands for undefined, which is never a zero.

A matrix is triangular: `matrix[t][i]` is P[t,i], the score after session t on the queries of session i <= t.
"""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

Matrix = Sequence[Sequence[float | None]]


def _mean_of_present(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return fmean(present) if present else None


def _mean_of_all(values: Sequence[float | None]) -> float | None:
    return None if None in values else _mean_of_present(values)


def mean_matrix(matrices: Iterable[Matrix]) -> list[list[float | None]]:
    """Eqs. 3 and 5: the mean over data sets. One that has no query in a session is left out of that cell."""
    return [[_mean_of_present(cell) for cell in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]


def matrices_by_group(matrices: Mapping[str, Matrix], groups: Mapping[str, str]) -> dict[str, Matrix]:
    """The mean matrix of each group of data sets, such as a task."""
    names = dict.fromkeys(groups[dataset] for dataset in matrices)
    return {
        name: mean_matrix(matrix for dataset, matrix in matrices.items() if groups[dataset] == name) for name in names
    }


def vertical_performance(matrix: Matrix) -> list[float | None]:
    """Eqs. 2 to 4: VP_t = P[t,t]."""
    return [row[-1] for row in matrix]


def average_performance(matrix: Matrix) -> float | None:
    """Eq. 6: the mean of the last row."""
    return _mean_of_all(matrix[-1])


def backward_transfer(matrix: Matrix) -> float | None:
    """Eq. 7: the mean over i < T of max over i <= t < T of P[t,i] − P[T,i]. It is forgetting: lower is better."""
    *earlier, last = matrix
    losses: list[float | None] = []
    for i, final in enumerate(last[:-1]):
        before = [score for row in earlier[i:] if (score := row[i]) is not None]
        losses.append(max(before) - final if before and final is not None else None)
    return _mean_of_all(losses)


def forward_transfer(matrix: Matrix) -> float | None:
    """Eq. 8: the mean of VP over the sessions after the base one."""
    return _mean_of_all(vertical_performance(matrix)[1:])
