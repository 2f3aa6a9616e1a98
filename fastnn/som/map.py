"""`SOM`: Kohonen's self-organizing map."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone
from sklearn.utils.validation import column_or_1d, has_fit_parameter

from ..data.arguments import check_sample_weight, check_threads
from ..data.blocks import rows_of
from ..data.checkpoints import Checkpoint
from ..data.fitting import all_or_nothing, check_fitted, draw_seed, fitted_property, fixed_seed
from ..data.sources.base import Source
from ..data.sources.opening import open_source, row_by_row
from ..data.tables import MissingAndSparseInputMixin, match_columns, set_columns
from ..data.targets import check_length, class_indices
from ..data.types import Auto, ColumnName, FilePath, Matrix, RandomStateLike, TableLike, VectorLike
from ..kernels.som import NO_UNIT
from ..schema import SavedEstimator
from . import imputation, metrics, schema
from .checkpoints import open_checkpoint
from .devices.base import Device
from .devices.choice import device_for
from .hyperparameters import FirstAndLast, Shape, check_hyperparameters
from .search import BestUnits, Search
from .state import FittedMap
from .training import continue_stream, start_stream, train_map


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MissingAndSparseInputMixin, SavedEstimator):
    """Kohonen's self-organizing map.

    A row's *winner* is its best-matching unit (BMU): the one whose weights are nearest. Units are numbered in row-major
    order. X may be an array, a numeric data frame or a SciPy sparse matrix; a memory map, a Zarr or HDF5 array or
    `Chunks`; or a Dask array or frame. NaN marks a missing cell.

    Parameters
    ----------
    shape : tuple of int, int or "auto"
        The number of units along each axis. "auto" gives about 5 sqrt(n) units for n distinct rows, up to 2,500.
    topology : {"rectangular", "hexagonal"}
    toroidal : bool
        Whether opposite edges are joined.
    algorithm : {"batch", "online"}
    n_epochs : int or "auto"
        Passes over the rows. 0 keeps the initialization.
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
        The number of rows over which `SOM.partial_fit` lowers the rate and the width.
    device : {"cpu", "cuda"}
        "cuda" needs the `cuda` extra, and also takes CuPy and PyTorch arrays that lie on the GPU.
    random_state : int, RandomState, Generator or None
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
        What each column is divided by.
    n_epochs_ : int
    sigma_ : (first, last)
    training_curve_ : array of shape (n_epochs_ + 1,)
        The quantization error of a sample of the rows, at the start and after each epoch.
    n_rows_seen_ : int
        The steps that the online rule has taken.
    unit_clusters_ : array of shape `shape`
        After `cluster_units`.
    n_features_in_ : int
    feature_names_in_ : array of str
        If the columns had such names.

    References
    ----------
    Kohonen (1982), "Self-organized formation of topologically correct feature maps".
    Kohonen (2013), "Essentials of the self-organizing map", for the batch rule.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X = load_iris().data
    >>> som = SOM(shape=(8, 5), topology="hexagonal").fit(X)
    >>> som.weights_.shape, som.predict(X).shape, som.transform(X).shape
    ((8, 5, 4), (150,), (150, 2))
    """

    __module__ = "fastnn"
    _schema = schema.MAP

    weights_ = fitted_property("_state_.weights", "Each unit's weights, in the units of X. They can be assigned to.")
    sigma_ = fitted_property("_state_.sigma", "The first and last widths of the neighbourhood.")
    n_rows_seen_ = fitted_property("_state_.n_rows_seen", "The place in the online rule's schedule.")
    _state_: FittedMap

    def __init__(
        self,
        shape: Shape = "auto",
        *,
        topology: str = "rectangular",
        toroidal: bool = False,
        algorithm: str = "batch",
        n_epochs: int | Auto = "auto",
        sigma: FirstAndLast | Auto = "auto",
        learning_rate: FirstAndLast = (0.5, 0.01),
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        init: str | ArrayLike = "pca",
        scale: str | None = None,
        schedule_rows: int = 100_000,
        device: str = "cpu",
        random_state: RandomStateLike = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.toroidal = toroidal
        self.algorithm = algorithm
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.learning_rate = learning_rate
        self.neighborhood = neighborhood
        self.metric = metric
        self.init = init
        self.scale = scale
        self.schedule_rows = schedule_rows
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state_")

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        checkpoint: Checkpoint | FilePath | None = None,
    ) -> Self:
        """Train a new map.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : ignored
        sample_weight : array-like of shape (n_rows,) or None
        checkpoint : Checkpoint, path or None
            A fit that was cut short goes on from its last writing.

        Returns
        -------
        self
        """
        device = device_for(self.device)
        hyperparameters = check_hyperparameters(vars(self))
        device.check_training(hyperparameters.metric, hyperparameters.is_online)
        source = self._open(X, sample_weight, device, is_fitted=False)
        rows = device.load(source, source.threads_for(self.n_threads))

        file = None
        if checkpoint is not None:
            file = open_checkpoint(checkpoint, device, rows, hyperparameters, fixed_seed(self.random_state))
        state = train_map(device, rows, hyperparameters, draw_seed(self.random_state), self.verbose, file)

        with all_or_nothing(self):
            set_columns(self, source.shape[1], source.names)
            self._store(state)
        return self

    def partial_fit(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> Self:
        """Learn from more rows by the online rule, going on from where the schedule is.

        The first call sets the scale and the initialization from its rows, and an automatic size from `schedule_rows`.
        After `fit`, the last rate and width hold.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : ignored
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        is_fitted = self.__sklearn_is_fitted__()
        device = device_for(self.device)
        hyperparameters = check_hyperparameters(vars(self))
        device.check_training(hyperparameters.metric, is_online=True)
        source = self._open(X, sample_weight, device, is_fitted)
        rows = device.load(source, source.threads_for(self.n_threads))

        state = self._state_ if is_fitted else start_stream(rows, hyperparameters, draw_seed(self.random_state))
        state = continue_stream(state, rows, hyperparameters)

        with all_or_nothing(self, afresh=not is_fitted):
            if not is_fitted:
                set_columns(self, source.shape[1], source.names)
            self._store(state)
        return self

    def fit_predict(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> np.ndarray:
        """Train a new map, and find each row's winner.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : ignored
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        units : array of shape (n_rows,)
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @row_by_row
    def predict(self, X: TableLike) -> np.ndarray:
        """Each row's winner.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        units : array of shape (n_rows,)
            -1 for a row whose cells are all missing or, under the cosine metric, zero.
        """
        rows, search = self._rows_and_search(X)
        return search.winners(rows)

    @row_by_row
    def transform(self, X: TableLike) -> np.ndarray:
        """The position on the map of each row's winner.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        positions : array of shape (n_rows, n_axes)
            With the axes in the order of `shape`; NaN for a row without a winner.
        """
        winners = self.predict(X)
        nowhere = np.full(len(self.grid_.shape), np.nan)
        return np.vstack([self.grid_.positions, nowhere]).take(winners, axis=0)

    def best_units(self, X: TableLike) -> BestUnits:
        """Each row's two nearest units, and its distances to them.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        units, distances : arrays of shape (n_rows, 2)
            As a named tuple.
        """
        rows, search = self._rows_and_search(X)
        return search.measure(rows, n_best=2)

    @row_by_row
    def outlier_score(self, X: TableLike) -> np.ndarray:
        """Each row's distance to its winner. A large one marks a row unlike those that the map was trained on.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        distances : array of shape (n_rows,)
        """
        rows, search = self._rows_and_search(X)
        return search.measure(rows).distances[:, 0]

    def quantization_error(self, X: TableLike, sample_weight: VectorLike = None) -> float:
        """The mean distance from a row to its winner, in the map's metric and scale.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        error : float
        """
        source, search = self._source_and_search(X, sample_weight)
        return metrics.quantization_error(source, search)

    def topographic_error(self, X: TableLike, sample_weight: VectorLike = None) -> float:
        """The share of rows whose two nearest units are not adjacent.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        error : float
        """
        source, search = self._source_and_search(X, sample_weight)
        return metrics.topographic_error(source, search, self.grid_)

    def score(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """Minus the quantization error, so that more is better.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : ignored
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        score : float
        """
        return -self.quantization_error(X, sample_weight)

    def umatrix(self) -> np.ndarray:
        """The U-matrix: each unit's mean distance to its neighbours.

        Returns
        -------
        distances : array of shape `shape`
        """
        return metrics.umatrix(self._fitted())

    def hits(self, X: TableLike, sample_weight: VectorLike = None) -> np.ndarray:
        """How many rows, or how much weight, each unit wins.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        hits : array of shape `shape`
        """
        winners = np.asarray(self.predict(X))
        weights = check_sample_weight(sample_weight, len(winners))
        hits_after_no_unit = np.bincount(winners + 1, weights, self.grid_.n_units + 1)
        return hits_after_no_unit[1:].reshape(self.grid_.shape)

    def component_planes(self) -> dict[ColumnName, np.ndarray]:
        """Each column's weights in the shape of the map.

        Returns
        -------
        planes : dict
            By the column's name, or else its number.
        """
        planes = self._fitted().codebook.T.reshape(-1, *self.grid_.shape).copy()
        return dict(zip(self._column_names_ or range(len(planes)), planes, strict=True))

    def rows_by_unit(self, X: TableLike) -> list[np.ndarray]:
        """The rows that each unit wins.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        rows : list of arrays
            For each unit, positions in X.
        """
        winners = np.asarray(self.predict(X))
        order = np.argsort(winners, kind="stable")
        unit_starts = np.searchsorted(winners[order], np.arange(self.grid_.n_units))
        return np.split(order, unit_starts)[1:]

    @row_by_row
    def impute(self, X: TableLike) -> np.ndarray:
        """Take each missing cell from the row's winner. A row without one gets the mean of all units.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        filled : float64 array of shape (n_rows, n_features_in_)
            A copy, with the columns in their fitted order.
        """
        rows, search = self._rows_and_search(X)
        return imputation.impute(rows, self._state_.codebook, search)

    def cluster_units(self, clusterer: BaseEstimator, X: TableLike = None) -> np.ndarray:
        """Group the units, and keep the result as `unit_clusters_`.

        Parameters
        ----------
        clusterer : a scikit-learn clusterer
            A clone of it sees the units in the map's scale.
        X : table of shape (n_rows, n_features_in_) or None
            Given rows, a clusterer that takes weights counts each unit by its hits.

        Returns
        -------
        clusters : array of shape `shape`
        """
        state = self._fitted()
        units = state.space.place_units(state.codebook).copy()
        is_weighted = X is not None and has_fit_parameter(clusterer, "sample_weight")
        options = {"sample_weight": self.hits(X).ravel()} if is_weighted else {}
        self.unit_clusters_ = np.reshape(clone(clusterer).fit_predict(units, **options), state.grid.shape)
        return self.unit_clusters_

    @row_by_row
    def predict_cluster(self, X: TableLike) -> np.ndarray:
        """The cluster of each row's winner, after `cluster_units`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        clusters : array of shape (n_rows,)
            -1 for a row without a winner.
        """
        winners = self.predict(X)
        if not hasattr(self, "unit_clusters_"):
            raise ValueError("The units have no clusters yet: call cluster_units first.")
        return np.append(self.unit_clusters_, -1)[winners]

    def class_counts(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """How much of each class every unit wins.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        classes : array of shape (n_classes,)
        counts : array of shape (*shape, n_classes)
        """
        winners = np.asarray(self.predict(X))
        labels = column_or_1d(y, warn=True)
        check_length(labels, len(winners))
        classes, indices = class_indices(labels)
        weights = check_sample_weight(sample_weight, len(winners))
        has_winner = winners != NO_UNIT
        cells = (winners * len(classes) + indices)[has_winner]
        counts = np.bincount(cells, rows_of(weights, has_winner), self.grid_.n_units * len(classes))
        return classes, counts.reshape(*self.grid_.shape, -1)

    def label_units(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> np.ndarray:
        """Each unit's commonest class. A unit that wins no row takes the nearest labelled one's.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        labels : array of shape `shape`
        """
        classes, counts = self.class_counts(X, y, sample_weight)
        counts = counts.reshape(-1, len(classes))
        labelled = np.flatnonzero(counts.any(axis=1))
        if not len(labelled):
            raise ValueError("No row of X has a unit, so no unit can be labelled.")
        codebook = self._state_.codebook
        n_threads = check_threads(self.n_threads)
        search = device_for(self.device).search(codebook[labelled], self._state_.space, len(codebook), n_threads)
        nearest_labelled = labelled[search.winners(codebook)]
        nearest_labelled[labelled] = labelled  # Of two equal units, each keeps its own.
        return classes[counts.argmax(axis=1)[nearest_labelled]].reshape(self.grid_.shape)

    @property
    def _n_features_out(self) -> int:
        return len(self.grid_.shape)

    def _store(self, state: FittedMap) -> None:
        """Take a fitted state, and set the attributes that follow from it."""
        self._state_ = state
        self.grid_ = state.grid
        self.scale_ = state.space.scales
        if state.n_epochs is not None:
            self.n_epochs_ = state.n_epochs
            self.training_curve_ = state.training_curve

    def _fitted(self) -> FittedMap:
        check_fitted(self)
        return self._state_

    def _open(self, X: TableLike, sample_weight: VectorLike, device: Device, is_fitted: bool) -> Source:
        weights = device.vector(sample_weight)
        source = open_source(self, device.table(X), None, weights, is_fitted=is_fitted, is_supervised=False)
        device.check_source(source)
        return source

    def _rows_and_search(self, X: TableLike) -> tuple[Matrix, Search]:
        state = self._fitted()
        device = device_for(self.device)
        rows = match_columns(self, device.table(X)).numbers()
        return rows, device.search(state.codebook, state.space, rows.shape[0], check_threads(self.n_threads))

    def _source_and_search(self, X: TableLike, sample_weight: VectorLike) -> tuple[Source, Search]:
        state = self._fitted()
        device = device_for(self.device)
        source = self._open(X, sample_weight, device, is_fitted=True)
        return source, device.search(state.codebook, state.space, source.shape[0], source.threads_for(self.n_threads))
