"""Training the candidates for a new unit."""

from typing import NamedTuple

import numpy as np

from ..kernels.mlp import Solver, make_scaling
from ..kernels.threads import map_together
from ..mlp.examples import Examples
from ..mlp.fixed_steps import train_fixed_steps
from ..mlp.networks import Architecture, Networks, random_networks

_BATCH_SIZE = 256
_MAX_SHARPNESS = 30
_CANDIDATE_SOLVER = Solver(rate=0.1, beta_2=0.99)


class CandidatePool(NamedTuple):
    """How each new unit is searched for."""

    n_candidates: int
    rng: np.random.RandomState
    n_threads: int


def train_briefly(network: Networks, examples: Examples, solver: Solver) -> None:
    n_steps = round(600 * max(1, len(examples.used) / 1000) ** 0.5)
    train_fixed_steps(network, examples, solver, n_steps, _BATCH_SIZE)


def plain_examples(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Examples:
    scaling = make_scaling(inputs.shape[1])
    return Examples(inputs, scaling, targets.astype(np.float32), weights, np.arange(len(inputs)))


def candidate_units(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, pool: CandidatePool
) -> list[np.ndarray]:
    """Tanh units, each as its weights and then its bias, from the best fit of the targets down.

    Fitting a unit with its own outgoing weights by least squares maximises its correlation with the targets.
    """
    networks = _initial_candidates(inputs, targets.shape[1], pool)
    root_mean_square = np.sqrt(np.average(targets**2, axis=0, weights=weights).mean())
    scaled = targets / (root_mean_square + 1e-300)
    examples = plain_examples(inputs, scaled, weights)

    def error_and_unit(index: int) -> tuple[float, np.ndarray]:
        network = networks.member(index)
        train_briefly(network, examples, _CANDIDATE_SOLVER)
        errors = np.square(network.outputs(inputs, examples.scaling) - scaled).sum(axis=1)
        return (errors * weights).sum(), network.layers()[0][:, 0].astype(np.float64)

    trained = map_together(error_and_unit, range(pool.n_candidates), pool.n_threads)
    return [unit for _, unit in sorted(trained, key=lambda pair: pair[0])]


def _initial_candidates(inputs: np.ndarray, n_outputs: int, pool: CandidatePool) -> Networks:
    """Each starts as a step through some row, from gentle to sharp."""
    n_rows, n_inputs = inputs.shape
    architecture = Architecture((n_inputs, 1, n_outputs), "tanh", "identity")
    networks = random_networks(architecture, np.float32, pool.n_candidates, pool.rng)
    for index in range(pool.n_candidates):
        unit = networks.member(index).layers()[0][:, 0]
        sharpness = _MAX_SHARPNESS ** ((index + 0.5) / pool.n_candidates)
        unit[:-1] = pool.rng.normal(size=n_inputs) * sharpness / n_inputs**0.5
        unit[-1] = -inputs[pool.rng.randint(n_rows)] @ unit[:-1]
    return networks
