"""Where a network's numbers lie.

All parameters are in one flat array. A layer's weights are a matrix with a row for each input and a last row of biases,
its rows padded to whole vectors. The layout table has a row for each layer: the input, each hidden one, the output.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import CACHE_LINE, aligned_zeros, padded

# The columns of the table. For a block of n rows, a layer's values start at n times its `VALUES`.
WIDTH, STRIDE, WEIGHTS, VALUES, ACTIVATION = range(5)

IDENTITY, RELU, TANH, LOGISTIC, SOFTMAX, EXP = range(6)
ACTIVATIONS = {"identity": IDENTITY, "relu": RELU, "tanh": TANH, "logistic": LOGISTIC, "softmax": SOFTMAX, "exp": EXP}

# The bias of the lanes that pad a softmax, which gives them probability zero without a mask.
_IMPOSSIBLE = -1e30


def _stride(width: int, dtype: DTypeLike) -> int:
    stride = padded(width, dtype)
    # Rows that lie a large power of two apart would share a few sets of the cache.
    is_awkward = stride * np.dtype(dtype).itemsize % (8 * CACHE_LINE) == 0
    return stride + is_awkward * CACHE_LINE // np.dtype(dtype).itemsize


def make_layout(widths: Sequence[int], hidden: int, output: int, dtype: DTypeLike) -> np.ndarray:
    """The table for layers of these widths, and the activations of the hidden and output layers."""
    rows = []
    weights = 0
    values = 0
    for layer, width in enumerate(widths):
        is_output = layer == len(widths) - 1
        stride = padded(width, dtype) if is_output else _stride(width, dtype)
        rows.append((width, stride, weights, values, output if is_output else hidden))
        weights += (widths[layer - 1] + 1) * stride if layer else 0
        values += stride
    return np.array(rows, np.intp)


def without_input_layer(layout: np.ndarray) -> np.ndarray:
    """The layout for sparse rows, which go straight into the first layer and need no buffer."""
    layout = layout.copy()
    layout[1:, VALUES] -= layout[0, STRIDE]
    return layout


def n_padded_parameters(layout: np.ndarray) -> int:
    return int(layout[-1, WEIGHTS] + (layout[-2, WIDTH] + 1) * layout[-1, STRIDE])


def zero_parameters(layout: np.ndarray, dtype: DTypeLike, n_networks: int = 1) -> np.ndarray:
    """A row of parameters for each network."""
    parameters = aligned_zeros(n_networks * n_padded_parameters(layout), dtype).reshape(n_networks, -1)
    if layout[-1, ACTIVATION] == SOFTMAX:
        parameters[:, parameters.shape[1] - layout[-1, STRIDE] + layout[-1, WIDTH] :] = _IMPOSSIBLE
    return parameters


def layer_views(parameters: np.ndarray, layout: np.ndarray) -> list[np.ndarray]:
    """Each layer of one network as a view, without padding: its weights, and below them its biases."""
    views = []
    for fan_in, (width, stride, start) in zip(layout[:-1, WIDTH].tolist(), layout[1:, :3].tolist(), strict=True):
        views.append(parameters[start : start + (fan_in + 1) * stride].reshape(-1, stride)[:, :width])
    return views
