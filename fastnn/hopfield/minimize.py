"""Minimising the energy of a Hopfield network by annealing."""

import math
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..data.arguments import check_flag, check_integer, check_real, check_threads, is_auto
from ..data.fitting import draw_seed, progress
from ..data.types import Auto, RandomStateLike, TableLike
from ..kernels.arrays import csr_rows
from ..kernels.hopfield import Annealer, signs
from .couplings import check_square, check_thresholds, check_weights
from .states import Form, read_states

MAX_NEURONS = 2**26
MAX_SPINS = 2**32
# Temperatures as shares of the fields in a random state, and of those in a local minimum.
_HOT = 0.85
_COLD = 0.16
_HOT_FIELD = 0.55
_COLD_FIELD = 0.4


class Minima(NamedTuple):
    """The state in which each run ended, and its energy in float64."""

    states: np.ndarray
    energies: np.ndarray

    @property
    def best_state(self) -> np.ndarray:
        return self.states[self.energies.argmin()]

    @property
    def best_energy(self) -> float:
        return float(self.energies.min())


def _automatic_temperatures(
    annealer: Annealer, couplings: sparse.csr_array, thresholds: np.ndarray
) -> tuple[float, float]:
    """From where a typical neuron begins to freeze, down to where the weakly held ones have frozen."""
    strengths = np.sqrt(couplings.power(2).sum(axis=1) + thresholds**2)
    is_coupled = strengths > 0
    if not is_coupled.any():
        return 1.0, 1.0
    # Where large terms cancel, as the penalties of constraints do, only a minimum shows how weak the fields get.
    annealer.descend()
    fields = abs(couplings @ annealer.states()[:8].T + thresholds[:, None])
    fields = fields[fields > 1e-9 * strengths[:, None]]
    strengths = strengths[is_coupled]
    fields = fields if len(fields) else strengths
    first = min(_HOT * np.sqrt(np.mean(strengths**2)), _HOT_FIELD * np.sqrt(np.mean(fields**2)))
    return float(first), float(
        min(_COLD * np.quantile(strengths, 0.25), _COLD_FIELD * np.quantile(fields, 0.05), first / 4)
    )


def _given_temperatures(temperature: tuple[float, float] | Auto) -> tuple[float, float] | None:
    if is_auto(temperature):
        return None
    if np.shape(temperature) != (2,):
        raise ValueError(f'temperature must be "auto" or a pair (first, last); got {temperature!r}.')
    first, last = (check_real("temperature", value, 0, math.inf, "()") for value in temperature)
    return first, last


def _starts(starts: TableLike, n_runs: int, n_neurons: int, seed: int) -> np.ndarray:
    if starts is None:
        return np.random.default_rng(seed).integers(2, size=(n_runs, n_neurons), dtype=np.int8)
    given = signs(read_states(starts, "starts", Form((n_neurons,))).up, n_neurons)
    if len(given) not in (1, n_runs):
        raise ValueError(f"starts must be one state, or one for each run; got {len(given)} for n_runs={n_runs}.")
    return np.broadcast_to(given, (n_runs, n_neurons))


def _cool(annealer: Annealer, ends: tuple[float, float], n_sweeps: int, deadline: float, verbose: bool) -> None:
    """If the deadline is too near for all the sweeps, those that are left take larger steps down."""
    done = 0.0
    count = min(n_sweeps, 1 if deadline < math.inf else annealer.sweeps_per_call)
    stride = 1.0
    annealer.prepare(min(ends))
    with progress(n_sweeps, "Annealing", "sweep", verbose) as advance:
        while count > 0:
            started = perf_counter()
            indices = done + stride * np.arange(count)
            annealer.sweep(ends[0] * (ends[1] / ends[0]) ** (indices / max(n_sweeps - 1, 1)))
            advance(round(done + stride * count) - round(done))
            done = done + stride * count
            now = perf_counter()
            affordable = (deadline - now) * count / (now - started)
            if affordable < 1:
                return
            stride = max(1.0, (n_sweeps - done) / affordable)
            count = math.ceil(
                min((n_sweeps - done) / stride - 1e-6, annealer.sweeps_per_call, 8 * count, affordable / 2)
            )


def minimize_energy(
    weights: TableLike,
    thresholds: ArrayLike | None = None,
    n_runs: int = 64,
    n_sweeps: int = 1000,
    *,
    qubo: bool = False,
    temperature: tuple[float, float] | Auto = "auto",
    starts: TableLike = None,
    time_limit: float | None = None,
    random_state: RandomStateLike = None,
    verbose: bool = False,
    n_threads: int | None = None,
) -> Minima:
    """Minimise E = -x'Wx / 2 - x'v over states of -1 and +1, by annealing and then descent to a fixed point.

    Parameters
    ----------
    weights : symmetric array or sparse matrix
        A diagonal only adds a constant.
    thresholds : float, array or None
    n_runs : int
        Independent runs. They are made 32 at a time, and each such group can have a thread.
    n_sweeps : int
        With 0 there is only the descent.
    qubo : bool
        Minimise x'Qx + x'c over states of 0 and 1 instead, with any square Q as `weights` and c as `thresholds`.
    temperature : (first, last) or "auto"
        It falls geometrically. By default it follows from the sizes of the couplings.
    starts : one state or `n_runs` states
        Random by default. The automatic first temperature melts them, so give a low one to refine them.
    time_limit : float or None
        Seconds. If the sweeps will not fit, the cooling is sped up to end in time; a seed then no longer fixes the
        result. Compilation, preparing the problem and the descent are not cut short.
    random_state : int, RandomState or None
    verbose : bool
    n_threads : int or None

    Returns
    -------
    minima : Minima
        Each run's `states` and `energies`, and the `best_state` and `best_energy` among them.

    References
    ----------
    Kirkpatrick, Gelatt and Vecchi (1983), "Optimization by simulated annealing".

    Examples
    --------
    >>> triangle = [[0, -1, -1], [-1, 0, -1], [-1, -1, 0]]
    >>> minimize_energy(triangle, random_state=0).best_energy
    -1.0
    """
    n_runs = check_integer("n_runs", n_runs, 1)
    n_sweeps = check_integer("n_sweeps", n_sweeps, 0)
    limit = math.inf if time_limit is None else check_real("time_limit", time_limit, 0, math.inf, "(]")
    started = perf_counter()
    n_threads = check_threads(n_threads)
    seed = draw_seed(random_state)
    matrix = check_square(weights, "weights") if check_flag("qubo", qubo) else check_weights(weights)
    n_neurons = matrix.shape[0]
    if n_neurons > MAX_NEURONS or n_neurons * n_runs > MAX_SPINS:
        raise ValueError(
            f"{n_runs:,} runs of {n_neurons:,} neurons are past the limit of "
            f"{MAX_NEURONS:,} neurons, or {MAX_SPINS:,} in all runs."
        )
    linear = check_thresholds(thresholds, n_neurons)
    # For a QUBO, x = (1 + s) / 2.
    couplings, fields = (
        (-(matrix + matrix.T) / 4, -(matrix.sum(axis=0) + matrix.sum(axis=1)) / 4 - linear / 2)
        if qubo
        else (matrix, linear)
    )
    couplings = sparse.csr_array(couplings) - sparse.diags_array(couplings.diagonal())
    couplings.eliminate_zeros()
    ends = _given_temperatures(temperature)

    annealer = Annealer(csr_rows(couplings), fields, _starts(starts, n_runs, n_neurons, seed), seed, n_threads)
    if n_sweeps:
        ends = ends or _automatic_temperatures(annealer, couplings, fields)
        _cool(annealer, ends, n_sweeps, started + limit, verbose)
    annealer.descend()
    states = (annealer.states() + 1) // 2 if qubo else annealer.states()
    energies = np.empty(n_runs)
    for start in range(0, n_runs, 64):
        x = np.ascontiguousarray(states[start : start + 64].T, np.float64)
        energies[start : start + 64] = (
            x * ((matrix @ x) * (1 if qubo else -0.5) + linear[:, None] * (1 if qubo else -1))
        ).sum(axis=0)
    return Minima(states, energies)
