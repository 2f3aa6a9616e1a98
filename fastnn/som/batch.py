"""Kohonen's batch rule: an epoch for each width, and after those perhaps epochs of polishing."""

import numpy as np

from ..data.checkpoints import CheckpointFile
from .curve import TrainingCurve
from .devices.base import Device, LoadedRows
from .polishing import Polishing
from .problem import Learner, Problem


class BatchLearner(Learner):
    def __init__(
        self,
        device: Device,
        rows: LoadedRows,
        problem: Problem,
        codebook: np.ndarray,
        sigmas: np.ndarray,
        curve: TrainingCurve,
        resumed: CheckpointFile | None,
    ) -> None:
        self._sigmas = sigmas
        self._polishing = Polishing(device, problem, curve)
        if resumed is not None:
            codebook = resumed.array("codebook", like=codebook)
            self._polishing.is_idle = resumed.array("is_idle", like=self._polishing.is_idle)
            self._polishing.error_share = float(resumed.state["error_share"])
        self._epochs = rows.batch_epochs(problem, codebook, curve)
        self._polished: np.ndarray | None = None

    def run_epoch(self, epoch: int) -> None:
        if epoch < len(self._sigmas):
            self._epochs.run(self._sigmas[epoch])
        else:
            self._polished = self.codebook()
            self._polishing.run_epoch(self._polished, epoch - len(self._sigmas))

    def codebook(self) -> np.ndarray:
        return self._epochs.codebook() if self._polished is None else self._polished

    def checkpoint_state(self) -> dict[str, object]:
        polishing = self._polishing
        return {"codebook": self.codebook(), "is_idle": polishing.is_idle, "error_share": polishing.error_share}
