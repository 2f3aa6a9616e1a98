"""Split a graph's nodes in two so that the most edges cross: max-cut, as the minimum of an energy.

Usage: python examples/max_cut.py [graph.txt]
A file has a header line, then `i j weight` for each edge, numbered from 1. Without one, the graph is random.
"""

import sys

import numpy as np
from scipy import sparse

from fastnn import minimize_energy


def main(graph=None):
    if graph:
        first, second, weight = np.loadtxt(graph, skiprows=1, unpack=True)
        size = int(max(first.max(), second.max()))
        edges = sparse.coo_array((weight, (first.astype(int) - 1, second.astype(int) - 1)), shape=(size, size))
    else:
        edges = sparse.coo_array(np.triu(np.random.default_rng(0).random((2000, 2000)) < 0.01, 1), dtype=float)

    # With negative couplings, each edge adds its weight to the energy, or takes it off if it is cut.
    for name, n_sweeps in ("Descent alone", 0), ("Annealing", 5000):
        minima = minimize_energy(-(edges + edges.T), n_sweeps=n_sweeps, random_state=0)
        cuts = (edges.sum() - minima.energies) / 2
        print(f"{name}: the best of {len(cuts)} runs cuts {cuts.max():,.0f} of {edges.sum():,.0f}")
    print("The sides have", *np.bincount(minima.best_state > 0), "nodes")


if __name__ == "__main__":
    main(*sys.argv[1:])
