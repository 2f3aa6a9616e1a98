"""The first half of the batch rule: the sum and the count of the rows that each unit wins.

Atomic additions of floats would give other bits in every run. So the rows are cut into *slabs*, and each slab is
threaded into a linked list for each unit. One thread walks a list for one column, and the slabs are added in order.
"""

import math

import numpy as np
from numba import cuda, float64, int32, uint32

from .launch import WARP, DeviceArray, Stream, clear, kernel, launch

MIN_SLAB_ROWS = 256
_MAX_SLABS = 1024
# More slabs make shorter lists, and each has a table of sums. This many cells in all take 128 MB.
_MAX_TABLE_CELLS = 2**24
_END = -1
_ALL_LANES = 2**WARP - 1


@kernel
def link_rows(winners: DeviceArray, slab_rows: int, heads: DeviceArray, links: DeviceArray) -> None:
    """A head is a slab's last row for a unit, and a row's link the one before it. A warp takes a slab."""
    n_slabs, n_units = heads.shape
    lane = cuda.threadIdx.x % WARP
    for slab in range(cuda.grid(1) // WARP, n_slabs, cuda.gridsize(1) // WARP):
        for unit in range(lane, n_units, WARP):
            heads[slab, unit] = _END
        stop = min((slab + 1) * slab_rows, winners.shape[0])
        for first_row in range(slab * slab_rows, stop, WARP):
            row = first_row + lane
            unit = int32(winners[row, 0] if row < stop else -1)
            cuda.syncwarp(_ALL_LANES)
            peers = uint32(cuda.match_any_sync(_ALL_LANES, unit))
            earlier_peers = uint32(peers & ((1 << lane) - 1))
            if unit >= 0 and earlier_peers:
                links[row] = first_row + WARP - 1 - cuda.clz(earlier_peers)
            elif unit >= 0:
                links[row] = heads[slab, unit]
                heads[slab, unit] = first_row + WARP - 1 - cuda.clz(peers)


@kernel
def add_lists(
    X: DeviceArray, weights: DeviceArray, heads: DeviceArray, links: DeviceArray, tables: DeviceArray
) -> None:
    """Fill a row of `tables` for each list: the sums, and then the counts of as many columns as there is room for."""
    n_columns = X.shape[1]
    is_weighted = weights.shape[0] > 0
    for task in range(cuda.grid(1), heads.shape[0] * n_columns, cuda.gridsize(1)):
        chain = task // n_columns
        column = task - chain * n_columns
        total = 0.0
        count = 0.0
        row = heads[chain]
        while row != _END:
            x = float64(X[uint32(row), uint32(column)])
            weight = weights[uint32(row)] if is_weighted else 1.0
            row = links[uint32(row)]
            if not math.isnan(x):
                total += weight * x
                count += weight
        tables[chain, column] = total
        if n_columns + column < tables.shape[1]:
            tables[chain, n_columns + column] = count


@kernel
def add_tables(tables: DeviceArray, totals: DeviceArray) -> None:
    for cell in range(cuda.grid(1), totals.shape[0], cuda.gridsize(1)):
        total = totals[cell]
        for slab in range(tables.shape[0]):
            total += tables[slab, cell]
        totals[cell] = total


class DeviceSums:
    """As `UnitSums`, for blocks of up to `n_rows` rows. A row of `table` has a unit's sums and then its counts."""

    def __init__(self, n_rows: int, n_units: int, n_columns: int, by_column: bool, stream: Stream) -> None:
        self._stream = stream
        width = n_columns + (n_columns if by_column else 1)
        n_slabs = max(1, min(n_rows // MIN_SLAB_ROWS, _MAX_TABLE_CELLS // (n_units * width), _MAX_SLABS))
        self._heads = cuda.device_array((n_slabs, n_units), np.int32)
        self._all_heads = self._heads.reshape(n_slabs * n_units)
        self._links = cuda.device_array(n_rows, np.int32)
        self._tables_by_slab = cuda.device_array((n_slabs, n_units * width))
        self._tables_by_list = self._tables_by_slab.reshape(n_slabs * n_units, width)
        self._cells = cuda.device_array(n_units * width)
        self.table = self._cells.reshape(n_units, width)
        self.clear()

    def clear(self) -> None:
        clear(self._cells, self._stream)

    def add(self, X: DeviceArray, winners: DeviceArray, weights: DeviceArray) -> None:
        """Add rows to their winners; those without one are left out. Empty `weights` count each row once."""
        n_rows, n_columns = X.shape
        n_slabs = self._heads.shape[0]
        slab_rows = -(-n_rows // n_slabs)
        launch(link_rows, n_slabs * WARP, self._stream, winners, slab_rows, self._heads, self._links)
        lists = (self._all_heads, self._links)
        launch(add_lists, self._heads.size * n_columns, self._stream, X, weights, *lists, self._tables_by_list)
        launch(add_tables, self._cells.size, self._stream, self._tables_by_slab, self._cells)
