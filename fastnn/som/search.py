"""Finding each row's winner: its best-matching unit (BMU)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..data.blocks import blocks
from ..data.types import Matrix, is_sparse
from ..kernels.arrays import CsrRows, kernel_rows
from ..kernels.som import NO_UNIT, NearestUnits
from .space import Space

# Sparse rows that are this narrow, or a quarter full, are searched faster as dense ones.
_DENSE_COLUMNS = 8


class BestUnits(NamedTuple):
    """Each row's nearest units in order, and its distances to them: -1 and NaN where there is none."""

    units: np.ndarray
    distances: np.ndarray


class Search(ABC):
    """The search of one codebook, for rows in the user's units."""

    @abstractmethod
    def winners(self, X: Matrix) -> np.ndarray: ...

    @abstractmethod
    def measure_blocks(self, X: Matrix, n_best: int = 1) -> Iterator[tuple[slice, BestUnits]]:
        """Each range of rows, and their `n_best` nearest units."""

    def measure(self, X: Matrix, n_best: int = 1) -> BestUnits:
        shape = (X.shape[0], n_best)
        best = BestUnits(np.empty(shape, np.intp), np.empty(shape))
        for rows, found in self.measure_blocks(X, n_best):
            best.units[rows] = found.units
            best.distances[rows] = found.distances
        return best

    def measure_block(self, block: Matrix, n_best: int = 1) -> BestUnits:
        """As `measure`, for what `blocks` gives."""
        return self.measure(block, n_best)


class CpuSearch(Search):
    """It is planned for about `n_rows` rows. The `earlier` search of a like codebook shortens the planning."""

    def __init__(
        self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Search | None = None
    ) -> None:
        self.n_threads = n_threads
        self._space = space
        units = space.place_units(codebook, n_threads)
        self._n_extra_columns = units.shape[1] - codebook.shape[1]
        rank: int = earlier._nearest.rank if isinstance(earlier, CpuSearch) else 0
        self._nearest: NearestUnits = NearestUnits(units, space.metric, n_rows, n_threads, rank)

    def winners(self, X: Matrix) -> np.ndarray:
        winners = np.empty(X.shape[0], np.intp)
        for rows, block in blocks(X, self.n_threads):
            winners[rows] = self.block_winners(block)
        return winners

    def block_winners(self, block: Matrix) -> np.ndarray:
        rows, lacks_distance = self._placed(block)
        winners = self._nearest.winners(rows)
        winners[lacks_distance] = NO_UNIT
        return winners

    def measure_blocks(self, X: Matrix, n_best: int = 1) -> Iterator[tuple[slice, BestUnits]]:
        for rows, block in blocks(X, self.n_threads):
            yield rows, self.measure_block(block, n_best)

    def measure_block(self, block: Matrix, n_best: int = 1) -> BestUnits:
        rows, lacks_distance = self._placed(block)
        units, distances = self._nearest.measure(rows, n_best)
        units[lacks_distance] = NO_UNIT
        distances[lacks_distance] = np.nan
        return BestUnits(units, distances)

    def _placed(self, block: Matrix) -> tuple[np.ndarray | CsrRows, np.ndarray | slice]:
        """A block for the kernels, and the rows that they would not know to have no distance."""
        distance = self._space.distance
        if is_sparse(block):
            is_nearly_dense = block.shape[1] <= _DENSE_COLUMNS + 4 * block.nnz / block.shape[0]
            if is_nearly_dense or distance.screened_as is None:
                block = block.toarray()
        placed = self._space.place_rows(block, self._n_extra_columns, self.n_threads)
        if distance.normalizes and is_sparse(placed):
            return kernel_rows(placed), abs(placed).sum(axis=1) == 0
        return kernel_rows(placed), slice(0)
