"""Taking rows into a network: gathered, scaled and converted in one pass, so that X is never copied."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import CsrRows, frozen, padded_zeros, round_up
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..simd import (
    TILE_VECTORS,
    Vectors,
    convert,
    flat,
    load,
    load_part,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    store,
    where,
    width,
    zeros,
)
from ..threads import run_blocks

# The rows of a scaling table. u = (x - centre) factor, or `fill` if x is NaN, is held within the limit. The input is
# u - u^3 / (3 limit^2): a curve that flattens as it gets there. The last row starts with the fill and the limit.
CENTRE, FACTOR, _COMMON = range(3)
_ROWS_AHEAD = 16


def make_scaling(
    n_columns: int, centre: ArrayLike = 0.0, factor: ArrayLike = 1.0, limit: float = np.inf, fill: float = np.nan
) -> np.ndarray:
    """A scaling table. The default changes nothing."""
    table = padded_zeros(3, round_up(n_columns, 16), np.float64)
    table[CENTRE, :n_columns] = centre
    table[FACTOR, :n_columns] = factor
    table[_COMMON, :2] = (fill, limit)
    return table


@inlined
def _take_columns(
    like: Vectors,
    X: np.ndarray,
    row: int,
    ahead: int,
    k: int,
    scaling: np.ndarray,
    curve: tuple,
    out: np.ndarray,
    at: int,
) -> Vectors:
    """Scale as many columns as `like` holds. The result is zero where they are finite."""
    n_columns = X.shape[1]
    fill, high, low, bend = curve
    for line in range(0, width(like), 16):
        prefetch(X, ahead * n_columns + k + line)
    x = convert(load_part(like, X, row * n_columns + k, n_columns - k), scaling)
    u = convert((x - load(like, scaling, k)) * load(like, scaling, scaling.shape[1] + k), like)
    u = where(u == u, u, fill)
    held = maximum(minimum(u, high), low)
    store(held - bend * held * held * held, out, at + k)
    return u * 0


@inner
def take_rows(
    X: np.ndarray, order: np.ndarray, start: int, count: int, scaling: np.ndarray, out: np.ndarray, at: int, stride: int
) -> bool:
    """Scale `count` rows into `out`: those listed in `order` from `start` on, or if it is empty those of X.

    Returns whether all of them were finite, or missing where that is allowed.
    """
    one = zeros(out, 1, 1)
    several = zeros(out, 1, TILE_VECTORS)
    n_columns = X.shape[1]
    faults = several
    limit = scaling[_COMMON, 1]
    curve = (one + scaling[_COMMON, 0], one + limit, one - limit, one + 1 / (3 * limit * limit))
    # Several vectors at a time overlap their long chains of latency.
    bulk = round_up(n_columns, width(one)) // width(several) * width(several)
    for index in range(start, start + count):
        row = order[index] if len(order) else index
        ahead = order[min(index + _ROWS_AHEAD, len(order) - 1)] if len(order) else index + count
        prefetch(X, (ahead + 1) * n_columns - 1)
        for k in range(0, bulk, width(several)):
            faults += _take_columns(several, X, row, ahead, k, scaling, curve, out, at)
        for k in range(bulk, n_columns, width(one)):
            faults += _take_columns(one, X, row, ahead, k, scaling, curve, out, at)
        at += stride
    return mask_bits(faults != 0) == 0


@kernel
def _scale_blocks(queue: np.ndarray, X: np.ndarray, scaling: np.ndarray, out: np.ndarray) -> bool:
    is_finite = True
    stride = out.shape[1]
    for start, stop in claims(queue):
        is_finite &= take_rows(X, flat(queue[:0]), start, stop - start, scaling, flat(out), start * stride, stride)
    return is_finite


def scale_inputs(X: np.ndarray, scaling: np.ndarray, out: np.ndarray, n_threads: int = 1) -> bool:
    """Fill `out` with the inputs that a network makes of float rows, and say whether they are finite."""
    inputs = padded_zeros(len(X), X.shape[1], out.dtype)
    is_finite = all(run_blocks(_scale_blocks, (frozen(X), scaling, inputs), len(X), 512, 30 * X.shape[1], n_threads))
    out[:] = inputs[:, : X.shape[1]]
    return is_finite


@inlined
def sparse_value(X: CsrRows, cell: int, scaling: np.ndarray) -> float:
    """A stored cell as an input. Sparse rows are scaled, but neither centred nor clipped."""
    return X.data[cell] * scaling[FACTOR, X.indices[cell]]


@inner
def sparse_layer(
    X: CsrRows, order: np.ndarray, start: int, count: int, scaling: np.ndarray, weights: tuple, out: np.ndarray, at: int
) -> None:
    """The first layer's sums for sparse rows. `weights` is (array, offset, row step, number of inputs)."""
    like = zeros(out, 1, 1)
    parameters, first, stride, fan_in = weights
    for index in range(start, start + count):
        row = order[index] if len(order) else index
        for k in range(0, stride, width(like)):
            store(load(like, parameters, first + fan_in * stride + k), out, at + k)
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            value = like + sparse_value(X, cell, scaling)
            column = first + X.indices[cell] * stride
            for k in range(0, stride, width(like)):
                store(load(like, out, at + k) + value * load(like, parameters, column + k), out, at + k)
        at += stride
