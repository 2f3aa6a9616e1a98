"""How many random patterns a rule can hold."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..data.arguments import check_integer, check_real
from ..data.fitting import draw_seed
from ..data.types import RandomStateLike
from .diagnosis import MemoryWarning
from .memory import Hopfield


class CapacityCurve(NamedTuple):
    """For each load, the probes' mean overlap with their patterns after recall, and the share above 0.9."""

    loads: np.ndarray
    overlaps: np.ndarray
    recalled: np.ndarray


def capacity_curve(
    n_neurons: int = 2000,
    loads: ArrayLike | None = None,
    *,
    rule: str = "hebb",
    noise: float = 0.0,
    n_probes: int = 60,
    random_state: RandomStateLike = None,
    n_threads: int | None = None,
) -> CapacityCurve:
    """Store random patterns at each load, and recall them.

    Hebb's rule collapses near a load of 0.138; a little later in a small network.

    Parameters
    ----------
    n_neurons : int
    loads : array-like or None
        In patterns per neuron; by default 12 from 0.02 to 0.24.
    rule : str
        As for `Hopfield`.
    noise : float
        The share of each probe's neurons that are flipped.
    n_probes : int
        At each load.
    random_state : int, RandomState, Generator or None
    n_threads : int or None

    Returns
    -------
    curve : CapacityCurve
        The `loads`, the mean `overlaps` after recall, and the share `recalled` with an overlap above 0.9.

    References
    ----------
    Amit, Gutfreund and Sompolinsky (1985), "Storing infinite numbers of patterns in a spin-glass model of neural
    networks".
    """
    n_neurons = check_integer("n_neurons", n_neurons, 2)
    n_probes = check_integer("n_probes", n_probes, 1)
    noise = check_real("noise", noise, 0, 1, "[]")
    rng = np.random.default_rng(draw_seed(random_state))
    loads = np.linspace(0.02, 0.24, 12) if loads is None else np.ravel(loads)
    overlaps = np.empty((len(loads), n_probes))
    for index, load in enumerate(loads):
        n_patterns = max(1, round(check_real("Each load", load, 0, np.inf, "()") * n_neurons))
        patterns = rng.integers(2, size=(n_patterns, n_neurons), dtype=bool)
        sources = patterns[np.arange(n_probes) % n_patterns]
        with warnings.catch_warnings(action="ignore", category=MemoryWarning):
            memory = Hopfield(rule, random_state=rng, n_threads=n_threads).fit(patterns)
        overlaps[index] = 2 * (memory.recall(sources ^ (rng.random(sources.shape) < noise)) == sources).mean(axis=1) - 1
    return CapacityCurve(loads, overlaps.mean(axis=1), (overlaps > 0.9).mean(axis=1))
