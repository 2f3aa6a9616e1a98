"""The nearest units, in three kernels.

`project` turns a row into 16 float32 *features*: its coordinates along the codebook's leading directions, and the
length of what is left. The distance between features is a lower bound on the true one. `screen` finds the least such
bound, with no rows-by-units matrix. `confirm` measures that unit in float64, and then every unit that the bounds cannot
rule out.
"""

import math

import numpy as np
from numba import cuda, float32, float64, int64

from ..arrays import LARGEST_VALUE
from ..matmul import matmul
from ..som.distance import NO_UNIT
from ..som.subspace import leading_directions
from .launch import DeviceArray, Stream, launch

N_FEATURES = 16
ROWS_PER_THREAD = 4
_BATCH = 8
TOO_LARGE = -2
# Squared lengths are shrunk by more than float32's rounding of the features and of 17 products could add.
_SHRINK = 1 - 4e-6
_UNDERFLOW = 1e-30
_LARGEST_FEATURE = 1e15
_N_ITERATIONS = 3


@cuda.jit
def project(
    X: DeviceArray,
    factors: DeviceArray,
    is_cosine: bool,
    centre: DeviceArray,
    gain: float,
    basis: DeviceArray,
    features: DeviceArray,
    lengths: DeviceArray,
) -> None:
    """`lengths` gets the features' shrunk squared length; or minus infinity, which rules nothing out."""
    sums = cuda.local.array(N_FEATURES, float64)
    for row in range(cuda.grid(1), X.shape[0], cuda.gridsize(1)):
        scale = 1.0
        if is_cosine:
            scale = 0.0
            for column in range(X.shape[1]):
                value = float64(X[row, column]) * factors[column]
                scale += value * value
            scale = 1 / math.sqrt(scale) if 1e-280 < scale < 1e300 else math.nan
        rest = 0.0
        for k in range(N_FEATURES):
            sums[k] = 0.0
        for column in range(X.shape[1]):
            value = (float64(X[row, column]) * factors[column] * scale - centre[column]) * gain
            rest += value * value
            for k in range(N_FEATURES):
                sums[k] += value * basis[column * N_FEATURES + k]
        is_sound = rest < _LARGEST_FEATURE**2
        length = rest
        for k in range(N_FEATURES):
            rest -= sums[k] * sums[k]
        if X.shape[1] > N_FEATURES:
            sums[N_FEATURES - 1] = math.sqrt(max(rest, 0.0))
        for k in range(N_FEATURES):
            features[k, row] = sums[k] if is_sound else 0.0
        lengths[row] = length * _SHRINK - _UNDERFLOW if is_sound else -math.inf


@cuda.jit
def screen(
    features: DeviceArray,
    n_rows: int,
    units: DeviceArray,
    biases: DeviceArray,
    guesses: DeviceArray,
    runners_up: DeviceArray,
) -> None:
    """The unit with the least bound, and the second least bound without the row's own length.

    A thread holds several rows in registers, and all threads of a warp read the same unit.
    """
    own = cuda.local.array((ROWS_PER_THREAD, N_FEATURES), float32)
    sums = cuda.local.array(ROWS_PER_THREAD, float32)
    least = cuda.local.array(ROWS_PER_THREAD, float32)
    second = cuda.local.array(ROWS_PER_THREAD, float32)
    best = cuda.local.array(ROWS_PER_THREAD, int64)
    step = (n_rows + ROWS_PER_THREAD - 1) // ROWS_PER_THREAD
    for first in range(cuda.grid(1), step, cuda.gridsize(1)):
        for r in range(ROWS_PER_THREAD):
            least[r] = math.inf
            second[r] = math.inf
            best[r] = 0
            for k in range(N_FEATURES):
                own[r, k] = features[k, min(first + r * step, n_rows - 1)]
        for unit in range(biases.shape[0]):
            for r in range(ROWS_PER_THREAD):
                sums[r] = biases[unit]
            for k in range(N_FEATURES):
                factor = units[unit * N_FEATURES + k]
                for r in range(ROWS_PER_THREAD):
                    sums[r] += own[r, k] * factor
            for r in range(ROWS_PER_THREAD):
                best[r] = unit if sums[r] < least[r] else best[r]
                second[r] = min(second[r], max(least[r], sums[r]))
                least[r] = min(least[r], sums[r])
        for r in range(ROWS_PER_THREAD):
            if first + r * step < n_rows:
                guesses[first + r * step] = best[r]
                runners_up[first + r * step] = second[r]


@cuda.jit(device=True)
def _squared_distance(
    X: DeviceArray, row: int, factors: DeviceArray, is_cosine: bool, codebook: DeviceArray, unit: int
) -> float:
    """Over the observed cells; under the cosine metric, between the directions there."""
    total = 0.0
    own = 0.0
    other = 0.0
    for column in range(X.shape[1]):
        x = float64(X[row, column]) * factors[column]
        w = codebook[unit, column]
        if x == x:
            if is_cosine:
                total = total + x * w
                own = own + x * x
                other = other + w * w
            else:
                total += (x - w) * (x - w)
    if is_cosine:
        return max(2 - 2 * total / (math.sqrt(own) * math.sqrt(max(other, 1e-300))), 0.0)
    return total


@cuda.jit(device=True)
def _offer(winners: DeviceArray, distances: DeviceArray, row: int, unit: int, distance: float) -> None:
    """Put a unit in its place among a row's nearest. Ties go to the lowest number."""
    for rank in range(winners.shape[1]):
        held = winners[row, rank]
        if held == NO_UNIT or distance < distances[row, rank] or (distance == distances[row, rank] and unit < held):
            winners[row, rank] = unit
            unit = held
            distances[row, rank], distance = distance, distances[row, rank]
            if held == NO_UNIT:
                return


@cuda.jit
def confirm(
    X: DeviceArray,
    factors: DeviceArray,
    is_cosine: bool,
    codebook: DeviceArray,
    gain: float,
    units: DeviceArray,
    biases: DeviceArray,
    features: DeviceArray,
    lengths: DeviceArray,
    guesses: DeviceArray,
    runners_up: DeviceArray,
    winners: DeviceArray,
    distances: DeviceArray,
) -> None:
    """Write each row's nearest units in order, and its distances to them in the metric."""
    own = cuda.local.array(N_FEATURES, float32)
    waiting = cuda.local.array(_BATCH, int64)
    n_units = biases.shape[0]
    n_best = winners.shape[1]
    for row in range(cuda.grid(1), X.shape[0], cuda.gridsize(1)):
        n_observed = 0
        largest = 0.0
        length = 0.0
        for column in range(X.shape[1]):
            x = float64(X[row, column])
            if x == x:
                n_observed = n_observed + 1
                largest = max(largest, abs(x), abs(x * factors[column]))
                length += x * factors[column] * x * factors[column]
        for rank in range(n_best):
            winners[row, rank] = NO_UNIT
            distances[row, rank] = math.inf
        if largest > LARGEST_VALUE:
            winners[row, 0] = TOO_LARGE
        elif n_observed and (length > 0 or not is_cosine):
            # Units with nearby numbers are near on the map, and so give a good first limit.
            low = max(0, min(guesses[row] - n_best // 2, n_units - n_best))
            high = min(low + n_best, n_units)
            for unit in range(low, high):
                _offer(winners, distances, row, unit, _squared_distance(X, row, factors, is_cosine, codebook, unit))
            for k in range(N_FEATURES):
                own[k] = features[k, row]
            unit = 0
            while unit < n_units:
                # The small margin covers the rounding of a cosine.
                limit = (distances[row, n_best - 1] + 1e-14 * is_cosine) * gain * gain - lengths[row]
                if runners_up[row] > limit:
                    break
                # Collecting candidates first lets the threads of a warp measure at the same time.
                count = 0
                while unit < n_units and count < _BATCH:
                    bound = biases[unit]
                    for k in range(N_FEATURES):
                        bound += own[k] * units[unit * N_FEATURES + k]
                    if not bound > limit and not low <= unit < high:
                        waiting[count] = unit
                        count = count + 1
                    unit += 1
                for index in range(count):
                    distance = _squared_distance(X, row, factors, is_cosine, codebook, waiting[index])
                    _offer(winners, distances, row, waiting[index], distance)
        for rank in range(n_best):
            if winners[row, rank] < 0:
                distances[row, rank] = math.nan
            elif is_cosine:
                distances[row, rank] /= 2
            else:
                distances[row, rank] = math.sqrt(distances[row, rank] * X.shape[1] / n_observed)


class CardSearch:
    """Finds the true nearest units for blocks of rows that lie on the GPU.

    Rows are multiplied by `factors`, and normalised if `is_cosine`; the codebook has been already. It may have more
    columns than the rows, which are zero there.
    """

    def __init__(self, codebook: np.ndarray, factors: np.ndarray, is_cosine: bool, stream: Stream, n_threads: int = 1):
        self._stream = stream
        self._is_cosine = bool(is_cosine)
        n_columns = len(factors)
        centre = np.append(codebook[:, :n_columns].mean(axis=0), np.zeros(codebook.shape[1] - n_columns))
        reach = float(abs(codebook - centre).max())
        self._gain = 1 / reach if reach > 1e-140 else 1.0
        points = (codebook - centre) * self._gain
        basis = np.eye(N_FEATURES, n_columns)
        if n_columns > N_FEATURES:
            start = np.random.default_rng(0).normal(size=(N_FEATURES - 1, n_columns))
            basis = np.vstack(
                [leading_directions(points[:, :n_columns], start, _N_ITERATIONS, n_threads), basis[0] * 0]
            )
        features = matmul(points[:, :n_columns], basis.T, n_threads)
        lengths = np.einsum("ij,ij->i", points, points)
        if n_columns > N_FEATURES:
            features[:, -1] = np.sqrt(np.maximum(lengths - np.einsum("ij,ij->i", features, features), 0))
        arrays = (
            codebook,
            factors,
            centre,
            basis.T.ravel(),
            (-2 * features).astype(np.float32).ravel(),
            (lengths * _SHRINK).astype(np.float32),
        )
        self._codebook, self._factors, self._centre, self._basis, self._units, self._biases = (
            cuda.to_device(np.array(array, order="C"), stream) for array in arrays
        )

    def __call__(self, X: DeviceArray, room: "Room") -> tuple[DeviceArray, DeviceArray]:
        """The winners and distances, which stay on the GPU, in `room`. The work is only queued."""
        n_rows = X.shape[0]
        stream = self._stream
        rows = (X, self._factors, self._is_cosine)
        units = (self._units, self._biases)
        bounds = (room.guesses, room.runners_up)
        launch(project, n_rows, stream, *rows, self._centre, self._gain, self._basis, room.features, room.lengths)
        launch(screen, -(-n_rows // ROWS_PER_THREAD), stream, room.features, n_rows, *units, *bounds)
        found = room.winners[:n_rows], room.distances[:n_rows]
        launch(
            confirm,
            n_rows,
            stream,
            *rows,
            self._codebook,
            self._gain,
            *units,
            room.features,
            room.lengths,
            *bounds,
            *found,
        )
        return found


class Room:
    """The buffers for searching up to `n_rows` rows at a time."""

    def __init__(self, n_rows: int, n_best: int) -> None:
        self.features = cuda.device_array((N_FEATURES, n_rows), np.float32)
        self.lengths = cuda.device_array(n_rows)
        self.guesses = cuda.device_array(n_rows, np.int64)
        self.runners_up = cuda.device_array(n_rows, np.float32)
        self.winners, self.distances = (cuda.device_array((n_rows, n_best), dtype) for dtype in (np.int64, np.float64))
