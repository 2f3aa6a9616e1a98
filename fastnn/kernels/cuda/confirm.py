"""The last step of the search: measuring the candidates of the open rows in float64."""

import math

from numba import cuda, uint32

from ..som.distance import NO_UNIT
from . import quads
from .launch import DeviceArray, inlined, kernel
from .screen import MARK_BITS, OpenRows
from .space import DeviceSpace, count_observed, normalizer, squared_distance


@inlined
def _offer(winners: DeviceArray, distances: DeviceArray, row: int, unit: int, distance: float) -> None:
    """Put a unit among a row's nearest if it belongs there. Ties go to the lowest unit."""
    for rank in range(winners.shape[1]):
        held = winners[row, rank]
        held_distance = distances[row, rank]
        if held == NO_UNIT or distance < held_distance or (distance == held_distance and unit < held):
            winners[row, rank] = unit
            distances[row, rank] = distance
            if held == NO_UNIT:
                return
            unit, distance = held, held_distance


@kernel
def measure_candidates(
    X: DeviceArray,
    codebook: DeviceArray,
    space: DeviceSpace,
    open_rows: OpenRows,
    winners: DeviceArray,
    distances: DeviceArray,
) -> None:
    """Write each open row's nearest units in order, and its distances to them in the metric."""
    n_words = open_rows.marks.shape[1]
    is_writer = quads.member() == 0
    for entry in range(quads.index(), open_rows.count[0], quads.count()):
        row = open_rows.rows[entry]
        if is_writer:
            for rank in range(winners.shape[1]):
                winners[row, rank] = NO_UNIT
                distances[row, rank] = math.nan
        n_observed = count_observed(X, row)
        row_normalizer = normalizer(X, row, X, row, space)
        if n_observed == 0 or row_normalizer == 0:
            continue

        # One loop takes all the candidates, so that the quads of a warp measure at the same time.
        word = -1
        bits = uint32(0)
        while True:
            while bits == 0 and word + 1 < n_words:
                word += 1
                bits = open_rows.marks[entry, word]
            unit = word * MARK_BITS + cuda.ffs(bits) - 1
            if bits == 0 or unit >= codebook.shape[0]:
                break
            bits = uint32(bits & (bits - 1))
            distance = squared_distance(X, row, row_normalizer, codebook, unit, space)
            if is_writer:
                _offer(winners, distances, row, unit, distance)

        if is_writer:
            for rank in range(winners.shape[1]):
                squared = distances[row, rank]
                distances[row, rank] = squared / 2 if space.is_cosine else math.sqrt(squared * X.shape[1] / n_observed)
