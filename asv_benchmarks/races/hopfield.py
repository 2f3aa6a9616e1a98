"""Hopfield memories: store by Hebb's rule, then recall every probe to its end."""

import warnings
from functools import partial

import numpy as np

from .. import datasets
from .race import Race


def recall_fastnn(problem):
    from fastnn import Hopfield

    patterns, probes, _ = problem
    warnings.filterwarnings("ignore", ".*stored patterns")
    return lambda: Hopfield(rule="hebb").fit(patterns).recall(probes)


def recall_by_products(problem):
    """Synchronous updates through the patterns, dropping each probe once it settles or cycles."""
    patterns, probes, _ = problem

    def recall():
        P, states = patterns.astype(np.float32), probes.astype(np.float32)
        moving, S, before = np.arange(len(states)), states, states
        while len(moving):
            after = ((S @ P.T) @ P - len(P) * S > 0).astype(np.float32) * 2 - 1
            changed = (after != S).any(axis=1) & (after != before).any(axis=1)
            before, S = S[changed], after[changed]
            states[moving[~changed]] = after[~changed]
            moving = moving[changed]
        return states

    return recall


def recall_hopfieldnetwork(problem):
    from hopfieldnetwork import HopfieldNetwork

    patterns, probes, _ = problem

    def recall():
        network = HopfieldNetwork(N=patterns.shape[1])
        network.train_pattern(patterns.T.astype(float))
        states = probes.copy()
        for state in states:
            network.set_initial_neurons_state(state)
            network.update_neurons(0, "async", run_max=True)
            state[:] = network.S
        return states

    return recall


def neurons_right(problem, states):
    return np.mean(states == problem[2])


def _recall(goal, *size, rival="matrix products"):
    contenders = {
        "fastnn": recall_fastnn,
        "matrix products": recall_by_products,
        "hopfieldnetwork": recall_hopfieldnetwork,
    }
    problem = partial(datasets.memories, *size)
    return Race(problem, contenders, "neurons right", neurons_right, goal, (rival,))


RACES = {
    "hopfield 1024 neurons 80 patterns 1000 probes": _recall(6, 1024, 80, 1000),
    "hopfield 4096 neurons 300 patterns 200 probes": _recall(3, 4096, 300, 200),
    "hopfield 64 neurons 5 patterns 150 probes": _recall(1, 64, 5, 150, rival="hopfieldnetwork"),
}
