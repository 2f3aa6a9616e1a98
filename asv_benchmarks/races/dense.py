"""Softmax retrieval of real-valued patterns: three steps from noisy probes, in float32."""

import warnings
from functools import partial

import numpy as np

from .. import datasets
from .race import Race

N_STEPS = 3


def problem_of(n_patterns, n_neurons, n_probes, beta):
    rng, patterns = np.random.default_rng(1), datasets.noise(n_patterns, n_neurons)
    sources = patterns[rng.integers(n_patterns, size=n_probes)]
    return patterns, sources + 0.5 * rng.standard_normal(sources.shape, np.float32), sources, beta


def recall_fastnn(problem):
    from fastnn import DenseHopfield

    patterns, probes, _, beta = problem
    warnings.filterwarnings("ignore", ".*not stable")
    return partial(DenseHopfield(beta=beta, similarity="dot", max_steps=N_STEPS, tol=0).fit(patterns).recall, probes)


def recall_torch(problem, is_fused):
    import torch

    patterns, probes, beta = torch.from_numpy(problem[0]), torch.from_numpy(problem[1]), problem[3]

    def step(states):
        if not is_fused:
            return torch.softmax(beta * states @ patterns.T, dim=1) @ patterns
        heads = (tensor[None, None] for tensor in (states, patterns, patterns))
        return torch.nn.functional.scaled_dot_product_attention(*heads, scale=beta)[0, 0]

    def recall():
        states, moving = probes.clone(), torch.arange(len(probes))
        for _ in range(N_STEPS):
            before = states[moving]
            states[moving] = after = step(before)
            if not len(moving := moving[(after != before).any(dim=1)]):  # Settled probes are dropped, as in fastnn.
                break
        return states.numpy()

    return recall


def _race(*size):
    peers = {
        "PyTorch": partial(recall_torch, is_fused=False),
        "PyTorch attention": partial(recall_torch, is_fused=True),
    }
    contenders, problem = {"fastnn": recall_fastnn} | peers, partial(problem_of, *size)
    return Race(problem, contenders, "mean error", lambda p, states: abs(states - p[2]).mean(), 2, tuple(peers))


RACES = {
    "dense 20000 patterns of 64, 1000 probes, beta 0.2": _race(20_000, 64, 1000, 0.2),
    "dense 5000 patterns of 784, 500 probes, beta 1": _race(5000, 784, 500, 1.0),
}
