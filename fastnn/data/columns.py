"""What each column of a table is: its name, and whether it holds numbers or categories."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .categories import Tally, categories_of, refuse_row_ids, tally
from .cells import Labels, as_numbers, labels_of
from .sources.base import Part, Source
from .tables import Table
from .types import ColumnName, Matrix, is_sparse


class TypedCells(NamedTuple):
    numbers: Matrix  # The numeric columns.
    codes: list[np.ndarray]  # For each categorical column, the index of each cell's category; -1 if missing or new.


@dataclass(frozen=True)
class Columns:
    """`categories` has the sorted categories of each categorical column, by its index."""

    names: list[ColumnName]
    categories: dict[int, list[str]]

    @cached_property
    def numeric(self) -> list[int]:
        return [column for column in range(len(self.names)) if column not in self.categories]

    def numeric_name(self, index: int) -> ColumnName:
        """The name of a column of `TypedCells.numbers`."""
        return self.names[self.numeric[index]]

    @cached_property
    def _codes_by_text(self) -> dict[int, dict[str, int]]:
        return {
            column: {normalize("NFC", text): code for code, text in enumerate(texts)}
            for column, texts in self.categories.items()
        }

    def read(self, table: Table) -> TypedCells:
        if not self.categories:
            return TypedCells(table.numbers(), [])
        if is_sparse(table.matrix):
            raise ValueError("This model was fitted on categorical columns, which a sparse matrix cannot hold.")
        numbers = np.empty((len(self.numeric), table.shape[0]))
        for index, column in enumerate(self.numeric):
            numbers[index] = as_numbers(table.column(column), self.names[column])
        return TypedCells(numbers.T, [self._codes(table, column) for column in self.categories])

    def _codes(self, table: Table, column: int) -> np.ndarray:
        cells = table.column(column)
        labels = cells if isinstance(cells, Labels) else labels_of(cells.tolist(), self.names[column])
        codes_by_text = self._codes_by_text[column]
        codes = [codes_by_text.get(text, -1) for text in labels.texts]
        return np.array([*codes, -1])[labels.codes]

    def select(self, kept: np.ndarray) -> "Columns":
        """Only these columns, which are in order."""
        new_indices = {column: index for index, column in enumerate(kept.tolist())}
        categories = {new_indices[column]: texts for column, texts in self.categories.items() if column in new_indices}
        return Columns([self.names[column] for column in new_indices], categories)


def numeric_columns(source: Source) -> Columns:
    """Every column taken as numbers, without a look at the cells."""
    return Columns([source.name(column) for column in range(source.shape[1])], {})


def infer_columns(source: Source) -> Columns:
    """Find the categorical columns, and refuse those that would only mislead a model."""
    names = numeric_columns(source).names
    surveys = source.map(_survey)
    text_columns = {column for survey in surveys for column in survey.tallies}
    categories = {}
    for column in sorted(text_columns):
        texts = categories_of([survey.tally_of(column) for survey in surveys], names[column])
        if texts:
            categories[column] = texts
    return Columns(names, categories)


class _Survey(NamedTuple):
    """What the columns of one part hold."""

    tallies: dict[int, Tally]  # Of those with text.
    has_numbers: np.ndarray

    def tally_of(self, column: int) -> Tally:
        return self.tallies.get(column, Tally(Counter(), has_numbers=self.has_numbers[column]))


def _survey(part: Part) -> _Survey:
    table = part.table
    refuse_row_ids(table)
    if table.columns is not None:
        tallies = {index: tally(cells) for index, cells in enumerate(table.columns) if isinstance(cells, Labels)}
        has_numbers = [not isinstance(cells, Labels) and not np.isnan(cells).all() for cells in table.columns]
        return _Survey(tallies, np.array(has_numbers))
    X = table.matrix
    if isinstance(X, np.ndarray) and not table.is_out_of_core and np.isnan(X[0]).any():
        return _Survey({}, np.asarray(~np.isnan(X).all(axis=0)))
    return _Survey({}, np.ones(table.shape[1], bool))
