"""The perceptron for classes."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if

from ..data.fitting import all_or_nothing
from ..data.parts import Part, Parts
from ..data.targets import class_numbers, class_vector, class_weights, numeric_targets
from ..sources.opening import gathered, row_by_row
from .base import BaseMLP, has_stochastic_solver
from .lessons import Examples, Targets


def _label_totals(some: Part) -> tuple[np.ndarray, np.ndarray]:
    """Each class and its weight; or for several labels a row, the extremes of each."""
    y = np.asarray(some.y)
    if y.ndim == 2 and y.shape[1] > 1:
        return np.array([y.min(axis=0), y.max(axis=0)]), np.ones(2)
    classes, numbers = class_vector(y, some.table.shape[0])
    return classes, np.bincount(numbers, some.weights).astype(np.float64)


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multilayer perceptron for two classes, many classes or many labels.

    It takes every argument of `sklearn.neural_network.MLPClassifier`, with the same meaning. Those that default to
    "auto" follow the size of the data; but once `learning_rate_init`, another schedule or another solver is named,
    they take scikit-learn's defaults. X may be an array, a sparse matrix, or a pandas or Polars frame with text,
    categorical and boolean columns and empty cells; a memory map, a Zarr or HDF5 array or `Chunks`; or a Dask array
    or frame.

    Parameters
    ----------
    learning_rate : {"auto", "constant", "cosine", "invscaling", "adaptive"}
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

    Attributes
    ----------
    coefs_, intercepts_ : lists of arrays
        They apply to `encode(X)`.
    estimators_ : list
        Each of the averaged networks.
    loss_curve_, validation_loss_curve_, validation_scores_ : lists
        A value for each epoch. scikit-learn's other attributes are there too.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> MLPClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    class_weight: Any
    classes_: np.ndarray

    def __init__(
        self,
        hidden_layer_sizes: Any = "auto",
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate: str = "auto",
        learning_rate_init: float | str = "auto",
        power_t: float = 0.5,
        max_iter: int | str = "auto",
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool | str = "auto",
        validation_fraction: float | str = "auto",
        beta_1: float = 0.9,
        beta_2: float | str = "auto",
        epsilon: float = 1e-8,
        n_iter_no_change: float | str = "auto",
        max_fun: int = 15000,
        dropout: float | str = "auto",
        weight_decay: float | str = "auto",
        n_networks: int | str = "auto",
        monitor: str = "loss",
        preprocess: bool = True,
        dtype: Any = "float32",
        n_threads: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self._store_arguments(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call must list all the `classes`."""
        is_first = not self.__sklearn_is_fitted__()
        if is_first and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot balance classes that it has not seen yet; give class_weight as a dict."
            )
        with all_or_nothing(self, afresh=is_first):
            if classes is not None:
                given = np.asarray(classes)
                listed = np.arange(given.shape[1]) if given.ndim == 2 else class_numbers(given, len(given))[0]
                if not is_first and not np.array_equal(listed, self.classes_):
                    raise ValueError(
                        f"classes={listed} is not the same as on last call to partial_fit: {self.classes_}."
                    )
                self.classes_ = listed
            self._fit(X, y, sample_weight, is_incremental=True)
        return self

    @row_by_row
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, or of each label."""
        return self._outputs(X, True)

    @row_by_row
    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @row_by_row
    def predict(self, X: Any) -> np.ndarray:
        probabilities = self._outputs(X, True)
        return (
            (probabilities > 0.5).astype(int) if self._is_multilabel_ else self.classes_[probabilities.argmax(axis=1)]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return accuracy_score(gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight))

    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None, stage: str) -> Targets:
        is_multilabel = y.ndim == 2 and y.shape[1] > 1
        if stage == "first":
            self._is_multilabel_ = is_multilabel
        elif is_multilabel != self._is_multilabel_:
            raise ValueError(f"y has shape {y.shape}, unlike the labels that the model was fitted on.")
        targets = (
            self._label_targets(y, n_rows, weights) if is_multilabel else self._class_targets(y, n_rows, weights, stage)
        )
        self._n_columns_ = len(self.classes_)
        return targets

    def _survey_targets(self, parts: Parts, stage: str) -> Targets:
        labels, totals = map(np.concatenate, zip(*parts.map(_label_totals), strict=True))
        if labels.ndim == 2 and self.class_weight == "balanced":
            raise ValueError(
                "Several labels a row can be balanced only in memory; give class_weight as a list of dicts."
            )
        return self._targets(labels, len(labels), totals, stage)

    def _label_targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None) -> Targets:
        values = numeric_targets(y, n_rows)
        if not ((values == 0) | (values == 1)).all():
            raise ValueError(
                "Unknown label type: y with several columns must hold only 0 and 1, a column for each label."
            )
        self.classes_ = getattr(self, "classes_", np.arange(y.shape[1]))
        if len(self.classes_) != y.shape[1]:
            raise ValueError(f"y has {y.shape[1]} labels, but the model has {len(self.classes_)}.")
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (1 if weights is None else weights)
        return Targets(values, weights, "logistic", y.shape[1])

    def _class_targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None, stage: str) -> Targets:
        present, numbers = class_vector(y, n_rows)
        self.classes_ = classes = getattr(self, "classes_", present)
        if classes is not present:
            places = {label: place for place, label in enumerate(classes.tolist())}
            if new := [label for label in present.tolist() if label not in places]:
                raise ValueError(f"y has classes {new} that are not among the model's, {classes.tolist()}.")
            if stage == "warm" and len(present) < len(classes):
                raise ValueError(f"warm_start needs y to have the same classes as before: {classes.tolist()}.")
            numbers = np.array([places[label] for label in present.tolist()])[numbers]
        if self.class_weight is not None:
            if self.class_weight != "balanced" or stage != "validation":
                self._class_weights_ = class_weights(self.class_weight, classes, numbers, weights)
            weights = self._class_weights_[numbers] * (1 if weights is None else weights)
        output = ("logistic", 1) if len(classes) == 2 else ("softmax", len(classes))
        return Targets(numbers[:, None], weights, *output, strata=numbers)

    def _score_outputs(self, outputs: np.ndarray, examples: Examples) -> float:
        chosen = outputs > 0.5 if self._is_multilabel_ else outputs.argmax(axis=1)[:, None]
        return float(np.average((chosen == examples.targets).all(axis=1), weights=examples.weights))
