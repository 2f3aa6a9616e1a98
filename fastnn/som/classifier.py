"""Classification by a labelled map."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from ..data.arguments import check_threads
from ..data.fitting import all_or_nothing, check_fitted
from ..data.tables import MissingAndSparseInputMixin, match_columns, read_table, set_columns
from ..data.targets import class_indices, read_targets
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike
from ..schema import SavedEstimator
from . import schema
from .devices.choice import device_for
from .hyperparameters import FirstAndLast, Shape
from .map import SOM


class SOMClassifier(ClassifierMixin, MissingAndSparseInputMixin, SavedEstimator):
    """Trains a map without the labels, and gives each row the classes of the nearest unit that won training rows.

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
    metric : str
        Any of `SOM`'s.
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
    som_ : SOM
    classes_ : array of shape (n_classes,)
    class_counts_ : array of shape (*shape, n_classes)
        How much of each class every unit won.

    References
    ----------
    Kohonen (1982), "Self-organized formation of topologically correct feature maps".
    Kohonen (2013), "Essentials of the self-organizing map", for the batch rule.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SOMClassifier().fit(X, y).score(X, y) > 0.9
    True
    """

    __module__ = "fastnn"
    _schema = schema.CLASSIFIER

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

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Train a map, and count the classes that each unit wins.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        table = read_table(device_for(self.device).table(X))
        labels = column_or_1d(read_targets(self, y, table.shape[0]), warn=True)
        class_indices(labels)  # Bad labels are reported before the training, not after it.
        som = SOM(**self.get_params(deep=False)).fit(table, sample_weight=sample_weight)
        classes, counts = som.class_counts(table, labels, sample_weight)
        with all_or_nothing(self):
            set_columns(self, table.shape[1], table.names)
            self.som_ = som
            self.classes_ = classes
            self.class_counts_ = counts
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The class shares of each row's nearest labelled unit. A row without a unit gets those of all rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        probabilities : array of shape (n_rows, n_classes)
        """
        shares, winners = self._shares_and_winners(X)
        return shares.take(winners, axis=0)

    def predict(self, X: TableLike) -> np.ndarray:
        """The commonest class of each row's nearest labelled unit.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,)
        """
        shares, winners = self._shares_and_winners(X)
        return self.classes_[shares.argmax(axis=1)][winners]

    def _shares_and_winners(self, X: TableLike) -> tuple[np.ndarray, np.ndarray]:
        """The class shares of each labelled unit and then of all rows, and each row's index among them."""
        check_fitted(self)
        counts = self.class_counts_.reshape(-1, len(self.classes_))
        labelled = np.flatnonzero(counts.any(axis=1))
        counts = np.vstack([counts[labelled], counts.sum(axis=0)])

        state = self.som_._state_
        device = device_for(self.device)
        rows = match_columns(self, device.table(X)).numbers()
        search = device.search(state.codebook[labelled], state.space, rows.shape[0], check_threads(self.n_threads))
        return counts / counts.sum(axis=1, keepdims=True), search.winners(rows)
