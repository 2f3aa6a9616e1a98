"""Each kernel alone, on one thread. A case gives the call to time, and a measure of what it returns."""

import numpy as np
from scipy import sparse

from fastnn.kernels import hopfield, mlp, som
from fastnn.kernels.arrays import kernel_rows, padded_zeros
from fastnn.kernels.hopfield import dense
from fastnn.kernels.matmul import matmul

from . import datasets
from .tracking import Tracked

GRID = som.Grid((20, 20), hexagonal=True)


def matrix_product():
    left, right = datasets.noise(500, 300), datasets.noise(300, 200)
    return lambda: matmul(left, right, dtype=np.float32), lambda out: abs(out - left.astype(float) @ right).max()


def _rows_and_codebook():
    X = datasets.clusters(30_000, 32)
    return X, X[: GRID.n_units].astype(float)


def _quantization_error(X):
    return lambda codebook: som.NearestUnits(codebook).measure(X)[1].mean()


def som_search():
    X, codebook = _rows_and_codebook()
    return lambda: som.NearestUnits(codebook).measure(X, 2), lambda found: found[1][:, 0].mean()


def som_sparse_search():
    X = sparse.random_array((5000, 5000), density=0.01, format="csr", rng=0)
    codebook = X[: GRID.n_units].toarray()
    return lambda: som.NearestUnits(codebook).measure(kernel_rows(X)), lambda found: found[1].mean()


def som_batch_rule():
    X, codebook = _rows_and_codebook()
    winners, rule = (
        som.NearestUnits(codebook).winners(X),
        som.BatchRule(GRID, som.GAUSSIAN, np.array([X.min(0), X.max(0)])),
    )

    def run():
        rule.sums.add(kernel_rows(X), winners)
        rule.update(codebook, 0.3)
        return codebook

    return run, _quantization_error(X)


def som_online_rule():
    X, codebook = _rows_and_codebook()

    def run():
        rule = som.OnlineRule(
            codebook, GRID, som.GAUSSIAN, som.EUCLIDEAN, som.Schedule((5.0, 1.0), (0.5, 0.01), len(X))
        )
        rule.train(X, np.arange(len(X)))
        return rule.codebook()

    return run, _quantization_error(X)


def _recall(store):
    patterns, probes, sources = datasets.memories(1000, 70, 500)
    network, words = store(hopfield.PatternBits(hopfield.pack(patterns > 0), 1000)), hopfield.pack(probes > 0)
    return lambda: hopfield.recall(network, words), lambda out: np.mean(hopfield.signs(out.states, 1000) == sources)


def hopfield_hebb():
    return _recall(lambda bits: hopfield.hebb(bits, np.ones(len(bits), int), 1e-3))


def hopfield_projection():
    return _recall(hopfield.projection)


def hopfield_storkey():
    return _recall(hopfield.storkey)


def hopfield_dense():
    patterns, probes, sources = datasets.memories(100, 5000, 500)
    stored = dense.RealPatterns(patterns, np.zeros(len(patterns)), np.float32)
    return lambda: dense.mix(stored, probes, 0.3)[0], lambda mixed: np.mean(np.sign(mixed) == sources)


def hopfield_annealing():
    weights, starts = datasets.spin_glass(1000, 20), datasets.noise(32, 1000)

    def run():
        annealer = hopfield.Annealer(kernel_rows(weights), np.zeros(1000), starts, 0)
        annealer.prepare(0.5)
        annealer.sweep(np.geomspace(4, 0.5, 300))
        return annealer.states()

    return run, lambda states: -((states @ weights) * states).sum(axis=1).mean() / 2


def _network():
    layout = mlp.make_layout((40, 90, 50, 5), mlp.ACTIVATIONS["tanh"], mlp.ACTIVATIONS["softmax"], np.float32)
    parameters = mlp.zero_parameters(layout, np.float32)
    for layer in mlp.layer_views(parameters[0], layout):
        layer[:] = datasets.noise(*layer.shape) / len(layer) ** 0.5
    return *datasets.labelled(20_000, 40, 5), layout, parameters


def mlp_training():
    X, y, layout, parameters = _network()
    start = parameters.copy()

    def run():
        parameters[:], moments = start, padded_zeros(2, start.size, np.float32)
        trainer = mlp.Trainer(layout, parameters[0], moments, X, mlp.make_scaling(40), y[:, None], batch_size=100)
        return trainer.run_epoch(np.arange(len(X)), mlp.Solver())

    return run, sum


def mlp_prediction():
    X, _, layout, parameters = _network()
    out = np.empty((len(X), 5))
    return lambda: mlp.predict(X, mlp.make_scaling(40), layout, parameters, out), lambda _: abs(
        out.sum(axis=1) - 1
    ).max()


CASES = {
    case.__name__: case
    for case in (
        matrix_product,
        som_search,
        som_sparse_search,
        som_batch_rule,
        som_online_rule,
        hopfield_hebb,
        hopfield_projection,
        hopfield_storkey,
        hopfield_dense,
        hopfield_annealing,
        mlp_training,
        mlp_prediction,
    )
}


class Kernels(Tracked):
    params = (list(CASES),)
    param_names = ("kernel",)

    def prepare(self, name):
        return CASES[name]()
