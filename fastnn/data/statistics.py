"""Weighted statistics of the columns of a numeric matrix, in one pass that also checks its values."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..kernels.arrays import LARGEST_VALUE
from ..kernels.columns import Moments, column_moments
from .blocks import blocks, is_ready, part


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
    def has_gaps(self) -> bool:
        return bool(self.has_missing.any())


def _sparse_moments(X: Any, weights: np.ndarray | None) -> Moments:
    peak = np.zeros(X.shape[1])
    np.maximum.at(peak, X.indices, np.abs(X.data, dtype=np.float64))
    if weights is None:
        weights = np.ones(X.shape[0])
    elif not weights.all():
        X, weights = X[weights > 0], weights[weights > 0]
    n_columns, shares, total = X.shape[1], np.repeat(weights, np.diff(X.indptr)), weights.sum()
    mean = np.bincount(X.indices, shares * X.data, n_columns) / total
    squares = np.bincount(X.indices, shares * (X.data - mean[X.indices]) ** 2, n_columns)
    squares = squares + np.maximum(total - np.bincount(X.indices, shares, n_columns), 0) * mean**2
    is_full = np.bincount(X.indices, minlength=n_columns) == X.shape[0]
    values = X.data.astype(np.float64, copy=False)
    low, high = np.where(is_full, np.inf, 0), np.where(is_full, -np.inf, 0)
    np.minimum.at(low, X.indices, values)
    np.maximum.at(high, X.indices, values)
    columns = (np.full(n_columns, total), mean, squares, low, high, np.zeros(n_columns, bool), peak)
    return Moments(*(column[None] for column in columns))


def column_statistics(
    X: Any,
    weights: np.ndarray | None = None,
    name_of: Callable[[int], Any] = int,
    limits: np.ndarray | None = None,
    n_threads: int = 1,
) -> ColumnStatistics:
    """Dense cells outside the two rows of `limits` are left out of the weight, mean and deviation."""
    if not X.shape[1]:
        return ColumnStatistics(*[np.empty(0)] * 6)
    if sparse.issparse(X):
        parts = _sparse_moments(X, weights)
    elif hasattr(X, "moments"):  # Rows on a card.
        parts = X.moments(weights)
    elif is_ready(X):
        parts = column_moments(X, weights, limits, n_threads)
    else:
        some = ((block, part(weights, rows)) for rows, block in blocks(X, n_threads))
        return merged([column_statistics(*pair, name_of, limits, n_threads) for pair in some])
    peak = parts.peak.max(axis=0)
    if float(peak.max()) > LARGEST_VALUE:
        name = name_of(int(peak.argmax()))
        raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g} in column {name!r}.")
    return _combined(parts)


def merged(pieces: list[ColumnStatistics]) -> ColumnStatistics:
    """The statistics of several sets of rows together."""
    if len(pieces) == 1:
        return pieces[0]
    weight, mean, deviation, low, high, has_missing = map(np.array, zip(*pieces, strict=True))
    return _combined(Moments(weight, mean, weight * deviation**2, low, high, has_missing, high))


def _combined(parts: Moments) -> ColumnStatistics:
    weight, low, high = parts.weight.sum(axis=0), parts.low.min(axis=0), parts.high.max(axis=0)
    divisor = np.maximum(weight, 1e-300)
    mean = np.where(low == high, low, (parts.weight * parts.mean).sum(axis=0) / divisor)
    squares = (parts.squares + parts.weight * (parts.mean - mean) ** 2).sum(axis=0)
    # A column that varies only by rounding is constant, or scaling would make a signal of its noise.
    deviation = np.where(high - low > 1e-15 * abs(mean), np.sqrt(squares / divisor), 0)
    return ColumnStatistics(weight, mean, deviation, low, high, parts.has_missing.max(axis=0))
