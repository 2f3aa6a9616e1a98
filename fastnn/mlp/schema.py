"""The stable keys of a saved MLP."""

from itertools import pairwise

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from ..data.schema import COLUMN_FIELDS, INPUT_ENCODER, TARGET_ENCODER, check_columns
from ..data.target_encoders import NumberEncoder
from ..kernels.mlp import ACTIVATIONS
from ..schema import Converted, Field, ListOf, Loading, ModelSchema, Record
from ..schema.checks import MAX_COUNTER, check_array, check_counts, require
from .attributes import Summary
from .hyperparameters import HIDDEN_ACTIVATIONS
from .losses import REGRESSION_LOSSES, Loss, classification_loss
from .networks import History, Networks, PackedNetworks, pack_networks, unpack_networks
from .state import FittedMLP


def _check_history(history: History) -> None:
    counters = (history.seed, history.n_steps, history.n_rows, history.n_epochs)
    check_counts("a network's history", *counters, low=0, high=MAX_COUNTER)


def _check_networks(packed: PackedNetworks) -> None:
    n_networks = len(packed.histories)
    check_counts("the layers' widths", n_networks, len(packed.widths) - 1, *packed.widths)
    n_parameters = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(packed.widths))
    check_array("the weights", packed.numbers, (3 * n_networks, n_parameters), np.float32, np.float64, largest=None)
    require(np.isfinite(packed.numbers[:n_networks]).all(), "the weights")
    require(packed.activation in HIDDEN_ACTIVATIONS and packed.output in ACTIVATIONS, "an activation")


def _padded_bytes(packed: PackedNetworks) -> int:
    n_padded = sum((fan_in + 1) * (fan_out + 32) for fan_in, fan_out in pairwise(packed.widths))
    return 8 * len(packed.numbers) * n_padded


def _check_model(model: BaseEstimator) -> None:
    input_encoder, target_encoder, loss, networks = model._state_
    check_columns(model, len(input_encoder.columns.names))
    if is_regressor(model):
        require(isinstance(target_encoder, NumberEncoder) and target_encoder.scaler, "the targets' scaling")
        require(loss.name in REGRESSION_LOSSES and isinstance(loss.parameter, float), "the loss")
    else:
        require(not isinstance(target_encoder, NumberEncoder), "the classes")
        require(loss == classification_loss(target_encoder), "the loss")
    expected = (input_encoder.n_inputs, target_encoder.n_outputs, loss.kind.output)
    require((networks.widths[0], networks.widths[-1], networks.output) == expected, "a layer")


def _restore(model: BaseEstimator, loading: Loading) -> None:
    model._store(model._state_)


HISTORY = Record(
    History,
    {
        "seed": "seed",
        "n_steps": "n_steps",
        "n_rows": "n_rows",
        "n_epochs": "n_epochs",
        "n_stalled": "n_stalled",
        "rate_factor": "rate_factor",
        "best_loss": "best_loss",
        "best_validation": "best_validation",
        "best_validation_score": "best_validation_score",
        "losses": "losses",
        "validation_losses": "validation_losses",
        "validation_scores": "validation_scores",
    },
    _check_history,
)
_PACKED_NETWORKS = Record(
    PackedNetworks,
    {
        "widths": "widths",
        "activation": "activation",
        "output": "output",
        "histories": Field("histories", ListOf(HISTORY)),
        "numbers": "numbers",
    },
    _check_networks,
)
NETWORKS = Converted(Networks, _PACKED_NETWORKS, pack_networks, unpack_networks, _padded_bytes)
_FITTED_MLP = Record(
    FittedMLP,
    {
        "input_encoder": Field("input_encoder", INPUT_ENCODER),
        "target_encoder": Field("target_encoder", TARGET_ENCODER),
        "loss": Field("loss", Record(Loss, {"name": "name", "parameter": "parameter"})),
        "networks": Field("networks", NETWORKS),
    },
)
_FIELDS = COLUMN_FIELDS | {"mlp": Field("_state_", _FITTED_MLP)}
_DERIVED = (*Summary._fields, "_direct_")

CLASSIFIER = ModelSchema("MLPClassifier", _FIELDS, _check_model, _DERIVED, _restore)
REGRESSOR = ModelSchema("MLPRegressor", _FIELDS, _check_model, _DERIVED, _restore)
