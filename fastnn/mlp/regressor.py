"""The multilayer perceptron for numbers."""

from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ..data.arguments import check_choice
from ..data.fitting import all_or_nothing, fitted_property
from ..data.sources.base import Source
from ..data.sources.opening import gathered, row_by_row
from ..data.target_encoders import (
    NumberEncoder,
    TargetEncoder,
    TargetScaling,
    fit_number_encoder,
    updated_number_encoder,
)
from ..data.types import Auto, RandomStateLike, TableLike, VectorLike
from . import schema
from .base import BaseMLP, RawRows, has_stochastic_solver
from .hyperparameters import LayerSizes
from .losses import REGRESSION_LOSSES, Loss, regression_loss
from .state import FittedMLP


class MLPRegressor(RegressorMixin, BaseMLP):
    """A multilayer perceptron (MLP) for one or several numeric targets.

    It takes every argument of `sklearn.neural_network.MLPRegressor`, with the same meaning. Those that default to
    "auto" follow the size of the data; but once `learning_rate_init`, another schedule or another solver is set,
    they take scikit-learn's defaults. X may be an array, a sparse matrix, or a pandas or Polars frame with text,
    categorical and boolean columns and empty cells; a memory map, a Zarr or HDF5 array or `Chunks`; or a Dask array
    or frame.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "huber"}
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
    huber_delta : float
        Where Huber's loss turns linear: in deviations of the target, or without `preprocess` in its units.

    Attributes
    ----------
    target_mean_, target_scale_ : arrays of shape (n_outputs,)
        A prediction is the network's output times the scale, plus the mean. Losses are those of the scaled targets.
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
    >>> import numpy as np
    >>> X = np.linspace(-3, 3, 500)[:, None]
    >>> MLPRegressor(random_state=0).fit(X, np.sin(X[:, 0])).score(X, np.sin(X[:, 0])) > 0.98
    True
    """

    __module__ = "fastnn"
    _schema = schema.REGRESSOR

    target_mean_ = fitted_property("_state_.target_encoder.mean", "What is added to each scaled output.")
    target_scale_ = fitted_property("_state_.target_encoder.scale", "What each output is multiplied by.")

    def __init__(
        self,
        loss: str = "squared_error",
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
        huber_delta: float = 1.0,
    ) -> None:
        self._store_arguments(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Train for one epoch on these rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        with all_or_nothing(self, afresh=not self.__sklearn_is_fitted__()):
            self._fit(RawRows(X, y, sample_weight), self._stream_target_encoder, is_incremental=True)
        return self

    @row_by_row
    def predict(self, X: TableLike) -> np.ndarray:
        """The prediction for each row, in the units of y.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : float64 array of shape (n_rows,) or (n_rows, n_outputs)
        """
        outputs = self._outputs(X, False)
        return self._state_.target_encoder.predictions(outputs)

    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """The coefficient of determination.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        r_squared : float
            The mean over the outputs.
        """
        return r2_score(gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight))

    def _fit_target_encoder(self, source: Source, previous: FittedMLP | None) -> TargetEncoder:
        if previous is None:
            return fit_number_encoder(source, self._target_scaling())
        if self._checked_loss().kind.output != previous.networks.output:
            change = f"from {previous.loss.name!r} to {self.loss!r}"
            raise ValueError(f"Training cannot go on with the loss changed {change}. Fit afresh.")
        return previous.target_encoder

    def _stream_target_encoder(self, source: Source, previous: FittedMLP | None) -> TargetEncoder:
        """It follows the stream for as long as the input encoder does."""
        encoder = self._fit_target_encoder(source, previous)
        if previous is None or previous.input_encoder.is_settled:
            return encoder
        assert isinstance(encoder, NumberEncoder)
        return updated_number_encoder(encoder, source, self._target_scaling(), previous.input_encoder.n_rows)

    def _checked_loss(self) -> Loss:
        return regression_loss(check_choice("loss", self.loss, REGRESSION_LOSSES), vars(self))

    def _target_scaling(self) -> TargetScaling:
        return self._checked_loss().kind.target_scaling if self.preprocess else "none"

    def _loss_for(self, target_encoder: TargetEncoder) -> Loss:
        return self._checked_loss()
