"""The forward and backward passes over a block of rows."""

from typing import NamedTuple

import numpy as np

from ..jit import always_inlined, inlined
from ..matmul import ADD_BIAS, ADD_BIAS_AND_RECTIFY, KEEP_WHERE_POSITIVE, PLAIN, multiply, transpose_into
from ..random import random_bits
from .activations import activate, apply_derivative, drop
from .layout import ACTIVATION, RELU, STRIDE, VALUES, WEIGHTS, WIDTH


class Block(NamedTuple):
    """`n_rows` rows from `first` on, in buffers that hold `capacity` rows of every layer."""

    capacity: int
    first: int | np.intp
    n_rows: int


@inlined
def span(layout: np.ndarray, layer: int, block: Block) -> tuple[int, int]:
    """Where the block's values of a layer start and stop."""
    start = block.capacity * layout[layer, VALUES] + block.first * layout[layer, STRIDE]
    return start, start + block.n_rows * layout[layer, STRIDE]


@always_inlined
def forward(
    parameters: np.ndarray,
    offset: int,
    layout: np.ndarray,
    values: np.ndarray,
    block: Block,
    is_sparse: bool,
    keep: float,
    seed: int,
) -> None:
    """From the inputs, or for sparse rows the first layer's sums, to the output layer before its activation."""
    for layer in range(1, len(layout)):
        fan_in = layout[layer - 1, WIDTH]
        stride = layout[layer, STRIDE]
        kind = layout[layer, ACTIVATION]
        start, stop = span(layout, layer, block)
        weights = offset + layout[layer, WEIGHTS]
        is_hidden = layer < len(layout) - 1
        is_summed = is_sparse and layer == 1
        is_fused = is_hidden and kind == RELU and not is_summed
        if not is_summed:
            multiply(
                (values, span(layout, layer - 1, block)[0], layout[layer - 1, STRIDE], np.intp(1)),
                (parameters, weights, stride),
                (values, start, stride),
                (block.n_rows, layout[layer, WIDTH], fan_in),
                ADD_BIAS_AND_RECTIFY if is_fused else ADD_BIAS,
                (parameters, weights + fan_in * stride),
            )
        if is_hidden and not is_fused:
            activate(values, start, stop, kind)
        if is_hidden and keep < 1:
            drop(values, start, stop, keep, random_bits(seed, layer))


@always_inlined
def backward(
    parameters: np.ndarray,
    layout: np.ndarray,
    values: np.ndarray,
    deltas: np.ndarray,
    block: Block,
    scratch: np.ndarray,
    keep: float,
    seed: int,
) -> None:
    """From the loss's derivatives by the output layer's sums to those by every hidden layer's."""
    for layer in range(len(layout) - 2, 0, -1):
        n_units = layout[layer, WIDTH]
        stride = layout[layer, STRIDE]
        kind = layout[layer, ACTIVATION]
        fan_out = layout[layer + 1, WIDTH]
        next_stride = layout[layer + 1, STRIDE]
        start, stop = span(layout, layer, block)
        flipped = (scratch, np.intp(0), stride)
        transpose_into((parameters, layout[layer + 1, WEIGHTS], next_stride), flipped, n_units, fan_out)
        multiply(
            (deltas, span(layout, layer + 1, block)[0], next_stride, np.intp(1)),
            flipped,
            (deltas, start, stride),
            (block.n_rows, n_units, fan_out),
            KEEP_WHERE_POSITIVE if kind == RELU else PLAIN,
            (values, start),
        )
        apply_derivative(deltas, values, start, stop, kind, keep)
        if keep < 1:
            drop(deltas, start, stop, keep, random_bits(seed, layer))
