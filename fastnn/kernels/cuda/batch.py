"""The batch rule: sums by winner, and smoothing.

Atomic additions of floats would give other bits in every run. So each *slab* of rows has a table of its own, which one
thread for each column fills in row order, and the tables are added in order too.
"""

import math

import numpy as np
from numba import cuda, float64

from ..som.grid import Grid
from ..som.neighbourhood import BUBBLE, GAUSSIAN, MIN_EXPONENT
from .launch import DeviceArray, Stream, launch

TABLE_BYTES = 2**30
_ROWS_PER_SLAB = 256
_COLUMNS_PER_THREAD = 8


@cuda.jit
def clear(values: DeviceArray) -> None:
    for index in range(cuda.grid(1), values.shape[0], cuda.gridsize(1)):
        values[index] = 0.0


@cuda.jit
def add_rows(
    X: DeviceArray, winners: DeviceArray, weights: DeviceArray, is_weighted: bool, tables: DeviceArray
) -> None:
    """A row of a table has a unit's sums, and then one count, or one for each column."""
    n_slabs = tables.shape[0]
    width = tables.shape[2]
    n_columns = X.shape[1]
    for item in range(cuda.grid(1), n_slabs * width, cuda.gridsize(1)):
        slab = item // width
        index = item % width
        for row in range(slab, X.shape[0], n_slabs):
            x = float64(X[row, index if index < n_columns else index - n_columns])
            if winners[row, 0] >= 0 and x == x:
                weight = weights[row] if is_weighted else 1.0
                tables[slab, winners[row, 0], index] += weight * x if index < n_columns else weight


@cuda.jit
def add_tables(tables: DeviceArray, total: DeviceArray) -> None:
    """This also clears them."""
    width = tables.shape[2]
    for item in range(cuda.grid(1), tables.shape[1] * width, cuda.gridsize(1)):
        unit = item // width
        index = item % width
        value = 0.0
        for slab in range(tables.shape[0]):
            value += tables[slab, unit, index]
            tables[slab, unit, index] = 0.0
        total[unit, index] = value


@cuda.jit(device=True)
def _strength(positions: DeviceArray, periods: DeviceArray, unit: int, other: int, kind: int, sigma: float) -> float:
    decay = 0.0 if kind == BUBBLE else -0.5 / max(sigma * sigma, 1e-200)
    squared = 0.0
    for axis in range(periods.shape[0]):
        gap = abs(positions[unit, axis] - positions[other, axis])
        gap = min(gap, periods[axis] - gap)
        if gap * gap * decay < MIN_EXPONENT:
            return 0.0
        squared += gap * gap
    return math.exp(squared * decay) if kind == GAUSSIAN or squared <= sigma * sigma * (1 + 1e-9) else 0.0


@cuda.jit
def smooth(
    total: DeviceArray, positions: DeviceArray, periods: DeviceArray, kind: int, sigma: float, smoothed: DeviceArray
) -> None:
    sums = cuda.local.array(_COLUMNS_PER_THREAD, float64)
    n_units, width = total.shape
    n_groups = (width + _COLUMNS_PER_THREAD - 1) // _COLUMNS_PER_THREAD
    for item in range(cuda.grid(1), n_units * n_groups, cuda.gridsize(1)):
        unit = item % n_units
        first = item // n_units * _COLUMNS_PER_THREAD
        for k in range(_COLUMNS_PER_THREAD):
            sums[k] = 0.0
        for other in range(n_units):
            strength = _strength(positions, periods, unit, other, kind, sigma)
            for k in range(_COLUMNS_PER_THREAD):
                sums[k] += strength * total[other, min(first + k, width - 1)]
        for k in range(_COLUMNS_PER_THREAD):
            if first + k < width:
                smoothed[unit, first + k] = sums[k]


class CardBatchRule:
    """As `BatchRule`, for a table of `n_rows` rows."""

    def __init__(
        self, grid: Grid, kind: int, bounds: np.ndarray, has_missing: bool, n_rows: int, stream: Stream
    ) -> None:
        self._kind = kind
        self._bounds = bounds
        self._stream = stream
        n_columns = bounds.shape[1]
        shape = (grid.n_units, n_columns + (n_columns if has_missing else 1))
        n_slabs = max(1, min(TABLE_BYTES // (8 * math.prod(shape)), n_rows // _ROWS_PER_SLAB, 2**17 // shape[1]))
        cells = cuda.device_array(n_slabs * math.prod(shape))
        launch(clear, cells.shape[0], stream, cells)
        self._tables = cells.reshape((n_slabs, *shape))
        self._no_weights = cuda.device_array(1)
        self._total = cuda.device_array(shape)
        self._smoothed = cuda.device_array(shape)
        self._geometry = [cuda.to_device(np.array(a, np.float64), stream) for a in (grid.positions, grid.periods)]

    def add(self, X: DeviceArray, winners: DeviceArray, weights: DeviceArray = None) -> None:
        sample_weights = (self._no_weights, False) if weights is None else (weights, True)
        launch(
            add_rows,
            self._tables.shape[0] * self._tables.shape[2],
            self._stream,
            X,
            winners,
            *sample_weights,
            self._tables,
        )

    def update(self, codebook: np.ndarray, sigma: float) -> None:
        """Move a codebook on the host in place, and clear the sums."""
        stream = self._stream
        n_units, width = self._total.shape
        n_columns = codebook.shape[1]
        launch(add_tables, n_units * width, stream, self._tables, self._total)
        arguments = (self._total, *self._geometry, self._kind, float(sigma), self._smoothed)
        launch(smooth, n_units * -(-width // _COLUMNS_PER_THREAD), stream, *arguments)
        smoothed = self._smoothed.copy_to_host(stream=stream)
        stream.synchronize()
        sums = smoothed[:, :n_columns]
        counts = smoothed[:, n_columns:]
        np.divide(sums, counts, out=codebook, where=counts > 0)
        np.clip(codebook, *self._bounds, out=codebook, where=counts > 0)
