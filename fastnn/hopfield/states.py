"""Patterns and probes in the forms that users give them, and back again."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data.blocks import block_rows
from ..data.tables import read_table
from ..kernels.hopfield import pack, signs, unpack


class Form(NamedTuple):
    """What a memory's patterns looked like."""

    shape: tuple[int, ...]  # Of one pattern.
    names: list | None = None
    uses_zero: bool = False  # Whether the low state was 0 rather than -1.


class States(NamedTuple):
    """Binary states as words, and how to give states back in the same form."""

    up: np.ndarray
    unknown: np.ndarray | None
    shape: tuple[int, ...]
    dtype: np.dtype
    form: Form

    def like(self, words: np.ndarray) -> np.ndarray:
        values = (unpack if self.form.uses_zero else signs)(words, math.prod(self.form.shape))
        return values.astype(self.dtype, copy=False).reshape(self.shape)


def as_rows(values: Any, name: str, form: Form | None) -> tuple[np.ndarray, tuple[int, ...], Form]:
    """Numbers with a row for each state, the shape they came in, and their form. Without a `form`, they set it."""
    names = None
    if (
        hasattr(values, "columns")
        or sparse.issparse(values)
        or (isinstance(values, np.ma.MaskedArray) and values.ndim == 2)
    ):
        table = read_table(values, form and form.names)
        values, names = table.numbers(), table.names
        if form and form.names and names not in (None, form.names):
            odd = [column for column in [*form.names, *names] if (column in names) != (column in form.names)]
            raise ValueError(f"The columns of the {name} and of the stored patterns differ in {odd[:10]}.")
    values = values.toarray() if sparse.issparse(values) else np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"The {name} must be numbers or booleans, not {values.dtype}.")
    if not values.size or not values.ndim:
        raise ValueError(f"The {name} are empty: their shape is {values.shape}.")
    form = form or Form(values.shape[1:] or values.shape, names)
    n_neurons = math.prod(form.shape)
    if not {values.shape, values.shape[1:]} & {form.shape, (n_neurons,)}:
        raise ValueError(
            f"The {name} have shape {values.shape}, but this memory has {n_neurons} neurons, "
            f"in patterns of shape {form.shape}."
        )
    return values.reshape(-1, n_neurons), values.shape, form


def read_states(values: Any, name: str, form: Form | None = None, allows_unknown: bool = False) -> States:
    """Check that the values are booleans, 0 and 1, or -1 and +1, with NaN for unknown where that is allowed."""
    rows, shape, form = as_rows(values, name, form)
    up, unknown, n_zeros, n_negative = [], [], 0, 0
    for start in range(0, len(rows), step := block_rows(rows.shape[1])):
        block = rows[start : start + step]
        is_up = block == 1
        n_left = block.size - np.count_nonzero(is_up)
        n_left -= (negative := np.count_nonzero(block == -1) if block.dtype.kind in "if" else 0)
        n_left -= (zeros := np.count_nonzero(block == 0) if n_left else 0)
        is_unknown = np.isnan(block) if n_left else np.zeros((len(block), 0), bool)
        if n_left > np.count_nonzero(is_unknown) * allows_unknown:
            bad = block[~np.isin(block, (-1, 0, 1)) & ~(is_unknown & allows_unknown)][0]
            raise ValueError(
                f"The {name} must be booleans, 0 and 1, or -1 and +1, but contain {bad}. Threshold them first."
            )
        up.append(pack(is_up))
        unknown.append(pack(is_unknown) if n_left else np.zeros_like(up[-1]))
        n_zeros, n_negative = n_zeros + int(zeros), n_negative + int(negative)
    if n_zeros and n_negative:
        raise ValueError(f"The {name} mix 0 and -1. Use one of them for the low state, and NaN for unknown neurons.")
    uses_zero = bool(n_zeros) or rows.dtype.kind in "bu" or (form.uses_zero and not n_negative)
    gaps = np.concatenate(unknown)
    return States(
        np.concatenate(up), gaps if gaps.any() else None, shape, rows.dtype, form._replace(uses_zero=uses_zero)
    )


def read_real_states(
    values: Any, name: str, form: Form | None = None, allows_unknown: bool = False
) -> tuple[np.ndarray, tuple[int, ...], Form]:
    """As `as_rows`, for finite values, and NaN where that is allowed."""
    rows, shape, form = as_rows(values, name, form)
    extremes = (np.fmin, np.fmax) if allows_unknown else (np.minimum, np.maximum)
    if not all(abs(float(extreme.reduce(rows, axis=None, initial=0))) <= 1e150 for extreme in extremes):
        raise ValueError(
            f"The {name} contain {'' if allows_unknown else 'NaN, '}infinity or a value larger than 1e+150."
        )
    return rows, shape, form


def per_state(values: np.ndarray, shape: tuple[int, ...], form: Form) -> Any:
    """A value for each state, or just the number if a single state was given."""
    return float(values[0]) if shape in (form.shape, (math.prod(form.shape),)) else values


def read_mask(mask: Any, name: str, states: States) -> np.ndarray:
    """A boolean mask for every state, or one for all, as words."""
    rows = as_rows(mask, f"{name} masks", states.form)[0]
    if len(rows) not in (1, len(states.up)) or not np.isin(rows, (0, 1)).all():
        raise ValueError(f"{name} must be booleans in the shape of one probe or of all {len(states.up)}.")
    return np.broadcast_to(pack(rows != 0), states.up.shape)
