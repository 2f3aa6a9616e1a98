"""What a map needs of a device."""

from abc import ABC, abstractmethod

import numpy as np

from ...data.sources.base import Source
from ...data.statistics import ColumnStatistics
from ...data.types import TableLike, VectorLike
from ..curve import TrainingCurve
from ..problem import Problem
from ..search import Search
from ..space import Space


class BatchEpochs(ABC):
    """Epochs of Kohonen's batch rule, on one device."""

    @abstractmethod
    def run(self, sigma: float) -> None:
        """It also adds the error before the epoch to the training curve."""

    @abstractmethod
    def codebook(self) -> np.ndarray: ...


class LoadedRows(ABC):
    """The rows of a fit, checked, and ready for a device's epochs."""

    source: Source
    statistics: ColumnStatistics
    n_threads: int

    @abstractmethod
    def batch_epochs(self, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> BatchEpochs:
        """The codebook may be changed in place."""


class Device(ABC):
    name: str

    @abstractmethod
    def check_training(self, metric: int, is_online: bool) -> None:
        """Raise if the device lacks what it would take."""

    @abstractmethod
    def check_source(self, source: Source) -> None:
        """Raise if the device cannot reach these rows."""

    @abstractmethod
    def table(self, X: TableLike) -> TableLike:
        """X in a form that the data layer takes."""

    @abstractmethod
    def vector(self, values: VectorLike) -> VectorLike:
        """Weights on the host."""

    @abstractmethod
    def load(self, source: Source, n_threads: int) -> LoadedRows: ...

    @abstractmethod
    def search(
        self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Search | None = None
    ) -> Search:
        """For about `n_rows` rows. The `earlier` search of a like codebook may shorten the planning."""


def is_on_gpu(values: object) -> bool:
    return hasattr(values, "__cuda_array_interface__")
