"""A perceptron's arguments, checked, and with every "auto" replaced by its rule."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..data.arguments import check_choice, check_flag, check_integer, check_real, is_auto
from ..kernels.mlp import ADAM, MOMENTUM, NESTEROV, Solver
from .recipe import Recipe

_HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")
_SCHEDULES = ("auto", "constant", "invscaling", "adaptive", "cosine")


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


def check_settings(model: Any, recipe: Recipe, is_incremental: bool) -> Settings:
    """What is named is kept. Naming the layers turns off the recipe's extras, and naming the rate its schedule."""

    def resolved(name: str, automatic: Any, check: Any, *limits: Any) -> Any:
        value = getattr(model, name)
        return automatic if is_auto(value) else check(name, value, *limits)

    solver = check_choice("solver", model.solver, ("adam", "sgd", "lbfgs"))
    hidden = hidden_sizes(model.hidden_layer_sizes)
    is_adam = solver == "adam"
    has_extras = hidden is None and is_adam and not is_incremental
    is_tuned = is_auto(model.learning_rate_init) and is_adam and not is_incremental

    schedule = check_choice("learning_rate", model.learning_rate, _SCHEDULES)
    if schedule == "auto":
        schedule = "cosine" if is_tuned else "constant"
    # As in scikit-learn, only gradient descent has the other schedules. A stream has no end for a cosine to reach.
    if (is_adam and schedule != "cosine") or (is_incremental and schedule == "cosine"):
        schedule = "constant"
    momentum, beta_1 = (check_real("momentum", model.momentum, 0, 1, "[]"), check_real("beta_1", model.beta_1, 0, 1))
    is_nesterov = check_flag("nesterovs_momentum", model.nesterovs_momentum)
    batch_size = resolved("batch_size", recipe.batch_size if is_tuned else 200, check_integer, 1)
    dropout = resolved("dropout", recipe.dropout * has_extras, check_real, 0, 1)
    weight_decay = resolved("weight_decay", recipe.weight_decay * has_extras, check_real)
    if solver == "lbfgs" and (dropout or weight_decay):
        raise ValueError("solver='lbfgs' takes neither dropout nor weight_decay; use alpha, or another solver.")
    patience = model.n_iter_no_change
    return Settings(
        hidden=hidden if hidden is not None else recipe.hidden if has_extras else (100,),
        activation=check_choice("activation", model.activation, _HIDDEN_ACTIVATIONS),
        n_networks=resolved("n_networks", recipe.n_networks if has_extras else 1, check_integer, 1),
        dtype=_dtype(model),
        is_lbfgs=solver == "lbfgs",
        solver=Solver(
            kind=ADAM if is_adam else NESTEROV if is_nesterov else MOMENTUM,
            rate=resolved("learning_rate_init", recipe.rate if is_tuned else 1e-3, check_real, 0, math.inf, "()"),
            momentum=beta_1 if is_adam else momentum,
            beta_2=resolved("beta_2", recipe.beta_2 if is_tuned else 0.999, check_real, 0, 1),
            epsilon=check_real("epsilon", model.epsilon, 0, math.inf, "()"),
            alpha=check_real("alpha", model.alpha),
            weight_decay=float(weight_decay),
        ),
        schedule=schedule,
        power_t=check_real("power_t", model.power_t),
        batch_size=batch_size,
        max_iter=resolved("max_iter", recipe.n_epochs if is_tuned else 200, check_integer, 1),
        max_fun=check_integer("max_fun", model.max_fun, 1),
        shuffle=check_flag("shuffle", model.shuffle),
        tol=check_real("tol", model.tol),
        patience=patience if patience == math.inf else check_integer("n_iter_no_change", patience, 1),
        dropout=float(dropout),
        early_stopping=check_flag("early_stopping", model.early_stopping),
        monitors_score=check_choice("monitor", model.monitor, ("loss", "score")) == "score",
        validation_fraction=check_real("validation_fraction", model.validation_fraction, 0, 1),
    )
