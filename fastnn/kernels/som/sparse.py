"""The exact search for sparse rows: a float32 screen over their stored cells, confirmed in float64."""

from typing import NamedTuple

import numpy as np

from ..arrays import CsrRows, aligned_zeros, frozen, largest_magnitude, round_up
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..simd import VECTOR_BYTES, absolute, load, lowest_bit, mask_bits, minimum, smallest, store, width, zeros
from .distance import MANHATTAN, forget, offer, screen_for
from .screen import NEVER, ROUNDING, TINY, centred, gain_for

_STRIP = VECTOR_BYTES  # Four vectors of units.


class SparseScreen(NamedTuple):
    """A codebook, ready for `search_sparse_rows`."""

    codebook: np.ndarray
    metric: int
    gain: float
    by_column: np.ndarray  # The scaled codebook, transposed.
    sizes: np.ndarray  # Each scaled unit's raw distance from zero.
    scaled_sizes: np.ndarray  # The same in float32, padded.


def build_sparse_screen(codebook: np.ndarray, metric: int, n_threads: int = 1) -> SparseScreen:
    metric = screen_for(metric)
    n_units, n_columns = codebook.shape
    gain = gain_for(max(largest_magnitude(codebook), 1e-150))
    units, sizes = centred(codebook, np.zeros(n_columns), gain, metric, n_threads)
    stride = round_up(n_units, _STRIP)
    by_column = aligned_zeros(n_columns * stride, np.float32).reshape(n_columns, stride)
    for start in range(0, n_columns, 256):  # In pieces that stay in the cache.
        stop = min(start + 256, n_columns)
        by_column[start:stop, :n_units] = units[:, start:stop].T
    scaled_sizes = np.full(stride, NEVER, np.float32)
    scaled_sizes[:n_units] = sizes
    sizes /= gain if metric == MANHATTAN else gain * gain
    return SparseScreen(frozen(codebook), metric, gain, by_column, sizes, scaled_sizes)


@inlined
def _term(difference: float, metric: int) -> float:
    return abs(difference) if metric == MANHATTAN else difference * difference


@inner
def _raw_distance(X: CsrRows, row: int, unit: int, screen: SparseScreen) -> float:
    stored = 0.0
    unstored = screen.sizes[unit]
    cells = range(X.indptr[row], X.indptr[row + 1])
    for cell in cells:
        weight = screen.codebook[unit, X.indices[cell]]
        stored += _term(X.data[cell] - weight, screen.metric)
        unstored -= _term(weight, screen.metric)
    if stored + unstored > 1e-4 * screen.sizes[unit]:
        return stored + unstored
    # The subtraction has lost too many digits, so add up the other columns.
    cell = cells.start
    for column in range(screen.codebook.shape[1]):
        if cell < cells.stop and X.indices[cell] == column:
            cell += 1
        else:
            stored += _term(screen.codebook[unit, column], screen.metric)
    return stored


@inner
def _fill_keys(X: CsrRows, row: int, screen: SparseScreen, error: float, keys: np.ndarray) -> None:
    like = zeros(keys, 1, 4)
    for unit in range(0, len(keys), _STRIP):
        sums = load(like, screen.scaled_sizes, unit) * (1 - error)
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            weights = load(like, screen.by_column, X.indices[cell] * len(keys) + unit)
            value = X.data[cell] * screen.gain
            if screen.metric == MANHATTAN:
                sums += absolute(weights - value) - absolute(weights)
            else:
                sums += weights * (-2 * value)
        store(sums, keys, unit)


@inner
def _search_row(
    X: CsrRows, row: int, screen: SparseScreen, keys: np.ndarray, winners: np.ndarray, distances: np.ndarray
) -> None:
    size = 0.0
    like = zeros(keys, 1, 4)
    for cell in range(X.indptr[row], X.indptr[row + 1]):
        size += _term(X.data[cell] * screen.gain, screen.metric)
    forget(winners, distances, row)
    if size > 1e30:  # Its keys would overflow.
        for unit in range(len(screen.codebook)):
            offer(winners, distances, row, unit, _raw_distance(X, row, unit, screen))
        return
    error = ROUNDING * (3 * (X.indptr[row + 1] - X.indptr[row]) + 16)
    _fill_keys(X, row, screen, error, keys)
    origin = error * size + TINY - (0 if screen.metric == MANHATTAN else size)
    for _ in range(len(screen.codebook)):
        least = like + np.inf
        for unit in range(0, len(keys), width(like)):
            least = minimum(least, load(like, keys, unit))
        key = smallest(least)
        unit = 0
        if key > distances[row, -1] * _term(screen.gain, screen.metric) + origin:
            return
        while not mask_bits(load(like, keys, unit) == key):
            unit += width(like)
        unit += lowest_bit(mask_bits(load(like, keys, unit) == key))
        offer(winners, distances, row, unit, _raw_distance(X, row, unit, screen))
        keys[unit] = np.inf


@kernel
def search_sparse_rows(
    queue: np.ndarray, X: CsrRows, screen: SparseScreen, winners: np.ndarray, distances: np.ndarray
) -> None:
    """Fill `winners` and raw `distances`, a column for each rank. The rows must be finite."""
    keys = aligned_zeros(len(screen.scaled_sizes), np.float32)
    for start, stop in claims(queue):
        for row in range(start, stop):
            _search_row(X, row, screen, keys, winners, distances)
