"""Filling missing cells from each row's winner."""

import numpy as np

from ..data.types import Matrix, is_sparse
from ..kernels.arrays import LARGEST_VALUE
from ..kernels.som import NO_UNIT
from .search import Search


def impute(X: Matrix, codebook: np.ndarray, search: Search) -> np.ndarray:
    if is_sparse(X):
        raise ValueError("A sparse matrix has no missing cells to impute.")
    filled = np.array(X, np.float64, order="C")
    # Rows with too large a value are searched too, which refuses them.
    is_complete = np.einsum("ij,ij->i", filled, filled) < LARGEST_VALUE**2
    incomplete_rows = np.flatnonzero(~is_complete)
    if not len(incomplete_rows):
        return filled
    incomplete = filled if len(incomplete_rows) == len(filled) else filled[incomplete_rows]
    rows, columns = np.divmod(np.flatnonzero(np.isnan(incomplete)), incomplete.shape[1])
    winners = search.winners(incomplete)[rows]
    mean_unit = np.clip(codebook.mean(axis=0), codebook.min(axis=0), codebook.max(axis=0))
    filled[incomplete_rows[rows], columns] = np.where(
        winners == NO_UNIT, mean_unit[columns], codebook[winners, columns]
    )
    return filled
