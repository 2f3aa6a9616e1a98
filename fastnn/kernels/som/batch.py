"""The second half of the batch rule: w_i = sum_k h_ik S_k / sum_k h_ik n_k."""

import math
from functools import lru_cache

import numpy as np

from ..arrays import aligned_zeros, frozen, round_up
from ..atomics import claims
from ..jit import kernel
from ..matmul import PLAIN, matmul_into, multiply
from ..simd import flat, load, load_part, maximum, minimum, store_part, where, width, zeros
from ..threads import run_blocks
from .grid import MAX_LANES, Grid, Lines
from .neighbourhood import GAUSSIAN, MIN_EXPONENT, neighbourhood, neighbourhood_scratch
from .sums import UnitSums

_BLOCK = 24
# Longer axes are smoothed without a matrix of all pairs of their places.
_LONGEST_AXIS = 1024


@kernel
def _smooth_directly(
    queue: np.ndarray, lines: Lines, kind: int, sigma: float, table: np.ndarray, out: np.ndarray
) -> None:
    n_units, n_columns = table.shape
    stride = round_up(n_units, MAX_LANES) + MAX_LANES
    strengths = aligned_zeros(_BLOCK * stride, np.float64)
    scratch = neighbourhood_scratch(lines, np.float64)
    for start, stop in claims(queue):
        low = n_units
        high = 0
        for unit in range(start, stop):
            first, end = neighbourhood(lines, unit, kind, sigma, 1.0, scratch, strengths, (unit - start) * stride)
            low = min(low, first)
            high = max(high, end)
        multiply(
            (strengths, low, stride, np.intp(1)),
            (flat(table), low * n_columns, n_columns),
            (flat(out), start * n_columns, n_columns),
            (stop - start, n_columns, high - low),
            np.intp(PLAIN),
            (strengths, low),
        )


@lru_cache(maxsize=4)
def _squared_gaps(grid: Grid, axis: int, shift: float) -> np.ndarray:
    positions = np.arange(grid.shape[axis]) * grid.pitch[axis]
    return grid.gaps(positions[:, None] + shift - positions, axis) ** 2


def _gaussian(grid: Grid, axis: int, sigma: float, shift: float = 0.0) -> np.ndarray:
    exponent = _squared_gaps(grid, axis, shift) * (-0.5 / max(sigma * sigma, 1e-200))
    return np.exp(exponent, out=np.zeros(exponent.shape), where=exponent >= MIN_EXPONENT)


def _smooth_by_axes(grid: Grid, sigma: float, table: np.ndarray, spare: np.ndarray, n_threads: int) -> np.ndarray:
    """A Gaussian is a product over the axes, so each can be smoothed in turn. The table is overwritten."""
    if grid.hexagonal:
        # Each row first gathers the even and the odd rows apart, as they are shifted differently.
        n_rows, length = grid.shape
        across = _gaussian(grid, 0, sigma)[:, None] * (np.arange(n_rows) % 2 == np.arange(2)[:, None])
        unshifted, left, right = (_gaussian(grid, 1, sigma, shift) for shift in (0, -0.5, 0.5))
        along = np.array([np.hstack([unshifted, left]), np.hstack([right, unshifted])])
        by_rows = (across.reshape(1, -1, n_rows), table.reshape(1, n_rows, -1), spare.reshape(1, 2 * n_rows, -1))
        matmul_into(*by_rows, n_threads)
        matmul_into(along, spare.reshape(n_rows, 2 * length, -1), table.reshape(n_rows, length, -1), n_threads)
        return table
    for axis, size in enumerate(grid.shape):
        stacks = (math.prod(grid.shape[:axis]), size, -1)
        matmul_into(_gaussian(grid, axis, sigma)[None], table.reshape(stacks), spare.reshape(stacks), n_threads)
        table, spare = spare, table
    return table


@kernel
def _divide(
    queue: np.ndarray, table: np.ndarray, counts: int, by_column: bool, bounds: np.ndarray, codebook: np.ndarray
) -> None:
    like = zeros(table, 1, 1)
    n_columns = codebook.shape[1]
    for start, stop in claims(queue):
        for unit in range(start, stop):
            for k in range(0, n_columns, width(like)):
                left = n_columns - k
                at = unit * table.shape[1]
                count = load(like, table, at + counts + k * by_column)
                mean = maximum(load(like, table, at + k) / count, load_part(like, bounds, k, left))
                mean = minimum(mean, load_part(like, bounds, n_columns + k, left))
                before = load_part(like, codebook, unit * n_columns + k, left)
                store_part(where(count > 0, mean, before), codebook, unit * n_columns + k, left)


class BatchRule:
    """The batch update of one map. Add an epoch's rows to `sums`, then call `update`.

    `bounds` holds each column's least and greatest value, which rounding is not allowed to pass.
    """

    def __init__(self, grid: Grid, kind: int, bounds: np.ndarray, has_missing: bool = False, n_threads: int = 1):
        self.grid = grid
        self.kind = kind
        self.bounds = frozen(bounds, np.float64)
        self.n_threads = n_threads
        self.sums = UnitSums(grid.n_units, bounds.shape[1], has_missing)
        self._by_axes = kind == GAUSSIAN and max(grid.shape) <= _LONGEST_AXIS
        size = self.sums.table.size * (2 if self._by_axes and grid.hexagonal else 1)
        self._spare = aligned_zeros(size, np.float64).reshape(-1, self.sums.table.shape[1])

    def update(self, codebook: np.ndarray, sigma: float) -> None:
        """Move a C-contiguous float64 codebook in place, and clear the sums."""
        sums = self.sums
        n_units = len(codebook)
        if self._by_axes:
            smoothed = _smooth_by_axes(self.grid, sigma, sums.table, self._spare, self.n_threads)
        else:
            smoothed = self._spare
            arguments = (self.grid.lines, self.kind, float(sigma), sums.table, smoothed)
            run_blocks(_smooth_directly, arguments, n_units, _BLOCK, 2 * sums.table.size, self.n_threads)
        means = (smoothed, sums.counts_start, sums.by_column, self.bounds, codebook)
        run_blocks(_divide, means, n_units, 64, 30 * codebook.shape[1], self.n_threads)
        sums.table[:] = 0
