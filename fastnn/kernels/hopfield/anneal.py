"""Annealed asynchronous updates, with a run in each vector lane.

A state holds, for each neuron, a byte for each run of a group: -1 where the neuron is up, and 0 where it is down. Half
of a neuron's field is its offset plus the sum of its couplings to the neurons that are up.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros
from ..atomics import claims
from ..jit import inlined, kernel, kernel_without_allocation
from ..random import random_bits
from ..simd import (
    TILE_VECTORS,
    Lanes,
    Vectors,
    add_product,
    convert,
    lanewise,
    load,
    mask_bits,
    minimum,
    store,
    store_rows,
    where,
    width,
    zero_row,
    zeros,
)

GROUP_RUNS = 32
# Each update takes a run's noise from a random place in a table of this many draws, which stays in the cache.
NOISE_SIZE = 2048
UNROLL = 4
DENSE_BLOCK = 8
_DENSE_VECTORS = TILE_VECTORS // 2


class SparseProblem(NamedTuple):
    """Rows of couplings in int16, float32 or float64, each padded to a multiple of `UNROLL`."""

    starts: np.ndarray
    neighbours: np.ndarray  # Times `GROUP_RUNS`.
    couplings: np.ndarray
    offsets: np.ndarray


class DenseProblem(NamedTuple):
    """A square int16 matrix, padded to a multiple of `DENSE_BLOCK`, and the same memory as int32 pairs."""

    couplings: np.ndarray
    pairs: np.ndarray
    offsets: np.ndarray


class Heat(NamedTuple):
    """A sweep is made at each temperature. `draws` are exponential with mean 1."""

    temperatures: np.ndarray
    draws: np.ndarray
    seed: int
    first_sweep: int


@lanewise
def _add_if_up(sums: Lanes, coupling: Lanes, mask: Lanes) -> Lanes:
    if not sums.is_float:
        return sums + (coupling & mask.convert(sums.element))
    bits = coupling.reinterpret()
    return sums + (bits & mask.convert(bits.element)).reinterpret()


@inlined
def _half_fields(problem: SparseProblem, neuron: int, states: np.ndarray) -> Vectors:
    first = second = third = fourth = zero_row(problem.couplings, GROUP_RUNS)
    couplings = problem.couplings
    neighbours = problem.neighbours
    for step in range((problem.starts[neuron + 1] - problem.starts[neuron]) >> 2):
        k = np.uintp(problem.starts[neuron] + UNROLL * step)
        one = k + np.uintp(1)
        two = k + np.uintp(2)
        three = k + np.uintp(3)
        first = _add_if_up(first, couplings[k], load(first, states, neighbours[k]))
        second = _add_if_up(second, couplings[one], load(first, states, neighbours[one]))
        third = _add_if_up(third, couplings[two], load(first, states, neighbours[two]))
        fourth = _add_if_up(fourth, couplings[three], load(first, states, neighbours[three]))
    return (first + second) + (third + fourth) + problem.offsets[neuron]


@inlined
def _begin_sweep(heat: Heat, sweep: int, group: int, noise: np.ndarray) -> np.uint64:
    """Scale the draws to the temperature, and return the state of the generator that picks among them."""
    like = zeros(heat.draws, 1, 1)
    ceiling = 32_000.0 if noise.itemsize == 2 else 2e9
    for k in range(0, len(noise), width(like)):
        store(minimum(load(like, heat.draws, k) * (heat.temperatures[sweep] / 4), ceiling), noise, k)
    return random_bits(np.intp(random_bits(heat.seed, group)), heat.first_sweep + sweep)


@inlined
def _metropolis(
    fields: Vectors, states: np.ndarray, neuron: int, noise: np.ndarray, random_word: np.uint64
) -> np.uint64:
    """A flip raises the energy by four times the half field that holds the neuron, and is made if the noise allows."""
    random_word = random_word * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    allowed = load(fields, noise, np.intp(random_word >> np.uint64(40)) & (NOISE_SIZE - 1))
    state = load(fields, states, neuron * GROUP_RUNS)
    store(where(where(state < 0, fields, 0 - fields) <= allowed, state ^ -1, state), states, neuron * GROUP_RUNS)
    return random_word


@inlined
def _sweep_sparse(problem: SparseProblem, states: np.ndarray, noise: np.ndarray, random_word: np.uint64) -> None:
    for neuron in range(len(states)):
        random_word = _metropolis(_half_fields(problem, neuron, states), states, neuron, noise, random_word)


@kernel
def anneal_sparse(queue: np.ndarray, problem: SparseProblem, states: np.ndarray, heat: Heat) -> None:
    """Metropolis sweeps for each group of runs."""
    noise = aligned_zeros(len(heat.draws), problem.offsets.dtype)
    for group, _ in claims(queue):
        own = states[group]
        for sweep in range(len(heat.temperatures)):
            _sweep_sparse(problem, own, noise, _begin_sweep(heat, sweep, group, noise))


@inlined
def _pair_up(states: np.ndarray, start: int, stop: int, pairs: np.ndarray) -> None:
    """Copy states as 0 and 1 into the two halves of int32 lanes."""
    like = zero_row(pairs, GROUP_RUNS)
    for neuron in range(start, stop):
        is_up = convert(load(like, states, neuron * GROUP_RUNS), like)
        at = (neuron >> 1) * GROUP_RUNS
        store(load(like, pairs, at) | is_up & 0x10000 if neuron & 1 else is_up & 1, pairs, at)


@inlined
def _sweep_dense(
    problem: DenseProblem,
    states: np.ndarray,
    pairs: np.ndarray,
    scratch: np.ndarray,
    noise: np.ndarray,
    random_word: np.uint64,
) -> None:
    """The register tile gives the fields of a few neurons, which are corrected for the flips among those few."""
    tile = zeros(pairs, DENSE_BLOCK, _DENSE_VECTORS)
    like = zero_row(pairs, GROUP_RUNS)
    depth = problem.pairs.shape[1]
    for start in range(0, len(states), DENSE_BLOCK):
        for run in range(0, GROUP_RUNS, width(tile)):
            sums = add_product(
                tile, (problem.pairs, start * depth, depth, 1, DENSE_BLOCK), (pairs, run, GROUP_RUNS), depth
            )
            store_rows(sums, scratch, run, GROUP_RUNS, DENSE_BLOCK)
        stop = min(start + DENSE_BLOCK, len(states))
        for neuron in range(start, stop):
            fields = load(like, scratch, (neuron - start) * GROUP_RUNS) + problem.offsets[neuron]
            for earlier in range(start, neuron):
                fields += load(like, scratch, (earlier - start) * GROUP_RUNS) * problem.couplings[neuron, earlier]
            before = load(like, states, neuron * GROUP_RUNS)
            random_word = _metropolis(fields, states, neuron, noise, random_word)
            store(before - load(like, states, neuron * GROUP_RUNS), scratch, (neuron - start) * GROUP_RUNS)
        _pair_up(states, start, stop, pairs)


@kernel
def anneal_dense(queue: np.ndarray, problem: DenseProblem, states: np.ndarray, heat: Heat) -> None:
    """The same for a full matrix."""
    noise = aligned_zeros(len(heat.draws), np.int32)
    pairs = aligned_zeros(problem.pairs.shape[1] * GROUP_RUNS, np.int32)
    scratch = aligned_zeros(np.intp(DENSE_BLOCK * GROUP_RUNS), np.int32)
    for group, _ in claims(queue):
        own = states[group]
        _pair_up(own, np.intp(0), len(own), pairs)
        for sweep in range(len(heat.temperatures)):
            _sweep_dense(problem, own, pairs, scratch, noise, _begin_sweep(heat, sweep, group, noise))


@kernel_without_allocation
def descend(queue: np.ndarray, problem: SparseProblem, ties: np.ndarray, states: np.ndarray, n_sweeps: int) -> bool:
    """Up to `n_sweeps` sweeps of the Hopfield update, in which a half field within `ties` counts as zero.

    Says whether every run reached a fixed point.
    """
    all_settled = True
    for group, _ in claims(queue):
        own = states[group]
        flipped = np.uint64(1)
        for _ in range(n_sweeps):
            flipped = np.uint64(0)
            for neuron in range(len(own)):
                fields = _half_fields(problem, neuron, own)
                state = load(fields, own, neuron * GROUP_RUNS)
                after = where(fields > ties[neuron], state | -1, 0)
                flipped |= mask_bits(after != state)
                store(after, own, neuron * GROUP_RUNS)
            if not flipped:
                break
        all_settled &= flipped == 0
    return all_settled
