"""Any input as a `Table`: arrays, sparse matrices, and pandas or Polars frames."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse
from sklearn.utils import check_array

from .cells import Labels, as_numbers, date_error, read_objects, read_series
from .stored import StoredRows, is_large, slices_by_rows


@dataclass
class Table:
    """Input that has rows and columns. `matrix` is set if it is all numbers, and `columns` if it may not be."""

    shape: tuple[int, int]
    names: list | None = None
    matrix: Any = None
    columns: list[np.ndarray | Labels] | None = None
    sources: list[int] | None = None  # Where each column was, if they have been put in another order.
    is_stored: bool = False  # Whether `matrix` lies outside memory, and is too large to be copied whole.
    coded: dict[int, Labels] | None = None  # The texts of the columns for which a stored matrix holds only codes.

    def __sizeof__(self) -> int:
        """Dask places its tasks by the sizes of their inputs."""
        return 8 * self.shape[0] * self.shape[1]

    def name(self, column: int) -> Any:
        return int(column) if self.names is None else self.names[column]

    def column(self, column: int) -> np.ndarray | Labels:
        return self.matrix[:, column] if self.columns is None else self.columns[column]

    def with_rows(self, rows: np.ndarray | slice) -> "Table":
        if self.columns is None:
            is_gathered = isinstance(self.matrix, np.ndarray) and self.matrix.flags.c_contiguous
            matrix = (
                self.matrix.take(rows, 0)
                if is_gathered and not isinstance(rows, slice) and rows.dtype != bool
                else self.matrix[rows]
            )
            if not self.coded:
                return Table(matrix.shape, self.names, matrix, sources=self.sources)
            cells = list(np.array(matrix.T, np.float64, order="C"))
            for place, labels in self.coded.items():
                cells[place] = labels._replace(codes=np.nan_to_num(cells[place], nan=-1).astype(np.intp))
            return Table(matrix.shape, self.names, columns=cells)
        columns = [c.with_rows(rows) if isinstance(c, Labels) else c[rows] for c in self.columns]
        n_rows = len(columns[0].codes if isinstance(columns[0], Labels) else columns[0])
        return replace(self, shape=(n_rows, self.shape[1]), columns=columns)

    def with_columns(self, kept: np.ndarray) -> "Table":
        """`kept` lists distinct columns in order."""
        if len(kept) == self.shape[1]:
            return self
        shape = (self.shape[0], len(kept))
        names = None if self.names is None else [self.names[c] for c in kept]
        if self.columns is not None:
            return Table(shape, names, columns=[self.columns[column] for column in kept])
        is_plain = isinstance(self.matrix, np.ndarray) and self.matrix.flags.c_contiguous
        return Table(shape, names, self.matrix.take(kept, axis=1) if is_plain else self.matrix[:, kept])

    def numbers(self) -> Any:
        """An array in any real dtype and layout, or a canonical CSR matrix. A text column is an error."""
        for place, labels in (self.coded or {}).items():
            as_numbers(labels, self.name(place))
            raise ValueError(f"Column {self.name(place)!r} holds numbers as text. Give it a numeric dtype.")
        if self.columns is None:
            return self.matrix
        return np.array([as_numbers(column, self.name(i)) for i, column in enumerate(self.columns)]).T


class TakesGapsAndSparse:
    """Tells scikit-learn that a model takes missing cells and sparse matrices."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _read_frame(frame: nw.DataFrame) -> Table:
    names, shape = frame.columns, frame.shape
    if 0 in shape:
        raise ValueError(f"X is empty: it has {shape[0]} rows and {shape[1]} columns.")
    dtypes = list(frame.schema.values())
    if all(dtype.is_numeric() for dtype in dtypes) or all(dtype == nw.Boolean for dtype in dtypes):
        matrix = frame.to_numpy()
        if matrix.dtype.kind in "biuf":
            return Table(shape, names, matrix)
    return Table(shape, names, columns=[read_series(frame.get_column(name), name) for name in names])


def _read_numeric_pandas(X: Any, order: list | None, is_for_fitted: bool) -> Table | None:
    """Narwhals would take longer over the schema of a wide frame than a model does over its numbers."""
    names, n_rows = X.columns.tolist(), len(X)
    if not (n_rows and names and (names == order or (order is None and X.columns.is_unique))):
        return None
    # A fitted model knows which columns are categories, and on a few rows even the dtypes would take most of the time.
    if (n_rows > 100 or not is_for_fitted) and not all(
        isinstance(d, np.dtype) and d.kind in "iuf" for d in set(X.dtypes.to_numpy())
    ):
        return None
    return Table(matrix.shape, names, matrix) if (matrix := X.to_numpy()).dtype.kind in "iuf" else None


def _read_sparse(X: Any) -> Table:
    if not (X.format == "csr" and X.ndim == 2 and 0 not in X.shape and X.dtype in (np.float32, np.float64)):
        X = check_array(X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    if not np.isfinite(X.data).all():
        raise ValueError("Sparse X contains NaN or infinity. Missing values need a dense array or a data frame.")
    X = sparse.csr_array(X)
    X.check_format()  # Kernels trust the column numbers.
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return Table(X.shape, matrix=X)


def _read_array(X: Any) -> Table:
    if type(X) is np.ndarray:
        pass
    elif isinstance(X, np.memmap) and X.ndim == 2 and X.dtype.kind in "biuf" and is_large(X):
        return Table(X.shape, matrix=np.asarray(X), is_stored=True)
    elif slices_by_rows(X):
        if is_large(X):
            return Table(tuple(X.shape), matrix=StoredRows(X), is_stored=True)
        X = np.asarray(X[: X.shape[0]])
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # Or NumPy would turn the numbers into text as well.
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
        X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if X.dtype.kind in "mM":
        raise date_error(0)
    if X.dtype.kind in "biuf":
        return Table(X.shape, matrix=X)
    return Table(X.shape, columns=[read_objects(column.tolist(), i) for i, column in enumerate(X.T)])


def read_table(X: Any, order: list | None = None, is_for_fitted: bool = False) -> Table:
    """Check the form of X. A frame that has just the columns named in `order` is put in that order."""
    if isinstance(X, Table):
        return X
    if sparse.issparse(X):
        return _read_sparse(X)
    if hasattr(type(X), "_spilled"):
        raise ValueError("Only fit and the predictions of SOM, MLPClassifier and MLPRegressor take Chunks.")
    if hasattr(type(X), "__arrow_c_array__"):  # A batch of a Parquet file.
        X = nw.from_arrow(X, backend="pyarrow")
    if is_pandas_dataframe(X) and (table := _read_numeric_pandas(X, order, is_for_fitted)):
        return table
    if isinstance(X, np.ndarray) or not isinstance(frame := nw.from_native(X, pass_through=True), nw.DataFrame):
        return _read_array(X)
    if order is None or frame.columns == order or set(frame.columns) != set(order):
        return _read_frame(frame)
    places = {name: place for place, name in enumerate(frame.columns)}
    sources = [places[name] for name in order]
    return replace(_read_frame(frame[:, sources]), sources=sources)


def check_names(given: list | None, fitted: list | None, what: str = "X") -> None:
    """Columns must have the same names, unless one side has none but their numbers."""
    if given is None or fitted is None or given == fitted or any(n == list(range(len(n))) for n in (given, fitted)):
        return
    known, present = set(fitted), set(given)
    faults = {"lacks": [n for n in fitted if n not in present], "has the unknown": [n for n in given if n not in known]}
    found = " and ".join(f"{verb} columns {_some(columns)}" for verb, columns in faults.items() if columns)
    raise ValueError(f"The feature names should match those that were passed during fit: {what} {found}.")


def learn_columns(model: Any, X: Any) -> Table:
    """Read X for a fit, and note its width and column names on the model."""
    note_columns(model, (table := read_table(X)).shape[1], table.names)
    return table


def note_columns(model: Any, n_columns: int, names: list | None) -> None:
    model.n_features_in_, model._column_names_ = n_columns, names
    if names is not None and all(isinstance(name, str) for name in names):
        model.feature_names_in_ = np.array(names, object)


def match_columns(model: Any, X: Any) -> Table:
    """Read X for a fitted model. Columns are matched by name where both have names, and otherwise by position."""
    table = read_table(X, model._column_names_, is_for_fitted=True)
    check_columns(model, table.shape[1], table.names)
    return table


def check_columns(model: Any, n_columns: int, names: list | None) -> None:
    check_names(names, model._column_names_)
    if n_columns != model.n_features_in_:
        raise ValueError(
            f"X has {n_columns} features, but {type(model).__name__} is expecting "
            f"{model.n_features_in_} features as input."
        )


def _some(names: list) -> str:
    return ", ".join(map(repr, names[:10])) + f" and {len(names) - 10} more" * (len(names) > 10)
