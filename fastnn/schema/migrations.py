"""Bringing the state of an earlier release up to date, one version at a time.

A migration works on plain values, and imports no model, so that it keeps working whatever becomes of the code.
"""

import math
from collections.abc import Callable

from sklearn.base import BaseEstimator

from .records import Plain, State, model_state

VERSION = 2


def migrate(model_name: str, state: State, version: int) -> State:
    for old_version in range(version, VERSION):
        state = _MIGRATIONS[old_version](model_name, state)
    return state


# Version 1, of release 0.2, is the model's attributes under their own names.

_COLUMNS_1 = "n_features_in_ _column_names_ feature_names_in_"
_SEARCH_1 = "results_ threshold_ best_index_ best_params_ best_estimator_"
_GROWN_1 = f"{_COLUMNS_1} _encoder_ network_ n_units_ loss_curve_"
_MLP_1 = (
    f"{_COLUMNS_1} _encoder_ _networks_ _n_columns_ _direct_width_ _direct_rows_ hidden_layer_sizes_ n_networks_ "
    "n_layers_ n_outputs_ out_activation_ n_iter_ t_ loss_curve_ loss_ best_loss_ validation_loss_curve_ "
    "validation_scores_ best_validation_score_"
)
_ATTRIBUTES_1 = {
    "SOM": f"{_COLUMNS_1} weights_ grid_ _space_ scale_ sigma_ _schedule_ n_rows_seen_ _seed_ _typical_weight_ "
    "n_epochs_ training_curve_ unit_clusters_",
    "SOMClassifier": f"{_COLUMNS_1} som_ classes_ class_counts_",
    "Hopfield": "n_features_in_ _form_ _seed_ thresholds_ _network_ _patterns_ _counts_ unstable_patterns_",
    "DenseHopfield": "n_features_in_ _form_ kind_ beta_ _degree_ _bias_ patterns_ _centre_ _spread_ _stored_",
    "BrainStateInABox": "n_features_in_ memory_",
    "MLPClassifier": f"{_MLP_1} classes_ _is_multilabel_ _class_weights_",
    "MLPRegressor": f"{_MLP_1} target_mean_ target_scale_ _target_standard_",
    "MLPForecaster": f"{_COLUMNS_1} _series_ _settings_ _encoder_ _regressors_ _ensemble_ _refits_ lags_ "
    "hidden_layer_sizes_ season_length_ transformation_ n_parameters_",
    "LPMaskClassifier": f"{_COLUMNS_1} _encoder_ classes_ network_ n_parameters_ n_masks_ outliers_ masks_",
    "NetworkSearch": f"{_COLUMNS_1} {_SEARCH_1} support_ columns_ n_parameters_",
    "PrunedMLP": f"{_COLUMNS_1} history_ best_estimator_ support_ columns_ n_parameters_",
    "ForecasterSearch": _SEARCH_1,
    "CascadeClassifier": f"{_GROWN_1} classes_",
    "CascadeRegressor": f"{_GROWN_1} target_mean_ target_scale_",
    "UpstartClassifier": f"{_GROWN_1} classes_",
}
_COLUMN_KEYS_2 = ("n_features_in", "column_names", "feature_names_in")
_MAP_KEYS_2 = ("weights", "grid", "space", "sigma", "schedule", "n_rows_seen", "seed", "typical_weight")
_LOSSES_BY_OUTPUT_1 = {"softmax": "cross_entropy", "logistic": "binary_cross_entropy", "exp": "poisson"}


def _from_version_1(model_name: str, attributes: State) -> State:
    own = _ATTRIBUTES_1[model_name].split()
    fitted = {name.strip("_"): _plain_1(attributes[name]) for name in own if name in attributes}
    others = {name: value for name, value in attributes.items() if name not in own}
    if fitted.get("encoder") is not None:
        fitted["encoder"] = _encoder_2(fitted["encoder"])
    if fitted:
        fitted = _regrouped_2(model_name, fitted, others)
    return model_state(others, fitted)


def _plain_1(value: Plain) -> Plain:
    """A file has the fields of our objects already, and a pickle has the objects."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain_1, value))
    if type(value) is dict:
        return {key: _plain_1(item) for key, item in value.items()}
    if not type(value).__module__.startswith("fastnn.") or isinstance(value, BaseEstimator):
        return value
    fields = value._asdict() if isinstance(value, tuple) else vars(value)  # type: ignore[attr-defined]
    return {name.lstrip("_"): _plain_1(item) for name, item in fields.items()}


def _encoder_2(old: State) -> State:
    kept = ("indicator_means", "flagged_categories", "enabled", "clips", "is_sparse", "n_rows")
    columns = {"names": old["names"], "categories": old["categories"]}
    return _picked(old, kept) | {"columns": columns, "scaler": old["standard"], "flagged_numbers": old["flagged"]}


def _regrouped_2(model_name: str, old: State, arguments: State) -> State:
    columns = _picked(old, _COLUMN_KEYS_2)
    match model_name:
        case "SOM":
            fitted_map = _picked(old, _MAP_KEYS_2) | {key: old.get(key) for key in ("n_epochs", "training_curve")}
            return columns | _picked(old, ("unit_clusters",)) | {"map": fitted_map}
        case "MLPClassifier" | "MLPRegressor":
            loss = _loss_2(old["networks"]["output"], arguments)
            encoders = {"input_encoder": old["encoder"], "target_encoder": _target_encoder_2(old)}
            return columns | {"mlp": encoders | {"loss": loss, "networks": old["networks"]}}
        case "CascadeClassifier" | "CascadeRegressor" | "UpstartClassifier":
            grown = _picked(old, ("encoder", "network", "n_units", "loss_curve"))
            return columns | grown | {"target_encoder": _target_encoder_2(old)}
        case "Hopfield":
            return old | {"network": _hopfield_network_2(old["network"])}
        case "DenseHopfield":
            return {key: value for key, value in old.items() if key != "stored"}
        case "MLPForecaster":
            refits = [{"n_values": n_values, "ensemble": ensemble} for n_values, ensemble in old["refits"]]
            return old | {"refits": refits}
    return old


def _loss_2(output: str, arguments: State) -> State:
    if output == "identity" and arguments.get("loss") == "huber":
        return {"name": "huber", "parameter": float(arguments["huber_delta"])}
    return {"name": _LOSSES_BY_OUTPUT_1.get(output, "squared_error"), "parameter": math.inf}


def _target_encoder_2(old: State) -> State:
    if "classes" in old:
        return {"kind": "labels" if old.get("is_multilabel") else "classes", "classes": old["classes"]}
    scaling = {"mean": old["target_mean"], "scale": old["target_scale"], "scaler": old.get("target_standard")}
    return {"kind": "numbers"} | scaling


def _hopfield_network_2(old: State) -> State:
    if "mixing" in old:
        return old | {"kind": "patterns"}
    # A pickle has the padded matrix.
    weights = old["weights"] if "weights" in old else old["writing"][: old["n_neurons"], : old["n_neurons"]]
    return old | {"kind": "matrix", "weights": weights}


def _picked(state: State, keys: tuple[str, ...]) -> State:
    return {key: state[key] for key in keys if key in state}


_MIGRATIONS: dict[int, Callable[[str, State], State]] = {1: _from_version_1}
