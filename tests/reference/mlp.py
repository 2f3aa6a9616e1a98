import numpy as np
from scipy import special

ACTIVATIONS = {
    "identity": lambda z: z,
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "logistic": special.expit,
    "softmax": lambda z: special.softmax(z, axis=1),
    "exp": np.exp,
}


def sums(layers, X, hidden):
    """The output level before its activation. A layer is its weights above a row of biases."""
    values = np.asarray(X, float)
    for depth, layer in enumerate(layers):
        values = (ACTIVATIONS[hidden](values) if depth else values) @ layer[:-1] + layer[-1]
    return values


def loss(layers, X, targets, hidden, output, weights=None, huber=np.inf):
    z = sums(layers, X, hidden)
    if output == "softmax":
        terms = -np.take_along_axis(special.log_softmax(z, axis=1), targets.astype(int), axis=1)
    elif output == "logistic":
        terms = -targets * special.log_expit(z) - (1 - targets) * special.log_expit(-z)
    elif output == "exp":
        terms = special.xlogy(targets, targets / np.exp(z)) - targets + np.exp(z)
    else:
        terms = special.huber(min(huber, 1e100), z - targets)
    return np.average(terms.sum(axis=1), weights=weights)


def finite_differences(function, layers, step=1e-6):
    slopes = [np.zeros(layer.shape) for layer in layers]
    for layer, slope in zip(layers, slopes, strict=True):
        for index in np.ndindex(layer.shape):
            middle = layer[index]
            layer[index] = middle + step
            above = function()
            layer[index] = middle - step
            slope[index] = (above - function()) / (2 * step)
            layer[index] = middle
    return slopes


def gradient(layers, X, targets, hidden, output, weights=None, huber=np.inf):
    levels = [np.asarray(X, float)]
    for depth, layer in enumerate(layers, start=1):
        levels.append(ACTIVATIONS[output if depth == len(layers) else hidden](levels[-1] @ layer[:-1] + layer[-1]))
    if output == "softmax":
        targets = targets == np.arange(levels[-1].shape[1])
    weights = np.ones(len(X)) if weights is None else weights
    delta, slopes = np.clip(levels.pop() - targets, -huber, huber) * weights[:, None] / weights.sum(), []
    for layer, a in zip(layers[::-1], levels[::-1], strict=True):
        slopes.append(np.vstack([a.T @ delta, delta.sum(axis=0)]))
        delta = (
            delta @ layer[:-1].T * {"identity": 1, "relu": a > 0, "tanh": 1 - a * a, "logistic": a * (1 - a)}[hidden]
        )
    return slopes[::-1]
