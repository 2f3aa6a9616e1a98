"""Cutting the least useful inputs, units or weights out of a network's layers.

Each layer is a matrix of weights above a row of biases.
"""

from typing import Any

import numpy as np

from ..kernels.matmul import matmul
from ..kernels.mlp import make_scaling
from ..mlp.bursts import outputs_of
from ..mlp.networks import Networks
from .losses import row_losses

Layers = list[np.ndarray]


def _level_values(network: Networks, inputs: np.ndarray, level: int) -> np.ndarray:
    """What feeds a layer, with a last column of ones."""
    if level:
        head = Networks.of_layers(network.layers()[:level], network.activation, network.activation)
        inputs = outputs_of(head, inputs, make_scaling(inputs.shape[1]))
    return np.column_stack([inputs, np.ones(len(inputs))])


def column_costs(
    network: Networks, inputs: np.ndarray, targets: np.ndarray, weights: Any, sources: np.ndarray
) -> np.ndarray:
    """The loss with each column of the table held at its mean. `sources` has the column of each input."""
    costs, means = np.zeros(sources.max() + 1), inputs.mean(axis=0)
    for column in range(len(costs)):
        is_held = sources == column
        scaling = make_scaling(len(sources), np.where(is_held, means, 0), ~is_held)
        layers = [layer.copy() for layer in network.layers()]
        layers[0][-1] += means[is_held] @ layers[0][:-1][is_held]
        outputs = outputs_of(Networks.of_layers(layers, network.activation, network.output), inputs, scaling)
        costs[column] = np.average(row_losses(outputs, targets, network.output), weights=weights)
    return costs


def without_inputs(network: Networks, inputs: np.ndarray, is_kept: np.ndarray) -> Layers:
    first, *rest = network.layers()
    biases = first[-1] + inputs.mean(axis=0)[~is_kept] @ first[:-1][~is_kept]
    return [np.vstack([first[:-1][is_kept], biases]), *rest]


def without_units(network: Networks, inputs: np.ndarray, level: int, count: int) -> Layers:
    """Take out, one by one, the unit that the others of its level can best stand in for, and let them.

    This is the optimal brain surgeon's step, on the squared error of the next level's sums.
    """
    layers, values = list(network.layers()), _level_values(network, inputs, level)
    gram, outgoing = matmul(values.T, values), layers[level].astype(np.float64)
    inverse = np.linalg.inv(gram + 1e-6 * gram.diagonal().mean() * np.eye(len(gram)))
    is_kept = np.ones(len(gram), bool)
    for _ in range(count):
        units = np.flatnonzero(is_kept[:-1])
        unit = units[(np.square(outgoing[units]).sum(axis=1) / inverse.diagonal()[units]).argmin()]
        shares, is_kept[unit] = inverse[:, unit] / inverse[unit, unit], False
        outgoing -= np.outer(shares, outgoing[unit])
        inverse -= np.outer(shares, inverse[unit])
    layers[level - 1 : level + 1] = layers[level - 1][:, is_kept[:-1]], outgoing[is_kept]
    return layers


def without_weights(network: Networks, inputs: np.ndarray, level: int, count: int) -> Layers:
    """Set to zero those of a layer's weights that pass on the least variance, and move their means into the biases."""
    layers, values = list(network.layers()), _level_values(network, inputs, level)[:, :-1]
    layer = layers[level] = layers[level].copy()
    costs = np.where(layer[:-1] == 0, np.inf, abs(layer[:-1]) * values.std(axis=0)[:, None])
    is_cut = np.zeros(costs.shape, bool)
    is_cut.flat[np.argsort(costs, axis=None, kind="stable")[:count]] = True
    layer[-1] += values.mean(axis=0) @ (layer[:-1] * is_cut)
    layer[:-1][is_cut] = 0
    return layers


def without_loose_units(layers: Layers) -> Layers:
    """Drop the units that have lost all their outgoing weights."""
    layers = list(layers)
    for level in range(len(layers) - 1, 0, -1):
        is_kept = np.count_nonzero(layers[level][:-1], axis=1) > 0
        is_kept[0] |= not is_kept.any()
        layers[level - 1 : level + 1] = layers[level - 1][:, is_kept], layers[level][np.append(is_kept, True)]
    return layers
