"""Dask collections as parts that stay on the workers.

Every task and argument is in the scheduler's graph, and nothing is scattered, so whatever a lost worker held is
computed again.
"""

import copy
import operator
import pickle
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, Future, get_client
from scipy import sparse

from ..data.arguments import check_some_weight, check_weight_values
from ..data.blocks import sample_rows
from ..data.chunks import Chunks
from ..data.fitting import check_fitted
from ..data.parts import Part, Parts
from ..data.tables import check_columns, read_table

_FAN_IN, _MIXED_PARTS = 8, 32


def present_client() -> Client | None:
    try:
        return get_client()
    except ValueError:
        return None


def _in_whole_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns; got a Dask collection of {X.ndim} dimension(s).")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) else X


def _blocks(collection: Any) -> list:
    blocks = collection.to_delayed()
    return blocks if isinstance(blocks, list) else blocks.ravel().tolist()


def as_chunks(X: Any) -> Chunks:
    """For use without a cluster."""
    blocks = _blocks(_in_whole_rows(X))
    return Chunks(lambda: (block.compute() for block in blocks))


def _aligned(client: Client, values: Any, lengths: list[int], name: str) -> list:
    """Blocks of targets or weights with the lengths of those of X."""
    if hasattr(values, "to_dask_array"):
        values = values.map_partitions(np.asarray)
    if not isinstance(values, da.Array):
        values = np.asarray(values)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if values.shape[:1] != (sum(lengths),):
        raise ValueError(f"X has {sum(lengths)} rows, but {name} has shape {values.shape}.")
    if isinstance(values, np.ndarray):
        return np.split(values, np.cumsum(lengths)[:-1])
    ends = np.cumsum([0, *lengths])
    values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
    return client.compute([values[start:stop] for start, stop in pairwise(ends)])


def _check_weights(weights: Any) -> np.ndarray:
    return check_weight_values(np.asarray(weights, np.float64), len(weights))


def _description(some: Part) -> tuple:
    if sparse.issparse(some.table.matrix):
        raise ValueError("A Dask array must have dense blocks.")
    return some.table.shape[1], some.table.names, some.n_weighted


def open_collection(client: Client, X: Any, y: Any, weights: Any, order: list | None) -> "ClusterParts":
    blocks = client.compute(_blocks(_in_whole_rows(X)))
    lengths: list = list(X.chunks[0]) if isinstance(X, da.Array) else [np.nan]
    if np.isnan(lengths).any():
        lengths = client.gather(client.map(_n_rows, blocks))
    if not (kept := np.flatnonzero(lengths).tolist()):
        raise ValueError("X is empty: it has no rows.")

    def beside(values: Any, name: str, convert: Callable) -> list:
        if values is None:
            return [None] * len(kept)
        pieces = _aligned(client, values, lengths, name)
        return [client.submit(convert, pieces[place], pure=False) for place in kept]

    # An array's blocks are used as they are, or Dask would count their memory twice.
    tables = [blocks[i] if isinstance(X, da.Array) else client.submit(read_table, blocks[i], order) for i in kept]
    columns = [tables, beside(y, "y", np.asarray), beside(weights, "sample_weight", _check_weights)]
    described = ClusterParts(client, columns, [0] * len(kept), (0, 0), None).map(_description)
    if any(each[:2] != described[0][:2] for each in described):
        raise ValueError("The partitions of X do not all have the same columns.")
    check_some_weight(counts := [each[2] for each in described])
    return ClusterParts(client, columns, counts, (sum(lengths), described[0][0]), described[0][1])


def _n_rows(block: Any) -> int:
    return block.shape[0]


def _on_part(X: Any, y: Any, weights: Any, offset: int, call: bytes) -> Any:
    function, arguments = pickle.loads(call)
    return function(Part(read_table(X), y, weights, offset), *arguments)


def _filled(part: Part, function: Callable, sums: Any, *arguments: Any) -> Any:
    function(part, sums, *arguments)  # Each task has unpickled its own copy.
    return sums


def _total(first: Any, *others: Any) -> Any:
    total = copy.deepcopy(first)
    for other in others:
        total.absorb(other)
    return total


def _picked(part: Part, picks: np.ndarray) -> tuple[np.ndarray, Any]:
    rows = part.own(picks)
    return part.table.numbers()[rows], None if part.weights is None else part.weights[rows]


def _stacked(*pieces: tuple) -> tuple:
    rows, weights = zip(*pieces, strict=True)
    return np.concatenate(rows), None if weights[0] is None else np.concatenate(weights)


def _on_values(call: bytes, *values: Any) -> Any:
    function, arguments = pickle.loads(call)
    return function(*values, *arguments)


class ClusterParts(Parts):
    """`columns` lists the futures of each part's X, y and weights, and `counts` its number of rows with weight."""

    def __init__(self, client: Client, columns: list[list], counts: list[int], shape: tuple, names: Any) -> None:
        self.client, self._columns, self.shape, self.names = client, columns, shape, names
        self._offsets, self.n_weighted = np.cumsum([0, *counts[:-1]]).tolist(), sum(counts)

    def threads_for(self, n_threads: Any) -> int:
        return super().threads_for(1 if n_threads is None else n_threads)  # A worker runs a task on each of its cores.

    def _submit(self, function: Callable, *arguments: Any, **options: Any) -> Future:
        return self.client.submit(function, *arguments, pure=False, **options)

    def _shared(self, function: Callable, arguments: tuple, n_tasks: int) -> Any:
        """A call as bytes, which Dask leaves as they are. For many tasks it goes to each worker only once."""
        call = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        return self._submit(bytes, call) if len(call) * (n_tasks - 1) > 2**21 else call

    def _on_parts(self, function: Callable, *arguments: Any) -> list[Future]:
        call = self._shared(function, arguments, len(self._offsets))
        return self.client.map(_on_part, *self._columns, self._offsets, [call] * len(self._offsets), pure=False)

    def map(self, function: Callable, *arguments: Any) -> list:
        return self.client.gather(self._on_parts(function, *arguments))

    def add_up(self, function: Callable, sums: Any, *arguments: Any) -> None:
        totals = self._on_parts(_filled, function, sums, *arguments)
        while len(totals) > 2 * _FAN_IN:  # A fixed tree, so that the result does not depend on the workers.
            totals = [self._submit(_total, *totals[at : at + _FAN_IN]) for at in range(0, len(totals), _FAN_IN)]
        for total in self.client.gather(totals):
            sums.absorb(total)

    def sample(self, most: int) -> "ClusterParts":
        picks = sample_rows(self.n_weighted, None, most)
        whole = self._submit(_stacked, *self._on_parts(_picked, picks))
        columns = [[self._submit(operator.getitem, whole, 0)], [None], [self._submit(operator.getitem, whole, 1)]]
        return ClusterParts(self.client, columns, [len(picks)], (len(picks), self.shape[1]), self.names)

    def slots(self) -> list[str]:
        """A worker's address for each of its threads, with the workers taking turns."""
        threads = sorted(self.client.nthreads().items())
        return [
            address for turn in range(max((n for _, n in threads), default=0)) for address, n in threads if turn < n
        ]

    def deal(self, cut: Callable, join: Callable, n_shards: int, *arguments: Any) -> tuple[list[Future], Future]:
        """Mix the rows into about `n_shards` shards, each from up to 32 parts that are spread over the table.

        `cut(part, n, *arguments)` gives n pieces and then one to set aside, and `join(*pieces)` makes a shard. Returns
        the shards, and all that was set aside.
        """
        n_groups, slots, shards = -(-len(self._offsets) // _MIXED_PARTS), self.slots(), list[Future]()
        cuts = self._on_parts(cut, n_pieces := -(-n_shards // n_groups), *arguments)

        def joined(some: list[Future], piece: int, **options: Any) -> Future:
            return self._submit(join, *self.client.map(operator.itemgetter(piece), some, pure=False), **options)

        for group in range(n_groups):
            for piece in range(n_pieces):
                home = {"workers": [slots[len(shards) % len(slots)]], "allow_other_workers": True} if slots else {}
                shards.append(joined(cuts[group::n_groups], piece, **home))
        return shards, joined(cuts, -1)

    def run(self, function: Callable, values: Sequence[tuple], *arguments: Any) -> list:
        """`function(*each, *arguments)` for each of the values, on the workers that hold the shards among them."""
        call = self._shared(function, arguments, len(values))
        return self.client.gather([self._submit(_on_values, call, *each) for each in values])


def _answers(block: Any, model: Any, method: str, like: np.ndarray) -> np.ndarray:
    if not block.shape[0]:
        return like
    answers = getattr(model, method)(block)
    return np.asarray(answers, like.dtype)


def lazy_answers(model: Any, method: str, X: Any) -> da.Array:
    """A Dask array of a model's answers. Each task takes one thread, unless the model names a number."""
    check_fitted(model)
    X, model = _in_whole_rows(X), copy.copy(model)
    model.n_threads, is_array = model.n_threads or 1, isinstance(X, da.Array)
    if not is_array and set(X.columns) == set(model._column_names_ or ()):
        X = X[model._column_names_]
    check_columns(model, X.shape[1], None if is_array else list(X.columns))
    probe = np.zeros((1, X.shape[1]), np.float32 if is_array and X.dtype == np.float32 else np.float64)
    like, shared = np.asarray(getattr(model, method)(probe))[:0], dask.delayed(model, traverse=False)
    lengths = X.chunks[0] if is_array else [np.nan] * X.npartitions
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(_answers)(block, shared, method, like), (n, *like.shape[1:]), meta=like)
            for block, n in zip(_blocks(X), lengths, strict=True)
        ]
    )
