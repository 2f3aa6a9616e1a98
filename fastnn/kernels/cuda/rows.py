"""Rows that the user put on the card."""

import math
from typing import Any

import numpy as np
from numba import cuda, float64

from ..columns import Moments
from .launch import launch

_MOMENT_THREADS = 2**16


@cuda.jit
def gather(X: Any, rows: Any, out: Any) -> None:
    for item in range(cuda.grid(1), rows.shape[0] * X.shape[1], cuda.gridsize(1)):
        place, column = item // X.shape[1], item % X.shape[1]
        out[place, column] = X[rows[place], column]


@cuda.jit
def moments(X: Any, weights: Any, is_weighted: bool, out: Any) -> None:
    """The fields of `Moments` for each slab of rows, by Welford's method."""
    n_slabs = out.shape[1]
    for item in range(cuda.grid(1), n_slabs * X.shape[1], cuda.gridsize(1)):
        slab, column = item // X.shape[1], item % X.shape[1]
        total, mean, squares, low, high, gaps, peak = 0.0, 0.0, 0.0, math.inf, -math.inf, 0.0, 0.0
        for row in range(slab, X.shape[0], n_slabs):
            x, weight = float64(X[row, column]), weights[row] if is_weighted else 1.0
            if x != x:
                gaps = 1.0
                continue
            peak = max(peak, abs(x))
            if weight > 0:
                total, gap = total + weight, x - mean
                mean += gap * (weight / total)
                squares, low, high = squares + weight * gap * (x - mean), min(low, x), max(high, x)
        out[0, slab, column], out[1, slab, column], out[2, slab, column] = total, mean, max(squares, 0.0)
        out[3, slab, column] = low
        out[4, slab, column] = high
        out[5, slab, column] = gaps
        out[6, slab, column] = peak


class CardRows:
    """A matrix on the card, which is never copied whole. Indexing brings some rows to the host."""

    def __init__(self, array: Any) -> None:
        self.array, self.shape, self.dtype = array, tuple(array.shape), np.dtype(array.dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        rows = np.arange(*key.indices(self.shape[0])) if isinstance(key, slice) else np.array(key, np.int64)
        if not len(rows):
            return np.empty((0, self.shape[1]), self.dtype)
        out = cuda.device_array((len(rows), self.shape[1]), self.dtype)
        launch(gather, len(rows) * self.shape[1], 0, self.array, cuda.to_device(rows), out)
        return out.copy_to_host()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def moments(self, weights: np.ndarray | None) -> Moments:
        n_slabs = max(1, min(self.shape[0] // 16, _MOMENT_THREADS // self.shape[1]))
        out = cuda.device_array((7, n_slabs, self.shape[1]))
        shares = np.array([0.0] if weights is None else weights)
        launch(moments, n_slabs * self.shape[1], 0, self.array, cuda.to_device(shares), weights is not None, out)
        found = Moments(*out.copy_to_host())
        return found._replace(has_missing=found.has_missing > 0)
