"""The second step of the search: each group's smallest key, from a matrix product that stays in registers."""

from typing import Any

import numpy as np
from numba import cuda, float32, uint32

from ..arrays import round_up
from ..som.screen import GROUP, NEVER, Screen
from . import teams

# A block of threads takes a tile of rows and groups, and each thread some of its rows and one group.
TILE_ROWS, TILE_GROUPS, ROWS_PER_THREAD = 128, 8, 8
TILE_THREADS, TILE_UNITS = TILE_ROWS // ROWS_PER_THREAD * TILE_GROUPS, TILE_GROUPS * GROUP
_TILE_DEPTH = 24
# The padding spreads threads over the banks of shared memory.
_ROW_PITCH, _GROUP_PITCH = TILE_ROWS + 4, GROUP + 4
_UNIT_PITCH = TILE_GROUPS * _GROUP_PITCH
_ROW_CELLS, _UNIT_CELLS = _TILE_DEPTH * _ROW_PITCH, (1 + _TILE_DEPTH) * _UNIT_PITCH


def tiled(screen: Screen) -> np.ndarray:
    """A flat table with a line of `TILE_UNITS` numbers for each tile's biases, and then one for each feature."""
    table = np.zeros((round_up(n_groups := len(screen.bias), TILE_GROUPS), 1 + screen.depth, GROUP), np.float32)
    table[:n_groups, 0] = screen.bias
    table[n_groups:, 0] = NEVER
    table[:n_groups, 1:] = screen.factors[:, : screen.depth]
    return table.reshape(-1, TILE_GROUPS, 1 + screen.depth, GROUP).swapaxes(1, 2).ravel()


@cuda.jit(device=True)
def _load_rows(features: Any, first_row: int, first: int, count: int, tile: Any) -> None:
    n_teams, last_row = TILE_THREADS // teams.SIZE, features.shape[0] - 1
    for k in range(teams.member(), count, teams.SIZE):
        for step in range(TILE_ROWS // n_teams):
            row = step * n_teams + cuda.threadIdx.x // teams.SIZE
            tile[uint32(k * _ROW_PITCH + row)] = features[uint32(min(first_row + row, last_row)), uint32(first + k)]


@cuda.jit(device=True)
def _load_units(table: Any, first_line: int, count: int, tile: Any) -> None:
    for unit in range(cuda.threadIdx.x, TILE_UNITS, TILE_THREADS):
        source = uint32(first_line * TILE_UNITS + unit)
        target = uint32(unit // GROUP * _GROUP_PITCH + unit % GROUP)
        for line in range(uint32(count)):
            tile[target + line * uint32(_UNIT_PITCH)] = table[source + line * uint32(TILE_UNITS)]


@cuda.jit(max_registers=168)  # Which lets three blocks share a multiprocessor.
def group_minima(features: Any, table: Any, minima: Any) -> None:
    """`minima` has room for whole tiles."""
    rows = cuda.shared.array(_ROW_CELLS, float32, alignment=16)
    units = cuda.shared.array(_UNIT_CELLS, float32, alignment=16)
    keys = cuda.local.array((ROWS_PER_THREAD, GROUP), float32)
    (n_rows, depth), thread = features.shape, cuda.threadIdx.x
    # Pairs of threads share a group, which halves the cost of reading it.
    own_group = thread // 2 % TILE_GROUPS
    own_row = (thread % 2 + thread // 2 // TILE_GROUPS * 2) * ROWS_PER_THREAD
    row_at, unit_at = uint32(own_row), uint32(own_group * _GROUP_PITCH)
    for first_row in range(cuda.blockIdx.x * TILE_ROWS, n_rows, cuda.gridDim.x * TILE_ROWS):
        for tile in range(minima.shape[1] // TILE_GROUPS):
            for first in range(0, depth, _TILE_DEPTH):
                count = min(_TILE_DEPTH, depth - first)
                cuda.syncthreads()
                if tile == 0 or depth > _TILE_DEPTH:
                    _load_rows(features, first_row, first, count, rows)
                _load_units(table, tile * (1 + depth) + first, 1 + count, units)
                cuda.syncthreads()
                if first == 0:
                    for unit in range(GROUP):
                        for row in range(ROWS_PER_THREAD):
                            keys[row, unit] = (
                                units[unit_at + unit] + rows[row_at + row] * units[unit_at + (_UNIT_PITCH + unit)]
                            )
                for k in range(1 if first == 0 else 0, count):
                    some_rows = uint32(row_at + k * _ROW_PITCH)
                    some_units = uint32(unit_at + (k + 1) * _UNIT_PITCH)
                    for unit in range(GROUP):
                        for row in range(ROWS_PER_THREAD):
                            keys[row, unit] += rows[some_rows + row] * units[some_units + unit]
            for row in range(ROWS_PER_THREAD):
                least = keys[row, 0]
                for unit in range(1, GROUP):
                    least = min(least, keys[row, unit])
                minima[uint32(first_row + own_row + row), uint32(tile * TILE_GROUPS + own_group)] = least
