"""Perceptrons. Every contender trains one ReLU network with Adam in float32, reshuffling each epoch."""

import warnings
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import datasets
from .race import Race

RATE = 1e-3
ONE_ROW_CALLS = 1000


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    layers: tuple[int, ...]
    batch_size: int
    n_epochs: int


def problem_of(n_rows, layers, batch_size=200, n_epochs=1, dtype=np.float32):
    X, y = datasets.labelled(n_rows, layers[0], layers[-1])
    return Problem(X.astype(dtype), y, layers, batch_size, n_epochs)


def _estimator(library, problem):
    if library == "fastnn":
        from fastnn import MLPClassifier
    else:
        from sklearn.neural_network import MLPClassifier
    warnings.filterwarnings("ignore", ".*(Maximum iterations|failed to converge)")
    return MLPClassifier(
        problem.layers[1:-1],
        activation="relu",
        solver="adam",
        alpha=0.0,
        batch_size=problem.batch_size,
        learning_rate="constant",
        learning_rate_init=RATE,
        max_iter=problem.n_epochs,
        n_iter_no_change=problem.n_epochs,
        early_stopping=False,
        random_state=0,
    )


def fit_estimator(library, problem, **options):
    model = _estimator(library, problem).set_params(**options)
    return lambda: model.fit(problem.X, problem.y).predict


def fit_jax(problem):
    import jax
    import optax

    X, y = jax.numpy.asarray(problem.X), jax.numpy.asarray(problem.y)
    optimiser = optax.adam(RATE)
    n_batches = len(X) // problem.batch_size

    def logits(layers, rows):
        for weights, bias in layers[:-1]:
            rows = jax.nn.relu(rows @ weights + bias)
        return rows @ layers[-1][0] + layers[-1][1]

    def loss(layers, rows, labels):
        return optax.softmax_cross_entropy_with_integer_labels(logits(layers, rows), labels).mean()

    def step(state, batch):
        updates, moments = optimiser.update(jax.grad(loss)(state[0], *batch), state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    @jax.jit
    def epoch(state, X, y, batches):
        return jax.lax.scan(step, state, (X[batches], y[batches]))[0]

    def fit():
        rng = np.random.default_rng(0)
        layers = [
            (rng.uniform(-1, 1, (m, n)).astype("f4") * (6 / (m + n)) ** 0.5, np.zeros(n, "f4"))
            for m, n in pairwise(problem.layers)
        ]
        state = (layers, optimiser.init(layers))
        for _ in range(problem.n_epochs):
            # NumPy shuffles several times faster than JAX does on a CPU.
            order = rng.permutation(len(X))[: n_batches * problem.batch_size].astype(np.int32)
            state = epoch(state, X, y, order.reshape(n_batches, -1))
        layers = jax.block_until_ready(state[0])
        return lambda rows: np.asarray(logits(layers, rows)).argmax(axis=1)

    return fit


def fit_torch(problem):
    import torch

    X, y = torch.from_numpy(problem.X).float(), torch.from_numpy(problem.y)

    def fit():
        torch.manual_seed(0)
        stages = [s for m, n in pairwise(problem.layers) for s in (torch.nn.Linear(m, n), torch.nn.ReLU())]
        network = torch.nn.Sequential(*stages[:-1])
        optimiser = torch.optim.Adam(network.parameters(), RATE, fused=True)
        for _ in range(problem.n_epochs):
            for batch in torch.randperm(len(X)).split(problem.batch_size):
                optimiser.zero_grad()
                torch.nn.functional.cross_entropy(network(X[batch]), y[batch]).backward()
                optimiser.step()
        return lambda rows: network(torch.from_numpy(rows).float()).argmax(dim=1).numpy()

    return fit


def _predict_proba(library, problem):
    model = _estimator("scikit-learn" if library == "NumPy" else library, problem)
    model.fit(problem.X[:20_000], problem.y[:20_000])
    if library != "NumPy":
        return model.predict_proba
    (first, second), (first_bias, second_bias) = model.coefs_, model.intercepts_

    def by_hand(rows):
        scores = np.maximum(rows @ first + first_bias, 0) @ second + second_bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    return by_hand


def predict_all(library, problem):
    return partial(_predict_proba(library, problem), problem.X)


def predict_one_by_one(library, problem):
    predict, rows = _predict_proba(library, problem), list(problem.X[:ONE_ROW_CALLS, None])
    return lambda: [predict(row) for row in rows]


def predict_frames_one_by_one(library, problem):
    import pandas as pd

    frame = pd.DataFrame(problem.X).add_prefix("x")
    model, rows = _estimator(library, problem).fit(frame, problem.y), [frame[i : i + 1] for i in range(ONE_ROW_CALLS)]
    return lambda: [model.predict_proba(row) for row in rows]


def training_accuracy(problem, predict):
    return np.mean(predict(problem.X) == problem.y)


def probability_accuracy(problem, probabilities):
    labels = np.reshape(probabilities, (-1, problem.layers[-1])).argmax(axis=1)
    return np.mean(labels == problem.y[: len(labels)])


def _fit(goal, *size):
    contenders = {name: partial(fit_estimator, name) for name in ("fastnn", "scikit-learn")}
    contenders |= {"JAX": fit_jax, "PyTorch": fit_torch}
    rivals = ("JAX", "scikit-learn", "PyTorch")
    return Race(partial(problem_of, *size), contenders, "accuracy", training_accuracy, goal, rivals)


def _variant(**options):
    """Another activation or solver, beside scikit-learn's."""
    contenders = {name: partial(fit_estimator, name, **options) for name in ("fastnn", "scikit-learn")}
    problem = partial(problem_of, 30_000, (37, 75, 5), 150, 10)
    return Race(problem, contenders, "accuracy", training_accuracy, 2, ("scikit-learn",))


def _predict(goal, rival, contender, n_rows):
    contenders = {name: partial(contender, name) for name in ("fastnn", "scikit-learn", rival)}
    problem = partial(problem_of, n_rows, (54, 100, 7))
    return Race(problem, contenders, "accuracy", probability_accuracy, goal, (rival,))


RACES = {
    "mlp fit 20000 16-32-4": _fit(4, 20_000, (16, 32, 4), 32, 10),
    "mlp fit 100000 54-100-7": _fit(4, 100_000, (54, 100, 7), 200, 5),
    "mlp fit 100000 54-100-7 float64": _fit(4, 100_000, (54, 100, 7), 200, 5, np.float64),
    "mlp fit 20000 784-256-128-10": _fit(1.6, 20_000, (784, 256, 128, 10), 128, 3),
    "mlp fit 150 4-32-3": _fit(1, 150, (4, 32, 3), 30, 100),
    "mlp fit 30000 37-75-5 tanh": _variant(activation="tanh"),
    "mlp fit 30000 37-75-5 logistic sgd": _variant(activation="logistic", solver="sgd", learning_rate_init=0.1),
    "mlp fit 30000 37-75-5 lbfgs": _variant(solver="lbfgs"),
    "mlp predict 1000 single frames 54-100-7": _predict(2, "scikit-learn", predict_frames_one_by_one, 20_000),
    "mlp predict 1000 single rows 54-100-7": _predict(3, "NumPy", predict_one_by_one, 20_000),
    "mlp predict 500000 54-100-7": _predict(6, "scikit-learn", predict_all, 500_000),
}
