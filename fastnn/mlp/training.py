"""Training all the networks of a model, side by side on its threads."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.fitting import Advance, progress
from ..kernels.threads import is_in_larger_job, map_together
from .backends.base import Backend
from .checkpoints import NetworkCheckpoints
from .epochs import Callbacks, check_not_diverged, train_by_epochs
from .hyperparameters import Hyperparameters
from .lbfgs import train_by_lbfgs
from .networks import Networks

_CALLER_OF_FIT = 4


def train_networks(
    networks: Networks,
    backend: Backend,
    hyperparameters: Hyperparameters,
    n_threads: int,
    verbose: bool = False,
    checkpoints: NetworkCheckpoints | None = None,
) -> Networks:
    """Train in place. After Ctrl-C, returns the networks that have finished a fit, or else those that have begun."""
    n_side_by_side, n_threads_each = backend.share_threads(len(networks), n_threads)
    trained_before = {index for index, history in enumerate(networks.histories) if history.n_rows}
    converged: dict[int, bool] = {}

    def train(advance: Advance, index: int) -> None:
        network = networks.member(index)
        if hyperparameters.is_lbfgs:
            converged[index] = train_by_lbfgs(network, backend, hyperparameters, n_threads_each, advance)
        elif checkpoints is None:
            converged[index] = train_by_epochs(network, backend, hyperparameters, n_threads_each, Callbacks(advance))
        else:
            converged[index] = _resume(network, backend, hyperparameters, n_threads_each, advance, checkpoints, index)

    n_epochs = len(networks) * hyperparameters.max_iter
    try:
        with progress(n_epochs, "MLP", "epoch", verbose and not hyperparameters.is_incremental) as advance:
            map_together(partial(train, advance), range(len(networks)), n_side_by_side, backend.is_compiled)
    except KeyboardInterrupt:
        begun = [index for index in range(len(networks)) if _has_begun(networks.member(index))]
        if hyperparameters.is_incremental or not begun or checkpoints is not None or is_in_larger_job():
            raise
        warnings.warn("Training interrupted by user.", stacklevel=_CALLER_OF_FIT)
        finished = sorted(trained_before | set(converged))
        networks = networks.copy(finished or begun)
    else:
        if checkpoints is not None:
            checkpoints.finish()
        if not all(converged.values()):
            message = (
                f"Maximum iterations ({hyperparameters.max_iter}) reached and the optimization hasn't converged yet."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=_CALLER_OF_FIT)
    check_not_diverged(np.isfinite(networks.parameters).all())
    return networks


def _resume(
    network: Networks,
    backend: Backend,
    hyperparameters: Hyperparameters,
    n_threads: int,
    advance: Advance,
    checkpoints: NetworkCheckpoints,
    index: int,
) -> bool:
    """Train a network from where its checkpoint has it, and keep that up to date."""
    converged = checkpoints.converged(index)
    if converged is not None:
        advance(hyperparameters.max_iter)
        return converged
    start = checkpoints.progress[index]
    advance(start.n_epochs)
    callbacks = Callbacks(advance, partial(checkpoints.write_if_due, index))
    converged = train_by_epochs(network, backend, hyperparameters, n_threads, callbacks, start)
    checkpoints.write_finished(index, converged)
    return converged


def _has_begun(network: Networks) -> bool:
    return bool(network.histories[0].n_rows or network.moments[0].any())
