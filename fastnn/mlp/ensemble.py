"""Training all the networks of a model, side by side on its threads."""

import threading
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.fitting import progress
from ..kernels.mlp.steps import train_chunks
from ..kernels.threads import is_in_larger_job, run_together
from .lbfgs import train_lbfgs
from .lessons import Job
from .networks import Networks
from .resuming import Resumption
from .training import Watch, check_not_diverged, train


def train_all(
    networks: Networks, job: Job, n_threads: int, verbose: Any, resumption: Resumption | None = None
) -> Networks:
    """Train in place. After Ctrl-C, returns the networks that have finished a fit, or else those that have begun."""
    settings, queue, caller = job.settings, iter(range(len(networks))), threading.get_ident()
    is_remote, stop = getattr(job.examples, "is_remote", False), threading.Event()
    n_workers = len(networks) if is_remote else min(n_threads, len(networks))
    trained_before = {index for index, history in enumerate(networks.histories) if history.n_rows}
    converged: dict[int, bool] = {}

    def poll() -> None:
        if stop.is_set():
            raise InterruptedError

    def run(index: int, watch: Watch) -> bool:
        arguments = (networks.member(index), job, n_threads if is_remote else n_threads // n_workers)
        if not resumption:
            return (train_lbfgs if settings.is_lbfgs else train)(*arguments, watch)
        epoch, best, is_done = resumption.place(index)
        watch.advance(epoch if is_done is None else settings.max_iter)
        if is_done is None:
            is_done = train(*arguments, watch._replace(keep=partial(resumption.keep, index)), epoch, best)
            resumption.keep(index, None, is_done)
        return is_done

    caller_is_done = threading.Event()

    def work(watch: Watch) -> None:
        try:
            # Only the calling thread hears Ctrl-C, so the compiling is left to it.
            while threading.get_ident() != caller and not (is_remote or train_chunks.signatures):
                if stop.is_set() or caller_is_done.wait(0.01):
                    return
            while not stop.is_set() and (index := next(queue, None)) is not None:
                converged[index] = run(index, watch)
        except InterruptedError:
            pass
        except BaseException:
            stop.set()
            raise
        finally:
            caller_is_done.set()

    try:
        with progress(len(networks) * settings.max_iter, "MLP", "epoch", verbose and not job.is_incremental) as advance:
            run_together(work, n_workers, Watch(poll, advance))
    except KeyboardInterrupt:
        stop.set()
        begun = [i for i, history in enumerate(networks.histories) if history.n_rows or networks.moments[2 * i].any()]
        if job.is_incremental or not begun or resumption or is_in_larger_job():
            raise
        warnings.warn("Training interrupted by user.", stacklevel=4)
        networks = networks.chosen(sorted(trained_before | set(converged) or begun))
    else:
        if resumption:
            resumption.journal.finish()
        if not all(converged.values()):
            message = f"Maximum iterations ({settings.max_iter}) reached and the optimization hasn't converged yet."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
    check_not_diverged(np.isfinite(networks.parameters).all())
    return networks
