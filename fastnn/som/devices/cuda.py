"""The map on an NVIDIA GPU."""

from collections.abc import Iterator

import numpy as np
from numba import cuda

from ...data.blocks import working_dtype
from ...data.sources.base import LocalSource, Source
from ...data.statistics import column_statistics, statistics_from
from ...data.tables import Table
from ...data.types import Matrix, TableLike, VectorLike, is_sparse
from ...kernels.arrays import LARGEST_VALUE
from ...kernels.cuda.batch import CardBatchRule
from ...kernels.cuda.driver import gpu_of
from ...kernels.cuda.launch import DeviceArray, Stream
from ...kernels.cuda.rows import DeviceMatrix, Feed
from ...kernels.cuda.search import TOO_LARGE, CardSearch, Room
from ...kernels.som import COSINE, EUCLIDEAN, distance_for
from ..curve import TrainingCurve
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
        return _CudaSearch(codebook, space, n_threads, cuda.stream())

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
    def __init__(self, codebook: np.ndarray, space: Space, n_threads: int, stream: Stream) -> None:
        self._n_threads = n_threads
        self._stream = stream
        units = space.place_units(codebook, n_threads)
        self.on_device = CardSearch(units, 1 / space.scales, space.metric == COSINE, stream, n_threads)

    def winners(self, X: Matrix) -> np.ndarray:
        return np.concatenate([best.units[:, 0] for _, best in self.measure_blocks(X)])

    def measure_blocks(self, X: Matrix, n_best: int = 1) -> Iterator[tuple[slice, BestUnits]]:
        feed = _feed(X, self._stream, False, self._n_threads)
        room = Room(feed.block_rows, n_best)
        for rows, block in feed:
            best = BestUnits(*(found.copy_to_host(stream=self._stream) for found in self.on_device(block, room)))
            self._stream.synchronize()
            if best.units[:, 0].min() == TOO_LARGE:
                raise ValueError(f"X contains infinity or a value larger than {LARGEST_VALUE:g}.")
            yield rows, best


class _CudaRows(LoadedRows):
    """They stay on the GPU from epoch to epoch if they fit."""

    def __init__(self, source: Source, n_threads: int) -> None:
        assert isinstance(source, LocalSource)
        X = source.whole.table.numbers()
        weights = source.whole.weights
        self.source = source
        self.n_threads = n_threads
        self.stream = cuda.stream()
        self.feed = _feed(X, self.stream, True, n_threads)
        self.weights = None if weights is None else cuda.to_device(np.array(weights), self.stream)
        if isinstance(X, DeviceMatrix):
            self.statistics = statistics_from(X.moments(weights), source.name)
        else:
            self.statistics = column_statistics(X, weights, source.name, n_threads=n_threads)

    def batch_epochs(self, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> BatchEpochs:
        return _CudaBatchEpochs(self, problem, codebook, curve)


class _CudaBatchEpochs(BatchEpochs):
    def __init__(self, rows: _CudaRows, problem: Problem, codebook: np.ndarray, curve: TrainingCurve) -> None:
        statistics = problem.statistics
        block_rows = rows.feed.block_rows
        self._rows = rows
        self._space = problem.space
        self._codebook = codebook
        self._curve = curve
        self._room = Room(block_rows, 1)
        self._rule = CardBatchRule(
            problem.grid,
            problem.neighbourhood,
            statistics.bounds,
            statistics.has_missing_cells,
            block_rows,
            rows.stream,
        )

    def run(self, sigma: float) -> None:
        rows = self._rows
        search = _CudaSearch(self._codebook, self._space, rows.n_threads, rows.stream)
        self._curve.add(search)
        for span, block in rows.feed:
            winners, _ = search.on_device(block, self._room)
            self._rule.add(block, winners, None if rows.weights is None else rows.weights[span])
        self._rule.update(self._codebook, sigma)

    def codebook(self) -> np.ndarray:
        return self._codebook
