"""The forward pass of a cascade, in which each tanh unit sees the inputs and all earlier units."""

import numpy as np

from .arrays import aligned_zeros, frozen, round_up
from .atomics import claims
from .jit import kernel
from .matmul import PLAIN, multiply, transpose_into
from .simd import add_product, flat, load, store, tanh, width, zeros
from .threads import run_blocks

_BLOCK = 96


@kernel
def _run_rows(queue: np.ndarray, inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, out: np.ndarray) -> None:
    """Rows lie across the lanes."""
    like = zeros(out, 1, 4)
    n_inputs = inputs.shape[1]
    n_sums = len(biases)
    origin = np.intp(0)
    step = np.intp(_BLOCK)
    n_units = len(weights) - n_inputs
    factors = flat(weights)
    columns = aligned_zeros(round_up(n_inputs, 8) * _BLOCK, np.float64)
    sums = aligned_zeros(n_sums * _BLOCK, np.float64)
    for start, stop in claims(queue):
        transpose_into((flat(inputs), start * n_inputs, n_inputs), (columns, origin, step), stop - start, n_inputs)
        left = (factors, origin, np.intp(1), n_sums)
        size = (n_sums, stop - start, n_inputs)
        multiply(left, (columns, origin, step), (sums, origin, step), size, np.intp(PLAIN), (sums, origin))
        for index in range(n_sums):
            lateral = (factors, n_inputs * n_sums + index, 0, n_sums, 1)
            for lane in range(0, stop - start, width(like)):
                value = load(like, sums, index * _BLOCK + lane) + biases[index]
                value = add_product(value, lateral, (sums, lane, step), min(index, n_units))
                store(tanh(value) if index < n_units else value, sums, index * _BLOCK + lane)
        for output in range(len(out)):
            for row in range(stop - start):
                out[output, start + row] = sums[(n_units + output) * _BLOCK + row]


def cascade_sums(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, n_threads: int = 1) -> np.ndarray:
    """A row for each output, before its activation.

    `weights` has a row for each input and then each unit, and a column for each unit and then each output.
    """
    out = np.empty((len(biases) - (len(weights) - inputs.shape[1]), len(inputs)))
    arguments = (*(frozen(array, np.float64) for array in (inputs, weights, biases)), out)
    run_blocks(_run_rows, arguments, len(inputs), _BLOCK, 2 * weights.size + 100 * len(biases), n_threads)
    return out
