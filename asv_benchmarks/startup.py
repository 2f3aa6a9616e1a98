"""Seconds to import, and to make a first fit in a new process. Run as a module, it prints them."""

import os
import subprocess
import sys
import tempfile

FITS = {
    "SOM": "SOM().fit(X)",
    "Hopfield": "Hopfield().fit(X.reshape(-1, 2000) > 0)",
    "DenseHopfield": "DenseHopfield().fit(X)",
    "MLPClassifier": "MLPClassifier(max_iter=1).fit(X, X[:, 0] > 0)",
    "minimize_energy": "minimize_energy(np.cov(X.T))",
}


def _seconds(setup, statement, **environment):
    code = f"{setup}\nimport time\nstart = time.perf_counter()\n{statement}\nprint(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment))


def _first_fit(name, **environment):
    setup = f"import numpy as np\nfrom fastnn import {name}\nX = np.random.default_rng(0).normal(size=(2000, 20))"
    return _seconds(setup, FITS[name], **environment)


def track_import():
    return min(_seconds("", "import fastnn") for _ in range(3))


def track_first_fit_with_empty_cache(name):
    with tempfile.TemporaryDirectory() as cache:
        return _first_fit(name, NUMBA_CACHE_DIR=cache)


def track_first_fit_with_full_cache(name):
    return min(_first_fit(name) for _ in range(3))


track_import.unit = "seconds"
for _benchmark in track_first_fit_with_empty_cache, track_first_fit_with_full_cache:
    _benchmark.unit, _benchmark.params, _benchmark.param_names = "seconds", list(FITS), ["model"]
del _benchmark

if __name__ == "__main__":
    print(f"import fastnn: {track_import():.3f} s\n\n| First fit | Empty cache | Full cache |\n|---|---|---|")
    for model in FITS:
        empty, full = track_first_fit_with_empty_cache(model), track_first_fit_with_full_cache(model)
        print(f"| {model} | {empty:.1f} s | {full:.2f} s |")
