"""Taking rows into a network: gathered, scaled and converted in one pass, so that X is never copied."""

from typing import Any

import numpy as np

from ..arrays import CsrRows, frozen, padded_zeros, round_up
from ..jit import inlined, inner, kernel
from ..simd import (
    convert,
    flat,
    load,
    load_part,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    sqrt,
    store,
    where,
    width,
    zeros,
)
from ..threads import claim, run_blocks

# The rows of a scaling table. An input is u / sqrt(1 + softness u^2), for u = (x - centre) factor, or `fill` if x is NaN.
CENTRE, FACTOR, SOFTNESS, FILL = range(4)
_HUGE = 1e18
_ROWS_AHEAD = 16


def make_scaling(
    n_columns: int, centre: Any = 0.0, factor: Any = 1.0, softness: Any = 0.0, fill: float = np.nan
) -> np.ndarray:
    """A scaling table. The default changes nothing."""
    table = padded_zeros(4, round_up(n_columns, 16), np.float64)
    for row, values in enumerate((centre, factor, softness, fill)):
        table[row, :n_columns] = values
    return table


@inner
def take_rows(
    X: np.ndarray,
    order: np.ndarray,
    start: int,
    count: int,
    scaling: np.ndarray,
    out: np.ndarray,
    at: int,
    stride: int,
) -> bool:
    """Scale `count` rows into `out`: those listed in `order` from `start` on, or if it is empty those of X.

    Returns whether all of them were finite, or missing where that is allowed.
    """
    like, n_columns, step = zeros(out, 1, 1), X.shape[1], scaling.shape[1]
    faults, is_soft = convert(like, scaling), False
    for k in range(0, n_columns, width(like)):
        is_soft |= mask_bits(load(like, scaling, SOFTNESS * step + k) > 0) != 0
    for place in range(start, start + count):
        row = order[place] if len(order) else place
        ahead = order[min(place + _ROWS_AHEAD, len(order) - 1)] if len(order) else place + _ROWS_AHEAD
        prefetch(X, (ahead + 1) * n_columns - 1)
        for k in range(0, n_columns, width(like)):
            prefetch(X, ahead * n_columns + k)
            x = convert(load_part(like, X, row * n_columns + k, n_columns - k), scaling)
            x = (x - load(like, scaling, CENTRE * step + k)) * load(like, scaling, FACTOR * step + k)
            x = where(x == x, x, load(like, scaling, FILL * step + k))
            faults += x * 0
            value = convert(x, like)
            if is_soft:
                softness = convert(load(like, scaling, SOFTNESS * step + k), like)
                value = maximum(minimum(value, _HUGE), -_HUGE)
                value /= sqrt(1 + softness * value * value)
            store(value, out, at + k)
        at += stride
    return mask_bits(faults != 0) == 0


@kernel
def _scale_blocks(queue: np.ndarray, X: np.ndarray, scaling: np.ndarray, out: np.ndarray) -> bool:
    is_finite, stride = True, out.shape[1]
    while True:
        start, stop = claim(queue)
        if start >= stop:
            return is_finite
        is_finite &= take_rows(
            X, flat(queue[:0]), start, stop - start, scaling, flat(out), start * stride, stride
        )


def scale_inputs(X: np.ndarray, scaling: np.ndarray, out: np.ndarray, n_threads: int = 1) -> bool:
    """Fill `out` with the inputs that a network makes of float rows, and say whether they are finite."""
    inputs = padded_zeros(*X.shape, out.dtype)
    is_finite = all(
        run_blocks(_scale_blocks, (frozen(X), scaling, inputs), len(X), 512, 30 * X.shape[1], n_threads)
    )
    out[:] = inputs[:, : X.shape[1]]
    return is_finite


@inlined
def sparse_value(X: CsrRows, cell: int, scaling: np.ndarray) -> float:
    """A stored cell as an input. Sparse rows are scaled, but neither centred nor clipped."""
    return X.data[cell] * scaling[FACTOR, X.indices[cell]]


@inner
def sparse_layer(
    X: CsrRows,
    order: np.ndarray,
    start: int,
    count: int,
    scaling: np.ndarray,
    weights: tuple,
    out: np.ndarray,
    at: int,
) -> None:
    """The first layer's sums for sparse rows. `weights` is (array, offset, row step, number of inputs)."""
    like, (parameters, first, stride, fan_in) = zeros(out, 1, 1), weights
    for place in range(start, start + count):
        row = order[place] if len(order) else place
        for k in range(0, stride, width(like)):
            store(load(like, parameters, first + fan_in * stride + k), out, at + k)
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            value, column = like + sparse_value(X, cell, scaling), first + X.indices[cell] * stride
            for k in range(0, stride, width(like)):
                store(load(like, out, at + k) + value * load(like, parameters, column + k), out, at + k)
        at += stride
