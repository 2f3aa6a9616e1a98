"""The stable keys of a saved map."""

import math

import numpy as np
from sklearn.base import BaseEstimator

from ..data.schema import COLUMN_FIELDS, check_classes, check_columns
from ..kernels.som import METRICS, Grid, Schedule
from ..schema import Field, Loading, ModelSchema, Record
from ..schema.checks import LARGEST_FLOAT, MAX_COUNTER, check_array, check_counts, check_model, check_type, require
from .space import Space
from .state import FittedMap


def _check_grid(grid: Grid) -> None:
    check_type("the map's shape", grid.shape, tuple)
    check_counts("the map's shape", len(grid.shape), *grid.shape)
    require(type(grid.hexagonal) is type(grid.toroidal) is bool, "the map's topology")


def _check_space(space: Space) -> None:
    check_array("the scales", space.scales, (None,), largest=LARGEST_FLOAT)
    require(len(space.scales) and (space.scales > 0).all(), "the scales")
    require(type(space.metric) is int and space.metric in METRICS.values(), "the metric")


def _are_first_and_last(values: tuple[float, float]) -> bool:
    return len(values) == 2 and all(0 < value < math.inf for value in values)


def _check_schedule(schedule: Schedule) -> None:
    check_counts("the schedule", schedule.n_steps, low=0, high=MAX_COUNTER)
    require(_are_first_and_last(schedule.sigma) and _are_first_and_last(schedule.rate), "the schedule")
    require(max(schedule.rate) <= 1, "the schedule")


def _check_fitted_map(state: FittedMap) -> None:
    check_type("the schedule", state.schedule, Schedule)
    check_array("weights_", state.weights, (*state.grid.shape, len(state.space.scales)), np.float64, np.float32)
    check_counts("the seed or the step", state.seed, state.n_rows_seen, low=0, high=MAX_COUNTER)
    require(_are_first_and_last(state.sigma), "sigma_")
    require(0 < state.typical_weight < math.inf, "the typical weight")


def _check_map(model: BaseEstimator) -> None:
    state = model._state_
    check_columns(model, len(state.space.scales))
    if hasattr(model, "unit_clusters_"):
        require(model.unit_clusters_.shape == state.grid.shape, "unit_clusters_")


def _restore_map(model: BaseEstimator, loading: Loading) -> None:
    model._store(model._state_)


def _check_classifier(model: BaseEstimator) -> None:
    check_model("som_", model.som_, "SOM")
    check_columns(model, model.som_.n_features_in_)
    check_classes(model.classes_)
    shape = (*model.som_.grid_.shape, len(model.classes_))
    check_array("class_counts_", model.class_counts_, shape, np.float64, np.intp, largest=None)
    require(model.class_counts_.any(), "class_counts_")


_GRID = Record(Grid, {"shape": "shape", "hexagonal": "hexagonal", "toroidal": "toroidal"}, _check_grid)
_SPACE = Record(Space, {"metric": "metric", "scales": "scales"}, _check_space)
_SCHEDULE = Record(Schedule, {"sigma": "sigma", "rate": "rate", "n_steps": "n_steps"}, _check_schedule)
_FITTED_MAP = Record(
    FittedMap,
    {
        "weights": "weights",
        "grid": Field("grid", _GRID),
        "space": Field("space", _SPACE),
        "sigma": "sigma",
        "schedule": Field("schedule", _SCHEDULE),
        "n_rows_seen": "n_rows_seen",
        "seed": "seed",
        "typical_weight": "typical_weight",
        "n_epochs": "n_epochs",
        "training_curve": "training_curve",
    },
    _check_fitted_map,
)

MAP = ModelSchema(
    "SOM",
    COLUMN_FIELDS | {"map": Field("_state_", _FITTED_MAP), "unit_clusters": "unit_clusters_"},
    _check_map,
    derived=("grid_", "scale_", "n_epochs_", "training_curve_"),
    restore=_restore_map,
)
CLASSIFIER = ModelSchema(
    "SOMClassifier",
    COLUMN_FIELDS | {"som": "som_", "classes": "classes_", "class_counts": "class_counts_"},
    _check_classifier,
)
