"""Comparing states with the stored patterns, and saying what a memory cannot hold."""

import numpy as np

from ..data.blocks import block_rows
from ..kernels.hopfield import PatternBits

# Two patterns that agree, or disagree, in this share of their neurons are hard to tell apart.
_ALIKE = 0.95


class MemoryWarning(UserWarning):
    """Some stored patterns will not be recalled reliably."""


def nearest_patterns(
    patterns: PatternBits, states: np.ndarray, n_threads: int, skips_own: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The pattern that each state, or its inverse, is most like; and their overlap, from -1 to 1.

    With `skips_own`, the states are the patterns, and each is compared with the others.
    """
    nearest = np.empty(len(states), np.intp)
    overlap = np.empty(len(states))
    step = block_rows(len(patterns))
    for start in range(0, len(states), step):
        overlaps = patterns.overlaps(states[start : start + step], n_threads)
        rows = np.arange(len(overlaps))
        if skips_own:
            overlaps[rows, rows + start] = 0
        most = overlaps.argmax(axis=1)
        least = overlaps.argmin(axis=1)
        nearest[start : start + step] = best = np.where(overlaps[rows, most] >= -overlaps[rows, least], most, least)
        overlap[start : start + step] = overlaps[rows, best] / patterns.n_neurons
    return nearest, overlap


def faults(patterns: PatternBits, unstable: np.ndarray, rule: str, n_threads: int) -> list[str]:
    """A sentence for each thing that is wrong with a memory."""
    found = []
    if len(unstable):
        mend = "Store fewer or less similar patterns" + ("" if rule == "projection" else ", or use rule='projection'")
        found.append(
            f"{len(unstable)} of the {len(patterns)} stored patterns are not stable under rule={rule!r}, and cannot be "
            f"recalled exactly; see unstable_patterns_. {mend}."
        )
    # With more patterns than neurons, comparing every pair would be the slowest part of the fit.
    if 1 < len(patterns) <= max(patterns.n_neurons, 1000):
        nearest, overlap = nearest_patterns(patterns, patterns.words, n_threads, skips_own=True)
        for sign, relation in (1, "duplicates"), (-1, "inverses"):
            alike = np.flatnonzero(sign * overlap >= 2 * _ALIKE - 1)
            if len(alike):
                found.append(
                    f"{len(alike)} stored patterns are {relation} or near-{relation} of another, such as "
                    f"{alike[0]} and {nearest[alike[0]]}; recall may confuse them."
                )
    return found
