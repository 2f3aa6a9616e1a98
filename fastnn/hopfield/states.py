"""Patterns and probes in the forms that users give them, and back again."""

import math
from typing import NamedTuple

import numpy as np
from narwhals.dependencies import is_pandas_series
from scipy import sparse

from ..data.blocks import blocks
from ..data.tables import check_names, read_table
from ..data.types import TableLike
from ..kernels.arrays import LARGEST_VALUE
from ..kernels.hopfield import pack, signs, unpack
from ..kernels.hopfield.bits import HAS_NAN, HAS_NEGATIVE, HAS_OTHER, HAS_ZERO, WORD, pack_floats

_BLOCK_BYTES = 2**19  # Several passes go over each block, so it should stay in the cache.


class Form(NamedTuple):
    """What a memory's patterns looked like."""

    shape: tuple[int, ...]  # Of one pattern.
    names: list | None = None
    uses_zero: bool = False  # Whether the low state was 0 rather than -1.
    sources: list[int] | None = None  # Where each neuron's column was, in a frame whose columns had to be reordered.

    def given_back(self, rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Rows of neurons in the order and shape that the states came in."""
        return (rows if self.sources is None else rows[:, np.argsort(self.sources)]).reshape(shape)


class States(NamedTuple):
    """Binary states as words, and how to give states back in the same form."""

    up: np.ndarray
    unknown: np.ndarray | None
    shape: tuple[int, ...]
    dtype: np.dtype
    form: Form

    def like(self, words: np.ndarray) -> np.ndarray:
        values = (unpack if self.form.uses_zero else signs)(words, math.prod(self.form.shape))
        return self.form.given_back(values.astype(self.dtype, copy=False), self.shape)


def as_rows(values: TableLike, name: str, form: Form | None) -> tuple[np.ndarray, tuple[int, ...], Form]:
    """Numbers with a row for each state, the shape they came in, and their form. Without a `form`, they set it."""
    names = None
    is_series = is_pandas_series(values)
    sources = form and form.sources  # An unnamed mask has the order of its probes.
    if is_series or hasattr(values, "columns"):
        table = read_table(values.to_frame().T if is_series else values, form and form.names)
        check_names(table.names, form and form.names, f"the table of {name}")
        values = table.numbers()[0 if is_series else slice(None)]
        names = table.names
        sources = table.original_indices
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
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
    rows = values.reshape(-1, n_neurons)
    return rows[:, sources] if sources and names is None else rows, values.shape, form._replace(sources=sources)


def read_states(
    values: TableLike,
    name: str,
    form: Form | None = None,
    allows_unknown: bool = False,
    missing: TableLike = None,
    n_threads: int = 1,
) -> States:
    """Check that the values are booleans, 0 and 1, or -1 and +1, with NaN for unknown where that is allowed.

    What lies under the mask `missing` is unknown too, and may be anything.
    """
    rows, shape, form = as_rows(values, name, form)
    dtype = rows.dtype
    if missing is not None:
        rows = np.where(read_mask(missing, "missing", form, len(rows)), np.float32(np.nan), rows)
    up, unknown, found = _pack_floats(rows, n_threads) if rows.dtype.kind == "f" else _pack_integers(rows)
    if found & (HAS_OTHER if allows_unknown else HAS_OTHER | HAS_NAN):
        bad = rows[~np.isin(rows, (-1, 0, 1)) & ~(np.isnan(rows) & allows_unknown)][0]
        raise ValueError(
            f"The {name} must be booleans, 0 and 1, or -1 and +1, but contain {bad}. Threshold them first."
        )
    if found & HAS_ZERO and found & HAS_NEGATIVE:
        raise ValueError(f"The {name} mix 0 and -1. Use one of them for the low state, and NaN for unknown neurons.")
    uses_zero = bool(found & HAS_ZERO) or dtype.kind in "bu" or (form.uses_zero and not found & HAS_NEGATIVE)
    return States(up, unknown if found & HAS_NAN else None, shape, dtype, form._replace(uses_zero=uses_zero))


def _pack_floats(rows: np.ndarray, n_threads: int) -> tuple[np.ndarray, np.ndarray | None, int]:
    up, unknown = np.empty((2, len(rows), -(-rows.shape[1] // WORD)), np.uint64)
    found = 0
    for span, block in blocks(rows, n_threads):
        found |= pack_floats(np.asarray(block), up[span], unknown[span], n_threads)
    return up, unknown, found


def _pack_integers(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Whole numbers need only their range."""
    up = []
    found = 0
    step = max(1, _BLOCK_BYTES // rows[0].nbytes)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        up.append(pack(block > 0))
        if rows.dtype.kind != "b":
            lowest = int(block.min())
            has_zero = bool(np.count_nonzero(block) < block.size)
            found |= (
                HAS_ZERO * has_zero | HAS_NEGATIVE * (lowest < 0) | HAS_OTHER * bool(lowest < -1 or block.max() > 1)
            )
    return np.concatenate(up), None, int(found)


def read_real_states(
    values: TableLike, name: str, form: Form | None = None, allows_unknown: bool = False
) -> tuple[np.ndarray, tuple[int, ...], Form]:
    """As `as_rows`, for finite values, and NaN where that is allowed."""
    rows, shape, form = as_rows(values, name, form)
    extremes = (np.fmin, np.fmax) if allows_unknown else (np.minimum, np.maximum)
    if not all(abs(float(extreme.reduce(rows, axis=None, initial=0))) <= LARGEST_VALUE for extreme in extremes):
        raise ValueError(
            f"The {name} contain {'' if allows_unknown else 'NaN, '}infinity or a value larger than {LARGEST_VALUE:g}."
        )
    return rows, shape, form


def per_state(values: np.ndarray, shape: tuple[int, ...], form: Form) -> np.ndarray | float:
    """A value for each state, or just the number if a single state was given."""
    return float(values[0]) if shape in (form.shape, (math.prod(form.shape),)) else values


def read_mask(mask: TableLike, name: str, form: Form, n_states: int) -> np.ndarray:
    """A boolean mask with a row for every state, or one for all."""
    rows = as_rows(mask, f"{name} masks", form)[0]
    if len(rows) not in (1, n_states) or not np.isin(rows, (0, 1)).all():
        raise ValueError(f"{name} must be booleans in the shape of one probe or of all {n_states}.")
    return rows != 0
