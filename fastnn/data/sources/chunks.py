"""A table that comes in chunks, such as the batches of a Parquet file."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..arguments import check_sample_weight
from ..blocks import working_dtype
from ..cells import Labels, mixed_error
from ..out_of_core import is_large
from ..tables import Names, Table, check_names, read_table
from ..targets import check_length
from ..types import ColumnName, FilePath, TableLike, VectorLike, is_sparse
from .base import Part

_MAX_TEXTS = 100_000


@dataclass(frozen=True)
class Chunks:
    """A table in chunks of rows, for `SOM`, `MLPClassifier` and `MLPRegressor` to fit on and to predict from.

    A fit reads the chunks once, into a temporary file of numbers that it can then shuffle and read quickly.

    Parameters
    ----------
    source : callable or iterable
        A function that gives the chunks anew at each call, or a collection of them. A chunk is an array, a pandas or
        Polars frame or an Arrow batch; or a tuple (X, y) or (X, y, sample_weight).
    target : column name, list of them or None
        The columns of each frame that hold y.
    weight : column name or None
        The column of each frame that holds the sample weights.
    directory : path or None
        Where the temporary file goes. By default the system's folder for them.

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import SOM
    >>> chunks = Chunks(lambda: (np.random.default_rng(seed).random((500, 3)) for seed in range(4)))
    >>> SOM((4, 4)).fit(chunks).predict(chunks).shape
    (2000,)
    """

    __module__ = "fastnn"

    source: Callable[[], Iterable[TableLike]] | Iterable[TableLike]
    target: ColumnName = None
    weight: ColumnName = None
    directory: FilePath | None = None

    is_chunked: ClassVar = True  # How `read_table` knows to refuse it.

    def __post_init__(self) -> None:
        if isinstance(self.source, Iterator):
            raise ValueError("An iterator can be read only once. Give Chunks a function that makes it: lambda: ...")
        if hasattr(self.source, "shape"):
            raise ValueError("Chunks takes a list of tables, or a function that gives them. Pass one table as it is.")


class _Chunk(NamedTuple):
    X: TableLike
    y: VectorLike = None
    weights: VectorLike = None


def chunk_tables(chunks: Chunks) -> Iterator[TableLike]:
    """X of each chunk, for predicting. The columns of the target and the weights need not be there."""
    for chunk in _read_chunks(chunks, needs_named_columns=False):
        yield chunk.X


def spill(chunks: Chunks, order: Names) -> Part:
    """All the rows as a table in a file, which vanishes with it, and the targets and weights in memory."""
    coder = None
    targets = []
    weights = []
    # One object for each label, rather than for each row.
    labels: dict[object, object] = {}
    shared_labels = np.frompyfunc(lambda label: labels.setdefault(label, label), 1, 1)
    with tempfile.TemporaryFile(dir=chunks.directory) as file:
        for chunk in _read_chunks(chunks, needs_named_columns=True):
            table = read_table(chunk.X, order if coder is None else coder.names)
            if coder is None:
                coder = _RowCoder(table)
            file.write(coder.rows(table).data)
            if chunk.y is not None:
                y = np.asarray(chunk.y)
                check_length(y, table.shape[0])
                targets.append(shared_labels(y) if y.dtype == object else y)
            if chunk.weights is not None:
                weights.append(np.asarray(chunk.weights, np.float64))
        assert coder is not None
        file.flush()
        matrix = np.asarray(np.memmap(file, coder.dtype, "r").reshape(-1, coder.n_columns))

    table = Table(matrix.shape, coder.names, matrix, is_out_of_core=True, coded=coder.texts())
    if not is_large(matrix):
        table = table.with_rows(slice(None))
    all_targets = np.concatenate(targets) if targets else None
    if all_targets is not None:
        check_length(all_targets, len(matrix))
    all_weights = check_sample_weight(np.concatenate(weights) if weights else None, len(matrix))
    return Part(table, all_targets, all_weights)


def _read_chunks(chunks: Chunks, needs_named_columns: bool) -> Iterator[_Chunk]:
    """Each chunk that has rows."""
    has_rows = False
    for given in chunks.source() if callable(chunks.source) else chunks.source:
        chunk = _split(chunks, given, needs_named_columns)
        n_rows = chunk.X.shape[0] if hasattr(chunk.X, "shape") else len(chunk.X)
        if n_rows:
            has_rows = True
            yield chunk
    if not has_rows:
        raise ValueError("The chunks hold no rows.")


def _split(chunks: Chunks, chunk: TableLike, needs_named_columns: bool) -> _Chunk:
    if isinstance(chunk, tuple):
        return _Chunk(*chunk[:3])
    if chunks.target is None and chunks.weight is None:
        return _Chunk(chunk)
    is_batch = hasattr(chunk, "__arrow_c_array__")
    frame = nw.from_arrow(chunk, backend="pyarrow") if is_batch else nw.from_native(chunk, eager_only=True)
    target_names = chunks.target if isinstance(chunks.target, list | tuple) else [chunks.target]
    named = [name for name in [*target_names, chunks.weight] if name is not None]
    present = [name for name in named if name in frame.columns]
    absent = [name for name in named if name not in present]
    if needs_named_columns and absent:
        raise ValueError(f"A chunk lacks the columns {absent}, which target or weight names.")

    y = None
    if all(name in present for name in target_names):
        columns = [frame.get_column(name).to_numpy() for name in target_names]
        y = np.column_stack(columns) if len(columns) > 1 else columns[0]
    weights = frame.get_column(chunks.weight).to_numpy() if chunks.weight in present else None
    return _Chunk(frame.drop(present).to_native(), y, weights)


class _RowCoder:
    """Turns tables into rows of one dtype, with the same code for a text in all of them."""

    def __init__(self, first: Table) -> None:
        self.names = first.names
        self.n_columns = first.shape[1]
        self.dtype = np.float64 if first.matrix is None else working_dtype(first.matrix)
        self._codes: dict[int, dict[str, int]] = {}
        self._categorical: set[int] = set()
        self._has_numbers = np.zeros(self.n_columns, bool)

    def rows(self, table: Table) -> np.ndarray:
        check_names(table.names, self.names, "a chunk")
        if table.shape[1] != self.n_columns:
            raise ValueError(f"A chunk has {table.shape[1]} columns, but the first had {self.n_columns}.")
        if is_sparse(table.matrix):
            raise ValueError("Chunks must be dense. Stack sparse ones into one matrix, or use partial_fit.")
        if table.columns is None:
            cells = np.asarray(table.matrix)
        else:
            cells = np.transpose([self._coded_column(table, column) for column in range(self.n_columns)])
        rows: np.ndarray = np.ascontiguousarray(cells, self.dtype)
        if not np.can_cast(cells.dtype, self.dtype) and not np.array_equal(rows, cells, equal_nan=True):
            raise ValueError(
                f"The first chunk fits in float32, but a later one needs {cells.dtype}. Give all one dtype."
            )
        self._refuse_mixed_columns(table, rows)
        return rows

    def texts(self) -> dict[int, Labels]:
        no_cells = np.empty(0, np.intp)
        return {
            column: Labels(list(codes), no_cells, column in self._categorical) for column, codes in self._codes.items()
        }

    def _coded_column(self, table: Table, column: int) -> np.ndarray:
        cells = table.column(column)
        if not isinstance(cells, Labels):
            return cells
        if cells.is_declared:
            self._categorical.add(column)
        codes = self._codes.setdefault(column, {}) if cells.texts else {}
        own_codes = [codes.setdefault(text, len(codes)) for text in cells.texts]
        if len(codes) > _MAX_TEXTS:
            raise ValueError(
                f"Column {table.name(column)!r} has over {_MAX_TEXTS:,} texts. Make it numeric or drop it."
            )
        return np.array([*own_codes, np.nan])[cells.codes]

    def _refuse_mixed_columns(self, table: Table, rows: np.ndarray) -> None:
        so_far_empty = np.flatnonzero(~self._has_numbers).tolist()
        numeric = [column for column in so_far_empty if not isinstance(table.column(column), Labels)]
        self._has_numbers[numeric] = ~np.isnan(rows[:, numeric]).all(axis=0)
        for column in self._codes:
            if self._has_numbers[column]:
                raise mixed_error(table.name(column))
