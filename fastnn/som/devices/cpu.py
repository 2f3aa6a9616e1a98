"""The map on the CPU: of this process, or of a cluster's workers."""

import numpy as np

from ...data.blocks import blocks, rows_of
from ...data.sources.base import Part, Source
from ...data.statistics import ColumnStatistics, column_statistics, merged
from ...data.types import TableLike, VectorLike
from ...kernels.arrays import kernel_rows
from ...kernels.som import BatchRule, UnitSums
from ..curve import TrainingCurve
from ..problem import Problem
from ..search import CpuSearch, Search
from ..space import Space
from .base import BatchEpochs, Device, LoadedRows, is_on_gpu


class CpuDevice(Device):
    name = "cpu"

    def check_training(self, metric: int, is_online: bool) -> None:
        pass

    def check_source(self, source: Source) -> None:
        pass

    def table(self, X: TableLike) -> TableLike:
        if is_on_gpu(X):
            raise ValueError("This array lies on a GPU, and so needs device='cuda'.")
        return X

    def vector(self, values: VectorLike) -> VectorLike:
        return self.table(values)

    def load(self, source: Source, n_threads: int) -> LoadedRows:
        return CpuRows(source, n_threads)

    def search(
        self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Search | None = None
    ) -> Search:
        return CpuSearch(codebook, space, n_rows, n_threads, earlier)


class CpuRows(LoadedRows):
    def __init__(self, source: Source, n_threads: int) -> None:
        self.source = source
        self.n_threads = n_threads
        self.statistics = merged(source.map(_part_statistics, n_threads))

    def batch_epochs(self, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> BatchEpochs:
        return _CpuBatchEpochs(problem, codebook, curve)


class _CpuBatchEpochs(BatchEpochs):
    def __init__(self, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> None:
        statistics = problem.statistics
        self._problem = problem
        self._codebook = codebook
        self._curve = curve
        self._search: CpuSearch | None = None
        self._rule = BatchRule(
            problem.grid, problem.neighbourhood, statistics.bounds, statistics.has_missing_cells, problem.n_threads
        )

    def run(self, sigma: float) -> None:
        source = self._problem.source
        search = CpuSearch(self._codebook, self._problem.space, source.shape[0], self._problem.n_threads, self._search)
        self._search = search
        self._curve.add(search)
        # The curve of a small table is measured on all its rows, so their winners need no second search.
        known_winners = self._curve.winners if self._curve.sample is source else None
        source.add_up(_add_to_winners, self._rule.sums, search, known_winners)
        self._rule.update(self._codebook, sigma)

    def codebook(self) -> np.ndarray:
        return self._codebook


def _part_statistics(part: Part, n_threads: int) -> ColumnStatistics:
    return column_statistics(part.table.numbers(), part.weights, part.table.name, n_threads=n_threads)


def _add_to_winners(part: Part, sums: UnitSums, search: CpuSearch, known_winners: np.ndarray | None) -> None:
    for rows, block in blocks(part.table.numbers(), search.n_threads):
        winners = search.block_winners(block) if known_winners is None else known_winners[rows]
        sums.add(kernel_rows(block), winners, rows_of(part.weights, rows), search.n_threads)
