"""The forms in which weights are held: through the stored patterns where possible, or else as a full matrix."""

from abc import ABC, abstractmethod

import numpy as np

from ..arrays import aligned_zeros, frozen, padded_copy, padded_zeros, round_up
from ..atomics import claims
from ..jit import inlined, kernel
from ..matmul import matmul, transpose_into
from ..simd import TILE_ROWS, bits_mask, flat, store, where, zero_row
from ..threads import run_blocks
from .bits import PATTERN_PADDING, WORD, PatternBits, signs
from .relax import LARGEST_INTEGER_FIELD, read_fields


@inlined
def _store_pair(first: np.uint64, second: np.uint64, low: int, high: int, out: np.ndarray, at: int) -> None:
    zero = zero_row(out, WORD)
    lows = where(bits_mask(zero, first), zero + low, -low) & 0xFFFF
    store(lows + where(bits_mask(zero, second), zero + (high << 16), -high << 16), out, at)


@kernel
def _pair_patterns(
    queue: np.ndarray, words: np.ndarray, counts: np.ndarray, reading: np.ndarray, writing: np.ndarray
) -> None:
    """Expand an even number of patterns from bits to pairs of int16. Only `reading` is multiplied by the counts."""
    n_pairs = reading.shape[1]
    stride = writing.shape[1]
    for start, stop in claims(queue):
        for word in range(start, stop):
            for is_counted in (False, True):
                for pair in range(n_pairs):
                    low, high = (counts[2 * pair], counts[2 * pair + 1]) if is_counted else (1, 1)
                    _store_pair(
                        words[2 * pair, word],
                        words[2 * pair + 1, word],
                        low,
                        high,
                        reading,
                        (word * n_pairs + pair) * WORD,
                    )
                if not is_counted:
                    source = (flat(reading), word * n_pairs * WORD, np.intp(WORD))
                    transpose_into(source, (flat(writing), word * WORD * stride, stride), n_pairs, np.intp(WORD))


@kernel
def _couple_words(
    queue: np.ndarray, reading: np.ndarray, writing: np.ndarray, within: np.ndarray, diagonal: np.ndarray
) -> None:
    for start, stop in claims(queue):
        for word in range(start, stop):
            end = (word + 1) * WORD
            for neuron in range(word * WORD, end, TILE_ROWS):
                read_fields(writing, neuron, min(TILE_ROWS, end - neuron), reading, word, within, neuron * WORD)
            for neuron in range(word * WORD, end):
                diagonal[neuron] = within[neuron, neuron % WORD]
                within[neuron, neuron % WORD] = 0


def in_pairs(array: np.ndarray) -> np.ndarray:
    """An array as the register tile reads it, which takes int16 two at a time."""
    return array.view(np.int32) if array.dtype == np.int16 else array


class Network(ABC):
    """Symmetric weights with a zero diagonal: `scale` times those that the arrays of `Couplings` describe.

    A field within `tolerance` of zero, in the scale of the arrays, is a tie that only rounding has broken.
    """

    n_neurons: int
    scale: float
    tolerance: float
    reading: np.ndarray
    writing: np.ndarray
    within: np.ndarray
    diagonal: np.ndarray

    @abstractmethod
    def summaries(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        """The padded summary of each state, given as words."""

    @abstractmethod
    def quadratic_form(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        """x'Wx for each state."""

    @abstractmethod
    def factors(self, n_threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B and d such that W = scale (A B - diag d). An A without columns stands for the identity.

        The rows of A and B are padded with zeros to whole vectors.
        """

    @abstractmethod
    def matrix(self) -> np.ndarray:
        """W itself."""


class PatternNetwork(Network):
    """W = scale Z' C Z with its diagonal set to zero, for the patterns Z, and no n x n matrix.

    C is a symmetric matrix, or for Hebb's rule a vector of whole numbers: how often each pattern was stored. Hebbian
    fields are then exact: int32 sums of int16 overlaps, or past 32,767 neurons whole numbers in float64.
    """

    def __init__(self, patterns: PatternBits, mixing: np.ndarray, scale: float, n_threads: int = 1) -> None:
        self.patterns = patterns
        self.mixing = mixing
        self.scale = scale
        self.tolerance = 1e-9
        self.n_neurons = patterns.n_neurons
        n_patterns, n_words = patterns.words.shape
        stride = round_up(n_patterns, PATTERN_PADDING)
        fits_integers = mixing.ndim == 1 and max(self.n_neurons, mixing.max()) < 2**15
        if fits_integers and self.n_neurons * mixing.sum() < LARGEST_INTEGER_FIELD:
            field_type: type = np.int32
            n_pairs = -(-n_patterns // 2)
            self.reading = aligned_zeros(n_words * n_pairs * WORD, np.int32).reshape(n_words, n_pairs, WORD)
            self.writing = padded_zeros(n_words * WORD, stride, np.int16)
            words = np.zeros((2 * n_pairs, n_words), np.uint64)
            counts = np.zeros(2 * n_pairs, np.intp)
            words[:n_patterns] = patterns.words
            counts[:n_patterns] = mixing
            arguments = (words, counts, self.reading, in_pairs(self.writing))
            run_blocks(_pair_patterns, arguments, n_words, 4, 30 * WORD * stride, n_threads)
        else:
            field_type = np.float64
            reading_type = np.int8 if mixing.ndim == 1 and mixing.max() < 128 else np.float64
            self.reading = aligned_zeros(n_words * n_patterns * WORD, reading_type).reshape(n_words, n_patterns, WORD)
            self.writing = aligned_zeros(n_words * WORD * stride, np.int8).reshape(-1, stride)
            for word in range(0, n_words, 16):
                words = np.ascontiguousarray(patterns.words[:, word : word + 16])
                values = signs(words, words.shape[1] * WORD)
                self.writing[word * WORD : (word + 16) * WORD, :n_patterns] = values.T
                self.reading[word : word + 16] = (
                    self._mix(values, n_threads).reshape(n_patterns, -1, WORD).swapaxes(0, 1)
                )
        self.within = padded_zeros(n_words * WORD, WORD, field_type)
        self.diagonal = aligned_zeros(n_words * WORD, field_type)
        arguments = (self.reading, in_pairs(self.writing), self.within, self.diagonal)
        run_blocks(_couple_words, arguments, n_words, 4, WORD * WORD * stride, n_threads)

    def _mix(self, columns: np.ndarray, n_threads: int = 1) -> np.ndarray:
        return self.mixing[:, None] * columns if self.mixing.ndim == 1 else matmul(self.mixing, columns, n_threads)

    def summaries(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        return self.patterns.padded_overlaps(
            states, np.int16 if self.within.dtype == np.int32 else np.float64, n_threads
        )

    def quadratic_form(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        overlaps = self.patterns.overlaps(states, n_threads).T.astype(np.float64, order="C")
        trace = self.diagonal[: self.n_neurons].sum(dtype=np.float64)
        return self.scale * (np.einsum("ij,ij->j", overlaps, self._mix(overlaps, n_threads)) - trace)

    def factors(self, n_threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = signs(self.patterns.words, self.n_neurons).astype(np.float64)
        mixed = padded_copy(self._mix(values, n_threads), np.float64)
        return padded_copy(values.T, np.float64), mixed, self.diagonal[: self.n_neurons]

    def matrix(self) -> np.ndarray:
        values = signs(self.patterns.words, self.n_neurons).astype(np.float64)
        weights = values.T @ self._mix(values)
        if self.mixing.ndim == 2:
            weights = (weights + weights.T) / 2
        np.fill_diagonal(weights, 0)
        weights *= self.scale
        return weights


class MatrixNetwork(Network):
    """W = scale times a full matrix. Each probe carries its local fields."""

    def __init__(self, weights: np.ndarray, scale: float = 1.0, tolerance: float | None = None) -> None:
        self.n_neurons = len(weights)
        self.scale = scale
        n_padded = round_up(len(weights), WORD)
        self.tolerance = 1e-13 * abs(weights).sum(axis=1).max() if tolerance is None else tolerance
        self.reading = np.empty((0, 0, WORD))
        self.diagonal = aligned_zeros(n_padded, np.float64)
        self.writing = padded_zeros(n_padded, n_padded, np.float64)
        self.writing[: len(weights), : len(weights)] = weights
        np.fill_diagonal(self.writing, 0)
        words = np.arange(n_padded // WORD)
        self.within = self.writing.reshape(len(words), WORD, len(words), WORD)[words, :, words].reshape(-1, WORD)

    def summaries(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        return matmul(signs(states, self.n_neurons), frozen(self.writing[: self.n_neurons]), n_threads)

    def quadratic_form(self, states: np.ndarray, n_threads: int) -> np.ndarray:
        fields = self.summaries(states, n_threads)[:, : self.n_neurons]
        return self.scale * np.einsum("ij,ij->i", fields, signs(states, self.n_neurons))

    def factors(self, n_threads: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_neurons = self.n_neurons
        return np.empty((n_neurons, 0)), self.writing[:n_neurons], self.diagonal[:n_neurons]

    def matrix(self) -> np.ndarray:
        return self.writing[: self.n_neurons, : self.n_neurons] * self.scale
