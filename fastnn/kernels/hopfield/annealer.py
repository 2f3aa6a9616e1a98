"""The buffers, number formats and threads around the annealing kernels."""

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import CsrRows, aligned_zeros, frozen, round_up
from ..threads import WORK_PER_CALL, run_blocks
from .anneal import (
    DENSE_BLOCK,
    GROUP_RUNS,
    NOISE_SIZE,
    UNROLL,
    DenseProblem,
    Heat,
    SparseProblem,
    anneal_dense,
    anneal_sparse,
    descend,
)

_LARGEST_INT16 = 30_000
_LARGEST_INT32 = 1e9
# From this share of couplings on, the register tile beats visiting them one by one.
_DENSE_SHARE = 0.15
# Couplings are rounded to integers only if that disturbs a field by less than this share of the lowest temperature.
_ROUNDING_SHARE = 0.05


class Annealer:
    """Runs on one problem: symmetric weights without a diagonal, as sparse rows, and thresholds."""

    def __init__(
        self, weights: CsrRows, thresholds: np.ndarray, starts: np.ndarray, seed: int, n_threads: int = 1
    ) -> None:
        (self.n_runs, n_neurons) = starts.shape
        self._seed = seed
        self._n_threads = n_threads
        self._weights = weights
        self._thresholds = thresholds
        self._degrees = np.diff(weights.indptr)
        self._rows = np.repeat(np.arange(n_neurons), self._degrees)
        self._reach = self._row_sums(abs(weights.data)) + abs(thresholds)
        begins = np.append(0, np.cumsum(round_up(self._degrees, UNROLL)))
        self._places = (begins[:-1] - weights.indptr[:-1])[self._rows] + np.arange(len(self._rows))
        self._layout = (begins, np.zeros(begins[-1], np.uint32))
        self._layout[1][self._places] = weights.indices * GROUP_RUNS
        self._exact = self._sparse(weights.data, 1.0, np.float64)

        shape = (-(-self.n_runs // GROUP_RUNS), n_neurons, GROUP_RUNS)
        self._states = aligned_zeros(shape[0] * n_neurons * GROUP_RUNS, np.int8).reshape(shape)
        self._states[:] = -np.resize(starts > 0, (shape[0], GROUP_RUNS, n_neurons)).swapaxes(1, 2).astype(np.int8)
        shares = (np.arange(NOISE_SIZE + GROUP_RUNS) + 0.5) / (NOISE_SIZE + GROUP_RUNS)
        self._draws = np.random.default_rng(seed).permutation(-np.log(shares)).astype(np.float32)
        self._n_sweeps = 0
        self._sweep_work = 60 * (int(begins[-1]) + 10 * n_neurons) + 30_000
        self.sweeps_per_call = max(1, int(WORK_PER_CALL / self._sweep_work))

    def _row_sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._rows, values, len(self._degrees))

    def _offsets(self, values: np.ndarray, unit: float, dtype: DTypeLike) -> np.ndarray:
        offsets = (self._thresholds / unit - self._row_sums(values)) / 2
        return (np.round(offsets) if np.dtype(dtype).kind == "i" else offsets).astype(dtype)

    def _sparse(self, values: np.ndarray, unit: float, dtype: DTypeLike) -> SparseProblem:
        couplings = np.zeros(len(self._layout[1]), dtype)
        couplings[self._places] = values
        return SparseProblem(*self._layout, couplings, self._offsets(values, unit, dtype))

    def _dense(self, values: np.ndarray, unit: float) -> DenseProblem:
        couplings = np.zeros((round_up(len(self._degrees), DENSE_BLOCK),) * 2, np.int16)
        couplings[self._rows, self._weights.indices] = values
        return DenseProblem(couplings, couplings.view(np.int32), self._offsets(values, unit, np.int32))

    def prepare(self, coldest: float) -> None:
        """Choose the narrowest numbers that are good enough down to this temperature. Call it before `sweep`."""
        data = self._weights.data
        reach = float(self._reach.max()) or 1.0
        is_dense = len(data) >= _DENSE_SHARE * len(self._degrees) ** 2 > 0
        unit = max(abs(data).max() / _LARGEST_INT16, reach / _LARGEST_INT32) if is_dense else reach / _LARGEST_INT16
        values = np.round(data / unit)
        disturbance = unit * (np.sqrt(self._row_sums((values - data / unit) ** 2).max()) + 1)
        self._kernel = anneal_sparse
        self._unit = unit
        self._problem: SparseProblem | DenseProblem
        if disturbance > _ROUNDING_SHARE * coldest or self._row_sums(abs(values)).max() > (
            np.inf if is_dense else 32_000
        ):
            self._problem = self._sparse(data / reach, reach, np.float32)
            self._unit = reach
        elif is_dense:
            self._kernel, self._problem = anneal_dense, self._dense(values, unit)
        else:
            self._problem = self._sparse(values, unit, np.int16)

    def sweep(self, temperatures: np.ndarray) -> None:
        """A sweep at each temperature."""
        for start in range(0, len(temperatures), self.sweeps_per_call):
            some = frozen(temperatures[start : start + self.sweeps_per_call] / self._unit, np.float64)
            arguments = (self._problem, self._states, Heat(some, self._draws, self._seed, self._n_sweeps))
            run_blocks(self._kernel, arguments, len(self._states), 1, self._sweep_work * len(some), self._n_threads)
            self._n_sweeps += len(some)

    def descend(self) -> None:
        """Update every run, in float64, until it is a fixed point."""
        arguments = (self._exact, 1e-14 * self._reach, self._states, max(2, self.sweeps_per_call // 2))
        while not all(run_blocks(descend, arguments, len(self._states), 1, 10 * self._sweep_work, self._n_threads)):
            pass

    def states(self) -> np.ndarray:
        """A row of -1 and +1 for each run."""
        return -1 - 2 * self._states.swapaxes(1, 2).reshape(-1, self._states.shape[1])[: self.n_runs]
