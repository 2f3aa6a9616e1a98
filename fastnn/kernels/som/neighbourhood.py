"""How strongly each unit follows a winner."""

import numpy as np
from numba.extending import register_jitable
from numpy.typing import DTypeLike

from ..arrays import aligned_zeros, round_up
from ..jit import inlined
from ..simd import Vectors, absolute, convert, exp, lane_numbers, load, minimum, store, where, width, zeros
from .grid import MAX_LANES, Lines

GAUSSIAN, CUT_GAUSSIAN, BUBBLE = range(3)
NEIGHBOURHOODS = {"gaussian": GAUSSIAN, "cut_gaussian": CUT_GAUSSIAN, "bubble": BUBBLE}

# Factors below e to this are zero, which keeps their products clear of the denormals: in float64, and in float32.
MIN_EXPONENT = -230.0
_MIN_FLOAT32_EXPONENT = -30.0


@register_jitable
def neighbourhood_scratch(lines: Lines, dtype: DTypeLike) -> np.ndarray:
    return aligned_zeros(2 * lines.positions.shape[1] + 4 * round_up(lines.length, MAX_LANES), dtype)


@inlined
def _squared_gap(difference: Vectors, period: float) -> Vectors:
    gap = minimum(absolute(difference), period - absolute(difference))
    return gap * gap


@inlined
def _store_factor(squared_gap: Vectors, decay: float, scratch: np.ndarray, at: int) -> None:
    store(squared_gap, scratch, at)
    exponent = convert(squared_gap * decay, scratch)
    least = MIN_EXPONENT if scratch.itemsize == 8 else _MIN_FLOAT32_EXPONENT
    store(where(exponent < least, 0, exp(exponent)), scratch, len(scratch) // 2 + at)


@inlined
def neighbourhood(
    lines: Lines, winner: int, kind: int, sigma: float, peak: float, scratch: np.ndarray, out: np.ndarray, at: int
) -> tuple[int, int]:
    """Write `peak` times h for every unit into `out` from `at` on; a vector more may be overwritten.

    Returns the range of units outside which h is zero. A Gaussian is the product of a factor across the lines and
    one along them, so few exponentials are needed.
    """
    like = zeros(out, 1, 1)
    length = lines.length
    zero = convert(like, np.float64)
    lanes = width(like)
    own_line = winner // length
    decay = 0.0 if kind == BUBBLE else -0.5 / max(sigma * sigma, 1e-200)
    reach = np.inf if kind == GAUSSIAN else sigma * sigma * (1 + (1e-9 if out.itemsize == 8 else 1e-6))
    n_across = lines.positions.shape[1]
    n_along = round_up(length, MAX_LANES)
    factors = len(scratch) // 2

    for line in range(0, n_across, lanes):
        squared = zero
        for axis in range(len(lines.positions)):
            difference = load(zero, lines.positions, axis * n_across + line) - lines.positions[axis, own_line]
            squared += _squared_gap(difference, lines.periods[axis])
        _store_factor(squared, decay, scratch, line)
    odd = 1 if lines.odd_shift else 0
    for parity in range(odd + 1):
        origin = winner - own_line * length + lines.odd_shift * ((own_line & 1) - parity)
        for index in range(0, length, lanes):
            squared = _squared_gap(lane_numbers(zero) + (index - origin), lines.periods[-1])
            _store_factor(squared, decay, scratch, n_across + parity * n_along + index)

    first_line = own_line
    last_line = own_line
    for line in range(lines.n_lines):
        along = n_across + (line & odd) * n_along
        factor = peak * scratch[factors + line]
        spare = reach - scratch[line]
        for index in range(0, length, lanes):
            strength = factor * load(like, scratch, factors + along + index)
            store(where(load(like, scratch, along + index) <= spare, strength, 0), out, at + line * length + index)
        if spare >= 0 and factor > 0:
            first_line = min(first_line, line)
            last_line = line
    return first_line * length, (last_line + 1) * length
