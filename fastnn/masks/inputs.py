"""A table's inputs as the factors of masks, and the way back to the user's units."""

from typing import NamedTuple

import numpy as np

from ..data.encoder import InputEncoder
from ..data.tables import Table
from ..kernels.masks import SigmaPi
from .terms import Terms

# While fitting, a cell counts as at most this many deviations out, so that an outlier cannot ruin the program.
_REACH = 12.0
_SAMPLE_ROWS = 2000
_ROUNDING_ERROR = 0.02


def rounded(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each value to the largest power of ten within its step, so that it prints in few digits."""
    digits = -np.floor(np.log10(np.maximum(steps, 1e-300))).astype(int)
    return np.array([round(value, n) for value, n in zip(values.tolist(), digits.tolist(), strict=True)])


class Inputs(NamedTuple):
    """A factor is (input - centre) / spread. `factors` has a row of ones first, and a column for each example."""

    factors: np.ndarray
    fills: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    is_binary: np.ndarray


def read_inputs(encoder: InputEncoder, table: Table, kept: np.ndarray) -> Inputs:
    """An empty number counts as about its column's mean, and an empty category as none of them."""
    factors = np.ones((encoder.n_inputs + 1, table.shape[0]))
    extra = encoder.n_inputs - len(encoder.columns.numeric)
    for rows, block in encoder.unscaled_blocks(table):
        factors[1:, rows] = np.asarray(block).T
    factors = factors if len(kept) == table.shape[0] else factors[:, kept]
    is_binary = np.array([((row == 0) | (row == 1) | (row != row)).all() for row in factors[1:]])
    spreads = np.where(is_binary, 0.5, np.append(encoder.scaler.divisor, np.ones(extra)))
    fills = rounded(np.append(encoder.scaler.mean, np.zeros(extra)), spreads / 3)
    centres = np.where(is_binary, 0, fills)
    for row, fill, centre, spread in zip(factors[1:], fills, centres, spreads, strict=True):
        row[:] = np.clip((np.where(row == row, row, fill) - centre) / spread, -_REACH, _REACH)
    return Inputs(factors, fills, centres, spreads, is_binary)


def make_network(inputs: Inputs, masks: list[tuple[int, Terms, np.ndarray]]) -> SigmaPi:
    """Masks, each with its class and terms, in the user's units and in as few digits as leave their values alone."""
    entries = [
        (unit, terms.first[t], terms.second[t], mask[t])
        for unit, (_, terms, mask) in enumerate(masks)
        for t in np.union1d(0, np.flatnonzero(mask))
    ]
    units, first, second, scaled = map(np.array, zip(*entries, strict=True))
    spreads = np.append(1, inputs.spreads)
    centres = np.append(0, inputs.centres)
    # A column that is in no product reads better without its centre, unless that would need many more digits.
    is_bare = ~np.isin(np.arange(len(spreads)), [first[second > 0], second[second > 0]]) & (
        abs(centres) < 100 * spreads
    )
    sample = inputs.factors[:, :: -(-inputs.factors.shape[1] // _SAMPLE_ROWS)]
    sizes = np.sqrt(np.square(sample[first] * sample[second]).mean(axis=1)) + 1e-9
    with np.errstate(all="ignore"):
        divisors = spreads[first] * spreads[second]
        steps = np.minimum(_ROUNDING_ERROR * 2 / sizes / np.sqrt(np.bincount(units)[units]), abs(scaled) / 2)
        if not np.isfinite(scaled / divisors).all():
            raise ValueError("A column's values are too small for its coefficients to be written down. Rescale it.")
    coefficients = rounded(scaled / divisors, steps / divisors)
    is_constant = first == 0
    moved = np.bincount(units, coefficients * centres[first] * is_bare[first])
    coefficients[is_constant] = rounded(scaled[is_constant] - moved, np.full(len(masks), _ROUNDING_ERROR))
    used, indices = np.unique([first, second], return_inverse=True)
    return SigmaPi(
        used[1:] - 1,
        inputs.fills[used[1:] - 1],
        np.where(is_bare, 0, centres)[used[1:]],
        np.ascontiguousarray(np.column_stack([units, *indices.reshape(2, -1)])),
        coefficients,
        np.array([owner for owner, _, _ in masks], np.intp),
    )
