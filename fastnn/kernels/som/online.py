"""The online rule: w_i += alpha h_ik (x - w_i), a row at a time.

Units lie across the lanes, in *strips* of a few vectors. One sweep over the codebook both moves it towards a row and
measures it against the next; `pair` holds those two rows, one after the other. A unit's *pull* is alpha h_ik, and its
*key* is any number that orders the units as their distances do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import aligned_zeros, frozen, padded, round_up
from ..jit import inlined, kernel
from ..simd import (
    TILE_VECTORS,
    Vectors,
    absolute,
    convert,
    count_bits,
    lane_numbers,
    load,
    load_part,
    mask_bits,
    minimum,
    prefetch,
    smallest,
    sqrt,
    store,
    where,
    width,
    zeros,
)
from ..threads import WORK_PER_CALL
from .distance import COSINE, EUCLIDEAN, add_observed_terms, distance_for
from .grid import MAX_LANES, Grid, Lines
from .neighbourhood import neighbourhood, neighbourhood_scratch

_VECTORS = min(4, TILE_VECTORS + 1)  # With 16 registers, a fourth would push the keys out to memory.


class Schedule(NamedTuple):
    """A width and a rate that fall geometrically from first to last over `n_steps` rows, and then hold."""

    sigma: tuple[float, float]
    rate: tuple[float, float]
    n_steps: int


@inlined
def _sweep_strip(strips: np.ndarray, at: int, pull: Vectors, pair: np.ndarray, metric: int) -> Vectors:
    """Move a strip towards the first row of `pair`, and return keys that order its distances to the second."""
    keys = zeros(strips, 1, _VECTORS)
    lengths = zeros(strips, 1, _VECTORS)
    second_row = len(pair) >> 1
    for k in range(strips.shape[1]):
        weights = load(pull, strips, at)
        target = pair[k]
        value = pair[second_row + k]
        if target == target:  # It is not NaN.
            weights += pull * (target - weights)
            store(weights, strips, at)
        if value == value:
            if metric == COSINE:
                keys -= weights * value
                lengths += weights * weights
            else:
                keys = add_observed_terms(keys, value - weights, metric)
        at += width(pull)
    return where(lengths == 0, 0, keys / sqrt(lengths)) if metric == COSINE else keys


@inlined
def _sweep_complete_strip(strips: np.ndarray, at: int, pull: Vectors, pair: np.ndarray) -> Vectors:
    """The same for Euclidean distance and no missing cells, where the tests would cost a third of the time."""
    keys = zeros(strips, 1, _VECTORS)
    for k in range(strips.shape[1]):
        weights = load(pull, strips, at + k * width(pull))
        weights += pull * (pair[k] - weights)
        store(weights, strips, at + k * width(pull))
        difference = pair[np.uintp((len(pair) >> 1) + k)] - weights
        keys += difference * difference
    return keys


@inlined
def _sweep(
    strips: np.ndarray, pulls: np.ndarray, pair: np.ndarray, metric: int, is_plain: bool, backwards: bool
) -> int:
    """Move the units, and return the winner of the next row. Each unit's key takes the place of its pull."""
    like = zeros(strips, 1, _VECTORS)
    n_padded_units = len(strips) * width(like)
    for step in range(0, n_padded_units, width(like)):
        # Turning round each time finds the end of the last sweep still in the cache.
        unit = n_padded_units - width(like) - step if backwards else step
        at = unit * strips.shape[1]
        pull = load(like, pulls, unit)
        keys = (
            _sweep_complete_strip(strips, at, pull, pair) if is_plain else _sweep_strip(strips, at, pull, pair, metric)
        )
        store(keys, pulls, unit)
    best = like + np.inf
    winners = like
    for unit in range(0, n_padded_units, width(like)):
        keys = load(like, pulls, unit)
        winners = where(keys < best, unit, winners)
        best = minimum(keys, best)
    return int(smallest(where(best == smallest(best), winners + lane_numbers(like), np.inf)))


@inlined
def _take_row(X: np.ndarray, row: int, centre: np.ndarray, metric: int, pair: np.ndarray) -> tuple[bool, bool]:
    """Make a row the second of the pair. Says whether it is complete, and whether it has a distance at all."""
    like = zeros(pair, 1, 1)
    n_columns = X.shape[1]
    n_missing = 0
    nonzero = np.uint64(0)
    for k in range(0, n_columns, width(like)):
        value = convert(load_part(like, X, row * n_columns + k, n_columns - k), like) - load(like, centre, k)
        store(load(like, pair, len(centre) + k), pair, k)
        store(value, pair, len(centre) + k)
        n_missing += count_bits(mask_bits(value != value))
        nonzero |= mask_bits(absolute(value) > 0)
    return n_missing == 0, nonzero != 0 if metric == COSINE else n_missing < n_columns


@kernel
def _train(
    X: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    strips: np.ndarray,
    centre: np.ndarray,
    lines: Lines,
    kinds: tuple[int, int],
    schedule: Schedule,
    step: int,
) -> None:
    kind, metric = kinds
    dtype = strips.dtype
    pulls = aligned_zeros(len(strips) * strips.shape[2] + MAX_LANES, dtype)
    pair = aligned_zeros(2 * len(centre), dtype)
    scratch = neighbourhood_scratch(lines, dtype)
    last_step = max(schedule.n_steps - 1, 1)
    sigma_fall = (schedule.sigma[1] / schedule.sigma[0]) ** (1 / last_step)
    rate_fall = (schedule.rate[1] / schedule.rate[0]) ** (1 / last_step)
    sigma = schedule.sigma[0] * sigma_fall ** float(min(step, last_step))
    rate = schedule.rate[0] * rate_fall ** float(min(step, last_step))

    was_complete = True
    # One more sweep than there are rows makes the last move.
    for index in range(len(order) + 1):
        row = order[min(index, len(order) - 1)]
        for k in range(0, X.shape[1], 8):
            prefetch(X, order[min(index + 2, len(order) - 1)] * X.shape[1] + k)
        is_complete, has_distance = _take_row(X, row, centre, metric, pair)
        is_plain = is_complete and was_complete and metric == EUCLIDEAN
        winner = _sweep(strips, pulls, pair, metric, is_plain, index % 2 == 1)
        # A weight of two moves the winner as far as the row would if it came twice.
        peak = 1 - (1 - rate) ** weights[row] if len(weights) else rate
        neighbourhood(lines, winner, kind, sigma, peak * has_distance, scratch, pulls, 0)
        was_complete = is_complete
        if step + index < last_step:
            sigma *= sigma_fall
            rate *= rate_fall


class OnlineRule:
    """The online training of one map. `step` counts the rows seen, and so marks the place in the schedule.

    The codebook is held in `dtype`, less a `centre`, which must be zero under the cosine metric.
    """

    def __init__(
        self,
        codebook: np.ndarray,
        grid: Grid,
        kind: int,
        metric: int,
        schedule: Schedule,
        step: int = 0,
        dtype: DTypeLike = np.float64,
        centre: np.ndarray | float = 0.0,
    ) -> None:
        distance_for(metric)  # Which refuses an unknown one.
        self.grid = grid
        self.kinds = (kind, metric)
        self.schedule = schedule
        self.step = step
        n_units, n_columns = codebook.shape
        strip = _VECTORS * padded(1, dtype)
        self._centre = aligned_zeros(padded(n_columns, dtype), dtype)
        self._centre[:n_columns] = centre
        self._strips = aligned_zeros(round_up(n_units, strip) * n_columns, dtype).reshape(-1, n_columns, strip)
        self.offsets = codebook - self._centre[:n_columns]

    @property
    def offsets(self) -> np.ndarray:
        """The codebook less the centre, exactly as it is held."""
        return self._strips.swapaxes(1, 2).reshape(-1, self._strips.shape[1])[: self.grid.n_units].astype(np.float64)

    @offsets.setter
    def offsets(self, offsets: np.ndarray) -> None:
        n_strips, n_columns, strip = self._strips.shape
        units = np.full((n_strips * strip, n_columns), np.nan)  # The padding can never win.
        units[: self.grid.n_units] = offsets
        self._strips[:] = units.reshape(-1, strip, n_columns).swapaxes(1, 2)

    def train(self, X: np.ndarray, order: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Learn from the rows of X that `order` lists."""
        X = frozen(X)
        weights = frozen(np.empty(0) if weights is None else weights, np.float64)
        per_call = max(1, int(WORK_PER_CALL / (8 * self._strips.size + 10_000)))
        for start in range(0, len(order), per_call):
            rows = frozen(order[start : start + per_call], np.intp)
            _train(X, rows, weights, self._strips, self._centre, self.grid.lines, self.kinds, self.schedule, self.step)
            self.step += len(rows)

    def codebook(self) -> np.ndarray:
        return self.offsets + self._centre[: self._strips.shape[1]]
