"""Reading a numeric matrix block by block, so that no dtype or layout costs a whole copy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..kernels.columns import float_rows

BLOCK_BYTES = 2**24


def working_dtype(X: Any) -> type:
    """The narrower float that holds every value of X."""
    return np.float32 if np.can_cast(X.dtype, np.float32) else np.float64


def is_ready(X: Any) -> bool:
    """Whether kernels can take X whole, as it is."""
    return isinstance(X, np.ndarray) and X.dtype == working_dtype(X) and X.flags.c_contiguous


def block_rows(n_columns: float, itemsize: int = 8) -> int:
    # Narrow rows each bring a few more numbers: a winner, a distance.
    return max(1, int(BLOCK_BYTES / (itemsize * n_columns + 16)))


def blocks(X: Any, n_threads: int = 1) -> Iterator[tuple[slice, Any]]:
    """Each range of rows, and those rows as C-contiguous floats or as a CSR matrix."""
    n_rows, is_sparse, dtype = X.shape[0], sparse.issparse(X), working_dtype(X)
    most = block_rows(2 * X.nnz / n_rows) if is_sparse else block_rows(X.shape[1], np.dtype(dtype).itemsize)
    n_blocks = -(-n_rows // most)
    for block in range(n_blocks):
        rows = slice(n_rows * block // n_blocks, n_rows * (block + 1) // n_blocks)
        if is_sparse:
            yield rows, X if n_blocks == 1 else X[rows]
        else:
            yield rows, float_rows(X[rows], dtype, n_threads)


def chosen_blocks(X: Any, chosen: np.ndarray, n_threads: int = 1) -> Iterator[tuple[Any, Any]]:
    """As `blocks`, for the rows whose sorted numbers are given."""
    if len(chosen) == X.shape[0]:
        yield from blocks(X, n_threads)
        return
    for start in range(
        0, len(chosen), step := block_rows(2 * X.nnz / X.shape[0] if sparse.issparse(X) else X.shape[1])
    ):
        some = chosen[start : start + step]
        yield from ((some[rows], block) for rows, block in blocks(X[some], n_threads))


def dense_rows(X: Any, rows: Any) -> np.ndarray:
    """A float64 copy of some rows."""
    return np.array(X[rows].toarray() if sparse.issparse(X) else X[rows], np.float64, order="C")


def n_weighted(n_rows: int, weights: np.ndarray | None) -> int:
    """How many rows have weight."""
    return n_rows if weights is None else int(np.count_nonzero(weights))


def sample_rows(n_rows: int, weights: np.ndarray | None, most: int, seed: int = 0) -> np.ndarray:
    """All the rows that have weight, or `most` random ones of them, in order."""
    n_usable = n_weighted(n_rows, weights)
    picks = (
        np.arange(n_usable)
        if n_usable <= most
        else np.sort(np.random.default_rng(seed).choice(n_usable, most, replace=False))
    )
    return picks if weights is None else np.flatnonzero(weights)[picks]


def part(weights: np.ndarray | None, rows: Any) -> Any:
    return None if weights is None else weights[rows]
