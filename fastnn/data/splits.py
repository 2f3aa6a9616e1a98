"""Holding rows out for validation."""

import math
from typing import NamedTuple

import numpy as np

from .blocks import sample_rows

# Rows that are held out of a table outside memory must fit in it.
_MAX_SAMPLED_ROWS = 100_000
_MAX_SAMPLED_CELLS = 2**24


class Split(NamedTuple):
    training: np.ndarray
    validation: np.ndarray


def stratified_split(rows: np.ndarray, strata: np.ndarray | None, fraction: float, seed: int) -> Split:
    """Hold out a fraction of these rows: evenly spread over the classes in `strata`, and never the last row of one."""
    classes = np.zeros(len(rows)) if strata is None else strata[rows]
    order = np.random.default_rng(seed).permutation(len(rows))
    order = order[np.argsort(classes[order], kind="stable")]
    follows_own_class = classes[order[1:]] == classes[order[:-1]]
    spare = order[1:][follows_own_class]
    n_held = _n_held(len(rows), len(spare), fraction)
    evenly_spaced = ((np.arange(n_held) + 0.5) * len(spare) / n_held).astype(np.intp)
    is_held = np.zeros(len(rows), bool)
    is_held[spare[evenly_spaced]] = True
    return Split(rows[~is_held], rows[is_held])


def sampled_validation_rows(n_rows: int, n_columns: int, fraction: float, seed: int) -> np.ndarray:
    """Sorted rows to hold out of a table that is too large to be stratified."""
    n_held = _n_held(n_rows, n_rows - 1, fraction)
    return sample_rows(n_rows, None, min(n_held, _MAX_SAMPLED_ROWS, _MAX_SAMPLED_CELLS // n_columns + 1), seed)


def _n_held(n_rows: int, n_spare: int, fraction: float) -> int:
    n_held = min(math.ceil(fraction * n_rows), n_spare)
    if not n_held:
        raise ValueError(
            f"There is no row to validate on, with n_samples={n_rows} and "
            f"validation_fraction={fraction}. Give more rows, or fit an MLP without early_stopping."
        )
    return n_held
