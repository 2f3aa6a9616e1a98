"""Exact distances in float64. A quad shares the columns of a row, and each member gets the result."""

import math
from typing import NamedTuple

from numba import float64, uint32

from ..arrays import LARGEST_VALUE
from . import quads
from .launch import DeviceArray, inlined, kernel

# What `inspect_rows` can find.
HAS_MISSING, IS_TOO_LARGE = range(2)


class DeviceSpace(NamedTuple):
    """Rows and units are multiplied by a factor for each column, and under the cosine metric brought to length 1."""

    factors: DeviceArray
    is_cosine: bool


@inlined
def scaled_cell(X: DeviceArray, row: int, column: int, space: DeviceSpace) -> float:
    # Unsigned indices spare the test for negative ones.
    return float64(X[uint32(row), uint32(column)]) * space.factors[uint32(column)]


@inlined
def normalizer(points: DeviceArray, point: int, X: DeviceArray, row: int, space: DeviceSpace) -> float:
    """What the metric multiplies a scaled row or unit by, over the observed columns of a row. It is 0 for zeros."""
    if not space.is_cosine:
        return 1.0
    squares = 0.0
    for column in range(quads.member(), X.shape[1], quads.SIZE):
        if not math.isnan(scaled_cell(X, row, column, space)):
            squares += scaled_cell(points, point, column, space) ** 2
    squares = quads.total(squares)
    return 1 / math.sqrt(squares) if squares > 0 else 0.0


@inlined
def count_observed(X: DeviceArray, row: int) -> int:
    count = 0
    for column in range(quads.member(), X.shape[1], quads.SIZE):
        count += not math.isnan(float64(X[uint32(row), uint32(column)]))
    return quads.total(count)


@inlined
def squared_distance(
    X: DeviceArray, row: int, row_normalizer: float, codebook: DeviceArray, unit: int, space: DeviceSpace
) -> float:
    """Over the observed columns. Under the cosine metric it is 2 - 2 cos."""
    unit_normalizer = normalizer(codebook, unit, X, row, space)
    if unit_normalizer == 0:
        return 2.0  # A unit of zeros counts as at right angles to every row.
    squares = 0.0
    for column in range(quads.member(), X.shape[1], quads.SIZE):
        x = scaled_cell(X, row, column, space) * row_normalizer
        difference = x - scaled_cell(codebook, unit, column, space) * unit_normalizer
        squares += 0.0 if math.isnan(x) else difference * difference
    return quads.total(squares)


@kernel
def inspect_rows(X: DeviceArray, space: DeviceSpace, flags: DeviceArray) -> None:
    """Set the flags that hold for any cell."""
    for row in range(quads.index(), X.shape[0], quads.count()):
        for column in range(quads.member(), X.shape[1], quads.SIZE):
            x = float64(X[uint32(row), uint32(column)])
            if math.isnan(x):
                flags[HAS_MISSING] = 1
            elif max(abs(x), abs(scaled_cell(X, row, column, space))) > LARGEST_VALUE:
                flags[IS_TOO_LARGE] = 1
