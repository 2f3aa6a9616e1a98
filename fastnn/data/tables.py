"""Any input as a `Table`: arrays, sparse matrices, and pandas or Polars frames."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array

from .cells import Labels, as_numbers, date_error, read_objects, read_series
from .out_of_core import OutOfCoreRows, is_large, slices_by_rows
from .types import ColumnName, Matrix, Rows, TableLike, is_sparse

Names: TypeAlias = list[ColumnName] | None

# On up to this many rows, asking pandas for its dtypes would take most of a prediction's time.
_MAX_ROWS_WITHOUT_DTYPES = 100
_MAX_LISTED_NAMES = 10


@dataclass
class Table:
    """Input that has rows and columns. `matrix` is set if it is all numbers, and `columns` if it may not be."""

    shape: tuple[int, ...]
    names: Names = None
    matrix: Matrix | None = None
    columns: list[np.ndarray | Labels] | None = None
    original_indices: list[int] | None = None  # Where each column was, if they have been put in another order.
    is_out_of_core: bool = False  # Whether `matrix` lies outside memory, and is too large to be copied whole.
    coded: dict[int, Labels] | None = None  # The texts of the columns for which such a matrix holds only codes.

    def __sizeof__(self) -> int:
        """Dask places its tasks by the sizes of their inputs."""
        return 8 * self.shape[0] * self.shape[1]

    def name(self, column: int) -> ColumnName:
        return int(column) if self.names is None else self.names[column]

    def column(self, column: int) -> np.ndarray | Labels:
        if self.columns is not None:
            return self.columns[column]
        assert self.matrix is not None
        return self.matrix[:, column]

    def with_rows(self, rows: Rows) -> "Table":
        if self.columns is not None:
            columns = [cells.with_rows(rows) if isinstance(cells, Labels) else cells[rows] for cells in self.columns]
            n_rows = len(columns[0].codes if isinstance(columns[0], Labels) else columns[0])
            return replace(self, shape=(n_rows, self.shape[1]), columns=columns)
        assert self.matrix is not None
        are_indices = not isinstance(rows, slice) and rows.dtype != bool
        if are_indices and isinstance(self.matrix, np.ndarray) and self.matrix.flags.c_contiguous:
            matrix = self.matrix.take(np.asarray(rows), axis=0)  # Faster than indexing.
        else:
            matrix = self.matrix[rows]
        if not self.coded:
            return Table(matrix.shape, self.names, matrix, original_indices=self.original_indices)
        decoded: list = list(np.array(matrix.T, np.float64, order="C"))
        for column, labels in self.coded.items():
            codes = np.nan_to_num(decoded[column], nan=-1).astype(np.intp)
            decoded[column] = labels._replace(codes=codes)
        return Table(matrix.shape, self.names, columns=decoded)

    def with_columns(self, kept: np.ndarray) -> "Table":
        """`kept` lists distinct columns in order."""
        if len(kept) == self.shape[1]:
            return self
        shape = (self.shape[0], len(kept))
        names = None if self.names is None else [self.names[column] for column in kept]
        if self.columns is not None:
            return Table(shape, names, columns=[self.columns[column] for column in kept])
        assert self.matrix is not None
        if isinstance(self.matrix, np.ndarray) and self.matrix.flags.c_contiguous:
            return Table(shape, names, self.matrix.take(kept, axis=1))
        return Table(shape, names, self.matrix[:, kept])

    def numbers(self) -> Matrix:
        """All the cells. A text column is an error."""
        for column, labels in (self.coded or {}).items():
            as_numbers(labels, self.name(column))
            raise ValueError(f"Column {self.name(column)!r} holds numbers as text. Give it a numeric dtype.")
        if self.columns is not None:
            return np.array([as_numbers(cells, self.name(column)) for column, cells in enumerate(self.columns)]).T
        assert self.matrix is not None
        return self.matrix

    def as_numeric(self) -> "Table":
        """With `matrix` set to `numbers()`, so that they are converted only once."""
        numbers = self.numbers()
        return self if numbers is self.matrix else Table(self.shape, self.names, numbers)


class MissingAndSparseInputMixin:
    """Tells scikit-learn that a model takes missing cells and sparse matrices."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def read_table(X: TableLike, order: Names = None, is_for_fitted: bool = False) -> Table:
    """Check the form of X. A frame that has just the columns named in `order` is put in that order."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        return _read_array(X)
    if is_sparse(X):
        return _read_sparse(X)
    if getattr(type(X), "is_chunked", False):
        raise ValueError("Only fit and the predictions of SOM, MLPClassifier and MLPRegressor take Chunks.")
    if hasattr(type(X), "__arrow_c_array__"):  # A batch of a Parquet file.
        X = nw.from_arrow(X, backend="pyarrow")
    if is_pandas_dataframe(X):
        table = _read_numeric_pandas(X, order, is_for_fitted)
        if table is not None:
            return table
    frame = nw.from_native(X, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return _read_array(X)
    if order is None or frame.columns == order or set(frame.columns) != set(order):
        return _read_frame(frame)
    indices_by_name = {name: index for index, name in enumerate(frame.columns)}
    original_indices = [indices_by_name[name] for name in order]
    return replace(_read_frame(frame[:, original_indices]), original_indices=original_indices)


def _read_frame(frame: nw.DataFrame) -> Table:
    names = frame.columns
    shape = frame.shape
    if 0 in shape:
        raise ValueError(f"X is empty: it has {shape[0]} rows and {shape[1]} columns.")
    dtypes = list(frame.schema.values())
    if all(dtype.is_numeric() for dtype in dtypes) or all(dtype == nw.Boolean for dtype in dtypes):
        matrix = frame.to_numpy()
        if matrix.dtype.kind in "biuf":
            return Table(shape, names, matrix)
    return Table(shape, names, columns=[read_series(frame.get_column(name), name) for name in names])


def _read_numeric_pandas(X: TableLike, order: Names, is_for_fitted: bool) -> Table | None:
    """Narwhals would take longer over the schema of a wide frame than a model does over its numbers."""
    names = X.columns.tolist()
    n_rows = len(X)
    is_in_order = X.columns.is_unique if order is None else names == order
    if not (n_rows and names and is_in_order):
        return None
    # A fitted model knows which columns are categories.
    needs_dtypes = n_rows > _MAX_ROWS_WITHOUT_DTYPES or not is_for_fitted
    if needs_dtypes and not all(isinstance(d, np.dtype) and d.kind in "iuf" for d in set(X.dtypes.to_numpy())):
        return None
    matrix = X.to_numpy()
    return Table(matrix.shape, names, matrix) if matrix.dtype.kind in "iuf" else None


def _read_sparse(X: sparse.sparray | sparse.spmatrix) -> Table:
    is_float_csr = X.format == "csr" and X.ndim == 2 and 0 not in X.shape and X.dtype in (np.float32, np.float64)
    if not is_float_csr:
        X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if not np.isfinite(X.data).all():
        raise ValueError("Sparse X contains NaN or infinity. Missing values need a dense array or a data frame.")
    X = sparse.csr_array(X)
    X.check_format()  # Kernels trust the column numbers.
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return Table(X.shape, matrix=X)


def _read_array(X: TableLike) -> Table:
    if type(X) is np.ndarray:
        pass
    elif isinstance(X, np.memmap) and X.ndim == 2 and X.dtype.kind in "biuf" and is_large(X):
        return Table(X.shape, matrix=np.asarray(X), is_out_of_core=True)
    elif slices_by_rows(X):
        if is_large(X):
            return Table(tuple(X.shape), matrix=OutOfCoreRows(X), is_out_of_core=True)
        X = np.asarray(X[: X.shape[0]])
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # Or NumPy would turn the numbers into text as well.
    is_numeric_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
    if not is_numeric_matrix:
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if X.dtype.kind in "mM":
        raise date_error(0)
    if X.dtype.kind in "biuf":
        return Table(X.shape, matrix=X)
    return Table(X.shape, columns=[read_objects(cells.tolist(), column) for column, cells in enumerate(X.T)])


def set_columns(model: BaseEstimator, n_columns: int, names: Names) -> None:
    """Give a fitted model the attributes that say which columns it takes."""
    model.n_features_in_ = n_columns
    model._column_names_ = names
    if names is not None and all(isinstance(name, str) for name in names):
        model.feature_names_in_ = np.array(names, object)


def match_columns(model: BaseEstimator, X: TableLike) -> Table:
    """Read X for a fitted model. Columns are matched by name where both have names, and otherwise by position."""
    table = read_table(X, model._column_names_, is_for_fitted=True)
    check_columns(model, table.shape[1], table.names)
    return table


def check_columns(model: BaseEstimator, n_columns: int, names: Names) -> None:
    check_names(names, model._column_names_)
    if n_columns != model.n_features_in_:
        raise ValueError(
            f"X has {n_columns} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )


def check_names(given: Names, fitted: Names, what: str = "X") -> None:
    """Columns must have the same names, unless one side has none but their numbers."""
    if given is None or fitted is None or given == fitted:
        return
    if any(names == list(range(len(names))) for names in (given, fitted)):
        return
    known = set(fitted)
    present = set(given)
    faults = {
        "lacks": [name for name in fitted if name not in present],
        "has the unknown": [name for name in given if name not in known],
    }
    found = " and ".join(f"{verb} columns {_listed(names)}" for verb, names in faults.items() if names)
    raise ValueError(f"The feature names should match those that were passed during fit: {what} {found}.")


def _listed(names: list[ColumnName]) -> str:
    text = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    n_more = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {n_more} more" if n_more > 0 else text
