"""A table on disk: a memory map, a Zarr or HDF5 array, or the file that `Chunks` were written to."""

from collections.abc import Callable, Iterator

from ..blocks import block_rows, rows_of
from ..out_of_core import windows
from .base import LocalSource, Part, Result
from .memory import MemorySource


class DiskSource(LocalSource):
    """It is one part, whose matrix must be read block by block."""

    def sample(self, max_rows: int) -> MemorySource:
        return MemorySource(self._sampled(max_rows))

    def windows(self, seed: int) -> Iterator[Part]:
        for rows in windows(self.whole.table.numbers(), seed):
            yield self.whole.with_rows(rows)


class BlockedDiskSource(DiskSource):
    """It comes as many parts that each fit in memory, which columns of text need."""

    def _spans(self) -> Iterator[slice]:
        step = block_rows(self.shape[1], 4)
        for start in range(0, self.shape[0], step):
            yield slice(start, start + step)

    def map(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        results = []
        offset = 0
        for span in self._spans():
            part = self.whole.with_rows(span)._replace(offset=offset)
            results.append(function(part, *arguments))
            offset += part.n_weighted
        return results

    def map_targets(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        y = self.whole.targets
        return [function(y[span], rows_of(self.whole.weights, span), *arguments) for span in self._spans()]
