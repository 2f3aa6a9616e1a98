"""`ForecasterSearch`: choosing a forecaster's lags, size and regressors."""

from typing import NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid, TimeSeriesSplit
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from ..data.arguments import check_choice, check_integer, check_threads
from ..data.fitting import all_or_nothing
from ..data.types import RandomStateLike, TableLike, VectorLike
from ..forecast.backtest import fit_on_head
from ..forecast.forecaster import MLPForecaster
from ..forecast.series import as_table, read_series
from ..schema import SavedEstimator
from . import schema
from .chosen import seeded_clone
from .criteria import CRITERIA, gaussian_deviance, information_criterion
from .grid import GridResultsMixin, ParamGrid, Trial, model_arguments, run_grid


class _Fold(NamedTuple):
    n_training: int  # The values at the start of the series.
    test_start: int
    test_stop: int


def _chosen_regressors(X: TableLike, candidate: dict) -> TableLike:
    columns = candidate.get("columns")
    if columns is None:
        return X
    if X is None or not len(columns):
        return None
    X = as_table(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame.select(nw.col(*columns)).to_native()
    return _safe_indexing(X, columns, axis=1)


class ForecasterSearch(GridResultsMixin, MetaEstimatorMixin, SavedEstimator):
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
    random_state : int, RandomState or None
        Replaces the estimator's.
    verbose : bool
    n_threads : int or None

    Attributes
    ----------
    best_estimator_, best_params_, best_index_, results_, threshold_
        As for `NetworkSearch`.

    Examples
    --------
    >>> import numpy as np
    >>> search = ForecasterSearch(MLPForecaster(1), {"lags": [1, 2]}, random_state=0)
    >>> search.fit(np.sin(np.arange(200)) + np.random.default_rng(0).normal(0, 0.01, 200)).best_params_
    {'lags': 2}
    """

    __module__ = "fastnn"
    _schema = schema.FORECASTER_SEARCH

    def __init__(
        self,
        estimator: MLPForecaster,
        param_grid: ParamGrid,
        *,
        criterion: str = "cv",
        cv: int | TimeSeriesSplit = 5,
        horizon: int = 1,
        random_state: RandomStateLike = None,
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

    def fit(self, y: VectorLike, X: TableLike = None) -> Self:
        """Search, and fit the choice on the whole series.

        Parameters
        ----------
        y : series
            A list, an array or a pandas or Polars series, with NaN for missing values.
        X : table of shape (len(y), n_regressors) or None

        Returns
        -------
        self
        """
        base = seeded_clone(self, MLPForecaster, "an MLPForecaster")
        series, X = read_series(y, X)
        values = series.values
        horizon = check_integer("horizon", self.horizon, 1)
        is_cv = check_choice("criterion", self.criterion, CRITERIA) == "cv"
        candidates = list(ParameterGrid(self.param_grid))
        folds = self._folds(values) if is_cv else [_Fold(len(values), 0, len(values))]

        def fitted(candidate: dict, n_values: int, n_threads: int | None) -> MLPForecaster:
            model = clone(base).set_params(**model_arguments(candidate) | {"n_threads": n_threads})
            return fit_on_head(model, series, _chosen_regressors(X, candidate), n_values)

        def evaluate(candidate: dict, fold: _Fold, n_threads: int) -> Trial:
            model = fitted(candidate, fold.n_training, n_threads)
            if is_cv:
                regressors = _chosen_regressors(X, candidate)
                forecasts = model._rolling(values, regressors, fold.test_start, fold.test_stop, horizon)
                loss = np.nanmean(abs(values[fold.test_start : fold.test_stop] - forecasts))
            else:
                squares = np.square(np.asarray(model.residuals_))[~np.isnan(values)]
                deviance = gaussian_deviance(squares.mean(), len(squares))
                loss = information_criterion(self.criterion, deviance, model.n_parameters_, len(squares))
            return Trial(loss, model.n_parameters_)

        results = run_grid(evaluate, candidates, folds, is_cv, check_threads(self.n_threads), self.verbose)
        best = fitted(candidates[results.best_index], len(values), self.n_threads or base.n_threads)
        with all_or_nothing(self):
            self._store_results(results)
            self.best_estimator_ = best
        return self

    def _folds(self, values: np.ndarray) -> list[_Fold]:
        """Those with a value to test on."""
        splitter = self.cv
        if not hasattr(splitter, "split"):
            n_folds = check_integer("cv", self.cv, 2)
            splitter = TimeSeriesSplit(n_folds, test_size=max(1, len(values) // (2 * n_folds)))
        folds = []
        for training, test in splitter.split(values):
            are_stretches = (np.diff(training) == 1).all() and (np.diff(test) == 1).all()
            if not (are_stretches and training[0] == 0 and training[-1] < test[0]):
                raise ValueError(
                    "cv must train on the start of the series and test on a later stretch, as TimeSeriesSplit does."
                )
            if not np.isnan(values[test]).all():
                folds.append(_Fold(len(training), int(test[0]), int(test[-1]) + 1))
        return folds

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
        check_is_fitted(self)
        return self.best_estimator_.predict(horizon, _chosen_regressors(X, self.best_params_))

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
        check_is_fitted(self)
        return self.best_estimator_.predict_interval(horizon, _chosen_regressors(X, self.best_params_), level)

    @property
    def y_(self) -> VectorLike:
        """The series in order."""
        return self.best_estimator_.y_

    @property
    def season_length_(self) -> int:
        """That of `best_estimator_`."""
        return self.best_estimator_.season_length_

    def _rolling(self, values: np.ndarray, X: TableLike, start: int, stop: int, horizon: int) -> np.ndarray:
        return self.best_estimator_._rolling(values, _chosen_regressors(X, self.best_params_), start, stop, horizon)
