"""Self-organizing maps. Every contender gets the same start, and the same first and last width."""

import importlib
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import datasets
from .race import Race

RATES = (0.5, 0.01)


class Problem(NamedTuple):
    X: np.ndarray
    start: np.ndarray
    n_epochs: int
    sigma: tuple[float, float]


def training_problem(data, n_rows, n_columns, side, n_epochs=10, dtype=np.float32):
    X = data(n_rows, n_columns).astype(dtype)
    start = X[np.random.default_rng(0).choice(n_rows, side * side, replace=n_rows < side * side)]
    return Problem(X, start.reshape(side, side, -1), n_epochs, (side / 4, 1.0))


def search_problem(*size):
    problem = training_problem(datasets.clusters, *size)
    return problem._replace(start=fit_fastnn(problem)())


def fit_fastnn(problem, **options):
    from fastnn import SOM

    X, start, n_epochs, sigma = problem
    som = SOM(
        start.shape[:2], topology="rectangular", n_epochs=n_epochs, sigma=sigma, init=start, random_state=0
    ).set_params(**options)
    return lambda: som.fit(X).weights_


def fit_fastersom(problem, device="cpu"):
    from fastersom import SOM

    X, start, n_epochs, (first, last) = problem
    # Its schedule reaches the final width one epoch after the last, so aim it that much further.
    beyond = first * (last / first) ** (n_epochs / (n_epochs - 1))
    som = SOM(*start.shape[:2], n_epochs, first, beyond, init=start, device=device)
    return lambda: som.fit(X).weights_


def fit_xpysom(problem, library="numpy"):
    from xpysom import XPySom

    X, start, n_epochs, (first, last) = problem
    beyond = first * (last / first) ** (n_epochs / (n_epochs - 1))

    def fit():
        som = XPySom(*start.shape, sigma=first, sigmaN=beyond, std_coeff=1, xp=importlib.import_module(library))
        som._weights = start.copy()
        som.train(X, n_epochs)
        return som._weights

    return fit


def fit_minisom(problem):
    from minisom import MiniSom

    X, start, n_epochs, (first, last) = problem

    def fit():
        som = MiniSom(*start.shape, sigma=first, learning_rate=RATES[0], random_seed=0)
        som._learning_rate_decay_function = lambda rate, t, n: rate * (RATES[1] / rate) ** (t / n)
        som._sigma_decay_function = lambda sigma, t, n: sigma * (last / sigma) ** (t / n)
        som._weights = start.astype(np.float64)
        som.train(X, n_epochs * len(X), random_order=True)
        return som.get_weights()

    return fit


def predict_fastnn(problem):
    from fastnn import SOM

    som = SOM(problem.start.shape[:2], n_epochs=0, init=problem.start).fit(problem.X[:10])
    return lambda: som.predict(problem.X)


def predict_faiss(problem):
    import faiss

    index = faiss.IndexFlatL2(problem.X.shape[1])
    index.add(_codebook(problem.start).astype(np.float32))
    return lambda: index.search(problem.X, 1)[1][:, 0]


def predict_kmeans(problem):
    from sklearn.cluster import KMeans

    codebook = _codebook(problem.start).astype(problem.X.dtype)
    kmeans = KMeans(len(codebook), init=codebook, max_iter=1).fit(codebook)
    kmeans.cluster_centers_ = codebook
    return lambda: kmeans.predict(problem.X)


def _codebook(weights):
    return np.asarray(weights, np.float64).reshape(-1, weights.shape[-1])


def quantization_error(problem, weights):
    from sklearn.metrics import pairwise_distances_argmin_min

    return pairwise_distances_argmin_min(problem.X[:10_000].astype(float), _codebook(weights))[1].mean()


def winner_distance(problem, winners):
    return np.linalg.norm(problem.X - _codebook(problem.start)[winners], axis=1).mean()


def _batch(goal, *size, **options):
    contenders = {"fastnn": fit_fastnn, "fastersom": fit_fastersom, "XPySom": fit_xpysom}
    problem = partial(training_problem, *size, **options)
    return Race(problem, contenders, "quantization error", quantization_error, goal, ("fastersom", "XPySom"))


def _on_card(*size):
    """The time includes the copy from the host."""
    contenders = {
        "fastnn": partial(fit_fastnn, device="cuda"),
        "fastersom": partial(fit_fastersom, device="cuda"),
        "XPySom": partial(fit_xpysom, library="cupy"),
    }
    return _batch(2, datasets.clusters, *size)._replace(contenders=contenders)


def _online(dtype):
    contenders = {"fastnn": partial(fit_fastnn, algorithm="online", learning_rate=RATES), "MiniSom": fit_minisom}
    problem = partial(training_problem, datasets.clusters, 20_000, 16, 20, n_epochs=3, dtype=dtype)
    return Race(problem, contenders, "quantization error", quantization_error, 100, ("MiniSom",))


def _predict(goal, *size):
    contenders = {"fastnn": predict_fastnn, "FAISS": predict_faiss, "KMeans": predict_kmeans}
    problem = partial(search_problem, *size)
    return Race(problem, contenders, "quantization error", winner_distance, goal, ("FAISS", "KMeans"))


RACES = {
    "som batch 200000x16 20x20": _batch(12, datasets.clusters, 200_000, 16, 20),
    "som batch 200000x16 20x20 float64": _batch(12, datasets.clusters, 200_000, 16, 20, dtype=np.float64),
    "som batch 50000x64 30x30": _batch(10, datasets.clusters, 50_000, 64, 30),
    "som batch 10000x784 30x30": _batch(6, datasets.clusters, 10_000, 784, 30),
    "som batch 10000x784 30x30 patches": _batch(6, datasets.patches, 10_000, 784, 30),
    "som batch 50000x32 100x100": _batch(20, datasets.clusters, 50_000, 32, 100),
    "som batch 20000x256 30x30 noise": _batch(2, datasets.noise, 20_000, 256, 30),
    "som batch 150x4 8x8": _batch(1, datasets.clusters, 150, 4, 8),
    "som batch 31001x37 23x23 float64": _batch(10, datasets.clusters, 31_001, 37, 23, dtype=np.float64),
    "som online 20000x16 20x20": _online(np.float32),
    "som online 20000x16 20x20 float64": _online(np.float64),
    "som predict 500000x16 20x20": _predict(2, 500_000, 16, 20),
    "som predict 200000x64 30x30": _predict(2.5, 200_000, 64, 30),
}

CARD_RACES = {
    "card 10000000x16 32x32": _on_card(10_000_000, 16, 32),
    "card 2000000x64 64x64": _on_card(2_000_000, 64, 64),
    "card 500000x784 32x32": _on_card(500_000, 784, 32),
}
