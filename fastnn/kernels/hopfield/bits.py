"""States as bits, 64 neurons to a word, and their overlaps by population count."""

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import frozen, padded_zeros, round_up
from ..atomics import claims
from ..jit import kernel
from ..simd import Lanes, absolute, height, lane_numbers, load_part, mask_bits, store_rows, tile_loop, width, zeros
from ..threads import run_blocks

WORD = 64
# Rows of overlaps are padded to a multiple of this, which is whole vectors in any dtype.
PATTERN_PADDING = 32
HAS_ZERO = 1
HAS_NEGATIVE = 2
HAS_NAN = 4
HAS_OTHER = 8


def pack(is_set: np.ndarray) -> np.ndarray:
    """Rows of booleans as rows of words, padded with zeros."""
    n_words = -(-is_set.shape[1] // WORD)
    if is_set.shape[1] % WORD:  # One long run packs much faster than many rows.
        is_set, short = np.zeros((len(is_set), n_words * WORD), bool), is_set
        is_set[:, : short.shape[1]] = short
    return np.packbits(is_set, bitorder="little").view(np.uint64).reshape(len(is_set), n_words)


@kernel
def _pack_floats(queue: np.ndarray, X: np.ndarray, up: np.ndarray, unknown: np.ndarray) -> np.intp:
    like = zeros(X, 1, 1)
    n_neurons = X.shape[1]
    none = np.uint64(0)
    zero = none
    negative = none
    missing = none
    other = none
    for start, stop in claims(queue):
        for row in range(start, stop):
            for word in range(up.shape[1]):
                ones = none
                missing_bits = none
                for k in range(word * WORD, min((word + 1) * WORD, n_neurons), width(like)):
                    x = load_part(like, X, row * n_neurons + k, n_neurons - k)
                    shift = np.uint64(k % WORD)
                    ones = ones | mask_bits(x == 1) << shift
                    missing_bits = missing_bits | mask_bits(x != x) << shift
                    zero |= mask_bits((x == 0) & (lane_numbers(like) < n_neurons - k))
                    negative |= mask_bits(x == -1)
                    other |= mask_bits((absolute(x) > 0) & (absolute(x) != 1))
                up[row, word] = ones
                unknown[row, word] = missing_bits
                missing |= missing_bits
    return (zero > 0) * HAS_ZERO + (negative > 0) * HAS_NEGATIVE + (missing > 0) * HAS_NAN + (other > 0) * HAS_OTHER


def pack_floats(X: np.ndarray, up: np.ndarray, unknown: np.ndarray, n_threads: int = 1) -> int:
    """Set the bits of the cells that are 1, and of those that are NaN. Returns the flags of what else there is."""
    return int(
        np.bitwise_or.reduce(
            run_blocks(_pack_floats, (frozen(X), up, unknown), len(X), 256, 10 * X.shape[1] + 100, n_threads)
        )
    )


def unpack(words: np.ndarray, n_neurons: int) -> np.ndarray:
    return np.unpackbits(words.view(np.uint8), axis=1, count=n_neurons, bitorder="little").view(bool)


def signs(words: np.ndarray, n_neurons: int) -> np.ndarray:
    """Rows of words as int8 rows of +1 and -1."""
    values = unpack(words, n_neurons).view(np.int8)
    values += values
    values -= 1
    return values


@tile_loop
def _add_differences(counts: Lanes, left: Lanes, right: Lanes) -> Lanes:
    return counts + (left ^ right).call("ctpop")


@kernel
def _overlap_blocks(
    queue: np.ndarray, states: np.ndarray, by_word: np.ndarray, n_neurons: int, out: np.ndarray
) -> None:
    zero = zeros(np.int64, 4, 2)
    n_words, stride = by_word.shape
    for start, stop in claims(queue):
        for column in range(0, stride, width(zero)):
            for row in range(start, stop, height(zero)):
                rows = (states, row * n_words, n_words, 1, stop - row)
                n_different = _add_differences(zero, rows, (by_word, column, stride), n_words)
                store_rows(n_neurons - 2 * n_different, out, row * stride + column, stride, stop - row)


class PatternBits:
    """Stored patterns, ready to be compared with states."""

    def __init__(self, words: np.ndarray, n_neurons: int) -> None:
        self.words = words
        self.n_neurons = n_neurons
        self._by_word = np.zeros((words.shape[1], round_up(len(words), PATTERN_PADDING)), np.uint64)
        self._by_word[:, : len(words)] = words.T

    def __len__(self) -> int:
        return len(self.words)

    def padded_overlaps(self, states: np.ndarray, dtype: DTypeLike, n_threads: int = 1) -> np.ndarray:
        """The dot product of each state with each pattern. The padding columns hold no meaning."""
        out = padded_zeros(len(states), self._by_word.shape[1], dtype)
        arguments = (frozen(states), frozen(self._by_word), self.n_neurons, out)
        run_blocks(_overlap_blocks, arguments, len(states), 32, 4 * self._by_word.size, n_threads)
        return out

    def overlaps(self, states: np.ndarray, n_threads: int = 1) -> np.ndarray:
        dtype = np.int16 if self.n_neurons < 2**15 else np.float64
        return self.padded_overlaps(states, dtype, n_threads)[:, : len(self)]
