"""Rows in parts that a function can be run on, wherever they lie: in memory, in a file, or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .arguments import check_threads
from .blocks import block_rows, n_weighted, part, sample_rows
from .tables import Table


class Part(NamedTuple):
    """Some rows. `offset` counts the rows with weight in the parts before it."""

    table: Table
    y: np.ndarray | None = None
    weights: np.ndarray | None = None
    offset: int = 0

    @property
    def n_weighted(self) -> int:
        return n_weighted(self.table.shape[0], self.weights)

    def only(self, rows: np.ndarray | slice) -> "Part":
        return Part(self.table.with_rows(rows), part(self.y, rows), part(self.weights, rows))

    def own(self, picks: np.ndarray) -> np.ndarray:
        """This part's rows among sorted picks, which number the rows with weight through all the parts."""
        first, stop = np.searchsorted(picks, [self.offset, self.offset + self.n_weighted])
        places = picks[first:stop] - self.offset
        return places if self.weights is None else np.flatnonzero(self.weights)[places]


class Parts(ABC):
    """Functions and their arguments may be pickled, and must not change a part."""

    shape: tuple[int, int]
    names: list | None
    n_weighted: int

    def name(self, column: int) -> Any:
        return int(column) if self.names is None else self.names[column]

    def threads_for(self, n_threads: Any) -> int:
        """How many threads a function on one part should take, given a model's argument."""
        return check_threads(n_threads)

    @abstractmethod
    def map(self, function: Callable, *arguments: Any) -> list:
        """`function(part, *arguments)` for each part, in order."""

    @abstractmethod
    def add_up(self, function: Callable, sums: Any, *arguments: Any) -> None:
        """Have `function(part, sums, *arguments)` add every part to empty `sums`, or to copies that they `absorb`."""

    @abstractmethod
    def sample(self, most: int) -> "Parts":
        """The rows that `sample_rows` picks, as one part. They must be numbers."""


class LocalParts(Parts):
    """One table. With `in_blocks`, a stored one comes as many parts that each fit in memory."""

    def __init__(self, whole: Part, in_blocks: bool = False) -> None:
        self.whole, self.in_blocks = whole, in_blocks and whole.table.is_stored
        self.shape, self.names, self.n_weighted = whole.table.shape, whole.table.names, whole.n_weighted

    def _blocks(self) -> Iterator[Part]:
        offset = 0
        for start in range(0, self.shape[0], step := block_rows(self.shape[1], 4)):
            yield (block := self.whole.only(slice(start, start + step))._replace(offset=offset))
            offset += block.n_weighted

    def map(self, function: Callable, *arguments: Any) -> list:
        return [function(each, *arguments) for each in (self._blocks() if self.in_blocks else [self.whole])]

    def add_up(self, function: Callable, sums: Any, *arguments: Any) -> None:
        self.map(function, sums, *arguments)

    def sample(self, most: int) -> "LocalParts":
        if self.shape[0] <= most and not self.whole.table.is_stored:
            return self
        return LocalParts(self.whole.only(sample_rows(self.shape[0], self.whole.weights, most)))
