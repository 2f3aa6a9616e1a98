"""The table of losses.

A new one needs a row here, its derivative in `kernels/mlp/losses.py`, and its description and any argument in
`regressor.py`. Everything else reads the table.
"""

import math
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from ..data.arguments import check_real
from ..data.target_encoders import ClassEncoder, TargetEncoder, TargetScaling
from ..kernels.mlp import losses as kernels

_MIN_PROBABILITY = 1e-7
_NO_PARAMETER = math.inf  # Huber's loss with this threshold is the squared error, so one kernel serves both.


class _Argument(NamedTuple):
    """The estimator's argument that gives a loss its parameter, and the open range of its values."""

    name: str
    low: float
    high: float


class LossKind(NamedTuple):
    kernel: int
    output: str  # The activation of the output layer.
    # Each row's loss from the outputs, the targets and the parameter. Searches, pruning and growing judge by it.
    of_rows: Callable[[np.ndarray, np.ndarray, float], np.ndarray]
    # The distribution that `of_rows` assumes. Without one there are no information criteria.
    likelihood: Literal["categorical", "normal", "poisson"] | None
    target_scaling: TargetScaling = "none"  # Every regression has one, and no classification does.
    argument: _Argument | None = None
    allows_negative: bool = True


def log_loss(probabilities_of_truth: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities_of_truth, _MIN_PROBABILITY)).sum(axis=1)


def _cross_entropy(probabilities: np.ndarray, classes: np.ndarray, _: float) -> np.ndarray:
    return log_loss(np.take_along_axis(probabilities, classes.astype(np.intp), axis=1))


def _binary_cross_entropy(probabilities: np.ndarray, targets: np.ndarray, _: float) -> np.ndarray:
    return log_loss(np.where(targets > 0.5, probabilities, 1 - probabilities))


def _squared_error(outputs: np.ndarray, targets: np.ndarray, _: float) -> np.ndarray:
    return np.square(outputs - targets).sum(axis=1)


def _half_poisson_deviance(outputs: np.ndarray, targets: np.ndarray, _: float) -> np.ndarray:
    return (xlogy(targets, targets / np.maximum(outputs, 1e-300)) - targets + outputs).sum(axis=1)


# Saved models hold these names.
LOSSES = {
    "cross_entropy": LossKind(kernels.CROSS_ENTROPY, "softmax", _cross_entropy, "categorical"),
    "binary_cross_entropy": LossKind(kernels.BINARY_CROSS_ENTROPY, "logistic", _binary_cross_entropy, "categorical"),
    "squared_error": LossKind(kernels.HUBER, "identity", _squared_error, "normal", "standard"),
    "poisson": LossKind(kernels.POISSON, "exp", _half_poisson_deviance, "poisson", "mean", allows_negative=False),
    # Judged by the squared error, so that a search can compare thresholds with each other and with that loss.
    "huber": LossKind(
        kernels.HUBER, "identity", _squared_error, "normal", "robust", _Argument("huber_delta", 0, math.inf)
    ),
}
REGRESSION_LOSSES = [name for name, kind in LOSSES.items() if kind.target_scaling != "none"]


class Loss(NamedTuple):
    """A row of the table, with its parameter."""

    name: str
    parameter: float = _NO_PARAMETER

    @property
    def kind(self) -> LossKind:
        return LOSSES[self.name]

    @property
    def for_kernel(self) -> kernels.KernelLoss:
        return kernels.KernelLoss(self.kind.kernel, self.parameter)

    def of_rows(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.kind.of_rows(outputs, targets, self.parameter)

    def check_targets(self, targets: np.ndarray) -> None:
        if not self.kind.allows_negative and targets.min() < 0:
            raise ValueError(f"loss={self.name!r} needs targets that are not negative.")


def classification_loss(encoder: TargetEncoder) -> Loss:
    has_output_per_class = isinstance(encoder, ClassEncoder) and encoder.n_outputs == encoder.n_columns
    return Loss("cross_entropy" if has_output_per_class else "binary_cross_entropy")


def regression_loss(name: str, arguments: Mapping[str, object]) -> Loss:
    """With its parameter from an estimator's arguments. Those of the other losses are checked too."""
    parameters = {}
    for other, kind in LOSSES.items():
        if kind.argument is not None:
            argument, low, high = kind.argument
            parameters[other] = check_real(argument, arguments[argument], low, high, "()")
    return Loss(name, parameters.get(name, _NO_PARAMETER))
