"""The online rule: w_i += alpha h_ik (x - w_i), a row at a time, in float64.

Units lie across the lanes. One sweep over the codebook both moves it towards a row and measures it against the next.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import aligned_zeros, frozen, round_up
from ..jit import inlined, inner, kernel
from ..simd import Vectors, absolute, lane_numbers, load, prefetch, smallest, sqrt, store, where, zeros
from ..threads import WORK_PER_CALL
from .distance import COSINE, EUCLIDEAN, MANHATTAN
from .grid import Grid, Lines
from .neighbourhood import LANES, neighbourhood, neighbourhood_scratch

_VECTORS = 4
_STRIP = _VECTORS * LANES


class Schedule(NamedTuple):
    """A width and a rate that fall geometrically from first to last over `n_steps` rows, and then hold."""

    sigma: tuple[float, float]
    rate: tuple[float, float]
    n_steps: int


@inlined
def _sweep_strip(strips: np.ndarray, at: int, pull: Vectors, pair: np.ndarray, metric: int) -> Vectors:
    """Move a strip towards the first row of `pair`, and return keys that order its distances to the second."""
    keys = lengths = zeros(strips, 1, _VECTORS)
    for k in range(0, len(pair), 2):
        weights, target, value = load(pull, strips, at), pair[k], pair[k + 1]
        if target == target:
            weights += pull * (target - weights)
            store(weights, strips, at)
        if value == value:
            if metric == COSINE:
                keys, lengths = keys - weights * value, lengths + weights * weights
            else:
                gap = value - weights
                keys += absolute(gap) if metric == MANHATTAN else gap * gap
        at += _STRIP
    return where(lengths > 0, keys / sqrt(lengths), 0) if metric == COSINE else keys


@inlined
def _sweep_complete_strip(strips: np.ndarray, at: int, pull: Vectors, pair: np.ndarray) -> Vectors:
    """The same for Euclidean distance and no missing cells, where the tests would cost a third of the time."""
    keys = zeros(strips, 1, _VECTORS)
    for k in range(len(pair) // 2):
        weights = load(pull, strips, at + k * _STRIP)
        weights += pull * (pair[2 * k] - weights)
        store(weights, strips, at + k * _STRIP)
        gap = pair[2 * k + 1] - weights
        keys += gap * gap
    return keys


@inlined
def _sweep(
    strips: np.ndarray,
    pulls: np.ndarray,
    barred: np.ndarray,
    pair: np.ndarray,
    metric: int,
    is_plain: bool,
    backwards: bool,
) -> int:
    zero = zeros(strips, 1, _VECTORS)
    best, winners = zero + np.inf, zero
    for step in range(0, len(barred), _STRIP):
        # Turning round each time finds the end of the last sweep still in the cache.
        unit = len(barred) - _STRIP - step if backwards else step
        at, pull = unit * (len(pair) // 2), load(zero, pulls, unit)
        if is_plain:
            keys = _sweep_complete_strip(strips, at, pull, pair)
        else:
            keys = _sweep_strip(strips, at, pull, pair, metric)
        keys += load(zero, barred, unit)
        better = keys <= best if backwards else keys < best
        best, winners = where(better, keys, best), where(better, unit, winners)
    return int(smallest(where(best == smallest(best), winners + lane_numbers(zero), np.inf)))


@inner
def _take_row(X: np.ndarray, row: int, metric: int, pair: np.ndarray) -> tuple[bool, bool]:
    """Make a row the second of the pair. Says whether it is complete, and whether it has a distance at all."""
    n_observed, n_nonzero = 0, 0
    for k in range(X.shape[1]):
        value = X[row, k]
        pair[2 * k], pair[2 * k + 1] = pair[2 * k + 1], value
        n_observed += value == value
        n_nonzero += abs(value) > 0
    return n_observed == X.shape[1], (n_nonzero if metric == COSINE else n_observed) > 0


@kernel
def _train(
    X: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    strips: np.ndarray,
    lines: Lines,
    kinds: tuple[int, int],
    schedule: Schedule,
    step: int,
) -> None:
    (kind, metric), n_units = kinds, lines.n_lines * lines.length
    n_padded = round_up(n_units, _STRIP)
    pulls, barred = aligned_zeros(n_padded + LANES, np.float64), aligned_zeros(n_padded, np.float64)
    for unit in range(n_units, n_padded):
        barred[unit] = np.inf
    pair, scratch = aligned_zeros(2 * X.shape[1], np.float64), neighbourhood_scratch(lines)
    last_step = max(schedule.n_steps - 1, 1)
    sigma_fall = (schedule.sigma[1] / schedule.sigma[0]) ** (1 / last_step)
    rate_fall = (schedule.rate[1] / schedule.rate[0]) ** (1 / last_step)
    sigma = schedule.sigma[0] * sigma_fall ** float(min(step, last_step))
    rate = schedule.rate[0] * rate_fall ** float(min(step, last_step))

    was_complete = True
    # One more sweep than there are rows makes the last move.
    for place in range(len(order) + 1):
        row = order[min(place, len(order) - 1)]
        for k in range(0, X.shape[1], 8):
            prefetch(X, order[min(place + 2, len(order) - 1)] * X.shape[1] + k)
        is_complete, has_distance = _take_row(X, row, metric, pair)
        is_plain = is_complete and was_complete and metric == EUCLIDEAN
        winner = _sweep(strips, pulls, barred, pair, metric, is_plain, place % 2 == 1)
        # A weight of two moves the winner as far as the row would if it came twice.
        peak = 1 - (1 - rate) ** weights[row] if len(weights) else rate
        neighbourhood(lines, winner, kind, sigma, peak * has_distance, scratch, pulls, 0)
        was_complete = is_complete
        if step + place < last_step:
            sigma, rate = sigma * sigma_fall, rate * rate_fall


class OnlineRule:
    """The online training of one map. `step` counts the rows seen, and so marks the place in the schedule."""

    def __init__(
        self, codebook: np.ndarray, grid: Grid, kind: int, metric: int, schedule: Schedule, step: int = 0
    ):
        self.grid, self.kinds, self.schedule, self.step = grid, (kind, metric), schedule, step
        n_units, n_columns = codebook.shape
        units = np.zeros((round_up(n_units, _STRIP), n_columns))
        units[:n_units] = codebook
        self._strips = aligned_zeros(units.size, np.float64).reshape(-1, n_columns, _STRIP)
        self._strips[:] = units.reshape(-1, _STRIP, n_columns).swapaxes(1, 2)

    def train(self, X: np.ndarray, order: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Learn from the rows of X that `order` lists."""
        X, weights = frozen(X), frozen(np.empty(0) if weights is None else weights, np.float64)
        per_call = max(1, int(WORK_PER_CALL / (8 * self._strips.size + 10_000)))
        for start in range(0, len(order), per_call):
            rows = frozen(order[start : start + per_call], np.intp)
            _train(X, rows, weights, self._strips, self.grid.lines, self.kinds, self.schedule, self.step)
            self.step += len(rows)

    def codebook(self) -> np.ndarray:
        return self._strips.swapaxes(1, 2).reshape(-1, self._strips.shape[1])[: self.grid.n_units].copy()
