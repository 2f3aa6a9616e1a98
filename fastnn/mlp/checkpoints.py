"""Each network's entry in a fit's checkpoint. The keys here are part of the format."""

import numpy as np

from ..data.checkpoints import Checkpoint, CheckpointFile, described
from ..data.types import FilePath
from ..schema import Loading
from .backends.base import Backend
from .epochs import Progress
from .examples import checksum
from .hyperparameters import Hyperparameters
from .networks import Networks
from .schema import HISTORY


def open_checkpoint(
    checkpoint: Checkpoint | FilePath,
    networks: Networks,
    backend: Backend,
    hyperparameters: Hyperparameters,
    scaling: np.ndarray,
    seed: int | None,
) -> "NetworkCheckpoints":
    held = backend.validation_set
    held_checksum = None if held is None else checksum(held.targets, held.weights)
    loss_parameter = hyperparameters.loss.parameter
    fit = (_described(hyperparameters), networks.widths, seed, loss_parameter, backend.checksums(), held_checksum)
    file = CheckpointFile(checkpoint, fit, [scaling])
    file.require("loss", hyperparameters.loss.name)
    return NetworkCheckpoints(file, networks)


def _described(hyperparameters: Hyperparameters) -> tuple:
    solver = hyperparameters.solver
    return described(
        "Settings",
        hidden=hyperparameters.hidden,
        activation=hyperparameters.activation,
        n_networks=hyperparameters.n_networks,
        dtype=hyperparameters.dtype,
        is_lbfgs=hyperparameters.is_lbfgs,
        solver=described(
            "Solver",
            kind=solver.kind,
            rate=solver.rate,
            momentum=solver.momentum,
            beta_2=solver.beta_2,
            epsilon=solver.epsilon,
            alpha=solver.alpha,
            weight_decay=solver.weight_decay,
            cosine_steps=solver.cosine_steps,
        ),
        schedule=hyperparameters.schedule,
        power_t=hyperparameters.power_t,
        batch_size=hyperparameters.batch_size,
        max_iter=hyperparameters.max_iter,
        max_fun=hyperparameters.max_fun,
        shuffle=hyperparameters.shuffle,
        tol=hyperparameters.tol,
        patience=hyperparameters.patience,
        dropout=hyperparameters.dropout,
        early_stopping=hyperparameters.early_stopping,
        monitors_score=hyperparameters.monitors_score,
        validation_fraction=hyperparameters.validation_fraction,
    )


class NetworkCheckpoints:
    """Puts the networks back as the file has them, or else enters them as they start."""

    def __init__(self, file: CheckpointFile, networks: Networks) -> None:
        self._file = file
        self._networks = networks
        self.progress = [self._restore(index) for index in range(len(networks))]

    def converged(self, index: int) -> bool | None:
        """None if the network has not finished."""
        return self._file.state[f"place{index}"]["converged"]

    def write_if_due(self, index: int, best_parameters: np.ndarray | None) -> None:
        if self._file.is_due(index):
            self._write(index, best_parameters, converged=None)

    def write_finished(self, index: int, converged: bool) -> None:
        self._write(index, None, converged)

    def finish(self) -> None:
        self._file.finish()

    def _write(self, index: int, best_parameters: np.ndarray | None, converged: bool | None) -> None:
        progress = Progress(self._networks.histories[index].n_epochs, best_parameters)
        self._file.write(self._entry(index, progress, converged), index)

    def _entry(self, index: int, progress: Progress, converged: bool | None) -> dict:
        network = self._networks.member(index)
        best = progress.best_parameters
        numbers = network.unpadded([*network.rows, (network.parameters if best is None else best)[0]])
        history = HISTORY.dump(network.histories[0].copy())
        entry = {"epoch": progress.n_epochs, "has_best": best is not None, "converged": converged, "history": history}
        return {f"numbers{index}": numbers, f"place{index}": entry}

    def _restore(self, index: int) -> Progress:
        fresh = self._entry(index, Progress(), None)
        entry = self._file.state.get(f"place{index}")
        if entry is None:
            self._file.state |= fresh
            return Progress()
        network = self._networks.member(index)
        best = network.parameters.copy()
        network.fill([*network.rows, best[0]], self._file.array(f"numbers{index}", like=fresh[f"numbers{index}"]))
        self._networks.histories[index] = HISTORY.load(entry["history"], Loading(is_trusted=False)).copy()
        return Progress(int(entry["epoch"]), best if entry["has_best"] else None)
