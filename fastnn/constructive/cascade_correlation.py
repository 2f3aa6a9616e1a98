"""The cascade-correlation algorithm (Fahlman and Lebiere, 1990)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ..kernels.cascade import cascade_sums
from ..kernels.matmul import matmul
from ..kernels.mlp import Solver
from ..mlp.networks import network_of_layers
from .candidates import CandidatePool, candidate_units, plain_examples, train_briefly

_RIDGE = 0.05
_OUTPUT_SOLVER = Solver(rate=0.03, beta_2=0.99, alpha=1e-3)
# Growth ends once no residual is larger: of a scaled target, or of a probability.
_REGRESSION_TOLERANCE = 1e-4
_CLASSIFICATION_TOLERANCE = 0.4


class Cascade(NamedTuple):
    """`weights` has a row for each input and then each hidden unit, and a column for each unit and then each output."""

    weights: np.ndarray
    biases: np.ndarray
    output: str


def cascade_outputs(network: Cascade, inputs: np.ndarray, n_threads: int) -> np.ndarray:
    sums = cascade_sums(inputs, network.weights, network.biases, n_threads)
    if network.output == "softmax":
        return softmax(sums, axis=0).T
    return (expit(sums) if network.output == "logistic" else sums).T


def grow_cascade(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, output: str, n_outputs: int, pool: CandidatePool
) -> Iterator[Cascade]:
    """The network with no hidden unit, with one, and so on. Matrices here have a last row of biases."""
    wanted = targets == np.arange(n_outputs) if output == "softmax" else targets
    tolerance = _REGRESSION_TOLERANCE if output == "identity" else _CLASSIFICATION_TOLERANCE
    values = inputs
    hidden_layer = np.zeros((inputs.shape[1] + 1, 0))
    output_layer = np.zeros((inputs.shape[1] + 1, n_outputs))
    while True:
        # Units are much alike, and learning from them as they are would be slow.
        white, to_plain = _whitened(values)
        start = np.linalg.solve(to_plain, output_layer)
        network = network_of_layers([start], "identity", output, np.float32, pool.rng.randint(2**31))
        examples = plain_examples(white, targets, weights)
        train_briefly(network, examples, _OUTPUT_SOLVER)
        output_layer = to_plain @ network.layers()[0]
        both = np.hstack([hidden_layer, output_layer])
        yield Cascade(both[:-1], both[-1], output)

        residuals = wanted - network.outputs(white, examples.scaling)
        if abs(residuals).max() < tolerance:
            return
        unit = to_plain @ candidate_units(white, residuals, weights, pool)[0]
        activations = np.tanh(np.einsum("ij,j->i", values, unit[:-1]) + unit[-1])
        values = np.column_stack([values, activations])
        hidden_layer = _with_new_input(np.column_stack([hidden_layer, unit]))
        output_layer = _with_new_input(output_layer)


def _with_new_input(layer: np.ndarray) -> np.ndarray:
    return np.insert(layer, -1, 0, axis=0)


def _whitened(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nearly uncorrelated mixtures of the columns, and the matrix that takes weights and a bias back from them."""
    means = values.mean(axis=0)
    centred = values - means
    covariance = matmul(centred.T, centred) / len(values)
    mixing = np.linalg.inv(np.linalg.cholesky(covariance + _RIDGE * np.eye(len(means)))).T
    to_plain = np.eye(len(means) + 1)
    to_plain[:-1, :-1] = mixing
    to_plain[-1, :-1] = -means @ mixing
    return matmul(centred, mixing), to_plain
