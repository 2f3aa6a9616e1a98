"""How many random patterns a rule can hold."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ..data.arguments import check_integer, check_real
from ..data.fitting import draw_seed
from .diagnosis import MemoryWarning
from .memory import Hopfield


class CapacityCurve(NamedTuple):
    """For each load, the probes' mean overlap with their patterns after recall, and the share above 0.9."""

    loads: np.ndarray
    overlaps: np.ndarray
    recalled: np.ndarray


def capacity_curve(
    n_neurons: int = 2000,
    loads: Any = None,
    *,
    rule: str = "hebb",
    noise: float = 0.0,
    n_probes: int = 60,
    random_state: Any = None,
    n_threads: int | None = None,
) -> CapacityCurve:
    """Store random patterns at each load, in patterns per neuron, and recall them with a share `noise` flipped.

    Hebb's rule collapses near a load of 0.138; a little later in a small network.
    """
    n_neurons = check_integer("n_neurons", n_neurons, 2)
    n_probes = check_integer("n_probes", n_probes, 1)
    noise, rng = check_real("noise", noise, 0, 1, "[]"), np.random.default_rng(draw_seed(random_state))
    loads = np.linspace(0.02, 0.24, 12) if loads is None else np.ravel(loads)
    overlaps = np.empty((len(loads), n_probes))
    for place, load in enumerate(loads):
        n_patterns = max(1, round(check_real("Each load", load, 0, np.inf, "()") * n_neurons))
        patterns = rng.integers(2, size=(n_patterns, n_neurons), dtype=bool)
        sources = patterns[np.arange(n_probes) % n_patterns]
        with warnings.catch_warnings(action="ignore", category=MemoryWarning):
            memory = Hopfield(rule, random_state=rng, n_threads=n_threads).fit(patterns)
        overlaps[place] = 2 * (memory.recall(sources ^ (rng.random(sources.shape) < noise)) == sources).mean(axis=1) - 1
    return CapacityCurve(loads, overlaps.mean(axis=1), (overlaps > 0.9).mean(axis=1))
