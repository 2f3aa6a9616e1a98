"""Fits on files beside the same fits in memory, and on two one-thread workers beside two threads.

It writes 6.5 GB into a folder, and needs Linux and the `dask` extra.
"""

import argparse
import multiprocessing
import re
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from fastnn import SOM, MLPClassifier

from .datasets import labelled

BLOCK = 10**6
MODELS = {
    "SOM": SOM((20, 20), n_epochs=5, n_threads=2),
    "MLP": MLPClassifier((64, 64), max_iter=2, random_state=0, n_threads=2),
}


def write(folder, n_rows):
    """Noisy copies of one block."""
    (X, y), rng = labelled(BLOCK, 16, 4), np.random.default_rng(0)
    with (folder / "X").open("wb") as rows, (folder / "y").open("wb") as labels:
        for _ in range(n_rows // BLOCK):
            rows.write(X + rng.standard_normal((1000, 16), np.float32).repeat(1000, 0) / 100)
            labels.write(y.astype(np.int8))


def mapped(folder, n_rows):
    return np.memmap(folder / "X", np.float32, "r", shape=(n_rows, 16)), np.memmap(
        folder / "y", np.int8, "r", shape=n_rows
    )


def private_megabytes():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def timed(model, X, y, test):
    """The seconds of a fit, the peak of private memory, and the score."""
    peaks, done = [0], threading.Event()

    def watch():
        while not done.wait(0.02):
            peaks.append(private_megabytes())

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    done.set()
    return seconds, max(peaks), abs(model.score(*test))


def run(name, folder, n_rows, place):
    model, (X, y) = MODELS[name], mapped(folder, n_rows)
    test = np.array(X[:100_000]), np.array(y[:100_000])
    X.max()  # Into the page cache.
    if place != "workers":
        model.fit(test[0][:20_000], test[1][:20_000])
        return timed(model, *((np.array(X), np.array(y)) if place == "memory" else (X, y)), test)

    import dask.array as da
    from distributed import Client, wait

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        blocks = [
            da.from_delayed(_block(folder, n_rows, at), (BLOCK, 16), np.float32) for at in range(0, n_rows, BLOCK)
        ]
        wait(X := da.concatenate(blocks).persist())
        model.set_params(n_threads=None).fit(X[:: n_rows // 20_000], y[:: n_rows // 20_000])
        return timed(model, X, np.array(y), test)


def _block(folder, n_rows, start):
    from dask import delayed

    return delayed(lambda: np.array(mapped(folder, n_rows)[0][start : start + BLOCK]))()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", default="", help="a regular expression for the model and the place")
    arguments = parser.parse_args()
    if not (arguments.folder / "X").exists():
        write(arguments.folder, 100 * BLOCK)
    print("| Fit | Rate over memory's | Seconds | Private MB | Score | In memory |\n" + "|---" * 6 + "|")
    # The rate in memory is taken on at most 20 million rows, so that they fit.
    cases = ("SOM", 100, "file"), ("SOM", 20, "workers"), ("MLP", 20, "file"), ("MLP", 20, "workers")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        usual = {}
        for name, millions, place in filter(lambda case: re.search(arguments.cases, f"{case[0]} {case[2]}"), cases):
            usual[name] = usual.get(name) or fresh.submit(run, name, arguments.folder, 20 * BLOCK, "memory").result()
            seconds, peak, score = fresh.submit(run, name, arguments.folder, millions * BLOCK, place).result()
            rate, memory = millions / 20 * usual[name][0] / seconds, f"{peak:.0f}" if place == "file" else ""
            figures = f"{rate:.0%} | {seconds:.1f} | {memory} | {score:.4f} | {usual[name][2]:.4f}"
            print(f"| {name}, {millions} million rows, {place} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
