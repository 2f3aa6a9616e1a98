"""The search for the nearest units of rows that lie on the card: the processor's screen, and three kernels."""

from typing import Any

import numpy as np
from numba import cuda

from ..arrays import round_up
from ..som.distance import EUCLIDEAN
from ..som.screen import GROUP, Screen, build_screen
from . import teams
from .confirm import confirming
from .features import N_DIRECTIONS, describe
from .launch import launch
from .minima import TILE_ROWS, TILE_THREADS, TILE_UNITS, group_minima, tiled


def room_bytes(n_units: int, n_columns: int) -> int:
    """About what a row takes in a `Room`."""
    return 4 * (n_units // GROUP + n_columns) + 100


class Room:
    """The buffers for searching up to `n_rows` rows at a time, and the stream that the work is queued on."""

    def __init__(self, n_rows: int, n_units: int, n_best: int, stream: Any) -> None:
        self.stream, self._n_rows, self._features = stream, n_rows, cuda.device_array(1, np.float32)
        self._notes = cuda.device_array((n_rows, 3))
        self._minima = cuda.device_array(
            (round_up(n_rows, TILE_ROWS), round_up(n_units, TILE_UNITS) // GROUP), np.float32
        )
        self.winners, self.distances = (cuda.device_array((n_rows, n_best), dtype) for dtype in (np.int64, np.float64))

    def described(self, n_rows: int, depth: int) -> tuple[Any, Any, Any]:
        """Space for the features, the notes and the groups' minima."""
        if self._features.size < self._n_rows * depth:
            self._features = cuda.device_array(self._n_rows * depth, np.float32)
        return self._features[: n_rows * depth].reshape((n_rows, depth)), self._notes, self._minima


class CardSearch:
    """Finds the true nearest units of a codebook, given its screen if it has one.

    Rows are multiplied by `factors`, and normalised if `is_cosine`; the codebook has been already. It may have a column
    more than the rows, which are zero there.
    """

    def __init__(self, codebook: np.ndarray, screen: Screen | None, factors: np.ndarray, is_cosine: bool, stream: Any):
        def send(array: np.ndarray, dtype: Any = None) -> Any:
            return cuda.to_device(np.require(array, dtype, ["C", "W"]), stream)

        screen, n_columns = screen or _open_screen(codebook), codebook.shape[1]
        rank = len(screen.basis)
        gain = screen.gain
        error = float(screen.error)
        self._depth = screen.depth
        basis = np.zeros((round_up(rank or 1, N_DIRECTIONS), n_columns))
        basis[:rank] = screen.basis[:, :n_columns]
        self._codebook = send(codebook)
        self._placing = (send(np.resize(factors, n_columns)), bool(is_cosine))
        centre = send(screen.centre[:n_columns], np.float64)
        basis = basis.reshape(-1, N_DIRECTIONS, n_columns)
        self._describing = centre, gain, send(basis), rank, error
        self._screen = *map(send, (tiled(screen), screen.slack, screen.spread)), gain, error

    def __call__(self, X: Any, room: Room, measure_all: bool) -> None:
        """Queue the work that fills the first of the room's winners and, with `measure_all`, of its distances."""
        n_rows, stream, rows = X.shape[0], room.stream, (X, *self._placing)
        features, notes, minima = described = room.described(n_rows, self._depth)
        launch(describe, n_rows * teams.SIZE, stream, *rows, *self._describing, features, notes)
        n_threads = -(-n_rows // TILE_ROWS) * TILE_THREADS
        launch(group_minima, n_threads, stream, features, self._screen[0], minima, threads=TILE_THREADS)
        arguments = (rows, self._codebook, self._screen, described, measure_all, room.winners, room.distances)
        launch(confirming(room.winners.shape[1]), n_rows * teams.SIZE, stream, *arguments)


def _open_screen(codebook: np.ndarray) -> Screen:
    """One that takes no row, so that every unit is measured."""
    blank = np.zeros((len(codebook), 1))
    screen = build_screen(blank, EUCLIDEAN, blank, 0, has_missing=False)
    assert screen is not None
    n_columns = codebook.shape[1]
    return screen._replace(
        centre=np.full(n_columns, np.inf),
        basis=np.zeros((1, n_columns), np.float32),
        factors=np.zeros((len(screen.bias), 2, GROUP), np.float32),
        depth=2,
    )
