"""`ForecasterSearch`: choosing a forecaster's lags, size and regressors."""

from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid, TimeSeriesSplit
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from ..data.arguments import check_choice, check_integer
from ..data.fitting import all_or_nothing
from ..forecast.backtest import fit_on_head
from ..forecast.forecaster import MLPForecaster
from ..forecast.series import as_table, read_series
from .chosen import seeded_clone
from .grid import CRITERIA, GridResults
from .losses import gaussian_deviance, information_criterion


def _narrowed(X: Any, candidate: dict) -> Any:
    if (columns := candidate.get("columns")) is None:
        return X
    if X is None or not len(columns):
        return None
    frame = nw.from_native(X := as_table(X), pass_through=True)
    return (
        frame.select(nw.col(*columns)).to_native()
        if isinstance(frame, nw.DataFrame)
        else _safe_indexing(X, columns, axis=1)
    )


class ForecasterSearch(GridResults, MetaEstimatorMixin, BaseEstimator):
    """As `NetworkSearch`, for an `MLPForecaster`: each fit is tested on the values that follow it.

    Parameters
    ----------
    estimator : MLPForecaster
    param_grid : dict or list of dicts
        The extra key "columns" lists sets of regressors, with None for all and [] for none.
    criterion : {"cv", "aic", "sic"}
    cv : int or TimeSeriesSplit
        A number cuts the second half of the series into that many stretches.
    horizon : int
        The loss is the mean absolute error of forecasts up to this many steps ahead.
    random_state, verbose, n_threads

    Examples
    --------
    >>> search = ForecasterSearch(MLPForecaster(1), {"lags": [1, 2]}, random_state=0)
    >>> search.fit(np.sin(np.arange(200)) + np.random.default_rng(0).normal(0, 0.01, 200)).best_params_
    {'lags': 2}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        criterion: str = "cv",
        cv: Any = 5,
        horizon: int = 1,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.criterion = criterion
        self.cv = cv
        self.horizon = horizon
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, y: Any, X: Any = None) -> Self:
        """Search, and fit the choice on the whole series."""
        with all_or_nothing(self):
            base, (series, X) = seeded_clone(self, MLPForecaster, "an MLPForecaster"), read_series(y, X)
            horizon, n_values = check_integer("horizon", self.horizon, 1), len(series.values)
            is_cv = check_choice("criterion", self.criterion, CRITERIA) == "cv"

            def fitted(candidate: dict, count: int, n_threads: int | None) -> Any:
                arguments = {name: value for name, value in candidate.items() if name != "columns"}
                model = clone(base).set_params(**arguments | {"n_threads": n_threads})
                return fit_on_head(model, series, _narrowed(X, candidate), count)

            def evaluate(candidate: dict, split: tuple, n_threads: int) -> tuple[float, int]:
                model = fitted(candidate, split[0], n_threads)
                if is_cv:
                    forecasts = model._rolling(series.values, _narrowed(X, candidate), *split[1:], horizon)
                    return np.nanmean(abs(series.values[slice(*split[1:])] - forecasts)), model.n_parameters_
                squares = np.square(np.asarray(model.residuals_))[~np.isnan(series.values)]
                deviance = gaussian_deviance(squares.mean(), len(squares))
                return information_criterion(
                    self.criterion, deviance, model.n_parameters_, len(squares)
                ), model.n_parameters_

            self._search(
                list(ParameterGrid(self.param_grid)), self._splits(series.values) if is_cv else [(n_values,)], evaluate
            )
            self.best_estimator_ = fitted(self.best_params_, n_values, self.n_threads or base.n_threads)
        return self

    def _splits(self, values: np.ndarray) -> list[tuple[int, int, int]]:
        """How many values to fit on, and where the test starts and stops."""
        splitter, splits = self.cv, []
        if not hasattr(splitter, "split"):
            splitter = TimeSeriesSplit(n := check_integer("cv", self.cv, 2), test_size=max(1, len(values) // (2 * n)))
        for train, test in splitter.split(values):
            if train[0] or train[-1] >= test[0] or (np.diff(train) != 1).any() or (np.diff(test) != 1).any():
                raise ValueError(
                    "cv must train on the start of the series and test on a later stretch, as TimeSeriesSplit does."
                )
            splits += [(len(train), int(test[0]), int(test[-1]) + 1)] * (not np.isnan(values[test]).all())
        return splits

    def predict(self, horizon: int, X: Any = None) -> Any:
        check_is_fitted(self)
        return self.best_estimator_.predict(horizon, _narrowed(X, self.best_params_))

    def predict_interval(self, horizon: int, X: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        check_is_fitted(self)
        return self.best_estimator_.predict_interval(horizon, _narrowed(X, self.best_params_), level)

    @property
    def y_(self) -> Any:
        return self.best_estimator_.y_

    @property
    def season_length_(self) -> int:
        return self.best_estimator_.season_length_

    def _rolling(self, values: np.ndarray, X: Any, start: int, stop: int, horizon: int) -> np.ndarray:
        return self.best_estimator_._rolling(values, _narrowed(X, self.best_params_), start, stop, horizon)
