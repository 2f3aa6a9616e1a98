"""What every data source offers: rows in parts that a function can be run on, wherever they lie."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from ..arguments import check_threads
from ..blocks import n_weighted, rows_of, sample_rows
from ..tables import Names, Table
from ..types import ColumnName, Rows

Result = TypeVar("Result")
RowWeights: TypeAlias = Callable[[np.ndarray, np.ndarray | None], np.ndarray | None]


class Part(NamedTuple):
    """Some rows. `offset` counts the rows with weight in the parts before it."""

    table: Table
    y: np.ndarray | None = None
    weights: np.ndarray | None = None
    offset: int = 0

    @property
    def n_weighted(self) -> int:
        return n_weighted(self.table.shape[0], self.weights)

    @property
    def targets(self) -> np.ndarray:
        """y, where the fit is known to have it."""
        assert self.y is not None
        return self.y

    def with_rows(self, rows: Rows) -> "Part":
        return Part(self.table.with_rows(rows), rows_of(self.y, rows), rows_of(self.weights, rows))

    def with_columns(self, kept: np.ndarray) -> "Part":
        return self._replace(table=self.table.with_columns(kept))

    def rows_among(self, picks: np.ndarray) -> np.ndarray:
        """This part's rows among sorted picks, which number the rows with weight through all the parts."""
        first, stop = np.searchsorted(picks, [self.offset, self.offset + self.n_weighted])
        indices = picks[first:stop] - self.offset
        return indices if self.weights is None else np.flatnonzero(self.weights)[indices]


class Accumulator(Protocol):
    def absorb(self, other: Self, /) -> None:
        """Take in what was added to a copy."""


class Source(ABC):
    """Functions and their arguments may be pickled, and must not change a part."""

    shape: tuple[int, ...]
    names: Names
    n_weighted: int
    is_sparse = False

    @property
    def cells_per_row(self) -> float:
        """How many numbers a row takes in memory."""
        return self.shape[1]

    def name(self, column: int) -> ColumnName:
        return int(column) if self.names is None else self.names[column]

    def threads_for(self, n_threads: int | None) -> int:
        """How many threads a function on one part should take, given a model's argument."""
        return check_threads(n_threads)

    @abstractmethod
    def map(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        """`function(part, *arguments)` for each part, in order."""

    def map_targets(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        """`function(y, weights, *arguments)` for each part, in order."""
        return self.map(_on_targets, function, *arguments)

    def add_up(self, function: Callable[..., None], sums: Accumulator, *arguments: object) -> None:
        """Have `function(part, sums, *arguments)` add every part to empty `sums`, or to copies that they absorb."""
        self.map(function, sums, *arguments)

    @abstractmethod
    def sample(self, max_rows: int) -> "Source":
        """The rows that `sample_rows` picks, as one part. They must be numbers."""

    def reweighted(self, row_weights: RowWeights) -> "Source":
        """With the weights that a function of y and the weights gives. Only rows in memory are worth the pass."""
        return self


class LocalSource(Source):
    """One table that this process can read."""

    def __init__(self, whole: Part) -> None:
        self.whole = whole
        self.shape = whole.table.shape
        self.names = whole.table.names
        self.n_weighted = whole.n_weighted

    def map(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        return [function(self.whole, *arguments)]

    @abstractmethod
    def windows(self, seed: int) -> Iterator[Part]:
        """All the rows, in random sets that fit in memory."""

    def _sampled(self, max_rows: int) -> Part:
        return self.whole.with_rows(sample_rows(self.shape[0], self.whole.weights, max_rows))


def _on_targets(part: Part, function: Callable[..., Result], *arguments: object) -> Result:
    return function(part.targets, part.weights, *arguments)
