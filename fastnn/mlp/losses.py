"""The table of losses. A new one needs a row here, and its derivative in `kernels/mlp/losses.py`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..data.target_encoders import ClassEncoder, TargetEncoder, TargetScaling
from ..kernels.mlp import losses as kernels

_MIN_PROBABILITY = 1e-7


class Loss(NamedTuple):
    kernel: int
    output: str  # The activation of the output layer.
    # Each row's loss from the outputs and the targets, by which searches, pruning and growing judge a network.
    of_rows: Callable[[np.ndarray, np.ndarray], np.ndarray]
    target_scaling: TargetScaling = "none"  # Every regression has one, and no classification does.
    argument: str | None = None  # The estimator's argument that the kernel takes as its parameter.
    allows_negative: bool = True


def _cross_entropy(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return log_loss(np.take_along_axis(probabilities, classes.astype(np.intp), axis=1))


def _binary_cross_entropy(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return log_loss(np.where(targets > 0.5, probabilities, 1 - probabilities))


def log_loss(probabilities_of_truth: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities_of_truth, _MIN_PROBABILITY)).sum(axis=1)


def _squared_error(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.square(outputs - targets).sum(axis=1)


def _half_poisson_deviance(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (xlogy(targets, targets / np.maximum(outputs, 1e-300)) - targets + outputs).sum(axis=1)


# Saved models hold these names.
LOSSES = {
    "cross_entropy": Loss(kernels.CROSS_ENTROPY, "softmax", _cross_entropy),
    "binary_cross_entropy": Loss(kernels.BINARY_CROSS_ENTROPY, "logistic", _binary_cross_entropy),
    "squared_error": Loss(kernels.HUBER, "identity", _squared_error, "standard"),
    "poisson": Loss(kernels.POISSON, "exp", _half_poisson_deviance, "mean", allows_negative=False),
    "huber": Loss(kernels.HUBER, "identity", _squared_error, "robust", argument="huber_delta"),
}
REGRESSION_LOSSES = [name for name, loss in LOSSES.items() if loss.target_scaling != "none"]
NO_PARAMETER = math.inf  # Huber's loss with this threshold is the squared error.


def classification_loss(encoder: TargetEncoder) -> str:
    has_output_per_class = isinstance(encoder, ClassEncoder) and encoder.n_outputs == encoder.n_columns
    return "cross_entropy" if has_output_per_class else "binary_cross_entropy"


def check_targets(loss: str, targets: np.ndarray) -> None:
    if not LOSSES[loss].allows_negative and targets.min() < 0:
        raise ValueError(f"loss={loss!r} needs targets that are not negative.")
