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

TABLE_BYTES, _ROWS_PER_SLAB = 2**30, 256
_COLUMNS_PER_THREAD = 8


@cuda.jit
def clear(values: DeviceArray) -> None:
    for place in range(cuda.grid(1), values.shape[0], cuda.gridsize(1)):
        values[place] = 0.0


@cuda.jit
def add_rows(
    X: DeviceArray, winners: DeviceArray, weights: DeviceArray, is_weighted: bool, tables: DeviceArray
) -> None:
    """A row of a table has a unit's sums, and then one count, or one for each column."""
    n_slabs, width, n_columns = tables.shape[0], tables.shape[2], X.shape[1]
    for item in range(cuda.grid(1), n_slabs * width, cuda.gridsize(1)):
        slab, place = item // width, item % width
        for row in range(slab, X.shape[0], n_slabs):
            x = float64(X[row, place if place < n_columns else place - n_columns])
            if winners[row, 0] >= 0 and x == x:
                weight = weights[row] if is_weighted else 1.0
                tables[slab, winners[row, 0], place] += weight * x if place < n_columns else weight


@cuda.jit
def add_tables(tables: DeviceArray, total: DeviceArray) -> None:
    """This also clears them."""
    width = tables.shape[2]
    for item in range(cuda.grid(1), tables.shape[1] * width, cuda.gridsize(1)):
        unit, place, value = item // width, item % width, 0.0
        for slab in range(tables.shape[0]):
            value += tables[slab, unit, place]
            tables[slab, unit, place] = 0.0
        total[unit, place] = value


@cuda.jit(device=True)
def _strength(positions: DeviceArray, periods: DeviceArray, unit: int, other: int, kind: int, sigma: float) -> float:
    decay, squared = 0.0 if kind == BUBBLE else -0.5 / max(sigma * sigma, 1e-200), 0.0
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
    sums, (n_units, width) = cuda.local.array(_COLUMNS_PER_THREAD, float64), total.shape
    n_groups = (width + _COLUMNS_PER_THREAD - 1) // _COLUMNS_PER_THREAD
    for item in range(cuda.grid(1), n_units * n_groups, cuda.gridsize(1)):
        unit, first = item % n_units, item // n_units * _COLUMNS_PER_THREAD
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
        self._kind, self._bounds, self._stream, n_columns = kind, bounds, stream, bounds.shape[1]
        shape = (grid.n_units, n_columns + (n_columns if has_missing else 1))
        n_slabs = max(1, min(TABLE_BYTES // (8 * math.prod(shape)), n_rows // _ROWS_PER_SLAB, 2**17 // shape[1]))
        cells = cuda.device_array(n_slabs * math.prod(shape))
        launch(clear, cells.shape[0], stream, cells)
        self._tables, self._no_weights = cells.reshape((n_slabs, *shape)), cuda.device_array(1)
        self._total, self._smoothed = cuda.device_array(shape), cuda.device_array(shape)
        self._geometry = [cuda.to_device(np.array(a, np.float64), stream) for a in (grid.positions, grid.periods)]

    def add(self, X: DeviceArray, winners: DeviceArray, weights: DeviceArray = None) -> None:
        shares = (self._no_weights, False) if weights is None else (weights, True)
        launch(add_rows, self._tables.shape[0] * self._tables.shape[2], self._stream, X, winners, *shares, self._tables)

    def update(self, codebook: np.ndarray, sigma: float) -> None:
        """Move a codebook on the host in place, and clear the sums."""
        stream, (n_units, width), n_columns = self._stream, self._total.shape, codebook.shape[1]
        launch(add_tables, n_units * width, stream, self._tables, self._total)
        arguments = (self._total, *self._geometry, self._kind, float(sigma), self._smoothed)
        launch(smooth, n_units * -(-width // _COLUMNS_PER_THREAD), stream, *arguments)
        smoothed = self._smoothed.copy_to_host(stream=stream)
        stream.synchronize()
        sums, counts = smoothed[:, :n_columns], smoothed[:, n_columns:]
        np.divide(sums, counts, out=codebook, where=counts > 0)
        np.clip(codebook, *self._bounds, out=codebook, where=counts > 0)
