"""Arrays that lie outside memory: reading their rows, and visiting them in a nearly random order."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from .blocks import block_rows
from .types import Matrix, Rows

# An array up to this size is simply read.
WINDOW_BYTES = 2**25
_MAX_WINDOW_BYTES = 2**27
# A window has enough strips to be a fair sample, and few enough to be read in long runs.
_MIN_STRIPS = 32
_MAX_STRIPS = 512


def slices_by_rows(X: object) -> bool:
    """Whether X is a numeric matrix of Zarr, HDF5 or their like."""
    is_matrix = hasattr(X, "__getitem__") and len(getattr(X, "shape", ())) == 2 and not isinstance(X, np.ndarray)
    dtype = getattr(X, "dtype", None)
    return is_matrix and isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def is_large(X: Matrix) -> bool:
    """Judged as float32, which it may become."""
    return X.shape[0] * X.shape[1] * max(4, X.dtype.itemsize) > WINDOW_BYTES


class OutOfCoreRows:
    """Gives any rows of an array that is asked only for ranges of them."""

    def __init__(self, array: Matrix) -> None:
        self._array = array
        self.shape = tuple(array.shape)
        self.dtype = array.dtype
        chunk_shape = getattr(array, "chunks", None) or [1]
        self.chunk_rows = int(chunk_shape[0]) if isinstance(chunk_shape[0], int | np.integer) else 1

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Rows | tuple[Rows, Rows | int]) -> np.ndarray:
        if isinstance(key, tuple):
            return self[key[0]][:, key[1]]
        if isinstance(key, slice):
            start, stop, _ = key.indices(len(self))
            return np.asarray(self._array[start:stop])
        out = np.empty((len(key), self.shape[1]), self.dtype)
        if not len(key):
            return out
        # Reading any row of a compressed chunk costs as much as reading them all.
        usual_rows = block_rows(self.shape[1])
        run_rows = min(max(self.chunk_rows, usual_rows // 16, 1), 16 * usual_rows)
        order = np.argsort(key, kind="stable")
        run_starts = np.flatnonzero(np.diff(key[order] // run_rows)) + 1
        for indices in np.split(order, run_starts):
            rows = key[indices]
            run = self[rows[0] : rows[-1] + 1]
            out[indices] = run.take(rows - rows[0], axis=0)
        return out


def windows(X: Matrix, seed: int, shuffles: bool = True) -> Iterator[np.ndarray]:
    """All the rows, as sorted sets that fit in memory.

    The array is cut into equal stretches, and each set has a random strip of every stretch. So it is a fair sample
    even of sorted rows, and is still read in long runs. Without shuffling, the sets are consecutive rows.
    """
    n_rows = X.shape[0]
    row_bytes = X.shape[1] * max(4, X.dtype.itemsize) + 32
    strip_rows = max(1, WINDOW_BYTES // _MAX_STRIPS // row_bytes, getattr(X, "chunk_rows", 1))
    strip_rows = max(1, min(strip_rows, _MAX_WINDOW_BYTES // _MIN_STRIPS // row_bytes, n_rows // _MIN_STRIPS))
    n_strips = -(-n_rows // strip_rows)
    strips_per_window = max(_MIN_STRIPS, min(_MAX_STRIPS, _MAX_WINDOW_BYTES // (strip_rows * row_bytes)))
    n_windows = -(-n_strips // strips_per_window)
    n_stretches = -(-n_strips // n_windows)
    stretches = np.arange(n_stretches * n_windows).reshape(n_stretches, n_windows)
    if shuffles:
        strips_by_window = np.random.default_rng(seed).permuted(stretches, axis=1).T
    else:
        strips_by_window = stretches.reshape(n_windows, n_stretches)
    for strips in strips_by_window:
        rows = (strips[:, None] * strip_rows + np.arange(strip_rows)).ravel()
        if rows[0] < n_rows:
            yield rows[: np.searchsorted(rows, n_rows)]
