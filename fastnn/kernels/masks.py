"""A network of sigma-pi units, in the very arithmetic of the rules that are printed for it."""

from typing import NamedTuple

import numpy as np

from .arrays import LARGEST_VALUE, frozen
from .atomics import claims
from .jit import exact_kernel
from .threads import run_blocks

_BLOCK = 128


class SigmaPi(NamedTuple):
    """Factor 0 is the constant 1. Factor k + 1 is input `inputs[k]`, or `fills[k]` if it is NaN, less `centres[k]`.

    Each row of `terms` has a unit and two factors, whose product times a coefficient is added to that unit.
    `owners` has each unit's class.
    """

    inputs: np.ndarray
    fills: np.ndarray
    centres: np.ndarray
    terms: np.ndarray
    coefficients: np.ndarray
    owners: np.ndarray


@exact_kernel
def run_units(
    queue: np.ndarray, X: np.ndarray, network: SigmaPi, sums: np.ndarray, scores: np.ndarray, winners: np.ndarray
) -> bool:
    """Write each unit's sum, each class's highest sum, and the first class with the highest of all.

    A class without units scores 0. `sums` and `scores` may have no rows. Returns whether the numbers used were valid.
    """
    factors = np.ones((len(network.inputs) + 1, _BLOCK))
    units = np.empty((len(network.owners), _BLOCK))
    best = np.empty((scores.shape[1], _BLOCK))
    top = np.empty(_BLOCK)
    floors = np.zeros(scores.shape[1])
    for owner in network.owners:
        floors[owner] = -np.inf
    is_faulty = False
    for start, stop in claims(queue):
        for first in range(start, stop, _BLOCK):
            rows = X[first:]
            count = np.uintp(min(_BLOCK, stop - first))
            for k in range(len(network.inputs)):
                column = np.uintp(network.inputs[k])
                fill = network.fills[k]
                centre = network.centres[k]
                for i in range(count):
                    x = np.float64(rows[i, column])
                    is_faulty |= bool(abs(x) > LARGEST_VALUE)
                    factors[k + 1, i] = (x if x == x else fill) - centre
            units[:] = 0
            for term in range(len(network.terms)):
                unit = units[network.terms[term, 0]]
                a = factors[network.terms[term, 1]]
                b = factors[network.terms[term, 2]]
                coefficient = network.coefficients[term]
                if network.terms[term, 1] == network.terms[term, 2]:
                    for i in range(count):
                        unit[i] += coefficient * (a[i] * a[i])
                else:
                    for i in range(count):
                        unit[i] += coefficient * a[i] * b[i]
            for owner in range(len(best)):
                best[owner] = floors[owner]
            for u in range(len(units)):
                own = best[network.owners[u]]
                for i in range(count):
                    is_faulty |= units[u, i] * 0 != 0
                    own[i] = max(own[i], units[u, i])
            top[:] = -np.inf
            chosen = winners[first:]
            for owner in range(len(best)):
                for i in range(count):
                    chosen[i] = owner if best[owner, i] > top[i] else chosen[i]
                    top[i] = max(top[i], best[owner, i])
            for source, out in (units, sums), (best, scores):
                for row in range(first, min(first + _BLOCK, stop, len(out))):
                    for k in range(len(source)):
                        out[row, k] = source[k, row - first]
    return not is_faulty


def run_network(
    X: np.ndarray, network: SigmaPi, sums: np.ndarray, scores: np.ndarray, winners: np.ndarray, n_threads: int = 1
) -> bool:
    """`run_units` on as many threads as the work is worth."""
    work = 20 * (2 * len(network.inputs) + len(network.terms))
    return all(run_blocks(run_units, (frozen(X), network, sums, scores, winners), len(X), 16 * _BLOCK, work, n_threads))
