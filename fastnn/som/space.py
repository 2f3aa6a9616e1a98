"""The space in which a map measures distances: its metric, and the scale of each column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..data.blocks import sample_rows
from ..data.statistics import ColumnStatistics
from ..data.types import Matrix, is_sparse
from ..kernels.columns import scaled_rows
from ..kernels.som import Distance, distance_for

SCALES = (None, "standard", "robust")
_QUARTILE_ROWS = 100_000
_QUARTILE_BLOCK_CELLS = 2**21
_CACHED_CELLS = 2**15


@dataclass(frozen=True)
class Space:
    metric: int
    scales: np.ndarray  # What each column is divided by.

    @property
    def distance(self) -> Distance:
        return distance_for(self.metric)

    @cached_property
    def is_scaled(self) -> bool:
        return bool((self.scales != 1).any())

    def place_rows(self, block: Matrix, n_extra: int = 0, n_threads: int = 1) -> Matrix:
        """Rows scaled and, if the distance asks for it, normalised; with `n_extra` more columns of zeros."""
        normalizes = self.distance.normalizes
        if not normalizes and not self.is_scaled:
            return block
        if not is_sparse(block):
            return scaled_rows(np.asarray(block), 1 / self.scales, normalizes, n_extra, n_threads)
        n_rows, n_columns = block.shape
        values = block.data / self.scales[block.indices]
        if normalizes:
            row_of_cell = np.repeat(np.arange(n_rows), np.diff(block.indptr))
            lengths = np.sqrt(np.bincount(row_of_cell, values**2, n_rows))
            values /= np.where(lengths > 0, lengths, 1)[row_of_cell]
        return sparse.csr_array((values, block.indices, block.indptr), shape=(n_rows, n_columns + n_extra))

    def place_units(self, codebook: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """The same for a codebook. A unit of length zero gets a direction of its own, at right angles to every row."""
        units = np.asarray(self.place_rows(codebook, 0, n_threads))
        if not self.distance.normalizes:
            return units
        is_zero = ~np.isfinite(units[:, 0])
        if not is_zero.any():
            return units
        units[is_zero] = 0
        return np.column_stack([units, is_zero])

    def unit_distances(self, codebook: np.ndarray, units: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The distance between each pair of units."""
        placed = self.place_units(codebook)
        step = max(1, _CACHED_CELLS // codebook.shape[1])
        distances = np.empty(len(units))
        for start in range(0, len(units), step):
            pairs = slice(start, start + step)
            distances[pairs] = self.distance.of_differences(placed[units[pairs]] - placed[others[pairs]])
        return distances


def column_scales(scale: str | None, X: Matrix, weights: np.ndarray | None, statistics: ColumnStatistics) -> np.ndarray:
    """Where the quartiles coincide the deviation is used, and for a constant 1."""
    if scale is None:
        return np.ones(X.shape[1])
    scales = np.where(statistics.deviation > 0, statistics.deviation, 1)
    if scale == "robust":
        ranges = _interquartile_ranges(X, weights)
        scales = np.where(ranges > 1e-15 * abs(statistics.mean), ranges, scales)
    return scales


def _interquartile_ranges(X: Matrix, weights: np.ndarray | None) -> np.ndarray:
    rows = sample_rows(X.shape[0], weights, _QUARTILE_ROWS)
    row_weights = np.ones(len(rows)) if weights is None else weights[rows]
    columns = np.arange(X.shape[1])
    if is_sparse(X):  # A column with few stored cells has both quartiles at zero.
        columns = np.flatnonzero(row_weights @ (X[rows] != 0) >= row_weights.sum() / 4)
    ranges = np.zeros(X.shape[1])
    step = max(1, _QUARTILE_BLOCK_CELLS // len(rows))
    for start in range(0, len(columns), step):
        some_columns = columns[start : start + step]
        block = X[rows][:, some_columns].toarray() if is_sparse(X) else X[np.ix_(rows, some_columns)]
        for column, cells in zip(some_columns, np.array(block.T, np.float64, order="C"), strict=True):
            is_observed = ~np.isnan(cells)
            if is_observed.any():
                cell_weights = None if weights is None else row_weights[is_observed]
                low, high = np.quantile(cells[is_observed], [0.25, 0.75], weights=cell_weights, method="inverted_cdf")
                ranges[column] = high - low
    return ranges
