"""The buffers, number formats and threads around `anneal`."""

import numpy as np

from ..arrays import CsrRows, aligned_zeros, frozen, padded_zeros
from ..threads import WORK_PER_CALL, run_blocks
from .anneal import GROUP_RUNS, NOISE_SIZE, UNROLL, Problem, anneal, descend

_LARGEST_SHORT_FIELD = 32_000


def _whole_number_unit(values: np.ndarray) -> float | None:
    """A number of which all the values are small whole multiples, if the least of them or a fraction of it is one."""
    sizes = abs(values[values != 0])
    for parts in range(1, 13) if len(sizes) else ():
        unit = sizes.min() / parts
        # A sample rules out real-valued couplings before they are all looked at.
        if all(np.allclose(some / unit, np.round(some / unit), rtol=1e-13, atol=0) for some in (sizes[:64], sizes)):
            return unit
    return None


class Annealer:
    """Runs on one problem: symmetric weights without a diagonal, as sparse rows, and thresholds.

    Fields are summed exactly in int16 where the couplings allow it, and otherwise in float32. The final descent is
    exact or in float64.
    """

    def __init__(
        self, weights: CsrRows, thresholds: np.ndarray, starts: np.ndarray, seed: int, n_threads: int = 1
    ) -> None:
        (self.n_runs, n_neurons), self._seed, self._n_threads = starts.shape, seed, n_threads
        degrees = np.diff(weights.indptr)
        rows, begins = np.repeat(np.arange(n_neurons), degrees), np.append(0, np.cumsum(-(-degrees // UNROLL) * UNROLL))
        places = begins[rows] + np.arange(len(rows)) - weights.indptr[rows]
        neighbours, couplings = np.zeros(begins[-1], np.uint32), np.zeros(begins[-1])
        neighbours[places], couplings[places] = weights.indices * GROUP_RUNS, weights.data
        offsets = (thresholds - np.bincount(rows, weights.data, n_neurons)) / 2
        reach = np.bincount(rows, abs(weights.data), n_neurons) + abs(thresholds)

        def problem(unit: float, dtype: type) -> Problem:
            numbers = (couplings / unit, offsets / unit, 1e-14 * reach / unit)
            return Problem(
                begins, neighbours, *((np.round(v) if dtype is np.int16 else v).astype(dtype) for v in numbers)
            )

        unit = _whole_number_unit(np.append(weights.data, thresholds))
        if unit and 2 * reach.max() / unit < _LARGEST_SHORT_FIELD:
            self._unit = unit / 2
            self._problem = self._exact_problem = problem(self._unit, np.int16)
        else:
            self._unit = float(reach.max()) or 1.0
            self._problem, self._exact_problem = problem(self._unit, np.float32), problem(self._unit, np.float64)

        n_groups = -(-self.n_runs // GROUP_RUNS)
        self._states = aligned_zeros(n_groups * n_neurons * GROUP_RUNS, np.int8).reshape(
            n_groups, n_neurons, GROUP_RUNS
        )
        filled = np.resize(starts > 0, (n_groups, GROUP_RUNS, n_neurons))
        self._states[:] = -filled.swapaxes(1, 2).astype(np.int8)
        self._noise = padded_zeros(n_groups, NOISE_SIZE + GROUP_RUNS, self._problem.couplings.dtype)
        self._n_sweeps = 0
        self._draws = (
            np.random.default_rng(seed)
            .permutation(-np.log((np.arange(self._noise.shape[1]) + 0.5) / self._noise.shape[1]))
            .astype(np.float32)
        )
        self._sweep_work = 60 * (len(couplings) + 10 * n_neurons) + 30_000
        self.sweeps_per_call = max(1, int(WORK_PER_CALL / self._sweep_work))

    def sweep(self, temperatures: np.ndarray) -> None:
        """A sweep at each temperature."""
        for start in range(0, len(temperatures), self.sweeps_per_call):
            some = frozen(temperatures[start : start + self.sweeps_per_call] / self._unit, np.float32)
            arguments = (self._problem, self._states, some, self._draws, self._noise, self._seed, self._n_sweeps)
            run_blocks(anneal, arguments, len(self._states), 1, self._sweep_work * len(some), self._n_threads)
            self._n_sweeps += len(some)

    def descend(self) -> None:
        """Update every run until it is a fixed point."""
        arguments = (self._exact_problem, self._states, max(2, self.sweeps_per_call // 2))
        while not all(run_blocks(descend, arguments, len(self._states), 1, 5 * self._sweep_work, self._n_threads)):
            pass

    def states(self) -> np.ndarray:
        """A row of -1 and +1 for each run."""
        return -1 - 2 * self._states.swapaxes(1, 2).reshape(-1, self._states.shape[1])[: self.n_runs]
