"""Cutting a fitted network down, and retraining it, for as long as it does about as well."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..data.blocks import sample_rows
from ..data.fitting import Advance
from ..data.sources.base import Part
from ..data.sources.memory import MemorySource
from ..kernels.mlp import Solver
from ..mlp.backends.memory import MemoryBackend
from ..mlp.defaults import ProblemSize
from ..mlp.examples import ExampleEncoder
from ..mlp.hyperparameters import Arguments, Hyperparameters, resolve_hyperparameters
from ..mlp.losses import Loss
from ..mlp.networks import Networks, network_of_layers
from ..mlp.state import FittedMLP
from ..mlp.training import train_networks
from . import surgery
from .criteria import mean_and_error

_SAMPLE_ROWS = 2000  # On which the cost of a cut is judged.
_MIN_RETRAINING_STEPS = 300
_MIN_RETRAINING_RATE = 0.003
# Smaller cuts of a layer's weights are not worth their retraining.
_MIN_WEIGHT_SHARE = 0.05


class Stage(NamedTuple):
    """A network on some columns of the table, and its validation loss with that loss's standard error."""

    mlp: FittedMLP
    columns: np.ndarray
    loss: float = math.inf
    error: float = 0.0


class Cut(NamedTuple):
    """What is left after a cut."""

    layers: surgery.Layers
    columns: np.ndarray


class Pruner:
    """Its `stage` is the smallest network so far whose validation loss is within the tolerance of the best.

    `arguments` are those of the estimator that fitted `mlp` on the `training` rows.
    """

    def __init__(
        self,
        mlp: FittedMLP,
        arguments: Arguments,
        training: Part,
        validation: Part,
        tolerance: float,
        n_threads: int,
        advance: Advance,
    ) -> None:
        self._arguments = arguments
        self._training = training
        self._validation = validation
        self._n_training_rows = MemorySource(training).reweighted(mlp.target_encoder.row_weights).n_weighted
        self._tolerance = tolerance
        self._n_threads = n_threads
        self._advance = advance
        self.history: list[dict] = []
        # Retrained once uncut, the network is a fair measure for the cuts.
        self.stage = Stage(mlp, np.arange(training.table.shape[1]))
        self.stage = self._best = self._retrained(Cut(mlp.networks.layers(), self.stage.columns))
        self._record("start")

    def prune_inputs(self) -> None:
        def cut(n_cut: int) -> Cut:
            mlp = self.stage.mlp
            sample = self._sample()
            inputs = self._inputs(sample)
            targets = mlp.target_encoder.transform(sample.targets, sample.weights)
            input_columns = mlp.input_encoder.input_columns()
            costs = surgery.column_costs(mlp.networks, inputs, targets, mlp.loss, input_columns)
            kept = np.sort(np.argsort(costs, kind="stable")[n_cut:])
            layers = surgery.without_inputs(mlp.networks, inputs, np.isin(input_columns, kept))
            return Cut(layers, self.stage.columns[kept])

        self._shrink("inputs", lambda: len(self.stage.columns), cut)

    def prune_units(self, layer: int) -> None:
        def cut(n_cut: int) -> Cut:
            layers = surgery.without_units(self._network, self._inputs(self._sample()), layer, n_cut)
            return Cut(layers, self.stage.columns)

        self._shrink("units", lambda: self._network.widths[layer], cut)

    def prune_weights(self, layer: int) -> None:
        def cut(n_cut: int) -> Cut:
            layers = surgery.without_weights(self._network, self._inputs(self._sample()), layer, n_cut)
            return Cut(surgery.without_loose_units(layers), self.stage.columns)

        def n_weights() -> int:
            return int(np.count_nonzero(self._network.layers()[layer][:-1]))

        self._shrink("weights", n_weights, cut, _MIN_WEIGHT_SHARE)

    @property
    def _network(self) -> Networks:
        return self.stage.mlp.networks

    def _sample(self) -> Part:
        rows = sample_rows(self._training.table.shape[0], None, _SAMPLE_ROWS)
        return self._training.with_rows(rows).with_columns(self.stage.columns)

    def _inputs(self, part: Part) -> np.ndarray:
        return self.stage.mlp.input_encoder.dense(part.table)

    def _shrink(self, step: str, n_left: Callable[[], int], cut: Callable[[int], Cut], min_share: float = 0.0) -> None:
        """Cut half of what there is; after a cut that costs too much, go on with cuts half as large."""
        n_cut = n_left() // 2
        while n_cut >= max(1, min_share * n_left()):
            trial = self._retrained(cut(n_cut))
            if not self._is_good(trial):  # A second round tells a cut that is slow to heal from one that does harm.
                trial = self._retrained(Cut(trial.mlp.networks.layers(), trial.columns))
            if not self._is_good(trial):
                n_cut //= 2
                continue
            self.stage = trial
            if trial.loss < self._best.loss:
                self._best = trial
            self._record(step)
            n_cut = min(n_cut, n_left() // 2)

    def _is_good(self, trial: Stage) -> bool:
        return trial.loss <= self._best.loss + self._tolerance * self._best.error

    def _record(self, step: str) -> None:
        self.history.append(
            {
                "step": step,
                "n_columns": len(self.stage.columns),
                "hidden_layer_sizes": self._network.widths[1:-1],
                "n_parameters": self._network.n_parameters,
                "loss": self.stage.loss,
            }
        )

    def _retrained(self, cut: Cut) -> Stage:
        input_encoder, target_encoder, loss, uncut = self.stage.mlp
        if len(cut.columns) < len(self.stage.columns):
            input_encoder = input_encoder.select(np.searchsorted(self.stage.columns, cut.columns))
        dtype = uncut.parameters.dtype
        network = network_of_layers(cut.layers, uncut.activation, uncut.output, dtype, uncut.histories[0].seed)
        encoder = ExampleEncoder(input_encoder, target_encoder, loss, dtype, self._n_threads)
        held = encoder.validation_examples(self._validation.with_columns(cut.columns))
        backend = MemoryBackend(self._training.with_columns(cut.columns), encoder, held)

        network.hold_zeros()
        network = train_networks(network, backend, self._hyperparameters(network, loss), self._n_threads)
        network.moments[:] = 0
        self._advance()

        row_losses = loss.of_rows(network.outputs(held.X, held.scaling), held.targets)
        mlp = FittedMLP(input_encoder, target_encoder, loss, network)
        return Stage(mlp, cut.columns, *mean_and_error(row_losses, held.weights))

    def _hyperparameters(self, network: Networks, loss: Loss) -> Hyperparameters:
        """A short cosine of Adam, whatever solver made the network."""
        size = ProblemSize(self._n_training_rows, network.widths[0], network.widths[-1])
        own = resolve_hyperparameters({**self._arguments, "hidden_layer_sizes": network.widths[1:-1]}, loss, size)
        steps_per_epoch = math.ceil(size.n_rows / own.batch_size)
        rate = max(_MIN_RETRAINING_RATE, own.solver.rate / 2 if own.schedule == "cosine" else 0)
        return own._replace(
            solver=Solver(rate=rate, beta_2=0.99, alpha=own.solver.alpha, weight_decay=own.solver.weight_decay),
            # A network that L-BFGS made goes on with all the rows in each step.
            is_lbfgs=False,
            batch_size=size.n_rows if own.is_lbfgs else own.batch_size,
            schedule="cosine",
            max_iter=max(own.max_iter // 4, math.ceil(_MIN_RETRAINING_STEPS / steps_per_epoch)),
            dropout=0.0,  # A pruned network has no units to spare.
            early_stopping=True,
            patience=math.inf,
            monitors_score=False,
            records_score=False,
        )
