"""The table of distances, exact distances in float64, and the plain search that measures every unit.

Kernels compare *raw* distances: sums of a term for each of a row's observed columns. A new distance needs a code, a row
in `DISTANCES` and its term in `_column_terms`. Without a *screen*, the fast lower bounds of `screen.py`, it works on
the CPU, and every unit is measured. `nearest.py` scales the sum of a row with missing cells up to all its columns.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..atomics import claims
from ..jit import inlined, kernel
from ..simd import Vectors, absolute, convert, load, load_part, maximum, total, width, zeros

# Saved maps hold these codes.
EUCLIDEAN, MANHATTAN, COSINE = range(3)

NO_UNIT = -1


class Distance(NamedTuple):
    name: str
    from_raw: Callable[[np.ndarray], np.ndarray]  # It may work in place.
    of_differences: Callable[[np.ndarray], np.ndarray]  # The same distance in NumPy, for each row of differences.
    screened_as: int | None = None  # The distance whose screen bounds its raw distances.
    normalizes: bool = False  # Whether rows and units are first brought to length 1.


def _lengths(differences: np.ndarray) -> np.ndarray:
    return np.linalg.norm(differences, axis=1)


DISTANCES = {
    EUCLIDEAN: Distance("euclidean", lambda raw: np.sqrt(raw, out=raw), _lengths, screened_as=EUCLIDEAN),
    MANHATTAN: Distance("manhattan", lambda raw: raw, lambda d: np.linalg.norm(d, 1, axis=1), screened_as=MANHATTAN),
    # Between normalised rows, 1 - cos is half the squared Euclidean distance.
    COSINE: Distance("cosine", lambda raw: raw / 2, lambda d: _lengths(d) ** 2 / 2, EUCLIDEAN, normalizes=True),
}
METRICS = {distance.name: code for code, distance in DISTANCES.items()}
_N_DISTANCES = len(DISTANCES)


def distance_for(metric: int) -> Distance:
    if metric not in DISTANCES:
        raise ValueError(f"The metric {metric!r} is unknown. Its code must be one of {METRICS}.")
    return DISTANCES[metric]


def screen_for(metric: int) -> int:
    """The distance whose screen serves this one."""
    distance = distance_for(metric)
    if distance.screened_as is None:
        raise ValueError(f"The {distance.name} metric has no screen.")
    return distance.screened_as


@inlined
def _column_terms(differences: Vectors, metric: int) -> Vectors:
    if metric == MANHATTAN:
        return absolute(differences)
    if metric == EUCLIDEAN or metric == COSINE:  # noqa: SIM109  # Numba would loop over a tuple.
        return differences * differences
    return differences + np.inf


@inlined
def add_observed_terms(sums: Vectors, differences: Vectors, metric: int) -> Vectors:
    return sums + _column_terms(differences, metric)


@inlined
def _add_terms(sums: Vectors, x: Vectors, w: Vectors, metric: int) -> Vectors:
    return sums + maximum(_column_terms(convert(x, sums) - w, metric), 0)  # 0 for NaN.


@inlined
def raw_distance(X: np.ndarray, row: int, codebook: np.ndarray, unit: int, n_columns: int, metric: int) -> float:
    many = zeros(codebook, 1, 4)  # Four vectors of sums for the bulk of a row, and one for the rest.
    one = zeros(codebook, 1, 1)
    x = row * n_columns
    w = unit * n_columns
    bulk = n_columns - n_columns % width(many)
    if bulk:
        for k in range(0, bulk, width(many)):
            many = _add_terms(many, load(many, X, x + k), load(many, codebook, w + k), metric)
    for k in range(bulk, n_columns, width(one)):
        left = n_columns - k
        one = _add_terms(one, load_part(one, X, x + k, left), load_part(one, codebook, w + k, left), metric)
    return total(one) + total(many) if bulk else total(one)


@inlined
def forget(winners: np.ndarray, distances: np.ndarray, row: int) -> None:
    for rank in range(winners.shape[1]):
        winners[row, rank] = NO_UNIT
        distances[row, rank] = np.inf


@inlined
def offer(winners: np.ndarray, distances: np.ndarray, row: int, unit: int, distance: float) -> None:
    """Put a unit among a row's best if it belongs there. Ties go to the lowest unit."""
    for rank in range(winners.shape[1]):
        held = winners[row, rank]
        held_distance = distances[row, rank]
        if distance < held_distance or (distance == held_distance and unit < held):
            winners[row, rank] = unit
            distances[row, rank] = distance
            unit = held
            distance = held_distance


@inlined
def _scan_row(
    X: np.ndarray, row: int, codebook: np.ndarray, metric: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    n_units, n_columns = codebook.shape
    forget(winners, distances, row)
    last_distance = np.inf
    for unit in range(n_units):
        distance = raw_distance(X, row, codebook, unit, n_columns, metric)
        if distance < last_distance:
            offer(winners, distances, row, unit, distance)
            last_distance = distances[row, -1]


@kernel
def scan_units(
    queue: np.ndarray, X: np.ndarray, codebook: np.ndarray, metric: int, winners: np.ndarray, distances: np.ndarray
) -> None:
    """Fill `winners` and raw `distances`, a column for each rank, by measuring every unit."""
    if not 0 <= metric < _N_DISTANCES:
        raise ValueError("The metric is unknown.")
    for start, stop in claims(queue):
        for row in range(start, stop):
            _scan_row(X, row, codebook, metric, winners, distances)
