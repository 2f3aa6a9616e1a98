"""Uses every model in the ways that a host program might. `test_hosts.py` runs each of them in a fresh process."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from sklearn.model_selection import GridSearchCV

import fastnn
from fastnn import SOM, Hopfield, MLPRegressor

from .every_model import FITS, LABELS, STATES, X, answers, fit_and_answer, fitted

LARGE = np.random.default_rng(0).normal(size=(6000, 30))


def fit_large(_=None):
    """Large enough for the thread pool."""
    som = SOM((12, 12), n_epochs=2, n_threads=2).fit(LARGE)
    network = MLPRegressor(hidden_layer_sizes=100, batch_size=256, max_iter=2, random_state=0, n_threads=2)
    states = LARGE.reshape(-1, 600) > 0
    recalled = Hopfield("hebb", n_threads=2).fit(states[:20]).recall(states)
    return som.weights_.tobytes() + network.fit(LARGE, LARGE[:, 0]).predict(LARGE).tobytes() + recalled.tobytes()


def fit_all(_=None):
    return fit_large() + b"".join(fit_and_answer(name).tobytes() for name in FITS)


@numba.njit(parallel=True)
def hosts_own_loop(n):
    total = 0
    for i in numba.prange(n):
        total += i
    return total


def fit_after_the_main_thread_ends(expected):
    threading.main_thread().join()
    print("late thread", fit_all() == expected)


def pools(*methods):
    hosts_own_loop(100)
    expected = fit_all()
    for method in methods:
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, set(pool.map_async(fit_all, range(2)).get(600)) == {expected})
    with ThreadPoolExecutor(4) as pool:
        print("threads", set(pool.map(fit_all, range(3))) == {expected})
        shared = [{result.tobytes() for result in pool.map(answers, [fitted(name)] * 12)} for name in FITS]
        print("shared", all(len(results) == 1 for results in shared))
    print("layer", numba.threading_layer())
    threading.Thread(target=fit_after_the_main_thread_ends, args=(expected,)).start()


def grid_searches():
    def score(model, X, y=None):
        return model.recall(X).mean() if hasattr(model, "recall") else model.score(X, y)

    for name in (
        "SOM",
        "SOMClassifier",
        "MLPClassifier",
        "LPMaskClassifier",
        "CascadeClassifier",
        "Hopfield",
        "DenseHopfield",
    ):
        model, data = fitted(name), (STATES,) if "Hopfield" in name else (X, LABELS)
        searches = [GridSearchCV(model, {"n_threads": [1, 2]}, scoring=score, cv=2, n_jobs=n) for n in (1, 2)]
        print(len({s for search in searches for s in search.fit(*data).cv_results_["mean_test_score"]}))


def interruptions():
    """Each fit would run for minutes."""
    fit_all()
    rows, states = np.tile(LARGE, (10, 1)), np.random.default_rng(0).random((3000, 3000)) < 0.5
    endless = [
        lambda: SOM((30, 30), n_epochs=10**5).fit(rows),
        lambda: SOM((30, 30), n_epochs=10**5, algorithm="online").fit(rows),
        lambda: MLPRegressor(max_iter=10**5).fit(rows, rows[:, 0]),
        lambda: Hopfield("storkey").fit(states),
        lambda: Hopfield("hebb", temperature=5, max_sweeps=10**8).fit(states[:9]).recall(states[:99]),
        lambda: fastnn.minimize_energy(np.cov(LARGE.T), n_sweeps=10**9),
        lambda: fastnn.LPMaskClassifier().fit(rows, (9 * rows[:, 0]).astype(int)),
        lambda: fastnn.MLPForecaster(n_networks=500, hidden_layer_sizes=64).fit(np.sin(rows[:, 0])),
        lambda: fastnn.NetworkSearch(MLPRegressor(max_iter=10**5)).fit(rows, rows[:, 0]),
        lambda: fastnn.PrunedMLP(MLPRegressor(max_iter=10**5)).fit(rows, rows[:, 0]),
        lambda: fastnn.CascadeRegressor(10**4, early_stopping=False).fit(rows, rows[:, 0] ** 2),
    ]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for fit in endless:
        # The timer's thread can run only if the kernels release the GIL.
        threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            print(type(fit()).__name__)
        except KeyboardInterrupt:
            print("stopped")


def compiled_after_filling():
    def signatures():
        modules = [module for name, module in sys.modules.items() if name.startswith("fastnn.kernels")]
        kernels = {
            k for module in modules for k in vars(module).values() if getattr(k, "targetoptions", {}).get("nogil")
        }
        return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

    fastnn.fill_cache()
    before = signatures()
    fit_all()
    for dtype in np.float32, np.int16:
        rows = np.asfortranarray((9 * LARGE).astype(dtype))
        (
            SOM().fit(rows).best_units(rows),
            fastnn.MLPClassifier(max_iter=1).fit(rows, rows[:, 0] % 3 > 1).predict(rows[:5]),
        )
    print(signatures() - before)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
