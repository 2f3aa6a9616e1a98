"""`MLPForecaster`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..data.arguments import check_choice, check_integer, check_real, check_threads, is_auto
from ..data.encoder import Encoder
from ..data.fitting import all_or_nothing, draw_seed, progress
from ..data.tables import learn_columns, match_columns
from ..mlp.settings import hidden_sizes
from .baselines import detect_season
from .choice import Settings, fit_ensemble
from .dates import calendar_seasons
from .intervals import Refits, fit_on_beginnings, interval_multiples, widened
from .series import Series, future_rows, read_series

_POWERS = {"auto": None, None: 1.0, "sqrt": 0.5, "log": 0.0}
MOST_STEPS, MOST_LAGS = 100_000, 1000


class MLPForecaster(BaseEstimator):
    """A nonlinear autoregression, averaged over several networks, on top of a trend, season and level of its choosing.

    y may be a list, an array or a pandas or Polars series, with NaN for gaps. A pandas series gives dated forecasts.
    X holds outside regressors, in any table that `MLPRegressor` takes.

    Parameters
    ----------
    season_length : int or "auto"
        The steps in a cycle; 1 for none. "auto" takes it from the dates, or without dates from the values.
    lags : int, list of int or "auto"
        A number p means lags 1 to p.
    seasonal_lags : int or "auto"
        How many multiples of the season are lags too. With a list of `lags`, "auto" means none.
    hidden_layer_sizes : tuple of int or "auto"
        () gives a linear model.
    n_networks : int
        At least 2, since each leaves out a stretch of the series.
    transformation : {"auto", "log", "sqrt", None}
        For seasons and noise that grow with the level.
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    season_length_, lags_, hidden_layer_sizes_, transformation_
        What was chosen. The lags and sizes are those of the networks.
    fitted_values_, residuals_ : like y
        The one-step forecast of each value, gaps included, and its error.
    y_ : like y
        The series in order, with a gap for each absent date.
    n_parameters_ : int
        Those of the heaviest baseline and linear part, and of one network.

    Examples
    --------
    >>> months = np.arange(72)
    >>> sales = 100 + 2 * months + 20 * (months % 12 == 0)
    >>> MLPForecaster(season_length=12).fit(sales).predict(3).round()
    array([264., 246., 248.])
    """

    def __init__(
        self,
        season_length: int | str = "auto",
        *,
        lags: Any = "auto",
        seasonal_lags: int | str = "auto",
        hidden_layer_sizes: Any = "auto",
        n_networks: int = 10,
        transformation: str | None = "auto",
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.season_length = season_length
        self.lags = lags
        self.seasonal_lags = seasonal_lags
        self.hidden_layer_sizes = hidden_layer_sizes
        self.n_networks = n_networks
        self.transformation = transformation
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, y: Any, X: Any = None) -> Self:
        """Learn from a series, and from a row of regressors for each of its values."""
        with all_or_nothing(self), progress(1, "Forecaster", "fit", self.verbose) as advance:
            self._series_, X = read_series(y, X)
            values, self._settings_ = self._series_.values, self._checked_settings(self._series_)
            self._encoder_, self._regressors_ = None, np.empty((len(values), 0))
            if X is not None:
                self._encoder_ = Encoder(table := learn_columns(self, X), None, enabled=True, clips=False)
                self._regressors_ = self._encoder_.dense(table)
                if (n_seen := np.count_nonzero(values == values)) < 2 * self._encoder_.n_inputs + 2:
                    raise ValueError(f"X makes {self._encoder_.n_inputs} inputs: too many for {n_seen} values of y.")
            self._ensemble_ = fit_ensemble(values, self._regressors_, self._settings_, check_threads(self.n_threads))
            self._refits_: Refits = []  # Filled by the first interval.
            members, periods = self._ensemble_.members, self._settings_.periods or (1,)
            model = next((member.model for member in members if member.model.networks), members[0].model)
            self.lags_ = model.lags.tolist()
            self.hidden_layer_sizes_ = model.networks.widths[1:-1] if model.networks else ()
            self.season_length_ = max(len(members[0].baseline.season), periods[0])
            self.transformation_ = next(
                name for name, power in _POWERS.items() if power == members[0].baseline.transform.power
            )
            self.n_parameters_ = self._ensemble_.n_parameters
            advance()
        return self

    def predict(self, horizon: int, X: Any = None) -> Any:
        """The next `horizon` values. A model that was fitted with regressors needs their future rows in X."""
        forecasts, skipped = self._forecasts(horizon, X)
        return self._series_.labelled(self._ensemble_.combine(forecasts)[0, skipped:], is_future=True)

    def predict_interval(self, horizon: int, X: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """The lower and upper bounds that should hold each of the next values with probability `level`."""
        level, (forecasts, skipped) = check_real("level", level, 0, 1, "()"), self._forecasts(horizon, X)
        past = (self._series_.values, self._regressors_)
        if not self._refits_:
            self._refits_[:] = fit_on_beginnings(
                *past, self._settings_, self.season_length_, check_threads(self.n_threads)
            )
        multiples = interval_multiples(self._refits_, *past, horizon + skipped, level)
        lower, upper = (widened(self._ensemble_, forecasts, sign * multiples)[0, skipped:] for sign in (-1, 1))
        return self._series_.labelled(lower, is_future=True), self._series_.labelled(upper, is_future=True)

    @property
    def y_(self) -> Any:
        check_is_fitted(self)
        return self._series_.labelled(self._series_.values.copy())

    @property
    def fitted_values_(self) -> Any:
        check_is_fitted(self)
        fitted = [member.fitted(self._series_.values, self._regressors_) for member in self._ensemble_.members]
        return self._series_.labelled(self._ensemble_.combine(fitted))

    @property
    def residuals_(self) -> Any:
        return self.y_ - self.fitted_values_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_ensemble_")

    def _encoded(self, X: Any, n_rows: int) -> np.ndarray:
        return np.empty((n_rows, 0)) if self._encoder_ is None else self._encoder_.dense(match_columns(self, X))

    def _forecasts(self, horizon: int, X: Any) -> tuple[list[np.ndarray], int]:
        """Each member's forecasts from the last observed value on, and how many of them fall on final gaps."""
        check_is_fitted(self)
        if check_integer("horizon", horizon, 1) > MOST_STEPS:
            raise ValueError(f"horizon={horizon} is past the limit of {MOST_STEPS:,} steps.")
        if X is None and self._encoder_ is not None:
            raise ValueError(f"This forecaster was fitted with regressors, so it needs X for the next {horizon} steps.")
        if X is not None and self._encoder_ is None:
            raise ValueError("This forecaster was fitted without regressors, so it takes no X.")
        future = self._encoded(None if X is None else future_rows(self._series_, X, horizon), horizon)
        values = self._series_.values
        origin = np.flatnonzero(values == values)[-1:] + 1
        skipped = len(values) - int(origin[0])
        return self._ensemble_.ahead(values, np.vstack([self._regressors_, future]), origin, horizon + skipped), skipped

    def _rolling(self, values: np.ndarray, X: Any, start: int, stop: int, horizon: int) -> np.ndarray:
        """Forecasts of a longer series from `start` to `stop`, `horizon` at a time, without fitting again."""
        origins, ensemble = np.arange(start, stop, horizon), self._ensemble_
        regressors = np.pad(self._encoded(X, len(values)), ((0, horizon), (0, 0)))
        pieces = np.array_split(origins, -(-len(origins) // 2000))
        ahead = [ensemble.combine(ensemble.ahead(values, regressors, some, horizon)) for some in pieces]
        return np.concatenate(ahead, axis=None)[: stop - start]

    def _checked_settings(self, series: Series) -> Settings:
        if not is_auto(self.season_length):
            periods: Any = (check_integer("season_length", self.season_length, 1),)
        elif (periods := calendar_seasons(series.index)) is None:
            periods = detect_season(series.values)
        periods, lags = tuple(period for period in periods if period > 1), None
        n_seasonal = None if is_auto(self.seasonal_lags) else check_integer("seasonal_lags", self.seasonal_lags, 0)
        if np.iterable(self.lags) and not isinstance(self.lags, str):
            lags = sorted({check_integer("Each lag", lag, 1) for lag in self.lags})
            n_seasonal = n_seasonal or 0
        elif not is_auto(self.lags):
            lags = list(range(1, min(check_integer("lags", self.lags, 1), MOST_LAGS + 1) + 1))
        if n_seasonal and not periods:
            raise ValueError("seasonal_lags needs a season; give season_length.")
        if len(lags or ()) + (n_seasonal or 0) > MOST_LAGS:
            raise ValueError(f"These lags are past the limit of {MOST_LAGS:,}.")
        if (deepest := max([*(lags or ()), (n_seasonal or 0) * (periods or (0,))[0]])) >= len(series.values):
            raise ValueError(f"A lag of {deepest} reaches past the start of a series of {len(series.values)} values.")
        return Settings(
            periods,
            lags,
            n_seasonal,
            hidden_sizes(self.hidden_layer_sizes),
            check_integer("n_networks", self.n_networks, 2),
            _POWERS[check_choice("transformation", self.transformation, _POWERS)],
            draw_seed(self.random_state),
        )
