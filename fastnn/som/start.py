"""Where a map's units start, and the size that suits the data."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..data.blocks import dense_rows, n_weighted, sample_rows
from ..data.statistics import ColumnStatistics
from ..kernels.matmul import matmul
from ..kernels.som import Grid
from ..kernels.som.subspace import orthonormal

_N_DIRECTIONS, _N_ITERATIONS = 12, 8
_MOST_AUTO_UNITS = 2500


class Start:
    """The starts that one set of rows offers."""

    def __init__(
        self, X: Any, weights: np.ndarray | None, statistics: ColumnStatistics, scales: np.ndarray, n_threads: int
    ) -> None:
        self.X, self.weights, self.statistics, self.scales, self.n_threads = (X, weights, statistics, scales, n_threads)

    @cached_property
    def _components(self) -> tuple[np.ndarray, np.ndarray]:
        """The deviations along the leading principal directions of a sample, and those directions."""
        n_rows, n_columns = self.X.shape
        n_cells = self.X.nnz / n_rows + 1 if sparse.issparse(self.X) else n_columns
        rows = sample_rows(n_rows, self.weights, int(np.clip(1e6 / n_cells, 500, 10_000)))
        shares = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        shares, mean = shares[:, None] / shares.sum(), self.statistics.mean / self.scales
        if sparse.issparse(self.X):
            sample, product = sparse.csr_array(self.X[rows] / self.scales), lambda left, right: left @ right
        else:
            sample = np.nan_to_num(dense_rows(self.X, rows) / self.scales - mean, copy=False)
            mean, product = np.zeros(n_columns), lambda left, right: matmul(left, right, self.n_threads)

        def coordinates(basis: np.ndarray) -> np.ndarray:
            return product(sample, basis.T) - (basis * mean).sum(axis=1)

        if n_columns <= 2 * _N_DIRECTIONS:
            basis = np.eye(n_columns)
        else:
            basis = orthonormal(np.random.default_rng(0).normal(size=(_N_DIRECTIONS, n_columns)))
            for _ in range(_N_ITERATIONS):
                weighted = (coordinates(basis) * shares).T
                turned = product(weighted, sample) - weighted.sum(axis=1)[:, None] * mean
                basis = orthonormal(turned / max(abs(turned).max(), 1e-300))
        along = coordinates(basis)
        variances, mixing = np.linalg.eigh(matmul((along * shares).T, along))
        directions = matmul(mixing.T[::-1], basis)
        largest = np.take_along_axis(directions, abs(directions).argmax(axis=1)[:, None], axis=1)
        return np.sqrt(np.maximum(variances[::-1], 0)), directions * np.sign(largest)

    def n_distinct_rows(self, most: int) -> int:
        """Among a sample of at most `most` rows."""
        rows = sample_rows(self.X.shape[0], self.weights, most)
        spread = np.maximum(self.statistics.deviation, 1e-150)
        mixing, step = (
            np.random.default_rng(0).normal(size=(len(spread), 1)) / spread[:, None],
            2**20 // len(spread) + 1,
        )
        if sparse.issparse(self.X):
            return len(np.unique(self.X[rows] @ mixing))
        pieces = (
            np.nan_to_num(dense_rows(self.X, rows[i : i + step]) - self.statistics.mean)
            for i in range(0, len(rows), step)
        )
        return len(np.unique(np.concatenate([matmul(piece, mixing)[:, 0] for piece in pieces])))

    def shape(self, needs_even_rows: bool, n_expected_rows: int | None) -> tuple[int, int]:
        """About 5 sqrt(n) units for n distinct or expected rows, in a sheet as oblong as the data, up to two to one."""
        most = (_MOST_AUTO_UNITS // 5) ** 2
        n_units = 5 * math.sqrt(min(most, n_expected_rows or self.n_distinct_rows(most)))
        first, second = np.append(self._components[0], 0)[:2]
        ratio = first / max(second, first / 2) if first else 1
        n_rows = max(2, round(math.sqrt(n_units * ratio)))
        n_rows += needs_even_rows and n_rows % 2
        return n_rows, max(2, round(n_units / n_rows))

    def codebook(self, grid: Grid, init: str | np.ndarray, seed: int) -> np.ndarray:
        """The starting weights, a row for each unit."""
        if isinstance(init, np.ndarray):
            expected = (*grid.shape, self.X.shape[1])
            if init.shape not in (expected, (grid.n_units, expected[-1])):
                raise ValueError(f"The init array has shape {init.shape}, but this map and X need {expected}.")
            return init.reshape(grid.n_units, -1)
        if init == "pca":
            return self._by_pca(grid)
        return (self._by_sample if init == "sample" else self._at_random)(grid, np.random.default_rng(seed))

    def _within_range(self, codebook: np.ndarray) -> np.ndarray:
        return np.clip(codebook, self.statistics.low, self.statistics.high, out=codebook)

    def _by_pca(self, grid: Grid) -> np.ndarray:
        """A grid about the mean that reaches two deviations along each leading direction, the longest axis first."""
        deviations, directions = self._components
        places = grid.positions - grid.positions.mean(axis=0)
        reach = abs(places).max(axis=0)
        axes = np.argsort(-reach, kind="stable")[: len(deviations)]
        amounts = 2 * deviations[: len(axes)] * places[:, axes] / np.maximum(reach[axes], 0.5)
        return self._within_range(matmul(amounts, directions[: len(axes)]) * self.scales + self.statistics.mean)

    def _by_sample(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """Rows drawn by their weight, with means in their missing cells."""
        n_rows, weights = self.X.shape[0], self.weights
        shares, repeats = (
            None if weights is None else weights / weights.sum(),
            n_weighted(n_rows, weights) < grid.n_units,
        )
        codebook = dense_rows(self.X, rng.choice(n_rows, grid.n_units, replace=repeats, p=shares))
        return np.where(np.isnan(codebook), self.statistics.mean, codebook)

    def _at_random(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """Within a tenth of a deviation of the mean."""
        noise = rng.uniform(-0.1, 0.1, (grid.n_units, self.X.shape[1]))
        return self._within_range(self.statistics.mean + noise * self.statistics.deviation)
