"""Where a map's units start, and the size that suits the data."""

import math
import operator
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data.blocks import dense_rows, n_weighted, sample_rows
from ..data.sources.base import Part, Source
from ..data.statistics import ColumnStatistics
from ..data.types import Matrix, is_sparse
from ..kernels.matmul import matmul
from ..kernels.som import COSINE, Grid
from ..kernels.som.subspace import subspace_iteration
from .curve import MAX_CURVE_ROWS
from .hyperparameters import MAX_WEIGHTS, Hyperparameters
from .space import Space, column_scales

# Wide tables get this many principal components, by this many iterations.
_N_DIRECTIONS = 12
_N_ITERATIONS = 8
# An automatic map has 5 sqrt(n) units for n distinct rows, so more rows than these would not change it.
_MAX_AUTO_UNITS = 2500
_SIZING_ROWS = (_MAX_AUTO_UNITS // 5) ** 2
_MAX_SAMPLE_CELLS = 2**24
_HASHED_BLOCK_CELLS = 2**20


class InitialMap(NamedTuple):
    """What a sample of the rows decides."""

    space: Space
    grid: Grid
    codebook: np.ndarray
    is_polished: bool
    typical_weight: float


def initialize_map(
    source: Source,
    statistics: ColumnStatistics,
    hyperparameters: Hyperparameters,
    seed: int,
    is_stream: bool,
    n_threads: int,
) -> tuple[InitialMap, Source]:
    """Fix the space and the grid, and place the units. The sample that decided them is returned too."""
    if not statistics.weight.all():
        raise ValueError(f"Column {source.name(int(statistics.weight.argmin()))!r} has no observed value; drop it.")
    if hyperparameters.metric == COSINE and not statistics.bounds.any():
        raise ValueError("Every row of X is zero, and so has no cosine distance.")
    sample = source.sample(_sample_size(hyperparameters, source.cells_per_row))
    (initial,) = sample.map(_from_sample, statistics, hyperparameters, seed, source.n_weighted, is_stream, n_threads)
    codebook = np.require(initial.codebook, requirements=["C", "W", "A"])  # It may have come from a worker.
    return initial._replace(codebook=codebook), sample


def _n_pca_rows(cells_per_row: float) -> int:
    return int(min(max(1e6 / cells_per_row, 500), 10_000))


def _sample_size(hyperparameters: Hyperparameters, cells_per_row: float) -> int:
    shape = hyperparameters.shape
    init = hyperparameters.init
    counts_distinct_rows = shape is None or hyperparameters.may_polish
    needs_many_rows = counts_distinct_rows or hyperparameters.scale == "robust"
    if not needs_many_rows and isinstance(init, np.ndarray):
        return MAX_CURVE_ROWS
    n_rows = _n_pca_rows(cells_per_row)
    if needs_many_rows:
        n_rows = max(n_rows, min(_SIZING_ROWS, int(_MAX_SAMPLE_CELLS / cells_per_row)))
    if counts_distinct_rows or (isinstance(init, str) and init == "sample"):
        n_units = _MAX_AUTO_UNITS if shape is None else math.prod(shape)
        n_rows = max(n_rows, 2 * n_units)
    return n_rows


def _from_sample(
    part: Part,
    statistics: ColumnStatistics,
    hyperparameters: Hyperparameters,
    seed: int,
    n_rows: int,
    is_stream: bool,
    n_threads: int,
) -> InitialMap:
    X = part.table.numbers()
    weights = part.weights
    scales = column_scales(hyperparameters.scale, X, weights, statistics)
    sample = _Sample(X, weights, statistics, scales, n_threads)

    shape = hyperparameters.shape
    if shape is None:
        n_distinct = hyperparameters.schedule_rows if is_stream else sample.n_likely_distinct(n_rows)
        shape = sample.automatic_shape(n_distinct, hyperparameters.hexagonal and hyperparameters.toroidal)
    if math.prod(shape) * max(X.shape[1], 8) > MAX_WEIGHTS:
        raise ValueError(
            f"A map of shape {shape} for {X.shape[1]} columns is past the limit of {MAX_WEIGHTS:,} weights."
        )
    grid = Grid(shape, hyperparameters.hexagonal, hyperparameters.toroidal)

    # With a unit for every distinct row there is no quantization error to trade.
    may_polish = hyperparameters.may_polish and not is_stream
    is_polished = may_polish and sample.n_distinct_rows(20 * grid.n_units) > grid.n_units
    typical_weight = 1.0 if weights is None else float(weights[weights > 0].mean())
    codebook = sample.codebook(grid, hyperparameters.init, seed)
    return InitialMap(Space(hyperparameters.metric, scales), grid, codebook, is_polished, typical_weight)


class _Components(NamedTuple):
    """The leading principal components."""

    deviations: np.ndarray
    directions: np.ndarray


class _Sample:
    """Some rows of a table, with the statistics of all."""

    def __init__(
        self, X: Matrix, weights: np.ndarray | None, statistics: ColumnStatistics, scales: np.ndarray, n_threads: int
    ) -> None:
        self._X = X
        self._weights = weights
        self._statistics = statistics
        self._scales = scales
        self._n_threads = n_threads

    def n_distinct_rows(self, max_rows: int) -> int:
        """Among at most so many. Rows are told apart by one random mixture of their cells."""
        X = self._X
        rows = sample_rows(X.shape[0], self._weights, max_rows)
        spread = np.maximum(self._statistics.deviation, 1e-150)
        mixing = np.random.default_rng(0).normal(size=(len(spread), 1)) / spread[:, None]
        if is_sparse(X):
            return len(np.unique(X[rows] @ mixing))
        step = _HASHED_BLOCK_CELLS // len(spread) + 1
        mixtures = []
        for start in range(0, len(rows), step):
            centred = np.nan_to_num(dense_rows(X, rows[start : start + step]) - self._statistics.mean)
            mixtures.append(matmul(centred, mixing)[:, 0])
        return len(np.unique(np.concatenate(mixtures)))

    def n_likely_distinct(self, n_rows: int) -> float:
        """In the whole table. A sample with hardly any repeats speaks for all its rows."""
        n_distinct = self.n_distinct_rows(_SIZING_ROWS)
        n_sampled = n_weighted(self._X.shape[0], self._weights)
        return n_distinct * (n_rows / n_sampled if n_distinct > 0.99 * n_sampled else 1)

    def automatic_shape(self, n_distinct: float, needs_even_rows: bool) -> tuple[int, int]:
        """A sheet as oblong as the data, up to two to one."""
        n_units = 5 * math.sqrt(min(_SIZING_ROWS, n_distinct))
        first, second = np.append(self._components.deviations, 0)[:2]
        ratio = first / max(second, first / 2) if first else 1
        n_rows = max(2, round(math.sqrt(n_units * ratio)))
        if needs_even_rows:
            n_rows += n_rows % 2
        return n_rows, max(2, round(n_units / n_rows))

    def codebook(self, grid: Grid, init: str | np.ndarray, seed: int) -> np.ndarray:
        """The initial weights, a row for each unit."""
        if isinstance(init, np.ndarray):
            n_columns = self._X.shape[1]
            expected = (*grid.shape, n_columns)
            if init.shape not in (expected, (grid.n_units, n_columns)):
                raise ValueError(f"The init array has shape {init.shape}, but this map and X need {expected}.")
            return init.reshape(grid.n_units, n_columns)
        if init == "pca":
            return self._along_components(grid)
        rng = np.random.default_rng(seed)
        return self._drawn_rows(grid, rng) if init == "sample" else self._near_mean(grid, rng)

    def _along_components(self, grid: Grid) -> np.ndarray:
        """A grid about the mean that reaches two deviations along each leading direction, the longest axis first."""
        deviations, directions = self._components
        positions = grid.positions - grid.positions.mean(axis=0)
        reach = abs(positions).max(axis=0)
        axes = np.argsort(-reach, kind="stable")[: len(deviations)]
        coordinates = 2 * deviations[: len(axes)] * positions[:, axes] / np.maximum(reach[axes], 0.5)
        offsets = matmul(coordinates, directions[: len(axes)]) * self._scales
        return self._clipped(offsets + self._statistics.mean)

    def _drawn_rows(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        """Rows drawn by their weight, with means in their missing cells."""
        n_rows = self._X.shape[0]
        probabilities = None if self._weights is None else self._weights / self._weights.sum()
        must_repeat = n_weighted(n_rows, self._weights) < grid.n_units
        codebook = dense_rows(self._X, rng.choice(n_rows, grid.n_units, replace=must_repeat, p=probabilities))
        return np.where(np.isnan(codebook), self._statistics.mean, codebook)

    def _near_mean(self, grid: Grid, rng: np.random.Generator) -> np.ndarray:
        noise = rng.uniform(-0.1, 0.1, (grid.n_units, self._X.shape[1]))
        return self._clipped(self._statistics.mean + noise * self._statistics.deviation)

    def _clipped(self, codebook: np.ndarray) -> np.ndarray:
        return np.clip(codebook, self._statistics.low, self._statistics.high, out=codebook)

    @cached_property
    def _components(self) -> _Components:
        X = self._X
        n_rows, n_columns = X.shape
        cells_per_row = X.nnz / n_rows + 1 if is_sparse(X) else n_columns
        rows = sample_rows(n_rows, self._weights, _n_pca_rows(cells_per_row))
        weights = np.ones(len(rows)) if self._weights is None else self._weights[rows]
        weights = weights[:, None] / weights.sum()
        mean = self._statistics.mean / self._scales
        product: Callable
        if is_sparse(X):  # Centring would fill the matrix, so the mean is taken off each product.
            points = sparse.csr_array(X[rows] / self._scales)
            product = operator.matmul
        else:
            points = np.nan_to_num(dense_rows(X, rows) / self._scales - mean, copy=False)
            mean = np.zeros(n_columns)
            product = partial(matmul, n_threads=self._n_threads)

        def coordinates_in(basis: np.ndarray) -> np.ndarray:
            return product(points, basis.T) - (basis * mean).sum(axis=1)

        def times_covariance(basis: np.ndarray) -> np.ndarray:
            weighted = (coordinates_in(basis) * weights).T
            turned = product(weighted, points) - weighted.sum(axis=1)[:, None] * mean
            return turned / max(abs(turned).max(), 1e-300)  # Or its squares could overflow.

        if n_columns <= 2 * _N_DIRECTIONS:
            basis = np.eye(n_columns)
        else:
            start = np.random.default_rng(0).normal(size=(_N_DIRECTIONS, n_columns))
            basis = subspace_iteration(times_covariance, start, _N_ITERATIONS)
        coordinates = coordinates_in(basis)
        variances, mixing = np.linalg.eigh(matmul((coordinates * weights).T, coordinates))
        directions = matmul(mixing.T[::-1], basis)
        # An eigenvector's sign is arbitrary, so its largest element is made positive.
        largest = np.take_along_axis(directions, abs(directions).argmax(axis=1)[:, None], axis=1)
        return _Components(np.sqrt(np.maximum(variances[::-1], 0)), directions * np.sign(largest))
