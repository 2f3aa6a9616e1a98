"""The first step of the search: the features of rows, as `som/screen.py` defines them, and some notes on each."""

import math
from typing import Any

from numba import cuda, float64, uint32

from ..arrays import LARGEST_VALUE
from ..som.screen import LARGEST_SIZE, TINY
from . import teams

# The columns of a row's notes. The size is minus infinity if the screen cannot take the row, which rules no unit out.
# The count of observed cells is 0 if the row has no distance, and -1 if it holds too large a value.
SIZE, SCALE, N_OBSERVED = range(3)
N_DIRECTIONS = 8  # A basis is padded to a multiple.


@cuda.jit(device=True)
def _inverse_length(X: Any, row: int, factors: Any) -> float:
    """Over the observed cells; 0 for a row of zeros."""
    length = 0.0
    for column in range(teams.member(), X.shape[1], teams.SIZE):
        x = float64(X[row, uint32(column)]) * factors[uint32(column)]
        length += x * x if x == x else 0.0
    length = teams.total(length)
    return 1 / math.sqrt(length) if length > 0 else 0.0


@cuda.jit(device=True)
def _project(X: Any, row: int, factors: Any, scale: float, centre: Any, gain: float, basis: Any, out: Any) -> float:
    """Write a row's coordinates, all of `out` but the last, and return their squared length."""
    sums, inside = cuda.local.array(N_DIRECTIONS, float64), 0.0
    for part in range(basis.shape[0]):
        for k in range(N_DIRECTIONS):
            sums[k] = 0.0
        for signed in range(teams.member(), centre.shape[0], teams.SIZE):
            column = uint32(signed)
            x = float64(X[row, column]) if signed < X.shape[1] else 0.0
            value = (x * factors[column] * scale - centre[column]) * gain
            for k in range(N_DIRECTIONS):
                sums[k] += value * basis[uint32(part), k, column]
        for k in range(N_DIRECTIONS):
            coordinate = teams.total(sums[k])
            inside += coordinate * coordinate
            if teams.member() == k % teams.SIZE and part * N_DIRECTIONS + k < out.shape[1] - 1:
                out[row, part * N_DIRECTIONS + k] = coordinate
    return inside


@cuda.jit(max_registers=64)
def describe(
    X: Any,
    factors: Any,
    is_cosine: bool,
    centre: Any,
    gain: float,
    basis: Any,
    rank: int,
    error: float,
    features: Any,
    notes: Any,
) -> None:
    """Write each row's features and notes. `centre` may have a column more than X, in which the rows are zero."""
    n_columns, depth = centre.shape[0], features.shape[1]
    marks_missing = not rank and depth > n_columns
    for signed_row in range(teams.number(), X.shape[0], teams.count()):
        row = uint32(signed_row)
        scale = _inverse_length(X, row, factors) if is_cosine else 1.0
        size = 0.0
        n_observed = 0.0
        is_too_large = False
        for signed in range(teams.member(), n_columns, teams.SIZE):
            column = uint32(signed)
            x = float64(X[row, column]) if signed < X.shape[1] else 0.0
            is_too_large |= max(abs(x), abs(x * factors[column])) > LARGEST_VALUE
            value = (x * factors[column] * scale - centre[column]) * gain if x == x else 0.0
            size, n_observed = size + value * value, n_observed + (x == x and signed < X.shape[1])
            if not rank:
                features[row, column] = value
            if marks_missing:
                features[row, n_columns + signed] = x != x
        size = teams.total(size)
        n_observed = teams.total(n_observed)
        is_too_large = teams.votes(is_too_large) != 0
        if not (size < LARGEST_SIZE and (marks_missing or n_observed == X.shape[1])):
            size = -math.inf
            for k in range(teams.member(), depth, teams.SIZE):
                features[row, k] = 0
        elif rank:
            outside = size - _project(X, row, factors, scale, centre, gain, basis, features)
            if teams.member() == 0:
                features[row, rank] = math.sqrt(max(outside, 0.0) + size * error + TINY)
        if teams.member() == 0:
            notes[row, SIZE], notes[row, SCALE] = size, scale
            notes[row, N_OBSERVED] = -1 if is_too_large else n_observed if scale else 0
