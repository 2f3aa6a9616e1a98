"""What must hold of the values in a file, before a kernel trusts them. Each check raises a `ValueError`."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import DTypeLike

from ..kernels.arrays import LARGEST_VALUE, largest_magnitude

LARGEST_FLOAT = float(np.finfo(np.float64).max)
MAX_COUNTER = 2**62


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the rest")


def check_type(what: str, value: object, kind: type) -> None:
    require(type(value) is kind, what)


def check_model(what: str, value: object, *names: str) -> None:
    """A model inside another, which has had its own checks."""
    require(type(value).__name__ in names and type(value).__module__ == "fastnn", what)


def check_counts(what: str, *values: object, low: int = 1, high: int = 2**40) -> None:
    for value in values:
        require(isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high, what)


def check_array(
    what: str, value: np.ndarray, shape: Sequence[int | None], *dtypes: DTypeLike, largest: float | None = LARGEST_VALUE
) -> None:
    """An array of this shape, in which None stands for any length; by default of float64. `largest` excludes NaN."""
    require(type(value) is np.ndarray and value.dtype in (dtypes or (np.float64,)) and value.ndim == len(shape), what)
    require(all(wanted is None or wanted == size for wanted, size in zip(shape, value.shape, strict=True)), what)
    if largest is not None and value.dtype.kind == "f":
        require(largest_magnitude(value) <= largest, what)


def check_indices(what: str, value: np.ndarray, shape: Sequence[int | None], stop: float | list[int]) -> None:
    """An array of indices from 0 up to `stop`."""
    check_array(what, value, shape, np.intp)
    require(((value >= 0) & (value < stop)).all(), what)
