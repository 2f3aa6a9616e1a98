"""Training on a table on disk, a window of rows at a time."""

import math
from collections.abc import Iterator

import numpy as np

from ...data.out_of_core import windows
from ...data.sources.disk import DiskSource
from ...kernels.mlp import Solver, StepCounts
from ..examples import ExampleEncoder, Examples
from ..hyperparameters import Hyperparameters
from ..networks import Networks
from .base import Gradient, Learner, Validation, Validator
from .in_parts import BackendInParts, gradient_sums, mean_gradient
from .memory import MemoryLearner


class DiskBackend(BackendInParts):
    def __init__(
        self,
        source: DiskSource,
        encoder: ExampleEncoder,
        validation_set: Examples | None,
        hyperparameters: Hyperparameters,
        seed: int,
    ) -> None:
        super().__init__(source, encoder, validation_set, hyperparameters, seed)
        self._whole = source.whole
        self._held_rows = source.whole.rows_among(self.held_picks)
        self.n_rows = source.n_weighted - len(self._held_rows)
        self.validation = validation_set
        if len(self._held_rows):
            self.validation = encoder.examples(source.whole.with_rows(self._held_rows))

    def learner(self, network: Networks, hyperparameters: Hyperparameters, n_threads: int) -> Learner:
        return _DiskLearner(self, network, hyperparameters, n_threads)

    def windows(self, seed: int, shuffles: bool) -> Iterator[Examples]:
        """Each window's examples, which do not use the held-out rows."""
        assert self._whole.table.matrix is not None
        for rows in windows(self._whole.table.matrix, seed, shuffles):
            examples = self.encoder.examples(self._whole.with_rows(rows))
            is_used = np.zeros(len(rows), bool)
            is_used[examples.used] = True
            nearest = np.minimum(np.searchsorted(rows, self._held_rows), len(rows) - 1)
            is_in_window = rows[nearest] == self._held_rows
            is_used[nearest[is_in_window]] = False
            yield examples.using(np.flatnonzero(is_used))


class _DiskLearner(Learner):
    def __init__(
        self, backend: DiskBackend, network: Networks, hyperparameters: Hyperparameters, n_threads: int
    ) -> None:
        self._backend = backend
        self._network = network
        self._hyperparameters = hyperparameters
        self._n_threads = n_threads
        self.n_rows = backend.n_rows
        self.has_validation = backend.validation is not None
        self.steps_per_epoch = math.ceil(self.n_rows / hyperparameters.batch_size)

    def run_epochs(self, n_epochs: int, solver: Solver, steps: StepCounts, seed: int) -> list[float]:
        hyperparameters = self._hyperparameters
        total_loss = 0.0
        n_rows_done = 0
        for window, examples in enumerate(self._backend.windows(seed, hyperparameters.shuffle)):
            if not len(examples.used):
                continue
            learner = MemoryLearner(self._network, examples, hyperparameters, self._n_threads)
            steps_so_far = steps.after(n_rows_done // hyperparameters.batch_size)
            (loss,) = learner.run_epochs(1, solver, steps_so_far, seed + (window << 32))
            total_loss += loss * learner.n_rows
            n_rows_done += learner.n_rows
        return [total_loss / n_rows_done]

    def validate(self) -> Validation:
        examples = self._backend.validation
        assert examples is not None
        target_encoder = self._backend.encoder.target_encoder
        return Validator(self._network, examples, self._hyperparameters, target_encoder, self._n_threads)()

    def loss_and_gradient(self) -> Gradient:
        sums: np.ndarray = np.zeros(1)
        for examples in self._backend.windows(0, shuffles=False):
            sums = sums + gradient_sums(examples, self._network, self._hyperparameters, self._n_threads)
        return mean_gradient(self._network, sums)
