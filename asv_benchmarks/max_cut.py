"""The best cuts of G-set graphs: dwave-samplers' in 64 runs of 1,000 sweeps, and fastnn's in the time that took."""

import argparse
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from fastnn import minimize_energy

from .races.annealing import anneal_dwave

N_SEEDS = 5


def couplings(path):
    size, (first, second, weight) = int(path.read_text().split()[0]), np.loadtxt(path, skiprows=1, unpack=True)
    edges = sparse.coo_array((weight, (first.astype(int) - 1, second.astype(int) - 1)), shape=(size, size))
    return sparse.csr_array(-(edges + edges.T))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+", type=Path)
    print(f"| Graph | Seconds | dwave-samplers | fastnn, {N_SEEDS} seeds |\n" + "|---" * 4 + "|")
    for path in parser.parse_args().graphs:
        weights = couplings(path)
        minimize_energy(weights, n_sweeps=1)  # Compiles what is not cached yet.
        run, start = anneal_dwave(weights), time.perf_counter()
        energies, seconds = [run().min()], time.perf_counter() - start
        for seed in range(N_SEEDS):
            energies.append(minimize_energy(weights, n_sweeps=10**9, time_limit=seconds, random_state=seed).best_energy)
        theirs, *ours = (f"{(-weights.sum() / 2 - energy) / 2:.0f}" for energy in energies)
        print(f"| {path.stem} | {seconds:.1f} | {theirs} | {', '.join(ours)} |", flush=True)


if __name__ == "__main__":
    main()
