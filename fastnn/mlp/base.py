"""What the classifier and the regressor share: the fit, the fitted attributes and the forward pass."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from ..data.arguments import check_flag, check_threads
from ..data.checkpoints import Checkpoint
from ..data.encoder import InputEncoder, continued_input_encoder, fit_input_encoder
from ..data.fitting import all_or_nothing, check_fitted, draw_seed, fixed_seed
from ..data.sources.base import Part, Source
from ..data.sources.memory import read_labelled
from ..data.sources.opening import open_source
from ..data.tables import Names, match_columns, set_columns
from ..data.target_encoders import TargetEncoder
from ..data.types import FilePath, Matrix, TableLike, VectorLike
from ..kernels.mlp import ALL_ROWS, predict_rows
from ..schema import SavedEstimator
from .attributes import BIASES, WEIGHTS, LayerViews, summarize
from .backends.choice import backend_for
from .checkpoints import open_checkpoint
from .defaults import ProblemSize
from .examples import ExampleEncoder
from .hyperparameters import Hyperparameters, hidden_sizes, resolve_hyperparameters
from .losses import Loss
from .networks import Architecture, Networks, random_networks
from .state import FittedMLP
from .training import train_networks

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)
# Up to this many multiply-adds, a plain array goes straight to the kernel on the calling thread.
_DIRECT_WORK = 5e6
# With clipped inputs and standardised targets, no healthy fit has a loss this many times its largest target.
_MAX_RELATIVE_LOSS = 1e8


class RawRows(NamedTuple):
    """As the user passed them."""

    X: TableLike
    y: VectorLike
    sample_weight: VectorLike


def has_stochastic_solver(model: "BaseMLP") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'.")
    return True


@dataclass(frozen=True, slots=True)
class _DirectCall:
    """What a prediction of a few plain rows needs, looked up once."""

    n_inputs: int
    max_rows: int
    n_outputs: int
    scaling: np.ndarray
    networks: Networks


class BaseMLP(SavedEstimator, ABC):
    """A multilayer perceptron (MLP). The subclasses store the arguments, and say what the targets mean."""

    _state_: FittedMLP
    _direct_: _DirectCall | None = None

    @abstractmethod
    def _fit_target_encoder(self, source: Source, previous: FittedMLP | None) -> TargetEncoder:
        """For `fit`, which has a `previous` state only in a warm start."""

    @abstractmethod
    def _loss_for(self, target_encoder: TargetEncoder) -> Loss: ...

    def _store_arguments(self, arguments: dict[str, object]) -> None:
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.preprocess is True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_state_")

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        X_val: TableLike = None,
        y_val: VectorLike = None,
        sample_weight_val: VectorLike = None,
        checkpoint: Checkpoint | FilePath | None = None,
    ) -> Self:
        """Train on X and y.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            It may be left out if X is `Chunks` that bring their own.
        sample_weight : array-like of shape (n_rows,) or None
        X_val, y_val, sample_weight_val : like the above, or None
            A validation set. It gives validation curves, and replaces the split of `early_stopping`.
        checkpoint : Checkpoint, path or None
            A fit that was cut short goes on from its last writing.

        Returns
        -------
        self
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        validation = None if X_val is None else RawRows(X_val, y_val, sample_weight_val)
        is_warm = check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        with all_or_nothing(self, afresh=not is_warm):
            self._fit(RawRows(X, y, sample_weight), self._fit_target_encoder, validation, checkpoint)
        return self

    def _fit(
        self,
        rows: RawRows,
        fit_target_encoder: Callable[[Source, FittedMLP | None], TargetEncoder],
        validation: RawRows | None = None,
        checkpoint: Checkpoint | FilePath | None = None,
        is_incremental: bool = False,
    ) -> None:
        """Every kind of fit: afresh, a warm start, or one epoch of a stream."""
        previous = self._state_ if self.__sklearn_is_fitted__() else None

        # Validate, and choose the source.
        source = open_source(self, *rows, is_fitted=previous is not None, is_supervised=True)
        n_threads = source.threads_for(self.n_threads)
        if previous is None:
            set_columns(self, source.shape[1], source.names)

        # Fit the encoders.
        target_encoder = fit_target_encoder(source, previous)
        loss = self._loss_for(target_encoder)
        weighted_source = source.reweighted(target_encoder.row_weights)
        input_encoder = self._fit_input_encoder(weighted_source, previous, is_incremental, n_threads)

        # Settle the hyperparameters, and the networks to start from.
        size = ProblemSize(weighted_source.n_weighted, input_encoder.n_inputs, target_encoder.n_outputs)
        hyperparameters = resolve_hyperparameters(vars(self), loss, size, is_incremental, validation is not None)
        if hyperparameters.is_lbfgs and (validation is not None or checkpoint is not None):
            raise ValueError("solver='lbfgs' takes neither X_val and y_val nor a checkpoint; leave them out.")
        if previous is None and input_encoder.clips:
            hyperparameters = hyperparameters._replace(max_relative_loss=_MAX_RELATIVE_LOSS)
        if previous is None:
            networks = self._initial_networks(size, loss, hyperparameters)
        else:
            networks = self._continued_networks(previous.networks, hyperparameters)

        # Train.
        encoder = ExampleEncoder(input_encoder, target_encoder, loss, hyperparameters.dtype, n_threads)
        validation_set = None if validation is None else encoder.validation_examples(self._read_validation(validation))
        backend = backend_for(source, encoder, validation_set, hyperparameters, networks.histories[0].seed)
        checkpoints = None
        if checkpoint is not None:
            seed = fixed_seed(self.random_state)
            checkpoints = open_checkpoint(checkpoint, networks, backend, hyperparameters, input_encoder.scaling, seed)
        networks = train_networks(networks, backend, hyperparameters, n_threads, self.verbose, checkpoints)

        self._store(FittedMLP(input_encoder, target_encoder, loss, networks))

    def _fit_input_encoder(
        self, source: Source, previous: FittedMLP | None, is_incremental: bool, n_threads: int
    ) -> InputEncoder:
        if previous is not None:
            return continued_input_encoder(previous.input_encoder, source, is_incremental, n_threads)
        # A network without hidden layers is a linear model, and must extrapolate.
        clips = hidden_sizes(self.hidden_layer_sizes) != ()
        enabled = check_flag("preprocess", self.preprocess)
        return fit_input_encoder(source, enabled=enabled, clips=clips, is_stream=is_incremental, n_threads=n_threads)

    def _initial_networks(self, size: ProblemSize, loss: Loss, hyperparameters: Hyperparameters) -> Networks:
        widths = (size.n_inputs, *hyperparameters.hidden, size.n_outputs)
        architecture = Architecture(widths, hyperparameters.activation, loss.kind.output)
        rng = self.random_state
        if not isinstance(rng, np.random.RandomState):
            rng = np.random.RandomState(draw_seed(rng) % 2**32)
        return random_networks(architecture, hyperparameters.dtype, hyperparameters.n_networks, rng)

    def _continued_networks(self, networks: Networks, hyperparameters: Hyperparameters) -> Networks:
        """A copy to train further. As in scikit-learn, only `partial_fit` keeps the solver's state."""
        before_and_now = {
            "hidden_layer_sizes": (networks.widths[1:-1], hidden_sizes(self.hidden_layer_sizes)),
            "activation": (networks.activation, hyperparameters.activation),
            "dtype": (networks.parameters.dtype, hyperparameters.dtype),
        }
        for name, (before, now) in before_and_now.items():
            if now is not None and now != before:
                raise ValueError(f"Training cannot go on with {name} changed from {before} to {now}. Fit afresh.")
        networks = networks.copy()
        if not hyperparameters.is_incremental:
            networks.restart()
        return networks

    def _read_validation(self, rows: RawRows) -> Part:
        return read_labelled(self, match_columns(self, rows.X), rows.y, rows.sample_weight)

    def _store(self, state: FittedMLP) -> None:
        """Take a fitted state, and set the attributes that follow from it."""
        self._state_ = state
        networks = state.networks
        encoder = state.input_encoder
        max_rows = max(1, int(_DIRECT_WORK / networks.parameters.size)) if encoder.is_plain else 0
        n_outputs = state.target_encoder.n_columns
        self._direct_ = _DirectCall(networks.widths[0], max_rows, n_outputs, encoder.scaling, networks)
        self.__dict__.update(summarize(networks)._asdict())

    def _with_state(self, state: FittedMLP, names: Names, **changed_arguments: object) -> Self:
        """A new estimator like this one, fitted as the state says on columns with these names."""
        model = copy.copy(self)  # A subclass may have another constructor, and attributes of its own.
        model.__dict__.update(changed_arguments)
        set_columns(model, len(state.input_encoder.columns.names), names)
        model._store(state)
        return model

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights. An average of networks appears as the one wide network that it equals."""
        return LayerViews(WEIGHTS, self._networks, self._set_networks)

    @coefs_.setter
    def coefs_(self, arrays: list[np.ndarray]) -> None:
        self.coefs_[:] = arrays

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases."""
        return LayerViews(BIASES, self._networks, self._set_networks)

    @intercepts_.setter
    def intercepts_(self, arrays: list[np.ndarray]) -> None:
        self.intercepts_[:] = arrays

    def _networks(self) -> Networks:
        check_fitted(self)
        return self._state_.networks

    def _set_networks(self, networks: Networks) -> None:
        self._store(self._state_._replace(networks=networks))

    @property
    def n_parameters_(self) -> int:
        """The weights and biases that are not zero, in all the networks."""
        return self._networks().n_parameters

    @property
    def estimators_(self) -> list[Self]:
        """A fitted model for each network, sharing its weights with this one."""
        networks = self._networks()
        states = [self._state_._replace(networks=networks.member(index)) for index in range(len(networks))]
        return [self._with_state(state, self._column_names_, n_networks=1) for state in states]

    @property
    def input_names_(self) -> list[str]:
        """What each column of `encode(X)` stands for."""
        check_fitted(self)
        return self._state_.input_encoder.input_names()

    def encode(self, X: TableLike) -> Matrix:
        """X as the first layer sees it.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        inputs : array of shape (n_rows, len(input_names_))
            In the network's dtype. Sparse rows stay sparse if the model was fitted on such.
        """
        dtype = self._networks().parameters.dtype
        return self._state_.input_encoder.transform(match_columns(self, X), dtype, check_threads(self.n_threads))

    def _outputs(self, X: TableLike, keeps_float32: bool) -> np.ndarray:
        """A few plain rows, as a server gets them, skip the checks unless the kernel finds fault with them."""
        call = self._direct_
        if call is not None and type(X) is np.ndarray and X.ndim == 2:
            n_rows, n_columns = X.shape
            dtype = X.dtype
            is_plain = (dtype is _FLOAT32 or dtype is _FLOAT64) and X.flags.carray
            if is_plain and n_columns == call.n_inputs and 0 < n_rows <= call.max_rows:
                networks = call.networks
                rows = X.view()
                rows.setflags(False)  # type: ignore[call-arg]  # A keyword would take a tenth longer.
                outputs = np.empty((n_rows, call.n_outputs), dtype if keeps_float32 else _FLOAT64)
                if predict_rows(ALL_ROWS, rows, None, call.scaling, networks.layout, networks.parameters, outputs):
                    return outputs
        check_fitted(self)
        table = match_columns(self, X)
        is_float32 = keeps_float32 and table.matrix is not None and table.matrix.dtype == _FLOAT32
        return self._state_.outputs(table, _FLOAT32 if is_float32 else _FLOAT64, check_threads(self.n_threads))
