"""Checks of an estimator's arguments, with errors that name the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

from ..kernels.threads import thread_count
from .types import VectorLike

Choice = TypeVar("Choice")


def check_choice(name: str, value: object, choices: Iterable[Choice]) -> Choice:
    for choice in choices:
        if value is choice or (isinstance(value, str) and value == choice):
            return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_integer(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_real(name: str, value: object, low: float = 0, high: float = math.inf, ends: str = "[)") -> float:
    """`ends` says, as in interval notation, whether `low` and `high` themselves are allowed."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    is_allowed_end = (number == low and ends[0] == "[") or (number == high and ends[1] == "]")
    if not (low < number < high or is_allowed_end):
        raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}.")
    return number


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def check_threads(n_threads: int | None) -> int:
    return thread_count(None if n_threads is None else check_integer("n_threads", n_threads, 1))


def check_sample_weight(sample_weight: VectorLike, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_weight_values(weights, n_rows)
    check_some_weight(weights)
    return weights


def check_weight_values(weights: np.ndarray, n_rows: int) -> np.ndarray:
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have one number for each of {n_rows} rows; got shape {weights.shape}.")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError("sample_weight must be finite and not negative.")
    return weights


def check_some_weight(weights: np.ndarray | list[int]) -> None:
    if not np.any(weights):
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero.")
