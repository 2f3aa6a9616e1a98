"""Buffers that suit vector loads, and arguments that need no second compilation."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from .jit import NO_REFERENCE_COUNTS
from .simd import VECTOR_BYTES

CsrMatrix: TypeAlias = Any  # SciPy's class, which kernels do not import.

CACHE_LINE = 64
# Squares of larger values would overflow.
LARGEST_VALUE = 1e150


class CsrRows(NamedTuple):
    """Sparse rows as kernels take them: finite float64 values, sorted and distinct columns, 64-bit offsets."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray


@register_jitable(**NO_REFERENCE_COUNTS)
def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


def padded(count: int, dtype: DTypeLike) -> int:
    """The length of the whole vectors that hold `count` numbers."""
    return round_up(count, VECTOR_BYTES // np.dtype(dtype).itemsize)


@register_jitable
def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """A flat array that starts on a cache line. A vector that straddles two lines loads at half the rate."""
    raw = np.zeros(size + CACHE_LINE, dtype)
    skip = -np.intp(raw.ctypes.data) % CACHE_LINE // raw.itemsize
    return raw[skip : skip + size]


def padded_zeros(n_rows: int, n_columns: int, dtype: DTypeLike) -> np.ndarray:
    """An aligned matrix whose rows are whole vectors, and so may be longer than asked."""
    stride = padded(n_columns, dtype)
    return aligned_zeros(n_rows * stride, dtype).reshape(n_rows, stride)


def padded_copy(matrix: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    copy = padded_zeros(len(matrix), matrix.shape[1], dtype)
    copy[:, : matrix.shape[1]] = matrix
    return copy


def frozen(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """A C-contiguous, read-only view or copy: the one form in which kernels take the caller's data."""
    view = np.ascontiguousarray(array, dtype).view()
    if not view.flags.aligned:
        view = view.copy()
    view.setflags(write=False)
    return view


def largest_magnitude(values: np.ndarray) -> float:
    """As `abs(values).max()`, NaN included, without the copy; 0 if there are none."""
    return max(float(values.max(initial=0)), -float(values.min(initial=0)))


def kernel_rows(X: np.ndarray | CsrMatrix) -> np.ndarray | CsrRows:
    """A float array or a canonical SciPy CSR matrix, in the form that kernels take."""
    return frozen(X) if isinstance(X, np.ndarray) else csr_rows(X)


def csr_rows(X: CsrMatrix) -> CsrRows:
    return CsrRows(frozen(X.data, np.float64), frozen(X.indices, np.int64), frozen(X.indptr, np.int64))
