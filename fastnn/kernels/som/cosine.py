"""The cosine search for rows with missing cells, where each unit's length depends on the row. It is all in float64."""

import numpy as np

from ..arrays import aligned_zeros, frozen, padded_copy
from ..atomics import claims
from ..jit import inlined, kernel
from ..matmul import PLAIN, multiply
from ..simd import flat, lane_numbers, load, lowest_bit, mask_bits, maximum, sqrt, store, width, zeros
from ..threads import run_blocks
from .distance import forget, offer

_BLOCK = 24


@inlined
def _pick(
    products: np.ndarray, dots: int, lengths: int, n_units: int, row: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    like = zeros(products, 1, 1)
    forget(winners, distances, row)
    for first in range(0, n_units, width(like)):
        cosines = load(like, products, dots + first) / sqrt(maximum(load(like, products, lengths + first), 1e-300))
        gaps = maximum(2 - 2 * cosines, 0)
        store(gaps, products, dots + first)
        closer = mask_bits((gaps < distances[row, -1]) & (lane_numbers(like) < n_units - first))
        while closer:
            unit = first + lowest_bit(closer)
            closer = closer & (closer - np.uint64(1))
            offer(winners, distances, row, unit, products[dots + unit])


@kernel
def _search(
    queue: np.ndarray, rows: np.ndarray, columns: np.ndarray, n_units: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    """`rows` stacks the values and the marks of observed cells; `columns` the transposed units and their squares."""
    _, n_rows, depth = rows.shape
    stride = columns.shape[2]
    products = aligned_zeros(2 * _BLOCK * stride, np.float64)
    for start, stop in claims(queue):
        for part in range(2):
            left = (flat(rows), (part * n_rows + start) * depth, depth, np.intp(1))
            right = (flat(columns), part * depth * stride, stride)
            out = (products, part * _BLOCK * stride, stride)
            multiply(left, right, out, (stop - start, stride, depth), np.intp(PLAIN), (products, start))
        for index in range(stop - start):
            _pick(products, index * stride, (_BLOCK + index) * stride, n_units, start + index, winners, distances)


def search_observed_cosines(
    X: np.ndarray, codebook: np.ndarray, winners: np.ndarray, distances: np.ndarray, n_threads: int
) -> None:
    """Fill `winners` and raw `distances`, for rows that are normalised over their observed cells."""
    is_observed = ~np.isnan(X)
    rows = frozen(np.array([np.where(is_observed, X, 0), is_observed]), np.float64)
    columns = padded_copy(np.vstack([codebook.T, codebook.T**2]), np.float64).reshape(2, X.shape[1], -1)
    work = 2 * columns.size + 50 * len(codebook)
    run_blocks(_search, (rows, columns, len(codebook), winners, distances), len(X), _BLOCK, work, n_threads)
