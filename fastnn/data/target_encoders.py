"""The encoders that turn y into a network's targets, and its outputs back into predictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight

from .scaler import Scaler, standard_scaler, trimmed_scaler, updated_scaler
from .sources.base import Source
from .statistics import ColumnStatistics, column_statistics, merged
from .targets import class_indices, numeric_targets

ClassWeight: TypeAlias = dict | list[dict] | Literal["balanced"] | None
# "robust" leaves outliers out of the mean and deviation. "mean" only divides by the mean, and so keeps zero in place.
TargetScaling: TypeAlias = Literal["standard", "robust", "mean", "none"]


class Targets(NamedTuple):
    values: np.ndarray  # A column for each output, or one of class indices.
    weights: np.ndarray | None  # Sample weights times class weights.
    strata: np.ndarray | None = None  # The classes that a split should keep in proportion.


class TargetEncoder(ABC):
    @property
    @abstractmethod
    def n_columns(self) -> int:
        """Of the probabilities or predictions."""

    @property
    def n_outputs(self) -> int:
        """Of the network."""
        return self.n_columns

    @abstractmethod
    def transform(self, y: np.ndarray, weights: np.ndarray | None) -> Targets:
        """Check y, and encode it."""

    def row_weights(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        """The weights that `transform` gives."""
        return weights

    @abstractmethod
    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        """What `predict` gives for `n_columns` of outputs, which may be overwritten."""

    @abstractmethod
    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        """The accuracy or R squared. scikit-learn's metrics would cost more than a small epoch."""


@dataclass(frozen=True)
class ClassEncoder(TargetEncoder):
    """For one class a row."""

    classes: np.ndarray
    class_weights: np.ndarray | None = None

    @property
    def n_columns(self) -> int:
        return len(self.classes)

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    def transform(self, y: np.ndarray, weights: np.ndarray | None) -> Targets:
        if is_multilabel(y):
            raise _other_form_error(y)
        indices = self.indices(y.ravel())  # Fitting the encoder has already warned of a column.
        if self.class_weights is not None:
            weights = self.class_weights[indices] * (1 if weights is None else weights)
        return Targets(indices[:, None], weights, strata=indices)

    def indices(self, y: np.ndarray) -> np.ndarray:
        present, indices = class_indices(y)
        known = {label: index for index, label in enumerate(self.classes.tolist())}
        new = [label for label in present.tolist() if label not in known]
        if new:
            raise ValueError(f"y has classes {new} that are not among the model's, {self.classes.tolist()}.")
        if len(present) == len(known):
            return indices
        return np.array([known[label] for label in present.tolist()])[indices]

    def row_weights(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weights if self.class_weights is None else self.transform(y, weights).weights

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return self.classes[outputs.argmax(axis=1)]

    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(outputs.argmax(axis=1) == targets[:, 0], weights=weights))


@dataclass(frozen=True)
class MultilabelEncoder(TargetEncoder):
    """For a column of 0 and 1 for each label."""

    classes: np.ndarray
    class_weight: ClassWeight = None

    @property
    def n_columns(self) -> int:
        return len(self.classes)

    def transform(self, y: np.ndarray, weights: np.ndarray | None) -> Targets:
        if not is_multilabel(y):
            raise _other_form_error(y)
        values = numeric_targets(y)
        if not ((values == 0) | (values == 1)).all():
            raise ValueError(
                "Unknown label type: y with several columns must hold only 0 and 1, a column for each label."
            )
        if y.shape[1] != len(self.classes):
            raise ValueError(f"y has {y.shape[1]} labels, but the model has {len(self.classes)}.")
        if self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (1 if weights is None else weights)
        return Targets(values, weights)

    def row_weights(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray | None:
        return weights if self.class_weight is None else self.transform(y, weights).weights

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs > 0.5).astype(int)

    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        return float(np.average(((outputs > 0.5) == targets).all(axis=1), weights=weights))


@dataclass(frozen=True)
class NumberEncoder(TargetEncoder):
    """For a regression: a target is (y - mean) / scale. A stream also needs the `scaler` that those came from."""

    mean: np.ndarray
    scale: np.ndarray
    scaler: Scaler | None = None

    @property
    def n_columns(self) -> int:
        return len(self.mean)

    def transform(self, y: np.ndarray, weights: np.ndarray | None) -> Targets:
        return Targets((_checked_numbers(y, self.n_columns) - self.mean) / self.scale, weights)

    def predictions(self, outputs: np.ndarray) -> np.ndarray:
        outputs *= self.scale
        outputs += self.mean
        return outputs[:, 0] if len(self.mean) == 1 else outputs

    def score(self, outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        mean = partial(np.average, axis=0, weights=weights)
        squared_error = mean((outputs - targets) ** 2)
        variance = mean((targets - mean(targets)) ** 2)
        return float(np.mean(1 - squared_error / np.where(variance > 0, variance, 1)))


def is_multilabel(y: np.ndarray) -> bool:
    return y.ndim == 2 and y.shape[1] > 1


def count_labels(source: Source) -> int:
    """How many columns y has."""
    return source.map_targets(_n_labels)[0]


def _n_labels(y: np.ndarray, weights: np.ndarray | None) -> int:
    return y.shape[1] if is_multilabel(y) else 1


def _other_form_error(y: np.ndarray) -> ValueError:
    return ValueError(f"y has shape {y.shape}, unlike the labels that the model was fitted on.")


def fit_class_encoder(source: Source, class_weight: ClassWeight = None) -> ClassEncoder:
    """With "balanced" weights, all classes have the same total."""
    labels, label_totals = map(np.concatenate, zip(*source.map_targets(_class_totals), strict=True))
    classes, indices = class_indices(labels)
    if class_weight != "balanced":
        return weighted_class_encoder(classes, class_weight)
    totals = np.bincount(indices, label_totals)
    return ClassEncoder(classes, totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))


def weighted_class_encoder(classes: np.ndarray, class_weight: ClassWeight) -> ClassEncoder:
    """For weights that do not depend on the rows."""
    if class_weight is None:
        return ClassEncoder(classes)
    return ClassEncoder(classes, compute_class_weight(class_weight, classes=classes, y=classes))


def _class_totals(y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    classes, indices = class_indices(y)
    return classes, np.bincount(indices, weights).astype(np.float64)


def fit_number_encoder(source: Source, scaling: TargetScaling) -> NumberEncoder:
    statistics_within = partial(_statistics_within, source, None)
    statistics = statistics_within(None)
    scaler = trimmed_scaler(statistics, statistics_within) if scaling == "robust" else standard_scaler(statistics)
    return _number_encoder(scaler, scaling)


def updated_number_encoder(
    encoder: NumberEncoder, source: Source, scaling: TargetScaling, n_earlier_rows: int
) -> NumberEncoder:
    """With more rows of a stream taken in."""
    assert encoder.scaler is not None
    statistics_within = partial(_statistics_within, source, encoder.n_columns)
    return _number_encoder(updated_scaler(encoder.scaler, statistics_within, n_earlier_rows), scaling)


def _number_encoder(scaler: Scaler, scaling: TargetScaling) -> NumberEncoder:
    zeros = np.zeros(len(scaler.mean))
    if scaling == "none":
        return NumberEncoder(zeros, zeros + 1, scaler)
    if scaling == "mean":
        return NumberEncoder(zeros, np.where(scaler.mean > 0, scaler.mean, 1), scaler)
    return NumberEncoder(scaler.mean, scaler.divisor, scaler)


def _checked_numbers(y: np.ndarray, n_columns: int | None) -> np.ndarray:
    values = numeric_targets(y)
    if n_columns is not None and values.shape[1] != n_columns:
        raise ValueError(f"y has {values.shape[1]} columns, but the model has {n_columns} outputs.")
    return values


def _part_statistics(
    y: np.ndarray, weights: np.ndarray | None, n_columns: int | None, limits: np.ndarray | None
) -> ColumnStatistics:
    return column_statistics(_checked_numbers(y, n_columns), weights, limits=limits)


def _statistics_within(source: Source, n_columns: int | None, limits: np.ndarray | None) -> ColumnStatistics:
    return merged(source.map_targets(_part_statistics, n_columns, limits))
