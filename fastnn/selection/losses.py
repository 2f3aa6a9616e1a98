"""Losses row by row, for the standard errors and criteria that choices rest on."""

import math

import numpy as np
from scipy.special import xlogy

_LEAST_PROBABILITY = 1e-7


def row_losses(outputs: np.ndarray, targets: np.ndarray, output: str) -> np.ndarray:
    """Cross-entropy, half the Poisson deviance or squared error. Targets are as the training kernel takes them."""
    if output == "identity":
        return np.square(outputs - targets).sum(axis=1)
    if output == "exp":
        return (xlogy(targets, targets / np.maximum(outputs, 1e-300)) - targets + outputs).sum(axis=1)
    if output == "softmax":
        right = np.take_along_axis(outputs, targets.astype(np.intp), axis=1)
    else:
        right = np.where(targets > 0.5, outputs, 1 - outputs)
    return -np.log(np.maximum(right, _LEAST_PROBABILITY)).sum(axis=1)


def mean_and_error(values: np.ndarray, weights: np.ndarray | None = None) -> tuple[float, float]:
    """The mean and its standard error."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float((shares * values).sum())
    return mean, math.sqrt(np.square(shares * (values - mean)).sum() * len(values) / max(1, len(values) - 1))


def information_criterion(criterion: str, deviance: float, n_parameters: int, n_rows: float) -> float:
    return deviance + n_parameters * (2 if criterion == "aic" else math.log(n_rows))


def gaussian_deviance(mean_square: float, n_values: float) -> float:
    """Minus twice the log-likelihood of normal errors."""
    return n_values * (math.log(2 * math.pi * max(mean_square, 1e-300)) + 1)
