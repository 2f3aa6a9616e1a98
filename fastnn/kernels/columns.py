"""Passes over whole tables: the statistics of their columns, and converting their rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .arrays import aligned_zeros, frozen, padded, padded_copy, round_up
from .atomics import claims
from .jit import inner, kernel
from .simd import (
    absolute,
    convert,
    load,
    load_part,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    store,
    store_part,
    total,
    where,
    width,
    zeros,
)
from .threads import run_blocks

_WEIGHT, _ORIGIN, _SUM, _SQUARES, _LOW, _HIGH, _HAS_MISSING, _PEAK = range(8)
_MAX_PARTS = 64
_STRIP_ROWS = 32


class Moments(NamedTuple):
    """The statistics of each column over one or more parts of a table, a row for each part.

    The first five leave out missing cells and rows without weight. `peak` is the largest absolute value of all.
    """

    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # About the mean.
    low: np.ndarray
    high: np.ndarray
    has_missing: np.ndarray
    peak: np.ndarray


@inner
def _add_moments(
    X: np.ndarray, weights: np.ndarray, limits: np.ndarray, start: int, stop: int, out: np.ndarray, at: int
) -> None:
    like = zeros(out, 1, 1)
    n_columns = X.shape[1]
    step = limits.shape[1]
    for k in range(0, n_columns, width(like)):
        least = load(like, limits, k)
        most = load(like, limits, step + k)
        weight = load(like, out, at + k + _WEIGHT * step)
        origin = load(like, out, at + k + _ORIGIN * step)
        sums = load(like, out, at + k + _SUM * step)
        squares = load(like, out, at + k + _SQUARES * step)
        low = load(like, out, at + k + _LOW * step)
        high = load(like, out, at + k + _HIGH * step)
        has_missing = load(like, out, at + k + _HAS_MISSING * step)
        peak = load(like, out, at + k + _PEAK * step)
        # Sums are taken about the first value that counts, so that a large offset costs no digits.
        for row in range(stop - 1, start - 1 if mask_bits(weight == 0) else stop, -1):
            x = convert(load_part(like, X, row * n_columns + k, n_columns - k), like)
            if not len(weights) or weights[row] > 0:
                origin = where((x >= least) & (x <= most) & (weight == 0), x, origin)
        for row in range(start, stop):
            prefetch(X, (row + _STRIP_ROWS) * n_columns + k)
            x = convert(load_part(like, X, row * n_columns + k, n_columns - k), like)
            has_missing = where(x == x, has_missing, 1)
            peak = maximum(absolute(x), peak)
            share = weights[row] if len(weights) else 1.0
            if share > 0:
                counts = (x >= least) & (x <= most)
                moved = where(counts, x - origin, 0)
                weight = where(counts, weight + share, weight)
                sums = sums + moved * share
                squares = squares + moved * share * moved
                low = minimum(x, low)
                high = maximum(x, high)
        for row, vector in enumerate((weight, origin, sums, squares, low, high, has_missing, peak)):
            store(vector, out, at + k + row * step)


@kernel
def _moments_of_parts(
    queue: np.ndarray, X: np.ndarray, weights: np.ndarray, limits: np.ndarray, out: np.ndarray
) -> None:
    for start, stop in claims(queue):
        for first in range(start, stop, _STRIP_ROWS):
            _add_moments(
                X, weights, limits, first, min(first + _STRIP_ROWS, stop), out, start // queue[2] * out[0].size
            )


def column_moments(X: np.ndarray, weights: np.ndarray | None, limits: np.ndarray | None, n_threads: int = 1) -> Moments:
    """Statistics of float rows. Cells outside the two rows of `limits` do not count towards the first three."""
    n_rows, n_columns = X.shape
    part = max(-(-n_rows // _MAX_PARTS), 256, 50_000 // n_columns)
    shape = (-(-n_rows // part), 8, padded(n_columns, np.float64))
    out = aligned_zeros(shape[0] * shape[1] * shape[2], np.float64).reshape(shape)
    out[:, _LOW] = np.inf
    out[:, _HIGH] = -np.inf
    limits = padded_copy(
        np.broadcast_to([[-np.inf], [np.inf]] if limits is None else limits, (2, n_columns)), np.float64
    )
    arguments = (frozen(X), frozen(np.empty(0) if weights is None else weights, np.float64), limits, out)
    run_blocks(_moments_of_parts, arguments, n_rows, part, 20 * n_columns + 100, n_threads)
    weight, origin, sums, squares, low, high, has_missing, peak = out[..., :n_columns].swapaxes(0, 1)
    with np.errstate(all="ignore"):  # Infinite cells are reported from `peak`.
        shift = sums / np.maximum(weight, 1e-300)
        return Moments(weight, origin + shift, np.maximum(squares - sums * shift, 0), low, high, has_missing > 0, peak)


@kernel
def _copy_rows(queue: np.ndarray, X: np.ndarray, out: np.ndarray) -> None:
    for start, stop in claims(queue):
        for row in range(np.uintp(start), np.uintp(stop)):
            for column in range(np.uintp(X.shape[1])):
                out[row, column] = X[row, column]


def float_rows(X: np.ndarray, dtype: DTypeLike, n_threads: int = 1) -> np.ndarray:
    """X as C-contiguous floats, copied only if it must be."""
    is_large_frame = X.dtype == dtype and not X.flags.c_contiguous and X.size > 100_000 and X.flags.aligned
    if not is_large_frame:
        return frozen(X, dtype)
    # Data frames hold columns, and NumPy's transposition of them would take as long as an epoch.
    out = np.empty(X.shape, dtype)
    view = X.view()
    view.setflags(write=False)
    run_blocks(_copy_rows, (view, out), len(X), round_up(2**15 // X.shape[1] + 1, 16), 40 * X.shape[1], n_threads)
    return frozen(out)


@kernel
def _scale_rows(queue: np.ndarray, X: np.ndarray, factors: np.ndarray, normalises: bool, out: np.ndarray) -> None:
    zero = zeros(out, 1, 1)
    n_columns = X.shape[1]
    stride = out.shape[1]
    for start, stop in claims(queue):
        for row in range(start, stop):
            gain = 1.0
            for is_final in range(1 - normalises, 2):
                squares = zero
                for k in range(0, stride, width(zero)):
                    x = convert(load_part(zero, X, row * n_columns + k, n_columns - k), zero)
                    x *= load_part(zero, factors, k, n_columns - k) * gain
                    squares = where(x == x, squares + x * x, squares)
                    if is_final:
                        store_part(x, out, row * stride + k, stride - k)
                if not is_final:
                    gain = 1 / np.sqrt(total(squares))
                    gain = gain if gain > 0 else np.inf


def scaled_rows(
    X: np.ndarray, factors: np.ndarray, normalises: bool, n_extra: int = 0, n_threads: int = 1
) -> np.ndarray:
    """X times a factor for each column, in float64, with `n_extra` more columns of zeros.

    If it `normalises`, each row is brought to length 1 over its observed cells: one of length 0 becomes all missing,
    and one whose length overflows becomes infinite.
    """
    out = np.empty((len(X), X.shape[1] + n_extra))
    arguments = (frozen(X), frozen(factors, np.float64), normalises, out)
    run_blocks(_scale_rows, arguments, len(X), 256, 30 * X.shape[1] + 500, n_threads)
    return out
