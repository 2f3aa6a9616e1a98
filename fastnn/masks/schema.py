"""The stable keys of saved masks."""

import math

from sklearn.base import BaseEstimator

from ..data.schema import COLUMN_FIELDS, INPUT_ENCODER, check_classes, check_columns
from ..kernels.masks import SigmaPi
from ..schema import Field, ModelSchema, Record
from ..schema.checks import LARGEST_FLOAT, check_array, check_counts, check_indices, require


def _check_network(network: SigmaPi) -> None:
    check_indices("the masks' inputs", network.inputs, (None,), math.inf)
    check_indices("the masks' classes", network.owners, (None,), math.inf)
    n_factors = len(network.inputs) + 1
    check_indices("the masks' terms", network.terms, (None, 3), [len(network.owners), n_factors, n_factors])
    check_array("the masks' coefficients", network.coefficients, (len(network.terms),), largest=LARGEST_FLOAT)
    for values in network.fills, network.centres:
        check_array("the masks' centres", values, network.inputs.shape, largest=LARGEST_FLOAT)


def _check_model(model: BaseEstimator) -> None:
    encoder = model._encoder_
    check_columns(model, len(encoder.columns.names))
    require(encoder.enabled and not encoder.is_sparse, "the encoder")
    check_classes(model.classes_)
    check_counts("n_masks_", model.n_masks_)
    check_indices("the masks' inputs", model.network_.inputs, (None,), encoder.n_inputs)
    check_indices("the masks' classes", model.network_.owners, (model.n_masks_,), len(model.classes_))


_NETWORK = Record(
    SigmaPi,
    {
        "inputs": "inputs",
        "fills": "fills",
        "centres": "centres",
        "terms": "terms",
        "coefficients": "coefficients",
        "owners": "owners",
    },
    _check_network,
)
MASKS = ModelSchema(
    "LPMaskClassifier",
    {
        **COLUMN_FIELDS,
        "encoder": Field("_encoder_", INPUT_ENCODER),
        "classes": "classes_",
        "network": Field("network_", _NETWORK),
        "n_parameters": "n_parameters_",
        "n_masks": "n_masks_",
        "outliers": "outliers_",
        "masks": "masks_",
    },
    _check_model,
)
