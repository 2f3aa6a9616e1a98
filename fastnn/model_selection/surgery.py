"""Cutting the least useful inputs, units or weights out of a network's layers.

Each layer is a matrix of weights above a row of biases.
"""

import numpy as np

from ..data.target_encoders import Targets
from ..kernels.matmul import matmul
from ..kernels.mlp import make_scaling
from ..mlp.losses import Loss
from ..mlp.networks import Networks, network_of_layers

Layers = list[np.ndarray]


def _inputs_of_layer(network: Networks, inputs: np.ndarray, layer: int) -> np.ndarray:
    """With a last column of ones."""
    if layer:
        head = network_of_layers(network.layers()[:layer], network.activation, network.activation)
        inputs = head.outputs(inputs, make_scaling(inputs.shape[1]))
    return np.column_stack([inputs, np.ones(len(inputs))])


def column_costs(
    network: Networks, inputs: np.ndarray, targets: Targets, loss: Loss, input_columns: np.ndarray
) -> np.ndarray:
    """The loss with each column of the table held at its mean. `input_columns` has the column of each input."""
    costs = np.zeros(input_columns.max() + 1)
    means = inputs.mean(axis=0)
    for column in range(len(costs)):
        # The scaling zeroes the column's inputs, and the first biases take over their means.
        is_held = input_columns == column
        scaling = make_scaling(len(input_columns), np.where(is_held, means, 0), ~is_held)
        layers = [layer.copy() for layer in network.layers()]
        layers[0][-1] += means[is_held] @ layers[0][:-1][is_held]
        outputs = network_of_layers(layers, network.activation, network.output).outputs(inputs, scaling)
        costs[column] = np.average(loss.of_rows(outputs, targets.values), weights=targets.weights)
    return costs


def without_inputs(network: Networks, inputs: np.ndarray, is_kept: np.ndarray) -> Layers:
    first, *rest = network.layers()
    biases = first[-1] + inputs.mean(axis=0)[~is_kept] @ first[:-1][~is_kept]
    return [np.vstack([first[:-1][is_kept], biases]), *rest]


def without_units(network: Networks, inputs: np.ndarray, layer: int, n_cut: int) -> Layers:
    """Take out, one by one, the unit feeding this layer that the others can best stand in for, and let them.

    This is the optimal brain surgeon's step, on the squared error of the layer's sums.
    """
    layers = list(network.layers())
    values = _inputs_of_layer(network, inputs, layer)
    outgoing = layers[layer].astype(np.float64)
    gram = matmul(values.T, values)
    inverse = np.linalg.inv(gram + 1e-6 * gram.diagonal().mean() * np.eye(len(gram)))
    is_kept = np.ones(len(gram), bool)
    for _ in range(n_cut):
        units = np.flatnonzero(is_kept[:-1])
        saliencies = np.square(outgoing[units]).sum(axis=1) / inverse.diagonal()[units]
        unit = units[saliencies.argmin()]
        is_kept[unit] = False
        compensation = inverse[:, unit] / inverse[unit, unit]
        outgoing -= np.outer(compensation, outgoing[unit])
        inverse -= np.outer(compensation, inverse[unit])
    layers[layer - 1] = layers[layer - 1][:, is_kept[:-1]]
    layers[layer] = outgoing[is_kept]
    return layers


def without_weights(network: Networks, inputs: np.ndarray, layer: int, n_cut: int) -> Layers:
    """Set to zero those of a layer's weights that pass on the least variance, and move their means into the biases."""
    layers = list(network.layers())
    values = _inputs_of_layer(network, inputs, layer)[:, :-1]
    layers[layer] = layers[layer].copy()
    weights = layers[layer][:-1]
    costs = np.where(weights == 0, np.inf, abs(weights) * values.std(axis=0)[:, None])
    is_cut = np.zeros(costs.shape, bool)
    is_cut.flat[np.argsort(costs, axis=None, kind="stable")[:n_cut]] = True
    layers[layer][-1] += values.mean(axis=0) @ (weights * is_cut)
    weights[is_cut] = 0
    return layers


def without_loose_units(layers: Layers) -> Layers:
    """Drop the units that have lost all their outgoing weights, but leave each layer one."""
    layers = list(layers)
    for layer in range(len(layers) - 1, 0, -1):
        is_kept = np.count_nonzero(layers[layer][:-1], axis=1) > 0
        is_kept[0] |= not is_kept.any()
        layers[layer - 1] = layers[layer - 1][:, is_kept]
        layers[layer] = layers[layer][np.append(is_kept, True)]
    return layers
