"""The map's search and batch rule on an NVIDIA card."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import cuda
from scipy import sparse

from ..data.blocks import working_dtype
from ..data.parts import LocalParts
from ..data.tables import Table
from ..kernels.arrays import LARGEST_VALUE
from ..kernels.cuda.batch import CardBatchRule
from ..kernels.cuda.rows import CardRows, Feed
from ..kernels.cuda.search import TOO_LARGE, CardSearch, Room
from ..kernels.som import COSINE, MANHATTAN
from .space import Matcher, Space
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


def _feed(X: Any, stream: Any, keeps: bool, n_threads: int) -> Feed:
    if sparse.issparse(X):
        raise ValueError("device='cuda' takes no sparse matrix. Make it dense, or use device='cpu'.")
    return Feed(X, working_dtype(X), stream, keeps, n_threads)


class CardMatcher(Matcher):
    def __init__(self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Any = None) -> None:
        if space.metric == MANHATTAN:
            raise ValueError("device='cuda' has no Manhattan metric. Use another, or device='cpu'.")
        self.space, self.n_threads, self.stream = space, n_threads, earlier.stream if earlier else cuda.stream()
        units = space.place_units(codebook, n_threads)
        self.search = CardSearch(units, 1 / space.scales, space.metric == COSINE, self.stream, n_threads)

    def measure_blocks(self, X: Any, n_best: int = 1) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        room = Room((feed := _feed(X, self.stream, False, self.n_threads)).block_rows, n_best)
        for rows, block in feed:
            winners, distances = (found.copy_to_host(stream=self.stream) for found in self.search(block, room))
            self.stream.synchronize()
            if winners[:, 0].min() == TOO_LARGE:
                raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g}.")
            yield rows, winners, distances

    def measure(self, block: Any, n_best: int = 1) -> tuple[np.ndarray, np.ndarray]:
        _, winners, distances = zip(*self.measure_blocks(block, n_best), strict=True)
        return np.concatenate(winners), np.concatenate(distances)

    def all_winners(self, X: Any) -> np.ndarray:
        return np.concatenate([winners[:, 0] for _, winners, _ in self.measure_blocks(X)])


class CardTraining(BatchTraining):
    """The rows stay on the card from epoch to epoch if they fit."""

    def __init__(self, training: Training, codebook: np.ndarray, sigmas: np.ndarray, curve: Curve) -> None:
        super().__init__(training, codebook, sigmas, curve)
        parts, statistics, grid, space, settings = training
        assert isinstance(parts, LocalParts)
        self._matcher = matcher = CardMatcher(codebook, space, 0, settings.n_threads)
        self._stream, (table, _, weights, _) = matcher.stream, parts.whole
        self._feed = _feed(table.matrix, self._stream, True, settings.n_threads)
        self._room = Room(self._feed.block_rows, 1)
        self._weights = None if weights is None else cuda.to_device(np.array(weights), self._stream)
        self._card_rule = CardBatchRule(
            grid, settings.kind, statistics.bounds, statistics.has_gaps, self._feed.block_rows, self._stream
        )

    def _apply_rule(self, matcher: Any, sigma: float) -> None:
        for rows, block in self._feed:
            winners, _ = matcher.search(block, self._room)
            self._card_rule.add(block, winners, None if self._weights is None else self._weights[rows])
        self._card_rule.update(self._codebook, sigma)
