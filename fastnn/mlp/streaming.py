"""Training on a stored table, a window of rows at a time."""

import math
from collections.abc import Callable

import numpy as np

from ..data.blocks import sample_rows
from ..data.parts import LocalParts, Part, Parts
from ..data.stored import windows
from ..kernels.mlp import Solver
from .lessons import Course, Examples, Job, Lessons, MemoryLessons, Validator
from .networks import Networks

_MOST_HELD, _MOST_HELD_CELLS = 100_000, 2**24


def held_picks(parts: Parts, job: Job, seed: int) -> np.ndarray:
    """The rows that all the networks validate on, numbered among those with weight."""
    if job.validation is not None or not job.settings.early_stopping or job.settings.is_lbfgs:
        return np.empty(0, np.intp)
    count = min(math.ceil(job.settings.validation_fraction * parts.n_weighted), parts.n_weighted - 1)
    if not count:
        raise ValueError("There is no row to validate on. Give more rows, or turn off early_stopping.")
    return sample_rows(parts.n_weighted, None, min(count, _MOST_HELD, _MOST_HELD_CELLS // parts.shape[1] + 1), seed)


def weighted_gradient(examples: Examples, network: Networks, job: Job, n_threads: int) -> np.ndarray:
    """Sums over the examples, which add up over parts: their weight, their loss, and then the unpadded gradient."""
    if not len(examples.used):
        return np.zeros(2 + network.unpadded(network.parameters).size)
    loss, gradient, weight = MemoryLessons(network, job._replace(examples=examples), n_threads).loss_and_gradient()
    return weight * np.concatenate([[1, loss], network.unpadded([gradient])[0]])


def mean_gradient(network: Networks, sums: np.ndarray) -> tuple[float, np.ndarray, float]:
    gradient = np.zeros(network.parameters.shape)
    network.fill(gradient, sums[None, 2:] / sums[0])
    return sums[1] / sums[0], gradient[0], sums[0]


class StoredCourse(Course):
    """`prepare` turns a part into examples."""

    def __init__(self, parts: LocalParts, prepare: Callable[[Part], Examples], job: Job, seed: int) -> None:
        self.parts = parts
        self.prepare = prepare
        self.held = parts.whole.own(held_picks(parts, job, seed))
        self.validation = prepare(parts.whole.only(self.held)) if len(self.held) else job.validation

    def lessons(self, network: Networks, job: Job, n_threads: int, poll: Callable[[], None]) -> Lessons:
        return _StoredLessons(self, network, job._replace(validation=None), n_threads, poll)


class _StoredLessons(Lessons):
    def __init__(self, course: StoredCourse, network: Networks, job: Job, n_threads: int, poll: Callable) -> None:
        self._course = course
        self._network = network
        self._job = job
        self._n_threads = n_threads
        self._poll = poll
        self.n_rows = course.parts.n_weighted - len(course.held)
        self.validates = course.validation is not None
        self.steps_per_epoch = math.ceil(self.n_rows / job.settings.batch_size)

    def _examples(self, rows: np.ndarray) -> Examples:
        examples, held = self._course.prepare(self._course.parts.whole.only(rows)), self._course.held
        is_used = np.zeros(len(rows), bool)
        is_used[examples.used] = True
        places = np.minimum(np.searchsorted(rows, held), len(rows) - 1)
        is_used[places[rows[places] == held]] = False
        return examples._replace(used=np.flatnonzero(is_used))

    def run_epochs(self, count: int, solver: Solver, steps: tuple[int, int], seed: int) -> list[float]:
        job, total, n_done = self._job, 0.0, 0
        for number, rows in enumerate(windows(self._course.parts.whole.table.matrix, seed, job.settings.shuffle)):
            if len((examples := self._examples(rows)).used):
                lessons = MemoryLessons(self._network, job._replace(examples=examples), self._n_threads, self._poll)
                taken = n_done // job.settings.batch_size
                loss = lessons.run_epochs(1, solver, (steps[0] + taken, steps[1] + taken), seed + (number << 32))[0]
                total, n_done = total + loss * lessons.n_rows, n_done + lessons.n_rows
        return [total / n_done]

    def validate(self) -> tuple[float, float | None]:
        assert self._course.validation is not None
        return Validator(self._network, self._job, self._course.validation, n_threads=self._n_threads)()

    def loss_and_gradient(self) -> tuple[float, np.ndarray, float]:
        sums: np.ndarray = np.zeros(1)
        for rows in windows(self._course.parts.whole.table.matrix, 0, shuffles=False):
            self._poll()
            sums = sums + weighted_gradient(self._examples(rows), self._network, self._job, self._n_threads)
        return mean_gradient(self._network, sums)
