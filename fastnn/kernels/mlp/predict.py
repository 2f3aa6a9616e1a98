"""The outputs of a network, or the mean of several with one layout."""

import numpy as np

from ..arrays import CsrRows, aligned_zeros, frozen
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..simd import convert, flat, load, mask_bits, store, store_part, width, zeros
from ..threads import run_blocks, work_queue
from .activations import activate, row_total, subtract_largest
from .inputs import sparse_layer, take_rows
from .layout import ACTIVATION, EXP, SOFTMAX, STRIDE, VALUES, WIDTH, without_input_layer
from .passes import Block, forward, span

_BLOCK_ROWS = 48
# Given in place of a queue, this has one call do all the rows.
ALL_ROWS = np.empty(0, np.int64)


@inlined
def _add_scaled(source: np.ndarray, start: int, stop: int, share: float, is_first: bool, out: np.ndarray) -> None:
    zero = zeros(out, 1, 1)
    for at in range(0, stop - start, width(zero)):
        store((zero if is_first else load(zero, out, at)) + load(zero, source, start + at) * share, out, at)


@inlined
def _write_outputs(sums: np.ndarray, count: int, layout: np.ndarray, out: np.ndarray, row: int) -> bool:
    """Activate the output layer's sums into `out`, and say whether they were finite."""
    zero = zeros(np.float64, 1, 1)
    faults = zeros(sums, 1, 1)
    stride = layout[-1, STRIDE]
    n_outputs = layout[-1, WIDTH]
    kind = layout[-1, ACTIVATION]
    for at in range(0, count * stride, width(faults)):
        faults += load(faults, sums, at) * 0
    if kind == SOFTMAX:
        subtract_largest(sums, 0, count * stride, stride)
    activate(sums, np.intp(0), count * stride, EXP if kind == SOFTMAX else kind)
    for at in range(0, count * stride, stride):
        # In float64, so that probabilities add up to 1 in that type.
        factor = 1 / row_total(zero, sums, at, stride) if kind == SOFTMAX else 1.0
        first = (row + 1) * out.shape[1] - n_outputs
        for k in range(0, n_outputs, width(zero)):
            store_part(convert(load(zero, sums, at + k), zero) * factor, out, first + k, n_outputs - k)
        if out.shape[1] > n_outputs:
            out[row, 0] = 1 - np.float64(sums[at])
        row += 1
    return mask_bits(faults != 0) == 0


@inner
def _predict_range(
    X: np.ndarray,
    sparse: CsrRows | None,
    no_order: np.ndarray,
    start: int,
    stop: int,
    scaling: np.ndarray,
    layout: np.ndarray,
    parameters: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> bool:
    numbers = flat(parameters)
    capacity = min(_BLOCK_ROWS, len(out))
    is_finite = True
    for row in range(start, stop, capacity):
        block = Block(capacity, np.intp(0), min(capacity, stop - row))
        if sparse is None:
            is_finite &= take_rows(X, no_order, row, block.n_rows, scaling, values, block.first, layout[0, STRIDE])
        for network in range(len(parameters)):
            offset = network * parameters.shape[1]
            if sparse is not None:
                weights = (numbers, offset, layout[1, STRIDE], layout[0, WIDTH])
                sparse_layer(sparse, no_order, row, block.n_rows, scaling, weights, values, span(layout, 1, block)[0])
            forward(numbers, offset, layout, values, block, sparse is not None, 1.0, np.intp(0))
            first, end = span(layout, len(layout) - 1, block)
            _add_scaled(values, first, end, 1 / len(parameters), network == 0, sums)
        is_finite &= _write_outputs(sums, block.n_rows, layout, out, row)
    return is_finite


@kernel
def predict_rows(
    queue: np.ndarray,
    X: np.ndarray,
    sparse: CsrRows | None,
    scaling: np.ndarray,
    layout: np.ndarray,
    parameters: np.ndarray,
    out: np.ndarray,
) -> bool:
    """Write the outputs, and say whether all numbers were finite.

    Each row of `parameters` is a network, and they are averaged before the output activation. If `out` has a column
    more than the networks have outputs, the first gets one minus the second.
    """
    capacity = min(_BLOCK_ROWS, len(out))
    is_finite = True
    size = capacity * (layout[-1, VALUES] + layout[-1, STRIDE])
    values = aligned_zeros(size + capacity * layout[-1, STRIDE], parameters.dtype)
    sums = values[size:]
    for start, stop in claims(queue if len(queue) else work_queue(0, len(out), len(out))):
        is_finite &= _predict_range(
            X, sparse, flat(queue[:0]), start, stop, scaling, layout, parameters, values, sums, out
        )
    return is_finite


def predict(
    X: np.ndarray | CsrRows,
    scaling: np.ndarray,
    layout: np.ndarray,
    parameters: np.ndarray,
    out: np.ndarray,
    n_threads: int = 1,
) -> bool:
    """`predict_rows` on as many threads as the work is worth."""
    rows = (frozen(np.empty((0, 0))), X) if isinstance(X, CsrRows) else (frozen(X), None)
    if isinstance(X, CsrRows):
        layout = without_input_layer(layout)
    work = parameters.size + 1000
    block = _BLOCK_ROWS * max(1, min(32, 200_000 // work))
    return all(run_blocks(predict_rows, (*rows, scaling, layout, parameters, out), len(out), block, work, n_threads))
