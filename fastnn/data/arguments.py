"""Checks of an estimator's arguments, with errors that name the argument."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..kernels.threads import thread_count


def check_choice(name: str, value: Any, choices: Iterable) -> Any:
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_integer(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return int(value)


def check_real(name: str, value: Any, low: float = 0, high: float = math.inf, ends: str = "[)") -> float:
    """`ends` says, as in interval notation, whether `low` and `high` themselves are allowed."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]")):
        raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}; got {value!r}.")
    return number


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def check_threads(n_threads: Any) -> int:
    return thread_count(None if n_threads is None else check_integer("n_threads", n_threads, 1))


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    check_some_weight(check_weight_values(weights, n_rows))
    return weights


def check_weight_values(weights: np.ndarray, n_rows: int) -> np.ndarray:
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have one number for each of {n_rows} rows; got shape {weights.shape}.")
    if not (weights.min() >= 0 and weights.max() < np.inf):
        raise ValueError("sample_weight must be finite and not negative.")
    return weights


def check_some_weight(weights: Any) -> None:
    if not np.any(weights):
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero.")
