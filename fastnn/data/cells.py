"""Reading one column of a raw table: as numbers, or as labels."""

import datetime
import re
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import NamedTuple
from unicodedata import normalize

import narwhals.stable.v2 as nw
import numpy as np

from .types import ColumnName, Rows

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


class Labels(NamedTuple):
    """A column that is not numeric: its distinct texts, and each cell's index among them, or -1 if it is empty."""

    texts: list[str]
    codes: np.ndarray
    is_declared: bool  # Whether its dtype is categorical.

    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def with_rows(self, rows: Rows) -> "Labels":
        """Texts that these rows lack are dropped, so that nothing of the other rows is left."""
        codes = self.codes[rows]
        is_present = self._replace(codes=codes).counts() > 0
        texts = [text for text, is_kept in zip(self.texts, is_present, strict=True) if is_kept]
        return Labels(texts, np.append(is_present.cumsum() - 1, -1)[codes], self.is_declared)

    def first_word(self) -> str | None:
        """A text that is not a plain number, if there is one."""
        return next((text for text in self.texts if not _NUMBER.fullmatch(text)), None)


def date_error(name: ColumnName) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates or times. Turn it into numbers, such as days since a start, or drop it."
    )


def mixed_error(name: ColumnName) -> ValueError:
    return ValueError(
        f"Column {name!r} holds numbers in some parts of the table and text in others. Give it one dtype."
    )


def _text(value: object, name: ColumnName) -> str:
    """One spelling for each value, whatever type it came in. An empty cell gives the empty text."""
    if isinstance(value, str):
        return normalize("NFC", value.strip())  # An accent can be written in two ways.
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, _DATES) or type(value).__name__ == "Period":
        raise date_error(name)
    if isinstance(value, int | np.integer | np.bool_):
        return str(int(value))
    if isinstance(value, Real | Decimal):
        number = float(value)
        if np.isinf(number):
            raise ValueError(f"Column {name!r} contains infinity.")
        if np.isnan(number):
            return ""
        return str(int(number)) if number.is_integer() else repr(number)
    if isinstance(value, bytes):
        return _text(value.decode(), name)
    if isinstance(value, Enum) or type(value).__name__ == "Interval":
        return str(value)
    raise _type_error(value, name)


def _type_error(value: object, name: ColumnName) -> TypeError:
    return TypeError(f"In column {name!r}, each argument must be a string or a number, not {type(value).__name__}.")


def labels_of(values: list, name: ColumnName, is_declared: bool = False) -> Labels:
    try:
        distinct = dict.fromkeys(values)
    except TypeError:
        raise _type_error(next(v for v in values if type(v).__hash__ is None), name) from None
    codes_by_text = {"": -1}
    codes_by_value = {value: codes_by_text.setdefault(_text(value, name), len(codes_by_text) - 1) for value in distinct}
    codes = np.fromiter(map(codes_by_value.__getitem__, values), np.intp, len(values))
    return Labels(list(codes_by_text)[1:], codes, is_declared)


def read_objects(values: list, name: ColumnName) -> np.ndarray | Labels:
    return np.array(values, np.float64) if set(map(type, values)) <= {float, int, bool} else labels_of(values, name)


def read_series(series: nw.Series, name: ColumnName) -> np.ndarray | Labels:
    dtype = series.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        return np.asarray(series.cast(nw.Float64).to_numpy(), np.float64)
    if dtype.is_temporal():
        raise date_error(name)
    if dtype in (nw.Categorical, nw.Enum):
        return labels_of(series.to_list(), name, is_declared=True)
    return read_objects(series.to_list(), name)


def as_numbers(column: np.ndarray | Labels, name: ColumnName) -> np.ndarray:
    """A column as float64, with NaN for empty cells."""
    if isinstance(column, np.ndarray):
        return column
    word = column.first_word()
    if word is not None:
        raise ValueError(
            f"Column {name!r} must hold numbers, but has the text {word!r}. "
            "Convert it to numbers, with NaN for missing values, or drop it."
        )
    return np.array([*map(float, column.texts), np.nan])[column.codes]
