"""The screen: a float32 table from which the register tile computes a lower bound on every distance.

Rows x and units w are centred and scaled. A unit's *key* for a row is |w|^2 - 2 x.w, which is the squared distance
less |x|^2 (under Manhattan, the distance itself), lowered by all that rounding could add. A trained codebook is
smooth, so x.w is often taken over a few leading directions only, and the rest bounded by Cauchy-Schwarz.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np

from ..arrays import aligned_zeros, frozen, padded, padded_zeros, round_up
from ..atomics import claims
from ..jit import kernel
from ..matmul import matmul
from ..simd import VECTOR_BYTES, absolute, load, load_part, store, total, where, width, zero_row, zeros
from ..threads import run_blocks
from .distance import MANHATTAN, screen_for
from .int16 import Int16Factors, int16_factors
from .subspace import leading_directions

ROUNDING = 2.0**-24
# More than underflow can take from a key, and the key of the units that pad the last group.
TINY = 1e-30
NEVER = 1e37
N_SAMPLE_ROWS = 32
# Units are stored in groups, and their features padded to a multiple of `K_BLOCK`.
GROUP = 16
K_BLOCK = max(1, VECTOR_BYTES // 16)
# Long sums are taken in chunks of this many columns, which tightens the bound on their rounding.
CHUNK = 64
_MAX_DIRECTIONS = 48
PROJECTING_WORK = 5e7  # The multiply-adds that take as long as finding the directions.

Rank = TypeVar("Rank", float, np.ndarray)


class Screen(NamedTuple):
    """A codebook, ready for `search_rows`."""

    codebook: np.ndarray
    metric: int
    centre: np.ndarray  # In the dtype of the rows.
    gain: float  # A power of two that brings the centred units within 1.
    basis: np.ndarray  # The leading directions; none if every column is used.
    marks_missing: bool  # Whether each column has a second feature, which is 1 where a cell is missing.
    depth: int  # How many features a row has.
    factors: np.ndarray  # What each feature is multiplied by: (group, feature, unit).
    bias: np.ndarray
    error: np.float32  # Rounding moves a key by less than this share of the sizes of its row and unit.
    slack: np.ndarray  # How far rounding can leave a key of each group too low.
    spread: np.ndarray  # How far Cauchy-Schwarz can, for each unit of a row's length outside the basis.
    int16: Int16Factors


@kernel
def _centre(
    queue: np.ndarray,
    points: np.ndarray,
    centre: np.ndarray,
    gain: float,
    power: int,
    out: np.ndarray,
    sizes: np.ndarray,
) -> None:
    zero = zeros(points, 1, 1)
    n_columns = points.shape[1]
    for start, stop in claims(queue):
        for row in range(start, stop):
            size = zero
            for k in range(0, n_columns, width(zero)):
                moved = load_part(zero, points, row * n_columns + k, n_columns - k)
                moved = (moved - load_part(zero, centre, k, n_columns - k)) * gain
                size += moved * moved if power == 2 else absolute(moved)
                store(moved, out, row * out.shape[1] + k)
            sizes[row] = total(size)


def centred(
    points: np.ndarray, centre: np.ndarray, gain: float, metric: int, n_threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Centred and scaled points in padded rows, and their sizes: raw distances from the centre."""
    out = padded_zeros(len(points), points.shape[1], np.float64)
    sizes = np.empty(len(points))
    power = 1 if metric == MANHATTAN else 2
    arguments = (frozen(points, np.float64), frozen(centre, np.float64), gain, power, out, sizes)
    run_blocks(_centre, arguments, len(points), 64, 30 * points.shape[1], n_threads)
    return out, sizes


def gain_for(spread: float) -> float:
    return math.ldexp(1.0, -math.frexp(spread)[1])


def _projection_error(n_columns: int, rank: Rank) -> Rank:
    n_roundings = min(n_columns, CHUNK) + n_columns // CHUNK + 3
    return ROUNDING * ((2 * rank**0.5 + 1) * n_roundings + 2 * rank + 48)


@kernel
def _count_survivors(
    units: np.ndarray, sizes: np.ndarray, errors: np.ndarray, rows: np.ndarray, limits: np.ndarray, counts: np.ndarray
) -> None:
    """For each rank and sample row, count the units whose key is within the limit.

    `rows` holds the samples' coordinates and then their residuals, one sample to a lane.
    """
    zero = zero_row(counts, N_SAMPLE_ROWS)
    for unit in range(len(units)):
        key = zero + sizes[unit] - load(zero, limits, 0)
        left = sizes[unit]
        for rank in range(len(counts)):
            at = rank * N_SAMPLE_ROWS
            rounding = errors[rank] * sizes[unit]
            key -= 2 * units[unit, rank] * load(zero, rows, at)
            left -= units[unit, rank] * units[unit, rank]
            outside = 2 * np.sqrt(max(left, 0.0)) * load(zero, rows, counts.size + at)
            count = load(zero, counts, at)
            store(where(key - outside <= rounding, count + 1, count), counts, at)


def _cheapest_rank(
    units: np.ndarray,
    sizes: np.ndarray,
    coordinates: np.ndarray,
    basis: np.ndarray,
    rows: np.ndarray,
    row_sizes: np.ndarray,
    n_threads: int,
) -> int:
    """How many directions make the search of rows like these cheapest; 0 if the full table does."""
    n_units, n_columns = units.shape
    ranks = np.arange(1, len(basis) + 1)
    errors = _projection_error(n_columns, ranks)
    keys = sizes[:, None] - 2 * matmul(units, rows.T, n_threads)
    # A row that a unit started on would make any rank look enough, so it counts with its next unit.
    limits = keys.min(axis=0, initial=NEVER / 2, where=keys > (1e-9 - 1) * row_sizes)
    along = matmul(basis, rows.T)
    outside = np.sqrt(np.maximum(row_sizes - np.cumsum(along**2, axis=0), 0) + np.outer(errors, row_sizes))
    counts = np.zeros((len(basis), len(rows)), np.float32)
    samples = np.concatenate([along, outside], dtype=np.float32)
    _count_survivors(coordinates, sizes, errors, samples, limits.astype(np.float32), counts)

    # Costs are in multiply-adds a row. Keeping the smallest key is worth about one for each unit.
    unsettled = (counts > 1).mean(axis=1)
    measuring = 20 * n_columns + GROUP * 2 * ranks + 2500
    costs = n_columns * round_up(ranks, 8) + n_units * (ranks + 2)
    costs = costs + measuring * (np.maximum(counts.mean(axis=1) - 1, 0) + 2 * unsettled)
    return int(costs.argmin()) + 1 if costs.min() < n_units * (n_columns + 1) else 0


def _project(
    units: np.ndarray, sizes: np.ndarray, rows: np.ndarray, row_sizes: np.ndarray, n_directions: int, n_threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The basis worth using, which may be empty, and the units' coordinates in it."""
    some_units = units[
        np.linspace(0, len(units) - 1, min(len(units), 127 if n_directions <= 16 else 251)).astype(np.intp)
    ]
    start = some_units[np.arange(n_directions) * 97 % len(some_units)]
    basis = leading_directions(some_units, start, 2, n_threads)
    coordinates = np.ascontiguousarray(matmul(units, basis.T, n_threads))
    rank = _cheapest_rank(units, sizes, coordinates, basis, rows, row_sizes, n_threads)
    return basis[:rank], coordinates[:, :rank]


def _typical(units: np.ndarray) -> np.ndarray:
    """The units without any far ones, which would draw the centre from the rest."""
    middle = len(units) // 2
    some_columns = units[:, :: units.shape[1] // 256 + 1]
    gaps = abs(some_columns - np.sort(some_columns, axis=0)[middle]).max(axis=1)
    return units[gaps <= 8 * np.sort(gaps)[middle]]


def _in_groups(values: np.ndarray, filler: float) -> np.ndarray:
    grouped = np.full(round_up(len(values), GROUP), filler, np.float32)
    grouped[: len(values)] = values
    return grouped.reshape(-1, GROUP)


@kernel
def _group(queue: np.ndarray, features: np.ndarray, depth: int, multiplier: int, factors: np.ndarray) -> None:
    for start, stop in claims(queue):
        for group in range(start, stop):
            units = features[group * GROUP : (group + 1) * GROUP]
            own = factors[group]
            for k in range(np.uintp(depth)):
                for unit in range(np.uintp(len(units))):
                    own[k, unit] = multiplier * units[unit, k]


def _grouped_factors(features: np.ndarray, depth: int, multiplier: int, n_threads: int) -> np.ndarray:
    shape = (-(-len(features) // GROUP), round_up(depth, K_BLOCK), GROUP)
    factors = aligned_zeros(math.prod(shape), np.float32).reshape(shape)
    run_blocks(_group, (frozen(features), depth, multiplier, factors), len(factors), 1, 20 * GROUP * depth, n_threads)
    return factors


def _is_worth_projecting(n_rows: int, n_units: int, n_columns: int) -> bool:
    return (
        n_rows >= 1000
        and n_units >= 64
        and 6 <= n_columns <= 50_000
        and n_rows * n_units * n_columns >= PROJECTING_WORK
    )


def build_screen(
    codebook: np.ndarray,
    metric: int,
    sample: np.ndarray,
    n_rows: int,
    has_missing: bool,
    n_threads: int = 1,
    likely_rank: int = 0,
) -> Screen | None:
    """Prepare a float64 codebook for about `n_rows` rows like those in `sample`.

    Returns None if float32 cannot screen it. The sample, and the rank that suited a like codebook, affect only speed.
    """
    metric = screen_for(metric)
    n_units, n_columns = codebook.shape
    some_units = _typical(codebook[np.linspace(0, n_units - 1, min(n_units, 23)).astype(np.intp)])
    centre = some_units.mean(axis=0)
    if not abs(centre).max() < 1e38:
        return None
    centre = centre.astype(sample.dtype)
    gain = gain_for(abs(some_units - centre).max())
    units, sizes = centred(codebook, centre, gain, metric, n_threads)
    if not sizes.max() < 1e12:
        gain = gain_for(abs(codebook - centre).max())
        units, sizes = centred(codebook, centre, gain, metric, n_threads)

    marks_missing = has_missing and metric != MANHATTAN
    basis = np.empty((0, units.shape[1]))
    residual = np.zeros(n_units)
    depth = n_columns * (1 + marks_missing)
    error = ROUNDING * (3 * depth + 48)
    features = units
    if not (1e-30 < gain < 1e30 and error < 0.1):
        return None
    if marks_missing:
        features = np.hstack([units[:, :n_columns], units**2 / 2])
    elif metric != MANHATTAN and _is_worth_projecting(n_rows, n_units, n_columns):
        rows, row_sizes = centred(sample, centre, gain, metric)
        usable = np.flatnonzero(row_sizes < 1e20)
        if len(usable):
            usable = np.resize(usable, N_SAMPLE_ROWS)
            worth_trying = round_up(likely_rank * 3 // 2 + 4, 8) if likely_rank else _MAX_DIRECTIONS
            n_directions = min(worth_trying, _MAX_DIRECTIONS, n_columns * 3 // 4, n_units // 4)
            basis, coordinates = _project(units, sizes, rows[usable], row_sizes[usable], n_directions, n_threads)
        if len(basis):
            error = _projection_error(n_columns, len(basis))
            inside = np.einsum("ij,ij->i", coordinates, coordinates)
            residual = np.sqrt(np.maximum(sizes - inside, 0) + 1e-15 * n_columns * sizes + TINY)
            features = np.column_stack([coordinates, residual])
            depth = len(basis) + 1

    padded_centre = aligned_zeros(padded(n_columns, np.float32), sample.dtype)
    padded_centre[:n_columns] = centre
    factors = _grouped_factors(features, depth, 1 if metric == MANHATTAN else -2, n_threads)
    # A squared distance has the unit's squared length as a term. Either bound is lowered by what rounding could add.
    bias = sizes * (-error if metric == MANHATTAN else 1 - error)
    return Screen(
        frozen(codebook),
        metric,
        padded_centre,
        gain,
        basis.astype(np.float32),
        marks_missing,
        depth=depth,
        factors=factors,
        bias=_in_groups(bias, NEVER),
        error=np.float32(error),
        slack=_in_groups(2 * error * sizes + TINY, 0).max(axis=1),
        spread=_in_groups(4 * residual, 0).max(axis=1),
        int16=int16_factors(factors, depth, 0 if metric == MANHATTAN or len(basis) else n_rows),
    )
