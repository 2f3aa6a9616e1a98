"""Checking the targets of a supervised fit."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..kernels.arrays import LARGEST_VALUE


def require_targets(model: Any, y: Any) -> np.ndarray:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")
    return y.toarray() if sparse.issparse(y) else np.asarray(y)


def check_length(y: np.ndarray, n_rows: int) -> None:
    if y.ndim == 0 or len(y) != n_rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has shape {y.shape}.")


def class_numbers(y: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes of a vector of labels, and each label's place among them."""
    check_length(y, n_rows)
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < 2**16:
        is_present = np.bincount(y.astype(np.intp, copy=False)) > 0  # Much faster than sorting.
        return np.flatnonzero(is_present).astype(y.dtype), (np.cumsum(is_present) - 1)[y]
    if y.dtype.kind in "OT":
        kinds = set(map(type, y))
        if not all(issubclass(kind, str) for kind in kinds):
            raise ValueError(
                "Unknown label type: y has missing labels or is not all text; it holds "
                f"{', '.join(sorted(kind.__name__ for kind in kinds))}. Drop unlabelled rows, and give y one dtype."
            )
        places = {label: place for place, label in enumerate(sorted(set(y)))}
        return np.array(list(places), object), np.fromiter(map(places.__getitem__, y), np.intp, len(y))
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no label.")
    classes, numbers = np.unique(y, return_inverse=True)
    check_classification_targets(classes[:1] if y.dtype.kind != "f" else y)
    return classes, numbers


def numeric_targets(y: np.ndarray, n_rows: int) -> np.ndarray:
    """Finite float64 targets, a column for each output."""
    check_length(y, n_rows)
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn them into numbers, such as days.")
    if not (y.dtype.kind in "biuf" and y.ndim <= 2 and y.size and np.isfinite(y).all()):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    values = y.astype(np.float64, copy=False).reshape(n_rows, -1)
    if abs(values).max() > LARGEST_VALUE:
        raise ValueError(f"y contains a value larger than {LARGEST_VALUE:g}.")
    return values


def class_vector(y: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """As `class_numbers`, for labels that may have come as a column."""
    return class_numbers(y if y.ndim == 1 else column_or_1d(y, warn=True), n_rows)


def class_weights(
    class_weight: Any, classes: np.ndarray, numbers: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """Each class's weight. "balanced" gives all classes the same total."""
    if class_weight != "balanced":
        return compute_class_weight(class_weight, classes=classes, y=classes)
    totals = np.bincount(numbers, weights, len(classes))
    return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)


def check_row_weights(weights: np.ndarray) -> np.ndarray:
    """Check sample weights that have been multiplied by class weights."""
    if not (np.isfinite(weights).all() and weights.min() >= 0 < weights.max()):
        raise ValueError("class_weight must be finite and not negative, and leave some row a non-zero weight.")
    return weights
