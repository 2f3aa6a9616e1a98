"""Rows on the GPU: those that the user put there, and those on their way from the host."""

import math
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any

import numpy as np
from numba import cuda
from numpy.typing import DTypeLike

from ..threads import map_together
from .launch import DeviceArray, Stream, kernel, launch

BLOCK_BYTES = 2**29
RESIDENT_SHARE = 0.6
# Pinning memory takes longer than several copies through it, so there is little of it.
PIECE_BYTES = 2**22
_MAX_PIECES = 8


@kernel
def gather_rows(X: DeviceArray, rows: DeviceArray, out: DeviceArray) -> None:
    n_rows, n_columns = out.shape
    for task in range(cuda.grid(1), n_rows * n_columns, cuda.gridsize(1)):
        index = task // n_columns
        column = task % n_columns
        out[index, column] = X[rows[index], column]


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
        launch(gather_rows, out.size, 0, self.array, cuda.to_device(rows), out)
        return out.copy_to_host()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class _Uploader:
    """Copies rows to the GPU through pinned pieces of memory. Several threads fill and send one each."""

    def __init__(self, shape: tuple[int, int], dtype: np.dtype, n_threads: int) -> None:
        n_rows, n_columns = shape
        self._piece_rows = min(n_rows, max(1, PIECE_BYTES // (n_columns * dtype.itemsize)))
        self._n_threads = min(n_threads, _MAX_PIECES, -(-n_rows // self._piece_rows))
        self._free: SimpleQueue[tuple[np.ndarray, Stream]] = SimpleQueue()
        for piece in cuda.pinned_array((self._n_threads, self._piece_rows, n_columns), dtype):
            self._free.put((piece, cuda.stream()))

    def copy(self, rows: np.ndarray, target: DeviceArray) -> None:
        gpu = cuda.gpus.current

        def copy_piece(start: int) -> None:
            span = slice(start, min(start + self._piece_rows, len(rows)))
            piece, stream = self._free.get()
            try:
                filled = piece[: span.stop - start]
                np.copyto(filled, rows[span])
                with gpu:
                    target[span].copy_to_device(filled, stream)
                    stream.synchronize()
            finally:
                self._free.put((piece, stream))

        map_together(copy_piece, range(0, len(rows), self._piece_rows), self._n_threads)


class Feed:
    """Gives the same blocks of rows on the GPU at every pass, ready for work that is queued on `stream`.

    X is a `DeviceMatrix`, or any matrix of the host whose slices of rows are arrays. Those are sent as `dtype`, while
    the GPU works on the block before. With `keeps`, they stay there if they fit.
    """

    def __init__(self, X: Any, dtype: DTypeLike, stream: Stream, keeps: bool = False, n_threads: int = 1) -> None:
        self._X = X
        self._dtype = np.dtype(dtype)
        self._stream = stream
        self._n_threads = n_threads
        n_rows, n_columns = X.shape
        # The blocks depend on the shape alone, and so do the sums. A row also needs some 32 bytes for its results.
        n_blocks = -(-n_rows * (4 * n_columns + 32) // BLOCK_BYTES)
        self.block_rows = -(-n_rows // n_blocks)
        self._spans = [
            slice(start, min(start + self.block_rows, n_rows)) for start in range(0, n_rows, self.block_rows)
        ]
        self._resident = [X.array[span] for span in self._spans] if isinstance(X, DeviceMatrix) else []
        n_bytes = math.prod(X.shape) * self._dtype.itemsize
        self._keeps = keeps and n_bytes < RESIDENT_SHARE * cuda.current_context().get_memory_info().free

    def __iter__(self) -> Iterator[tuple[slice, DeviceArray]]:
        if self._resident:
            return zip(self._spans, self._resident, strict=True)
        return self._uploaded()

    def _uploaded(self) -> Iterator[tuple[slice, DeviceArray]]:
        shape = (self.block_rows, self._X.shape[1])
        uploader = _Uploader(shape, self._dtype, self._n_threads)
        n_buffers = len(self._spans) if self._keeps else min(2, len(self._spans))
        buffers = [(cuda.device_array(shape, self._dtype), cuda.event()) for _ in range(n_buffers)]
        blocks = []
        for number, span in enumerate(self._spans):
            buffer, work_is_done = buffers[number % n_buffers]
            block = buffer[: span.stop - span.start]
            rows = self._X[span]
            work_is_done.synchronize()
            uploader.copy(rows, block)
            blocks.append(block)
            yield span, block
            work_is_done.record(self._stream)
        if self._keeps:
            self._resident = blocks
