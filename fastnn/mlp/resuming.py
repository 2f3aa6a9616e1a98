"""Each network's entry in a fit's checkpoint."""

import zlib
from typing import Any

import numpy as np

from ..data.checkpoints import Journal
from .networks import Networks


def checksum(*arrays: np.ndarray | None) -> int:
    return sum(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays if array is not None)


def _entry(networks: Networks, index: int, epoch: int, best: np.ndarray | None, converged: bool | None) -> dict:
    network = networks.member(index)
    place = {"epoch": epoch, "has_best": best is not None, "converged": converged}
    numbers = network.unpadded([*network.rows, (network.parameters if best is None else best)[0]])
    return {f"numbers{index}": numbers, f"place{index}": place | {"history": vars(network.histories[0].copy())}}


class Resumption:
    """Puts the networks back as the journal has them, or else enters them as they start."""

    def __init__(self, journal: Journal, networks: Networks) -> None:
        self.journal, self._networks, self._bests = journal, networks, dict[int, np.ndarray]()
        for index in range(len(networks)):
            fresh, network = _entry(networks, index, 0, None, None), networks.member(index)
            if f"place{index}" not in journal.state:
                journal.state |= fresh
                continue
            best, place = network.parameters.copy(), journal.state[f"place{index}"]
            network.fill([*network.rows, best[0]], journal.array(f"numbers{index}", fresh[f"numbers{index}"]))
            networks.histories[index] = type(network.histories[0])(**place["history"]).copy()
            self._bests |= {index: best} if place["has_best"] else {}

    def place(self, index: int) -> tuple[int, Any, bool | None]:
        """The epochs done, the best parameters, and whether the network converged, or None if it has not finished."""
        place = self.journal.state[f"place{index}"]
        return int(place["epoch"]), self._bests.get(index), place["converged"]

    def keep(self, index: int, best: np.ndarray | None, converged: bool | None = None) -> None:
        if converged is not None or self.journal.is_due(index):
            epoch = self._networks.histories[index].n_epochs
            self.journal.write(_entry(self._networks, index, epoch, best, converged), index)
