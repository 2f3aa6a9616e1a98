"""A map's arguments, checked."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..data.arguments import check_choice, check_flag, check_integer, check_real, is_auto
from ..data.types import Auto
from ..kernels.arrays import LARGEST_VALUE, largest_magnitude
from ..kernels.som import GAUSSIAN, METRICS, NEIGHBOURHOODS, Grid
from .space import SCALES

Shape: TypeAlias = Sequence[int] | int | Auto
FirstAndLast: TypeAlias = tuple[float, float] | float

MAX_WEIGHTS = 2**29
_BATCH_EPOCHS = 20
# Kohonen's rule of thumb for the online rule.
_ONLINE_STEPS_PER_UNIT = 500
_MAX_ONLINE_EPOCHS = 1000


class Hyperparameters(NamedTuple):
    """None stands for "auto"."""

    shape: tuple[int, ...] | None
    hexagonal: bool
    toroidal: bool
    is_online: bool
    n_epochs: int | None
    sigma: tuple[float, float] | None
    rate: tuple[float, float]
    neighbourhood: int
    metric: int
    init: str | np.ndarray
    scale: str | None
    schedule_rows: int

    def sigma_for(self, grid: Grid) -> tuple[float, float]:
        if self.sigma is not None:
            return self.sigma
        first = max(grid.shape) / 4
        if self.neighbourhood == GAUSSIAN:
            return max(first, 1.0), 0.6
        # The cut neighbourhoods take sigma as their radius, so they need a larger one to reach as far.
        return max(2 * first, 1.5), 1.0

    def epochs_for(self, grid: Grid, n_rows: int) -> int:
        if self.n_epochs is not None:
            return self.n_epochs
        if self.is_online:
            return min(_MAX_ONLINE_EPOCHS, math.ceil(_ONLINE_STEPS_PER_UNIT * grid.n_units / n_rows))
        return _BATCH_EPOCHS

    @property
    def may_polish(self) -> bool:
        """Only a wholly automatic schedule is followed by polishing."""
        return self.sigma is None and self.n_epochs is None and self.neighbourhood == GAUSSIAN and not self.is_online


def check_hyperparameters(arguments: Mapping[str, Any]) -> Hyperparameters:
    init = _init(arguments["init"])
    n_epochs = arguments["n_epochs"]
    sigma = arguments["sigma"]
    return Hyperparameters(
        shape=_shape(arguments["shape"], init),
        hexagonal=check_choice("topology", arguments["topology"], ("rectangular", "hexagonal")) == "hexagonal",
        toroidal=check_flag("toroidal", arguments["toroidal"]),
        is_online=check_choice("algorithm", arguments["algorithm"], ("batch", "online")) == "online",
        n_epochs=None if is_auto(n_epochs) else check_integer("n_epochs", n_epochs, 0),
        sigma=None if is_auto(sigma) else _first_and_last("sigma", sigma, math.inf),
        rate=_first_and_last("learning_rate", arguments["learning_rate"], 1),
        neighbourhood=NEIGHBOURHOODS[check_choice("neighborhood", arguments["neighborhood"], NEIGHBOURHOODS)],
        metric=METRICS[check_choice("metric", arguments["metric"], METRICS)],
        init=init,
        scale=check_choice("scale", arguments["scale"], SCALES),
        schedule_rows=check_integer("schedule_rows", arguments["schedule_rows"], 1),
    )


def _first_and_last(name: str, value: FirstAndLast, high: float) -> tuple[float, float]:
    pair = (value, value) if isinstance(value, Real) else value
    if not np.iterable(pair) or np.shape(pair) != (2,):
        raise ValueError(f"{name} must be a number or a pair (first, last); got {value!r}.")
    ends = "(]" if high < math.inf else "()"
    first, last = (check_real(name, number, 0, high, ends) for number in pair)
    return first, last


def _init(init: ArrayLike | None) -> str | np.ndarray:
    if init is None or isinstance(init, str):
        return check_choice("init", init, ("pca", "sample", "random"))
    weights = np.array(init, np.float64, order="C")
    if weights.ndim < 2 or not weights.size:
        raise ValueError(f"An init array needs the shape (*shape, n_features); got {weights.shape}.")
    if not largest_magnitude(weights) <= LARGEST_VALUE:
        raise ValueError(f"The init array contains NaN, infinity or a value larger than {LARGEST_VALUE:g}.")
    return weights


def _shape(shape: Shape, init: str | np.ndarray) -> tuple[int, ...] | None:
    if is_auto(shape):
        return None if isinstance(init, str) else init.shape[:-1]
    if isinstance(shape, str) or np.ndim(shape) > 1 or not np.size(shape):
        raise ValueError(f'shape must be "auto" or the number of units along each axis; got {shape!r}.')
    sizes = shape if np.iterable(shape) else [shape]
    return tuple(check_integer("Each number in shape", size, 1) for size in sizes)
