"""Training all the networks of a model, side by side on its threads."""

import threading
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.fitting import progress
from ..kernels.mlp.steps import train_chunks
from ..kernels.threads import run_together
from .lbfgs import train_lbfgs
from .networks import Networks
from .training import Job, Watch, check_not_diverged, train


def train_all(networks: Networks, job: Job, n_threads: int, verbose: Any) -> Networks:
    """Train in place. After Ctrl-C, returns the networks that have finished a fit, or else those that have begun."""
    settings, queue, caller = job.settings, iter(range(len(networks))), threading.get_ident()
    n_workers, stop = min(n_threads, len(networks)), threading.Event()
    trained_before = {index for index, history in enumerate(networks.histories) if history.n_rows}
    converged: dict[int, bool] = {}

    def poll() -> None:
        if stop.is_set():
            raise InterruptedError

    def work(watch: Watch) -> None:
        try:
            # Only the calling thread hears Ctrl-C, so the compiling is left to it.
            while threading.get_ident() != caller and not train_chunks.signatures and not stop.wait(0.01):
                pass
            while not stop.is_set() and (index := next(queue, None)) is not None:
                run = train_lbfgs if settings.is_lbfgs else train
                converged[index] = run(networks.member(index), job, n_threads // n_workers, watch)
        except InterruptedError:
            pass
        except BaseException:
            stop.set()
            raise

    try:
        with progress(len(networks) * settings.max_iter, "MLP", "epoch", verbose and not job.is_incremental) as advance:
            run_together(work, n_workers, Watch(poll, advance))
    except KeyboardInterrupt:
        stop.set()
        begun = [i for i, history in enumerate(networks.histories) if history.n_rows or networks.moments[2 * i].any()]
        if job.is_incremental or not begun:
            raise
        warnings.warn("Training interrupted by user.", stacklevel=4)
        networks = networks.chosen(sorted(trained_before | set(converged) or begun))
    else:
        if not all(converged.values()):
            message = f"Maximum iterations ({settings.max_iter}) reached and the optimization hasn't converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
    check_not_diverged(np.isfinite(networks.parameters).all())
    return networks
