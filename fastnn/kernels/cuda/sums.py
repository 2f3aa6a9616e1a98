"""The sums by winner.

Atomic additions of floats would give other bits in every run. So each *slab* of rows is threaded into a list for each
unit, and one thread for each unit and column walks the lists of several slabs, with its sum in a register.
"""

from typing import Any

import numpy as np
from numba import cuda, float64, uint32

from ..som.sums import UnitSums
from .launch import launch

WALKERS, LEAST_SLAB_ROWS = 2**22, 256
_MOST_TABLES = 1024


@cuda.jit
def link_rows(winners: Any, n_rows: int, slab_rows: int, heads: Any, links: Any) -> None:
    for slab in range(cuda.grid(1), (n_rows + slab_rows - 1) // slab_rows, cuda.gridsize(1)):
        for unit in range(heads.shape[0]):
            heads[unit, slab] = -1
        for row in range(slab * slab_rows, min((slab + 1) * slab_rows, n_rows)):
            unit = winners[row, 0]
            if unit >= 0:
                links[row], heads[unit, slab] = heads[unit, slab], row


@cuda.jit
def add_rows(
    X: Any, weights: Any, is_weighted: bool, n_slabs: int, heads: Any, links: Any, is_first: bool, tables: Any
) -> None:
    """A row of a table has a unit's sums, and then the counts of the first columns."""
    (n_tables, n_units, width), n_columns = tables.shape, X.shape[1]
    for item in range(cuda.grid(1), n_tables * n_units * n_columns, cuda.gridsize(1)):
        table = item // n_columns % n_tables
        unit = item // n_columns // n_tables
        column = uint32(item % n_columns)
        total, count, slab, row = 0.0, 0.0, table, -1
        while row >= 0 or slab < n_slabs:
            if row < 0:
                row, slab = heads[unit, slab], slab + n_tables
            if row >= 0:
                x, weight = float64(X[uint32(row), column]), weights[uint32(row)] if is_weighted else 1.0
                row = links[uint32(row)]
                if x == x:
                    total, count = total + weight * x, count + weight
        tables[table, unit, column] = total if is_first else tables[table, unit, column] + total
        place = n_columns + column
        if place < width:
            tables[table, unit, place] = count if is_first else tables[table, unit, place] + count


@cuda.jit
def add_tables(tables: Any, n_columns: int, counts_start: int, total: Any) -> None:
    n_tables, n_units, width = tables.shape
    for item in range(cuda.grid(1), n_units * width, cuda.gridsize(1)):
        unit, place, value = item // width, item % width, 0.0
        for table in range(n_tables):
            value += tables[table, unit, place]
        total[unit, place if place < n_columns else place - n_columns + counts_start] = value


class CardSums:
    """Adds up blocks of at most `n_rows` rows on the card, for empty `sums` on the host."""

    def __init__(self, sums: UnitSums, n_rows: int, stream: Any) -> None:
        (n_units, width), n_columns = sums.table.shape, sums.n_columns
        self._sums, self._stream, self._is_empty = sums, stream, True
        self._slab_rows = max(LEAST_SLAB_ROWS, n_units // 4)
        n_slabs = -(-n_rows // self._slab_rows)
        n_tables = max(1, min(n_slabs, _MOST_TABLES, WALKERS // (n_units * n_columns)))
        self._tables = cuda.device_array((n_tables, n_units, n_columns + min(n_columns, width - sums.counts_start)))
        self._lists = cuda.device_array((n_units, n_slabs), np.int32), cuda.device_array(n_rows, np.int32)
        self._total, self._no_weights = cuda.to_device(sums.table, stream), cuda.device_array(1)

    def add(self, X: Any, winners: Any, weights: Any = None) -> None:
        (n_rows, n_columns), (n_tables, n_units, _) = X.shape, self._tables.shape
        n_slabs = -(-n_rows // self._slab_rows)
        shares = (self._no_weights, False) if weights is None else (weights, True)
        launch(link_rows, n_slabs, self._stream, winners, n_rows, self._slab_rows, *self._lists, threads=8)
        arguments = (X, *shares, n_slabs, *self._lists, self._is_empty, self._tables)
        launch(add_rows, n_tables * n_units * n_columns, self._stream, *arguments)
        self._is_empty = False

    def deliver(self) -> None:
        """Write what was added into the host's sums, and start afresh."""
        sums, tables = self._sums, self._tables
        layout = (sums.n_columns, sums.counts_start, self._total)
        launch(add_tables, tables.shape[1] * tables.shape[2], self._stream, tables, *layout)
        self._total.copy_to_host(sums.table, self._stream)
        self._stream.synchronize()
        self._is_empty = True
