"""One network's loop over epochs: its schedule, validation and stopping."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .lessons import Job, Lessons, lessons_for
from .networks import History, Networks
from .settings import Settings

_SMALLEST_RATE = 1e-6
# A stream keeps this many of its latest losses, so that the model does not grow.
_STREAM_LOSSES = 100


class Watch(NamedTuple):
    """How a network's training is observed. `poll` raises if it must stop, and `keep` sees it after whole epochs."""

    poll: Callable[[], None] = lambda: None
    advance: Callable[..., None] = lambda n=1, **figures: None
    keep: Callable[[np.ndarray | None], None] = lambda best: None


def check_not_diverged(is_sound: Any) -> None:
    if not is_sound:
        raise ValueError("Training diverged: the loss or the weights grew without bound. Lower learning_rate_init.")


def _note_progress(history: History, value: float, best: float, tol: float) -> None:
    history.n_stalled = history.n_stalled + 1 if value > best - tol else 0


def _validate(history: History, settings: Settings, lessons: Lessons) -> bool:
    """Extend the validation curves, and say whether these are the best weights so far."""
    loss, score = lessons.validate()
    history.validation_losses.append(loss)
    if score is not None:
        history.validation_scores.append(score)
    value = -score if score is not None and settings.monitors_score else loss
    if settings.early_stopping:
        _note_progress(history, value, history.best_validation, settings.tol)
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


def train(
    network: Networks, job: Job, n_threads: int, watch: Watch, epoch: int = 0, best: np.ndarray | None = None
) -> bool:
    """Train one network in place from this epoch on, and say whether it finished rather than ran out of epochs."""
    history = network.histories[0]
    settings = job.settings
    lessons = lessons_for(network, job, n_threads, watch.poll)
    n_epochs, per_epoch = 1 if job.is_incremental else settings.max_iter, lessons.steps_per_epoch
    solver = settings.solver._replace(cosine_steps=n_epochs * per_epoch * (settings.schedule == "cosine"))
    most = 1 if lessons.validates or settings.schedule == "invscaling" else lessons.most_epochs
    try:
        while epoch < n_epochs:
            if history.rate_factor != 1:
                solver = solver._replace(rate=settings.solver.rate * history.rate_factor)
            # Epochs run together only while nothing could be decided between them.
            count = int(max(1, min(most, n_epochs - epoch, settings.patience + 1 - history.n_stalled)))
            seed = history.seed + history.n_rows // lessons.n_rows + (history.n_rows % lessons.n_rows << 24)
            for loss in lessons.run_epochs(count, solver, (history.n_steps, epoch * per_epoch), seed):
                check_not_diverged(loss < job.loss_limit)
                history.losses.append(loss)
                if not settings.early_stopping:
                    _note_progress(history, loss, history.best_loss, settings.tol)
                history.best_loss = min(history.best_loss, loss)
            history.n_epochs = epoch = epoch + count
            history.n_steps += count * per_epoch
            history.n_rows += count * lessons.n_rows
            if lessons.validates and _validate(history, settings, lessons) and settings.early_stopping:
                best = network.parameters.copy()
            watch.advance(count, loss=loss)
            if _should_stop(history, settings):
                watch.advance(n_epochs - epoch, loss=loss)
                return True
            watch.keep(best)
        return job.is_incremental or settings.schedule == "cosine"
    finally:
        if best is not None:
            network.parameters[:] = best
        if job.is_incremental:
            del history.losses[:-_STREAM_LOSSES]
