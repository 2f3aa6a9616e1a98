"""The state of one or more networks of the same shape: their parameters, their solvers' moments and their history."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import block_diag

from ..data.types import Matrix
from ..kernels.arrays import kernel_rows, padded_copy, padded_zeros
from ..kernels.mlp import ACTIVATIONS, layer_views, make_layout, predict, zero_parameters

MAX_PARAMETERS = 2**29
_MIN_PADDED_WIDTH = 16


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
        curves = {name: value.copy() for name, value in vars(self).items() if isinstance(value, list)}
        return History(**vars(self) | curves)  # type: ignore[arg-type]

    def restarted(self) -> "History":
        """Without the state of the solver and of the schedule. The curves go on."""
        return History(
            self.seed,
            n_rows=self.n_rows,
            best_loss=self.best_loss,
            losses=self.losses,
            validation_losses=self.validation_losses,
            validation_scores=self.validation_scores,
        )


class Architecture(NamedTuple):
    widths: tuple[int, ...]  # Of the input, of each hidden layer, and of the output.
    activation: str
    output: str


@dataclass
class Networks:
    """Each row of `parameters` is a network, and has two rows of `moments`. Both are padded as `layout` says."""

    widths: tuple[int, ...]
    activation: str
    output: str
    layout: np.ndarray
    parameters: np.ndarray
    moments: np.ndarray
    histories: list[History]

    def __len__(self) -> int:
        return len(self.parameters)

    def __reduce__(self) -> tuple:
        return unpack_networks, (pack_networks(self),)

    @property
    def n_parameters(self) -> int:
        """The weights and biases that are not zero."""
        return sum(int(np.count_nonzero(layer)) for row in self.parameters for layer in layer_views(row, self.layout))

    @property
    def rows(self) -> list[np.ndarray]:
        return [*self.parameters, *self.moments]

    def unpadded(self, rows: Iterable[np.ndarray]) -> np.ndarray:
        """Rows that are laid out like the parameters, without the padding, which suits only this processor."""
        return np.array([np.concatenate(layer_views(row, self.layout), axis=None) for row in rows])

    def fill(self, rows: Iterable[np.ndarray], numbers: np.ndarray) -> None:
        """Write what `unpadded` gave into such rows."""
        for row, values in zip(rows, numbers, strict=True):
            start = 0
            for layer in layer_views(row, self.layout):
                layer[:] = values[start : start + layer.size].reshape(layer.shape)
                start += layer.size

    def restart(self) -> None:
        self.moments[:] = 0
        self.histories = [history.restarted() for history in self.histories]

    def hold_zeros(self) -> None:
        """Keep Adam from moving the weights that are zero, by giving their gradients an infinite variance."""
        variances = self.moments[1::2]
        variances[self.parameters == 0] = np.inf

    def copy(self, members: Sequence[int] | None = None) -> "Networks":
        """Of all the networks, or of some."""
        members = list(range(len(self)) if members is None else members)
        dtype = self.parameters.dtype
        moment_rows = [2 * member + moment for member in members for moment in (0, 1)]
        parameters = padded_copy(self.parameters[members], dtype)
        moments = padded_copy(self.moments[moment_rows], dtype)
        histories = [self.histories[member].copy() for member in members]
        return Networks(self.widths, self.activation, self.output, self.layout, parameters, moments, histories)

    def member(self, index: int) -> "Networks":
        """A view of one network."""
        parameters = self.parameters[index : index + 1]
        moments = self.moments[2 * index : 2 * index + 2]
        history = self.histories[index]
        return Networks(self.widths, self.activation, self.output, self.layout, parameters, moments, [history])

    def without_histories(self) -> "Networks":
        """A view that is smaller to send."""
        return replace(self, histories=[History(0) for _ in self.histories])

    def layers(self) -> list[np.ndarray]:
        """Each layer's weights above its biases. Several networks are put side by side as one, which is read-only."""
        members = [layer_views(row, self.layout) for row in self.parameters]
        if len(members) == 1:
            return members[0]
        last = len(members[0]) - 1
        by_depth = enumerate(zip(*members, strict=True))
        return [_side_by_side(layers, is_first=depth == 0, is_last=depth == last) for depth, layers in by_depth]

    def outputs(self, X: Matrix, scaling: np.ndarray, n_columns: int | None = None) -> np.ndarray:
        """The mean outputs for rows that are known to be valid. Two classes may be given a column each."""
        outputs = np.empty((X.shape[0], n_columns or self.widths[-1]))
        predict(kernel_rows(X), scaling, self.layout, self.parameters, outputs)
        return outputs


def _side_by_side(layers: Sequence[np.ndarray], is_first: bool, is_last: bool) -> np.ndarray:
    """The members share the inputs, keep their hidden units apart, and average their outputs."""
    weights = [layer[:-1] for layer in layers]
    biases = [layer[-1] for layer in layers]
    if is_last:
        total_weights = sum(weights) if is_first else np.vstack(weights)
        merged = np.vstack([total_weights / len(layers), np.mean(biases, axis=0)])
    else:
        merged = np.vstack([np.hstack(weights) if is_first else block_diag(*weights), np.concatenate(biases)])
    merged.setflags(write=False)
    return merged


def _zero_networks(architecture: Architecture, dtype: DTypeLike, histories: list[History]) -> Networks:
    widths, activation, output = architecture
    layout = make_layout(widths, ACTIVATIONS[activation], ACTIVATIONS[output], dtype)
    parameters = zero_parameters(layout, dtype, len(histories))
    moments = padded_zeros(2 * len(histories), parameters.shape[1], dtype)
    return Networks(widths, activation, output, layout, parameters, moments, histories)


def random_networks(
    architecture: Architecture, dtype: DTypeLike, n_networks: int, rng: np.random.RandomState
) -> Networks:
    """Glorot's uniform initialization. For one network it is what scikit-learn makes from the same generator."""
    widths = architecture.widths
    n_parameters = sum((fan_in + 1) * max(fan_out, _MIN_PADDED_WIDTH) for fan_in, fan_out in pairwise(widths))
    if n_networks * n_parameters > MAX_PARAMETERS:
        raise ValueError(
            f"{n_networks} network(s) with layers of {widths} are past the limit of {MAX_PARAMETERS:,} weights."
        )
    networks = _zero_networks(architecture, dtype, [History(0) for _ in range(n_networks)])
    factor = 2 if architecture.activation == "logistic" else 6
    for row in networks.parameters:
        for layer in layer_views(row, networks.layout):
            fan_in = layer.shape[0] - 1
            bound = math.sqrt(factor / (fan_in + layer.shape[1]))
            layer[:] = rng.uniform(-bound, bound, layer.shape)
    for history in networks.histories:
        history.seed = int(rng.randint(2**61, dtype=np.int64))
    return networks


def network_of_layers(
    layers: list[np.ndarray], activation: str, output: str, dtype: DTypeLike = np.float32, seed: int = 0
) -> Networks:
    """One network, from each layer's weights above its biases."""
    widths = (len(layers[0]) - 1, *(layer.shape[1] for layer in layers))
    network = _zero_networks(Architecture(widths, activation, output), dtype, [History(seed)])
    for view, layer in zip(network.layers(), layers, strict=True):
        view[:] = layer
    return network


class PackedNetworks(NamedTuple):
    """Networks in a form that suits any processor. `numbers` has the rows of parameters, and then those of moments."""

    widths: tuple[int, ...]
    activation: str
    output: str
    histories: list[History]
    numbers: np.ndarray


def pack_networks(networks: Networks) -> PackedNetworks:
    numbers = networks.unpadded(networks.rows)
    return PackedNetworks(networks.widths, networks.activation, networks.output, networks.histories, numbers)


def unpack_networks(packed: PackedNetworks) -> Networks:
    architecture = Architecture(tuple(packed.widths), packed.activation, packed.output)
    networks = _zero_networks(architecture, packed.numbers.dtype, packed.histories)
    networks.fill(networks.rows, packed.numbers)
    return networks
