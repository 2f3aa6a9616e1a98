"""Annealed asynchronous updates, with a run in each vector lane.

A state holds, for each neuron, a byte for each run of a group: -1 where the neuron is up, and 0 where it is down. As a
mask, that picks out the couplings to add, so a field needs no multiplication.
"""

from typing import NamedTuple

import numpy as np

from ..jit import inlined, kernel_without_allocation
from ..random import random_bits
from ..simd import Lanes, Vectors, convert, lanewise, load, mask_bits, store, where, zero_row
from ..threads import claim

GROUP_RUNS = 32
# Each update takes a run's noise from a random place in a table of this many draws, which stays in the cache.
NOISE_SIZE = 2048
UNROLL = 4


class Problem(NamedTuple):
    """Sparse rows of couplings, in int16, float32 or float64. Each row is padded to a multiple of `UNROLL`.

    Half of neuron i's field is `offsets[i]` plus the sum of its couplings to the neurons that are up.
    """

    starts: np.ndarray
    neighbours: np.ndarray  # Times `GROUP_RUNS`.
    couplings: np.ndarray
    offsets: np.ndarray
    ties: np.ndarray  # Half fields that are no larger than this count as zero in the final descent.


@lanewise
def _add_if_up(sums: Lanes, coupling: Lanes, mask: Lanes) -> Lanes:
    if not sums.is_float:
        return sums + (coupling & mask.convert(sums.element))
    bits = coupling.reinterpret()
    return sums + (bits & mask.convert(bits.element)).reinterpret()


@inlined
def _half_fields(problem: Problem, neuron: int, states: np.ndarray, base: int) -> Vectors:
    first = second = third = fourth = zero_row(problem.couplings, GROUP_RUNS)
    couplings, neighbours = problem.couplings, problem.neighbours
    for step in range((problem.starts[neuron + 1] - problem.starts[neuron]) >> 2):
        k = np.uintp(problem.starts[neuron] + UNROLL * step)
        one, two, three = k + np.uintp(1), k + np.uintp(2), k + np.uintp(3)
        first = _add_if_up(first, couplings[k], load(first, states, base + neighbours[k]))
        second = _add_if_up(second, couplings[one], load(first, states, base + neighbours[one]))
        third = _add_if_up(third, couplings[two], load(first, states, base + neighbours[two]))
        fourth = _add_if_up(fourth, couplings[three], load(first, states, base + neighbours[three]))
    return (first + second) + (third + fourth) + problem.offsets[neuron]


@kernel_without_allocation
def anneal(
    queue: np.ndarray,
    problem: Problem,
    states: np.ndarray,
    temperatures: np.ndarray,
    draws: np.ndarray,
    noise: np.ndarray,
    seed: int,
    first_sweep: int,
) -> None:
    """Give each group of runs a Metropolis sweep at each temperature.

    `draws` are exponential with mean 1, and `noise` has a row as long for each group. A flip raises the energy by four
    times the half field that holds the neuron, and is made if that is below the temperature times a draw.
    """
    like, n_neurons = zero_row(problem.couplings, GROUP_RUNS), states.shape[1]
    ceiling = 32_000.0 if noise.itemsize == 2 else np.inf
    while True:
        group, stop = claim(queue)
        if group >= stop:
            return
        base, table = group * n_neurons * GROUP_RUNS, group * noise.shape[1]
        for sweep in range(len(temperatures)):
            for k in range(0, noise.shape[1], GROUP_RUNS):
                scaled = convert(load(like, draws, k), temperatures) * (temperatures[sweep] / 4)
                store(where(scaled < ceiling, scaled, ceiling), noise, table + k)
            place = random_bits(np.intp(random_bits(seed, group)), first_sweep + sweep)
            for neuron in range(n_neurons):
                place = place * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                allowed = load(like, noise, table + np.intp(place >> np.uint64(40)) % NOISE_SIZE)
                at, field = base + neuron * GROUP_RUNS, _half_fields(problem, neuron, states, base)
                state = load(like, states, at)
                flips = where(state < 0, field, 0 - field) <= allowed
                store(where(flips, state ^ -1, state), states, at)


@kernel_without_allocation
def descend(queue: np.ndarray, problem: Problem, states: np.ndarray, n_sweeps: int) -> bool:
    """Up to `n_sweeps` sweeps of the Hopfield update. Says whether every run reached a fixed point."""
    like, n_neurons, all_settled = zero_row(problem.couplings, GROUP_RUNS), states.shape[1], True
    while True:
        group, stop = claim(queue)
        if group >= stop:
            return all_settled
        base, flipped = group * n_neurons * GROUP_RUNS, np.uint64(1)
        for _ in range(n_sweeps):
            flipped = np.uint64(0)
            for neuron in range(n_neurons):
                at, field = base + neuron * GROUP_RUNS, _half_fields(problem, neuron, states, base)
                state = load(like, states, at)
                after = where(field > problem.ties[neuron], state | -1, 0)
                flipped |= mask_bits(after != state)
                store(after, states, at)
            if not flipped:
                break
        all_settled &= flipped == 0
