"""Vector exp, tanh and log, good to a few units in the last place. Numba calls these one number at a time."""

import math

from .lanes import Lanes
from .tiles import lanewise

# ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = -2.1219444005469058e-4


def _float_format(x: Lanes) -> tuple[int, int]:
    """The number of mantissa bits, and the bias of the exponent."""
    return (23, 127) if x.bits == 32 else (52, 1023)


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """A power of two and a small number, such that exp(x) = power * (1 + small)."""
    mantissa, bias = _float_format(x)
    limit = (bias - 1) * math.log(2)
    x = x.like(limit).minimum(x.like(-limit).maximum(x))
    # Adding this rounds to a whole number, and leaves the biased exponent in the lowest bits.
    rounder = 1.5 * 2**mantissa + bias
    rounded = x * (1 / math.log(2)) + rounder
    exponent = rounded - rounder
    rest = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = [1 / math.factorial(k) for k in range(1, 8 if x.bits == 32 else 14)]
    return (rounded.reinterpret() << mantissa).reinterpret(), rest * _polynomial(rest, series)


@lanewise
def exp(x: Lanes) -> Lanes:
    """e to the x. It saturates near the largest float, and is 0 where it would be near the denormals."""
    power, small = _exp_parts(x)
    power = (x < (-80 if x.bits == 32 else -700)).select(x.like(0), power)
    return power * small + power


@lanewise
def tanh(x: Lanes) -> Lanes:
    """The hyperbolic tangent."""
    power, small = _exp_parts(x.like(20).minimum(abs(x)) * -2)
    exp_minus_one = power * small + (power - 1)
    return (exp_minus_one / (exp_minus_one + 2)).call("copysign", x)


@lanewise
def log(x: Lanes) -> Lanes:
    """The natural logarithm of positive, finite, normal numbers."""
    mantissa, bias = _float_format(x)
    root_half = x.like(math.sqrt(0.5)).reinterpret()
    shifted = x.reinterpret() - root_half + (bias << mantissa)
    exponent = ((shifted >> mantissa) - bias).convert(x.element)
    near_one = ((shifted & ((1 << mantissa) - 1)) + root_half).reinterpret()
    ratio = (near_one - 1) / (near_one + 1)
    series = [2 / (2 * k + 1) for k in range(5 if x.bits == 32 else 11)]
    return exponent * _LN2_HIGH + (exponent * _LN2_LOW + ratio * _polynomial(ratio * ratio, series))
