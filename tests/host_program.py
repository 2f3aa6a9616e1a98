"""Fits every model in the ways that a host program might. `test_hosts.py` runs it under each threading layer."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from fastnn import SOM, Hopfield, MLPRegressor


def fit_all(_=None):
    X = np.random.default_rng(0).normal(size=(6000, 30))
    som = SOM((12, 12), n_epochs=2, n_threads=2).fit(X)
    network = MLPRegressor(hidden_layer_sizes=100, batch_size=256, max_iter=2, random_state=0, n_threads=2).fit(
        X, X[:, 0]
    )
    states = X.reshape(-1, 600) > 0
    recalled = Hopfield("hebb", n_threads=2).fit(states[:20]).recall(states)
    return som.weights_.tobytes() + network.predict(X).tobytes() + recalled.tobytes()


@numba.njit(parallel=True)
def hosts_own_loop(n):
    total = 0
    for i in numba.prange(n):
        total += i
    return total


def fit_after_the_main_thread_ends(expected):
    threading.main_thread().join()
    print("late thread", fit_all() == expected)


if __name__ == "__main__":
    hosts_own_loop(100)
    expected = fit_all()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print("fork", set(pool.map_async(fit_all, range(2)).get(200)) == {expected})
    with ThreadPoolExecutor(4) as pool:
        print("threads", set(pool.map(fit_all, range(8))) == {expected})
    print("layer", numba.threading_layer())
    threading.Thread(target=fit_after_the_main_thread_ends, args=(expected,)).start()
