"""The first half of the batch rule: the sum and the count of the rows that each unit wins."""

import numpy as np

from ..arrays import CsrRows, frozen, padded, padded_zeros
from ..atomics import claims
from ..jit import inlined, kernel
from ..simd import convert, lane_numbers, load, load_part, lowest_bit, mask_bits, prefetch, store, where, width, zeros
from ..threads import run_blocks

_WORD = 64


@inlined
def _own_rows(winners: np.ndarray, start: int, first: int, stop: int) -> np.uint64:
    """A bit for each of the next rows whose winner is from `first` up to `stop`."""
    like = zeros(winners, 1, 1)
    own = np.uint64(0)
    for lane in range(0, min(_WORD, len(winners) - start), width(like)):
        left = len(winners) - start - lane
        units = load_part(like, winners, start + lane, left)
        own |= mask_bits((units >= first) & (units < stop) & (lane_numbers(like) < left)) << np.uint64(lane)
    return own


@inlined
def _add_row(
    X: np.ndarray, row: int, later: int, weight: float, table: np.ndarray, unit: int, counts: int, by_column: bool
) -> None:
    like = zeros(table, 1, 1)
    n_columns = X.shape[1]
    start = unit * table.shape[1]
    for k in range(0, n_columns, width(like)):
        prefetch(X, later * n_columns + k)
        x = convert(load_part(like, X, row * n_columns + k, n_columns - k), like)
        if by_column:
            count = load(like, table, start + counts + k)
            store(where(x == x, count + weight, count), table, start + counts + k)
            x = where(x == x, x, 0)
        store(load(like, table, start + k) + x * weight, table, start + k)
    if not by_column:
        store(load(like, table, start + counts) + weight, table, start + counts)


@kernel
def _add_rows(
    queue: np.ndarray,
    X: np.ndarray,
    winners: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    counts: int,
    by_column: bool,
) -> None:
    for first, stop in claims(queue):
        coming = _own_rows(winners, 0, first, stop)
        for start in range(0, len(X), _WORD):
            own = coming
            coming = _own_rows(winners, start + _WORD, first, stop)
            ahead = coming
            while own:
                row = start + lowest_bit(own)
                later = start + _WORD + lowest_bit(ahead)
                own = own & (own - np.uint64(1))
                ahead = ahead & (ahead - np.uint64(1))
                weight = weights[row] if len(weights) else 1.0
                _add_row(X, row, later, weight, table, winners[row], counts, by_column)


@kernel
def _add_sparse_rows(
    queue: np.ndarray, X: CsrRows, winners: np.ndarray, weights: np.ndarray, table: np.ndarray, counts: int, _: bool
) -> None:
    like = zeros(table, 1, 1)
    for first, stop in claims(queue):
        for row in range(len(winners)):
            unit = winners[row]
            weight = weights[row] if len(weights) else 1.0
            if first <= unit < stop:
                for cell in range(X.indptr[row], X.indptr[row + 1]):
                    table[unit, X.indices[cell]] += weight * X.data[cell]
                at = unit * table.shape[1] + counts
                store(load(like, table, at) + weight, table, at)


class UnitSums:
    """Each unit's sums and then its counts, side by side in `table`, so that one pass smooths both.

    With `by_column`, which missing values need, each column has its own count. Otherwise one vector repeats the count.
    """

    def __init__(self, n_units: int, n_columns: int, by_column: bool = False) -> None:
        self.n_columns = n_columns
        self.by_column = by_column
        self.counts_start = padded(n_columns, np.float64)
        self.table = padded_zeros(n_units, self.counts_start + (n_columns if by_column else 1), np.float64)

    def __reduce__(self) -> tuple:
        # The padding suits this processor's vectors, and so must not travel to another.
        totals = self.sums_and_counts() if self.table.any() else None
        return type(self), (len(self.table), self.n_columns, self.by_column), totals

    def __setstate__(self, totals: tuple[np.ndarray, np.ndarray]) -> None:
        self.add_totals(*totals)

    def add_totals(self, sums: np.ndarray, counts: np.ndarray) -> None:
        """Add what `sums_and_counts` gave for other rows."""
        self.table[:, : self.n_columns] += sums
        self.table[:, self.counts_start :][:, : self.n_columns if self.by_column else None] += counts

    def absorb(self, other: "UnitSums") -> None:
        self.add_totals(*other.sums_and_counts())

    def sums_and_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Views of the table. The counts have one column, or one for each of the sums."""
        counts = self.table[:, self.counts_start :]
        return self.table[:, : self.n_columns], counts[:, : self.n_columns if self.by_column else 1]

    def add(
        self, X: np.ndarray | CsrRows, winners: np.ndarray, weights: np.ndarray | None = None, n_threads: int = 1
    ) -> None:
        """Add rows to their winners; those without one are left out.

        Threads share out the units, not the rows, so every sum is taken in row order and needs no second copy.
        """
        add_rows, n_cells = (_add_sparse_rows, 8 * len(X.data)) if isinstance(X, CsrRows) else (_add_rows, X.size)
        weights = frozen(np.empty(0) if weights is None else weights, np.float64)
        arguments = (X, frozen(winners, np.intp), weights, self.table, self.counts_start, self.by_column)
        n_units = len(self.table)
        work = 12 * n_cells + 200 * len(winners)
        run_blocks(add_rows, arguments, n_units, -(-n_units // n_threads), work / n_units, n_threads)
