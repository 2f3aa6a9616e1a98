"""How a map's checkpoint knows its fit. The keys here are part of the format."""

import numpy as np

from ..data.checkpoints import Checkpoint, CheckpointFile, described
from ..data.types import FilePath
from .devices.base import Device, LoadedRows
from .hyperparameters import Hyperparameters


def open_checkpoint(
    checkpoint: Checkpoint | FilePath,
    device: Device,
    rows: LoadedRows,
    hyperparameters: Hyperparameters,
    seed: int | None,
) -> CheckpointFile:
    settings = described(
        "Settings",
        shape=hyperparameters.shape,
        hexagonal=hyperparameters.hexagonal,
        toroidal=hyperparameters.toroidal,
        is_online=hyperparameters.is_online,
        n_epochs=hyperparameters.n_epochs,
        sigma=hyperparameters.sigma,
        rate=hyperparameters.rate,
        kind=hyperparameters.neighbourhood,
        metric=hyperparameters.metric,
        init=hyperparameters.init,
        scale=hyperparameters.scale,
        schedule_rows=hyperparameters.schedule_rows,
        n_threads=0,  # They do not change the result.
        device=device.name,
    )
    # The text of a large array leaves most of it out.
    init = hyperparameters.init if isinstance(hyperparameters.init, np.ndarray) else np.array(0)
    return CheckpointFile(checkpoint, (settings, seed, rows.source.shape), [init, *rows.statistics])
