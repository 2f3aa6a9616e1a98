"""The standard errors and information criteria that choices rest on."""

import math

import numpy as np

CRITERIA = ("cv", "aic", "sic")


def mean_and_error(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The mean and its standard error."""
    n_values = len(values)
    weights = np.full(n_values, 1 / n_values) if weights is None else weights / weights.sum()
    mean = float((weights * values).sum())
    return mean, math.sqrt(np.square(weights * (values - mean)).sum() * n_values / max(1, n_values - 1))


def information_criterion(criterion: str, deviance: float, n_parameters: int, n_rows: float) -> float:
    """Akaike's or Schwarz's."""
    return deviance + n_parameters * (2 if criterion == "aic" else math.log(n_rows))


def gaussian_deviance(mean_square: float, n_values: float) -> float:
    """Minus twice the log-likelihood of normal errors."""
    return n_values * (math.log(2 * math.pi * max(mean_square, 1e-300)) + 1)
