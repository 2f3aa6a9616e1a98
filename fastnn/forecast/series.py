"""Reading a series and its outside regressors."""

from typing import TYPE_CHECKING, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pandas, is_pandas_dataframe, is_pandas_series

from ..data.blocks import dense_rows
from ..data.tables import read_table
from ..data.types import ColumnName, TableLike, VectorLike
from ..kernels.arrays import LARGEST_VALUE
from .dates import as_dates, complete_dates, following, regular_numbers

if TYPE_CHECKING:
    from pandas import Index

MIN_VALUES = 3
MAX_VALUES = 2_000_000


class Series(NamedTuple):
    """Values in time order, with NaN for gaps."""

    values: np.ndarray
    index: "Index" = None  # A regular pandas index, if y had one.
    name: ColumnName = None

    def labelled(self, values: np.ndarray, is_future: bool = False) -> VectorLike:
        """Values in the form that y came in."""
        if self.index is None:
            return values
        index = following(self.index, len(values)) if is_future else self.index
        return get_pandas().Series(values, index, name=self.name)

    def head(self, count: int) -> "Series":
        return Series(self.values[:count], None if self.index is None else self.index[:count], self.name)


def as_table(values: TableLike) -> TableLike:
    """A single column as a table."""
    series = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(series, nw.Series):
        return series.to_frame().to_native()
    if isinstance(values, list | tuple | range):
        values = np.array(values, object)
    return values[:, None] if isinstance(values, np.ndarray) and values.ndim == 1 else values


def _dates_of(table: TableLike, owner: str) -> "Index":
    return as_dates(table.index, owner) if is_pandas_dataframe(table) else None


def _values(y: VectorLike) -> np.ndarray:
    if y is None or np.isscalar(y) or not MIN_VALUES <= len(y) <= MAX_VALUES:
        length = 0 if y is None or np.isscalar(y) else len(y)
        raise ValueError(f"y must be a series of {MIN_VALUES} to {MAX_VALUES:,} values; it has {length:,}.")
    table = read_table(as_table(y))
    if table.shape[1] != 1:
        raise ValueError(
            f"y must be one series, but it has {table.shape[1]} columns. Put dates in a pandas index, and other "
            "series in X."
        )
    table.names = ["y"]
    values = dense_rows(table.numbers(), slice(None))[:, 0]
    if (abs(values) > LARGEST_VALUE).any():
        raise ValueError(f"y contains infinity or a value larger than {LARGEST_VALUE:g}.")
    n_observed = np.count_nonzero(values == values)
    if n_observed < MIN_VALUES:
        raise ValueError(f"y has {n_observed} values that are not missing; it needs {MIN_VALUES}.")
    return values


def _at_dates(X: TableLike, own: "Index", wanted: "Index", required: "Index") -> TableLike:
    lacking = required[own.get_indexer(required) < 0]
    if len(lacking):
        raise ValueError(f"X has no row for {lacking[0]}" + f" and {len(lacking) - 1} more dates" * (len(lacking) > 1))
    return X.set_axis(own).reindex(wanted)


def _check_length(X: TableLike, n_rows: int, what: str) -> None:
    if np.shape(X)[:1] != (n_rows,):
        raise ValueError(f"X must have a row for each of the {n_rows} {what}; it has shape {np.shape(X)}.")


def read_series(y: VectorLike, X: TableLike = None) -> tuple[Series, TableLike]:
    """The series in order, with a gap for each absent date, and a row of X for each of its values."""
    values = _values(y)
    X = as_table(X)
    is_pandas = is_pandas_series(y) or is_pandas_dataframe(y)
    name = y.columns[0] if is_pandas_dataframe(y) else y.name if is_pandas else None
    dates = as_dates(y.index, "y") if is_pandas else None
    if dates is None:
        if X is not None:
            _check_length(X, len(values), "values of y")
        return Series(values, regular_numbers(y.index) if is_pandas else None, name), X
    index = complete_dates(dates.sort_values())
    if X is not None:
        own = _dates_of(X, "X")
        if own is None:
            _check_length(X, len(values), "values of y")
            X = nw.from_native(X, pass_through=True)
            own = dates
            X = X.to_pandas() if isinstance(X, nw.DataFrame) else get_pandas().DataFrame(X)
        X = _at_dates(X, own, index, dates[values == values])
    return Series(np.append(values, np.nan)[dates.get_indexer(index)], index, name), X


def future_rows(series: Series, X: TableLike, horizon: int) -> TableLike:
    """The rows of X for the next steps: by date where both have dates, and otherwise in order."""
    X = as_table(X)
    is_dated = series.index is not None and series.index.dtype.kind != "i"
    if is_dated and (own := _dates_of(X, "X")) is not None:
        wanted = following(series.index, horizon)
        return _at_dates(X, own, wanted, wanted)
    _check_length(X, horizon, "steps ahead")
    return X
