"""The public methods on small, wide and long tables in every form, each beside a peer or plain NumPy.

It prints each method's least, median and greatest ratio, and then the worst cases. For one thread, set
NUMBA_NUM_THREADS=1 and OMP_NUM_THREADS=1.
"""

import argparse
import re
import time
import timeit
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import sparse

from . import datasets
from .methods import FAMILIES

SHAPES = [(150, 5), (150, 4999), (10_000, 1), (10_000, 37), (10_000, 529), (2_000_000, 7)]
FORMS = {
    "float32": lambda X: X,
    "float64": lambda X: X.astype(np.float64),
    "integer": lambda X: (10 * X).astype(np.int16),
    "Fortran": lambda X: np.asfortranarray(X, np.float64),
    "frame": lambda X: pd.DataFrame(X.astype(np.float64)).add_prefix("x"),
    "sparse": lambda X: sparse.csr_array(X * (np.quantile(X[:999], 0.9) < X)),
}


def seconds(call):
    """The best of as many calls as a fiftieth of a second allows, after one that warms up."""
    first = timeit.timeit(call, number=1)
    if first < 1:  # It may have been loading a kernel.
        first = timeit.timeit(call, number=1)
    return min(timeit.repeat(call, number=1, repeat=int(np.clip(0.02 / first, 1, 30))))


def measure(pattern):
    for shape in SHAPES:
        rows = (datasets.patches if shape[1] == 529 else datasets.clusters)(*shape)
        for form, convert in FORMS.items():
            X = convert(rows)
            for family, methods in FAMILIES.items():
                case = f"{shape[0]}x{shape[1]} {form}"
                if re.search(pattern, f"{family} {case}"):
                    pairs = methods(X)
                    time.sleep(0.1)  # BLAS threads spin for a while after the last peer.
                    ours = [seconds(own) for own, _ in pairs.values()]
                    known = {peer: seconds(peer) for peer in {peer for _, peer in pairs.values()}}
                    for (name, (_, peer)), own in zip(pairs.items(), ours, strict=True):
                        yield f"{family}.{name}", case, known[peer] / own, own


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="?", default="", help="a regular expression for the family, shape and form")
    parser.add_argument("--worst", type=int, default=15)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results, ratios = list(measure(arguments.cases)), defaultdict(list)
    for method, case, ratio, _ in results:
        ratios[method].append((ratio, case))
    print("| Method | Least | On | Median | Greatest |\n" + "|---" * 5 + "|")
    for method, found in ratios.items():
        (least, case), median = min(found), np.median([ratio for ratio, _ in found])
        print(f"| {method} | {least:.1f}x | {case} | {median:.1f}x | {max(found)[0]:.0f}x |")
    print(f"\n{sum(result[2] < 1 for result in results)} of {len(results)} cases are slower than their peer.")
    for method, case, ratio, own in sorted(results, key=lambda result: result[2])[: arguments.worst]:
        print(f"{ratio:.2f}x {method} {case}: {1000 * own:.3f} ms")


if __name__ == "__main__":
    main()
