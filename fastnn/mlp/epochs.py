"""One network's loop over epochs of Adam or gradient descent: its schedule, validation and stopping."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.fitting import Advance, no_progress
from ..kernels.mlp import StepCounts
from .backends.base import Backend, Validation
from .hyperparameters import Hyperparameters
from .networks import History, Networks

# As in scikit-learn, the adaptive schedule divides the rate by 5 until it is this small.
_MIN_ADAPTIVE_RATE = 1e-6
_ADAPTIVE_DIVISOR = 5
# A stream keeps this many of its latest losses, so that the model does not grow.
_STREAM_LOSSES = 100


class Callbacks(NamedTuple):
    advance: Advance = no_progress
    # Called after whole epochs, with the best parameters so far if there is early stopping.
    after_epochs: Callable[[np.ndarray | None], None] = lambda best_parameters: None


class Progress(NamedTuple):
    """Where a network's fit stands."""

    n_epochs: int = 0
    best_parameters: np.ndarray | None = None


NO_CALLBACKS = Callbacks()
NO_PROGRESS = Progress()


def train_by_epochs(
    network: Networks,
    backend: Backend,
    hyperparameters: Hyperparameters,
    n_threads: int,
    callbacks: Callbacks = NO_CALLBACKS,
    start: Progress = NO_PROGRESS,
) -> bool:
    """Train one network in place, and say whether it finished rather than ran out of epochs."""
    history = network.histories[0]
    learner = backend.learner(network, hyperparameters, n_threads)
    max_loss = _max_loss(backend, hyperparameters)
    n_epochs = 1 if hyperparameters.is_incremental else hyperparameters.max_iter
    is_cosine = hyperparameters.schedule == "cosine"
    solver = hyperparameters.solver._replace(cosine_steps=n_epochs * learner.steps_per_epoch if is_cosine else 0)
    # Epochs run together only while nothing could be decided between them.
    decides_every_epoch = learner.has_validation or hyperparameters.schedule == "invscaling"
    max_at_once = 1 if decides_every_epoch else learner.max_epochs_at_once

    epoch, best_parameters = start
    try:
        while epoch < n_epochs:
            if history.rate_factor != 1:
                solver = solver._replace(rate=hyperparameters.solver.rate * history.rate_factor)
            until_stalled = hyperparameters.patience + 1 - history.n_stalled
            n_at_once = int(max(1, min(max_at_once, n_epochs - epoch, until_stalled)))
            steps = StepCounts(history.n_steps, in_schedule=epoch * learner.steps_per_epoch)
            losses = learner.run_epochs(n_at_once, solver, steps, _epoch_seed(history, learner.n_rows))

            for loss in losses:
                check_not_diverged(loss < max_loss)
                _record_loss(history, loss, hyperparameters)
            epoch += n_at_once
            history.n_epochs = epoch
            history.n_steps += n_at_once * learner.steps_per_epoch
            history.n_rows += n_at_once * learner.n_rows
            if learner.has_validation:
                is_best = _record_validation(history, learner.validate(), hyperparameters)
                if is_best and hyperparameters.early_stopping:
                    best_parameters = network.parameters.copy()

            callbacks.advance(n_at_once, loss=losses[-1])
            _follow_schedule(history, hyperparameters)
            if history.n_stalled > hyperparameters.patience:
                callbacks.advance(n_epochs - epoch, loss=losses[-1])
                return True
            callbacks.after_epochs(best_parameters)
        return hyperparameters.is_incremental or is_cosine
    finally:
        if best_parameters is not None:
            network.parameters[:] = best_parameters
        if hyperparameters.is_incremental:
            del history.losses[:-_STREAM_LOSSES]


def check_not_diverged(is_bounded: bool | np.bool_) -> None:
    if not is_bounded:
        raise ValueError("Training diverged: the loss or the weights grew without bound. Lower learning_rate_init.")


def _max_loss(backend: Backend, hyperparameters: Hyperparameters) -> float:
    if hyperparameters.max_relative_loss == np.inf:
        return np.inf
    return hyperparameters.max_relative_loss * max(1.0, backend.largest_target)


def _epoch_seed(history: History, n_rows: int) -> int:
    """It follows from the rows seen so far, so that a resumed fit shuffles as an unbroken one would."""
    n_whole_epochs, n_more_rows = divmod(history.n_rows, n_rows)
    return history.seed + n_whole_epochs + (n_more_rows << 24)


def _count_stall(history: History, value: float, best: float, tol: float) -> None:
    history.n_stalled = history.n_stalled + 1 if value > best - tol else 0


def _record_loss(history: History, loss: float, hyperparameters: Hyperparameters) -> None:
    history.losses.append(loss)
    if not hyperparameters.early_stopping:
        _count_stall(history, loss, history.best_loss, hyperparameters.tol)
    history.best_loss = min(history.best_loss, loss)


def _record_validation(history: History, validation: Validation, hyperparameters: Hyperparameters) -> bool:
    """Extend the validation curves, and say whether these are the best weights so far."""
    history.validation_losses.append(validation.loss)
    monitored = validation.loss
    if validation.score is not None:
        history.validation_scores.append(validation.score)
        if hyperparameters.monitors_score:
            monitored = -validation.score
    if hyperparameters.early_stopping:
        _count_stall(history, monitored, history.best_validation, hyperparameters.tol)
    is_best = monitored < history.best_validation
    if is_best:
        history.best_validation = monitored
        history.best_validation_score = validation.score
    return is_best


def _follow_schedule(history: History, hyperparameters: Hyperparameters) -> None:
    """The cosine is the kernel's to follow, since it changes with every step."""
    if hyperparameters.schedule == "invscaling":
        history.rate_factor = (history.n_rows + 1) ** -hyperparameters.power_t
    has_stalled = history.n_stalled > hyperparameters.patience
    can_slow_down = hyperparameters.solver.rate * history.rate_factor > _MIN_ADAPTIVE_RATE
    if hyperparameters.schedule == "adaptive" and has_stalled and can_slow_down:
        history.rate_factor /= _ADAPTIVE_DIVISOR
        history.n_stalled = 0
