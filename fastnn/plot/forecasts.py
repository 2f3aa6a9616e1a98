"""A forecast with its interval."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator

from ..data.types import TableLike, VectorLike
from .canvas import PLAIN_TEXT, axes_or_new


def _times(values: VectorLike, start: int) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return start + np.arange(len(values))
    index = values.index.to_timestamp() if hasattr(values.index, "start_time") else values.index
    return np.asarray(index.total_seconds() if index.dtype.kind == "m" else index)


def forecast(
    forecaster: BaseEstimator,
    horizon: int,
    X: TableLike = None,
    level: float = 0.9,
    n_past: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The last `n_past` values of the series, by default ten horizons or 100, and the forecast with its interval.

    Parameters
    ----------
    forecaster : MLPForecaster or ForecasterSearch
    horizon : int
    X : table of shape (horizon, n_regressors) or None
        The future rows of the regressors, if the fit had any.
    level : float
    n_past : int or None
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    ahead = forecaster.predict(horizon, X)
    bounds = forecaster.predict_interval(horizon, X, level)
    past = forecaster.y_
    ax = axes_or_new(ax, (8, 4))
    shown = slice(-(n_past or max(100, 10 * horizon)), None)
    times = _times(ahead, len(past))
    ax.plot(_times(past, 0)[shown], np.asarray(past)[shown], marker=".", markersize=3, label="Observed")
    ax.plot(times, np.asarray(ahead), color="C1", marker=".", markersize=3, label="Forecast")
    band: Callable = ax.fill_between if horizon > 1 else ax.vlines
    band(times, *map(np.asarray, bounds), color="C1", alpha=0.3, label=f"{100 * level:g}% interval")
    if getattr(past, "name", None) is not None:
        ax.set_ylabel(str(past.name), **PLAIN_TEXT)
    ax.legend()
    return ax
