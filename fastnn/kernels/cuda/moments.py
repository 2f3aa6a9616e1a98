"""The statistics of the columns of rows that lie on the GPU."""

import math

import numpy as np
from numba import cuda, float64

from ..columns import Moments
from .launch import DeviceArray, Stream, kernel, launch, to_device, to_host

# Each thread's results are merged on the host, which more of them would slow.
_N_THREADS = 2**15
_MIN_SLAB_ROWS = 16
_WEIGHT, _MEAN, _SQUARES, _LOW, _HIGH, _HAS_MISSING, _PEAK = range(len(Moments._fields))


@kernel
def add_moments(X: DeviceArray, weights: DeviceArray, moments: DeviceArray) -> None:
    """Welford's method. Slab k takes every n-th row from row k on, and goes on from its `moments`."""
    n_slabs, n_columns = moments.shape[1:]
    is_weighted = weights.shape[0] > 0
    for task in range(cuda.grid(1), n_slabs * n_columns, cuda.gridsize(1)):
        slab = task // n_columns
        column = task % n_columns
        own = moments[:, slab, column]
        total, mean, squares = own[_WEIGHT], own[_MEAN], own[_SQUARES]
        low, high, peak = own[_LOW], own[_HIGH], own[_PEAK]
        for row in range(slab, X.shape[0], n_slabs):
            x = float64(X[row, column])
            weight = weights[row] if is_weighted else 1.0
            if math.isnan(x):
                own[_HAS_MISSING] = 1
                continue
            peak = max(peak, abs(x))
            if weight > 0:
                total += weight
                deviation = x - mean
                mean += deviation * (weight / total)
                squares += weight * deviation * (x - mean)
                low = min(low, x)
                high = max(high, x)
        own[_WEIGHT], own[_MEAN], own[_SQUARES] = total, mean, max(squares, 0.0)
        own[_LOW], own[_HIGH], own[_PEAK] = low, high, peak


class DeviceMoments:
    """The `Moments` of a table of the given shape, which is added block by block."""

    def __init__(self, shape: tuple[int, int], stream: Stream) -> None:
        n_rows, n_columns = shape
        n_slabs = max(1, min(n_rows // _MIN_SLAB_ROWS, _N_THREADS // n_columns))
        start = np.zeros((len(Moments._fields), n_slabs, n_columns))
        start[_LOW] = np.inf
        start[_HIGH] = -np.inf
        self._stream = stream
        self._moments = to_device(start, stream)

    def add(self, X: DeviceArray, weights: DeviceArray) -> None:
        """Empty `weights` count each row once."""
        _, n_slabs, n_columns = self._moments.shape
        launch(add_moments, n_slabs * n_columns, self._stream, X, weights, self._moments)

    def to_host(self) -> Moments:
        moments = Moments(*to_host(self._moments, self._stream))
        return moments._replace(has_missing=moments.has_missing > 0)
