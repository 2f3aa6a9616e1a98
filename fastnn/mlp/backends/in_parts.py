"""What the backends for disk and Dask share: their rows are never all in one place."""

from typing import NamedTuple

import numpy as np

from ...data.sources.base import Source
from ...data.splits import sampled_validation_rows
from ...data.target_encoders import MultilabelEncoder
from ...data.targets import check_row_weights
from ..examples import ExampleEncoder, Examples, checksum
from ..hyperparameters import Hyperparameters
from ..networks import Networks
from .base import Backend, Gradient
from .memory import MemoryLearner


class BackendInParts(Backend):
    """It checks the targets before any training, and picks the rows that all the networks validate on."""

    def __init__(
        self,
        source: Source,
        encoder: ExampleEncoder,
        validation_set: Examples | None,
        hyperparameters: Hyperparameters,
        seed: int,
    ) -> None:
        target_encoder = encoder.target_encoder
        if isinstance(target_encoder, MultilabelEncoder) and target_encoder.class_weight == "balanced":
            raise ValueError(
                "Several labels a row can be balanced only in memory; give class_weight as a list of dicts."
            )
        self._surveys = source.map_targets(_survey_targets, encoder)
        check_row_weights(np.array([survey.weight_range for survey in self._surveys]))
        self.largest_target = max(survey.largest_target for survey in self._surveys)
        self.encoder = encoder
        self.validation_set = validation_set
        self.held_picks = np.empty(0, np.intp)  # Numbered among the rows with weight.
        if validation_set is None and hyperparameters.needs_validation:
            fraction = hyperparameters.validation_fraction
            self.held_picks = sampled_validation_rows(source.n_weighted, source.shape[1], fraction, seed)

    def checksums(self) -> list[int]:
        return [survey.checksum for survey in self._surveys]


class _Survey(NamedTuple):
    largest_target: float
    weight_range: tuple[float, float]
    checksum: int


def _survey_targets(y: np.ndarray, weights: np.ndarray | None, encoder: ExampleEncoder) -> _Survey:
    values, weights, _ = encoder.targets(y, weights)
    weight_range = (1.0, 1.0) if weights is None else (weights.min(), weights.max())
    return _Survey(float(abs(values).max()), weight_range, checksum(values, weights))


def gradient_sums(
    examples: Examples, network: Networks, hyperparameters: Hyperparameters, n_threads: int
) -> np.ndarray:
    """Sums over the examples, which add up over parts: their weight, their loss, and then the unpadded gradient."""
    if not len(examples.used):
        return np.zeros(2 + network.unpadded(network.parameters).size)
    loss, gradient, weight = MemoryLearner(network, examples, hyperparameters, n_threads).loss_and_gradient()
    return weight * np.concatenate([[1, loss], network.unpadded([gradient])[0]])


def mean_gradient(network: Networks, sums: np.ndarray) -> Gradient:
    total_weight = sums[0]
    gradient = np.zeros(network.parameters.shape)
    network.fill(gradient, sums[None, 2:] / total_weight)
    return Gradient(sums[1] / total_weight, gradient[0], total_weight)
