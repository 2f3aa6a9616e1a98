"""Weighted statistics of the columns of a numeric matrix, in one pass that also checks its values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..kernels.arrays import LARGEST_VALUE
from ..kernels.columns import Moments, column_moments
from .blocks import blocks, is_ready, rows_of
from .types import ColumnName, Matrix, is_sparse


class ColumnStatistics(NamedTuple):
    """Over the observed cells of the rows that have weight. A column without any has a `weight` of 0."""

    weight: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.low, self.high])

    @property
    def magnitude(self) -> np.ndarray:
        """Each column's largest absolute value."""
        return np.maximum(self.high, -self.low)

    @property
    def has_missing_cells(self) -> bool:
        return bool(self.has_missing.any())


def column_statistics(
    X: Matrix,
    weights: np.ndarray | None = None,
    name_of: Callable[[int], ColumnName] = int,
    limits: np.ndarray | None = None,
    n_threads: int = 1,
) -> ColumnStatistics:
    """Dense cells outside the two rows of `limits` are left out of the weight, mean and deviation."""
    if not X.shape[1]:
        return ColumnStatistics(*[np.empty(0)] * 6)
    if is_sparse(X):
        return statistics_from(_sparse_moments(X, weights), name_of)
    if is_ready(X):
        return statistics_from(column_moments(X, weights, limits, n_threads), name_of)
    return merged(
        [
            column_statistics(block, rows_of(weights, rows), name_of, limits, n_threads)
            for rows, block in blocks(X, n_threads)
        ]
    )


def statistics_from(moments: Moments, name_of: Callable[[int], ColumnName]) -> ColumnStatistics:
    """Raises if a column holds too large a value."""
    peak = moments.peak.max(axis=0)
    if float(peak.max()) > LARGEST_VALUE:
        name = name_of(int(peak.argmax()))
        raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g} in column {name!r}.")
    return _pooled(moments)


def merged(pieces: Sequence[ColumnStatistics]) -> ColumnStatistics:
    """The statistics of several sets of rows together."""
    if len(pieces) == 1:
        return pieces[0]
    weight, mean, deviation, low, high, has_missing = map(np.array, zip(*pieces, strict=True))
    return _pooled(Moments(weight, mean, weight * deviation**2, low, high, has_missing, peak=high))


def _pooled(moments: Moments) -> ColumnStatistics:
    """The variance of all is the mean variance within the parts, plus that between them."""
    weight = moments.weight.sum(axis=0)
    low = moments.low.min(axis=0)
    high = moments.high.max(axis=0)
    divisor = np.maximum(weight, 1e-300)
    mean = np.where(low == high, low, (moments.weight * moments.mean).sum(axis=0) / divisor)
    squares = (moments.squares + moments.weight * (moments.mean - mean) ** 2).sum(axis=0)
    # A column that varies only by rounding is constant, or scaling would make a signal of its noise.
    deviation = np.where(high - low > 1e-15 * abs(mean), np.sqrt(squares / divisor), 0)
    return ColumnStatistics(weight, mean, deviation, low, high, moments.has_missing.max(axis=0))


def _sparse_moments(X: sparse.csr_array, weights: np.ndarray | None) -> Moments:
    n_columns = X.shape[1]
    peak = np.zeros(n_columns)
    np.maximum.at(peak, X.indices, np.abs(X.data, dtype=np.float64))
    if weights is None:
        weights = np.ones(X.shape[0])
    elif not weights.all():
        X = X[weights > 0]
        weights = weights[weights > 0]

    cell_weights = np.repeat(weights, np.diff(X.indptr))
    total_weight = weights.sum()
    mean = np.bincount(X.indices, cell_weights * X.data, n_columns) / total_weight
    squares = np.bincount(X.indices, cell_weights * (X.data - mean[X.indices]) ** 2, n_columns)
    weight_of_zeros = np.maximum(total_weight - np.bincount(X.indices, cell_weights, n_columns), 0)
    squares = squares + weight_of_zeros * mean**2

    is_full = np.bincount(X.indices, minlength=n_columns) == X.shape[0]
    values = X.data.astype(np.float64, copy=False)
    low = np.where(is_full, np.inf, 0)
    high = np.where(is_full, -np.inf, 0)
    np.minimum.at(low, X.indices, values)
    np.maximum.at(high, X.indices, values)
    fields = (np.full(n_columns, total_weight), mean, squares, low, high, np.zeros(n_columns, bool), peak)
    return Moments(*(field[None] for field in fields))
