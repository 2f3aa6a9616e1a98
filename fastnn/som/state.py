"""A fitted map."""

from typing import NamedTuple

import numpy as np

from ..kernels.som import Grid, Schedule
from .space import Space


class FittedMap(NamedTuple):
    weights: np.ndarray  # Of shape (*grid.shape, n_columns), in the user's units.
    grid: Grid
    space: Space
    sigma: tuple[float, float]
    # What the online rule needs to go on.
    schedule: Schedule
    n_rows_seen: int
    seed: int
    typical_weight: float
    # A stream has neither.
    n_epochs: int | None = None
    training_curve: np.ndarray | None = None

    @property
    def codebook(self) -> np.ndarray:
        """A float64 row for each unit, whatever the user has assigned to the weights."""
        return np.ascontiguousarray(self.weights, np.float64).reshape(self.grid.n_units, len(self.space.scales))
