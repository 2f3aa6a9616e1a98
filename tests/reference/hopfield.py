import numpy as np

TIE = 1e-9


def hebb(patterns, counts=1):
    """n times the weights, as integers."""
    Z = patterns.astype(np.int64)
    products = (Z.T * counts) @ Z
    return products - np.diag(products.diagonal())


def projection(patterns):
    weights = np.linalg.pinv(patterns.astype(float), rcond=1e-10) @ patterns
    return weights - np.diag(weights.diagonal())


def storkey(patterns):
    n = patterns.shape[1]
    weights = np.zeros((n, n))
    for z in patterns.astype(float):
        h = (weights @ z)[:, None] - weights * z  # h[i, j] leaves out k = i and k = j
        weights = weights + (np.outer(z, z) - z[:, None] * h.T - h * z) / n
        np.fill_diagonal(weights, 0)
    return weights


def sweep(weights, state, thresholds=0, clamped=False, synchronous=False):
    before, state = state, state.copy()
    thresholds, clamped = np.broadcast_to(thresholds, len(state)), np.broadcast_to(clamped, len(state))
    for i in np.flatnonzero(~clamped):
        state[i] = 1 if weights[i] @ (before if synchronous else state) + thresholds[i] > TIE else -1
    return state


def trajectory(weights, state, n_sweeps, **options):
    """The states before and after each sweep, up to a fixed point."""
    states = [state.astype(np.int64)]
    while len(states) <= n_sweeps and not np.array_equal(after := sweep(weights, states[-1], **options), states[-1]):
        states.append(after)
    return states


def energy(weights, states, thresholds=0):
    states = np.asarray(states, float)
    return -((states @ weights) * states).sum(axis=-1) / 2 - (states * thresholds).sum(axis=-1)
