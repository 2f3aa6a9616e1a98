"""The geometry of a map, which training, the error measures and the plots all share."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..arrays import round_up

MAX_LANES = 16
# Units are adjacent if they are less than this apart along every axis.
ADJACENT_GAP = 1.25
_HEXAGON_ROW_PITCH = math.sqrt(3) / 2


class Lines(NamedTuple):
    """A grid as kernels see it: equal lines of units along its last axis, `length` to a line."""

    positions: np.ndarray  # One row for each other axis, one padded column for each line.
    periods: np.ndarray  # Of each axis; infinite on a flat map.
    n_lines: int
    length: int
    odd_shift: float  # How far odd lines are moved along.


@dataclass(frozen=True)
class Grid:
    """Units in row-major order. On a hexagonal grid the odd rows are shifted right by half a unit."""

    shape: tuple[int, ...]
    hexagonal: bool = False
    toroidal: bool = False

    def __post_init__(self) -> None:
        if self.hexagonal and len(self.shape) != 2:
            raise ValueError(f"A hexagonal map needs a shape of two numbers, not {self.shape}.")
        if self.hexagonal and self.toroidal and self.shape[0] % 2:
            raise ValueError(
                f"A hexagonal torus cannot close with {self.shape[0]} rows: every other row is shifted, "
                "so the number of rows must be even."
            )

    @property
    def n_units(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def pitch(self) -> np.ndarray:
        """The distance between consecutive units along each axis."""
        return np.array([_HEXAGON_ROW_PITCH, 1.0]) if self.hexagonal else np.ones(len(self.shape))

    @cached_property
    def periods(self) -> np.ndarray:
        return self.pitch * (self.shape if self.toroidal else np.inf)

    @cached_property
    def positions(self) -> np.ndarray:
        """Where each unit is, with the axes in the order of `shape`."""
        cells = np.indices(self.shape).reshape(len(self.shape), -1).T
        positions = np.ascontiguousarray(cells * self.pitch)
        if self.hexagonal:
            positions[:, 1] += cells[:, 0] % 2 / 2
        return positions

    @cached_property
    def lines(self) -> Lines:
        length = self.shape[-1]
        n_lines = self.n_units // self.shape[-1]
        starts = np.zeros((len(self.shape) - 1, round_up(n_lines, MAX_LANES)))
        starts[:, :n_lines] = self.positions[::length, :-1].T
        return Lines(starts, self.periods, n_lines, length, self.hexagonal / 2)

    def gaps(self, differences: np.ndarray, axis: int | slice = slice(None)) -> np.ndarray:
        """The size of differences in position, taking the short way round a torus."""
        return np.minimum(abs(differences), self.periods[axis] - abs(differences))

    def adjacent(self, units: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each pair touches: a unit has 8 neighbours on a rectangular sheet, and 6 on a hexagonal one."""
        gaps = self.gaps(self.positions[units] - self.positions[others])
        return (gaps < ADJACENT_GAP).all(axis=-1) & (units != others)

    def neighbour_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of adjacent units, once, the lower first."""
        units = np.arange(self.n_units)
        cells = np.array(np.unravel_index(units, self.shape))
        codes = []
        for step in itertools.product(*[(-1, 0, 1) if size > 1 else (0,) for size in self.shape]):
            others = np.ravel_multi_index(tuple(cells + np.array(step)[:, None]), self.shape, mode="wrap")
            keep = self.adjacent(units, others) & (units < others)
            codes.append(units[keep] * self.n_units + others[keep])
        return np.divmod(np.unique(np.concatenate(codes)), self.n_units)
