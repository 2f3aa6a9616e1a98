"""The map on an NVIDIA GPU."""

from collections.abc import Iterator

import numpy as np
from numba import cuda

from ...data.blocks import working_dtype
from ...data.sources.base import LocalSource, Source
from ...data.statistics import statistics_from
from ...data.tables import Table
from ...data.types import Matrix, TableLike, VectorLike, is_sparse
from ...kernels.cuda.batch import CardBatchRule
from ...kernels.cuda.driver import gpu_of
from ...kernels.cuda.launch import DeviceArray, Stream, to_device, to_host
from ...kernels.cuda.moments import DeviceMoments
from ...kernels.cuda.rows import DeviceMatrix, Feed
from ...kernels.cuda.search import CardSearch, Matches, empty_matches, has_missing_cells
from ...kernels.som import COSINE, EUCLIDEAN, distance_for
from ..curve import TrainingCurve, mean_distance
from ..problem import Problem
from ..search import BestUnits, Search
from ..space import Space
from .base import BatchEpochs, Device, LoadedRows, is_on_gpu


class CudaDevice(Device):
    name = "cuda"

    def check_training(self, metric: int, is_online: bool) -> None:
        _check_metric(metric)
        if is_online:
            raise ValueError("device='cuda' lacks the online rule, which partial_fit uses too. Use device='cpu'.")

    def table(self, X: TableLike) -> TableLike:
        """A matrix that lies on the GPU stays there."""
        if not is_on_gpu(X):
            return X
        array = _device_array(X)
        dtype = np.dtype(array.dtype)
        if array.ndim != 2 or 0 in array.shape or dtype.kind not in "biuf" or dtype == np.float16:
            raise ValueError(
                f"X on the GPU must be a matrix of integers, float32 or float64; got {dtype} of {array.shape}."
            )
        if not (array.is_c_contiguous() or array.is_f_contiguous()):  # numba-cuda cannot slice other views soundly.
            raise ValueError("X on the GPU must be contiguous. Use cupy.ascontiguousarray(X), or X.contiguous().")
        return Table(tuple(array.shape), matrix=DeviceMatrix(array), is_out_of_core=True)

    def vector(self, values: VectorLike) -> VectorLike:
        return _device_array(values).copy_to_host() if is_on_gpu(values) else values

    def load(self, source: Source, n_threads: int) -> LoadedRows:
        return _CudaRows(source, n_threads)

    def search(
        self, codebook: np.ndarray, space: Space, n_rows: int, n_threads: int, earlier: Search | None = None
    ) -> Search:
        _check_metric(space.metric)
        return _CudaSearch(codebook, space, n_threads)

    def check_source(self, source: Source) -> None:
        if not isinstance(source, LocalSource):
            raise ValueError("device='cuda' uses one GPU, and not a Dask cluster. Use device='cpu' there.")


def _check_metric(metric: int) -> None:
    if metric not in (EUCLIDEAN, COSINE):
        name = distance_for(metric).name.title()
        raise ValueError(f"device='cuda' has no {name} metric. Use another, or device='cpu'.")


def _device_array(values: TableLike) -> DeviceArray:
    """A view of a CuPy or PyTorch array."""
    array = cuda.as_cuda_array(values)
    own_gpu = cuda.get_current_device().id
    gpu = gpu_of(array) if array.size else own_gpu
    if gpu != own_gpu:
        raise ValueError(
            f"This array lies on GPU {gpu}, but the current one is GPU {own_gpu}. "
            f"Move it, or make the call inside `with numba.cuda.gpus[{gpu}]:`."
        )
    cuda.synchronize()  # PyTorch does not say which stream is writing to it.
    return array


def _feed(X: Matrix, stream: Stream, keeps: bool, n_threads: int) -> Feed:
    if is_sparse(X):
        raise ValueError("device='cuda' takes no sparse matrix. Make it dense, or use device='cpu'.")
    return Feed(X, working_dtype(X), stream, keeps, n_threads)


class _CudaSearch(Search):
    def __init__(self, codebook: np.ndarray, space: Space, n_threads: int) -> None:
        self._space = space
        self._n_threads = n_threads
        self._stream = cuda.stream()
        self._codebook = to_device(codebook, self._stream)

    def winners(self, X: Matrix) -> np.ndarray:
        winners = np.empty((X.shape[0], 1), np.int64)
        for span, matches in self._matches(X, 1, needs_distances=False):
            matches.winners.copy_to_host(winners[span], self._stream)
        self._stream.synchronize()
        return winners[:, 0]

    def measure_blocks(self, X: Matrix, n_best: int = 1) -> Iterator[tuple[slice, BestUnits]]:
        for span, matches in self._matches(X, n_best, needs_distances=True):
            yield span, BestUnits(to_host(matches.winners, self._stream), to_host(matches.distances, self._stream))

    def _matches(self, X: Matrix, n_best: int, needs_distances: bool) -> Iterator[tuple[slice, Matches]]:
        feed = _feed(X, self._stream, False, self._n_threads)
        out = empty_matches(feed.block_rows, n_best)
        factors = 1 / self._space.scales
        is_cosine = self._space.metric == COSINE
        searches: dict[bool, CardSearch] = {}
        for span, block in feed:
            has_missing = has_missing_cells(block, factors, self._stream)
            if has_missing not in searches:
                n_units = self._codebook.shape[0]
                search = CardSearch(feed.block_rows, n_units, factors, is_cosine, has_missing, self._stream)
                search.set_codebook(self._codebook)
                searches[has_missing] = search
            yield span, searches[has_missing](block, out, needs_distances)


class _CudaRows(LoadedRows):
    """They are sent once if they fit, and their statistics are taken as they arrive."""

    def __init__(self, source: Source, n_threads: int) -> None:
        assert isinstance(source, LocalSource)
        weights = source.whole.weights
        self.source = source
        self.n_threads = n_threads
        self.stream = cuda.stream()
        self.feed = _feed(source.whole.table.numbers(), self.stream, True, n_threads)
        self._weights = to_device(np.empty(0) if weights is None else weights, self.stream)
        moments = DeviceMoments((source.shape[0], source.shape[1]), self.stream)
        for block, block_weights in self.blocks():
            moments.add(block, block_weights)
        self.statistics = statistics_from(moments.to_host(), source.name)

    def blocks(self) -> Iterator[tuple[DeviceArray, DeviceArray]]:
        """Each block and its weights, which are empty if there are none."""
        for span, block in self.feed:
            yield block, self._weights[span] if self._weights.size else self._weights

    def batch_epochs(self, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> BatchEpochs:
        return _CudaBatchEpochs(self, problem, codebook, curve)


class _CudaBatchEpochs(BatchEpochs):
    """Between them the codebook stays on the GPU."""

    def __init__(self, rows: _CudaRows, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> None:
        assert isinstance(curve.sample, LocalSource)
        stream = rows.stream
        n_rows = rows.feed.block_rows
        bounds = rows.statistics.bounds
        has_missing = rows.statistics.has_missing_cells
        factors = 1 / problem.space.scales
        is_cosine = problem.space.metric == COSINE
        self._rows = rows
        self._codebook = to_device(codebook, stream)
        self._search = CardSearch(n_rows, len(codebook), factors, is_cosine, has_missing, stream)
        self._matches = empty_matches(n_rows, 1)
        self._rule = CardBatchRule(problem.grid, problem.neighbourhood, bounds, has_missing, n_rows, stream)
        self._curve = curve
        sample = np.asarray(curve.sample.whole.table.numbers())
        self._sample = to_device(sample.astype(working_dtype(sample)), stream)
        self._sample_matches = empty_matches(len(sample), 1)
        self._sample_weights = curve.sample.whole.weights

    def run(self, sigma: float) -> None:
        self._search.set_codebook(self._codebook)
        sample_matches = self._search(self._sample, self._sample_matches)
        for block, weights in self._rows.blocks():
            matches = self._search(block, self._matches, needs_distances=False)
            self._rule.sums.add(block, matches.winners, weights)
        self._rule.update(self._codebook, sigma)
        distances = to_host(sample_matches.distances, self._rows.stream)[:, 0]
        self._curve.errors.append(mean_distance(distances, self._sample_weights))

    def codebook(self) -> np.ndarray:
        return to_host(self._codebook, self._rows.stream)
