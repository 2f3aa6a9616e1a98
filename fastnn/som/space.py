"""The space in which a map measures distances: its metric, and the scale of each column."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..data.blocks import blocks, sample_rows
from ..data.statistics import ColumnStatistics
from ..kernels.arrays import kernel_rows
from ..kernels.columns import scaled_rows
from ..kernels.som import COSINE, MANHATTAN, NO_UNIT, NearestUnits

SCALES = (None, "standard", "robust")
_QUARTILE_ROWS = 100_000
_DENSE_COLUMNS = 8  # Sparse rows that are this narrow, or a quarter full, are searched faster as dense ones.


def _interquartile_ranges(X: Any, weights: np.ndarray | None) -> np.ndarray:
    rows = sample_rows(X.shape[0], weights, _QUARTILE_ROWS)
    shares, ranges = np.ones(len(rows)) if weights is None else weights[rows], np.zeros(X.shape[1])
    columns, step = np.arange(X.shape[1]), max(1, 2**21 // len(rows))
    if sparse.issparse(X):  # A column with few stored cells has both quartiles at zero.
        columns = np.flatnonzero(shares @ (X[rows] != 0) >= shares.sum() / 4)
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        sample = X[rows][:, some].toarray() if sparse.issparse(X) else X[np.ix_(rows, some)]
        for column, cells in zip(some, np.array(sample.T, np.float64, order="C"), strict=True):
            if (seen := ~np.isnan(cells)).any():
                counts = None if weights is None else shares[seen]
                ranges[column] = np.ptp(np.quantile(cells[seen], [0.25, 0.75], weights=counts, method="inverted_cdf"))
    return ranges


def column_scales(scale: str | None, X: Any, weights: np.ndarray | None, statistics: ColumnStatistics) -> np.ndarray:
    """What each column is divided by. Where the quartiles coincide the deviation is used, and for a constant 1."""
    if scale is None:
        return np.ones(X.shape[1])
    scales = np.where(statistics.deviation > 0, statistics.deviation, 1)
    if scale == "robust":
        ranges = _interquartile_ranges(X, weights)
        scales = np.where(ranges > 1e-15 * abs(statistics.mean), ranges, scales)
    return scales


@dataclass(frozen=True)
class Space:
    metric: int
    scales: np.ndarray

    @cached_property
    def is_scaled(self) -> bool:
        return bool((self.scales != 1).any())

    def place_rows(self, block: Any, n_extra: int = 0, n_threads: int = 1) -> Any:
        """Rows scaled and, under the cosine metric, normalised."""
        if self.metric != COSINE and not self.is_scaled:
            return block
        if not sparse.issparse(block):
            return scaled_rows(block, 1 / self.scales, self.metric == COSINE, n_extra, n_threads)
        values, n_cells = block.data / self.scales[block.indices], np.diff(block.indptr)
        if self.metric == COSINE:
            lengths = np.sqrt(np.bincount(np.repeat(np.arange(len(n_cells)), n_cells), values**2, len(n_cells)))
            values /= np.repeat(np.where(lengths > 0, lengths, 1), n_cells)
        return sparse.csr_array((values, block.indices, block.indptr), shape=(len(n_cells), block.shape[1] + n_extra))

    def place_units(self, codebook: np.ndarray, n_threads: int = 1) -> np.ndarray:
        """The same for a codebook. A unit of length zero gets a direction of its own, at right angles to every row."""
        units = self.place_rows(codebook, 0, n_threads)
        if self.metric == COSINE and (is_zero := ~np.isfinite(units[:, 0])).any():
            units[is_zero] = 0
            return np.column_stack([units, is_zero])
        return units

    def as_lengths(self, distances: Any) -> Any:
        """Distances on a linear scale: 1 - cos grows with the square of a small angle."""
        return np.sqrt(distances) if self.metric == COSINE else distances

    def unit_distances(self, codebook: np.ndarray, units: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The distance between each pair of units."""
        placed = self.place_units(codebook)
        step = max(1, 2**15 // codebook.shape[1])
        distances = [np.empty(0)]
        for start in range(0, len(units), step):
            gaps = placed[units[start : start + step]] - placed[others[start : start + step]]
            distances.append(np.linalg.norm(gaps, ord=1 if self.metric == MANHATTAN else 2, axis=1))
        return np.concatenate(distances) ** 2 / 2 if self.metric == COSINE else np.concatenate(distances)


class Matcher:
    """Finds the nearest units for about `n_rows` rows in the user's units."""

    def __init__(
        self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: "Matcher | None" = None
    ) -> None:
        self.space, self.n_threads = space, n_threads
        units = space.place_units(codebook, n_threads)
        self._n_extra = units.shape[1] - codebook.shape[1]
        self._search: NearestUnits = NearestUnits(
            units, space.metric, n_rows, n_threads, earlier._search.rank if earlier else 0
        )

    def _placed(self, block: Any) -> tuple[Any, Any]:
        """A block for the search, and the rows that the search would not know to have no distance."""
        if sparse.issparse(block) and block.shape[1] <= _DENSE_COLUMNS + 4 * block.nnz / block.shape[0]:
            block = block.toarray()
        placed = self.space.place_rows(block, self._n_extra, self.n_threads)
        is_blind = self.space.metric == COSINE and sparse.issparse(block)
        return kernel_rows(placed), abs(placed).sum(axis=1) == 0 if is_blind else slice(0)

    def winners(self, block: Any) -> np.ndarray:
        rows, empty = self._placed(block)
        winners = self._search.winners(rows)
        winners[empty] = NO_UNIT
        return winners

    def measure(self, block: Any, n_best: int = 1) -> tuple[np.ndarray, np.ndarray]:
        rows, empty = self._placed(block)
        winners, distances = self._search.measure(rows, n_best)
        winners[empty], distances[empty] = NO_UNIT, np.nan
        return winners, distances

    def all_winners(self, X: Any) -> np.ndarray:
        winners = np.empty(X.shape[0], np.intp)
        for rows, block in blocks(X, self.n_threads):
            winners[rows] = self.winners(block)
        return winners

    def measure_blocks(self, X: Any, n_best: int = 1) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for rows, block in blocks(X, self.n_threads):
            yield rows, *self.measure(block, n_best)
