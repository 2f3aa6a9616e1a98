"""Checking the targets of a supervised fit."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..kernels.arrays import LARGEST_VALUE
from .types import VectorLike, is_sparse

# Integer labels below this are counted, which is much faster than sorting them.
_MAX_COUNTED_LABEL = 2**16


def require_targets(model: BaseEstimator, y: VectorLike) -> None:
    if y is None:
        raise ValueError(f"{type(model).__name__} requires y to be passed, but the target y is None.")


def read_targets(model: BaseEstimator, y: VectorLike, n_rows: int) -> np.ndarray:
    require_targets(model, y)
    y = y.toarray() if is_sparse(y) else np.asarray(y)
    check_length(y, n_rows)
    return y


def check_length(y: np.ndarray, n_rows: int) -> None:
    if y.ndim == 0 or len(y) != n_rows:
        raise ValueError(f"Found inconsistent numbers of samples: X has {n_rows} rows, but y has shape {y.shape}.")


def class_indices(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes of a vector or column of labels, and each label's index among them."""
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind in "iu" and y.min() >= 0 and y.max() < _MAX_COUNTED_LABEL:
        is_present = np.bincount(y.astype(np.intp, copy=False)) > 0
        return np.flatnonzero(is_present).astype(y.dtype), (np.cumsum(is_present) - 1)[y]
    if y.dtype.kind in "OT":
        return _text_indices(y)
    if y.dtype.kind == "f" and not np.isfinite(y).all():
        raise ValueError("Input y contains NaN or infinity. Drop the rows that have no label.")
    classes, indices = np.unique(y, return_inverse=True)
    has_fractions = y.dtype.kind == "f" and (classes != classes.astype(np.int64)).any()
    check_classification_targets(classes if has_fractions else classes[:1])
    return classes, indices


def _text_indices(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kinds = set(map(type, y))
    if not all(issubclass(kind, str) for kind in kinds):
        raise ValueError(
            "Unknown label type: y has missing labels or is not all text; it holds "
            f"{', '.join(sorted(kind.__name__ for kind in kinds))}. Drop unlabelled rows, and give y one dtype."
        )
    indices = {label: index for index, label in enumerate(sorted(set(y)))}
    return np.array(list(indices), object), np.fromiter(map(indices.__getitem__, y), np.intp, len(y))


def numeric_targets(y: np.ndarray) -> np.ndarray:
    """Finite float64 targets, a column for each output."""
    if y.dtype.kind in "mM":
        raise ValueError("y holds dates or durations. Turn them into numbers, such as days.")
    is_clean = y.dtype.kind in "biuf" and y.ndim <= 2 and y.size and np.isfinite(y).all()
    if not is_clean:
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    values = y.astype(np.float64, copy=False).reshape(len(y), -1)
    if abs(values).max() > LARGEST_VALUE:
        raise ValueError(f"y contains a value larger than {LARGEST_VALUE:g}.")
    return values


def check_row_weights(weights: np.ndarray | None) -> None:
    """Check sample weights that have been multiplied by class weights."""
    if weights is not None and not (weights.min() >= 0 and 0 < weights.max() < np.inf):
        raise ValueError("class_weight must be finite and not negative, and leave some row a non-zero weight.")
