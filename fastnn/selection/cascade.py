"""Cascade-correlation (Fahlman and Lebiere, 1990)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin

from ..data.arguments import check_threads
from ..data.statistics import column_statistics
from ..data.targets import class_vector, numeric_targets
from ..kernels.cascade import cascade_sums
from ..kernels.matmul import matmul
from ..kernels.mlp import Solver, make_scaling
from ..mlp.bursts import outputs_of, train_burst
from ..mlp.lessons import Examples, Targets
from ..mlp.networks import Networks
from .growing import BATCH_SIZE, GrowingNetwork, candidate_units, steps_for
from .losses import row_losses

_RIDGE = 0.05


class Cascade(NamedTuple):
    """`weights` has a row for each input and then each hidden unit, and a column for each unit and then each output."""

    weights: np.ndarray
    biases: np.ndarray
    output: str


def _whitened(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nearly uncorrelated mixtures of the columns, and the matrix that takes weights and a bias back from them."""
    means, to_plain = values.mean(axis=0), np.eye(values.shape[1] + 1)
    covariance = matmul((values - means).T, values - means) / len(values)
    to_plain[:-1, :-1] = mixing = np.linalg.inv(np.linalg.cholesky(covariance + _RIDGE * np.eye(len(means)))).T
    to_plain[-1, :-1] = -means @ mixing
    return matmul(values - means, mixing), to_plain


class _CascadeNetwork(GrowingNetwork):
    def _grow(self, inputs: np.ndarray, targets: Targets, rng: np.random.RandomState) -> Iterator[Cascade]:
        values = inputs
        units = np.zeros((inputs.shape[1] + 1, 0))
        n_threads = check_threads(self.n_threads)
        wanted = targets.values == np.arange(targets.n_outputs) if targets.output == "softmax" else targets.values
        layer, weights = np.zeros((inputs.shape[1] + 1, targets.n_outputs)), targets.weights
        solver = Solver(rate=0.03, beta_2=0.99, alpha=1e-3)
        assert weights is not None
        while True:
            # Units are much alike, and learning from them as they are would be slow.
            white, to_plain = _whitened(values)
            start = np.linalg.solve(to_plain, layer)
            network = Networks.of_layers([start], "identity", targets.output, np.float32, rng.randint(2**31))
            scaling = make_scaling(white.shape[1])
            examples = Examples(white, scaling, targets.values.astype(np.float32), weights, np.arange(len(white)))
            train_burst(network, examples, solver, steps_for(len(white)), BATCH_SIZE)
            layer = to_plain @ network.layers()[0]
            residuals = wanted - outputs_of(network, white, scaling)
            both = np.hstack([units, layer])
            yield Cascade(both[:-1], both[-1], targets.output)
            if abs(residuals).max() < (1e-4 if targets.output == "identity" else 0.4):
                return
            unit = to_plain @ candidate_units(white, residuals, weights, self.n_candidates, rng, n_threads)[0]
            values = np.column_stack([values, np.tanh(np.einsum("ij,j->i", values, unit[:-1]) + unit[-1])])
            units, layer = (np.insert(matrix, -1, 0, axis=0) for matrix in (np.column_stack([units, unit]), layer))

    def _run(self, network: Cascade, inputs: np.ndarray) -> np.ndarray:
        sums = cascade_sums(inputs, network.weights, network.biases, check_threads(self.n_threads))
        return (
            softmax(sums, axis=0)
            if network.output == "softmax"
            else expit(sums)
            if network.output == "logistic"
            else sums
        ).T

    def _losses(self, outputs: np.ndarray, targets: Targets) -> np.ndarray:
        return row_losses(outputs, targets.values, targets.output)

    @property
    def n_parameters_(self) -> int:
        return int(np.count_nonzero(self.network_.weights)) + len(self.network_.biases)


class CascadeClassifier(ClassifierMixin, _CascadeNetwork):
    """Starts as logistic regression, and adds frozen tanh units that each see the inputs and all earlier units.

    Each new unit is the candidate that correlates best with the errors. X may be any table that `MLPClassifier` takes.

    Parameters
    ----------
    max_units : int
    n_candidates : int
        How many starts each new unit is tried from.
    early_stopping : bool
        Above 50 rows, keep the size with the lowest loss on held-out rows. Otherwise grow until all rows are right.
    validation_fraction : float
    random_state, verbose, n_threads

    Attributes
    ----------
    n_units_, n_parameters_ : int
    network_ : Cascade
        Its weights apply to the inputs in `input_names_`.
    loss_curve_ : list
        For each size that was tried; on the held-out rows if there are any.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CascadeClassifier(random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None) -> Targets:
        self.classes_, numbers = class_vector(y, n_rows)
        output = ("logistic", 1) if len(self.classes_) == 2 else ("softmax", len(self.classes_))
        return Targets(numbers[:, None], weights, *output, strata=numbers)

    def predict_proba(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if len(self.classes_) == 2 else outputs

    def predict(self, X: Any) -> np.ndarray:
        numbers = self.predict_proba(X).argmax(axis=1)
        return self.classes_[numbers]


class CascadeRegressor(RegressorMixin, _CascadeNetwork):
    """As `CascadeClassifier`, starting from linear regression, for one or several numeric targets.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 300)[:, None]
    >>> CascadeRegressor(random_state=0).fit(X, np.sin(2 * X[:, 0])).score(X, np.sin(2 * X[:, 0])) > 0.95
    True
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None) -> Targets:
        values = numeric_targets(y, n_rows)
        statistics = column_statistics(values, weights)
        self.target_mean_ = statistics.mean
        self.target_scale_ = np.where(statistics.deviation > 0, statistics.deviation, 1)
        return Targets((values - self.target_mean_) / self.target_scale_, weights, "identity", values.shape[1])

    def predict(self, X: Any) -> np.ndarray:
        predictions = self._outputs(X) * self.target_scale_ + self.target_mean_
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions
