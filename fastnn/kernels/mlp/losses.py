"""Each row's loss, and its derivatives by the output layer's sums."""

from typing import NamedTuple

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
from .layout import EXP, IDENTITY, LOGISTIC, SOFTMAX

CROSS_ENTROPY, BINARY_CROSS_ENTROPY, POISSON, HUBER = range(4)
# The output activation that each derivative assumes.
_ACTIVATIONS = {CROSS_ENTROPY: SOFTMAX, BINARY_CROSS_ENTROPY: LOGISTIC, POISSON: EXP, HUBER: IDENTITY}
_DEFAULT_LOSSES = {SOFTMAX: CROSS_ENTROPY, LOGISTIC: BINARY_CROSS_ENTROPY, EXP: POISSON, IDENTITY: HUBER}


class KernelLoss(NamedTuple):
    kind: int
    parameter: float = np.inf  # Huber's threshold. With an infinite one, his loss is half the squared error.


def checked_loss(loss: KernelLoss | None, activation: int) -> KernelLoss:
    if loss is None and activation in _DEFAULT_LOSSES:
        return KernelLoss(_DEFAULT_LOSSES[activation])
    if loss is None or _ACTIVATIONS.get(loss.kind) != activation:
        raise ValueError(f"The loss {loss} is unknown, or does not suit the output activation {activation}.")
    return loss


@inner
def softmax_loss(
    values: np.ndarray, deltas: np.ndarray, rows: tuple, labels: np.ndarray, row_weights: np.ndarray, losses: np.ndarray
) -> None:
    """Cross-entropy. `rows` is (offset, count, stride, width). Derivatives are multiplied by the `row_weights`."""
    start, count, stride, _ = rows
    like = zeros(values, 1, 1)
    subtract_largest(values, start, start + count * stride, stride)
    for row in range(count):
        losses[row] = -values[start + row * stride + int(labels[row])]
    activate(values, start, start + count * stride, np.intp(EXP))
    for row in range(count):
        at = start + row * stride
        label = labels[row]
        weight = row_weights[row]
        normaliser = row_total(like, values, at, stride)
        labels[row] = normaliser  # The label is not needed again, and the logarithms are taken a vector at a time.
        for k in range(0, stride, width(like)):
            delta = load(like, values, at + k) * (weight / normaliser)
            store(where(lane_numbers(like) + k == label, delta - weight, delta), deltas, at + k)
    for row in range(0, count, width(like)):
        normalisers = maximum(load_part(like, labels, row, count - row), 1)
        store_part(load_part(like, losses, row, count - row) + log(normalisers), losses, row, count - row)


@inner
def elementwise_loss(
    values: np.ndarray,
    deltas: np.ndarray,
    rows: tuple,
    targets: np.ndarray,
    row_weights: np.ndarray,
    losses: np.ndarray,
    kind: int,
    parameter: float,
) -> None:
    """Every loss that is a sum over the outputs."""
    start, count, stride, n_outputs = rows
    zero = zeros(values, 1, 1)
    for row in range(count):
        sums = zero
        for k in range(0, n_outputs, width(zero)):
            at = start + row * stride + k
            z = load(zero, values, at)
            y = load_part(zero, targets, row * n_outputs + k, n_outputs - k)
            if kind == BINARY_CROSS_ENTROPY:
                delta = logistic(z) - y
                loss = maximum(0, z) - z * y + log(1 + exp(0 - absolute(z)))
            elif kind == POISSON:  # Half the deviance.
                delta = exp(z) - y
                loss = delta + y * (log(maximum(y, 1e-30)) - z)
            elif kind == HUBER:
                delta = maximum(-parameter, minimum(parameter, z - y))
                loss = delta * (z - y - 0.5 * delta)
            else:
                delta = loss = zero + np.nan
            is_output = lane_numbers(zero) < n_outputs - k
            sums += where(is_output, loss, 0)
            store(where(is_output, delta * row_weights[row], 0), deltas, at)
        losses[row] = total(sums)
