"""`MLPForecaster`."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..data.arguments import check_choice, check_integer, check_real, check_threads, is_auto
from ..data.encoder import fit_input_encoder
from ..data.fitting import all_or_nothing, draw_seed, progress
from ..data.sources.memory import table_source
from ..data.tables import match_columns, read_table, set_columns
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike
from ..mlp.hyperparameters import LayerSizes, hidden_sizes
from ..schema import SavedEstimator
from . import schema
from .baselines import detect_season
from .choice import Settings, fit_ensemble
from .dates import calendar_seasons
from .intervals import Refit, fit_on_beginnings, interval_multiples, widened
from .series import Series, future_rows, read_series

_POWERS = {"auto": None, None: 1.0, "sqrt": 0.5, "log": 0.0}
MAX_STEPS = 100_000
MAX_LAGS = 1000


class MLPForecaster(SavedEstimator):
    """A nonlinear autoregression, averaged over several networks, on top of a trend, season and level of its choosing.

    y may be a list, an array or a pandas or Polars series, with NaN for missing values. A pandas series gives dated
    forecasts. X holds outside regressors, in any table that `MLPRegressor` takes.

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
        The one-step forecast of each value, missing ones included, and its error.
    y_ : like y
        The series in order, with NaN for each absent date.
    n_parameters_ : int
        Those of the heaviest baseline and linear part, and of one network.

    References
    ----------
    Zhang (2003), "Time series forecasting using a hybrid ARIMA and neural network model".

    Examples
    --------
    >>> import numpy as np
    >>> months = np.arange(72)
    >>> sales = 100 + 2 * months + 20 * (months % 12 == 0)
    >>> MLPForecaster(season_length=12).fit(sales).predict(3).round()
    array([264., 246., 248.])
    """

    __module__ = "fastnn"
    _schema = schema.FORECASTER

    def __init__(
        self,
        season_length: int | Auto = "auto",
        *,
        lags: int | Iterable[int] | Auto = "auto",
        seasonal_lags: int | Auto = "auto",
        hidden_layer_sizes: LayerSizes = "auto",
        n_networks: int = 10,
        transformation: str | None = "auto",
        random_state: RandomStateLike = None,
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

    def fit(self, y: VectorLike, X: TableLike = None) -> Self:
        """Learn from a series, and from a row of regressors for each of its values.

        Parameters
        ----------
        y : series
            A list, an array or a pandas or Polars series, with NaN for missing values.
        X : table of shape (len(y), n_regressors) or None

        Returns
        -------
        self
        """
        series, X = read_series(y, X)
        settings = self._checked_settings(series)
        encoder = None
        regressors = np.empty((len(series.values), 0))
        if X is not None:
            table = read_table(X)
            encoder = fit_input_encoder(table_source(table))
            n_observed = np.count_nonzero(~np.isnan(series.values))
            if n_observed < 2 * encoder.n_inputs + 2:
                raise ValueError(f"X makes {encoder.n_inputs} inputs: too many for {n_observed} values of y.")
            regressors = encoder.dense(table)

        with progress(1, "Forecaster", "fit", self.verbose) as advance:
            ensemble = fit_ensemble(series.values, regressors, settings, check_threads(self.n_threads))
            advance()

        with all_or_nothing(self):
            if X is not None:
                set_columns(self, table.shape[1], table.names)
            self._series_ = series
            self._settings_ = settings
            self._encoder_ = encoder
            self._regressors_ = regressors
            self._ensemble_ = ensemble
            self._refits_: list[Refit] = []  # Filled by the first interval.
            self._store_choices()
        return self

    def _store_choices(self) -> None:
        members = self._ensemble_.members
        baseline = members[0].baseline
        model = next((member.model for member in members if member.model.networks), members[0].model)
        self.lags_ = model.lags.tolist()
        self.hidden_layer_sizes_ = model.networks.widths[1:-1] if model.networks else ()
        self.season_length_ = max([len(baseline.season), *self._settings_.periods[:1]])
        self.transformation_ = next(name for name, power in _POWERS.items() if power == baseline.transform.power)
        self.n_parameters_ = self._ensemble_.n_parameters

    def predict(self, horizon: int, X: TableLike = None) -> VectorLike:
        """Forecast the next values.

        Parameters
        ----------
        horizon : int
        X : table of shape (horizon, n_regressors) or None
            The future rows of the regressors, if the fit had any.

        Returns
        -------
        forecast : array of shape (horizon,)
            A dated series, if y was a pandas series.
        """
        forecasts, skipped = self._forecasts(horizon, X)
        return self._series_.labelled(self._ensemble_.combine(forecasts)[0, skipped:], is_future=True)

    def predict_interval(self, horizon: int, X: TableLike = None, level: float = 0.9) -> tuple[VectorLike, VectorLike]:
        """The bounds that should hold each of the next values with probability `level`.

        Parameters
        ----------
        horizon : int
        X : table of shape (horizon, n_regressors) or None
            The future rows of the regressors, if the fit had any.
        level : float

        Returns
        -------
        lower, upper : like the result of `predict`
        """
        level = check_real("level", level, 0, 1, "()")
        forecasts, skipped = self._forecasts(horizon, X)
        past = (self._series_.values, self._regressors_)
        if not self._refits_:
            self._refits_[:] = fit_on_beginnings(
                *past, self._settings_, self.season_length_, check_threads(self.n_threads)
            )
        multiples = interval_multiples(self._refits_, *past, horizon + skipped, level)
        lower, upper = (widened(self._ensemble_, forecasts, sign * multiples)[0, skipped:] for sign in (-1, 1))
        return self._series_.labelled(lower, is_future=True), self._series_.labelled(upper, is_future=True)

    @property
    def y_(self) -> VectorLike:
        """The series in order, with NaN for each absent date."""
        check_is_fitted(self)
        return self._series_.labelled(self._series_.values.copy())

    @property
    def fitted_values_(self) -> VectorLike:
        """The one-step forecast of each value."""
        check_is_fitted(self)
        fitted = [member.fitted(self._series_.values, self._regressors_) for member in self._ensemble_.members]
        return self._series_.labelled(self._ensemble_.combine(fitted))

    @property
    def residuals_(self) -> VectorLike:
        """Each value less its one-step forecast."""
        return self.y_ - self.fitted_values_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_ensemble_")

    def _encoded(self, X: TableLike, n_rows: int) -> np.ndarray:
        return np.empty((n_rows, 0)) if self._encoder_ is None else self._encoder_.dense(match_columns(self, X))

    def _forecasts(self, horizon: int, X: TableLike) -> tuple[list[np.ndarray], int]:
        """Each member's forecasts from the last observed value on, and how many of them fall on missing values."""
        check_is_fitted(self)
        if check_integer("horizon", horizon, 1) > MAX_STEPS:
            raise ValueError(f"horizon={horizon} is past the limit of {MAX_STEPS:,} steps.")
        if X is None and self._encoder_ is not None:
            raise ValueError(f"This forecaster was fitted with regressors, so it needs X for the next {horizon} steps.")
        if X is not None and self._encoder_ is None:
            raise ValueError("This forecaster was fitted without regressors, so it takes no X.")
        future = self._encoded(None if X is None else future_rows(self._series_, X, horizon), horizon)
        values = self._series_.values
        origin = np.flatnonzero(values == values)[-1:] + 1
        skipped = len(values) - int(origin[0])
        return self._ensemble_.ahead(values, np.vstack([self._regressors_, future]), origin, horizon + skipped), skipped

    def _rolling(self, values: np.ndarray, X: TableLike, start: int, stop: int, horizon: int) -> np.ndarray:
        """Forecasts of a longer series from `start` to `stop`, `horizon` at a time, without fitting again."""
        origins = np.arange(start, stop, horizon)
        ensemble = self._ensemble_
        regressors = np.pad(self._encoded(X, len(values)), ((0, horizon), (0, 0)))
        pieces = np.array_split(origins, -(-len(origins) // 2000))
        ahead = [ensemble.combine(ensemble.ahead(values, regressors, some, horizon)) for some in pieces]
        return np.concatenate(ahead, axis=None)[: stop - start]

    def _periods(self, series: Series) -> tuple[int, ...]:
        """The lengths of the seasons: as given, or else from the calendar, or else from the values."""
        if not is_auto(self.season_length):
            return (check_integer("season_length", self.season_length, 1),)
        periods = calendar_seasons(series.index)
        return detect_season(series.values) if periods is None else periods

    def _checked_settings(self, series: Series) -> Settings:
        periods = tuple(period for period in self._periods(series) if period > 1)
        lags = None
        n_seasonal = None if is_auto(self.seasonal_lags) else check_integer("seasonal_lags", self.seasonal_lags, 0)
        if np.iterable(self.lags) and not isinstance(self.lags, str):
            lags = sorted({check_integer("Each lag", lag, 1) for lag in self.lags})
            n_seasonal = n_seasonal or 0
        elif not is_auto(self.lags):
            lags = list(range(1, min(check_integer("lags", self.lags, 1), MAX_LAGS + 1) + 1))
        if n_seasonal and not periods:
            raise ValueError("seasonal_lags needs a season; give season_length.")
        if len(lags or ()) + (n_seasonal or 0) > MAX_LAGS:
            raise ValueError(f"These lags are past the limit of {MAX_LAGS:,}.")
        deepest_seasonal = n_seasonal * periods[0] if n_seasonal else 0
        deepest = max([*(lags or ()), deepest_seasonal])
        if deepest >= len(series.values):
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
