"""Exact distances in float64, and the plain search that measures every unit.

Kernels compare *raw* distances, taken over a row's observed columns: the sum of squares, the sum of absolute values,
or 2 - 2 cos. Under the cosine metric, rows and units come normalised.
"""

import numpy as np

from ..atomics import claims
from ..jit import inlined, kernel
from ..simd import Vectors, absolute, convert, load, load_part, maximum, total, width, zeros

EUCLIDEAN, MANHATTAN, COSINE = range(3)
METRICS = {"euclidean": EUCLIDEAN, "manhattan": MANHATTAN, "cosine": COSINE}

NO_UNIT = -1


@inlined
def _add_terms(sums: Vectors, x: Vectors, w: Vectors, metric: int) -> Vectors:
    difference = convert(x, sums) - w
    return sums + maximum(absolute(difference) if metric == MANHATTAN else difference * difference, 0)  # 0 for NaN.


@inlined
def raw_distance(X: np.ndarray, row: int, codebook: np.ndarray, unit: int, n_columns: int, metric: int) -> float:
    """The sum of squared, or under `MANHATTAN` absolute, differences over the observed columns."""
    many, one = zeros(codebook, 1, 4), zeros(codebook, 1, 1)
    x, w, bulk = row * n_columns, unit * n_columns, n_columns - n_columns % width(many)
    if bulk:
        for k in range(0, bulk, width(many)):
            many = _add_terms(many, load(many, X, x + k), load(many, codebook, w + k), metric)
    for k in range(bulk, n_columns, width(one)):
        left = n_columns - k
        one = _add_terms(one, load_part(one, X, x + k, left), load_part(one, codebook, w + k, left), metric)
    return total(one) + total(many) if bulk else total(one)


@inlined
def forget(winners: np.ndarray, distances: np.ndarray, row: int) -> None:
    for place in range(winners.shape[1]):
        winners[row, place], distances[row, place] = NO_UNIT, np.inf


@inlined
def offer(winners: np.ndarray, distances: np.ndarray, row: int, unit: int, distance: float) -> None:
    """Put a unit among a row's best if it belongs there. Ties go to the lowest unit."""
    for place in range(winners.shape[1]):
        held, held_distance = winners[row, place], distances[row, place]
        if distance < held_distance or (distance == held_distance and unit < held):
            winners[row, place], distances[row, place] = unit, distance
            unit, distance = held, held_distance


@inlined
def _scan_row(
    X: np.ndarray, row: int, codebook: np.ndarray, metric: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    n_units, n_columns = codebook.shape
    forget(winners, distances, row)
    last_place = np.inf
    for unit in range(n_units):
        distance = raw_distance(X, row, codebook, unit, n_columns, metric)
        if distance < last_place:
            offer(winners, distances, row, unit, distance)
            last_place = distances[row, -1]


@kernel
def scan_units(
    queue: np.ndarray, X: np.ndarray, codebook: np.ndarray, metric: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    """Fill `winners` and raw `distances`, a column for each place, by measuring every unit."""
    for start, stop in claims(queue):
        for row in range(start, stop):
            _scan_row(X, row, codebook, metric, winners, distances)
