"""How time and peak memory, beyond the input, grow with ten times the rows, columns, units or patterns."""

import timeit
import tracemalloc
import warnings

import numpy as np

import fastnn

from . import datasets


def a_map(rows=40_000, columns=20, units=200):
    X = datasets.clusters(rows, columns)
    return lambda: fastnn.SOM((10, units // 10), n_epochs=5).fit(X).quantization_error(X)


def a_perceptron(rows=40_000, columns=20, units=50):
    X, y = datasets.labelled(rows, columns, 3)
    return lambda: fastnn.MLPClassifier(units, max_iter=2).fit(X, y).predict(X)


def a_memory(rows=500, columns=2000, patterns=20):
    stored, probes, _ = datasets.memories(columns, patterns, rows)
    return lambda: fastnn.Hopfield("hebb").fit(stored).recall(probes)


def a_dense_memory(rows=200, columns=50, patterns=2000):
    stored, probes = datasets.noise(patterns, columns), datasets.noise(rows, columns)
    return lambda: fastnn.DenseHopfield(beta=1, max_steps=2).fit(stored).recall(probes)


def masks(rows=10_000, columns=4):
    X, y = datasets.labelled(rows, columns, 2)
    return lambda: fastnn.LPMaskClassifier("linear", max_masks=1).fit(X, y).predict(X)


def a_forecaster(rows=1000):
    y = np.sin(np.arange(rows) / 2) + datasets.noise(rows, 1)[:, 0]
    return lambda: fastnn.MLPForecaster(12, random_state=0).fit(y).predict(12)


def cost(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(timeit.repeat(call, number=1, repeat=3)), peak])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Fit and use | Time and memory at ten times the |\n|---|---|")
    for job in a_map, a_perceptron, a_memory, a_dense_memory, masks, a_forecaster:
        base, sizes = cost(job()), zip(job.__code__.co_varnames, job.__defaults__, strict=False)
        cells = ["{}: {:.1f}x, {:.1f}x".format(name, *cost(job(**{name: 10 * n})) / base) for name, n in sizes]
        print(f"| {job.__name__.replace('_', ' ').capitalize()} | {'; '.join(cells)} |", flush=True)
