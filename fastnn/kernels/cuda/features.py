"""The first step of the search: each row and unit as a length, and a direction in float16.

A row's features f and a unit's g are centred and scaled so that the *key*, bias - 2 f.g, ranks the units as the
distance does. Usually they are the coordinates, and the bias is |g|^2. Where cells may be missing, f has zeros for
them, and goes on with a 1 for each observed cell; g goes on with -g^2 / 2 for each column, and the bias is 0.
"""

import math
from typing import NamedTuple

from numba import float32, uint32

from . import quads
from .instructions import store_fragment
from .launch import DeviceArray, inlined, kernel
from .space import DeviceSpace, normalizer, scaled_cell

STEP = 16  # The features in one product of the tensor cores.
PANEL = 64  # Fragments are stored step by step for this many rows or units, so that a warp's loads are contiguous.
STEP_STRIDE = PANEL * quads.SIZE
# Directions have this length, which keeps their tails clear of float16's underflow.
DIRECTION_LENGTH = 2.0**12
# Keys of longer features could overflow float32.
MAX_LENGTH = 1e18


class Frame(NamedTuple):
    """How points of the space become features."""

    centre: DeviceArray
    gain: float
    marks_missing: bool
    n_steps: int


@inlined
def first_fragment(point: int, n_steps: int) -> int:
    """The index of this thread's fragment in the first step of a row or unit."""
    return point // PANEL * n_steps * STEP_STRIDE + point % PANEL * quads.SIZE + quads.member()


@inlined
def _feature(
    points: DeviceArray, point: int, k: int, multiplier: float, space: DeviceSpace, frame: Frame, is_unit: bool
) -> float:
    n_columns = points.shape[1]
    if k >= (2 * n_columns if frame.marks_missing else n_columns):
        return 0.0
    column = k if k < n_columns else k - n_columns
    coordinate = (scaled_cell(points, point, column, space) * multiplier - frame.centre[uint32(column)]) * frame.gain
    if frame.marks_missing and math.isnan(coordinate):
        return 0.0
    if k < n_columns:
        return coordinate
    return -0.5 * coordinate * coordinate if is_unit else 1.0


@inlined
def _encode(
    points: DeviceArray, point: int, space: DeviceSpace, frame: Frame, is_unit: bool, fragments: DeviceArray
) -> float:
    """Store the direction of a point's features, and return their length: NaN for a point that cannot be screened."""
    multiplier = normalizer(points, point, points, point, space)
    squares = 0.0
    for step in range(frame.n_steps):
        for offset in range(0, STEP, quads.SIZE):
            k = step * STEP + offset + quads.member()
            squares += _feature(points, point, k, multiplier, space, frame, is_unit) ** 2
    length = math.sqrt(quads.total(squares))
    has_no_distance = multiplier == 0 or (frame.marks_missing and length == 0)
    is_screened = length < MAX_LENGTH and (is_unit or not has_no_distance)
    stretch = DIRECTION_LENGTH / length if length > 0 else 0.0
    for step in range(frame.n_steps):
        k = step * STEP + quads.member()
        direction = (float32(0), float32(0), float32(0), float32(0))
        if is_screened:
            direction = (
                float32(stretch * _feature(points, point, k, multiplier, space, frame, is_unit)),
                float32(stretch * _feature(points, point, k + 4, multiplier, space, frame, is_unit)),
                float32(stretch * _feature(points, point, k + 8, multiplier, space, frame, is_unit)),
                float32(stretch * _feature(points, point, k + 12, multiplier, space, frame, is_unit)),
            )
        store_fragment(fragments, first_fragment(point, frame.n_steps) + step * STEP_STRIDE, direction)
    return length if is_screened else math.nan


@kernel
def encode_rows(X: DeviceArray, space: DeviceSpace, frame: Frame, fragments: DeviceArray, lengths: DeviceArray) -> None:
    for row in range(quads.index(), X.shape[0], quads.count()):
        lengths[row] = _encode(X, row, space, frame, False, fragments)


@kernel
def encode_units(
    codebook: DeviceArray, space: DeviceSpace, frame: Frame, error: float, fragments: DeviceArray, terms: DeviceArray
) -> None:
    """Also write each unit's two `terms`: its key is the first, less the second times a row's length and product.

    The bias is lowered by its share of the rounding `error`. Units that pad the table can never win, and those that
    cannot be screened are never ruled out.
    """
    for unit in range(quads.index(), terms.shape[0], quads.count()):
        bias, slope = math.inf, 0.0
        if unit < codebook.shape[0]:
            length = _encode(codebook, unit, space, frame, True, fragments)
            bias = 0.0 if frame.marks_missing else length * length
            slope = 2 * length / DIRECTION_LENGTH**2
            if normalizer(codebook, unit, codebook, unit, space) == 0:
                bias += frame.gain * frame.gain  # A unit of zeros is at length 1, in a direction of its own.
            if math.isnan(length):
                bias, slope = -math.inf, 0.0
        terms[unit, 0] = bias * (1 - error)
        terms[unit, 1] = slope
