"""Checks of weights and thresholds that a user gives."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from ..data.types import TableLike

Couplings: TypeAlias = np.ndarray | sparse.csr_array

# The most neurons for which a full matrix is built: 8 GiB of float64.
MAX_DENSE_NEURONS = 2**15


def check_dense_size(n_neurons: int, what: str) -> None:
    if n_neurons > MAX_DENSE_NEURONS:
        raise ValueError(
            f"{what} needs a full matrix, and {n_neurons:,} rows are past its limit of {MAX_DENSE_NEURONS:,}."
        )


def check_square(matrix: TableLike, name: str) -> Couplings:
    """A finite float64 matrix, dense or CSR."""
    matrix = check_array(matrix, accept_sparse="csr", dtype=np.float64, input_name=name)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix; got shape {matrix.shape}.")
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.check_format()
    return matrix


def check_weights(weights: TableLike) -> Couplings:
    """An exactly symmetric copy. Only a difference of rounding is forgiven."""
    weights = check_square(weights, "weights")
    gaps = abs(weights - weights.T)
    if gaps.max() > 1e-6 * abs(weights).max():
        i, j = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
        raise ValueError(
            f"weights must be symmetric, but [{i}, {j}] is {weights[i, j]:g} and [{j}, {i}] is {weights[j, i]:g}. "
            "Pass (weights + weights.T) / 2 if that is what you mean."
        )
    return (weights + weights.T) / 2


def check_thresholds(thresholds: ArrayLike | None, n_neurons: int) -> np.ndarray:
    values = np.array(0.0 if thresholds is None else thresholds, np.float64).ravel()
    if len(values) not in (1, n_neurons) or not np.isfinite(values).all():
        raise ValueError(f"thresholds must be one finite number, or one for each of the {n_neurons} neurons.")
    return values * np.ones(n_neurons)
