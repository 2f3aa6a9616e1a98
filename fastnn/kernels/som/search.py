"""The exact search for the nearest units, fused with the minimum.

Rows lie across the lanes, a panel at a time, and the register tile keeps only the smallest key of each group of units.
Each row then looks into its best group. If one unit is clearly ahead, it wins unmeasured. Otherwise every unit that
the bounds cannot rule out is measured in float64.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros, round_up
from ..atomics import claims
from ..jit import inlined, inner, kernel
from ..simd import (
    TILE_VECTORS,
    VECTOR_BYTES,
    Lanes,
    Vectors,
    add_product,
    convert,
    lane_numbers,
    lanewise,
    load,
    load_column,
    load_rows,
    load_square,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    prefetch,
    smallest,
    smallest_row,
    sqrt,
    store,
    store_rows,
    tile_loop,
    total_row,
    transpose,
    where,
    zeros,
)
from .distance import MANHATTAN, forget, offer, raw_distance
from .int16 import Int16Factors, to_int16
from .screen import CHUNK, GROUP, K_BLOCK, NEVER, TINY, Screen

_LANES = VECTOR_BYTES // 4
# As many sums as the usual tile has, in a shape that divides a group.
_ROWS = 2 * TILE_VECTORS
_VECTORS = 3
_INT16_ROWS = _ROWS if TILE_VECTORS == 4 else 2  # An integer product needs one more register.
_GROUP_VECTORS = GROUP // _LANES
PANEL = _LANES * _VECTORS
# The winner of a row that the screen cannot take: it has missing, infinite or huge values.
SKIPPED = -2
_LARGEST_SIZE = 1e30
_OWN_BEST = -1  # In place of a group: each row's own best one.
# The rows of `_Panel.notes`.
_SIZE, _RESIDUAL, _STEP, _FIRST, _SECOND, _BEST_GROUP, _LIMIT = range(0, 7 * PANEL, PANEL)


class _Panel(NamedTuple):
    """One thread's scratch space, in rows of `PANEL` numbers: one for each row of X."""

    columns: np.ndarray
    features: np.ndarray  # The same as `columns`, unless the screen has a basis.
    pairs: np.ndarray  # The features as 16-bit integers, if the screen has such.
    minima: np.ndarray  # The smallest key of each group.
    notes: np.ndarray


def _gap_term(sums: Lanes, weight: Lanes, value: Lanes) -> Lanes:
    """One column of a Manhattan distance, which is left out if the cell is missing."""
    return value.compare("==", value).select(sums + abs(value - weight), sums)


_add_gap = lanewise(_gap_term)
_add_gaps = tile_loop(_gap_term)


@inlined
def _fill_panel(X: np.ndarray, start: int, count: int, screen: Screen, panel: _Panel) -> None:
    """Centre, scale and transpose rows, and work out their features and sizes."""
    columns = panel.columns
    n_columns = X.shape[1]
    rank = len(screen.basis)
    vector = zeros(columns, 1, 1)
    zero = zeros(columns, 1, _VECTORS)
    for lane in range(0, count, _LANES):
        for k in range(0, n_columns, _LANES):
            at = (start + lane) * n_columns + k
            square = load_square(vector, X, at, n_columns, count - lane, n_columns - k)
            square = convert((square - load(vector, screen.centre, k)) * screen.gain, vector)
            store_rows(transpose(square), columns, k * PANEL + lane, PANEL, _LANES)

    size = zero
    for first in range(0, n_columns, CHUNK):
        part = zero
        for k in range(first, min(first + CHUNK, n_columns)):
            value = load(zero, columns, k * PANEL)
            if screen.metric == MANHATTAN:
                part = _add_gap(part, 0, value)
                continue
            if screen.marks_missing:
                store(where(value == value, zero, 1), columns, (n_columns + k) * PANEL)
                value = where(value == value, value, 0)
                store(value, columns, k * PANEL)
            part += value * value
        size += part
    store(size, panel.notes, _SIZE)

    if rank:
        tile = zeros(columns, _ROWS, _VECTORS)
        stride = screen.basis.shape[1]
        for first in range(0, n_columns, CHUNK):
            for k in range(0, rank, _ROWS):
                directions = (screen.basis, k * stride + first, stride, 1, rank - k)
                sums = add_product(tile, directions, (columns, first * PANEL, PANEL), min(CHUNK, n_columns - first))
                if first:
                    sums += load_rows(tile, panel.features, k * PANEL, PANEL, _ROWS)
                store_rows(sums, panel.features, k * PANEL, PANEL, _ROWS)
        inside = zero
        for k in range(rank):
            value = load(zero, panel.features, k * PANEL)
            inside += value * value
        residual = sqrt(maximum(size - inside, 0) + size * screen.error + TINY)
        store(residual, panel.features, rank * PANEL)
        store(residual, panel.notes, _RESIDUAL)


@inner
def _scan_int16(int16: Int16Factors, bias: np.ndarray, depth: int, panel: _Panel) -> None:
    """Find each group's smallest key, from integer products."""
    tile = zeros(bias, _INT16_ROWS, _VECTORS)
    like = zeros(bias, 1, _VECTORS)
    n_pairs = int16.pairs.shape[1]
    store(to_int16(like, panel.features, 0, depth, panel.pairs, 0), panel.notes, _STEP)
    for group in range(len(bias)):
        least = like + NEVER
        for index in range(0, GROUP, _INT16_ROWS):
            unit = group * GROUP + index
            factors = (int16.pairs, group * n_pairs * GROUP + index, 1, GROUP, _INT16_ROWS)
            sums = add_product(convert(tile, panel.pairs) - int16.margin, factors, (panel.pairs, 0, PANEL), n_pairs)
            keys = convert(sums, tile) * load(tile, panel.notes, _STEP) * load_column(tile, int16.steps, unit, 1)
            least = minimum(least, smallest_row(keys + load_column(tile, bias, unit, 1)))
        store(least, panel.minima, group * PANEL)


@inlined
def _scan_groups(X: np.ndarray, start: int, screen: Screen, panel: _Panel, is_manhattan: bool) -> None:
    """The same in float32."""
    tile = zeros(panel.notes, _ROWS, _VECTORS)
    like = zeros(panel.notes, 1, _VECTORS)
    n_groups = len(screen.factors)
    stride = screen.factors.shape[1] * GROUP
    ahead = (start + PANEL) * X.shape[1]
    line = 64 // X.itemsize
    n_lines = min(24, PANEL * X.shape[1] * X.itemsize // (64 * n_groups) + 1)  # Of the next panel, for each group.
    for group in range(n_groups):
        for _ in range(n_lines):
            prefetch(X, ahead)
            ahead = min(ahead + line, (start + 2 * PANEL) * X.shape[1])
        least = like + NEVER
        for unit in range(0, GROUP, _ROWS):
            keys = load_column(tile, screen.bias, group * GROUP + unit, 1) - tile
            factors = (screen.factors, group * stride + unit, 1, GROUP, _ROWS)
            if is_manhattan:
                keys = _add_gaps(keys, factors, (panel.features, 0, PANEL), screen.depth)
            else:
                keys = add_product(keys, factors, (panel.features, 0, PANEL), screen.depth)
            least = minimum(least, smallest_row(keys))
        store(least, panel.minima, group * PANEL)


@inlined
def _rank_groups(n_groups: int, panel: _Panel) -> None:
    """Note each row's best group and two smallest minima."""
    like = zeros(panel.notes, 1, _VECTORS)
    notes = panel.notes
    best = like
    first = like + NEVER
    second = like + NEVER
    for group in range(n_groups):
        least = load(like, panel.minima, group * PANEL)
        best = where(least < first, group, best)
        second = minimum(second, maximum(first, least))
        first = minimum(first, least)
    store(first, notes, _FIRST)
    store(second, notes, _SECOND)
    store(best, notes, _BEST_GROUP)


@inlined
def _group_keys(screen: Screen, panel: _Panel, lane: int, group: int) -> Vectors:
    """The keys of one group for one row. Several partial sums hide the latency of each."""
    sums = zeros(panel.notes, K_BLOCK, _GROUP_VECTORS)
    depth = screen.factors.shape[1]
    bias = load(sums, screen.bias, group * GROUP)
    for k in range(0, depth, K_BLOCK):
        factors = load_rows(sums, screen.factors, (group * depth + k) * GROUP, GROUP, K_BLOCK)
        values = load_column(sums, panel.features, k * PANEL + lane, PANEL)
        if screen.metric == MANHATTAN:
            sums = _add_gap(sums, factors, values)
        else:
            sums += factors * values
    return total_row(sums) + bias


@inlined
def _settle_clear_rows(start: int, count: int, screen: Screen, panel: _Panel, winners: np.ndarray) -> np.uint64:
    """Write a likely winner for each row, and return the lanes in which it is not certain."""
    notes = panel.notes
    unsettled = np.uint64(0)
    for lane in range(count):
        group = int(notes[_BEST_GROUP + lane])
        size = notes[_SIZE + lane]
        # The unit that gave the smallest key is at most this far, in the units of the keys.
        limit = notes[_FIRST + lane] + np.float32(2) * screen.error * size + screen.slack[group]
        limit += notes[_RESIDUAL + lane] * screen.spread[group]
        if len(screen.int16.pairs):
            limit += notes[_STEP + lane] * screen.int16.slack[group]
        close = mask_bits(_group_keys(screen, panel, lane, group) <= limit)
        winners[start + lane, 0] = group * GROUP + lowest_bit(close)
        is_clear = (close & (close - np.uint64(1)) == 0) & (limit < notes[_SECOND + lane]) & (size < _LARGEST_SIZE)
        unsettled |= np.uint64(not is_clear) << np.uint64(lane)
    return unsettled


@inlined
def _measure_group(
    X: np.ndarray,
    row: int,
    lane: int,
    group: int,
    screen: Screen,
    panel: _Panel,
    winners: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Measure a group's units, best key first, until the rest are ruled out; and tighten the row's limit."""
    keys = _group_keys(screen, panel, lane, group)
    size = np.float64(panel.notes[_SIZE + lane])
    is_manhattan = screen.metric == MANHATTAN
    gain = screen.gain if is_manhattan else screen.gain * screen.gain
    origin = screen.error * size + TINY - (0.0 if is_manhattan else size)
    while mask_bits(keys <= panel.notes[_LIMIT + lane]):
        index = lowest_bit(mask_bits(keys == smallest(keys)))
        unit = group * GROUP + index
        offer(winners, distances, row, unit, raw_distance(X, row, screen.codebook, unit, X.shape[1], screen.metric))
        panel.notes[_LIMIT + lane] = min(NEVER / 2, distances[row, -1] * gain + origin)
        keys = where(lane_numbers(keys) == index, NEVER, keys)


@inlined
def _open_row(row: int, lane: int, panel: _Panel, winners: np.ndarray, distances: np.ndarray) -> bool:
    """Prepare a row for measuring, and say whether the screen can take it at all."""
    if not panel.notes[_SIZE + lane] < _LARGEST_SIZE:
        winners[row, 0] = SKIPPED
        return False
    forget(winners, distances, row)
    panel.notes[_LIMIT + lane] = NEVER / 2
    return True


@inlined
def _lanes_within_limit(panel: _Panel, keys: np.ndarray, at: int) -> np.uint64:
    like = zeros(panel.notes, 1, _VECTORS)
    return mask_bits(load(like, keys, at) <= load(like, panel.notes, _LIMIT))


@inlined
def _lanes_with_other_best(panel: _Panel, group: int) -> np.uint64:
    return mask_bits(load(zeros(panel.notes, 1, _VECTORS), panel.notes, _BEST_GROUP) != group)


@inlined
def _search_panel(
    X: np.ndarray,
    start: int,
    count: int,
    screen: Screen,
    panel: _Panel,
    winners: np.ndarray,
    distances: np.ndarray,
    measure_all: bool,
) -> None:
    """Bound every key, settle the clear rows, and measure the others: in their best group, and then in any other.

    Both rounds of measuring share one loop, since a second copy of `_measure_group` would take as long to compile.
    """
    if len(screen.int16.pairs):
        _scan_int16(screen.int16, screen.bias, screen.depth, panel)
    else:
        _scan_groups(X, start, screen, panel, screen.metric == MANHATTAN)
    _rank_groups(len(screen.factors), panel)
    all_lanes = (np.uint64(1) << np.uint64(count)) - np.uint64(1)
    lanes = all_lanes if measure_all else _settle_clear_rows(start, count, screen, panel, winners)

    # No group is within the limit of a row that is settled.
    store(zeros(panel.notes, 1, _VECTORS) - np.inf, panel.notes, _LIMIT)
    for group in range(_OWN_BEST, len(screen.factors)):
        is_first_round = group == _OWN_BEST
        if group == 0 and not _lanes_within_limit(panel, panel.notes, _SECOND):
            return
        if not is_first_round:
            lanes = _lanes_within_limit(panel, panel.minima, group * PANEL) & _lanes_with_other_best(panel, group)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - np.uint64(1)
            row = start + lane
            if is_first_round and not _open_row(row, lane, panel, winners, distances):
                continue
            own_group = int(panel.notes[_BEST_GROUP + lane]) if is_first_round else group
            _measure_group(X, row, lane, own_group, screen, panel, winners, distances)


@kernel
def search_rows(
    queue: np.ndarray, X: np.ndarray, screen: Screen, winners: np.ndarray, distances: np.ndarray, measure_all: bool
) -> None:
    """Fill the columns of `winners` with each row's nearest units in order, or mark the row `SKIPPED`.

    With `measure_all`, which several columns need, `distances` gets their raw distances. Otherwise it is scratch space.
    """
    n_groups = len(screen.factors)
    depth = screen.factors.shape[1]
    columns = aligned_zeros(max(depth, round_up(X.shape[1], _LANES)) * PANEL, np.float32)
    features = aligned_zeros((depth + _ROWS) * PANEL, np.float32) if len(screen.basis) else columns
    pairs = aligned_zeros(screen.int16.pairs.shape[1] * PANEL, np.int32)
    minima = aligned_zeros(n_groups * PANEL, np.float32)
    panel = _Panel(columns, features, pairs, minima, aligned_zeros(_LIMIT + PANEL, np.float32))
    for start, stop in claims(queue):
        for first in range(start, stop, PANEL):
            count = min(PANEL, stop - first)
            _fill_panel(X, first, count, screen, panel)
            _search_panel(X, first, count, screen, panel, winners, distances, measure_all)
