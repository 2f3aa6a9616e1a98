"""The types that the layers above the kernels share."""

import os
from typing import Any, Literal, Protocol, TypeAlias, TypeGuard

import numpy as np
from scipy import sparse

# What users pass for X: an array, a list, a sparse matrix, any library's frame, a file or a Dask collection.
TableLike: TypeAlias = Any
# The same for y, weights and series.
VectorLike: TypeAlias = Any
# A frame's columns can be named by anything hashable.
ColumnName: TypeAlias = Any

Auto: TypeAlias = Literal["auto"]
FilePath: TypeAlias = str | os.PathLike[str]
RandomStateLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None
Rows: TypeAlias = np.ndarray | slice


class Matrix(Protocol):
    """Checked numbers: an array in any real dtype and layout, a canonical CSR matrix, or rows outside memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, key: Any, /) -> Any: ...


def is_sparse(X: object) -> TypeGuard[sparse.csr_array]:
    return type(X) is not np.ndarray and sparse.issparse(X)  # The first test is ten times as fast.
