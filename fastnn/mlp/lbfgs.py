"""Training by SciPy's L-BFGS, on the gradient kernel."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ..kernels.mlp import layer_views
from .lessons import Job, lessons_for
from .networks import Networks
from .training import Watch, check_not_diverged


def train_lbfgs(network: Networks, job: Job, n_threads: int, watch: Watch) -> bool:
    """Train one network in place, and say whether it converged."""
    settings, history, parameters = job.settings, network.histories[0], network.parameters[0]
    lessons = lessons_for(network, job, n_threads, watch.poll)
    layers = layer_views(np.arange(len(parameters)), network.layout)
    weights = np.concatenate([layer[:-1].ravel() for layer in layers])
    places = np.concatenate([weights, *(layer[-1] for layer in layers)])
    accepted = parameters[places]

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        parameters[places] = point
        loss, gradient, weight = lessons.loss_and_gradient()
        penalty = settings.solver.alpha / weight
        gradient, penalised = gradient[places], point[: len(weights)]
        gradient[: len(weights)] += penalty * penalised
        return loss * job.loss_share + penalty / 2 * np.square(penalised).sum(), gradient

    def note(intermediate_result: OptimizeResult) -> None:
        accepted[:] = intermediate_result.x
        history.n_epochs, history.n_rows = history.n_epochs + 1, history.n_rows + lessons.n_rows
        history.losses.append(float(intermediate_result.fun))
        history.best_loss = history.losses[-1]
        watch.advance(loss=history.best_loss)

    limits = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    try:
        result = minimize(
            loss_and_gradient, accepted.copy(), jac=True, method="L-BFGS-B", callback=note, options=limits
        )
    finally:
        parameters[places] = accepted
    check_not_diverged(np.isfinite(result.fun))
    history.losses = history.losses or [float(result.fun)]
    return bool(result.status == 0)
