"""An MLP's arguments, checked, and with every "auto" replaced by its default."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ..data.arguments import check_choice, check_flag, check_integer, check_real, is_auto
from ..data.types import Auto
from ..kernels.mlp import ADAM, MOMENTUM, NESTEROV, Solver
from .defaults import Defaults, ProblemSize, tuned_defaults
from .losses import Loss

LayerSizes: TypeAlias = int | Iterable[int] | Auto
Arguments: TypeAlias = Mapping[str, Any]  # An estimator's, not yet checked.
Value = TypeVar("Value")

HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_SCHEDULES = ("constant", "invscaling", "adaptive", "cosine")
_USUAL_PATIENCE = 10


class Hyperparameters(NamedTuple):
    hidden: tuple[int, ...]
    activation: str
    n_networks: int
    dtype: np.dtype
    loss: Loss
    is_lbfgs: bool
    solver: Solver
    schedule: str
    power_t: float
    batch_size: int
    max_iter: int
    max_fun: int
    shuffle: bool
    tol: float
    patience: float
    dropout: float
    early_stopping: bool
    monitors_score: bool
    records_score: bool
    validation_fraction: float
    is_incremental: bool  # Whether this is one epoch of a stream.
    # A loss this many times the largest target has diverged.
    max_relative_loss: float = math.inf

    @property
    def needs_validation(self) -> bool:
        return self.early_stopping and not self.is_lbfgs


def hidden_sizes(value: LayerSizes) -> tuple[int, ...] | None:
    """None for "auto"."""
    if is_auto(value):
        return None
    sizes = value if np.iterable(value) and not isinstance(value, str) else [value]
    return tuple(check_integer("Each number in hidden_layer_sizes", size, 1) for size in sizes)


def resolve_hyperparameters(
    arguments: Arguments, loss: Loss, size: ProblemSize, is_incremental: bool = False, has_validation_set: bool = False
) -> Hyperparameters:
    """What the user has set is kept.

    The tuned defaults hold together only with their own rate and schedule. Without those, "auto" is scikit-learn's.
    """

    def given(name: str, check: Callable[..., Value], *limits: object) -> Value:
        return check(name, arguments[name], *limits)

    def given_or(default: Value, name: str, check: Callable[..., Value], *limits: object) -> Value:
        return default if is_auto(arguments[name]) else given(name, check, *limits)

    solver = given("solver", check_choice, ("adam", "sgd", "lbfgs"))
    is_adam = solver == "adam"
    is_lbfgs = solver == "lbfgs"
    hidden = hidden_sizes(arguments["hidden_layer_sizes"])
    has_own_rate = not is_auto(arguments["learning_rate_init"]) or arguments["learning_rate"] not in ("auto", "cosine")
    is_tuned = is_adam and not has_own_rate and not is_incremental
    defaults = tuned_defaults(size, hidden) if is_tuned else Defaults()

    schedule = given_or(defaults.schedule, "learning_rate", check_choice, _SCHEDULES)
    # As in scikit-learn, only gradient descent has the other schedules. A stream has no end for a cosine to reach.
    if (is_adam and schedule != "cosine") or (is_incremental and schedule == "cosine"):
        schedule = "constant"
    max_iter = given_or(defaults.n_epochs, "max_iter", check_integer, 1)

    momentum = given("momentum", check_real, 0, 1, "[]")
    beta_1 = given("beta_1", check_real, 0, 1)
    descent = NESTEROV if given("nesterovs_momentum", check_flag) else MOMENTUM
    dropout = given_or(defaults.dropout, "dropout", check_real, 0, 1)
    weight_decay = given_or(defaults.weight_decay, "weight_decay", check_real)
    if is_lbfgs and (dropout or weight_decay):
        raise ValueError("solver='lbfgs' takes neither dropout nor weight_decay; use alpha, or another solver.")

    early_stopping = given_or(defaults.early_stopping, "early_stopping", check_flag)
    if is_incremental and early_stopping:
        raise ValueError("partial_fit does not support early_stopping=True.")
    patience = _default_patience(schedule, max_iter, arguments["early_stopping"] is True)
    if arguments["n_iter_no_change"] == math.inf:
        patience = math.inf
    else:
        patience = given_or(patience, "n_iter_no_change", check_integer, 1)
    monitors_score = given("monitor", check_choice, ("loss", "score")) == "score"

    return Hyperparameters(
        hidden=defaults.hidden if hidden is None else hidden,
        activation=given("activation", check_choice, HIDDEN_ACTIVATIONS),
        n_networks=given_or(defaults.n_networks, "n_networks", check_integer, 1),
        dtype=_dtype(arguments["dtype"], is_lbfgs),
        loss=loss,
        is_lbfgs=is_lbfgs,
        solver=Solver(
            kind=ADAM if is_adam else descent,
            rate=given_or(defaults.rate, "learning_rate_init", check_real, 0, math.inf, "()"),
            momentum=beta_1 if is_adam else momentum,
            beta_2=given_or(defaults.beta_2, "beta_2", check_real, 0, 1),
            epsilon=given("epsilon", check_real, 0, math.inf, "()"),
            alpha=given("alpha", check_real),
            weight_decay=weight_decay,
        ),
        schedule=schedule,
        power_t=given("power_t", check_real),
        batch_size=given_or(defaults.batch_size, "batch_size", check_integer, 1),
        max_iter=max_iter,
        max_fun=given("max_fun", check_integer, 1),
        shuffle=given("shuffle", check_flag),
        tol=given("tol", check_real),
        patience=patience,
        dropout=dropout,
        early_stopping=early_stopping,
        monitors_score=monitors_score,
        # The default early stopping needs only the loss, and scoring would slow a small fit by a fifth.
        records_score=has_validation_set or monitors_score or not is_auto(arguments["early_stopping"]),
        validation_fraction=given_or(defaults.validation_fraction, "validation_fraction", check_real, 0, 1),
        is_incremental=is_incremental,
    )


def _default_patience(schedule: str, max_iter: int, asks_to_stop_early: bool) -> float:
    if schedule != "cosine":
        return _USUAL_PATIENCE
    # A cosine makes its gains late, so it is given up only on request, and then not soon.
    return max(_USUAL_PATIENCE, max_iter // 4) if asks_to_stop_early else math.inf


def _dtype(dtype: DTypeLike, is_lbfgs: bool) -> np.dtype:
    name = check_choice("dtype", dtype if isinstance(dtype, str) else np.dtype(dtype).name, ("float32", "float64"))
    return np.dtype("float64" if is_lbfgs else name)
