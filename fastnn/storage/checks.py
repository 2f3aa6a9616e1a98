"""What a kind of stored object is, and the checks that its fields go through."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import LARGEST_VALUE


class Kind(NamedTuple):
    """`build` takes what `fields` gave, and raises unless it is sound. `n_bytes` is the memory that it will add."""

    type: type
    fields: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]
    n_bytes: Callable[[dict[str, Any]], int] = lambda fields: 0


def need(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the rest")


def counts(what: str, *values: Any, least: int = 1, most: int = 2**40) -> None:
    need(all(isinstance(v, Integral) and not isinstance(v, bool) and least <= int(v) <= most for v in values), what)


def array(what: str, value: Any, shape: tuple, *dtypes: Any, largest: float | None = LARGEST_VALUE) -> None:
    """An array of this shape, in which None stands for any length; by default of float64. `largest` excludes NaN."""
    need(type(value) is np.ndarray and value.dtype in (dtypes or (np.float64,)) and value.ndim == len(shape), what)
    need(all(wanted is None or wanted == size for wanted, size in zip(shape, value.shape, strict=True)), what)
    if largest is not None and value.dtype.kind == "f":
        need(max(float(value.max(initial=0)), -float(value.min(initial=0))) <= largest, what)


def places(what: str, value: Any, shape: tuple, stop: Any) -> None:
    """An array of indices from 0 up to `stop`."""
    array(what, value, shape, np.intp)
    need(((value >= 0) & (value < stop)).all(), what)


def same(what: str, value: Any, kind: type) -> None:
    need(type(value) is kind, what)
