"""The stable keys of a saved cascade or upstart tree."""

import math

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from ..data.schema import COLUMN_FIELDS, INPUT_ENCODER, TARGET_ENCODER, check_columns
from ..data.target_encoders import ClassEncoder, NumberEncoder
from ..schema import Field, Fields, ModelSchema, Record
from ..schema.checks import check_array, check_indices, check_type, require
from .cascade_correlation import Cascade
from .threshold_tree import ROOT, Tree


def _check_layer(model: BaseEstimator, n_hidden_inputs: int) -> None:
    check_columns(model, len(model._encoder_.columns.names))
    check_type("the targets", model._target_encoder_, NumberEncoder if is_regressor(model) else ClassEncoder)
    network = model.network_
    check_array("the biases", network.biases, (None,), np.float64, np.float32)
    shape = (model._encoder_.n_inputs + n_hidden_inputs, len(network.biases))
    check_array("the weights", network.weights, shape, np.float64, np.float32)


def _check_cascade(model: BaseEstimator) -> None:
    _check_layer(model, model.n_units_)


def _check_tree(model: BaseEstimator) -> None:
    _check_layer(model, 0)
    tree = model.network_
    check_indices("the parents", tree.parents, tree.biases.shape, len(tree.biases))
    check_indices("the roles", tree.roles + 1, tree.biases.shape, 3)
    require(np.sum(tree.roles == ROOT) == math.comb(len(model.classes_), 2), "the classes")


_CASCADE = Record(Cascade, {"weights": "weights", "biases": "biases", "output": "output"})
_TREE = Record(Tree, {"weights": "weights", "biases": "biases", "parents": "parents", "roles": "roles"})
_FIELDS: Fields = {
    **COLUMN_FIELDS,
    "encoder": Field("_encoder_", INPUT_ENCODER),
    "target_encoder": Field("_target_encoder_", TARGET_ENCODER),
    "n_units": "n_units_",
    "loss_curve": "loss_curve_",
}
_CASCADE_FIELDS = _FIELDS | {"network": Field("network_", _CASCADE)}

CASCADE_CLASSIFIER = ModelSchema("CascadeClassifier", _CASCADE_FIELDS, _check_cascade)
CASCADE_REGRESSOR = ModelSchema("CascadeRegressor", _CASCADE_FIELDS, _check_cascade)
UPSTART = ModelSchema("UpstartClassifier", _FIELDS | {"network": Field("network_", _TREE)}, _check_tree)
