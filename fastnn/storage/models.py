"""Each model as its arguments and its fitted attributes, and what must hold between those before a kernel sees them.

The attributes' names are part of the file format: renaming one needs a new version, and a migration.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.encoder import Encoder
from ..forecast.autoregression import Autoregression
from ..forecast.baselines import Baseline
from ..forecast.ensemble import Ensemble, Member
from ..forecast.forecaster import MLPForecaster
from ..forecast.series import Series
from ..hopfield.box import BrainStateInABox
from ..hopfield.dense import DenseHopfield
from ..hopfield.memory import Hopfield
from ..hopfield.states import Form
from ..kernels.hopfield import MatrixNetwork, PatternBits, PatternNetwork
from ..kernels.masks import SigmaPi
from ..kernels.mlp import make_scaling
from ..kernels.som import Grid, Schedule
from ..masks.classifier import LPMaskClassifier
from ..mlp.classifier import MLPClassifier
from ..mlp.networks import Networks
from ..mlp.regressor import MLPRegressor
from ..selection.cascade import Cascade, CascadeClassifier, CascadeRegressor
from ..selection.pruning import PrunedMLP
from ..selection.search import NetworkSearch
from ..selection.series_search import ForecasterSearch
from ..selection.upstart import Tree, UpstartClassifier
from ..som.classifier import SOMClassifier
from ..som.map import SOM
from ..som.space import Space
from .checks import Kind, array, counts, need, places, same

# These depend on the processor, and are made again.
_DERIVED = ("_direct_width_", "_direct_rows_", "_stored_")
_OUTPUT = "_sklearn_output_config"  # Where `set_output` keeps its choice.


def _columns(model: Any, width: int) -> None:
    need(type(model.n_features_in_) is int and model.n_features_in_ == width, "the number of columns")
    need(model._column_names_ is None or len(model._column_names_) == width, "the columns' names")


def _n_inputs(model: Any) -> int:
    same("the encoder", model._encoder_, Encoder)
    _columns(model, len(model._encoder_.names))
    return model._encoder_.n_inputs


def _n_classes(model: Any) -> int:
    need(type(model.classes_) is np.ndarray and model.classes_.ndim == 1 and len(model.classes_), "the classes")
    return len(model.classes_)


def _map(model: Any) -> None:
    for name, kind in ("grid_", Grid), ("_space_", Space), ("_schedule_", Schedule):
        same(name, getattr(model, name), kind)
    _columns(model, len(model._space_.scales))
    counts("the number of columns", model.n_features_in_)
    array("weights_", model.weights_, (*model.grid_.shape, model.n_features_in_), np.float64, np.float32)
    counts("the seed or the step", model._seed_, model.n_rows_seen_, least=0, most=2**62)
    need(0 < model._typical_weight_ < math.inf and all(0 < sigma < math.inf for sigma in model.sigma_), "sigma_")
    need(not hasattr(model, "unit_clusters_") or model.unit_clusters_.shape == model.grid_.shape, "unit_clusters_")


def _map_classifier(model: Any) -> None:
    same("som_", model.som_, SOM)
    _columns(model, model.som_.n_features_in_)
    array(
        "class_counts_",
        model.class_counts_,
        (*model.som_.grid_.shape, _n_classes(model)),
        np.float64,
        np.intp,
        largest=None,
    )
    need(model.class_counts_.any(), "class_counts_")


def _perceptron(model: Any) -> None:
    same("the networks", networks := model._networks_, Networks)
    counts("the number of outputs", n_columns := model._n_columns_)
    if isinstance(model, MLPRegressor):
        outputs = [("identity", n_columns), ("exp", n_columns)]
        for values in model.target_mean_, model.target_scale_, *model._target_standard_:
            array("the targets' scaling", values, (n_columns,), largest=np.finfo(float).max)
    else:
        need(_n_classes(model) == n_columns >= 1 + model._is_multilabel_, "the classes")
        is_binary = n_columns == 2 and not model._is_multilabel_
        outputs = [("logistic", 1) if is_binary else ("logistic" if model._is_multilabel_ else "softmax", n_columns)]
    need(networks.widths[0] == _n_inputs(model) and (networks.output, networks.widths[-1]) in outputs, "a layer")
    model._adopt(networks)


def _n_neurons(model: Any) -> int:
    same("the patterns' form", model._form_, Form)
    need(
        type(model.n_features_in_) is int and model.n_features_in_ == math.prod(model._form_.shape),
        "the patterns' shape",
    )
    return model.n_features_in_


def _memory(model: Any) -> None:
    network, patterns = model._network_, model._patterns_
    need(type(network) in (MatrixNetwork, PatternNetwork) and network.n_neurons == _n_neurons(model), "the weights")
    array("thresholds_", model.thresholds_, (network.n_neurons,), largest=np.finfo(float).max)
    counts("the seed", model._seed_, least=0, most=2**62)
    if patterns is not None:
        need(type(patterns) is PatternBits and patterns.n_neurons == network.n_neurons, "the patterns")
        places("the patterns' counts", model._counts_, (len(patterns),), 2**62 // len(patterns) // network.n_neurons)


def _box(model: Any) -> None:
    need(type(model.memory_) is Hopfield and model.n_features_in_ == _n_neurons(model.memory_), "memory_")


def _dense_memory(model: Any) -> None:
    n_neurons, is_real = _n_neurons(model), model.kind_ == "softmax"
    array("patterns_", model.patterns_, (None, *model._form_.shape), model.patterns_.dtype)
    need(model.patterns_.dtype.kind in "biuf" and len(model.patterns_) and 0 < model.beta_ < math.inf, "patterns_")
    array("the patterns' biases", model._bias_, (len(model.patterns_),))
    counts("the degree", model._degree_, least=0)
    if is_real:
        array("the patterns' centre", model._centre_, (n_neurons,))
        need(0 < model._spread_ < math.inf, "the patterns' spread")
    model._lay_out(model.patterns_.reshape(-1, n_neurons))


def _masks(model: Any) -> None:
    same("network_", network := model.network_, SigmaPi)
    places("the masks' inputs", network.inputs, (None,), _n_inputs(model))
    places("the masks' classes", network.owners, (model.n_masks_,), _n_classes(model))
    counts("n_masks_", model.n_masks_)
    need(model._encoder_.enabled and not model._encoder_.is_sparse, "the encoder")


def _grown(model: Any) -> None:
    network, n_inputs = model.network_, _n_inputs(model)
    same("network_", network, Tree if isinstance(model, UpstartClassifier) else Cascade)
    array("the biases", network.biases, (None,), np.float64, np.float32)
    n_rows = n_inputs + (0 if isinstance(network, Tree) else model.n_units_)
    array("the weights", network.weights, (n_rows, len(network.biases)), np.float64, np.float32)
    if isinstance(network, Tree):
        places("the parents", network.parents, network.biases.shape, len(network.biases))
        places("the roles", network.roles + 1, network.biases.shape, 3)
        need(np.sum(network.roles == 0) == math.comb(_n_classes(model), 2), "the classes")


def _chosen(model: Any) -> None:
    need(type(model.best_estimator_) in (MLPClassifier, MLPRegressor), "best_estimator_")
    array("support_", model.support_, (None,), bool)
    _columns(model, len(model.support_))
    need(model.support_.sum() == model.best_estimator_.n_features_in_, "support_")


def _member(member: Member, n_values: int, n_regressors: int) -> None:
    need(
        type(member) is Member and (type(member.baseline), type(member.model)) == (Baseline, Autoregression), "a member"
    )
    array("a baseline", member.baseline.coefficients, (2 + n_regressors,), largest=None)
    places("the lags", (model := member.model).lags - 1, (None,), n_values)
    array("the lags' weights", model.weights, (len(model.lags) + 2 * n_regressors,), largest=None)
    if model.networks is not None:
        need(
            type(model.networks) is Networks
            and model.networks.widths[:: len(model.networks.widths) - 1] == (len(model.weights), 1),
            "a layer",
        )
        array("a network's scaling", model.scaling, make_scaling(len(model.weights)).shape, largest=None)


def _forecaster(model: Any) -> None:
    same("the series", series := model._series_, Series)
    array("the series", series.values, (None,), largest=None)
    need(
        np.isfinite(series.values).any() and (series.index is None or len(series.index) == len(series.values)),
        "the series",
    )
    n_regressors = 0 if model._encoder_ is None else _n_inputs(model)
    array("the regressors", model._regressors_, (len(series.values), n_regressors), largest=None)
    counts("a season or a lag", model.season_length_, *model._settings_.periods, *model._settings_.lags or ())
    for n_seen, ensemble in [(len(series.values), model._ensemble_), *model._refits_]:
        need(type(ensemble) is Ensemble and ensemble.members and 0 < n_seen <= len(series.values), "the members")
        for member in ensemble.members:
            _member(member, len(series.values), n_regressors)


def _forecaster_search(model: Any) -> None:
    same("best_estimator_", model.best_estimator_, MLPForecaster)


def _fields(model: Any) -> dict[str, Any]:
    fitted = {name: value for name, value in vars(model).items() if name.endswith("_") and name not in _DERIVED}
    return model.get_params(deep=False) | fitted | {name: vars(model)[name] for name in vars(model).keys() & {_OUTPUT}}


def _kind(model_type: Any, restore: Callable[[Any], None]) -> Kind:
    def build(**fields: Any) -> Any:
        fitted = {name: fields.pop(name) for name in list(fields) if name.endswith("_")}
        need(not any(hasattr(model_type, name) or name.startswith("__") for name in fitted), "an attribute")
        output = {_OUTPUT: dict(fields.pop(_OUTPUT))} if _OUTPUT in fields else {}
        vars(model := model_type(**fields)).update(fitted | output)
        if fitted:
            restore(model)
        return model

    def n_bytes(fields: dict[str, Any]) -> int:
        patterns = fields.get("patterns_", np.empty((0, 0)))
        return 16 * (len(patterns) + 64) * (math.prod(patterns.shape[1:]) + 16)

    return Kind(model_type, _fields, build, n_bytes)


MODELS: dict[type, Callable[[Any], None]] = {
    SOM: _map,
    SOMClassifier: _map_classifier,
    Hopfield: _memory,
    DenseHopfield: _dense_memory,
    BrainStateInABox: _box,
    MLPClassifier: _perceptron,
    MLPRegressor: _perceptron,
    MLPForecaster: _forecaster,
    LPMaskClassifier: _masks,
    NetworkSearch: _chosen,
    PrunedMLP: _chosen,
    ForecasterSearch: _forecaster_search,
    CascadeClassifier: _grown,
    CascadeRegressor: _grown,
    UpstartClassifier: _grown,
}
KINDS = {model_type.__name__: _kind(model_type, restore) for model_type, restore in MODELS.items()}
