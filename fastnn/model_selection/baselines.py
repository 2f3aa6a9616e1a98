"""The accepted statistical models that a network has to beat."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression

from ..forecast.autoregression import Autoregression
from ..forecast.baselines import max_order
from .criteria import gaussian_deviance


def table_baselines(
    inputs: np.ndarray, y: np.ndarray, test_inputs: np.ndarray, is_classes: bool
) -> dict[str, np.ndarray]:
    models = {"linear regression": LinearRegression()}
    if is_classes:
        models = {
            "logistic regression": LogisticRegression(max_iter=2000),
            "linear discriminant": LinearDiscriminantAnalysis(),
        }
    return {name: model.fit(inputs, y).predict(test_inputs) for name, model in models.items()}


def _linear_autoregression(values: np.ndarray, regressors: np.ndarray, period: int) -> Autoregression:
    """Least squares, with the order that AIC picks, and with or without the two lags about one season back."""
    most = max(1, max_order(len(values)))
    seasonal = [period, period + 1] if 1 < period < len(values) / 3 else []
    widest = Autoregression(np.array(sorted({*range(1, most + 1), *seasonal})), np.empty(0), 0.0)
    times = np.arange(widest.depth, len(values))
    inputs = widest.inputs(np.append(np.zeros(widest.depth), values), regressors, times)
    # The triangle has the same least-squares fits as the rows, and is small.
    triangle = np.asarray(np.linalg.qr(np.column_stack([inputs, values[times]]), mode="r"))
    fits = []
    lag_sets = {tuple(sorted({*range(1, order + 1), *more})) for order in range(1, most + 1) for more in ([], seasonal)}
    for lags in lag_sets:
        is_used = np.append(np.isin(widest.lags, lags), np.ones(2 * regressors.shape[1], bool))
        columns = triangle[:, :-1][:, is_used]
        weights = np.linalg.lstsq(columns, triangle[:, -1])[0]
        mean_square = np.square(triangle[:, -1] - columns @ weights).sum() / len(times)
        fits.append((gaussian_deviance(mean_square + 1e-20, len(times)) + 2 * len(lags), lags, weights))
    _, lags, weights = min(fits, key=lambda fit: fit[:2])
    return Autoregression(np.array(lags), weights, 0.0)


def series_baselines(
    values: np.ndarray, regressors: np.ndarray, start: int, horizon: int, period: int
) -> dict[str, np.ndarray]:
    """Forecasts of the values from `start` on, `horizon` at a time. A missing value takes the value before it."""
    times = np.arange(len(values))
    seen = ~np.isnan(values)
    values = values[np.maximum.accumulate(np.where(seen, times, seen.argmax()))]
    steps = (times[start:] - start) % horizon
    forecasts = {"naive": values[times[start:] - steps - 1]}
    if 1 < period <= start:
        forecasts["seasonal naive"] = values[times[start:] - period * (steps // period + 1)]
    centre = values[:start].mean()
    size = values[:start].std() or 1.0
    scaled = (values - centre) / size
    regressors = np.column_stack([regressors, np.ones(len(values))])
    model = _linear_autoregression(scaled[:start], regressors, period)
    history = model.history(scaled, regressors)
    padded = np.pad(regressors, ((0, horizon), (0, 0)))
    ahead = model.ahead(history, padded, times[start::horizon], np.zeros((1, horizon)))
    return forecasts | {"linear autoregression": ahead.ravel()[: len(steps)] * size + centre}
