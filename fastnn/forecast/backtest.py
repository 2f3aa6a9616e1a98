"""Testing a forecaster on the past, from rolling origins."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import _safe_indexing

from ..data.arguments import check_integer
from ..data.types import TableLike, VectorLike
from .series import MIN_VALUES, Series, read_series


class Backtest(NamedTuple):
    """Each array has a row for each origin and a column for each step ahead. Past the end of the series it is NaN."""

    origins: np.ndarray  # How many values each fit saw.
    actual: np.ndarray
    forecasts: np.ndarray
    lower: np.ndarray | None
    upper: np.ndarray | None
    models: list

    @property
    def errors(self) -> np.ndarray:
        return self.actual - self.forecasts

    @property
    def mean_absolute_error(self) -> float:
        return float(np.nanmean(abs(self.errors)))

    @property
    def coverage(self) -> float:
        """The share of the values that lay within their intervals."""
        if self.lower is None or self.upper is None:
            raise ValueError("This backtest has no intervals; give it a level.")
        return float(((self.lower <= self.actual) & (self.actual <= self.upper))[~np.isnan(self.actual)].mean())


def fit_on_head(forecaster: BaseEstimator, series: Series, X: TableLike, count: int) -> BaseEstimator:
    """Fit on the first `count` values of what `read_series` gave."""
    head = series.head(count)
    return forecaster.fit(head.labelled(head.values), None if X is None else _safe_indexing(X, slice(count)))


def backtest(
    forecaster: BaseEstimator,
    y: VectorLike,
    X: TableLike = None,
    *,
    horizon: int = 1,
    n_test: int | None = None,
    step: int | None = None,
    level: float | None = None,
) -> Backtest:
    """Forecast the end of a series from rolling origins, each time with a fresh fit on the values before.

    Parameters
    ----------
    forecaster : MLPForecaster or ForecasterSearch
    y : series
        A list, an array or a pandas or Polars series, with NaN for missing values.
    X : table of shape (len(y), n_regressors) or None
        Forecasts get the true values of the regressors.
    horizon : int
    n_test : int or None
        How many values to forecast; by default a quarter.
    step : int or None
        How far apart the origins are; by default `horizon`.
    level : float or None
        With a level, intervals are tested too.

    Returns
    -------
    backtest : Backtest
        Its `origins`, `actual`, `forecasts`, `lower`, `upper` and `models`; and their `errors`, `mean_absolute_error`
        and `coverage`.

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import MLPForecaster
    >>> result = backtest(MLPForecaster(), np.sin(np.arange(100) / 3), horizon=5, n_test=20)
    >>> result.origins, result.mean_absolute_error < 0.01
    (array([80, 85, 90, 95]), True)
    """
    series, X = read_series(y, X)
    n_values = len(series.values)
    horizon = check_integer("horizon", horizon, 1)
    n_test = max(1, n_values // 4) if n_test is None else check_integer("n_test", n_test, 1)
    if n_values - n_test < MIN_VALUES:
        raise ValueError(f"Testing on {n_test} of {n_values} values leaves too few to fit on.")
    if np.isnan(series.values[-n_test:]).all():
        raise ValueError(f"The last {n_test} values of y are all missing, so there is nothing to test on.")
    origins = np.arange(n_values - n_test, n_values, horizon if step is None else check_integer("step", step, 1))
    actual, forecasts, lower, upper = np.full((4, len(origins), min(horizon, n_test)), np.nan)
    models = []
    for row, origin in enumerate(origins.tolist()):
        count = min(horizon, n_values - origin)
        future = None if X is None else _safe_indexing(X, slice(origin, origin + count))
        model = fit_on_head(clone(forecaster), series, X, origin)
        models.append(model)
        actual[row, :count] = series.values[origin : origin + count]
        forecasts[row, :count] = model.predict(count, future)
        if level is not None:
            lower[row, :count], upper[row, :count] = model.predict_interval(count, future, level=level)
    return Backtest(origins, actual, forecasts, lower if level else None, upper if level else None, models)
