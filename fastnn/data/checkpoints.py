"""The state of a long fit, kept in a file so that the fit can go on after a crash."""

import hashlib
import threading
import time
from collections import namedtuple
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..schema.records import State
from .archive import read_archive, write_archive
from .arguments import check_real
from .types import FilePath

_KIND = "fastnn checkpoint"
_VERSION = 1
_MAX_EXPANSION_BYTES = 2**27  # Only the JSON is compressed.


@dataclass(frozen=True)
class Checkpoint:
    """Where a fit keeps its progress, so that it can go on after a crash.

    Pass it, or just a path, as `fit(..., checkpoint=)`. The same call goes on from the file if it exists, and removes
    it at the end.

    Parameters
    ----------
    path : path
    interval : float
        At least this many seconds pass between writings, which follow an epoch.
    """

    __module__ = "fastnn"

    path: FilePath
    interval: float = 60.0


def described(title: str, **fields: object) -> tuple:
    """Settings whose text identifies a fit. The title and the keys are part of the format."""
    return namedtuple(title, fields)(**fields)


class CheckpointFile:
    """One fit's checkpoint. `state` maps stable keys to arrays, and to anything that JSON holds.

    The text of the `settings`, and the `summaries` of the data, must be those that the file was made with.
    """

    def __init__(self, checkpoint: Checkpoint | FilePath, settings: tuple, summaries: Iterable[np.ndarray]) -> None:
        if not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint(checkpoint)
        self.path = Path(checkpoint.path)
        self._interval = check_real("interval", checkpoint.interval)
        if not self.path.parent.is_dir():
            raise FileNotFoundError(f"The folder of the checkpoint {self.path} does not exist.")
        digest = hashlib.sha256(repr(settings).encode())
        for summary in summaries:
            digest.update(np.ascontiguousarray(summary).data)
        self._fit = digest.hexdigest()
        self._lock = threading.Lock()
        self._start_time = time.monotonic()
        self._writing_times: dict[int, float] = {}
        self.state: State = self._read() if self.path.exists() else {}

    def _read(self) -> State:
        archive = read_archive(self.path, _KIND, _VERSION, self.path.stat().st_size + _MAX_EXPANSION_BYTES)
        if archive.content["fit"] != self._fit:
            raise self._of_another_fit()
        return archive.content["state"] | archive.arrays

    def _of_another_fit(self) -> ValueError:
        return ValueError(
            f"{self.path} is the checkpoint of a fit with other arguments or data, or of a release that "
            "trained another way. Remove it."
        )

    def require(self, key: str, setting: str) -> None:
        """Enter a setting that the file must share. Unlike one in the digest, it lets files without it resume."""
        if self.state.setdefault(key, setting) != setting:
            raise self._of_another_fit()

    def is_due(self, writer: int = 0) -> bool:
        """Networks that train side by side each keep their own interval."""
        return time.monotonic() - self._writing_times.get(writer, self._start_time) >= self._interval

    def write(self, changes: Mapping[str, object], writer: int = 0) -> None:
        with self._lock:
            self.state.update(changes)
            arrays = {key: value for key, value in self.state.items() if isinstance(value, np.ndarray)}
            rest = {key: value for key, value in self.state.items() if key not in arrays}
            write_archive(self.path, _KIND, _VERSION, {"fit": self._fit, "state": rest}, arrays)
            self._writing_times[writer] = time.monotonic()

    def array(self, key: str, like: np.ndarray) -> np.ndarray:
        """A kept array, checked before any kernel sees it."""
        kept = self.state.get(key)
        if not isinstance(kept, np.ndarray) or (kept.shape, kept.dtype) != (like.shape, like.dtype):
            raise ValueError(f"{self.path} is damaged: its {key!r} does not fit this model.")
        return kept

    def finish(self) -> None:
        self.path.unlink(missing_ok=True)
