"""`SOM`: fitting a self-organizing map. `reading.py` has the methods of a fitted one."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..data.arguments import check_sample_weight
from ..data.blocks import n_weighted
from ..data.fitting import all_or_nothing, draw_seed, progress
from ..data.statistics import column_statistics
from ..data.tables import learn_columns, match_columns
from ..kernels.som import COSINE, Grid, Schedule
from .reading import MapReading
from .settings import MOST_WEIGHTS, MapArguments, check_settings
from .space import Space, column_scales
from .start import Start
from .training import POLISH_EPOCHS, Curve, OnlineTraining, Training, polish, train_batch


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MapReading, MapArguments):
    """A self-organizing map.

    X may be an array, a numeric data frame or a SciPy sparse matrix. NaN marks a missing cell.

    Parameters
    ----------
    shape : tuple of int, int or "auto"
        The number of units along each axis. "auto" gives about 5 sqrt(n) units for n distinct rows, up to 2,500.
    topology : {"rectangular", "hexagonal"}
    toroidal : bool
        Whether opposite edges are joined.
    algorithm : {"batch", "online"}
    n_epochs : int or "auto"
        Passes over the rows. 0 keeps the start.
    sigma : (first, last), float or "auto"
        The width of the neighbourhood in grid units, falling geometrically.
    learning_rate : (first, last) or float
        The rate of the online rule, falling geometrically.
    neighborhood : {"gaussian", "cut_gaussian", "bubble"}
        The last two are zero beyond a distance of sigma.
    metric : {"euclidean", "cosine", "manhattan"}
    init : {"pca", "sample", "random"} or array of shape (*shape, n_features)
    scale : {None, "standard", "robust"}
        Divide each column by its standard deviation or interquartile range when measuring distances.
    schedule_rows : int
        The number of rows over which `partial_fit` lowers the rate and the width.
    device : {"cpu"}
    random_state : int, RandomState or None
    verbose : bool
        Show a progress bar.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    weights_ : float64 array of shape (*shape, n_features)
        In the units of X.
    grid_ : Grid
        Its `positions` has each unit's place on the map.
    scale_ : array of shape (n_features,)
    n_epochs_, sigma_
        What was used.
    training_curve_ : array of shape (n_epochs_ + 1,)
        The quantization error of a sample of the rows, at the start and after each epoch.
    n_rows_seen_ : int
        The steps that the online rule has taken.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> som = SOM(shape=(8, 5), topology="hexagonal").fit(X)
    >>> som.weights_.shape, som.predict(X).shape, som.transform(X).shape
    ((8, 5, 4), (150,), (150, 2))
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map."""
        with all_or_nothing(self):
            training, codebook, start = self._start(X, sample_weight)
            settings, curve = training.settings, Curve(training)
            n_rows = n_weighted(training.X.shape[0], training.weights)
            n_epochs = settings.epochs_for(self.grid_, n_rows)
            # With a unit for every distinct row there is no quantization error to trade.
            is_polished = settings.may_polish and start.n_distinct_rows(20 * len(codebook)) > len(codebook)
            self.n_epochs_ = n_epochs + POLISH_EPOCHS * is_polished
            self._schedule_ = Schedule(self.sigma_, settings.rate, n_rows * self.n_epochs_)
            with progress(self.n_epochs_, "SOM", "epoch", self.verbose) as advance:
                if n_epochs and not settings.is_online:
                    train_batch(training, codebook, np.geomspace(*self.sigma_, n_epochs), curve, advance)
                    if is_polished:
                        polish(training, codebook, curve, advance)
                elif n_epochs:
                    online = OnlineTraining(training, codebook, self._schedule_)
                    for _ in range(self.n_epochs_):
                        error = curve.add(codebook)
                        online.run_epoch(self._seed_, self._typical_weight_)
                        codebook = online.codebook()
                        advance(error=error)
            curve.add(codebook)
            self.n_rows_seen_, self.training_curve_ = self._schedule_.n_steps, np.array(curve.errors)
            self.weights_ = codebook.reshape(*self.grid_.shape, -1)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows by the online rule, going on from where the schedule is.

        The first call sets the scale and start from its rows, and an automatic size from `schedule_rows`.
        After `fit`, the last rate and width hold.
        """
        is_first = not self.__sklearn_is_fitted__()
        with all_or_nothing(self, afresh=is_first):
            if is_first:
                training, codebook, _ = self._start(X, sample_weight, is_stream=True)
            else:
                settings, table = check_settings(self), match_columns(self, X)
                rows, weights = table.numbers(), check_sample_weight(sample_weight, table.shape[0])
                statistics = column_statistics(rows, weights, table.name, n_threads=settings.n_threads)
                training, codebook = (
                    Training(rows, weights, statistics, self.grid_, self._space_, settings),
                    self._codebook(),
                )
            if is_first or not self.n_rows_seen_:
                self._schedule_ = Schedule(self.sigma_, training.settings.rate, training.settings.schedule_rows)
                self.n_rows_seen_ = 0
            online = OnlineTraining(training, codebook, self._schedule_, self.n_rows_seen_)
            online.run_epoch(self._seed_, self._typical_weight_)
            self.weights_, self.n_rows_seen_ = (online.codebook().reshape(*self.grid_.shape, -1), online.rule.step)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Train a new map, and return each row's unit."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def transform(self, X: Any) -> np.ndarray:
        """The position on the map of each row's unit, with the axes in the order of `shape`; NaN if it has none."""
        winners = self.predict(X)
        return np.vstack([self.grid_.positions, np.full(len(self.grid_.shape), np.nan)])[winners]

    @property
    def _n_features_out(self) -> int:
        return len(self.grid_.shape)

    def _start(self, X: Any, sample_weight: Any, is_stream: bool = False) -> tuple[Training, np.ndarray, Start]:
        """Check everything, fix the grid and the space, and place the units."""
        settings, table = check_settings(self), learn_columns(self, X)
        rows, weights = table.numbers(), check_sample_weight(sample_weight, table.shape[0])
        statistics = column_statistics(rows, weights, table.name, n_threads=settings.n_threads)
        if not statistics.weight.all():
            raise ValueError(f"Column {table.name(int(statistics.weight.argmin()))!r} has no observed value; drop it.")
        if settings.metric == COSINE and not (statistics.low.any() or statistics.high.any()):
            raise ValueError("Every row of X is zero, and so has no cosine distance.")
        self.scale_ = column_scales(settings.scale, rows, weights, statistics)
        start = Start(rows, weights, statistics, self.scale_, settings.n_threads)
        shape = settings.shape or start.shape(
            settings.hexagonal and settings.toroidal, settings.schedule_rows if is_stream else None
        )
        if math.prod(shape) * max(table.shape[1], 8) > MOST_WEIGHTS:
            raise ValueError(
                f"A map of shape {shape} for {table.shape[1]} columns is past the limit of {MOST_WEIGHTS:,} weights."
            )
        self.grid_, self._space_ = (
            Grid(shape, settings.hexagonal, settings.toroidal),
            Space(settings.metric, self.scale_),
        )
        self.sigma_, self._seed_ = settings.sigma_for(self.grid_), draw_seed(self.random_state)
        self._typical_weight_ = 1.0 if weights is None else weights[weights > 0].mean()
        training = Training(rows, weights, statistics, self.grid_, self._space_, settings)
        return training, start.codebook(self.grid_, settings.init, self._seed_), start
