"""The steps of the brain-state-in-a-box: x = clip(decay x + gain W x, -1, 1)."""

import numpy as np

from ..arrays import aligned_zeros, frozen, padded_copy
from ..atomics import claims
from ..jit import kernel
from ..matmul import PLAIN, multiply
from ..simd import absolute, flat, largest, load, load_part, maximum, minimum, store, store_part, width, zeros
from ..threads import run_blocks
from .networks import Network

_BLOCK = 24


@kernel
def _step(
    queue: np.ndarray,
    states: np.ndarray,
    moving: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    gain: float,
    own: np.ndarray,
    moves: np.ndarray,
) -> None:
    """The listed rows x become `gain` x `first` `second` + `own` x, clipped. An empty `first` is left out."""
    like = zeros(states, 1, 1)
    n_neurons = states.shape[1]
    stride = second.shape[1]
    rank = first.shape[1]
    before = aligned_zeros(_BLOCK * stride, np.float64)
    fields = aligned_zeros(_BLOCK * stride, np.float64)
    overlaps = aligned_zeros(_BLOCK * rank, np.float64)
    origin = np.intp(0)
    one = np.intp(1)
    plain = np.intp(PLAIN)
    for start, stop in claims(queue):
        count = stop - start
        for index in range(count):
            for k in range(0, n_neurons, width(like)):
                store(
                    load_part(like, states, moving[start + index] * n_neurons + k, n_neurons - k),
                    before,
                    index * stride + k,
                )
        left = (before, origin, stride, one)
        unused = (before, origin)
        if rank:
            multiply(
                left, (flat(first), origin, rank), (overlaps, origin, rank), (count, rank, n_neurons), plain, unused
            )
            left = (overlaps, origin, rank, one)
        multiply(
            left, (flat(second), origin, stride), (fields, origin, stride), (count, stride, len(second)), plain, unused
        )
        for index in range(count):
            move = like
            for k in range(0, n_neurons, width(like)):
                x = load(like, before, index * stride + k)
                after = load(like, fields, index * stride + k) * gain + load(like, own, k) * x
                after = maximum(-1, minimum(1, after))
                store_part(after, states, moving[start + index] * n_neurons + k, n_neurons - k)
                move = maximum(move, absolute(after - x))
            moves[start + index] = largest(move)


def settle_in_box(
    network: Network, states: np.ndarray, decay: float, gain: float, max_steps: int, tol: float, n_threads: int = 1
) -> None:
    """Step C-contiguous float64 states in place, each until no value of it moves by more than `tol`."""
    first, second, diagonal = network.factors(n_threads)
    gain = gain * network.scale
    moving = np.arange(len(states))
    factors = (frozen(first), frozen(second), float(gain), padded_copy((decay - gain * diagonal)[None], np.float64))
    work = 2 * (first.size + second.size) + 50 * states.shape[1]
    for _ in range(max_steps):
        moves = np.empty(len(moving))
        run_blocks(_step, (states, moving, *factors, moves), len(moving), _BLOCK, work, n_threads)
        moving = moving[moves > tol]
        if not len(moving):
            return
