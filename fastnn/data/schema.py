"""The stable keys of the columns and the encoders, which several families of models save."""

import numpy as np
from sklearn.base import BaseEstimator

from ..schema import Field, Fields, OneOf, Record
from ..schema.checks import LARGEST_FLOAT, check_array, check_counts, check_indices, check_type, require
from .columns import Columns
from .encoder import InputEncoder
from .scaler import Scaler
from .target_encoders import ClassEncoder, MultilabelEncoder, NumberEncoder

COLUMN_FIELDS: Fields = {
    "n_features_in": "n_features_in_",
    "column_names": "_column_names_",
    "feature_names_in": "feature_names_in_",
}


def check_columns(model: BaseEstimator, n_columns: int) -> None:
    require(type(model.n_features_in_) is int and model.n_features_in_ == n_columns, "the number of columns")
    require(model._column_names_ is None or len(model._column_names_) == n_columns, "the columns' names")


def check_classes(classes: np.ndarray) -> None:
    require(type(classes) is np.ndarray and classes.ndim == 1 and len(classes), "the classes")


def _check_scaler(scaler: Scaler) -> None:
    for values in scaler:
        check_array("the columns' scaling", values, (len(scaler.mean),), largest=LARGEST_FLOAT)


def _check_column_types(columns: Columns) -> None:
    check_type("the columns' names", columns.names, list)
    check_counts("a categorical column", *columns.categories, low=0, high=len(columns.names) - 1)
    require(all(type(texts) is list and texts for texts in columns.categories.values()), "the categories")


def _check_input_encoder(encoder: InputEncoder) -> None:
    n_numeric = len(encoder.columns.numeric)
    categories = encoder.columns.categories
    require(len(encoder.scaler.mean) == n_numeric, "the columns' scaling")
    check_indices("a flag", encoder.flagged_numbers, (None,), n_numeric)
    check_counts("a flag", *encoder.flagged_categories, low=0, high=len(categories) - 1)
    n_flags = len(encoder.flagged_numbers) + len(encoder.flagged_categories)
    check_array("the categories' shares", encoder.indicator_means, (sum(map(len, categories.values())) + n_flags,))


def _check_class_encoder(encoder: ClassEncoder | MultilabelEncoder) -> None:
    check_classes(encoder.classes)


def _check_number_encoder(encoder: NumberEncoder) -> None:
    check_counts("the number of outputs", encoder.n_columns)
    for values in encoder.mean, encoder.scale, *(encoder.scaler or ()):
        check_array("the targets' scaling", values, (encoder.n_columns,), largest=LARGEST_FLOAT)


_SCALER = Record(Scaler, {"weight": "weight", "mean": "mean", "deviation": "deviation"}, _check_scaler)
_COLUMNS = Record(Columns, {"names": "names", "categories": "categories"}, _check_column_types)

INPUT_ENCODER = Record(
    InputEncoder,
    {
        "columns": Field("columns", _COLUMNS),
        "scaler": Field("scaler", _SCALER),
        "indicator_means": "indicator_means",
        "flagged_numbers": "flagged_numbers",
        "flagged_categories": "flagged_categories",
        "enabled": "enabled",
        "clips": "clips",
        "is_sparse": "is_sparse",
        "n_rows": "n_rows",
    },
    _check_input_encoder,
)

# Class weights are left out: every fit works them out afresh.
TARGET_ENCODER = OneOf(
    classes=Record(ClassEncoder, {"classes": "classes"}, _check_class_encoder),
    labels=Record(MultilabelEncoder, {"classes": "classes"}, _check_class_encoder),
    numbers=Record(
        NumberEncoder, {"mean": "mean", "scale": "scale", "scaler": Field("scaler", _SCALER)}, _check_number_encoder
    ),
)
