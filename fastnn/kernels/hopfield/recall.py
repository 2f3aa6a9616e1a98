"""Running a network on probes: the buffers and threads around `relax`."""

from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros
from ..threads import WORK_PER_CALL, run_blocks
from .bits import pack
from .networks import Network, in_pairs
from .relax import UNFINISHED, Couplings, Dynamics, Probes, relax

_SUMMARY_BYTES = 2**24


class Relaxed(NamedTuple):
    states: np.ndarray  # As words.
    sweeps: np.ndarray
    outcomes: np.ndarray


def _summaries(network: Network, up: np.ndarray, unknown: np.ndarray, n_threads: int) -> np.ndarray:
    summaries = network.summaries(up, n_threads)
    if unknown.any():  # Halfway between taking them as -1 and as +1.
        summaries[:] = (network.summaries(up | unknown, n_threads) + summaries.astype(np.float64)) / 2
    return summaries


def recall(
    network: Network,
    up: np.ndarray,
    *,
    unknown: np.ndarray | None = None,
    clamped: np.ndarray | None = None,
    thresholds: np.ndarray | float = 0.0,
    sweeps: range = range(100),
    synchronous: bool = False,
    temperature: float = 0.0,
    keys: np.ndarray | None = None,
    n_threads: int = 1,
) -> Relaxed:
    """Relax probes. `up`, `unknown` and `clamped` are words, a row for each probe; no neuron is in both of the last.

    At a temperature all the `sweeps` are made, with noise that depends on their numbers and on each probe's key.
    """
    every = pack(np.ones((1, network.n_neurons), bool))
    unknown = np.zeros_like(up) if unknown is None else unknown
    free = every & ~(np.zeros_like(up) if clamped is None else clamped)
    keys = np.zeros(len(up), np.uint64) if keys is None else keys
    limits = aligned_zeros(len(network.diagonal), np.float64)
    limits[: network.n_neurons] = network.tolerance - thresholds / network.scale
    couplings = Couplings(network.reading, network.writing, network.within, network.diagonal, limits)
    result = Relaxed(up & ~unknown, np.zeros(len(up), np.intp), np.full(len(up), UNFINISHED, np.intp))

    sweep_work = network.writing.size + 100 * len(limits)
    block = 6 * max(1, min(4, len(up) // (24 * n_threads)))
    # A call usually ends long before its sweeps do. Those that do not, go on in the next.
    sweeps_per_call = max(4, int(4 * WORK_PER_CALL / (block * sweep_work)))
    per_batch = max(block * n_threads, _SUMMARY_BYTES // (8 * network.writing.shape[1]))
    for start in range(0, len(up), per_batch):
        rows = np.arange(start, min(start + per_batch, len(up)))
        for first in range(sweeps.start, sweeps.stop, sweeps_per_call):
            states, n_sweeps, outcomes = (array[rows] for array in result)
            missing = unknown[rows] if first == sweeps.start else np.zeros_like(states)
            summaries = _summaries(network, states, missing, n_threads)
            probes = Probes(
                states, ~missing, free[rows], summaries, in_pairs(summaries), keys[rows], n_sweeps, outcomes
            )
            end = min(first + sweeps_per_call, sweeps.stop)
            dynamics = Dynamics(bool(synchronous), float(temperature) / network.scale, first, end)
            work = sweep_work * (end - first if temperature else min(end - first, 4))
            run_blocks(relax, (couplings, probes, dynamics), len(rows), block, work, n_threads)
            result.states[rows] = states
            result.sweeps[rows] = n_sweeps
            result.outcomes[rows] = outcomes
            rows = rows[outcomes == UNFINISHED]
            if not len(rows):
                break
    return result
