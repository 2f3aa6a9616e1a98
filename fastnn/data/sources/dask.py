"""Dask collections as parts that stay on the workers.

Every task and argument is in the scheduler's graph, and nothing is scattered, so whatever a lost worker held is
computed again.
"""

import copy
import operator
import pickle
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.typing import DaskCollection
from distributed import Client, Future, get_client
from sklearn.base import BaseEstimator

from ..arguments import check_some_weight, check_weight_values
from ..blocks import rows_of, sample_rows
from ..fitting import check_fitted
from ..tables import Names, check_columns, read_table
from ..types import TableLike, VectorLike, is_sparse
from .base import Accumulator, Part, Result, Source
from .chunks import Chunks

_FAN_IN = 8  # Of the tree that adds up sums.
_MAX_PARTS_PER_SHARD = 32
_MAX_REPEATED_BYTES = 2**21  # A call that would take more over all its tasks is sent to each worker only once.

_Sample: TypeAlias = tuple[np.ndarray, np.ndarray | None]


class PartFutures(NamedTuple):
    """The futures of each part's X, y and weights; None where there are none."""

    tables: list[Future]
    targets: list[Future | None]
    weights: list[Future | None]


class DaskSource(Source):
    """`counts` has each part's number of rows with weight."""

    def __init__(
        self, client: Client, futures: PartFutures, counts: list[int], shape: tuple[int, ...], names: Names
    ) -> None:
        self.client = client
        self.shape = shape
        self.names = names
        self.n_weighted = sum(counts)
        self._futures = futures
        self._offsets = np.cumsum([0, *counts[:-1]]).tolist()

    def threads_for(self, n_threads: int | None) -> int:
        return super().threads_for(1 if n_threads is None else n_threads)  # A worker runs a task on each of its cores.

    def map(self, function: Callable[..., Result], *arguments: object) -> list[Result]:
        return self.client.gather(self._submit_on_parts(function, *arguments))

    def add_up(self, function: Callable[..., None], sums: Accumulator, *arguments: object) -> None:
        totals = self._submit_on_parts(_filled, function, sums, *arguments)
        while len(totals) > 2 * _FAN_IN:  # A fixed tree, so that the result does not depend on the workers.
            totals = [self._submit(_total, *totals[at : at + _FAN_IN]) for at in range(0, len(totals), _FAN_IN)]
        for total in self.client.gather(totals):
            sums.absorb(total)

    def sample(self, max_rows: int) -> "DaskSource":
        picks = sample_rows(self.n_weighted, None, max_rows)
        whole = self._submit(_stacked, *self._submit_on_parts(_picked, picks))
        rows = self._submit(operator.getitem, whole, 0)
        weights = self._submit(operator.getitem, whole, 1)
        shape = (len(picks), self.shape[1])
        return DaskSource(self.client, PartFutures([rows], [None], [weights]), [len(picks)], shape, self.names)

    def slots(self) -> list[str]:
        """A worker's address for each of its threads, with the workers taking turns."""
        workers = sorted(self.client.nthreads().items())
        n_turns = max((n_threads for _, n_threads in workers), default=0)
        return [address for turn in range(n_turns) for address, n_threads in workers if turn < n_threads]

    def reshard(self, cut: Callable, join: Callable, n_shards: int, *arguments: object) -> tuple[list[Future], Future]:
        """Mix the rows into about `n_shards` shards, each from parts that are spread over the table.

        `cut(part, n, *arguments)` gives n pieces and then one to set aside, and `join(*pieces)` makes a shard. Returns
        the shards, and all that was set aside.
        """
        n_groups = -(-len(self._offsets) // _MAX_PARTS_PER_SHARD)
        n_pieces = -(-n_shards // n_groups)
        cuts = self._submit_on_parts(cut, n_pieces, *arguments)
        slots = self.slots()

        def joined(some_cuts: list[Future], piece: int, **placement: object) -> Future:
            pieces = self.client.map(operator.itemgetter(piece), some_cuts, pure=False)
            return self._submit(join, *pieces, **placement)

        shards: list[Future] = []
        for group in range(n_groups):
            for piece in range(n_pieces):
                placement = {"workers": [slots[len(shards) % len(slots)]], "allow_other_workers": True} if slots else {}
                shards.append(joined(cuts[group::n_groups], piece, **placement))
        return shards, joined(cuts, -1)

    def run(self, function: Callable[..., Result], tasks: Sequence[tuple], *arguments: object) -> list[Result]:
        """`function(*task, *arguments)` for each task, on the worker that holds the shard in it."""
        call = self._pickled_call(function, arguments, len(tasks))
        return self.client.gather([self._submit(_call_with, call, *task) for task in tasks])

    def _submit(self, function: Callable, *arguments: object, **options: object) -> Future:
        return self.client.submit(function, *arguments, pure=False, **options)

    def _pickled_call(self, function: Callable, arguments: tuple, n_tasks: int) -> bytes | Future:
        """Dask leaves bytes as they are."""
        call = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        return self._submit(bytes, call) if len(call) * (n_tasks - 1) > _MAX_REPEATED_BYTES else call

    def _submit_on_parts(self, function: Callable, *arguments: object) -> list[Future]:
        n_parts = len(self._offsets)
        call = self._pickled_call(function, arguments, n_parts)
        return self.client.map(_call_on_part, *self._futures, self._offsets, [call] * n_parts, pure=False)


def _call_with(call: bytes, *values: object) -> object:
    function, arguments = pickle.loads(call)
    return function(*values, *arguments)


def _call_on_part(X: TableLike, y: np.ndarray | None, weights: np.ndarray | None, offset: int, call: bytes) -> object:
    return _call_with(call, Part(read_table(X), y, weights, offset))


def _filled(part: Part, function: Callable[..., None], sums: Accumulator, *arguments: object) -> Accumulator:
    function(part, sums, *arguments)  # Each task has unpickled its own copy.
    return sums


def _total(first: Accumulator, *others: Accumulator) -> Accumulator:
    total = copy.deepcopy(first)
    for other in others:
        total.absorb(other)
    return total


def _picked(part: Part, picks: np.ndarray) -> _Sample:
    rows = part.rows_among(picks)
    return part.table.numbers()[rows], rows_of(part.weights, rows)


def _stacked(*samples: _Sample) -> _Sample:
    rows, weights = zip(*samples, strict=True)
    return np.concatenate(rows), None if weights[0] is None else np.concatenate(weights)


def present_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def as_chunks(X: DaskCollection) -> Chunks:
    """For use without a cluster."""
    blocks = _blocks(_in_whole_rows(X))
    return Chunks(lambda: (block.compute() for block in blocks))


def open_collection(client: Client, X: DaskCollection, y: VectorLike, weights: VectorLike, order: Names) -> DaskSource:
    is_array = isinstance(X, da.Array)
    blocks = client.compute(_blocks(_in_whole_rows(X)))
    knows_lengths = is_array and not np.isnan(X.chunks[0]).any()
    lengths = list(X.chunks[0]) if knows_lengths else client.gather(client.map(_n_rows, blocks))
    kept = np.flatnonzero(lengths).tolist()
    if not kept:
        raise ValueError("X is empty: it has no rows.")

    def beside_blocks(values: VectorLike, name: str, convert: Callable) -> list[Future | None]:
        if values is None:
            return [None] * len(kept)
        pieces = _aligned(client, values, lengths, name)
        return [client.submit(convert, pieces[index], pure=False) for index in kept]

    # An array's blocks are used as they are, or Dask would count their memory twice.
    tables = [blocks[index] if is_array else client.submit(read_table, blocks[index], order) for index in kept]
    targets = beside_blocks(y, "y", np.asarray)
    futures = PartFutures(tables, targets, beside_blocks(weights, "sample_weight", _checked_weights))

    unmeasured = DaskSource(client, futures, [0] * len(kept), (0, 0), None)
    descriptions = unmeasured.map(_describe)
    first = descriptions[0]
    if any((other.n_columns, other.names) != (first.n_columns, first.names) for other in descriptions):
        raise ValueError("The partitions of X do not all have the same columns.")
    counts = [description.n_weighted for description in descriptions]
    check_some_weight(counts)
    return DaskSource(client, futures, counts, (sum(lengths), first.n_columns), first.names)


class _Description(NamedTuple):
    n_columns: int
    names: Names
    n_weighted: int


def _describe(part: Part) -> _Description:
    if is_sparse(part.table.matrix):
        raise ValueError("A Dask array must have dense blocks.")
    return _Description(part.table.shape[1], part.table.names, part.n_weighted)


def _in_whole_rows(X: DaskCollection) -> DaskCollection:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns; got a Dask collection of {X.ndim} dimension(s).")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def _blocks(collection: DaskCollection) -> list[Delayed]:
    blocks = collection.to_delayed()
    return blocks if isinstance(blocks, list) else blocks.ravel().tolist()


def _n_rows(block: TableLike) -> int:
    return block.shape[0]


def _aligned(client: Client, values: VectorLike, lengths: list[int], name: str) -> list:
    """Blocks of targets or weights with the lengths of those of X."""
    if hasattr(values, "to_dask_array"):
        values = values.map_partitions(np.asarray)
    if not isinstance(values, da.Array):
        values = np.asarray(values)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.shape[:1] != (sum(lengths),):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has shape {values.shape}.")
    ends = np.cumsum([0, *lengths])
    if isinstance(values, np.ndarray):
        return np.split(values, ends[1:-1])
    values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return client.compute([values[start:stop] for start, stop in pairwise(ends)])


def _checked_weights(weights: VectorLike) -> np.ndarray:
    return check_weight_values(np.asarray(weights, np.float64), len(weights))


def lazy_answers(model: BaseEstimator, method: str, X: DaskCollection) -> da.Array:
    """A Dask array of a model's answers. Each task takes one thread, unless the model asks for a number."""
    check_fitted(model)
    model = copy.copy(model)  # The answers are those of the model as it is now, even if it is fitted again first.
    model.n_threads = model.n_threads or 1
    X = _in_whole_rows(X)
    is_array = isinstance(X, da.Array)
    if not is_array and set(X.columns) == set(model._column_names_ or ()):
        X = X[model._column_names_]
    check_columns(model, X.shape[1], None if is_array else list(X.columns))

    probe = np.zeros((1, X.shape[1]), np.float32 if is_array and X.dtype == np.float32 else np.float64)
    no_answers = np.asarray(getattr(model, method)(probe))[:0]
    shared_model = dask.delayed(model, traverse=False)
    lengths = X.chunks[0] if is_array else [np.nan] * X.npartitions
    answers = []
    for block, n_rows in zip(_blocks(X), lengths, strict=True):
        delayed = dask.delayed(_answers)(block, shared_model, method, no_answers)
        answers.append(da.from_delayed(delayed, (n_rows, *no_answers.shape[1:]), meta=no_answers))
    return da.concatenate(answers)


def _answers(block: TableLike, model: BaseEstimator, method: str, no_answers: np.ndarray) -> np.ndarray:
    if not block.shape[0]:
        return no_answers
    return np.asarray(getattr(model, method)(block), no_answers.dtype)
