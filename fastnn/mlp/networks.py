"""The state of one or more networks of the same shape: their parameters, their solvers' moments and their history."""

import copy
import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..kernels.arrays import padded_copy, padded_zeros
from ..kernels.mlp import ACTIVATIONS, layer_views, make_layout, zero_parameters

MOST_PARAMETERS = 2**29


@dataclass
class History:
    """How far one network's training has come."""

    seed: int
    n_steps: int = 0  # Since the solver's moments were last cleared.
    n_rows: int = 0
    n_epochs: int = 0  # In the latest call.
    n_stalled: int = 0
    rate_factor: float = 1.0  # What the schedules of gradient descent have left of the rate.
    best_loss: float = math.inf
    best_validation: float = math.inf
    best_validation_score: float | None = None
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)

    def copy(self) -> "History":
        return History(**{name: copy.copy(value) for name, value in vars(self).items()})


@dataclass
class Networks:
    """Each row of `parameters` is a network, and has two rows of `moments`."""

    widths: tuple[int, ...]
    activation: str
    output: str
    layout: np.ndarray
    parameters: np.ndarray
    moments: np.ndarray
    histories: list[History]

    @classmethod
    def at_random(
        cls, widths: tuple[int, ...], activation: str, output: str, dtype: Any, count: int, rng: np.random.RandomState
    ) -> "Networks":
        """Glorot's uniform start. For one network it is the start that scikit-learn makes from the same generator."""
        n_parameters = count * sum((fan_in + 1) * max(fan_out, 16) for fan_in, fan_out in pairwise(widths))
        if n_parameters > MOST_PARAMETERS:
            raise ValueError(
                f"{count} network(s) with layers of {widths} are past the limit of {MOST_PARAMETERS:,} weights."
            )
        networks = cls._zeros(widths, activation, output, dtype, [History(0) for _ in range(count)])
        for row in networks.parameters:
            for layer in layer_views(row, networks.layout):
                bound = math.sqrt((2 if activation == "logistic" else 6) / (sum(layer.shape) - 1))
                layer[:] = rng.uniform(-bound, bound, layer.shape)
        for history in networks.histories:
            history.seed = int(rng.randint(2**61, dtype=np.int64))
        return networks

    @classmethod
    def of_layers(
        cls, layers: list[np.ndarray], activation: str, output: str, dtype: Any = np.float32, seed: int = 0
    ) -> "Networks":
        """One network, from each layer's weights above its biases."""
        widths = (len(layers[0]) - 1, *(layer.shape[1] for layer in layers))
        network = cls._zeros(widths, activation, output, dtype, [History(seed)])
        for view, layer in zip(network.layers(), layers, strict=True):
            view[:] = layer
        return network

    @classmethod
    def _zeros(
        cls, widths: tuple[int, ...], activation: str, output: str, dtype: Any, histories: list[History]
    ) -> "Networks":
        layout = make_layout(widths, ACTIVATIONS[activation], ACTIVATIONS[output], dtype)
        parameters = zero_parameters(layout, dtype, len(histories))
        moments = padded_zeros(2 * len(histories), parameters.shape[1], dtype)
        return cls(widths, activation, output, layout, parameters, moments, histories)

    def __len__(self) -> int:
        return len(self.parameters)

    @property
    def n_parameters(self) -> int:
        """The weights and biases that are not zero."""
        return sum(int(np.count_nonzero(layer)) for row in self.parameters for layer in layer_views(row, self.layout))

    def unpadded(self, rows: Any) -> np.ndarray:
        """Rows that are laid out like the parameters, without the padding, which suits only this processor."""
        return np.array([np.concatenate(layer_views(row, self.layout), axis=None) for row in rows])

    def fill(self, rows: Any, numbers: np.ndarray) -> None:
        """Write what `unpadded` gave into such rows."""
        for row, values in zip(rows, numbers, strict=True):
            for layer in layer_views(row, self.layout):
                layer[:], values = values[: layer.size].reshape(layer.shape), values[layer.size :]

    @property
    def rows(self) -> list[np.ndarray]:
        return [*self.parameters, *self.moments]

    def __reduce__(self) -> tuple:
        return self._from_unpadded, (
            self.widths,
            self.activation,
            self.output,
            self.unpadded(self.rows),
            self.histories,
        )

    @classmethod
    def _from_unpadded(
        cls, widths: tuple[int, ...], activation: str, output: str, numbers: np.ndarray, histories: list[History]
    ) -> "Networks":
        networks = cls._zeros(widths, activation, output, numbers.dtype, histories)
        networks.fill(networks.rows, numbers)
        return networks

    def restart(self) -> None:
        """Clear the state of the solver and of the schedule. The curves go on."""
        kept = "seed", "n_rows", "best_loss", "losses", "validation_losses", "validation_scores"
        self.moments[:] = 0
        self.histories = [History(**{name: getattr(old, name) for name in kept}) for old in self.histories]

    def hold_zeros(self) -> None:
        """Keep Adam from moving the weights that are zero, by giving their gradients an infinite variance."""
        self.moments[1::2][self.parameters == 0] = np.inf

    def chosen(self, members: list[int] | range) -> "Networks":
        """A copy of some of the networks."""
        rows = [2 * member + moment for member in members for moment in (0, 1)]
        dtype = self.parameters.dtype
        parameters = padded_copy(self.parameters[list(members)], dtype)
        moments = padded_copy(self.moments[rows], dtype)
        histories = [self.histories[member].copy() for member in members]
        return Networks(self.widths, self.activation, self.output, self.layout, parameters, moments, histories)

    def member(self, index: int) -> "Networks":
        """A view of one network."""
        arrays = self.parameters[index : index + 1], self.moments[2 * index : 2 * index + 2]
        return Networks(self.widths, self.activation, self.output, self.layout, *arrays, [self.histories[index]])

    def layers(self) -> list[np.ndarray]:
        """Each layer's weights above its biases. Several networks are put side by side as one, which is read-only."""
        members = [layer_views(row, self.layout) for row in self.parameters]
        if len(members) == 1:
            return members[0]
        layers = []
        for depth, parts in enumerate(zip(*members, strict=True)):
            weights, biases = [part[:-1] for part in parts], [part[-1] for part in parts]
            is_first, is_last = depth == 0, depth == len(members[0]) - 1
            if is_last:
                merged = [(sum(weights) if is_first else np.vstack(weights)) / len(parts), np.mean(biases, axis=0)]
            else:
                merged = [np.hstack(weights) if is_first else block_diag(*weights), np.concatenate(biases)]
            layers.append(np.vstack(merged))
            layers[-1].setflags(write=False)
        return layers
