"""The second step of the search: lower bounds on all keys, from a product on the tensor cores that stays in registers.

A warp takes a tile of rows and units at a time. Each quad holds some of its rows, and the members share out the units.
`screen_rows` settles the rows whose best unit is ahead by more than rounding could explain, and lists the others as
*open*. `mark_candidates` repeats the product for those, and marks every unit that may be among the nearest.
"""

import math
from typing import NamedTuple

from numba import cuda, float32, int32, int64, uint32

from . import quads
from .features import DIRECTION_LENGTH, PANEL, STEP, STEP_STRIDE, first_fragment
from .instructions import load_four, multiply
from .launch import WARP, DeviceArray, inlined, kernel

GROUP = WARP // quads.SIZE  # The rows or units whose fragments a warp loads at once.
OWN_ROWS = 4
TILE_ROWS = OWN_ROWS * GROUP
TILE_UNITS = PANEL
OWN_UNITS = TILE_UNITS // quads.SIZE
MARK_BITS = 32
_UNDERFLOW = 1e-30  # More than float32's underflow can take from a key.


class EncodedUnits(NamedTuple):
    """As `encode_units` leaves them, padded to whole tiles."""

    fragments: DeviceArray
    terms: DeviceArray
    n_steps: int
    error: float


class EncodedRows(NamedTuple):
    fragments: DeviceArray
    lengths: DeviceArray


class OpenRows(NamedTuple):
    """The first `count[0]` entries hold rows, in any order, and the greatest key that their nearest units can have."""

    count: DeviceArray
    rows: DeviceArray
    limits: DeviceArray
    marks: DeviceArray  # A bit for each unit.


def rounding_error(n_steps: int) -> float:
    """A bound on the error of a key, as a share of bias + 2 |f| |g|.

    In units of 2^-24: splitting the features and dropping the product of their tails costs 14; the tensor cores, which
    truncate each of 16 terms and their sum, 40; the key's own arithmetic 10; and adding up the steps 1 each.
    """
    return (64 + n_steps) * 2.0**-24


@inlined
def _unit_in_tile(own_unit: int) -> int:
    return own_unit // 2 * GROUP + quads.member() * 2 + own_unit % 2


@inlined
def _add_step(
    rows: EncodedRows, starts: DeviceArray, units: EncodedUnits, tile: int, step: int, is_first: bool, sums: DeviceArray
) -> None:
    """Add a step to this thread's products. They start at their greatest error, and so are never too low."""
    start = float32(units.error * DIRECTION_LENGTH**2 if is_first else 0)
    first_unit = (tile * units.n_steps + step) * STEP_STRIDE + cuda.threadIdx.x % WARP
    for own_row in range(0, OWN_ROWS, 2):
        upper_row = load_four(rows.fragments, starts[own_row] + step * STEP_STRIDE)
        lower_row = load_four(rows.fragments, starts[own_row + 1] + step * STEP_STRIDE)
        for group in range(TILE_UNITS // GROUP):
            # The tensor cores truncate their sums, so the steps are added up outside them.
            products = multiply(upper_row, lower_row, load_four(units.fragments, first_unit + group * WARP), start)
            for k in range(4):
                cell = (own_row + k // 2, 2 * group + k % 2)
                sums[cell] = products[k] if is_first else sums[cell] + products[k]


@inlined
def _fill_keys(
    rows: EncodedRows, starts: DeviceArray, lengths: DeviceArray, units: EncodedUnits, tile: int, keys: DeviceArray
) -> None:
    """Lower bounds on the keys of this thread's rows and units."""
    _add_step(rows, starts, units, tile, 0, True, keys)
    for step in range(1, units.n_steps):
        _add_step(rows, starts, units, tile, step, False, keys)
    first_pair = tile * (TILE_UNITS // 2) + quads.member()
    for own_unit in range(0, OWN_UNITS, 2):
        terms = load_four(units.terms, first_pair + own_unit // 2 * quads.SIZE)
        for own_row in range(OWN_ROWS):
            length = lengths[own_row]
            keys[own_row, own_unit] = terms[0] - length * (terms[1] * keys[own_row, own_unit])
            keys[own_row, own_unit + 1] = terms[2] - length * (terms[3] * keys[own_row, own_unit + 1])


@inlined
def _upper_bound(key: float, length: float, unit: int, units: EncodedUnits) -> float:
    """The most that the true key, or one measured in float64, can be."""
    size = abs(units.terms[unit, 0]) + length * units.terms[unit, 1] * DIRECTION_LENGTH**2
    measuring_error = units.n_steps * STEP * 2.0**-50 * length * length
    bound = key + 2 * units.error * size + measuring_error + _UNDERFLOW
    return float32(math.inf if math.isnan(bound) else bound)


@inlined
def _nth_least(value: float, n: int) -> float:
    """Among the values of the quad; infinity if `n` is more than there are."""
    rank = 1
    for step in range(1, quads.SIZE):
        rank += quads.from_partner(value, step) <= value
    return quads.minimum(value if rank >= n else float32(math.inf))


@kernel
def screen_rows(
    rows: EncodedRows, units: EncodedUnits, may_settle: bool, winners: DeviceArray, open_rows: OpenRows
) -> None:
    """Write the winners that are certain, if it `may_settle` rows, and add all other rows to the open ones."""
    n_rows, n_best = winners.shape
    keys = cuda.local.array((OWN_ROWS, OWN_UNITS), float32)
    starts = cuda.local.array(OWN_ROWS, int64)
    lengths = cuda.local.array(OWN_ROWS, float32)
    leaders = cuda.local.array(OWN_ROWS, int32)
    least = cuda.local.array(OWN_ROWS, float32)
    second = cuda.local.array(OWN_ROWS, float32)
    for first_row in range(cuda.grid(1) // WARP * TILE_ROWS, n_rows, cuda.gridsize(1) // WARP * TILE_ROWS):
        for own_row in range(OWN_ROWS):
            row = min(first_row + own_row * GROUP + quads.index_in_warp(), n_rows - 1)
            starts[own_row] = first_fragment(row, units.n_steps)
            lengths[own_row] = rows.lengths[row]
            leaders[own_row] = 0
            least[own_row] = math.inf
            second[own_row] = math.inf

        for tile in range(units.terms.shape[0] // TILE_UNITS):
            _fill_keys(rows, starts, lengths, units, tile, keys)
            for own_unit in range(OWN_UNITS):
                unit = int32(tile * TILE_UNITS + _unit_in_tile(own_unit))
                for own_row in range(OWN_ROWS):
                    key = keys[own_row, own_unit]
                    leaders[own_row] = unit if key < least[own_row] else leaders[own_row]
                    second[own_row] = min(second[own_row], max(least[own_row], key))
                    least[own_row] = min(least[own_row], key)

        for own_row in range(OWN_ROWS):
            row = first_row + own_row * GROUP + quads.index_in_warp()
            # The members' leaders are different units, so n of them bound the distance to the n-th nearest.
            limit = _nth_least(_upper_bound(least[own_row], lengths[own_row], leaders[own_row], units), n_best)
            is_candidate = least[own_row] <= limit
            n_candidates = quads.total(int32(is_candidate) + int32(second[own_row] <= limit))
            if row < n_rows:
                if may_settle and n_candidates == 1:
                    if is_candidate:
                        winners[row, 0] = leaders[own_row]
                elif quads.member() == 0:
                    entry = cuda.atomic.add(open_rows.count, 0, 1)
                    open_rows.rows[entry] = row
                    open_rows.limits[entry] = limit


@kernel
def mark_candidates(rows: EncodedRows, units: EncodedUnits, open_rows: OpenRows) -> None:
    """Set the bit of each unit whose key may be within an open row's limit."""
    n_open = open_rows.count[0]
    n_tiles = units.terms.shape[0] // TILE_UNITS
    keys = cuda.local.array((OWN_ROWS, OWN_UNITS), float32)
    starts = cuda.local.array(OWN_ROWS, int64)
    lengths = cuda.local.array(OWN_ROWS, float32)
    n_tasks = (n_open + TILE_ROWS - 1) // TILE_ROWS * n_tiles
    for task in range(cuda.grid(1) // WARP, n_tasks, cuda.gridsize(1) // WARP):
        first_entry = task // n_tiles * TILE_ROWS + quads.index_in_warp()
        tile = task % n_tiles
        for own_row in range(OWN_ROWS):
            row = open_rows.rows[min(first_entry + own_row * GROUP, n_open - 1)]
            starts[own_row] = first_fragment(row, units.n_steps)
            lengths[own_row] = rows.lengths[row]

        _fill_keys(rows, starts, lengths, units, tile, keys)
        for own_row in range(OWN_ROWS):
            entry = first_entry + own_row * GROUP
            limit = open_rows.limits[min(entry, n_open - 1)]
            for word in range(TILE_UNITS // MARK_BITS):
                bits = 0
                for k in range(MARK_BITS // quads.SIZE):
                    is_ruled_out = keys[own_row, word * (MARK_BITS // quads.SIZE) + k] > limit  # Never if NaN.
                    bits |= 0 if is_ruled_out else 1 << _unit_in_tile(k)
                bits = quads.total(bits)
                if entry < n_open and quads.member() == 0:
                    open_rows.marks[entry, tile * (TILE_UNITS // MARK_BITS) + word] = uint32(bits)
