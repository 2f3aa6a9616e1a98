"""Each row's loss, and its derivatives by the output level's sums. The output activation decides the loss."""

import numpy as np

from ..jit import inner
from ..simd import (
    absolute,
    exp,
    lane_numbers,
    load,
    load_part,
    log,
    maximum,
    minimum,
    store,
    store_part,
    total,
    where,
    width,
    zeros,
)
from .activations import activate, logistic, row_total, subtract_largest
from .layout import EXP, LOGISTIC


@inner
def softmax_loss(
    values: np.ndarray, deltas: np.ndarray, rows: tuple, labels: np.ndarray, shares: np.ndarray, losses: np.ndarray
) -> None:
    """Cross-entropy. `rows` is (offset, count, stride, width). Derivatives are multiplied by the rows' `shares`."""
    like, (start, count, stride, _) = zeros(values, 1, 1), rows
    subtract_largest(values, start, start + count * stride, stride)
    for row in range(count):
        losses[row] = -values[start + row * stride + int(labels[row])]
    activate(values, start, start + count * stride, np.intp(EXP))
    for row in range(count):
        at, label, share = start + row * stride, labels[row], shares[row]
        labels[row] = normaliser = row_total(like, values, at, stride)
        for k in range(0, stride, width(like)):
            delta = load(like, values, at + k) * (share / normaliser)
            store(where(lane_numbers(like) + k == label, delta - share, delta), deltas, at + k)
    for row in range(0, count, width(like)):
        normalisers = maximum(load_part(like, labels, row, count - row), 1)
        store_part(load_part(like, losses, row, count - row) + log(normalisers), losses, row, count - row)


@inner
def elementwise_loss(
    values: np.ndarray,
    deltas: np.ndarray,
    rows: tuple,
    targets: np.ndarray,
    shares: np.ndarray,
    losses: np.ndarray,
    kind: int,
    huber: float,
) -> None:
    """Binary cross-entropy, half the Poisson deviance, or Huber's loss: squared error if `huber` is infinite."""
    zero, (start, count, stride, n_outputs) = zeros(values, 1, 1), rows
    for row in range(count):
        sums = zero
        for k in range(0, n_outputs, width(zero)):
            at = start + row * stride + k
            z, y = load(zero, values, at), load_part(zero, targets, row * n_outputs + k, n_outputs - k)
            if kind == LOGISTIC:
                delta, loss = logistic(z) - y, maximum(0, z) - z * y + log(1 + exp(0 - absolute(z)))
            elif kind == EXP:
                delta = exp(z) - y
                loss = delta + y * (log(maximum(y, 1e-30)) - z)
            else:
                delta = maximum(-huber, minimum(huber, z - y))
                loss = delta * (z - y - 0.5 * delta)
            is_output = lane_numbers(zero) < n_outputs - k
            sums += where(is_output, loss, 0)
            store(where(is_output, delta * shares[row], 0), deltas, at)
        losses[row] = total(sums)
