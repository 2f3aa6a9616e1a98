"""Training by SciPy's L-BFGS, on the gradient kernel."""

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ..data.fitting import Advance
from ..kernels.mlp import layer_views
from .backends.base import Backend, reported_share
from .epochs import check_not_diverged
from .hyperparameters import Hyperparameters
from .networks import Networks


def train_by_lbfgs(
    network: Networks, backend: Backend, hyperparameters: Hyperparameters, n_threads: int, advance: Advance
) -> bool:
    """Train one network in place, and say whether it converged."""
    history = network.histories[0]
    parameters = network.parameters[0]
    learner = backend.learner(network, hyperparameters, n_threads)
    # SciPy's point has all the weights and then all the biases, without the padding.
    layers = layer_views(np.arange(len(parameters)), network.layout)
    weight_indices = np.concatenate([layer[:-1].ravel() for layer in layers])
    indices = np.concatenate([weight_indices, *(layer[-1] for layer in layers)])
    n_weights = len(weight_indices)
    accepted = parameters[indices]

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        parameters[indices] = point
        loss, padded_gradient, total_weight = learner.loss_and_gradient()
        penalty = hyperparameters.solver.alpha / total_weight
        weights = point[:n_weights]
        gradient = padded_gradient[indices]
        gradient[:n_weights] += penalty * weights
        return loss * reported_share(network) + penalty / 2 * np.square(weights).sum(), gradient

    def accept(intermediate_result: OptimizeResult) -> None:
        accepted[:] = intermediate_result.x
        history.n_epochs += 1
        history.n_rows += learner.n_rows
        history.best_loss = float(intermediate_result.fun)
        history.losses.append(history.best_loss)
        advance(loss=history.best_loss)

    options = {"maxiter": hyperparameters.max_iter, "maxfun": hyperparameters.max_fun, "gtol": hyperparameters.tol}
    try:
        result = minimize(
            loss_and_gradient, accepted.copy(), jac=True, method="L-BFGS-B", callback=accept, options=options
        )
    finally:
        parameters[indices] = accepted
    check_not_diverged(np.isfinite(result.fun))
    if not history.losses:
        history.losses.append(float(result.fun))
    return bool(result.status == 0)
