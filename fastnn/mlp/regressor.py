"""The perceptron for numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from ..data.arguments import check_choice, check_real
from ..data.fitting import all_or_nothing
from ..data.parts import Part, Parts
from ..data.standardizing import Standard, trimmed_standard
from ..data.statistics import ColumnStatistics, column_statistics, merged
from ..data.targets import numeric_targets
from ..sources.opening import gathered, row_by_row
from .base import BaseMLP, has_stochastic_solver
from .lessons import Examples, Targets


def _target_statistics(some: Part, limits: np.ndarray | None) -> ColumnStatistics:
    return column_statistics(numeric_targets(np.asarray(some.y), some.table.shape[0]), some.weights, limits=limits)


class MLPRegressor(RegressorMixin, BaseMLP):
    """A multilayer perceptron for one or several numeric targets.

    It takes every argument of `sklearn.neural_network.MLPRegressor`, and those that `MLPClassifier` adds but for
    `class_weight`.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "huber"}
    huber_delta : float
        Where Huber's loss turns linear: in deviations of the target, or without `preprocess` in its units.

    Attributes
    ----------
    target_mean_, target_scale_ : arrays of shape (n_outputs,)
        A prediction is the network's output times the scale, plus the mean. Losses are those of the scaled targets.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 500)[:, None]
    >>> MLPRegressor(random_state=0).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.98
    True
    """

    loss: str
    huber_delta: float

    def __init__(
        self,
        loss: str = "squared_error",
        hidden_layer_sizes: Any = "auto",
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | str = "auto",
        power_t: float = 0.5,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        beta_1: float = 0.9,
        beta_2: float | str = "auto",
        epsilon: float = 1e-8,
        n_iter_no_change: float | str = "auto",
        max_fun: int = 15000,
        dropout: float | str = "auto",
        weight_decay: float | str = "auto",
        n_networks: int | str = "auto",
        monitor: str = "loss",
        preprocess: bool = True,
        dtype: Any = "float32",
        n_threads: int | None = None,
        huber_delta: float = 1.0,
    ) -> None:
        self._store_arguments(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        with all_or_nothing(self, afresh=not self.__sklearn_is_fitted__()):
            self._fit(X, y, sample_weight, is_incremental=True)
        return self

    @row_by_row
    def predict(self, X: Any) -> np.ndarray:
        predictions = self._outputs(X, False)
        predictions *= self.target_scale_
        predictions += self.target_mean_
        return predictions[:, 0] if self._n_columns_ == 1 else predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared."""
        return r2_score(gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight))

    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None, stage: str) -> Targets:
        values = numeric_targets(y, n_rows)
        if stage == "first":
            self._learn_scale(partial(column_statistics, values, weights, int))
        targets = self._scaled(values, weights, stage)
        if stage == "stream" and not self._encoder_.is_settled:
            self._scale_targets(self._target_standard_.following(values, weights, self._encoder_.n_rows))
            return self._scaled(values, weights, stage)
        return targets

    def _survey_targets(self, parts: Parts, stage: str) -> Targets:
        def within(limits: np.ndarray | None) -> ColumnStatistics:
            return merged(parts.map(_target_statistics, limits))

        return self._scaled((self._learn_scale(within) if stage == "first" else within(None)).bounds, None, stage)

    def _learn_scale(self, within: Callable[[Any], ColumnStatistics]) -> ColumnStatistics:
        """`within` gives the statistics of the targets between limits, or with None of all."""
        statistics = within(None)
        self._n_columns_ = len(statistics.mean)
        self._scale_targets(trimmed_standard(statistics, within) if self.loss == "huber" else Standard(*statistics[:3]))
        return statistics

    def _scaled(self, values: np.ndarray, weights: np.ndarray | None, stage: str) -> Targets:
        loss = check_choice("loss", self.loss, ("squared_error", "poisson", "huber"))
        huber = check_real("huber_delta", self.huber_delta, 0, math.inf, "()")
        output = "exp" if loss == "poisson" else "identity"
        if loss == "poisson" and values.min() < 0:
            raise ValueError("loss='poisson' needs targets that are not negative.")
        if values.shape[1] != self._n_columns_:
            raise ValueError(f"y has {values.shape[1]} columns, but the model has {self._n_columns_} outputs.")
        if stage in ("warm", "stream") and output != self.out_activation_:
            raise ValueError("Training cannot go on with the loss changed to or from 'poisson'. Fit afresh.")
        scaled = (values - self.target_mean_) / self.target_scale_
        return Targets(scaled, weights, output, values.shape[1], huber=huber if loss == "huber" else math.inf)

    def _scale_targets(self, standard: Standard) -> None:
        self._target_standard_, zeros = standard, np.zeros(self._n_columns_)
        if not self.preprocess:
            self.target_mean_, self.target_scale_ = zeros, zeros + 1
        elif self.loss == "poisson":
            self.target_mean_, self.target_scale_ = zeros, np.where(standard.mean > 0, standard.mean, 1)
        else:
            self.target_mean_, self.target_scale_ = standard.mean, standard.divisor

    def _score_outputs(self, outputs: np.ndarray, examples: Examples) -> float:
        def mean(values: np.ndarray) -> np.ndarray:
            return np.average(values, axis=0, weights=examples.weights)

        # r2_score would cost more than a small epoch.
        errors = mean((outputs - examples.targets) ** 2)
        spread = mean((examples.targets - mean(examples.targets)) ** 2)
        return float(np.mean(1 - errors / np.where(spread > 0, spread, 1)))
