"""The terms that a mask may use, each the product of two factors: the constant 1, or an input."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

FORMS = ("linear", "squares", "neighbors", "quadratic")
_CHUNK_CELLS = 2**20


class Terms(NamedTuple):
    """Term 0 is the constant."""

    first: np.ndarray
    second: np.ndarray

    @property
    def size(self) -> int:
        return len(self.first)

    def table(self, factors: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A row for each chosen term. `factors` has a row of ones, and then a row for each input."""
        return factors[self.first[chosen]] * factors[self.second[chosen]]

    def _chunks(self, factors: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        step = max(64, _CHUNK_CELLS // max(1, len(chosen)))
        for start in range(0, max(1, factors.shape[1]), step):
            yield slice(start, start + step), self.table(factors[:, start : start + step], chosen)

    def values(self, factors: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The value on each example of one mask, or of each row of `masks`."""
        used = np.flatnonzero(np.atleast_2d(masks).any(axis=0))
        return np.concatenate(
            [np.einsum("...t,te->...e", masks[..., used], t) for _, t in self._chunks(factors, used)], -1
        )

    def sums(self, factors: np.ndarray, shares: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Each chosen term's sum over the examples, once for each row of `shares`."""
        return np.sum(
            [np.einsum("...e,te->...t", shares[..., span], t) for span, t in self._chunks(factors, chosen)], 0
        )


def make_terms(form: str, factors: np.ndarray, sources: np.ndarray, is_binary: np.ndarray) -> Terms:
    """`sources` has the column behind each input. Constant inputs and the squares of two-valued ones add nothing."""
    inputs = np.flatnonzero(np.ptp(factors[1:], axis=1) > 0)
    pairs = [(np.array([-1]), np.array([-1])), (inputs, np.full(len(inputs), -1))]
    if form != "linear":
        pairs.append((inputs[~is_binary[inputs]],) * 2)
    if form in ("neighbors", "quadratic"):
        first, second = (inputs[side] for side in np.triu_indices(len(inputs), 1))
        gaps = abs(sources[first] - sources[second])
        is_kept = gaps == 1 if form == "neighbors" else gaps > 0
        pairs.append((first[is_kept], second[is_kept]))
    return Terms(*np.concatenate(pairs, axis=1) + 1)
