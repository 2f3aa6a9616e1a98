"""The leading directions of a set of points, by subspace iteration."""

from collections.abc import Callable

import numpy as np

from ..arrays import padded_copy
from ..jit import inlined, kernel
from ..matmul import matmul
from ..simd import load, store, total, width, zeros


@inlined
def _dot(rows: np.ndarray, first: int, second: int) -> float:
    many = zeros(rows, 1, 4)
    one = zeros(rows, 1, 1)
    stride = rows.shape[1]
    bulk = stride - stride % width(many)
    for k in range(0, bulk, width(many)):
        many += load(many, rows, first * stride + k) * load(many, rows, second * stride + k)
    for k in range(bulk, stride, width(one)):
        one += load(one, rows, first * stride + k) * load(one, rows, second * stride + k)
    return total(many) + total(one)


@inlined
def _add_multiple(rows: np.ndarray, target: int, keep: float, source: int, factor: float) -> None:
    like = zeros(rows, 1, 1)
    stride = rows.shape[1]
    for k in range(0, stride, width(like)):
        mixed = keep * load(like, rows, target * stride + k) + factor * load(like, rows, source * stride + k)
        store(mixed, rows, target * stride + k)


@kernel
def _gram_schmidt(rows: np.ndarray) -> None:
    for row in range(len(rows)):
        least = 1e-20 * _dot(rows, row, row)
        for _ in range(2):  # The second pass removes what rounding left of the first.
            for earlier in range(row):
                _add_multiple(rows, row, 1.0, earlier, -_dot(rows, row, earlier))
        squared = _dot(rows, row, row)
        _add_multiple(rows, row, 1 / np.sqrt(squared) if squared > max(least, 1e-290) else 0.0, row, 0.0)


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same nested spans. A row that adds no direction becomes zero."""
    basis = padded_copy(rows, np.float64)
    _gram_schmidt(basis)
    return basis[:, : rows.shape[1]]


def subspace_iteration(
    multiply: Callable[[np.ndarray], np.ndarray], start: np.ndarray, n_iterations: int
) -> np.ndarray:
    """Turn the rows of `start` towards the leading eigenvectors of the matrix that `multiply` applies to rows."""
    basis = orthonormal(start)
    for _ in range(n_iterations):
        basis = orthonormal(multiply(basis))
    return basis


def leading_directions(points: np.ndarray, start: np.ndarray, n_iterations: int, n_threads: int) -> np.ndarray:
    """The same for the right singular vectors of `points`, largest first."""

    def multiply(basis: np.ndarray) -> np.ndarray:
        coordinates = matmul(points, basis.T, n_threads)
        return matmul(coordinates.T, points, n_threads)

    return subspace_iteration(multiply, start, n_iterations)
