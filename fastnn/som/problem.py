"""What every learning rule is given."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ..data.sources.base import Source
from ..data.statistics import ColumnStatistics
from ..kernels.som import Grid
from .space import Space


class Problem(NamedTuple):
    """One map, and the rows that it learns from."""

    source: Source
    statistics: ColumnStatistics
    grid: Grid
    space: Space
    neighbourhood: int
    n_threads: int


class Learner(ABC):
    """A learning rule, part of the way through its epochs."""

    @abstractmethod
    def run_epoch(self, epoch: int) -> None:
        """It also adds the error before the epoch to the training curve."""

    @abstractmethod
    def codebook(self) -> np.ndarray: ...

    @abstractmethod
    def checkpoint_state(self) -> dict[str, object]:
        """The keys are part of the checkpoint's format."""
