"""A map's arguments: stored by `MapArguments`, and checked into `Settings`."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from ..data.arguments import check_choice, check_flag, check_integer, check_real, check_threads, is_auto
from ..data.tables import TakesGapsAndSparse
from ..kernels.arrays import LARGEST_VALUE, largest_magnitude
from ..kernels.som import GAUSSIAN, METRICS, NEIGHBOURHOODS, Grid
from .devices import uses_card
from .space import SCALES

MOST_WEIGHTS = 2**29


class MapArguments(TakesGapsAndSparse, BaseEstimator):
    """The constructor that `SOM` and `SOMClassifier` share."""

    def __init__(
        self,
        shape: Any = "auto",
        *,
        topology: str = "rectangular",
        toroidal: bool = False,
        algorithm: str = "batch",
        n_epochs: int | str = "auto",
        sigma: Any = "auto",
        learning_rate: Any = (0.5, 0.01),
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        init: Any = "pca",
        scale: str | None = None,
        schedule_rows: int = 100_000,
        device: str = "cpu",
        random_state: Any = None,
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


class Settings(NamedTuple):
    """Checked arguments. None stands for "auto"."""

    shape: tuple[int, ...] | None
    hexagonal: bool
    toroidal: bool
    is_online: bool
    n_epochs: int | None
    sigma: tuple[float, float] | None
    rate: tuple[float, float]
    kind: int
    metric: int
    init: str | np.ndarray
    scale: str | None
    schedule_rows: int
    n_threads: int
    device: str

    def sigma_for(self, grid: Grid) -> tuple[float, float]:
        if self.sigma is not None:
            return self.sigma
        first = max(grid.shape) / 4
        # The cut neighbourhoods take sigma as their radius, so they need a larger one to reach as far.
        return (max(first, 1.0), 0.6) if self.kind == GAUSSIAN else (max(2 * first, 1.5), 1.0)

    def epochs_for(self, grid: Grid, n_rows: int) -> int:
        if self.n_epochs is not None:
            return self.n_epochs
        return min(1000, math.ceil(500 * grid.n_units / n_rows)) if self.is_online else 20

    @property
    def may_polish(self) -> bool:
        """Only a wholly automatic schedule is followed by polishing."""
        return self.sigma is None and self.n_epochs is None and self.kind == GAUSSIAN and not self.is_online


def _first_and_last(name: str, value: Any, high: float) -> tuple[float, float]:
    pair: Any = (value, value) if isinstance(value, Real) else value
    if np.shape(pair) != (2,):
        raise ValueError(f"{name} must be a number or a pair (first, last); got {value!r}.")
    first, last = (check_real(name, number, 0, high, "(]" if high < math.inf else "()") for number in pair)
    return first, last


def _start_array(init: Any) -> np.ndarray:
    start = np.array(init, np.float64, order="C")
    if start.ndim < 2 or not start.size:
        raise ValueError(f"An init array needs the shape (*shape, n_features); got {start.shape}.")
    if not largest_magnitude(start) <= LARGEST_VALUE:
        raise ValueError(f"The init array contains NaN, infinity or a value larger than {LARGEST_VALUE:g}.")
    return start


def _shape(shape: Any, init: str | np.ndarray) -> tuple[int, ...] | None:
    if is_auto(shape):
        return None if isinstance(init, str) else init.shape[:-1]
    if isinstance(shape, str) or np.ndim(shape) > 1 or not np.size(shape):
        raise ValueError(f'shape must be "auto" or the number of units along each axis; got {shape!r}.')
    return tuple(check_integer("Each number in shape", size, 1) for size in (shape if np.ndim(shape) else [shape]))


def check_settings(model: MapArguments) -> Settings:
    if uses_card(model.device) and (model.algorithm == "online" or model.metric == "manhattan"):
        raise ValueError(
            "device='cuda' has neither the online rule nor the Manhattan metric. Use device='cpu' for them."
        )
    is_named = isinstance(model.init, str) or model.init is None
    init = check_choice("init", model.init, ("pca", "sample", "random")) if is_named else _start_array(model.init)
    return Settings(
        _shape(model.shape, init),
        check_choice("topology", model.topology, ("rectangular", "hexagonal")) == "hexagonal",
        check_flag("toroidal", model.toroidal),
        check_choice("algorithm", model.algorithm, ("batch", "online")) == "online",
        None if is_auto(model.n_epochs) else check_integer("n_epochs", model.n_epochs, 0),
        None if is_auto(model.sigma) else _first_and_last("sigma", model.sigma, math.inf),
        _first_and_last("learning_rate", model.learning_rate, 1),
        NEIGHBOURHOODS[check_choice("neighborhood", model.neighborhood, NEIGHBOURHOODS)],
        METRICS[check_choice("metric", model.metric, METRICS)],
        init,
        check_choice("scale", model.scale, SCALES),
        check_integer("schedule_rows", model.schedule_rows, 1),
        check_threads(model.n_threads),
        model.device,
    )
