"""A table that comes in chunks, such as the batches of a Parquet file."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .arguments import check_sample_weight
from .blocks import working_dtype
from .cells import Labels, mixed_error
from .stored import is_large
from .tables import Table, check_names, read_table
from .targets import check_length

_MOST_TEXTS = 100_000


@dataclass(frozen=True)
class Chunks:
    """A table in chunks of rows, for `SOM`, `MLPClassifier` and `MLPRegressor` to fit on and to predict from.

    A fit reads the chunks once, into a temporary file of numbers that it can then shuffle and read quickly.

    Parameters
    ----------
    source : callable or iterable
        A function that gives the chunks anew at each call, or a collection of them. A chunk is an array, a pandas or
        Polars frame or an Arrow batch; or a tuple (X, y) or (X, y, sample_weight).
    target, weight : column name or None
        The columns of each frame that hold y and the sample weights. `target` may list several.
    directory : path or None
        Where the temporary file goes. By default the system's folder for them.

    Examples
    --------
    >>> from fastnn import SOM
    >>> chunks = Chunks(lambda: (np.random.default_rng(seed).random((500, 3)) for seed in range(4)))
    >>> SOM((4, 4)).fit(chunks).predict(chunks).shape
    (2000,)
    """

    source: Any
    target: Any = None
    weight: Any = None
    directory: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.source, Iterator):
            raise ValueError("An iterator can be read only once. Give Chunks a function that makes it: lambda: ...")
        if hasattr(self.source, "shape"):
            raise ValueError("Chunks takes a list of tables, or a function that gives them. Pass one table as it is.")

    def _split(self, chunk: Any, needs_all: bool) -> tuple:
        if isinstance(chunk, tuple):
            return (*chunk, None, None)[:3]
        if self.target is None and self.weight is None:
            return chunk, None, None
        is_batch = hasattr(chunk, "__arrow_c_array__")
        frame = nw.from_arrow(chunk, backend="pyarrow") if is_batch else nw.from_native(chunk, eager_only=True)
        targets = self.target if isinstance(self.target, list | tuple) else [self.target]
        named = [name for name in [*targets, self.weight] if name is not None]
        present = [name for name in named if name in frame.columns]
        if needs_all and (absent := [name for name in named if name not in present]):
            raise ValueError(f"A chunk lacks the columns {absent}, which target or weight names.")

        columns = [frame.get_column(name).to_numpy() for name in targets if name in present]
        y = None if len(columns) < len(targets) else np.column_stack(columns) if len(columns) > 1 else columns[0]
        return (
            frame.drop(present).to_native(),
            y,
            frame.get_column(self.weight).to_numpy() if self.weight in present else None,
        )

    def _pieces(self, needs_all: bool) -> Iterator[tuple[Any, Any, Any]]:
        """X, y and the weights of each chunk that has rows. Rows to predict need not have the last two."""
        n_chunks = 0
        for chunk in self.source() if callable(self.source) else self.source:
            X, y, weights = self._split(chunk, needs_all)
            if X.shape[0] if hasattr(X, "shape") else len(X):
                n_chunks += 1
                yield X, y, weights
        if not n_chunks:
            raise ValueError("The chunks hold no rows.")

    def _spilled(self, order: list | None = None) -> tuple[Table, np.ndarray | None, np.ndarray | None]:
        """All the rows as a table in a file, which vanishes with it, and the targets and weights in memory."""
        targets, weights, labels, spill = [], [], dict[Any, Any](), None
        with tempfile.TemporaryFile(dir=self.directory) as file:
            for X, y, shares in self._pieces(needs_all=True):
                table = read_table(X, spill.first.names if spill else order)
                spill = spill or _Spill(table)
                file.write(spill.numbers(table).data)
                if y is not None:
                    check_length(y := np.asarray(y), table.shape[0])
                    # One object for each label, rather than for each row.
                    targets.append(
                        np.frompyfunc(lambda v: labels.setdefault(v, v), 1, 1)(y) if y.dtype == object else y
                    )
                if shares is not None:
                    weights.append(np.asarray(shares, np.float64))
            assert spill is not None
            file.flush()
            matrix = np.asarray(np.memmap(file, spill.dtype, "r").reshape(-1, spill.first.shape[1]))
        table = Table(matrix.shape, spill.first.names, matrix, is_stored=True, coded=spill.coded())
        y = np.concatenate(targets) if targets else None
        if y is not None:
            check_length(y, len(matrix))
        shares = check_sample_weight(np.concatenate(weights) if weights else None, len(matrix))
        return table if is_large(matrix) else table.with_rows(slice(None)), y, shares


class _Spill:
    """Turns tables into rows of one dtype, with the same code for a text in all of them."""

    def __init__(self, first: Table) -> None:
        self.first = replace(first, matrix=None, columns=None)
        self.dtype = np.float64 if first.matrix is None else working_dtype(first.matrix)
        self.codes: dict[int, dict[str, int]] = {}
        self.declared: set[int] = set()
        self.has_numbers = np.zeros(first.shape[1], bool)

    def numbers(self, table: Table) -> np.ndarray:
        check_names(table.names, self.first.names, "a chunk")
        if table.shape[1] != self.first.shape[1]:
            raise ValueError(f"A chunk has {table.shape[1]} columns, but the first had {self.first.shape[1]}.")
        if sparse.issparse(table.matrix):
            raise ValueError("Chunks must be dense. Stack sparse ones into one matrix, or use partial_fit.")
        cells = (
            table.matrix
            if table.columns is None
            else np.transpose([self._cells(table, c) for c in range(table.shape[1])])
        )
        rows: np.ndarray = np.ascontiguousarray(cells, self.dtype)
        if not np.can_cast(cells.dtype, self.dtype) and not np.array_equal(rows, cells, equal_nan=True):
            raise ValueError(
                f"The first chunk fits in float32, but a later one needs {cells.dtype}. Give all one dtype."
            )
        unsure = [c for c in np.flatnonzero(~self.has_numbers).tolist() if not isinstance(table.column(c), Labels)]
        self.has_numbers[unsure] = ~np.isnan(rows[:, unsure]).all(axis=0)
        if mixed := [place for place in self.codes if self.has_numbers[place]]:
            raise mixed_error(table.name(mixed[0]))
        return rows

    def _cells(self, table: Table, place: int) -> np.ndarray:
        if not isinstance(column := table.column(place), Labels):
            return column
        codes = self.codes.setdefault(place, {}) if column.texts else {}
        self.declared |= {place} if column.is_declared else set()
        cells = np.array([*(codes.setdefault(text, len(codes)) for text in column.texts), np.nan])[column.codes]
        if len(codes) > _MOST_TEXTS:
            raise ValueError(
                f"Column {table.name(place)!r} has over {_MOST_TEXTS:,} texts. Make it numeric or drop it."
            )
        return cells

    def coded(self) -> dict[int, Labels]:
        return {c: Labels(list(codes), np.empty(0, np.intp), c in self.declared) for c, codes in self.codes.items()}
