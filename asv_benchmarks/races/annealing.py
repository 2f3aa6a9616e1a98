"""Annealing: 64 runs of 1,000 sweeps, with each library's own temperatures. A peer gets its model ready-made."""

import os
from functools import partial

import numpy as np
from scipy import sparse

from .. import datasets
from .race import Race

N_RUNS, N_SWEEPS = 64, 1000


def anneal_fastnn(weights):
    from fastnn import minimize_energy

    return lambda: minimize_energy(weights, n_runs=N_RUNS, n_sweeps=N_SWEEPS, random_state=0).energies


def _ising_model(weights):
    import dimod

    upper = sparse.triu(weights, 1).tocoo()
    return dimod.BQM.from_numpy_vectors(np.zeros(weights.shape[0]), (upper.row, upper.col, -upper.data), 0, "SPIN")


def anneal_dwave(weights):
    from dwave.samplers import SimulatedAnnealingSampler

    sample, model = SimulatedAnnealingSampler().sample, _ising_model(weights)
    return lambda: sample(model, num_reads=N_RUNS, num_sweeps=N_SWEEPS, seed=0).record.energy


def anneal_openjij(weights):
    from openjij import SASampler

    model = _ising_model(weights)
    return lambda: SASampler().sample(model, num_reads=N_RUNS, num_sweeps=N_SWEEPS, sparse=True, seed=1).record.energy


def anneal_openjij_threads(weights):
    """OpenJij's other entry point, which can share its runs among threads."""
    from openjij import SASampler

    terms, n_threads = dict(_ising_model(weights).quadratic), os.cpu_count()
    return lambda: SASampler().sample_hubo(terms, "SPIN", N_SWEEPS, N_RUNS, n_threads, seed=1).record.energy


def _race(*size, **options):
    contenders = {
        "fastnn": anneal_fastnn,
        "dwave-samplers": anneal_dwave,
        "OpenJij": anneal_openjij,
        "OpenJij threads": anneal_openjij_threads,
    }
    problem = partial(datasets.spin_glass, *size, **options)
    return Race(problem, contenders, "mean energy", lambda _, energies: np.mean(energies), 30, tuple(contenders)[1:])


RACES = {
    "anneal 2000 spins degree 20": _race(2000, 20),
    "anneal 2000 spins degree 20 real": _race(2000, 20, is_real=True),
    "anneal 300 spins dense real": _race(300, 299, is_real=True),
}
