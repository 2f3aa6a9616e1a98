"""Arrays that lie outside memory: reading their rows, and visiting them in a nearly random order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .blocks import block_rows

# A stored array up to this size is simply read.
WINDOW_BYTES = 2**25
_MOST_WINDOW_BYTES, _FEWEST_STRIPS, _MOST_STRIPS = 2**27, 32, 512


def slices_by_rows(X: Any) -> bool:
    """Whether X is a numeric matrix of Zarr, HDF5 or their like."""
    is_matrix = hasattr(X, "__getitem__") and len(getattr(X, "shape", ())) == 2 and not isinstance(X, np.ndarray)
    return is_matrix and isinstance(dtype := getattr(X, "dtype", None), np.dtype) and dtype.kind in "biuf"


def is_large(X: Any) -> bool:
    """Judged as float32, which it may become."""
    return X.shape[0] * X.shape[1] * max(4, X.dtype.itemsize) > WINDOW_BYTES


class StoredRows:
    """Gives any rows of an array that is asked only for ranges of them."""

    def __init__(self, source: Any) -> None:
        self.source, self.shape, self.dtype = source, tuple(source.shape), source.dtype
        first = (getattr(source, "chunks", None) or [1])[0]
        self.chunk_rows = int(first) if np.isscalar(first) else 1  # type: ignore[arg-type]

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        if isinstance(key, tuple):
            return self[key[0]][:, key[1]]
        if isinstance(key, slice):
            return np.asarray(self.source[slice(*key.indices(len(self))[:2])])
        order, out = np.argsort(key, kind="stable"), np.empty((len(key), self.shape[1]), self.dtype)
        # Reading any row of a compressed chunk costs as much as reading them all.
        span = min(max(self.chunk_rows, block_rows(self.shape[1]) // 16, 1), 16 * block_rows(self.shape[1]))
        for places in np.split(order, np.flatnonzero(np.diff(key[order] // span)) + 1) if len(key) else ():
            rows = key[places]
            out[places] = self[rows[0] : rows[-1] + 1].take(rows - rows[0], axis=0)
        return out


def windows(X: Any, seed: int, shuffles: bool = True) -> Iterator[np.ndarray]:
    """All the rows, as sorted sets that fit in memory.

    The array is cut into equal stretches, and each set has a random strip of every stretch. So it is a fair sample
    even of sorted rows, and is still read in long runs. Without shuffling, the sets are consecutive rows.
    """
    n_rows, row_bytes = X.shape[0], X.shape[1] * max(4, X.dtype.itemsize) + 32
    strip = max(1, WINDOW_BYTES // _MOST_STRIPS // row_bytes, getattr(X, "chunk_rows", 1))
    strip = max(1, min(strip, _MOST_WINDOW_BYTES // _FEWEST_STRIPS // row_bytes, n_rows // _FEWEST_STRIPS))
    n_strips = -(-n_rows // strip)
    per_window = max(_FEWEST_STRIPS, min(_MOST_STRIPS, _MOST_WINDOW_BYTES // (strip * row_bytes)))
    n_windows = -(-n_strips // per_window)
    stretches = np.arange(-(-n_strips // n_windows) * n_windows).reshape(-1, n_windows)
    for strips in (
        np.random.default_rng(seed).permuted(stretches, axis=1).T if shuffles else stretches.reshape(n_windows, -1)
    ):
        rows = (strips[:, None] * strip + np.arange(strip)).ravel()
        if rows[0] < n_rows:
            yield rows[: np.searchsorted(rows, n_rows)]
