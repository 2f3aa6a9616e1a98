"""The storage rules. Each turns patterns into a `Network`."""

import numpy as np

from ..arrays import padded_copy, padded_zeros
from ..atomics import claims
from ..jit import kernel
from ..matmul import matmul
from ..simd import lane_numbers, load, store, total, where, width, zeros
from ..threads import run_blocks
from .bits import PatternBits, signs
from .networks import MatrixNetwork, Network, PatternNetwork

_PATTERNS_PER_BLOCK = 4096


def _outer_products(patterns: PatternBits, counts: np.ndarray, n_threads: int) -> np.ndarray:
    """Z' C Z for whole counts C, which float64 holds exactly."""
    products = np.zeros((patterns.n_neurons, patterns.n_neurons))
    for start in range(0, len(patterns), _PATTERNS_PER_BLOCK):
        values = signs(patterns.words[start : start + _PATTERNS_PER_BLOCK], patterns.n_neurons)
        products += matmul(values.T * counts[start : start + _PATTERNS_PER_BLOCK], values, n_threads)
    return products


def hebb(patterns: PatternBits, counts: np.ndarray, rate: float, n_threads: int = 1) -> Network:
    """W = rate times the sum of z z', each pattern taken `counts` times."""
    if len(patterns) > patterns.n_neurons:
        return MatrixNetwork(_outer_products(patterns, counts, n_threads), rate, tolerance=1e-9)
    return PatternNetwork(patterns, counts, rate, n_threads)


def _range_of(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a Gram matrix that are not zero, and their eigenvectors."""
    values, vectors = np.linalg.eigh(gram)
    keep = values > 1e-13 * len(gram) ** 0.5 * values[-1]
    return values[keep], vectors[:, keep]


def projection(patterns: PatternBits, n_threads: int = 1) -> Network:
    """W = Z'(Z Z')^+ Z, the projection on the span of the patterns, with its diagonal set to zero."""
    if len(patterns) > patterns.n_neurons:
        _, basis = _range_of(_outer_products(patterns, np.ones(len(patterns)), n_threads))
        return MatrixNetwork(matmul(basis, basis.T, n_threads), tolerance=1e-9)
    values, vectors = _range_of(patterns.overlaps(patterns.words, n_threads).astype(np.float64))
    vectors /= np.sqrt(values)
    return PatternNetwork(patterns, matmul(vectors, vectors.T, n_threads), 1.0, n_threads)


@kernel
def _add_storkey(
    queue: np.ndarray, weights: np.ndarray, pair: np.ndarray, fields: np.ndarray, next_fields: np.ndarray
) -> None:
    """Store the first of two patterns, given its fields, and work out those of the second."""
    zero = zeros(weights, 1, 1)
    n_neurons, stride = weights.shape
    for start, stop in claims(queue):
        for i in range(start, stop):
            sums = zero
            own = pair[0, i]
            own_field = fields[i]
            for j in range(0, stride, width(zero)):
                others = load(zero, pair, j)
                weight = load(zero, weights, i * stride + j)
                # Grouped so that (i, j) and (j, i) round alike.
                change = own * others - (own * load(zero, fields, j) + own_field * others) + 2 * weight
                weight = where(lane_numbers(zero) + j == i, 0, weight + change * (1 / n_neurons))
                store(weight, weights, i * stride + j)
                sums += weight * load(zero, pair, stride + j)
            next_fields[i] = total(sums)


def storkey(patterns: PatternBits, n_threads: int = 1) -> Network:
    """Storkey's rule: W_ij += (z_i z_j - z_i h_ji - h_ij z_j) / n, where h_ij is i's field from all but i and j."""
    n_neurons = patterns.n_neurons
    weights = padded_zeros(n_neurons, n_neurons, np.float64)
    fields, next_fields = padded_zeros(2, n_neurons, np.float64)
    for pattern in range(len(patterns)):
        pair = padded_copy(signs(patterns.words[[pattern, (pattern + 1) % len(patterns)]], n_neurons), np.float64)
        run_blocks(_add_storkey, (weights, pair, fields, next_fields), n_neurons, 64, 16 * n_neurons, n_threads)
        fields, next_fields = next_fields, fields
    if not np.isfinite(weights).all():
        raise ValueError(
            f"Storkey's rule overflowed: {len(patterns)} patterns are far too many for {n_neurons} neurons."
        )
    return MatrixNetwork(weights[:, :n_neurons])
