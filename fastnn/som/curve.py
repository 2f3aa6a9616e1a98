"""The training curve."""

import numpy as np

from ..data.blocks import is_ready, working_dtype
from ..data.sources.base import Part, Source
from .problem import Problem
from .search import CpuSearch, Search

# The sample has about this many cells, within these limits on its rows.
_CELLS = 20_000
_MIN_ROWS = 96
MAX_CURVE_ROWS = 480


class TrainingCurve:
    """The quantization error of a fixed sample of rows, at the start and after each epoch; and their latest winners."""

    def __init__(self, problem: Problem, rows: Source) -> None:
        self._problem = problem
        self.errors: list[float] = []
        n_rows = max(_MIN_ROWS, min(MAX_CURVE_ROWS, _CELLS // rows.shape[1]))
        # A small table is measured whole, so that the same search serves the epoch.
        is_small = rows.n_weighted <= 3 * n_rows
        self.sample = rows.sample(MAX_CURVE_ROWS if is_small else n_rows)

    def add(self, search: Search) -> None:
        error, self.winners = self.sample.map(_error_and_winners, search)[0]
        self.errors.append(error)

    def add_codebook(self, codebook: np.ndarray) -> None:
        """Where there is no search to share. So few rows are not worth a trip to a GPU."""
        self.add(CpuSearch(codebook, self._problem.space, self.sample.shape[0], self._problem.n_threads))


def mean_distance(distances: np.ndarray, weights: np.ndarray | None) -> float:
    """Over the rows that have a distance; NaN if none has."""
    counted = ~np.isnan(distances) * (1.0 if weights is None else weights)
    total_weight = counted.sum()
    return float((np.fmax(distances, 0) * counted).sum() / total_weight) if total_weight else np.nan


def _error_and_winners(sample: Part, search: Search) -> tuple[float, np.ndarray]:
    X = sample.table.numbers()
    if isinstance(X, np.ndarray) and not is_ready(X):
        X = X.astype(working_dtype(X), order="C")
    units, distances = search.measure_block(X)
    return mean_distance(distances[:, 0], sample.weights), units[:, 0]
