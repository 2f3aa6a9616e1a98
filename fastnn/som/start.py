"""Where a map's units start, and the size that suits the data."""

import math
import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data.blocks import dense_rows, n_weighted, sample_rows
from ..data.parts import Part
from ..data.statistics import ColumnStatistics
from ..kernels.matmul import matmul
from ..kernels.som import Grid
from ..kernels.som.subspace import orthonormal
from .settings import MOST_WEIGHTS, Settings
from .space import column_scales

_N_DIRECTIONS, _N_ITERATIONS = 12, 8
MOST_CURVE_ROWS = 480
_MOST_AUTO_UNITS, _MOST_SAMPLE_CELLS = 2500, 2**24
_SIZING_ROWS = (_MOST_AUTO_UNITS // 5) ** 2


class Layout(NamedTuple):
    """What a sample of the rows decides."""

    scales: np.ndarray
    grid: Grid
    codebook: np.ndarray
    is_polished: bool
    typical_weight: float


def _pca_rows(n_cells: float) -> int:
    return int(min(max(1e6 / n_cells, 500), 10_000))


def sample_size(settings: Settings, n_cells: float) -> int:
    """How many rows `lay_out` needs, if each has this many stored cells."""
    n_units = _MOST_AUTO_UNITS if settings.shape is None else math.prod(settings.shape)
    is_judged = settings.shape is None or settings.may_polish
    wanted = _SIZING_ROWS if is_judged or settings.scale == "robust" else _pca_rows(n_cells)
    if not is_judged and settings.scale != "robust" and isinstance(settings.init, np.ndarray):
        return MOST_CURVE_ROWS
    needed = 2 * n_units * (is_judged or (isinstance(settings.init, str) and settings.init == "sample"))
    return max(min(wanted, int(_MOST_SAMPLE_CELLS / n_cells)), _pca_rows(n_cells), needed)


def lay_out(
    sample: Part, statistics: ColumnStatistics, settings: Settings, seed: int, n_rows: int, is_stream: bool
) -> Layout:
    """Fix the scale and the grid, and place the units, for a table with `n_rows` rows that have weight."""
    X, weights = sample.table.matrix, sample.weights
    scales = column_scales(settings.scale, X, weights, statistics)
    start = Start(X, weights, statistics, scales, settings.n_threads)
    shape = settings.shape or start.shape(
        settings.hexagonal and settings.toroidal,
        settings.schedule_rows if is_stream else start.n_likely_distinct(n_rows),
    )
    if math.prod(shape) * max(X.shape[1], 8) > MOST_WEIGHTS:
        raise ValueError(
            f"A map of shape {shape} for {X.shape[1]} columns is past the limit of {MOST_WEIGHTS:,} weights."
        )
    grid = Grid(shape, settings.hexagonal, settings.toroidal)
    # With a unit for every distinct row there is no quantization error to trade.
    is_polished = settings.may_polish and not is_stream and start.n_distinct_rows(20 * grid.n_units) > grid.n_units
    typical_weight = 1.0 if weights is None else float(weights[weights > 0].mean())
    return Layout(scales, grid, start.codebook(grid, settings.init, seed), is_polished, typical_weight)


class Start:
    """The starts that one set of rows offers."""

    def __init__(
        self, X: Any, weights: np.ndarray | None, statistics: ColumnStatistics, scales: np.ndarray, n_threads: int
    ) -> None:
        self.X = X
        self.weights = weights
        self.statistics = statistics
        self.scales = scales
        self.n_threads = n_threads

    @cached_property
    def _components(self) -> tuple[np.ndarray, np.ndarray]:
        """The deviations along the leading principal directions of a sample, and those directions."""
        n_rows, n_columns = self.X.shape
        n_cells = self.X.nnz / n_rows + 1 if sparse.issparse(self.X) else n_columns
        rows = sample_rows(n_rows, self.weights, _pca_rows(n_cells))
        shares = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        shares, mean = shares[:, None] / shares.sum(), self.statistics.mean / self.scales
        if sparse.issparse(self.X):
            sample = sparse.csr_array(self.X[rows] / self.scales)
            product: Callable = operator.matmul
        else:
            sample = np.nan_to_num(dense_rows(self.X, rows) / self.scales - mean, copy=False)
            mean, product = np.zeros(n_columns), partial(matmul, n_threads=self.n_threads)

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
        mixing = np.random.default_rng(0).normal(size=(len(spread), 1)) / spread[:, None]
        step = 2**20 // len(spread) + 1
        if sparse.issparse(self.X):
            return len(np.unique(self.X[rows] @ mixing))
        pieces = (
            np.nan_to_num(dense_rows(self.X, rows[i : i + step]) - self.statistics.mean)
            for i in range(0, len(rows), step)
        )
        return len(np.unique(np.concatenate([matmul(piece, mixing)[:, 0] for piece in pieces])))

    def n_likely_distinct(self, n_rows: int) -> float:
        """In the table that these rows are a sample of. A sample with hardly any repeats speaks for all the rows."""
        n_distinct = self.n_distinct_rows(_SIZING_ROWS)
        n_sampled = n_weighted(self.X.shape[0], self.weights)
        return n_distinct * (n_rows / n_sampled if n_distinct > 0.99 * n_sampled else 1)

    def shape(self, needs_even_rows: bool, n_distinct: float) -> tuple[int, int]:
        """About 5 sqrt(n) units for n distinct rows, in a sheet as oblong as the data, up to two to one."""
        n_units = 5 * math.sqrt(min(_SIZING_ROWS, n_distinct))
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
        shares = None if weights is None else weights / weights.sum()
        repeats = n_weighted(n_rows, weights) < grid.n_units
        codebook = dense_rows(self.X, rng.choice(n_rows, grid.n_units, replace=repeats, p=shares))
        return np.where(np.isnan(codebook), self.statistics.mean, codebook)

    def _at_random(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """Within a tenth of a deviation of the mean."""
        noise = rng.uniform(-0.1, 0.1, (grid.n_units, self.X.shape[1]))
        return self._within_range(self.statistics.mean + noise * self.statistics.deviation)
