"""The stable keys of a saved forecaster."""

import numpy as np
from sklearn.base import BaseEstimator

from ..data.schema import COLUMN_FIELDS, INPUT_ENCODER, check_columns
from ..kernels.mlp import make_scaling
from ..mlp.schema import NETWORKS
from ..schema import Field, ListOf, ModelSchema, Record
from ..schema.checks import LARGEST_FLOAT, check_array, check_counts, check_indices, check_type, require
from .autoregression import Autoregression
from .baselines import Baseline, Transform
from .choice import Settings
from .ensemble import Ensemble, Member
from .intervals import Refit
from .series import Series


def _check_series(series: Series) -> None:
    check_array("the series", series.values, (None,), largest=None)
    require(np.isfinite(series.values).any(), "the series")
    require(series.index is None or len(series.index) == len(series.values), "the series")


def _check_baseline(baseline: Baseline) -> None:
    check_type("a transformation", baseline.transform, Transform)
    check_array("a season", baseline.season, (None,), largest=LARGEST_FLOAT)
    require(len(baseline.season) and 0 <= baseline.level_rate <= 1 and 0 <= baseline.season_rate <= 1, "a season")


def _check_member(member: Member, n_values: int, n_regressors: int) -> None:
    model = member.model
    check_array("a baseline", member.baseline.coefficients, (2 + n_regressors,), largest=None)
    check_indices("the lags", model.lags - 1, (None,), n_values)
    n_inputs = len(model.lags) + 2 * n_regressors
    check_array("the lags' weights", model.weights, (n_inputs,), largest=None)
    if model.networks is not None:
        require((model.networks.widths[0], model.networks.widths[-1]) == (n_inputs, 1), "a layer")
        check_array("a network's scaling", model.scaling, make_scaling(n_inputs).shape, largest=None)


def _check_model(model: BaseEstimator) -> None:
    n_values = len(model._series_.values)
    n_regressors = 0
    if model._encoder_ is not None:
        check_columns(model, len(model._encoder_.columns.names))
        n_regressors = model._encoder_.n_inputs
    check_array("the regressors", model._regressors_, (n_values, n_regressors), largest=None)
    settings = model._settings_
    check_counts("a season or a lag", model.season_length_, *settings.periods, *settings.lags or ())
    for refit in [Refit(n_values, model._ensemble_), *model._refits_]:
        require(refit.ensemble.members and 0 < refit.n_values <= n_values, "the members")
        for member in refit.ensemble.members:
            _check_member(member, n_values, n_regressors)


_SERIES = Record(Series, {"values": "values", "index": "index", "name": "name"}, _check_series)
_SETTINGS = Record(
    Settings,
    {
        "periods": "periods",
        "lags": "lags",
        "n_seasonal_lags": "n_seasonal_lags",
        "hidden": "hidden",
        "n_networks": "n_networks",
        "power": "power",
        "seed": "seed",
    },
)
_BASELINE = Record(
    Baseline,
    {
        "transform": Field("transform", Record(Transform, {"power": "power", "centre": "centre", "size": "size"})),
        "season": "season",
        "coefficients": "coefficients",
        "level_rate": "level_rate",
        "season_rate": "season_rate",
    },
    _check_baseline,
)
_AUTOREGRESSION = Record(
    Autoregression,
    {
        "lags": "lags",
        "weights": "weights",
        "deviation": "deviation",
        "networks": Field("networks", NETWORKS),
        "scaling": "scaling",
        "gain": "gain",
    },
)
_MEMBER = Record(
    Member, {"baseline": Field("baseline", _BASELINE), "model": Field("model", _AUTOREGRESSION), "weight": "weight"}
)
_ENSEMBLE = Record(
    Ensemble, {"members": Field("members", ListOf(_MEMBER)), "floor": "floor", "n_parameters": "n_parameters"}
)
_REFIT = Record(Refit, {"n_values": "n_values", "ensemble": Field("ensemble", _ENSEMBLE)})

FORECASTER = ModelSchema(
    "MLPForecaster",
    {
        **COLUMN_FIELDS,
        "series": Field("_series_", _SERIES),
        "settings": Field("_settings_", _SETTINGS),
        "encoder": Field("_encoder_", INPUT_ENCODER),
        "regressors": "_regressors_",
        "ensemble": Field("_ensemble_", _ENSEMBLE),
        "refits": Field("_refits_", ListOf(_REFIT)),
        "lags": "lags_",
        "hidden_layer_sizes": "hidden_layer_sizes_",
        "season_length": "season_length_",
        "transformation": "transformation_",
        "n_parameters": "n_parameters_",
    },
    _check_model,
)
