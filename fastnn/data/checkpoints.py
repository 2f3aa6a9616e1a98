"""The state of a long fit, kept in a file so that the fit can go on after a crash."""

import hashlib
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .archive import read_archive, write_archive
from .arguments import check_real

_KIND, _VERSION = "fastnn checkpoint", 1


@dataclass(frozen=True)
class Checkpoint:
    """Where a fit keeps its progress, and at least how many seconds pass between writings, which follow an epoch.

    Pass it, or just a path, as `fit(..., checkpoint=)`. The same call goes on from the file if it exists, and removes
    it at the end.
    """

    path: Any
    interval: float = 60.0


class Journal:
    """One fit's checkpoint. `state` maps names to arrays, and to anything that JSON holds."""

    def __init__(self, checkpoint: Any, settings: Any, *data: Any) -> None:
        """The text of the settings, and the numbers that sum up the data, must be those that the file was made with."""
        checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
        self.path, self._interval = Path(checkpoint.path), check_real("interval", checkpoint.interval)
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder of the checkpoint {self.path} does not exist.")
        digest = hashlib.sha256(repr(settings).encode())
        for numbers in data:
            digest.update(np.ascontiguousarray(numbers).data)
        self._fit, self.state, self._lock = digest.hexdigest(), dict[str, Any](), threading.Lock()
        self._started, self._written = time.monotonic(), dict[Any, float]()
        if self.path.exists():
            content, arrays = read_archive(self.path, _KIND, _VERSION, self.path.stat().st_size + 2**27)
            if content["fit"] != self._fit:
                raise ValueError(f"{self.path} is the checkpoint of a fit with other arguments or data. Remove it.")
            self.state = content["state"] | arrays

    def is_due(self, writer: Any = None) -> bool:
        return time.monotonic() - self._written.get(writer, self._started) >= self._interval

    def write(self, changes: dict[str, Any], writer: Any = None) -> None:
        with self._lock:
            self.state |= changes
            arrays = {name: value for name, value in self.state.items() if isinstance(value, np.ndarray)}
            rest = {name: value for name, value in self.state.items() if name not in arrays}
            write_archive(self.path, _KIND, _VERSION, {"fit": self._fit, "state": rest}, arrays)
            self._written[writer] = time.monotonic()

    def array(self, name: str, like: np.ndarray) -> np.ndarray:
        """A kept array, checked before any kernel sees it."""
        kept = self.state.get(name)
        if not isinstance(kept, np.ndarray) or (kept.shape, kept.dtype) != (like.shape, like.dtype):
            raise ValueError(f"{self.path} is damaged: its {name!r} does not fit this model.")
        return kept

    def finish(self) -> None:
        self.path.unlink(missing_ok=True)
