"""The second half of the batch rule: w_i = sum_k h_ik S_k / sum_k h_ik n_k. The codebook stays on the GPU."""

import math

import numpy as np
from numba import cuda

from ..som.grid import Grid, Lines
from ..som.neighbourhood import BUBBLE, GAUSSIAN, MIN_EXPONENT
from .launch import DeviceArray, Stream, inlined, kernel, launch, to_device
from .sums import DeviceSums


@inlined
def _squared_gap(difference: float, period: float) -> float:
    return min(abs(difference), period - abs(difference)) ** 2


@inlined
def _squared_gap_across(lines: Lines, line: int, other_line: int) -> float:
    squared = 0.0
    for axis in range(lines.positions.shape[0]):
        squared += _squared_gap(lines.positions[axis, line] - lines.positions[axis, other_line], lines.periods[axis])
    return squared


@inlined
def _squared_gap_along(lines: Lines, line: int, index: int, other_line: int, other_index: int) -> float:
    shift = lines.odd_shift * (line % 2 - other_line % 2)
    return _squared_gap(index - other_index + shift, lines.periods[lines.positions.shape[0]])


@inlined
def _gaussian(squared_gap: float, decay: float) -> float:
    exponent = squared_gap * decay
    return math.exp(exponent) if exponent >= MIN_EXPONENT else 0.0


@kernel
def smooth_along_lines(table: DeviceArray, lines: Lines, decay: float, out: DeviceArray) -> None:
    """The first factor of a Gaussian. `out` has a table as seen from even lines, and on hexagons one from odd lines."""
    n_parities, n_units, width = out.shape
    for task in range(cuda.grid(1), n_parities * n_units * width, cuda.gridsize(1)):
        parity = task // width // n_units
        unit = task // width % n_units
        column = task % width
        line = unit // lines.length
        index = unit % lines.length
        total = 0.0
        for other_index in range(lines.length):
            strength = _gaussian(_squared_gap_along(lines, parity, index, line, other_index), decay)
            total += strength * table[line * lines.length + other_index, column]
        out[parity, unit, column] = total


@kernel
def smooth_across_lines(tables: DeviceArray, lines: Lines, decay: float, out: DeviceArray) -> None:
    """The second factor of a Gaussian."""
    n_parities, n_units, width = tables.shape
    for task in range(cuda.grid(1), n_units * width, cuda.gridsize(1)):
        unit = task // width
        column = task % width
        line = unit // lines.length
        index = unit % lines.length
        parity = line % n_parities
        total = 0.0
        for other_line in range(lines.n_lines):
            strength = _gaussian(_squared_gap_across(lines, line, other_line), decay)
            total += strength * tables[parity, other_line * lines.length + index, column]
        out[unit, column] = total


@kernel
def smooth_within_reach(table: DeviceArray, lines: Lines, decay: float, squared_reach: float, out: DeviceArray) -> None:
    """A neighbourhood that is cut off, and so is no product of factors."""
    n_units, width = table.shape
    for task in range(cuda.grid(1), n_units * width, cuda.gridsize(1)):
        unit = task // width
        column = task % width
        line = unit // lines.length
        index = unit % lines.length
        total = 0.0
        for other_line in range(lines.n_lines):
            across = _squared_gap_across(lines, line, other_line)
            if across > squared_reach:
                continue
            for other_index in range(lines.length):
                squared_gap = across + _squared_gap_along(lines, line, index, other_line, other_index)
                if squared_gap <= squared_reach:
                    total += _gaussian(squared_gap, decay) * table[other_line * lines.length + other_index, column]
        out[unit, column] = total


@kernel
def move_to_means(table: DeviceArray, bounds: DeviceArray, codebook: DeviceArray) -> None:
    n_units, n_columns = codebook.shape
    for task in range(cuda.grid(1), n_units * n_columns, cuda.gridsize(1)):
        unit = task // n_columns
        column = task % n_columns
        count = table[unit, min(n_columns + column, table.shape[1] - 1)]
        if count > 0:
            codebook[unit, column] = min(max(table[unit, column] / count, bounds[0, column]), bounds[1, column])


class CardBatchRule:
    """As `BatchRule`, for blocks of up to `n_rows` rows. Add an epoch's rows to `sums`, then call `update`."""

    def __init__(
        self, grid: Grid, kind: int, bounds: np.ndarray, has_missing: bool, n_rows: int, stream: Stream
    ) -> None:
        self._kind = kind
        self._stream = stream
        self._bounds = to_device(bounds, stream)
        lines = grid.lines
        self._lines = lines._replace(
            positions=to_device(lines.positions, stream), periods=to_device(lines.periods, stream)
        )
        self.sums = DeviceSums(n_rows, grid.n_units, bounds.shape[1], has_missing, stream)
        self._along = cuda.device_array((2 if grid.hexagonal else 1, *self.sums.table.shape))
        self._smoothed = cuda.device_array(self.sums.table.shape)

    def update(self, codebook: DeviceArray, sigma: float) -> None:
        """Queue the move of a float64 codebook on the GPU, and clear the sums."""
        stream = self._stream
        table = self.sums.table
        decay = 0.0 if self._kind == BUBBLE else -0.5 / max(sigma * sigma, 1e-200)
        if self._kind == GAUSSIAN:
            launch(smooth_along_lines, self._along.size, stream, table, self._lines, decay, self._along)
            launch(smooth_across_lines, table.size, stream, self._along, self._lines, decay, self._smoothed)
        else:
            squared_reach = sigma * sigma * (1 + 1e-9)  # A unit at exactly sigma is in reach, however that is rounded.
            launch(smooth_within_reach, table.size, stream, table, self._lines, decay, squared_reach, self._smoothed)
        launch(move_to_means, codebook.size, stream, self._smoothed, self._bounds, codebook)
        self.sums.clear()
