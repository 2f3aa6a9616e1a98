"""The estimators of cascade-correlation."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from ..data.arguments import check_threads
from ..data.fitting import fitted_property
from ..data.sources.base import Source
from ..data.target_encoders import ClassEncoder, NumberEncoder, fit_class_encoder, fit_number_encoder
from ..data.types import TableLike
from ..mlp.losses import Loss, classification_loss
from . import schema
from .base import EncodedRows, Encoder, GrowingNetwork
from .candidates import CandidatePool
from .cascade_correlation import Cascade, cascade_outputs, grow_cascade


class _CascadeNetwork(GrowingNetwork[Cascade, Encoder]):
    @abstractmethod
    def _loss(self, encoder: Encoder) -> Loss: ...

    def _grow(self, rows: EncodedRows, encoder: Encoder, pool: CandidatePool) -> Iterator[Cascade]:
        return grow_cascade(*rows, self._loss(encoder).kind.output, encoder.n_outputs, pool)

    def _row_losses(self, network: Cascade, rows: EncodedRows, encoder: Encoder) -> np.ndarray:
        outputs = cascade_outputs(network, rows.inputs, check_threads(self.n_threads))
        return self._loss(encoder).of_rows(outputs, rows.targets)

    def _outputs(self, X: TableLike) -> np.ndarray:
        blocks = self._input_blocks(X)
        n_threads = check_threads(self.n_threads)
        return np.concatenate([cascade_outputs(self.network_, inputs, n_threads) for inputs in blocks])


class CascadeClassifier(ClassifierMixin, _CascadeNetwork[ClassEncoder]):
    """Starts as logistic regression, and adds frozen tanh units that each see the inputs and all earlier units.

    Each new unit is the candidate that correlates best with the errors. X may be any table that `MLPClassifier` takes.

    Parameters
    ----------
    max_units : int
    n_candidates : int
        How many initializations each new unit is tried from.
    early_stopping : bool
        Above 50 rows, keep the size with the lowest loss on held-out rows. Otherwise grow until all rows are right.
    validation_fraction : float
    random_state : int, RandomState, Generator or None
    verbose : bool
        Show a progress bar.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    n_units_, n_parameters_ : int
    network_ : Cascade
        Its weights apply to the inputs in `input_names_`.
    loss_curve_ : list
        For each size that was tried; on the held-out rows if there are any.

    References
    ----------
    Fahlman and Lebiere (1990), "The cascade-correlation learning architecture".

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    >>> CascadeClassifier(random_state=0).fit(X, y).predict(X)
    array([0, 1, 1, 0])
    """

    __module__ = "fastnn"
    _schema = schema.CASCADE_CLASSIFIER

    classes_ = fitted_property("_target_encoder_.classes", "The sorted classes.")

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probability of each class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        probabilities : array of shape (n_rows, n_classes)
        """
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if len(self.classes_) == 2 else outputs

    def predict(self, X: TableLike) -> np.ndarray:
        """The likeliest class.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,)
        """
        probabilities = self.predict_proba(X)
        return self._target_encoder_.predictions(probabilities)

    def _fit_target_encoder(self, source: Source) -> ClassEncoder:
        return fit_class_encoder(source)

    def _loss(self, encoder: ClassEncoder) -> Loss:
        return classification_loss(encoder)


class CascadeRegressor(RegressorMixin, _CascadeNetwork[NumberEncoder]):
    """As `CascadeClassifier`, starting from linear regression, for one or several numeric targets.

    Parameters
    ----------
    max_units : int
    n_candidates : int
        How many initializations each new unit is tried from.
    early_stopping : bool
        Above 50 rows, keep the size with the lowest loss on held-out rows. Otherwise grow until all rows are right.
    validation_fraction : float
    random_state : int, RandomState, Generator or None
    verbose : bool
        Show a progress bar.
    n_threads : int or None
        By default Numba's thread count. It does not change the result.

    Attributes
    ----------
    target_mean_, target_scale_ : arrays of shape (n_outputs,)
        A prediction is the network's output times the scale, plus the mean.
    n_units_, n_parameters_ : int
    network_ : Cascade
        Its weights apply to the inputs in `input_names_`.
    loss_curve_ : list
        For each size that was tried; on the held-out rows if there are any.

    References
    ----------
    Fahlman and Lebiere (1990), "The cascade-correlation learning architecture".

    Examples
    --------
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 300)[:, None]
    >>> CascadeRegressor(random_state=0).fit(X, np.sin(2 * X[:, 0])).score(X, np.sin(2 * X[:, 0])) > 0.95
    True
    """

    __module__ = "fastnn"
    _schema = schema.CASCADE_REGRESSOR

    target_mean_ = fitted_property("_target_encoder_.mean", "Of each target.")
    target_scale_ = fitted_property("_target_encoder_.scale", "Each target's deviation, or 1 if it is constant.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: TableLike) -> np.ndarray:
        """The prediction for each row, in the units of y.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,) or (n_rows, n_outputs)
        """
        outputs = self._outputs(X)
        return self._target_encoder_.predictions(outputs)

    def _fit_target_encoder(self, source: Source) -> NumberEncoder:
        return fit_number_encoder(source, "standard")

    def _loss(self, encoder: NumberEncoder) -> Loss:
        return Loss("squared_error")
