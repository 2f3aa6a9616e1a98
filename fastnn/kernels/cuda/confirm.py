"""The last step of the search: a team looks into a row's best groups, and measures in float64 what is left."""

import math
from functools import cache
from typing import Any

from numba import cuda, float32, float64, int32, uint32

from ..som.distance import NO_UNIT
from ..som.screen import GROUP, NEVER, TINY
from . import teams
from .features import N_OBSERVED, SCALE, SIZE
from .minima import TILE_GROUPS, TILE_UNITS

TOO_LARGE = -2
_KEYS_PER_THREAD = GROUP // teams.SIZE


@cuda.jit(device=True)
def _squared_distance(X: Any, row: int, factors: Any, scale: float, codebook: Any, unit: int) -> float:
    """Over the observed cells."""
    total = 0.0
    for signed in range(teams.member(), codebook.shape[1], teams.SIZE):
        column = uint32(signed)
        x = float64(X[row, column]) if signed < X.shape[1] else 0.0
        gap = x * factors[column] * scale - codebook[unit, column]
        total += gap * gap if x == x else 0.0
    return teams.total(total)


@cuda.jit(device=True)
def _observed_chord(X: Any, row: int, factors: Any, scale: float, codebook: Any, unit: int) -> float:
    """The same, with the unit normalised over those cells too."""
    product, length = 0.0, 0.0
    for column in range(teams.member(), X.shape[1], teams.SIZE):
        x, weight = float64(X[row, column]) * factors[column] * scale, codebook[unit, column]
        if x == x:
            product, length = product + x * weight, length + weight * weight
    return max(2 - 2 * teams.total(product) / math.sqrt(max(teams.total(length), 1e-300)), 0.0)


@cuda.jit(device=True)
def _two_least(minima: Any, row: int) -> tuple[int, float, float]:
    """A row's best group, its minimum, and the least minimum of the others."""
    best, first, second = int32(0), float32(math.inf), float32(math.inf)
    for group in range(teams.member(), minima.shape[1], teams.SIZE):
        value = minima[row, uint32(group)]
        best = int32(group) if value < first else best
        first, second = min(first, value), min(second, max(first, value))
    least = teams.least(first)
    chosen = teams.least(best if first == least else int32(minima.shape[1]))
    return chosen, least, teams.least(second if best == chosen else first)


@cuda.jit(device=True)
def _next_group(minima: Any, row: int, start: int, best: int, limit: float) -> int:
    """The first group from `start` on, other than the best, with a key within the limit; or -1."""
    for first in range(start, minima.shape[1], teams.SIZE):
        group = first + teams.member()
        close = teams.votes(group < minima.shape[1] and group != best and minima[row, uint32(group)] <= limit)
        if close:
            return first + cuda.ffs(close) - 1
    return -1


@cuda.jit(device=True)
def _fill_keys(features: Any, row: int, table: Any, group: int, keys: Any) -> None:
    depth = features.shape[1]
    at = uint32(group // TILE_GROUPS * (1 + depth) * TILE_UNITS + group % TILE_GROUPS * GROUP + teams.member())
    for own in range(_KEYS_PER_THREAD):
        keys[own] = table[at + uint32(own * teams.SIZE)]
    for k in range(uint32(depth)):
        for own in range(_KEYS_PER_THREAD):
            keys[own] += features[row, k] * table[at + k * uint32(TILE_UNITS) + uint32(TILE_UNITS + own * teams.SIZE)]


@cuda.jit(device=True)
def _take_least(keys: Any, limit: float) -> int:
    """The place in the group of the least key, which is struck out; or -1 if it is past the limit."""
    least, place = keys[0], int32(GROUP)
    for own in range(1, _KEYS_PER_THREAD):
        least = min(least, keys[own])
    least = teams.least(least)
    if least > limit:
        return -1
    for own in range(_KEYS_PER_THREAD):
        place = int32(own * teams.SIZE + teams.member()) if keys[own] == least else place
    place = teams.least(place)
    for own in range(_KEYS_PER_THREAD):
        keys[own] = float32(NEVER) if own * teams.SIZE + teams.member() == place else keys[own]
    return place


@cuda.jit(device=True)
def _is_any_within(keys: Any, limit: float) -> bool:
    is_close = False
    for own in range(_KEYS_PER_THREAD):
        is_close |= keys[own] <= limit
    return teams.votes(is_close) != 0


@cuda.jit(device=True)
def _offer(units: Any, distances: Any, unit: int, distance: float) -> None:
    """Put a unit in its place among the nearest. Ties go to the lowest number."""
    for place in range(units.shape[0]):
        if distance < distances[place] or (distance == distances[place] and unit < units[place]):
            units[place], unit = unit, units[place]
            distances[place], distance = distance, distances[place]


@cache
def confirming(n_best: int) -> Any:
    """The kernel for this many nearest units, which it can then keep in registers."""

    @cuda.jit(max_registers=64)
    def confirm(
        rows: tuple, codebook: Any, screen: tuple, described: tuple, measure_all: bool, winners: Any, distances: Any
    ) -> None:
        """Without `measure_all`, a unit that is clearly ahead wins unmeasured, and `distances` is left alone."""
        (X, factors, is_cosine), (features, notes, minima) = rows, described
        table, slack, spread, gain, error = screen
        keys = cuda.local.array(_KEYS_PER_THREAD, float32)
        units, nearest = cuda.local.array(n_best, int32), cuda.local.array(n_best, float64)
        for signed_row in range(teams.number(), X.shape[0], teams.count()):
            row = uint32(signed_row)
            size, scale, n_observed = notes[row, SIZE], notes[row, SCALE], notes[row, N_OBSERVED]
            for place in range(n_best):
                units[place], nearest[place] = NO_UNIT, math.inf
            best, first, second = _two_least(minima, row)
            group, limit, start = best if n_observed > 0 else -1, NEVER / 2, 0
            while group >= 0:
                _fill_keys(features, row, table, uint32(group), keys)
                place = _take_least(keys, limit)
                if not measure_all and group == best and size >= 0:
                    # The unit with the least key is at most this far. The spread is zero without a basis.
                    reach = first + 2 * error * size + slack[group] + features[row, -1] * spread[group]
                    if second > reach and not _is_any_within(keys, reach):
                        units[0] = group * GROUP + place
                        break
                while place >= 0:
                    unit = uint32(group * GROUP + place)
                    if is_cosine and n_observed < X.shape[1]:
                        distance = _observed_chord(X, row, factors, scale, codebook, unit)
                    else:
                        distance = _squared_distance(X, row, factors, scale, codebook, unit)
                    _offer(units, nearest, int32(unit), distance)
                    if size >= 0:
                        limit = min(NEVER / 2, nearest[n_best - 1] * gain * gain + (error - 1) * size + TINY)
                    place = _take_least(keys, limit)
                group = _next_group(minima, row, start, best, limit) if second <= limit else -1
                start = group + 1
            if teams.member() == 0:
                for place in range(n_best):
                    winners[row, place] = TOO_LARGE if n_observed < 0 else units[place]
                    if measure_all:
                        raw = nearest[place] if units[place] >= 0 else math.nan
                        distances[row, place] = (
                            raw / 2 if is_cosine else math.sqrt(raw * (X.shape[1] / max(n_observed, 1)))
                        )

    return confirm
