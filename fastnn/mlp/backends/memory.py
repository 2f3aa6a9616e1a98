"""Training on examples in memory. The other backends do this for each window or shard."""

import math

import numpy as np

from ...data.sources.base import Part
from ...data.splits import stratified_split
from ...kernels.mlp import Solver, StepCounts
from ...kernels.random import shuffled_copies
from ..examples import ExampleEncoder, Examples, checksum, make_trainer
from ..hyperparameters import Hyperparameters
from ..networks import Networks
from .base import Backend, Gradient, Learner, Validation, Validator, reported_share


class MemoryBackend(Backend):
    def __init__(self, rows: Part, encoder: ExampleEncoder, validation_set: Examples | None) -> None:
        self._examples = encoder.examples(rows)
        self._target_encoder = encoder.target_encoder
        self.validation_set = validation_set

    @property
    def largest_target(self) -> float:  # type: ignore[override]  # Only a first fit asks.
        return float(abs(self._examples.targets).max())

    def checksums(self) -> list[int]:
        return [checksum(self._examples.targets, self._examples.weights)]

    def learner(self, network: Networks, hyperparameters: Hyperparameters, n_threads: int) -> Learner:
        training = self._examples
        validation = self.validation_set
        if validation is None and hyperparameters.needs_validation:
            # Each network holds out different rows, so that together they learn from all.
            seed = network.histories[0].seed
            split = stratified_split(training.used, training.strata, hyperparameters.validation_fraction, seed)
            validation = training.take(split.validation)
            training = training.using(split.training)
        validator = None
        if validation is not None:
            validator = Validator(network, validation, hyperparameters, self._target_encoder, n_threads)
        return MemoryLearner(network, training, hyperparameters, n_threads, validator)


class MemoryLearner(Learner):
    def __init__(
        self,
        network: Networks,
        examples: Examples,
        hyperparameters: Hyperparameters,
        n_threads: int,
        validator: Validator | None = None,
    ) -> None:
        self._examples = examples
        self._shuffles = hyperparameters.shuffle
        self._reported_share = reported_share(network)
        self._validator = validator
        self.has_validation = validator is not None
        self.n_rows = len(examples.used)
        batch_size = self.n_rows if hyperparameters.is_lbfgs else hyperparameters.batch_size
        self._trainer = make_trainer(
            network, examples, batch_size, hyperparameters.loss, hyperparameters.dropout, n_threads
        )
        self.steps_per_epoch = math.ceil(self.n_rows / batch_size)
        self.max_epochs_at_once = self._trainer.max_epochs(self.n_rows)

    def run_epochs(self, n_epochs: int, solver: Solver, steps: StepCounts, seed: int) -> list[float]:
        rows = self._examples.used
        orders = shuffled_copies(rows, n_epochs, seed) if self._shuffles else np.tile(rows, (n_epochs, 1))
        dropout_seed = ~seed
        losses, penalties = self._trainer.run_epochs(orders, solver, steps, dropout_seed)
        return [loss * self._reported_share + penalty for loss, penalty in zip(losses, penalties, strict=True)]

    def validate(self) -> Validation:
        assert self._validator is not None
        return self._validator()

    def loss_and_gradient(self) -> Gradient:
        rows = self._examples.used
        weights = self._examples.weights
        loss, gradient = self._trainer.loss_and_gradient(rows)
        return Gradient(loss, gradient, len(rows) if weights is None else weights[rows].sum())
