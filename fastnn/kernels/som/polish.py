"""Polishing a map: damped steps that lower its quantization and its topographic error together.

The batch rule trades one error for the other through its width, since it pulls all of a winner's neighbours alike.
Here a row pulls its winner as in Weiszfeld's method, which minimises distances rather than their squares. And only
where the nearest unit that is *not* adjacent to the winner is about as close as the nearest that is, or closer, the
row pulls the adjacent one and pushes the other.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import CsrRows, frozen
from ..atomics import claims
from ..jit import inlined, kernel
from ..threads import run_blocks
from .distance import NO_UNIT
from .grid import ADJACENT_GAP, Grid
from .sums import UnitSums

N_BEST = 4
# The lead, as a share of the two distances, over which the pull on a safe row fades by a factor of e.
_MARGIN = 0.015
# Distances are taken as this share of their mean longer, which bounds the pull of a row that lies on its unit.
_SOFTENING = 0.1
# An idle unit's pull grows with this power of a row's distance, so that the worst-served row outweighs the others.
_IDLE_POWER = 8
# The units that a row moves: its winner, the nearest unit adjacent to that, and the nearest that is not.
_WINNER, _ADJACENT, _APART = range(3)
_ABSENT = 0  # In place of a rank, since the winner itself can have neither of the other roles.


class Strengths(NamedTuple):
    mean_distance: float
    repair: float  # The pull and push of a row with a topographic error.
    cohesion: float  # The pull of every row on the nearest adjacent unit.


@inlined
def _are_adjacent(positions: np.ndarray, periods: np.ndarray, unit: int, other: int) -> bool:
    are_close = True
    for axis in range(len(periods)):
        gap = abs(positions[unit, axis] - positions[other, axis])
        are_close &= min(gap, periods[axis] - gap) < ADJACENT_GAP
    return are_close


@kernel
def _pulls(
    queue: np.ndarray,
    best: np.ndarray,
    distances: np.ndarray,
    geometry: tuple,
    is_idle: np.ndarray,
    strengths: Strengths,
    units: np.ndarray,
    pulls: np.ndarray,
    errors: np.ndarray,
) -> None:
    """For each row, the three units that it moves and how strongly, and 1 if it has a topographic error."""
    positions, periods = geometry
    mean = strengths.mean_distance
    for start, stop in claims(queue):
        for row in range(start, stop):
            winner = best[row, 0]
            adjacent_rank = _ABSENT
            apart_rank = _ABSENT
            for rank in range(N_BEST - 1, 0, -1):
                if best[row, rank] != NO_UNIT:
                    is_adjacent = _are_adjacent(positions, periods, winner, best[row, rank])
                    adjacent_rank = rank if is_adjacent else adjacent_rank
                    apart_rank = apart_rank if is_adjacent else rank
            has_adjacent = adjacent_rank != _ABSENT
            to_winner = distances[row, 0]
            to_adjacent = distances[row, adjacent_rank]
            to_apart = distances[row, apart_rank]

            lead = (to_apart - to_adjacent) / (to_apart + to_adjacent + 1e-12 * mean) if has_adjacent else 0.0
            needs_repair = apart_rank != _ABSENT and lead < 10 * _MARGIN
            repair = strengths.repair * np.exp(-max(lead, 0.0) / _MARGIN) if needs_repair else 0.0
            cohesion = repair + strengths.cohesion
            if has_adjacent and is_idle[best[row, adjacent_rank]]:
                cohesion *= min(to_winner / mean + 1e-3, 1e3) ** _IDLE_POWER

            units[_WINNER, row] = winner
            pulls[_WINNER, row] = mean / (to_winner + _SOFTENING * mean)
            units[_ADJACENT, row] = best[row, adjacent_rank] if has_adjacent else NO_UNIT
            pulls[_ADJACENT, row] = cohesion * mean / (to_adjacent + _SOFTENING * mean)
            units[_APART, row] = best[row, apart_rank] if repair else NO_UNIT
            pulls[_APART, row] = repair * mean / (to_apart + _SOFTENING * mean)
            errors[row] = apart_rank == 1


class PolishRule:
    """The polishing of one map. `add` an epoch's rows, then call `update`. `bounds` is as for `BatchRule`."""

    def __init__(self, grid: Grid, bounds: np.ndarray, has_missing: bool = False, n_threads: int = 1) -> None:
        self.grid = grid
        self.bounds = bounds
        self.n_threads = n_threads
        self._pulled, self._pushed = (UnitSums(grid.n_units, bounds.shape[1], has_missing) for _ in range(2))
        self.is_idle = np.zeros(grid.n_units, bool)  # Whether a unit won no row in the last epoch.
        self._has_won = np.zeros(grid.n_units + 1, bool)
        self._error_weights = np.zeros(2)  # Of the rows with a topographic error, and of all.

    def add(
        self,
        X: np.ndarray | CsrRows,
        best: np.ndarray,
        distances: np.ndarray,
        weights: np.ndarray | None,
        strengths: Strengths,
    ) -> np.ndarray:
        """Take rows with their `N_BEST` nearest units. Returns 1 for each that has a topographic error, or else 0."""
        units = np.empty((3, len(best)), np.intp)
        pulls = np.empty((3, len(best)))
        errors = np.empty(len(best))
        geometry = (frozen(self.grid.positions), frozen(self.grid.periods))
        arguments = (frozen(best), frozen(distances), geometry, self.is_idle, strengths, units, pulls, errors)
        run_blocks(_pulls, arguments, len(best), 2048, 3000, self.n_threads)
        if weights is not None:
            pulls *= weights
        self._error_weights += (
            (errors.sum(), len(errors)) if weights is None else ((errors * weights).sum(), weights.sum())
        )
        self._has_won[units[_WINNER] if weights is None else units[_WINNER, weights > 0]] = True
        for role, sums in (_WINNER, self._pulled), (_ADJACENT, self._pulled), (_APART, self._pushed):
            sums.add(X, units[role], pulls[role], self.n_threads)
        return errors

    def absorb(self, other: "PolishRule") -> None:
        """Take in the rows that were added to a copy."""
        self._pulled.absorb(other._pulled)
        self._pushed.absorb(other._pushed)
        self._has_won |= other._has_won
        self._error_weights += other._error_weights

    @property
    def error_share(self) -> float:
        """The topographic error of the rows added since the last update."""
        return float(self._error_weights[0] / max(self._error_weights[1], 1e-300))

    def update(self, codebook: np.ndarray, step: float) -> None:
        """Move the codebook in place, a `step` of 1 taking each unit to the balance of its pulls."""
        pulled, pulls = self._pulled.sums_and_counts()
        pushed, pushes = self._pushed.sums_and_counts()
        force = pulled - pushed - (pulls - pushes) * codebook
        codebook += force * np.divide(step, pulls + pushes, out=np.zeros_like(pulls), where=pulls > 0)
        np.clip(codebook, *self.bounds, out=codebook)
        self.is_idle = ~self._has_won[:-1]
        self._has_won[:] = self._error_weights[:] = self._pulled.table[:] = self._pushed.table[:] = 0
