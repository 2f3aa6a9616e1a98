"""The one place where an MLP asks where its rows lie."""

from typing import cast

from ...data.sources.base import Source
from ...data.sources.disk import DiskSource
from ...data.sources.memory import MemorySource
from ..examples import ExampleEncoder, Examples
from ..hyperparameters import Hyperparameters
from .base import Backend
from .disk import DiskBackend
from .memory import MemoryBackend


def backend_for(
    source: Source,
    encoder: ExampleEncoder,
    validation_set: Examples | None,
    hyperparameters: Hyperparameters,
    seed: int,
) -> Backend:
    if isinstance(source, MemorySource):
        return MemoryBackend(source.whole, encoder, validation_set)
    if isinstance(source, DiskSource):
        return DiskBackend(source, encoder, validation_set, hyperparameters, seed)
    from .dask import DaskBackend, DaskSource

    return DaskBackend(cast(DaskSource, source), encoder, validation_set, hyperparameters, seed)
