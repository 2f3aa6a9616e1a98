"""Deciding whether a column of text holds categories, and refusing columns that would only mislead a model."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .cells import Labels, date_error, mixed_error
from .tables import Table
from .types import ColumnName

MAX_CATEGORIES = 1000
# Up to this many different values are never taken for ids.
_FEW = 20
_NUMBER_AS_WRITTEN = re.compile(r"[+\-(]?[$€£¥]? ?[+-]?[.,]?\d[\d.,'  ]*(e[+-]?\d+)? ?[$€£¥%)]?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"[?.*_-]+|#?n/?a|nan|null|none|missing|unknown|[+-]?inf(inity)?|#\w+[!?]", re.IGNORECASE)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    r"|\d\d?[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9}\.? \d\d?, \d{4})([ T].*)?"
    r"|(19|20)\d\d-[01]\d|\d\d?:\d\d(:\d\d)?",
    re.IGNORECASE,
)
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row[ _]?(id|number|no)|unnamed: ?0)|.*[a-z](Id|ID)")


def _matches(pattern: re.Pattern, texts: list[str]) -> np.ndarray:
    return np.array([pattern.fullmatch(text) is not None for text in texts])


def _refuse_disguised(column: Labels, counts: np.ndarray, name: ColumnName) -> None:
    """Raise if text is really dates, numbers, identifiers or prose."""
    if counts @ _matches(_DATE, column.texts) > counts.sum() / 2:
        raise date_error(name)
    is_number = _matches(_NUMBER_AS_WRITTEN, column.texts)
    is_placeholder = _matches(_PLACEHOLDER, column.texts)
    # A few numbers beside a word, such as 2, 4 and "more", are categories.
    if (is_number.any() and (is_number | is_placeholder).all()) or is_number.sum() > max(10, len(counts) / 2):
        raise ValueError(
            f"Column {name!r} looks like numbers read as text, such as {column.first_word()!r}. Convert it to numbers "
            "with NaN for missing values (see read_csv's decimal and na_values), or else to a categorical dtype."
        )
    if len(counts) > max(_FEW, counts.sum() / 2):
        raise ValueError(
            f"Column {name!r} looks like row ids or free text: it has {len(counts)} different values in "
            f"{counts.sum()} cells. Drop it, turn it into numbers, or convert it to a categorical dtype."
        )


class Tally(NamedTuple):
    """What one column holds, in one or several parts of a table."""

    counts: Counter  # Of each text.
    is_declared: bool = False
    has_numbers: bool = False


def tally(column: Labels) -> Tally:
    return Tally(Counter(dict(zip(column.texts, column.counts().tolist(), strict=True))), column.is_declared)


def refuse_row_ids(table: Table) -> None:
    if table.names is None or table.shape[0] <= _FEW:
        return
    for column, name in enumerate(table.names):
        if not (isinstance(name, str) and _ID_NAME.fullmatch(name)):
            continue
        cells = table.column(column)
        if isinstance(cells, np.ndarray) and (cells == cells.round()).all() and len(np.unique(cells)) == len(cells):
            raise ValueError(f"Column {name!r} looks like row ids. Drop it, or rename it if it is a real input.")


def categories_of(tallies: Sequence[Tally], name: ColumnName) -> list[str] | None:
    """A column's sorted categories, or None if it holds numbers."""
    counts: Counter = Counter()
    for each in tallies:
        counts.update(each.counts)
    column = Labels(list(counts), np.empty(0, np.intp), any(each.is_declared for each in tallies))
    if not column.texts or (not column.is_declared and column.first_word() is None):
        return None
    if any(each.has_numbers for each in tallies):
        raise mixed_error(name)
    if not column.is_declared:
        _refuse_disguised(column, np.array(list(counts.values())), name)
    if len(column.texts) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(column.texts)} categories, past the limit of {MAX_CATEGORIES}. "
            "Merge the rare ones, encode it as a number (see scikit-learn's TargetEncoder), or drop it."
        )
    return sorted(column.texts)
