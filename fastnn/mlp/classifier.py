"""The multilayer perceptron for classes."""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..data.fitting import all_or_nothing, fitted_property
from ..data.sources.base import Source
from ..data.sources.opening import gathered, row_by_row
from ..data.target_encoders import (
    ClassEncoder,
    ClassWeight,
    MultilabelEncoder,
    TargetEncoder,
    count_labels,
    fit_class_encoder,
    weighted_class_encoder,
)
from ..data.targets import class_indices
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike
from . import schema
from .base import BaseMLP, RawRows, has_stochastic_solver
from .hyperparameters import LayerSizes
from .losses import Loss, classification_loss
from .state import FittedMLP


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multilayer perceptron (MLP) for two classes, many classes or many labels.

    It takes every argument of `sklearn.neural_network.MLPClassifier`, with the same meaning. Those that default to
    "auto" follow the size of the data; but once `learning_rate_init`, another schedule or another solver is set,
    they take scikit-learn's defaults. X may be an array, a sparse matrix, or a pandas or Polars frame with text,
    categorical and boolean columns and empty cells; a memory map, a Zarr or HDF5 array or `Chunks`; or a Dask array
    or frame.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, int or "auto"
        The number of units in each hidden layer. () gives a linear model.
    activation : {"relu", "tanh", "logistic", "identity"}
        Of the hidden layers.
    solver : {"adam", "sgd", "lbfgs"}
    alpha : float
        The strength of the L2 penalty, which is divided by the total weight of a batch.
    batch_size : int or "auto"
        The rows in each step. L-BFGS takes all of them.
    learning_rate : {"auto", "constant", "cosine", "invscaling", "adaptive"}
        The schedule of the rate. The cosine rises over the first 5% of the steps, and falls to zero. Only "sgd" has
        the last two: "invscaling" divides the rate by the rows seen to the power `power_t`, and "adaptive" divides it
        by 5 whenever progress stalls.
    learning_rate_init : float or "auto"
        The rate, or the peak of the cosine.
    power_t : float
        The exponent of "invscaling".
    max_iter : int or "auto"
        The most epochs in one call, or the most iterations of L-BFGS.
    shuffle : bool
        Whether each epoch takes the rows in a new random order.
    random_state : int, RandomState, Generator or None
        Of the initialization, the shuffling, the dropout and the validation split.
    tol : float
        An epoch must gain this much to count as progress. For L-BFGS, the gradient at which it stops.
    verbose : bool
        Show a progress bar.
    warm_start : bool
        Whether `fit` goes on from the fitted weights and encoders.
    momentum : float
        Of "sgd", from 0 to 1.
    nesterovs_momentum : bool
        Whether "sgd" uses Nesterov's form of it.
    early_stopping : bool or "auto"
        Hold out rows, stop when they show no progress, and restore each network's best weights.
    validation_fraction : float or "auto"
        The share of rows to hold out.
    beta_1 : float
        The decay of Adam's mean of the gradient.
    beta_2 : float or "auto"
        The decay of Adam's mean of its square.
    epsilon : float
        What Adam adds to its denominator.
    n_iter_no_change : int, infinity or "auto"
        Training stops after more than this many epochs without progress.
    max_fun : int
        The most evaluations of the loss by L-BFGS.
    dropout : float or "auto"
        The share of hidden units dropped in each step.
    weight_decay : float or "auto"
        Each step shrinks the weights by this times the rate, apart from the gradient.
    n_networks : int or "auto"
        How many networks to train and average. With `hidden_layer_sizes` given, "auto" means 1.
    monitor : {"loss", "score"}
        What early stopping watches.
    preprocess : bool
        Encode and scale the table inside the model; see `encode`.
    dtype : {"float32", "float64"}
        The precision of the network. L-BFGS always uses float64.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.
    class_weight : dict, "balanced" or None
        Each class's weight. For several labels a row, a list with a dict for each.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coefs_, intercepts_ : lists of arrays
        Each layer's weights and biases. They apply to `encode(X)`.
    estimators_ : list
        A fitted model for each of the averaged networks.
    hidden_layer_sizes_ : tuple of int
    n_networks_, n_layers_, n_outputs_, n_parameters_ : int
    out_activation_ : str
    loss_curve_, validation_loss_curve_, validation_scores_ : lists
        A mean over the networks for each epoch. The last two are None where they were not recorded.
    loss_, best_loss_, best_validation_score_ : float
    n_iter_ : int
        The epochs of the latest call.
    t_ : int
        The rows that a network has learned from, counted at each visit.
    n_features_in_ : int
    feature_names_in_ : array of str
        If the columns had such names.
    input_names_ : list of str
        What each input of the first layer stands for.

    References
    ----------
    Rumelhart, Hinton and Williams (1986), "Learning representations by back-propagating errors".
    Kingma and Ba (2015), "Adam: a method for stochastic optimization".
    Loshchilov and Hutter (2019), "Decoupled weight decay regularization".

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> MLPClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    __module__ = "fastnn"
    _schema = schema.CLASSIFIER

    classes_ = fitted_property("_state_.target_encoder.classes", "The sorted classes, or the numbers of the labels.")

    def __init__(
        self,
        hidden_layer_sizes: LayerSizes = "auto",
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | Auto = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | Auto = "auto",
        power_t: float = 0.5,
        max_iter: int | Auto = "auto",
        shuffle: bool = True,
        random_state: RandomStateLike = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool | Auto = "auto",
        validation_fraction: float | Auto = "auto",
        beta_1: float = 0.9,
        beta_2: float | Auto = "auto",
        epsilon: float = 1e-8,
        n_iter_no_change: float | Auto = "auto",
        max_fun: int = 15000,
        dropout: float | Auto = "auto",
        weight_decay: float | Auto = "auto",
        n_networks: int | Auto = "auto",
        monitor: str = "loss",
        preprocess: bool = True,
        dtype: DTypeLike = "float32",
        n_threads: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._store_arguments(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None, classes: VectorLike = None
    ) -> Self:
        """Train for one epoch on these rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
        sample_weight : array-like of shape (n_rows,) or None
        classes : array-like of shape (n_classes,) or None
            All the classes that the stream will have. The first call needs them.

        Returns
        -------
        self
        """
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot balance classes that it has not seen yet; give class_weight as a dict."
            )
        fit_target_encoder = partial(self._stream_target_encoder, self._stream_classes(classes))
        with all_or_nothing(self, afresh=not self.__sklearn_is_fitted__()):
            self._fit(RawRows(X, y, sample_weight), fit_target_encoder, is_incremental=True)
        return self

    @row_by_row
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probability of each class, or of each label.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        probabilities : array of shape (n_rows, n_classes)
            In the order of `classes_`; float32 if X is.
        """
        return self._outputs(X, True)

    @row_by_row
    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        log_probabilities : array of shape (n_rows, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @row_by_row
    def predict(self, X: TableLike) -> np.ndarray:
        """The likeliest class, or each label whose probability is over a half.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,) or (n_rows, n_labels)
        """
        probabilities = self._outputs(X, True)
        return self._state_.target_encoder.predictions(probabilities)

    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """The accuracy.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : array-like of shape (n_rows,) or (n_rows, n_labels)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        accuracy : float
            With several labels, a row is right only if all are.
        """
        return accuracy_score(gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight))

    def _fit_target_encoder(self, source: Source, previous: FittedMLP | None) -> TargetEncoder:
        n_labels = count_labels(source)
        if previous is not None and isinstance(previous.target_encoder, MultilabelEncoder):
            return MultilabelEncoder(self.classes_, self.class_weight)
        if previous is None and n_labels > 1:
            return MultilabelEncoder(np.arange(n_labels), self.class_weight)
        if n_labels > 1:
            raise ValueError(f"y has {n_labels} columns, unlike the labels that the model was fitted on.")
        encoder = fit_class_encoder(source, self.class_weight)
        if previous is None:
            return encoder
        if encoder.classes.tolist() != self.classes_.tolist():
            raise ValueError(
                f"warm_start needs y to have the same classes as before, {self.classes_.tolist()}; "
                f"got {encoder.classes.tolist()}."
            )
        return ClassEncoder(self.classes_, encoder.class_weights)

    def _stream_classes(self, classes: VectorLike) -> np.ndarray:
        is_first = not self.__sklearn_is_fitted__()
        if classes is None:
            if is_first:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            return self.classes_
        given = np.asarray(classes)
        listed = np.arange(given.shape[1]) if given.ndim == 2 else class_indices(given)[0]
        if not is_first and not np.array_equal(listed, self.classes_):
            raise ValueError(f"classes={listed} is not the same as on last call to partial_fit: {self.classes_}.")
        return listed

    def _stream_target_encoder(self, classes: np.ndarray, source: Source, previous: FittedMLP | None) -> TargetEncoder:
        if previous is None:
            is_multilabel = count_labels(source) > 1
        else:
            is_multilabel = isinstance(previous.target_encoder, MultilabelEncoder)
        if is_multilabel:
            return MultilabelEncoder(classes, self.class_weight)
        return weighted_class_encoder(classes, self.class_weight)

    def _loss_for(self, target_encoder: TargetEncoder) -> Loss:
        return classification_loss(target_encoder)
