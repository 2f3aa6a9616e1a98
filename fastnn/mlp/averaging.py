"""Training on a cluster: workers each train a copy on their own shard for a while, and the copies are averaged.

The rows are first dealt among the workers, once. Copies that had each seen one stretch of a sorted table would
average to a poor network.
"""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from ..data.parts import Part
from ..kernels.mlp import ADAM, Solver
from ..kernels.random import shuffled_copies
from .lessons import Course, Examples, Job, Lessons, MemoryLessons, Validator
from .networks import Networks
from .streaming import held_picks, mean_gradient, weighted_gradient

_SHARD_CELLS, _FEWEST_SHARD_ROWS = 2**24, 2000
# Copies share out the steps, so a fit needs this many for each copy squared to stay as accurate.
_STEPS_PER_SQUARE = 400
# The multiply-adds between two averagings, which must outweigh a round trip through the scheduler.
_WORK_PER_ROUND = 3e10
_FEWEST_ROUNDS, _MOST_BOOST = 16, 4


def _cut(part: Part, n_pieces: int, prepare: Callable, held: np.ndarray, seed: int) -> list[Examples]:
    examples, rng = prepare(part, True), np.random.default_rng([seed, part.offset])
    pieces = rng.integers(n_pieces, size=len(examples.targets), dtype=np.uint16)  # NumPy sorts these by radix.
    pieces[part.own(held)] = n_pieces
    pieces = pieces[examples.used]
    ends = np.cumsum(np.bincount(pieces, minlength=n_pieces + 1))
    return [examples.only(rows) for rows in np.split(examples.used[np.argsort(pieces, kind="stable")], ends[:-1])]


def _join(*pieces: Examples) -> Examples:
    rows, scalings, targets, weights, _ = zip(*pieces, strict=True)
    X = sparse.vstack(rows, format="csr") if sparse.issparse(rows[0]) else np.concatenate(rows)
    shares = None if weights[0] is None else np.concatenate(weights)
    return Examples(X, scalings[0], np.concatenate(targets), shares, np.arange(X.shape[0]))


def _n_used(examples: Examples) -> int:
    return len(examples.used)


def _train_copy(
    shard: Examples, span: slice, seed: int, network: Networks, job: Job, solver: Solver, steps: tuple, n_threads: int
) -> tuple:
    is_sampled = job.settings.shuffle and span.stop - span.start < len(shard.used)
    rows = (shuffled_copies(np.array(shard.used), 1, seed)[0] if is_sampled else np.array(shard.used))[span]
    lessons = MemoryLessons(network, job._replace(examples=shard._replace(used=rows)), n_threads)
    return len(rows), lessons.run_epochs(1, solver, steps, seed + span.start)[0], network.unpadded(network.rows)


def _validated(examples: Examples, network: Networks, job: Job) -> tuple[float, float | None]:
    return Validator(network, job, examples)()


class ClusterCourse(Course):
    """`parts` are a cluster's, and `prepare` turns one into examples."""

    is_remote = True

    def __init__(self, parts: Any, prepare: Callable, job: Job, seed: int, n_inputs: int) -> None:
        self.parts, n_rows, n_slots = parts, parts.n_weighted, max(1, len(parts.slots()))
        n_shards = n_slots * math.ceil(n_rows * n_inputs / _SHARD_CELLS / n_slots)
        held = held_picks(parts, job, seed)
        n_shards = max(1, min(n_shards, n_rows // _FEWEST_SHARD_ROWS))
        shards, aside = parts.deal(_cut, _join, n_shards, prepare, held, seed)
        sizes = parts.run(_n_used, [(shard,) for shard in shards])
        self.shards = [(shard, size) for shard, size in zip(shards, sizes, strict=True) if size]
        self.validation, self.n_rows = aside if len(held) else job.validation, sum(sizes)
        # Networks that train side by side keep some of the workers busy already.
        wanted = math.ceil(2 * n_slots / job.settings.n_networks)
        affordable = math.isqrt(n_rows * job.settings.max_iter // job.settings.batch_size // _STEPS_PER_SQUARE)
        self.n_copies = max(1, min(n_slots, wanted, len(self.shards), affordable))

    def lessons(self, network: Networks, job: Job, n_threads: int, poll: Callable[[], None]) -> Lessons:
        return _ClusterLessons(self, network, job, n_threads, poll)


class _ClusterLessons(Lessons):
    def __init__(self, course: ClusterCourse, network: Networks, job: Job, n_threads: int, poll: Callable) -> None:
        self._course, self._network, self._n_threads, self._poll = course, network, n_threads, poll
        self._job = job._replace(examples=None, validation=None)
        self.validates = course.validation is not None
        self.n_rows = course.n_rows
        self.steps_per_epoch = math.ceil(self.n_rows / course.n_copies / job.settings.batch_size)

    def _rounds(self, seed: int) -> Iterator[list[tuple]]:
        """For each round, each copy's shard, its span of the shard's shuffled rows, and the seed of that order."""
        shards, n_copies, rng = self._course.shards, self._course.n_copies, np.random.default_rng(seed)
        most = _WORK_PER_ROUND / (3 * self._network.parameters.size + 3000)
        if n_copies > 1:
            most = min(most, self.n_rows * self._job.settings.max_iter / n_copies / _FEWEST_ROUNDS)
        starts = np.arange(0, len(shards), n_copies)  # Consecutive shards lie on different workers.
        for start in (rng.permutation(starts) if self._job.settings.shuffle else starts).tolist():
            group = [(shard, size, int(rng.integers(2**61))) for shard, size in shards[start : start + n_copies]]
            n_rounds = min(math.ceil(max(size for _, size, _ in group) / most), *(size for _, size, _ in group))
            for turn in range(n_rounds):
                yield [(shard, slice(n * turn // n_rounds, n * (turn + 1) // n_rounds), key) for shard, n, key in group]

    def run_epochs(self, count: int, solver: Solver, steps: tuple[int, int], seed: int) -> list[float]:
        network, total, n_done = self._network, 0.0, 0
        if solver.kind == ADAM:  # The mean of several copies is less noisy, and longer steps make up for fewer.
            solver = solver._replace(rate=solver.rate * min(self._course.n_copies, _MOST_BOOST))
        for tasks in self._rounds(seed):
            self._poll()
            taken = self.steps_per_epoch * n_done // self.n_rows
            arguments = (self._bare(), self._job, solver, (steps[0] + taken, steps[1] + taken), self._n_threads)
            sizes, losses, numbers = zip(*self._course.parts.run(_train_copy, tasks, *arguments), strict=True)
            network.fill(network.rows, np.average(numbers, axis=0, weights=sizes))
            total, n_done = total + float(np.dot(sizes, losses)), n_done + sum(sizes)
        return [total / n_done]

    def _bare(self) -> Networks:
        """The network without its curves, which no worker needs."""
        network = copy.copy(self._network)
        network.histories = [type(network.histories[0])(0)]
        return network

    def validate(self) -> tuple[float, float | None]:
        if isinstance(validation := self._course.validation, Examples):
            return _validated(validation, self._network, self._job)
        return self._course.parts.run(_validated, [(validation,)], self._bare(), self._job)[0]

    def loss_and_gradient(self) -> tuple[float, np.ndarray, float]:
        self._poll()
        shards = [(shard,) for shard, _ in self._course.shards]
        sums = self._course.parts.run(weighted_gradient, shards, self._bare(), self._job, self._n_threads)
        return mean_gradient(self._network, np.sum(sums, axis=0))
