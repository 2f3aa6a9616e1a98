"""A screen's long products in 16-bit integers, which x86 multiplies two to a lane.

Each row of features and each unit's factors are scaled to one length and rounded. Rounding then moves every product
by less than the same `margin`, and none can overflow.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros
from ..jit import inlined, kernel
from ..simd import Vectors, convert, floor, load, sqrt, store, where, width, zero_row
from ..simd.processor import IS_X86

_LENGTH = 32_000
_LARGEST_INT16 = 32_767
# Below these, rounding the rows and the table costs more than it saves.
MIN_DEPTH = 24
MIN_UNITS = 128
MIN_ROWS = 1000


class Int16Factors(NamedTuple):
    pairs: np.ndarray  # (group, pair of features, unit); empty if the products are taken in float32.
    steps: np.ndarray  # What 1 stands for in each unit's factors.
    margin: int
    slack: np.ndarray  # How far a key of each group can be too low, for each unit of a row's step.


@inlined
def to_int16(like: Vectors, features: np.ndarray, start: int, depth: int, pairs: np.ndarray, at: int) -> Vectors:
    """Round `depth` rows of features, each as wide as `like`, and return each lane's step. NaN lanes become 0."""
    squares = like + 1e-30
    for k in range(depth):
        value = load(like, features, start + k * width(like))
        squares += value * value
    gain = _LENGTH / sqrt(squares)
    for k in range(0, depth, 2):
        first = load(like, features, start + k * width(like))
        second = load(like, features, start + (k + 1) * width(like)) if k + 1 < depth else like
        low = convert(floor(where(squares < np.inf, first * gain + 0.5, 0)), pairs)
        high = convert(floor(where(squares < np.inf, second * gain + 0.5, 0)), pairs)
        store((low & 0xFFFF) + high * 0x10000, pairs, at + (k >> 1) * width(like))
    return 1 / gain


@kernel
def _round_groups(factors: np.ndarray, depth: int, pairs: np.ndarray, steps: np.ndarray) -> None:
    like = zero_row(factors, 16)
    for group in range(len(factors)):
        step = to_int16(like, factors, group * factors[0].size, depth, pairs, group * pairs[0].size)
        store(step, steps, group * width(like))


def int16_factors(factors: np.ndarray, depth: int, n_rows: int) -> Int16Factors:
    """`factors` is a screen's table, in groups of 16 units."""
    n_groups, _, group = factors.shape
    if not (IS_X86 and depth >= MIN_DEPTH and n_groups * group >= MIN_UNITS and n_rows >= MIN_ROWS):
        return Int16Factors(
            np.empty((0, 0, group), np.int32), np.empty((0, group), np.float32), 0, np.empty(0, np.float32)
        )
    pairs = aligned_zeros(n_groups * -(-depth // 2) * group, np.int32).reshape(n_groups, -1, group)
    steps = np.empty((n_groups, group), np.float32)
    _round_groups(factors, depth, pairs, steps)
    # Each side is off by at most sqrt(depth) / 2 in length. The rest covers float32's rounding of the scaling.
    margin = math.ceil(1.01 * _LARGEST_INT16 * math.sqrt(depth)) + depth + 1000
    return Int16Factors(pairs, steps, margin, 2 * margin * steps.max(axis=1))
