"""Activations, their derivatives and dropout, in place over whole rows of a layer."""

import numpy as np

from ..jit import inlined, inner
from ..random import uniform_lanes
from ..simd import Vectors, convert, exp, largest, load, maximum, store, tanh, total, where, width, zeros
from .layout import EXP, IDENTITY, LOGISTIC, RELU, TANH


@inlined
def logistic(z: Vectors) -> Vectors:
    return 1 / (1 + exp(0 - maximum(-60, z)))


@inner
def activate(values: np.ndarray, start: int, stop: int, kind: int) -> None:
    """Apply any activation but the softmax."""
    like = zeros(values, 1, 1)
    if kind == IDENTITY:
        return
    for at in range(start, stop, width(like)):
        z = load(like, values, at)
        if kind == TANH:
            z = tanh(z)
        elif kind == LOGISTIC:
            z = logistic(z)
        else:
            z = exp(z) if kind == EXP else maximum(0, z)
        store(z, values, at)


@inner
def apply_derivative(deltas: np.ndarray, values: np.ndarray, start: int, stop: int, kind: int, keep: float) -> None:
    """Multiply by a hidden activation's derivative, found from values that dropout has divided by `keep`."""
    like = zeros(values, 1, 1)
    if kind in (IDENTITY, RELU):
        return
    for at in range(start, stop, width(like)):
        a = load(like, values, at) * keep
        store(load(like, deltas, at) * (1 - a * a if kind == TANH else a * (1 - a)), deltas, at)


@inner
def drop(values: np.ndarray, start: int, stop: int, keep: float, key: np.uint64) -> None:
    """Keep each value with probability `keep`, scaled up. The same key and place give the same choice."""
    like = zeros(values, 1, 1)
    for at in range(start, stop, width(like)):
        store(where(uniform_lanes(like, key, at) < keep, load(like, values, at) * (1 / keep), 0), values, at)


@inlined
def subtract_largest(values: np.ndarray, start: int, stop: int, stride: int) -> None:
    """The first step of a softmax. Each step has its own loop over the rows, so that their latencies overlap."""
    like = zeros(values, 1, 1)
    for row in range(start, stop, stride):
        top = load(like, values, row)
        for at in range(row + width(like), row + stride, width(like)):
            top = maximum(top, load(like, values, at))
        peak = largest(top)
        for at in range(row, row + stride, width(like)):
            store(load(like, values, at) - peak, values, at)


@inlined
def row_total(like: Vectors, values: np.ndarray, row: int, stride: int) -> float:
    """The sum of one row, taken in the dtype of `like`."""
    sums = convert(load(like, values, row), like)
    for at in range(row + width(like), row + stride, width(like)):
        sums += convert(load(like, values, at), like)
    return total(sums)
