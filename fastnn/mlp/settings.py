"""A perceptron's arguments, checked, and with every "auto" replaced by its rule."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..data.arguments import check_choice, check_flag, check_integer, check_real, is_auto
from ..kernels.mlp import ADAM, MOMENTUM, NESTEROV, Solver
from .recipe import Recipe, recipe_for

_HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_SCHEDULES = ("constant", "invscaling", "adaptive", "cosine")


class Settings(NamedTuple):
    hidden: tuple[int, ...]
    activation: str
    n_networks: int
    dtype: np.dtype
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
    validation_fraction: float


def hidden_sizes(value: Any) -> tuple[int, ...] | None:
    """None for "auto"."""
    if is_auto(value):
        return None
    sizes = value if np.iterable(value) and not isinstance(value, str) else [value]
    return tuple(check_integer("Each number in hidden_layer_sizes", size, 1) for size in sizes)


def _dtype(model: Any) -> np.dtype:
    name = model.dtype if isinstance(model.dtype, str) else np.dtype(model.dtype).name
    check_choice("dtype", name, ("float32", "float64"))
    return np.dtype("float64" if model.solver == "lbfgs" else name)


def check_settings(model: Any, size: tuple[int, int, int], is_incremental: bool) -> Settings:
    """What is named is kept. `size` is the number of rows, inputs and outputs.

    The recipe holds together only with its own rate and schedule. Without them, "auto" means scikit-learn's default.
    """

    def resolved(name: str, automatic: Any, check: Any, *limits: Any) -> Any:
        value = getattr(model, name)
        return automatic if is_auto(value) else check(name, value, *limits)

    solver = check_choice("solver", model.solver, ("adam", "sgd", "lbfgs"))
    hidden = hidden_sizes(model.hidden_layer_sizes)
    is_adam = solver == "adam"
    is_tuned = is_adam and is_auto(model.learning_rate_init) and model.learning_rate in ("auto", "cosine")
    recipe = recipe_for(*size, hidden) if is_tuned and not is_incremental else Recipe()

    schedule = resolved("learning_rate", recipe.schedule, check_choice, _SCHEDULES)
    # As in scikit-learn, only gradient descent has the other schedules. A stream has no end for a cosine to reach.
    if (is_adam and schedule != "cosine") or (is_incremental and schedule == "cosine"):
        schedule = "constant"
    momentum = check_real("momentum", model.momentum, 0, 1, "[]")
    beta_1 = check_real("beta_1", model.beta_1, 0, 1)
    is_nesterov = check_flag("nesterovs_momentum", model.nesterovs_momentum)
    dropout = resolved("dropout", recipe.dropout, check_real, 0, 1)
    weight_decay = resolved("weight_decay", recipe.weight_decay, check_real)
    if solver == "lbfgs" and (dropout or weight_decay):
        raise ValueError("solver='lbfgs' takes neither dropout nor weight_decay; use alpha, or another solver.")
    max_iter = resolved("max_iter", recipe.n_epochs, check_integer, 1)
    # A cosine makes its gains late, so it is given up only on request, and then not soon.
    patience = 10 if schedule != "cosine" else max(10, max_iter // 4) if model.early_stopping is True else math.inf
    is_endless = model.n_iter_no_change == math.inf
    return Settings(
        hidden=recipe.hidden if hidden is None else hidden,
        activation=check_choice("activation", model.activation, _HIDDEN_ACTIVATIONS),
        n_networks=resolved("n_networks", recipe.n_networks, check_integer, 1),
        dtype=_dtype(model),
        is_lbfgs=solver == "lbfgs",
        solver=Solver(
            kind=ADAM if is_adam else NESTEROV if is_nesterov else MOMENTUM,
            rate=resolved("learning_rate_init", recipe.rate, check_real, 0, math.inf, "()"),
            momentum=beta_1 if is_adam else momentum,
            beta_2=resolved("beta_2", recipe.beta_2, check_real, 0, 1),
            epsilon=check_real("epsilon", model.epsilon, 0, math.inf, "()"),
            alpha=check_real("alpha", model.alpha),
            weight_decay=weight_decay,
        ),
        schedule=schedule,
        power_t=check_real("power_t", model.power_t),
        batch_size=resolved("batch_size", recipe.batch_size, check_integer, 1),
        max_iter=max_iter,
        max_fun=check_integer("max_fun", model.max_fun, 1),
        shuffle=check_flag("shuffle", model.shuffle),
        tol=check_real("tol", model.tol),
        patience=math.inf if is_endless else resolved("n_iter_no_change", patience, check_integer, 1),
        dropout=dropout,
        early_stopping=resolved("early_stopping", recipe.early_stopping, check_flag),
        monitors_score=check_choice("monitor", model.monitor, ("loss", "score")) == "score",
        validation_fraction=resolved("validation_fraction", recipe.validation_fraction, check_real, 0, 1),
    )
