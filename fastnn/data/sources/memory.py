"""A table in memory."""

from collections.abc import Iterator

from sklearn.base import BaseEstimator

from ..arguments import check_sample_weight
from ..tables import Table, read_table
from ..targets import check_row_weights, read_targets
from ..types import TableLike, VectorLike, is_sparse
from .base import LocalSource, Part, RowWeights


class MemorySource(LocalSource):
    def __init__(self, whole: Part) -> None:
        super().__init__(whole)
        self.is_sparse = is_sparse(whole.table.matrix)

    @property
    def cells_per_row(self) -> float:
        X = self.whole.table.matrix
        return X.nnz / X.shape[0] + 1 if is_sparse(X) else self.shape[1]

    def sample(self, max_rows: int) -> "MemorySource":
        return self if self.shape[0] <= max_rows else MemorySource(self._sampled(max_rows))

    def reweighted(self, row_weights: RowWeights) -> "MemorySource":
        weights = row_weights(self.whole.targets, self.whole.weights)
        if weights is self.whole.weights:
            return self
        check_row_weights(weights)
        return MemorySource(self.whole._replace(weights=weights))

    def windows(self, seed: int) -> Iterator[Part]:
        yield self.whole


def table_source(table: Table) -> MemorySource:
    return MemorySource(Part(table))


def read_labelled(model: BaseEstimator, X: TableLike, y: VectorLike, sample_weight: VectorLike) -> Part:
    """Check the arguments of a supervised fit that needs all its rows at once."""
    table = read_table(X)
    n_rows = table.shape[0]
    return Part(table, read_targets(model, y, n_rows), check_sample_weight(sample_weight, n_rows))
