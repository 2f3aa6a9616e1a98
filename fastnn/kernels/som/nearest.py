"""The one search behind training, prediction, the error measures and imputation. It picks a kernel for the rows."""

from collections.abc import Callable

import numpy as np

from ..arrays import LARGEST_VALUE, CsrRows, frozen
from ..threads import run_blocks
from .cosine import search_observed_cosines
from .distance import COSINE, EUCLIDEAN, MANHATTAN, NO_UNIT, distance_for, scan_units
from .screen import N_SAMPLE_ROWS, Screen, build_screen
from .search import PANEL, SKIPPED, search_rows
from .sparse import SparseScreen, build_sparse_screen, search_sparse_rows

# Work, in multiply-adds, below which building a screen costs more than it saves.
_SCREEN_OVERHEAD = 8e6


class NearestUnits:
    """Finds the true nearest units of a codebook, for `n_rows` rows in all, given in any number of blocks.

    A small search *scans*: it measures every unit. A large one first *screens* units out by lower bounds on their
    distances. The screen marks the rows that it cannot take `SKIPPED`, and those are searched again, carefully.

    Under `COSINE`, the codebook and the rows must be normalised already. `rank` is the number of directions that the
    search projects on; handing it on to the search of the next epoch saves time.
    """

    def __init__(
        self, codebook: np.ndarray, metric: int = EUCLIDEAN, n_rows: int = 10**6, n_threads: int = 1, rank: int = 0
    ):
        self.codebook = frozen(codebook, np.float64)
        self.metric = metric
        self.n_rows = n_rows
        self.n_threads = n_threads
        self.rank = rank
        has_screen = distance_for(metric).screened_as is not None
        is_large = len(codebook) > 1 and n_rows > 8 and n_rows * self._scan_work() > _SCREEN_OVERHEAD
        self._is_worth_a_screen = has_screen and is_large
        self._screens: dict[tuple[np.dtype, bool], Screen | None] = {}
        self._sparse_screen: SparseScreen | None = None

    def __getstate__(self) -> dict:
        return vars(self) | {"_screens": {}, "_sparse_screen": None}  # They are padded for this processor.

    def __setstate__(self, state: dict) -> None:
        vars(self).update(state, codebook=frozen(state["codebook"]))

    def winners(self, X: np.ndarray | CsrRows) -> np.ndarray:
        """Each row's nearest unit, or `NO_UNIT` if all its cells are missing."""
        return self._search(X, 1, False)[0][:, 0]

    def measure(self, X: np.ndarray | CsrRows, n_best: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each row's `n_best` nearest units in order, and their distances in the metric."""
        winners, distances = self._search(X, n_best, True)
        distances[winners == NO_UNIT] = np.nan
        return winners, distance_for(self.metric).from_raw(distances)

    def _search(self, X: np.ndarray | CsrRows, n_best: int, measure_all: bool) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(X, CsrRows):
            return self._search_sparse(X, n_best)
        if X.ndim != 2 or X.shape[1] != self.codebook.shape[1]:
            raise ValueError(f"Rows of shape {X.shape} do not fit a codebook of shape {self.codebook.shape}.")
        X = frozen(X, X.dtype if X.dtype == np.float32 else np.float64)
        if not self._is_worth_a_screen and float(abs(X).max(initial=0)) <= LARGEST_VALUE:
            return self._scanned(X, n_best)
        # The Manhattan screen would take missing cells unnoticed, and leave their distances unscaled.
        if (self.metric == MANHATTAN and np.isnan(X.max(initial=0))) or self._is_mostly_incomplete(X):
            return self._search_carefully(X, n_best, measure_all)
        found = self._screened(X, n_best, measure_all, has_missing=False)
        return self._with_skipped_rows(found, lambda rest: self._search_carefully(X[rest], n_best, measure_all))

    @staticmethod
    def _is_mostly_incomplete(X: np.ndarray) -> bool:
        return int(np.isnan(_sample(X)).any(axis=1).sum()) * 3 > min(len(X), N_SAMPLE_ROWS) * 2

    @staticmethod
    def _with_skipped_rows(
        found: tuple[np.ndarray, np.ndarray], search_rest: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fill in the rows that a screen has skipped."""
        winners, distances = found
        if winners[:, 0].min(initial=0) == SKIPPED:
            rest = np.flatnonzero(winners[:, 0] == SKIPPED)
            winners[rest], distances[rest] = search_rest(rest)
        return found

    def _search_carefully(self, X: np.ndarray, n_best: int, measure_all: bool) -> tuple[np.ndarray, np.ndarray]:
        """Search rows that may hold missing, infinite or huge values."""
        _check_values(X)
        X = frozen(X)
        n_observed = X.shape[1] - np.isnan(X).view(np.uint8).sum(axis=1, dtype=np.int32)
        if n_observed.min() == X.shape[1]:
            winners, distances = self._scanned(X, n_best)
        elif self.metric == COSINE:
            winners, distances = _results(len(X), n_best)
            search_observed_cosines(X, self.codebook, winners, distances, self.n_threads)
        else:
            winners, distances = self._with_skipped_rows(
                self._screened(X, n_best, measure_all, has_missing=True),
                lambda rest: self._scanned(frozen(X[rest]), n_best),
            )
            if measure_all:
                distances *= X.shape[1] / np.maximum(n_observed, 1)[:, None]
        winners[n_observed == 0] = NO_UNIT
        return winners, distances

    def _screen(self, X: np.ndarray, has_missing: bool) -> Screen | None:
        """For rows like these, if float32 can screen the codebook."""
        key = (X.dtype, has_missing)
        if key not in self._screens:
            self._screens[key] = screen = build_screen(
                self.codebook, self.metric, _sample(X), self.n_rows, has_missing, self.n_threads, self.rank
            )
            if screen and not has_missing:
                self.rank = len(screen.basis)
        return self._screens[key]

    def _screened(
        self, X: np.ndarray, n_best: int, measure_all: bool, has_missing: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        winners, distances = _results(len(X), n_best)
        screen = self._screen(X, has_missing) if self._is_worth_a_screen else None
        if screen is None:
            winners[:] = SKIPPED
        else:
            work = screen.factors.size + screen.bias.size + screen.basis.size + 20 * X.shape[1]
            block = PANEL * max(1, min(16, int(1e7 / (work * PANEL))))
            run_blocks(search_rows, (X, screen, winners, distances, measure_all), len(X), block, work, self.n_threads)
        return winners, distances

    def _scan_work(self) -> int:
        return len(self.codebook) * (8 * self.codebook.shape[1] + 300)

    def _scanned(self, X: np.ndarray, n_best: int) -> tuple[np.ndarray, np.ndarray]:
        found = _results(len(X), n_best)
        run_blocks(scan_units, (X, self.codebook, self.metric, *found), len(X), 16, self._scan_work(), self.n_threads)
        return found

    def _search_sparse(self, X: CsrRows, n_best: int) -> tuple[np.ndarray, np.ndarray]:
        _check_values(X.data)
        if self._sparse_screen is None:
            self._sparse_screen = build_sparse_screen(self.codebook, self.metric, self.n_threads)
        n_rows = len(X.indptr) - 1
        found = _results(n_rows, n_best)
        work = 8 * len(self.codebook) * (len(X.data) / n_rows + 1)
        run_blocks(search_sparse_rows, (X, self._sparse_screen, *found), n_rows, 64, work, self.n_threads)
        return found


def _results(n_rows: int, n_best: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((n_rows, n_best), np.intp), np.empty((n_rows, n_best))


def _sample(X: np.ndarray) -> np.ndarray:
    return X[:: max(1, len(X) // N_SAMPLE_ROWS)][:N_SAMPLE_ROWS]


def _check_values(values: np.ndarray) -> None:
    largest = max(np.fmax.reduce(values, axis=None, initial=0), -np.fmin.reduce(values, axis=None, initial=0))
    if float(largest) > LARGEST_VALUE:
        raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g}.")
