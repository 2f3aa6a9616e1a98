"""Reading a numeric matrix block by block, so that no dtype or layout costs a whole copy."""

from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from ..kernels.columns import float_rows
from .types import Matrix, Rows, is_sparse

BLOCK_BYTES = 2**24


def working_dtype(X: Matrix) -> type:
    """The narrower float that holds every value of X."""
    return np.float32 if np.can_cast(X.dtype, np.float32) else np.float64


def is_ready(X: Matrix | None) -> TypeGuard[np.ndarray]:
    """Whether kernels can take X whole, as it is."""
    return isinstance(X, np.ndarray) and X.flags.c_contiguous and X.dtype == working_dtype(X)


def block_rows(n_columns: float, itemsize: int = 8) -> int:
    # Narrow rows each bring a few more numbers: a winner, a distance.
    return max(1, int(BLOCK_BYTES / (itemsize * n_columns + 16)))


def _block_rows_of(X: Matrix, itemsize: int) -> int:
    if is_sparse(X):
        return block_rows(2 * X.nnz / X.shape[0])  # Each cell has a value and a column.
    return block_rows(X.shape[1], itemsize)


def blocks(X: Matrix, n_threads: int = 1) -> Iterator[tuple[slice, Matrix]]:
    """Each range of rows, and those rows as C-contiguous floats or as a CSR matrix."""
    n_rows = X.shape[0]
    dtype = working_dtype(X)
    n_blocks = -(-n_rows // _block_rows_of(X, np.dtype(dtype).itemsize))
    for block in range(n_blocks):
        rows = slice(n_rows * block // n_blocks, n_rows * (block + 1) // n_blocks)
        if is_sparse(X):
            yield rows, X if n_blocks == 1 else X[rows]
        else:
            yield rows, float_rows(X[rows], dtype, n_threads)


def chosen_blocks(X: Matrix, chosen: np.ndarray, n_threads: int = 1) -> Iterator[tuple[Rows, Matrix]]:
    """As `blocks`, for the rows whose sorted indices are given."""
    if len(chosen) == X.shape[0]:
        yield from blocks(X, n_threads)
        return
    step = _block_rows_of(X, 8)
    for start in range(0, len(chosen), step):
        indices = chosen[start : start + step]
        for rows, block in blocks(X[indices], n_threads):
            yield indices[rows], block


def dense_rows(X: Matrix, rows: Rows) -> np.ndarray:
    """A float64 copy of some rows."""
    return np.array(X[rows].toarray() if is_sparse(X) else X[rows], np.float64, order="C")


def rows_of(values: np.ndarray | None, rows: Rows) -> np.ndarray | None:
    """Some of the targets or weights, if there are any."""
    return None if values is None else values[rows]


def n_weighted(n_rows: int, weights: np.ndarray | None) -> int:
    """How many rows have weight."""
    return n_rows if weights is None else int(np.count_nonzero(weights))


def weighted_rows(n_rows: int, weights: np.ndarray | None) -> np.ndarray:
    """The indices of the rows that have weight."""
    return np.arange(n_rows) if weights is None else np.flatnonzero(weights)


def sample_rows(n_rows: int, weights: np.ndarray | None, max_rows: int, seed: int = 0) -> np.ndarray:
    """All the rows that have weight, or `max_rows` random ones of them, in order."""
    n_usable = n_weighted(n_rows, weights)
    if n_usable <= max_rows:
        return weighted_rows(n_rows, weights)
    picks = np.sort(np.random.default_rng(seed).choice(n_usable, max_rows, replace=False))
    return picks if weights is None else np.flatnonzero(weights)[picks]
