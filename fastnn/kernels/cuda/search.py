"""The search for the best-matching units (BMUs) of rows that lie on the GPU."""

from typing import NamedTuple

import numpy as np
from numba import cuda

from ..arrays import LARGEST_VALUE, round_up
from . import quads
from .confirm import measure_candidates
from .features import PANEL, STEP, Frame, encode_rows, encode_units
from .launch import WARP, DeviceArray, Stream, clear, launch, to_device, to_host
from .rows import gather_rows
from .screen import (
    MARK_BITS,
    TILE_ROWS,
    TILE_UNITS,
    EncodedRows,
    EncodedUnits,
    OpenRows,
    mark_candidates,
    rounding_error,
    screen_rows,
)
from .space import HAS_MISSING, IS_TOO_LARGE, DeviceSpace, inspect_rows

SCRATCH_BYTES = 2**30
_FRAME_UNITS = 15
# The host does not know how many rows are open, so their kernels get enough threads to fill any GPU, and no more.
_MAX_OPEN_THREADS = 2**19


class Matches(NamedTuple):
    """Each row's nearest units in order, and its distances to them, on the GPU."""

    winners: DeviceArray
    distances: DeviceArray


def empty_matches(n_rows: int, n_best: int) -> Matches:
    return Matches(cuda.device_array((n_rows, n_best), np.int64), cuda.device_array((n_rows, n_best), np.float64))


def _centre_and_gain(units: np.ndarray) -> tuple[np.ndarray, float]:
    """What brings typical units to coordinates of about 1. Medians keep a far unit from drawing the frame away."""
    middle = len(units) // 2
    centre = np.sort(units, axis=0)[middle]
    spreads = np.sort(abs(units - centre).mean(axis=1))
    spread = spreads[middle] or spreads[-1]
    return centre, float(1 / spread) if spread > 1e-140 else 1.0


class CardSearch:
    """Finds the true nearest units for blocks of up to `n_rows` rows. All its work is queued on `stream`.

    Rows and units are multiplied by a factor for each column, and normalised if `is_cosine`. Rows with missing cells
    are screened only by a search that `expects_missing`, which takes twice as long. Any other measures every unit.
    """

    def __init__(
        self, n_rows: int, n_units: int, factors: np.ndarray, is_cosine: bool, expects_missing: bool, stream: Stream
    ) -> None:
        self._stream = stream
        self._factors = factors
        self._space = DeviceSpace(to_device(factors, stream), bool(is_cosine))
        self._centre = cuda.device_array(len(factors))
        # Under the cosine metric, a unit's length depends on which cells are missing.
        self._marks_missing = bool(expects_missing and not is_cosine)
        n_steps = -(-len(factors) * (1 + self._marks_missing) // STEP)
        n_words = n_steps * STEP

        n_padded = round_up(n_units, TILE_UNITS)
        fragments = cuda.device_array(n_padded * n_words, np.uint32)
        clear(fragments, stream)
        terms = cuda.device_array((n_padded, 2), np.float32)
        self._units = EncodedUnits(fragments, terms, n_steps, rounding_error(n_steps))
        picks = np.linspace(0, n_units - 1, min(n_units, _FRAME_UNITS)).astype(np.int64)
        self._picks = to_device(picks, stream)
        self._picked = cuda.device_array((len(picks), len(factors)))

        row_bytes = 4 * (n_words + n_padded // MARK_BITS + 3)
        n_batches = -(-n_rows * row_bytes // SCRATCH_BYTES)
        self._batch_rows = size = round_up(-(-n_rows // n_batches), PANEL)
        self._rows = EncodedRows(cuda.device_array(size * n_words, np.uint32), cuda.device_array(size, np.float32))
        self._open_rows = OpenRows(
            count=cuda.device_array(1, np.int32),
            rows=cuda.device_array(size, np.int32),
            limits=cuda.device_array(size, np.float32),
            marks=cuda.device_array((size, n_padded // MARK_BITS), np.uint32),
        )

    def set_codebook(self, codebook: DeviceArray) -> None:
        """Prepare for a float64 codebook on the GPU. Call it again whenever that changes."""
        launch(gather_rows, self._picked.size, self._stream, codebook, self._picks, self._picked)
        picked = to_host(self._picked, self._stream) * self._factors
        if self._space.is_cosine:
            lengths = np.linalg.norm(picked, axis=1, keepdims=True)
            picked /= np.where(lengths > 0, lengths, 1)
        centre, gain = _centre_and_gain(picked)
        self._centre.copy_to_device(centre, self._stream)
        self._codebook = codebook
        units = self._units
        self._frame = Frame(self._centre, gain, self._marks_missing, units.n_steps)
        arguments = (codebook, self._space, self._frame, units.error, units.fragments, units.terms)
        launch(encode_units, units.terms.shape[0] * quads.SIZE, self._stream, *arguments)

    def __call__(self, X: DeviceArray, out: Matches, needs_distances: bool = True) -> Matches:
        """Queue the search, and return the rows of `out` that it will fill."""
        n_rows = X.shape[0]
        for start in range(0, n_rows, self._batch_rows):
            batch = slice(start, min(start + self._batch_rows, n_rows))
            self._search(X[batch], Matches(out.winners[batch], out.distances[batch]), needs_distances)
        return Matches(out.winners[:n_rows], out.distances[:n_rows])

    def _search(self, X: DeviceArray, out: Matches, needs_distances: bool) -> None:
        stream = self._stream
        n_rows, n_best = out.winners.shape
        may_settle = n_best == 1 and not needs_distances
        n_row_threads = n_rows * quads.SIZE
        n_tile_threads = -(-n_rows // TILE_ROWS) * WARP
        n_mark_threads = n_tile_threads * (self._units.terms.shape[0] // TILE_UNITS)
        encoded = (self._rows, self._units)

        clear(self._open_rows.count, stream)
        launch(encode_rows, n_row_threads, stream, X, self._space, self._frame, *self._rows)
        launch(screen_rows, n_tile_threads, stream, *encoded, may_settle, out.winners, self._open_rows)
        launch(mark_candidates, min(n_mark_threads, _MAX_OPEN_THREADS), stream, *encoded, self._open_rows)
        exact = (X, self._codebook, self._space)
        launch(measure_candidates, min(n_row_threads, _MAX_OPEN_THREADS), stream, *exact, self._open_rows, *out)


def has_missing_cells(X: DeviceArray, factors: np.ndarray, stream: Stream) -> bool:
    """Raises if a value is too large to have a distance."""
    flags = to_device(np.zeros(2, np.int32), stream)
    launch(inspect_rows, X.shape[0] * quads.SIZE, stream, X, DeviceSpace(to_device(factors, stream), False), flags)
    found = to_host(flags, stream)
    if found[IS_TOO_LARGE]:
        raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g}.")
    return bool(found[HAS_MISSING])
