"""What one network learns from: the examples, and running epochs on those that are in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import kernel_rows
from ..kernels.mlp import Solver, Trainer
from ..kernels.random import shuffled_copies
from .networks import Networks
from .settings import Settings


class Targets(NamedTuple):
    """Targets as the kernel takes them, each row's weight, and the output level that they need."""

    values: np.ndarray
    weights: np.ndarray | None
    output: str
    n_outputs: int
    strata: np.ndarray | None = None
    huber: float = math.inf


class Examples(NamedTuple):
    """Rows as kernels take them. `used` lists those to learn from or to score."""

    X: Any
    scaling: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    used: np.ndarray

    def only(self, rows: np.ndarray) -> "Examples":
        """A copy of some rows."""
        weights = None if self.weights is None else self.weights[rows]
        X = self.X.take(rows, axis=0) if isinstance(self.X, np.ndarray) else self.X[rows]
        return Examples(X, self.scaling, self.targets.take(rows, axis=0), weights, np.arange(len(rows)))


class Job(NamedTuple):
    """What all the networks of one fit share. `examples` may be a `Course`."""

    settings: Settings
    examples: Any
    validation: Examples | None
    strata: np.ndarray | None
    score: Callable[[Networks, Examples], float] | None
    huber: float
    loss_share: float  # As in scikit-learn, a regression reports the mean over its targets, but descends their sum.
    loss_limit: float  # A loss above this has diverged.
    is_incremental: bool


def make_trainer(network: Networks, examples: Examples, batch_size: int, **options: Any) -> Trainer:
    rows = (kernel_rows(examples.X), examples.scaling, examples.targets, examples.weights)
    batch_size = min(batch_size, len(examples.used))
    return Trainer(network.layout, network.parameters[0], network.moments, *rows, batch_size=batch_size, **options)


def held_out(used: np.ndarray, strata: np.ndarray | None, fraction: float, seed: int) -> np.ndarray:
    """Which of the used rows to validate on: evenly spread over the classes, and never the last row of one."""
    order = np.random.default_rng(seed).permutation(len(used))
    groups = np.zeros(len(used)) if strata is None else strata[used]
    order = order[np.argsort(groups[order], kind="stable")]
    spare = order[1:][groups[order[1:]] == groups[order[:-1]]]
    count = min(math.ceil(fraction * len(used)), len(spare))
    if not count:
        raise ValueError(
            f"There is no row to validate on, with n_samples={len(used)} and "
            f"validation_fraction={fraction}. Give more rows, or fit a perceptron without early_stopping."
        )
    is_held = np.zeros(len(used), bool)
    is_held[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(np.intp)]] = True
    return is_held


def _with_own_split(job: Job, seed: int) -> Job:
    """Each network holds out different rows, so that together they learn from all."""
    if job.validation is not None or not job.settings.early_stopping or job.settings.is_lbfgs:
        return job
    used = job.examples.used
    is_held = held_out(used, job.strata, job.settings.validation_fraction, seed)
    return job._replace(
        examples=job.examples._replace(used=used[~is_held]), validation=job.examples.only(used[is_held])
    )


class Lessons(ABC):
    """One network's way through the examples. Epochs change the network's parameters and moments in place."""

    n_rows: int
    steps_per_epoch: int
    validates: bool
    most_epochs = 1

    @abstractmethod
    def run_epochs(self, count: int, solver: Solver, steps: tuple[int, int], seed: int) -> list[float]:
        """The loss of each, penalty included. Each has the next seed. `steps` is as for `Trainer.run_epoch`."""

    @abstractmethod
    def validate(self) -> tuple[float, float | None]:
        """The loss, and the score if the job has one."""

    @abstractmethod
    def loss_and_gradient(self) -> tuple[float, np.ndarray, float]:
        """The means over all rows, without the penalty and laid out like the parameters, and the rows' weight."""


class Course(ABC):
    """Examples that are not in memory."""

    is_remote = False

    @abstractmethod
    def lessons(self, network: Networks, job: Job, n_threads: int, poll: Callable[[], None]) -> Lessons: ...


class MemoryLessons(Lessons):
    def __init__(
        self, network: Networks, job: Job, n_threads: int = 1, poll: Callable[[], None] = lambda: None
    ) -> None:
        self._network, self._job, settings = network, job, job.settings
        self._options: dict[str, Any] = {"huber": job.huber, "n_threads": n_threads, "between_calls": poll}
        self._used, self.validates = job.examples.used, job.validation is not None
        self.n_rows = len(self._used)
        batch_size = len(self._used) if settings.is_lbfgs else settings.batch_size
        self._trainer = make_trainer(network, job.examples, batch_size, dropout=settings.dropout, **self._options)
        self._validator = job.validation and Validator(network, job, job.validation, **self._options)
        self.steps_per_epoch = math.ceil(self.n_rows / batch_size)
        self.most_epochs = self._trainer.most_epochs(self.n_rows)

    def run_epochs(self, count: int, solver: Solver, steps: tuple[int, int], seed: int) -> list[float]:
        orders = (
            shuffled_copies(self._used, count, seed) if self._job.settings.shuffle else np.tile(self._used, (count, 1))
        )
        losses, penalties = self._trainer.run_epochs(orders, solver, steps, ~seed)
        return [loss * self._job.loss_share + penalty for loss, penalty in zip(losses, penalties, strict=True)]

    def validate(self) -> tuple[float, float | None]:
        assert self._validator
        return self._validator()

    def loss_and_gradient(self) -> tuple[float, np.ndarray, float]:
        weights = self._job.examples.weights
        total_weight = self.n_rows if weights is None else weights[self._used].sum()
        return *self._trainer.loss_and_gradient(self._used), total_weight


class Validator:
    """Gives the loss and score of a network as it is at the time."""

    def __init__(self, network: Networks, job: Job, examples: Examples, **options: Any) -> None:
        self._network, self._job, self._examples = network, job, examples
        self._trainer = make_trainer(network, examples, len(examples.used), **{"huber": job.huber} | options)

    def __call__(self) -> tuple[float, float | None]:
        loss, score = self._trainer.loss(self._examples.used) * self._job.loss_share, self._job.score
        return loss, score(self._network, self._examples) if score else None


def lessons_for(network: Networks, job: Job, n_threads: int, poll: Callable[[], None]) -> Lessons:
    if isinstance(job.examples, Course):
        return job.examples.lessons(network, job, n_threads, poll)
    return MemoryLessons(network, _with_own_split(job, network.histories[0].seed), n_threads, poll)
