"""One network's loop over epochs: its schedule, validation and stopping."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.arrays import kernel_rows
from ..kernels.mlp import Trainer
from ..kernels.random import shuffle
from .networks import History, Networks
from .settings import Settings

_SMALLEST_RATE = 1e-6
# A stream keeps this many of its latest losses, so that the model does not grow.
_STREAM_LOSSES = 100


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
        return Examples(self.X[rows], self.scaling, self.targets[rows], weights, np.arange(len(rows)))


class Job(NamedTuple):
    """What all the networks of one fit share."""

    settings: Settings
    examples: Examples
    validation: Examples | None
    strata: np.ndarray | None
    score: Callable[[Networks, Examples], float] | None
    huber: float
    loss_share: float  # As in scikit-learn, a regression reports the mean over its targets, but descends their sum.
    loss_limit: float  # A loss above this has diverged.
    is_incremental: bool


class Watch(NamedTuple):
    """How a network's training is observed. `poll` raises if the training must stop."""

    poll: Callable[[], None] = lambda: None
    advance: Callable[..., None] = lambda n=1, **figures: None


def make_trainer(network: Networks, examples: Examples, batch_size: int, **options: Any) -> Trainer:
    rows = (kernel_rows(examples.X), examples.scaling, examples.targets, examples.weights)
    batch_size = min(batch_size, len(examples.used))
    return Trainer(network.layout, network.parameters[0], network.moments, *rows, batch_size=batch_size, **options)


def check_not_diverged(is_sound: Any) -> None:
    if not is_sound:
        raise ValueError("Training diverged: the loss or the weights grew without bound. Lower learning_rate_init.")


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
            f"validation_fraction={fraction}. Give more rows, pass X_val and y_val, or turn off early_stopping."
        )
    is_held = np.zeros(len(used), bool)
    is_held[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(np.intp)]] = True
    return is_held


def _with_own_split(job: Job, seed: int) -> Job:
    """Each network holds out different rows, so that together they learn from all."""
    if job.validation is not None or not job.settings.early_stopping:
        return job
    used = job.examples.used
    is_held = held_out(used, job.strata, job.settings.validation_fraction, seed)
    return job._replace(
        examples=job.examples._replace(used=used[~is_held]), validation=job.examples.only(used[is_held])
    )


def _note_progress(history: History, value: float, best: float, tol: float) -> None:
    history.n_stalled = history.n_stalled + 1 if value > best - tol else 0


def _validate(network: Networks, job: Job, validator: Trainer) -> bool:
    """Extend the validation curves, and say whether these are the best weights so far."""
    assert job.validation is not None
    history, loss, score = network.histories[0], validator.loss(job.validation.used) * job.loss_share, None
    history.validation_losses.append(loss)
    if job.score:
        history.validation_scores.append(score := job.score(network, job.validation))
    value = -score if score is not None and job.settings.monitors_score else loss
    if job.settings.early_stopping:
        _note_progress(history, value, history.best_validation, job.settings.tol)
    if is_best := value < history.best_validation:
        history.best_validation, history.best_validation_score = value, score
    return is_best


def _should_stop(history: History, settings: Settings) -> bool:
    """Move the rate along its schedule, and say whether progress has ended."""
    if settings.schedule == "invscaling":
        history.rate_factor = (history.n_rows + 1) ** -settings.power_t
    if history.n_stalled <= settings.patience:
        return False
    if settings.schedule == "adaptive" and settings.solver.rate * history.rate_factor > _SMALLEST_RATE:
        history.rate_factor /= 5
        history.n_stalled = 0
        return False
    return True


def train(network: Networks, job: Job, n_threads: int, watch: Watch) -> bool:
    """Train one network in place, and say whether it finished rather than ran out of epochs."""
    history = network.histories[0]
    job = _with_own_split(job, history.seed)
    settings, examples = job.settings, job.examples
    options = {"huber": job.huber, "n_threads": n_threads, "between_calls": watch.poll}
    trainer = make_trainer(network, examples, settings.batch_size, dropout=settings.dropout, **options)
    validator = job.validation and make_trainer(network, job.validation, len(job.validation.used), **options)
    order, n_epochs = examples.used.copy(), 1 if job.is_incremental else settings.max_iter
    per_epoch, best = math.ceil(len(order) / settings.batch_size), None
    solver = settings.solver._replace(cosine_steps=n_epochs * per_epoch * (settings.schedule == "cosine"))
    try:
        for epoch in range(n_epochs):
            seed = history.seed + history.n_rows
            if settings.shuffle:
                shuffle(order, seed)
            if history.rate_factor != 1:
                solver = solver._replace(rate=settings.solver.rate * history.rate_factor)
            loss, penalty = trainer.run_epoch(order, solver, (history.n_steps, epoch * per_epoch), ~seed)
            loss = loss * job.loss_share + penalty
            check_not_diverged(loss < job.loss_limit)
            history.n_steps, history.n_rows, history.n_epochs = (
                history.n_steps + per_epoch,
                history.n_rows + len(order),
                epoch + 1,
            )
            history.losses.append(loss)
            if not settings.early_stopping:
                _note_progress(history, loss, history.best_loss, settings.tol)
            history.best_loss = min(history.best_loss, loss)
            if validator and _validate(network, job, validator) and settings.early_stopping:
                best = network.parameters.copy()
            watch.advance(loss=loss)
            if _should_stop(history, settings):
                watch.advance(n_epochs - epoch - 1, loss=loss)
                return True
        return job.is_incremental or settings.schedule == "cosine"
    finally:
        if best is not None:
            network.parameters[:] = best
        if job.is_incremental:
            del history.losses[:-_STREAM_LOSSES]
