"""Rows on the GPU: those that the user put there, and those on their way from the host."""

import math
from collections.abc import Iterator

import numpy as np
from numba import cuda, float64
from numpy.typing import DTypeLike

from ..columns import Moments
from ..threads import map_together
from .launch import DeviceArray, Stream, launch

BLOCK_BYTES = 2**27
RESIDENT_SHARE = 0.6
_MOMENT_THREADS = 2**16
_COPY_BYTES = 2**22


@cuda.jit
def gather(X: DeviceArray, rows: DeviceArray, out: DeviceArray) -> None:
    for item in range(cuda.grid(1), rows.shape[0] * X.shape[1], cuda.gridsize(1)):
        index = item // X.shape[1]
        column = item % X.shape[1]
        out[index, column] = X[rows[index], column]


@cuda.jit
def moments(X: DeviceArray, weights: DeviceArray, is_weighted: bool, out: DeviceArray) -> None:
    """The fields of `Moments` for each slab of rows, by Welford's method."""
    n_slabs = out.shape[1]
    for item in range(cuda.grid(1), n_slabs * X.shape[1], cuda.gridsize(1)):
        slab = item // X.shape[1]
        column = item % X.shape[1]
        total = 0.0
        mean = 0.0
        squares = 0.0
        low = math.inf
        high = -math.inf
        has_missing = 0.0
        peak = 0.0
        for row in range(slab, X.shape[0], n_slabs):
            x = float64(X[row, column])
            weight = weights[row] if is_weighted else 1.0
            if x != x:
                has_missing = 1.0
                continue
            peak = max(peak, abs(x))
            if weight > 0:
                total = total + weight
                gap = x - mean
                mean += gap * (weight / total)
                squares = squares + weight * gap * (x - mean)
                low = min(low, x)
                high = max(high, x)
        out[0, slab, column] = total
        out[1, slab, column] = mean
        out[2, slab, column] = max(squares, 0.0)
        out[3, slab, column] = low
        out[4, slab, column] = high
        out[5, slab, column] = has_missing
        out[6, slab, column] = peak


class DeviceMatrix:
    """A matrix on the GPU, which is never copied whole. Indexing brings some rows to the host."""

    def __init__(self, array: DeviceArray) -> None:
        self.array = array
        self.shape = tuple(array.shape)
        self.dtype = np.dtype(array.dtype)

    def __getitem__(self, key: slice | np.ndarray) -> np.ndarray:
        rows = np.arange(*key.indices(self.shape[0])) if isinstance(key, slice) else np.array(key, np.int64)
        if not len(rows):
            return np.empty((0, self.shape[1]), self.dtype)
        out = cuda.device_array((len(rows), self.shape[1]), self.dtype)
        launch(gather, len(rows) * self.shape[1], 0, self.array, cuda.to_device(rows), out)
        return out.copy_to_host()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def moments(self, weights: np.ndarray | None) -> Moments:
        n_slabs = max(1, min(self.shape[0] // 16, _MOMENT_THREADS // self.shape[1]))
        out = cuda.device_array((7, n_slabs, self.shape[1]))
        sample_weights = np.array([0.0] if weights is None else weights)
        launch(
            moments, n_slabs * self.shape[1], 0, self.array, cuda.to_device(sample_weights), weights is not None, out
        )
        found = Moments(*out.copy_to_host())
        return found._replace(has_missing=found.has_missing > 0)


class Feed:
    """Gives the same blocks of rows on the GPU at every pass, ready for work that is queued on `stream`.

    Rows of the host go through two pinned buffers, so that one is filled and sent while the GPU works on the other.
    With `keeps`, they stay on the GPU if they fit.
    """

    def __init__(
        self, X: DeviceArray, dtype: DTypeLike, stream: Stream, keeps: bool = False, n_threads: int = 1
    ) -> None:
        self._X = X
        self._dtype = np.dtype(dtype)
        self._stream = stream
        self._n_threads = n_threads
        # A row also needs some 100 bytes for its search. The blocks depend on the shape alone, and so do the sums.
        self.block_rows = min(X.shape[0], max(1, BLOCK_BYTES // (4 * X.shape[1] + 100)))
        self._spans = [slice(at, min(at + self.block_rows, X.shape[0])) for at in range(0, X.shape[0], self.block_rows)]
        self._kept = [X.array[span] for span in self._spans] if isinstance(X, DeviceMatrix) else []
        n_bytes = math.prod(X.shape) * self._dtype.itemsize
        self._keeps = keeps and n_bytes < RESIDENT_SHARE * cuda.current_context().get_memory_info().free
        self._buffers: list[tuple] = []

    def _fill(self, pinned: np.ndarray, span: slice) -> None:
        rows = self._X[span]
        step = max(1, _COPY_BYTES // pinned[0].nbytes)
        map_together(
            lambda at: np.copyto(pinned[at : at + step], rows[at : at + step]),
            range(0, len(pinned), step),
            self._n_threads,
        )

    def _sent(self) -> Iterator[tuple[slice, DeviceArray]]:
        shape = (self.block_rows, self._X.shape[1])
        copying = cuda.stream()
        kept = []
        self._buffers = self._buffers or [
            (
                cuda.pinned_array(shape, self._dtype),
                None if self._keeps else cuda.device_array(shape, self._dtype),
                cuda.event(),
                cuda.event(),
            )
            for _ in self._spans[:2]
        ]
        for number, span in enumerate(self._spans):
            pinned, reused, arrived, used = self._buffers[number % 2]
            count = span.stop - span.start
            used.synchronize()  # The work on this pair of buffers has ended, and so has the copy before it.
            self._fill(pinned[:count], span)
            block = cuda.device_array((count, shape[1]), self._dtype) if self._keeps else reused[:count]
            block.copy_to_device(pinned[:count], stream=copying)
            arrived.record(copying)
            arrived.wait(self._stream)
            kept += [block] * self._keeps
            yield span, block
            used.record(self._stream)
        self._stream.synchronize()
        self._kept = kept

    def __iter__(self) -> Iterator[tuple[slice, DeviceArray]]:
        return zip(self._spans, self._kept, strict=True) if self._kept else self._sent()
