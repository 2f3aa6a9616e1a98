"""`SOM`: fitting a self-organizing map. `reading.py` has the methods of a fitted one."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from ..data.checkpoints import Journal
from ..data.fitting import all_or_nothing, draw_seed, fixed_seed, progress
from ..data.parts import LocalParts, Part, Parts
from ..data.statistics import ColumnStatistics, column_statistics, merged
from ..kernels.som import COSINE, Schedule
from ..sources.opening import row_by_row
from .reading import MapReading
from .settings import MapArguments, Settings, check_settings
from .space import Space
from .start import Layout, lay_out, sample_size
from .training import POLISH_EPOCHS, BatchTraining, Curve, OnlineTraining, Training


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MapReading, MapArguments):
    """A self-organizing map.

    X may be an array, a numeric data frame or a SciPy sparse matrix; a memory map, a Zarr or HDF5 array or `Chunks`;
    or a Dask array or frame. NaN marks a missing cell.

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
    device : {"cpu", "cuda"}
        "cuda" needs the `cuda` extra, and also takes CuPy and PyTorch arrays that lie on the card.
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

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, checkpoint: Any = None) -> Self:
        """Train a new map. With a `Checkpoint` or a path, a fit that was cut short goes on from its last writing."""
        with all_or_nothing(self):
            parts, statistics, settings = self._read(X, sample_weight, is_first=True)
            journal, self._seed_ = None, draw_seed(self.random_state)
            if checkpoint is not None:
                start = settings.init if isinstance(settings.init, np.ndarray) else 0
                described = settings._replace(n_threads=0), fixed_seed(self.random_state), parts.shape
                journal = Journal(checkpoint, described, start, *statistics)
                self._seed_ = int(journal.state.get("seed", self._seed_))
            training, layout, sample = self._start(parts, statistics, settings, is_stream=False)
            n_epochs, curve = settings.epochs_for(self.grid_, parts.n_weighted), Curve(training, sample)
            self.n_epochs_ = n_epochs + POLISH_EPOCHS * layout.is_polished
            self._schedule_ = Schedule(self.sigma_, settings.rate, parts.n_weighted * self.n_epochs_)
            codebook = layout.codebook
            if n_epochs:
                learner = (
                    self._online(training, codebook, 0)
                    if settings.is_online
                    else _batch_training(settings.device)(
                        training, codebook, np.geomspace(*self.sigma_, n_epochs), curve
                    )
                )
                codebook = self._run_epochs(learner, curve, journal)
            curve.add(codebook)
            self.n_rows_seen_, self.training_curve_ = self._schedule_.n_steps, np.array(curve.errors)
            self.weights_ = codebook.reshape(*self.grid_.shape, -1)
            if journal:
                journal.finish()
        return self

    def _run_epochs(self, learner: BatchTraining | OnlineTraining, curve: Curve, journal: Journal | None) -> np.ndarray:
        if journal and journal.state:
            learner.resume(journal)
            curve.errors = list(map(float, journal.state["errors"]))
        with progress(self.n_epochs_, "SOM", "epoch", self.verbose) as advance:
            advance(len(curve.errors))
            for epoch in range(len(curve.errors), self.n_epochs_):
                if isinstance(learner, BatchTraining):
                    learner.run_epoch(epoch)
                else:
                    curve.add(learner.codebook())
                    learner.run_epoch()
                if journal and journal.is_due():
                    journal.write(learner.state() | {"errors": curve.errors, "seed": self._seed_})
                advance(error=curve.errors[-1])
        return learner.codebook()

    def _online(self, training: Training, codebook: np.ndarray, step: int) -> OnlineTraining:
        return OnlineTraining(training, codebook, self._schedule_, step, self._seed_, self._typical_weight_)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows by the online rule, going on from where the schedule is.

        The first call sets the scale and start from its rows, and an automatic size from `schedule_rows`.
        After `fit`, the last rate and width hold.
        """
        is_first = not self.__sklearn_is_fitted__()
        with all_or_nothing(self, afresh=is_first):
            parts, statistics, settings = self._read(X, sample_weight, is_first)
            if is_first:
                self._seed_ = draw_seed(self.random_state)
                training, layout, _ = self._start(parts, statistics, settings, is_stream=True)
                codebook = layout.codebook
            else:
                training = Training(parts, statistics, self.grid_, self._space_, settings)
                codebook = self._codebook()
            if is_first or not self.n_rows_seen_:
                self._schedule_ = Schedule(self.sigma_, training.settings.rate, training.settings.schedule_rows)
                self.n_rows_seen_ = 0
            online = self._online(training, codebook, self.n_rows_seen_)
            online.run_epoch()
            self.weights_ = online.codebook().reshape(*self.grid_.shape, -1)
            self.n_rows_seen_ = online.rule.step
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Train a new map, and return each row's unit."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @row_by_row
    def transform(self, X: Any) -> np.ndarray:
        """The position on the map of each row's unit, with the axes in the order of `shape`; NaN if it has none."""
        winners = self.predict(X)
        return np.vstack([self.grid_.positions, np.full(len(self.grid_.shape), np.nan)]).take(winners, axis=0)

    @property
    def _n_features_out(self) -> int:
        return len(self.grid_.shape)

    def _read(self, X: Any, sample_weight: Any, is_first: bool) -> tuple[Parts, ColumnStatistics, Settings]:
        settings, parts = check_settings(self), self._numeric_parts(X, sample_weight, is_first)
        settings = settings._replace(n_threads=parts.threads_for(self.n_threads))
        return parts, merged(parts.map(_statistics, settings.n_threads)), settings

    def _start(
        self, parts: Parts, statistics: ColumnStatistics, settings: Settings, is_stream: bool
    ) -> tuple[Training, Layout, Parts]:
        """Fix the grid and the space from a sample, which is returned too."""
        if not statistics.weight.all():
            raise ValueError(f"Column {parts.name(int(statistics.weight.argmin()))!r} has no observed value; drop it.")
        if settings.metric == COSINE and not (statistics.low.any() or statistics.high.any()):
            raise ValueError("Every row of X is zero, and so has no cosine distance.")
        X: Any = parts.whole.table.matrix if isinstance(parts, LocalParts) else None
        sample = parts.sample(sample_size(settings, X.nnz / X.shape[0] + 1 if sparse.issparse(X) else parts.shape[1]))
        layout = sample.map(lay_out, statistics, settings, self._seed_, parts.n_weighted, is_stream)[0]
        layout = layout._replace(codebook=np.require(layout.codebook, requirements=["C", "W", "A"]))
        self.scale_ = layout.scales
        self.grid_ = layout.grid
        self._typical_weight_ = layout.typical_weight
        self._space_, self.sigma_ = Space(settings.metric, self.scale_), settings.sigma_for(self.grid_)
        return Training(parts, statistics, self.grid_, self._space_, settings), layout, sample


def _batch_training(device: str) -> type[BatchTraining]:
    if device == "cpu":
        return BatchTraining
    from .card import CardTraining

    return CardTraining


def _statistics(some: Part, n_threads: int) -> ColumnStatistics:
    return column_statistics(some.table.numbers(), some.weights, some.table.name, n_threads=n_threads)
