"""Training on a cluster: workers each train a copy on their own shard for a round, and the copies are averaged.

The rows are first dealt among the workers, once. Copies that had each seen one stretch of a sorted table would
average to a poor network.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from distributed import Future
from scipy import sparse

from ...data.sources.base import Part
from ...data.sources.dask import DaskSource
from ...data.target_encoders import TargetEncoder
from ...data.types import is_sparse
from ...kernels.mlp import ADAM, Solver, StepCounts
from ...kernels.random import shuffled_copies
from ...kernels.threads import check_not_cancelled
from ..examples import ExampleEncoder, Examples
from ..hyperparameters import Hyperparameters
from ..networks import Networks
from .base import Gradient, Learner, Validation, Validator
from .in_parts import BackendInParts, gradient_sums, mean_gradient
from .memory import MemoryLearner

_SHARD_CELLS = 2**24
_MIN_SHARD_ROWS = 2000
# Copies share out the steps, so a fit needs this many for each copy squared to stay as accurate.
_STEPS_PER_SQUARE = 400
# The multiply-adds between two averagings, which must outweigh a round trip through the scheduler.
_WORK_PER_ROUND = 3e10
_MIN_ROUNDS = 16
_MAX_RATE_BOOST = 4


class _Shard(NamedTuple):
    examples: Future
    n_rows: int


class DaskBackend(BackendInParts):
    def __init__(
        self,
        source: DaskSource,
        encoder: ExampleEncoder,
        validation_set: Examples | None,
        hyperparameters: Hyperparameters,
        seed: int,
    ) -> None:
        super().__init__(source, encoder, validation_set, hyperparameters, seed)
        self.source = source
        n_rows = source.n_weighted
        n_slots = max(1, len(source.slots()))
        n_shards = n_slots * math.ceil(n_rows * encoder.input_encoder.n_inputs / _SHARD_CELLS / n_slots)
        n_shards = max(1, min(n_shards, n_rows // _MIN_SHARD_ROWS))
        futures, held_out = source.reshard(_cut, _join, n_shards, encoder, self.held_picks, seed)
        sizes = source.run(_n_used, [(future,) for future in futures])
        self.shards = [_Shard(future, size) for future, size in zip(futures, sizes, strict=True) if size]
        self.n_rows = sum(sizes)
        self.held_out = held_out if len(self.held_picks) else None

        # Networks that train side by side keep some of the workers busy already.
        wanted_copies = math.ceil(2 * n_slots / hyperparameters.n_networks)
        n_steps = n_rows * hyperparameters.max_iter // hyperparameters.batch_size
        affordable_copies = math.isqrt(n_steps // _STEPS_PER_SQUARE)
        self.n_copies = max(1, min(n_slots, wanted_copies, len(self.shards), affordable_copies))

    def learner(self, network: Networks, hyperparameters: Hyperparameters, n_threads: int) -> Learner:
        return _DaskLearner(self, network, hyperparameters, n_threads)

    def share_threads(self, n_networks: int, n_threads: int) -> tuple[int, int]:
        return n_networks, n_threads  # The threads here only wait for the workers.

    def is_compiled(self) -> bool:
        return True


class _DaskLearner(Learner):
    def __init__(
        self, backend: DaskBackend, network: Networks, hyperparameters: Hyperparameters, n_threads: int
    ) -> None:
        self._backend = backend
        self._network = network
        self._hyperparameters = hyperparameters
        self._n_threads = n_threads
        self.n_rows = backend.n_rows
        self.has_validation = backend.held_out is not None or backend.validation_set is not None
        self.steps_per_epoch = math.ceil(self.n_rows / backend.n_copies / hyperparameters.batch_size)

    def run_epochs(self, n_epochs: int, solver: Solver, steps: StepCounts, seed: int) -> list[float]:
        network = self._network
        if solver.kind == ADAM:  # The mean of several copies is less noisy, and longer steps make up for fewer.
            solver = solver._replace(rate=solver.rate * min(self._backend.n_copies, _MAX_RATE_BOOST))
        total_loss = 0.0
        n_rows_done = 0
        for tasks in self._rounds(seed):
            check_not_cancelled()
            steps_so_far = steps.after(self.steps_per_epoch * n_rows_done // self.n_rows)
            arguments = (network.without_histories(), self._hyperparameters, solver, steps_so_far, self._n_threads)
            copies = self._backend.source.run(_train_copy, tasks, *arguments)
            sizes, losses, numbers = zip(*copies, strict=True)
            network.fill(network.rows, np.average(numbers, axis=0, weights=sizes))
            total_loss += float(np.dot(sizes, losses))
            n_rows_done += sum(sizes)
        return [total_loss / n_rows_done]

    def _rounds(self, seed: int) -> Iterator[list[tuple[Future, slice, int]]]:
        """For each round, each copy's shard, its span of the shard's shuffled rows, and the seed of that order."""
        shards = self._backend.shards
        n_copies = self._backend.n_copies
        rng = np.random.default_rng(seed)
        max_round_rows = _WORK_PER_ROUND / (3 * self._network.parameters.size + 3000)
        if n_copies > 1:
            rows_per_copy = self.n_rows * self._hyperparameters.max_iter / n_copies
            max_round_rows = min(max_round_rows, rows_per_copy / _MIN_ROUNDS)
        starts = np.arange(0, len(shards), n_copies)  # Consecutive shards lie on different workers.
        if self._hyperparameters.shuffle:
            starts = rng.permutation(starts)
        for start in starts.tolist():
            group = shards[start : start + n_copies]
            seeds = [int(rng.integers(2**61)) for _ in group]
            sizes = [shard.n_rows for shard in group]
            n_rounds = min(math.ceil(max(sizes) / max_round_rows), min(sizes))
            for turn in range(n_rounds):
                spans = [slice(size * turn // n_rounds, size * (turn + 1) // n_rounds) for size in sizes]
                yield list(zip([shard.examples for shard in group], spans, seeds, strict=True))

    def validate(self) -> Validation:
        backend = self._backend
        arguments = (self._network.without_histories(), self._hyperparameters, backend.encoder.target_encoder)
        if backend.validation_set is not None:
            return _validate(backend.validation_set, *arguments)
        return backend.source.run(_validate, [(backend.held_out,)], *arguments)[0]

    def loss_and_gradient(self) -> Gradient:
        check_not_cancelled()
        tasks = [(shard.examples,) for shard in self._backend.shards]
        arguments = (self._network.without_histories(), self._hyperparameters, self._n_threads)
        sums = self._backend.source.run(gradient_sums, tasks, *arguments)
        return mean_gradient(self._network, np.sum(sums, axis=0))


# The rest runs on the workers.


def _cut(part: Part, n_pieces: int, encoder: ExampleEncoder, held_picks: np.ndarray, seed: int) -> list[Examples]:
    """Random pieces of a part, and then its held-out rows."""
    examples = encoder.examples(part, copies=True)
    rng = np.random.default_rng([seed, part.offset])
    pieces = rng.integers(n_pieces, size=len(examples.targets), dtype=np.uint16)  # NumPy sorts these by radix.
    pieces[part.rows_among(held_picks)] = n_pieces
    pieces = pieces[examples.used]
    ends = np.cumsum(np.bincount(pieces, minlength=n_pieces + 1))
    rows_by_piece = examples.used[np.argsort(pieces, kind="stable")]
    return [examples.take(rows) for rows in np.split(rows_by_piece, ends[:-1])]


def _join(*pieces: Examples) -> Examples:
    matrices, scalings, targets, weights, *_ = zip(*pieces, strict=True)
    X = sparse.vstack(matrices, format="csr") if is_sparse(matrices[0]) else np.concatenate(matrices)
    all_weights = None if weights[0] is None else np.concatenate(weights)
    return Examples(X, scalings[0], np.concatenate(targets), all_weights, np.arange(X.shape[0]))


def _n_used(examples: Examples) -> int:
    return len(examples.used)


def _train_copy(
    shard: Examples,
    span: slice,
    seed: int,
    network: Networks,
    hyperparameters: Hyperparameters,
    solver: Solver,
    steps: StepCounts,
    n_threads: int,
) -> tuple[int, float, np.ndarray]:
    """The number of rows, their loss, and the trained parameters and moments."""
    rows = np.array(shard.used)
    if hyperparameters.shuffle and span.stop - span.start < len(rows):
        rows = shuffled_copies(rows, 1, seed)[0]
    learner = MemoryLearner(network, shard.using(rows[span]), hyperparameters, n_threads)
    (loss,) = learner.run_epochs(1, solver, steps, seed + span.start)
    return learner.n_rows, loss, network.unpadded(network.rows)


def _validate(
    examples: Examples, network: Networks, hyperparameters: Hyperparameters, target_encoder: TargetEncoder
) -> Validation:
    return Validator(network, examples, hyperparameters, target_encoder)()
