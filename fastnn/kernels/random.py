"""Random numbers as a function of a seed and a counter, so that any thread can draw any of them."""

import numpy as np

from .jit import inlined, kernel
from .simd import Lanes, Vectors, convert, lane_numbers, lanewise

_DRAWS = 256


@inlined
def random_bits(seed: int, counter: int) -> np.uint64:
    """Output number `counter` of the SplitMix64 generator."""
    bits = np.uint64(seed) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def uniform(seed: int, counter: int) -> float:
    """A number from 0 up to, but not including, 1."""
    return np.int64(random_bits(seed, counter) >> np.uint64(11)) * 2.0**-53


@lanewise
def _scramble(x: Lanes) -> Lanes:
    """23 well-mixed bits of a 32-bit integer, by the finalizer of MurmurHash3."""
    x = (x ^ (x >> 16)) * (0x85EBCA6B - 2**32)
    x = (x ^ (x >> 13)) * (0xC2B2AE35 - 2**32)
    return x >> 9


@inlined
def uniform_lanes(like: Vectors, key: int, position: int) -> Vectors:
    """A row of numbers strictly between 0 and 1: those from `position` on in the stream of a `random_bits` key."""
    counters = (lane_numbers(convert(like, np.int32)) + position) * 0x3C6EF35F + key
    return (convert(_scramble(counters), like) + 0.5) * 2.0**-23


@kernel
def shuffle(order: np.ndarray, seed: int) -> None:
    """Put an array in random order, in place."""
    others = np.empty(_DRAWS, np.intp)
    # Drawing a few places first lets the draws run in vector lanes, and the swaps overlap their waits for memory.
    for start in range(0, len(order), _DRAWS):
        for i in range(_DRAWS):
            others[i] = int(uniform(seed, start + i) * (start + i + 1))
        for i in range(np.uintp(min(_DRAWS, len(order) - start))):
            index = np.uintp(start) + i
            other = np.uintp(others[i])
            order[index], order[other] = order[other], order[index]


@kernel
def shuffled_copies(order: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A row for each of the seeds from `seed` on."""
    copies = np.empty((count, len(order)), order.dtype)
    for row in range(count):
        for index in range(len(order)):
            copies[row, index] = order[index]
        shuffle(copies[row], seed + row)
    return copies
