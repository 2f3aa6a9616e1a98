"""The map's search and batch rule on an NVIDIA card."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from scipy import sparse

from ..data.blocks import part, working_dtype
from ..data.parts import LocalParts
from ..data.tables import Table
from ..kernels.arrays import LARGEST_VALUE
from ..kernels.cuda.confirm import TOO_LARGE
from ..kernels.cuda.feed import Block, Feed
from ..kernels.cuda.rows import CardRows
from ..kernels.cuda.search import CardSearch, Room, room_bytes
from ..kernels.cuda.sums import CardSums
from ..kernels.som import COSINE, MANHATTAN
from .space import Matcher, Space
from .start import MOST_CURVE_ROWS
from .training import BatchTraining, Curve, Training


def card_table(X: Any) -> Table:
    """A CuPy or PyTorch array, where it is."""
    array = cuda.as_cuda_array(X)
    cuda.synchronize()  # PyTorch does not say which stream is writing to it.
    dtype = np.dtype(array.dtype)
    if array.ndim != 2 or 0 in array.shape or dtype.kind not in "biuf" or dtype == np.float16:
        raise ValueError(
            f"X on the card must be a matrix of integers, float32 or float64; got {dtype} of {array.shape}."
        )
    if not (array.is_c_contiguous() or array.is_f_contiguous()):  # numba-cuda cannot slice other views soundly.
        raise ValueError("X on the card must be contiguous. Use cupy.ascontiguousarray(X), or X.contiguous().")
    return Table(tuple(array.shape), matrix=CardRows(array), is_stored=True)


def on_host(values: Any) -> np.ndarray:
    cuda.synchronize()
    return cuda.as_cuda_array(values).copy_to_host()


class CardMatcher(Matcher):
    def __init__(self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Any = None) -> None:
        if space.metric == MANHATTAN:
            raise ValueError("device='cuda' has no Manhattan metric. Use another, or device='cpu'.")
        super().__init__(codebook, space, n_rows, n_threads, earlier)
        self._stream = earlier._stream if earlier else cuda.stream()
        self._searches: dict[bool, CardSearch] = {}

    def prepare(self, X: Any, n_best: int, keeps: bool = False) -> tuple[Feed, Room]:
        if sparse.issparse(X):
            raise ValueError("device='cuda' takes no sparse matrix. Make it dense, or use device='cpu'.")
        n_units, n_columns = self._search.codebook.shape
        feed = Feed(X, working_dtype(X), room_bytes(n_units, n_columns), self._stream, keeps, self.n_threads)
        return feed, Room(feed.block_rows, n_units, n_best, self._stream)

    def search(self, block: Block, room: Room, measure_all: bool) -> None:
        """Queue the search. The sample picks the screen, which affects only the speed."""
        is_cosine = self.space.metric == COSINE
        has_missing = not is_cosine and bool(np.isnan(block.sample).any())
        if has_missing not in self._searches:
            screen = self._search.screen(self._placed(block.sample)[0], has_missing)
            arguments = (self._search.codebook, screen, 1 / self.space.scales, is_cosine, self._stream)
            self._searches[has_missing] = CardSearch(*arguments)
        self._searches[has_missing](block.rows, room, measure_all)

    def _searched(self, X: Any, n_best: int, measure_all: bool) -> Iterator[tuple[slice, np.ndarray, Any]]:
        feed, room = self.prepare(X, n_best)
        for block in feed:
            self.search(block, room, measure_all)
            count = block.rows.shape[0]
            winners = room.winners[:count].copy_to_host(stream=self._stream)
            distances = room.distances[:count].copy_to_host(stream=self._stream) if measure_all else None
            self._stream.synchronize()
            if winners.min() == TOO_LARGE:
                raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g}.")
            yield block.span, winners, distances

    def measure_blocks(self, X: Any, n_best: int = 1) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        return self._searched(X, n_best, measure_all=True)

    def measure(self, block: Any, n_best: int = 1) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(block, np.ndarray) and len(block) <= MOST_CURVE_ROWS:  # The curve's sample is not worth the trip.
            return super().measure(block, n_best)
        _, winners, distances = zip(*self.measure_blocks(block, n_best), strict=True)
        return np.concatenate(winners), np.concatenate(distances)

    def all_winners(self, X: Any) -> np.ndarray:
        return np.concatenate([winners[:, 0] for _, winners, _ in self._searched(X, 1, measure_all=False)])


class CardTraining(BatchTraining):
    """The rows stay on the card from epoch to epoch if they fit."""

    def __init__(self, training: Training, codebook: np.ndarray, sigmas: np.ndarray, curve: Curve) -> None:
        super().__init__(training, codebook, sigmas, curve)
        assert isinstance(training.parts, LocalParts)
        table, _, weights, _ = training.parts.whole
        self._matcher = matcher = CardMatcher(codebook, training.space, 0, training.settings.n_threads)
        self._feed, self._room = matcher.prepare(table.matrix, 1, keeps=True)
        self._weights = None if weights is None else cuda.to_device(np.array(weights), self._room.stream)
        self._sums = CardSums(self._rule.sums, self._feed.block_rows, self._room.stream)

    def _add_rows(self, matcher: Any) -> None:
        for block in self._feed:
            matcher.search(block, self._room, measure_all=False)
            self._sums.add(block.rows, self._room.winners, part(self._weights, block.span))
        self._sums.deliver()
