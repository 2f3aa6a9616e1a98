"""`PrunedMLP`: cutting a network down for as long as it does about as well."""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ..data.arguments import check_choice, check_real, check_sample_weight, check_threads
from ..data.blocks import part, sample_rows
from ..data.fitting import all_or_nothing, progress
from ..data.tables import Table, learn_columns
from ..data.targets import check_length, require_targets
from ..kernels.mlp import Solver
from ..kernels.threads import larger_job
from ..mlp.base import BaseMLP
from ..mlp.bursts import outputs_of
from ..mlp.lessons import held_out
from ..mlp.networks import Networks
from ..mlp.training import Watch, train
from . import surgery
from .chosen import ChosenNetwork, seeded_clone
from .losses import mean_and_error, row_losses

_PARTS = ("inputs", "units", "weights")
_SAMPLE_ROWS, _LEAST_STEPS, _LEAST_RATE = 2000, 300, 0.003


class _Stage(NamedTuple):
    model: Any
    columns: np.ndarray
    loss: float
    error: float


class _Pruner:
    """Holds the smallest network so far whose validation loss is within the tolerance of the best."""

    def __init__(
        self, model: Any, table: Table, y: np.ndarray, weights: np.ndarray | None, owner: "PrunedMLP", advance: Callable
    ):
        self.tolerance, self.advance = check_real("tolerance", owner.tolerance), advance
        fraction = check_real("validation_fraction", owner.validation_fraction, 0, 1, "()")
        targets = copy.copy(model)._targets(y, len(y), weights, "first")
        used = np.arange(len(y)) if targets.weights is None else np.flatnonzero(targets.weights)
        is_held = held_out(used, targets.strata, fraction, model.random_state)
        self.train, self.held = ((table.with_rows(r), y[r], part(weights, r)) for r in (used[~is_held], used[is_held]))
        self.n_threads, self.history = check_threads(model.n_threads), list[dict]()
        self.stage = self.best = _Stage(model.fit(*self.train), np.arange(table.shape[1]), math.inf, 0)
        self.stage = self.best = self.retrained(model._networks_.layers(), self.stage.columns)
        self.note("start")

    def note(self, step: str) -> None:
        model, columns, loss, _ = self.stage
        sizes = {"n_columns": len(columns), "hidden_layer_sizes": model.hidden_layer_sizes_}
        self.history.append({"step": step, **sizes, "n_parameters": model.n_parameters_, "loss": loss})

    def retrained(self, layers: surgery.Layers, columns: np.ndarray) -> _Stage:
        model, old = copy.copy(self.stage.model), self.stage.model._networks_
        own, held = ((rows[0].with_columns(columns), *rows[1:]) for rows in (self.train, self.held))
        if len(columns) < len(self.stage.columns):
            learn_columns(model, own[0])
            model._encoder_ = model._encoder_.narrowed(np.searchsorted(self.stage.columns, columns))
        model.hidden_layer_sizes = tuple(layer.shape[1] for layer in layers[:-1])
        model._networks_ = Networks.of_layers(
            layers, old.activation, old.output, old.parameters.dtype, old.histories[0].seed
        )
        network, job = model._job(*own, False, held)
        settings, per_epoch = job.settings, math.ceil(len(job.examples.used) / job.settings.batch_size)
        rate = max(_LEAST_RATE, settings.solver.rate / 2 if settings.schedule == "cosine" else 0)
        settings = settings._replace(
            solver=Solver(
                rate=rate, beta_2=0.99, alpha=settings.solver.alpha, weight_decay=settings.solver.weight_decay
            ),
            schedule="cosine",
            max_iter=max(settings.max_iter // 4, math.ceil(_LEAST_STEPS / per_epoch)),
            dropout=0.0,  # A pruned network has no units to spare.
            early_stopping=True,
            patience=math.inf,
            monitors_score=False,
        )
        network.hold_zeros()
        train(network, job._replace(settings=settings, score=None), self.n_threads, Watch())
        network.moments[:] = 0
        model._adopt(network)
        self.advance()
        outputs = outputs_of(network, job.validation.X, job.validation.scaling)
        losses = row_losses(outputs, job.validation.targets, network.output)
        return _Stage(model, columns, *mean_and_error(losses, job.validation.weights))

    def is_good(self, trial: _Stage) -> bool:
        return trial.loss <= self.best.loss + self.tolerance * self.best.error

    def shrink(self, step: str, size: Callable[[Networks], int], cut: Callable, least_share: float = 0.0) -> None:
        """Cut half of what there is; after a cut that costs too much, go on with cuts half as large."""
        count = size(self.stage.model._networks_) // 2
        while count >= max(1, least_share * size(self.stage.model._networks_)):
            trial = self.retrained(*cut(count))
            if not self.is_good(trial):  # A second round tells a cut that is slow to heal from one that does harm.
                trial = self.retrained(trial.model._networks_.layers(), trial.columns)
            if not self.is_good(trial):
                count //= 2
                continue
            self.stage, self.best = trial, min(self.best, trial, key=lambda stage: stage.loss)
            self.note(step)
            count = min(count, size(trial.model._networks_) // 2)

    def sample(self) -> tuple[Networks, np.ndarray, Any]:
        """The network, and the inputs and targets of some training rows."""
        (table, y, weights), model = self.train, self.stage.model
        rows = sample_rows(len(y), None, _SAMPLE_ROWS)
        inputs = model._encoder_.dense(table.with_rows(rows).with_columns(self.stage.columns))
        return (
            model._networks_,
            inputs,
            copy.copy(model)._targets(y[rows], len(rows), part(weights, rows), "validation"),
        )

    def prune_inputs(self) -> None:
        def cut(count: int) -> tuple:
            (network, inputs, targets), sources = self.sample(), self.stage.model._encoder_.sources()
            costs = surgery.column_costs(network, inputs, targets.values, targets.weights, sources)
            kept = np.sort(np.argsort(costs, kind="stable")[count:])
            return surgery.without_inputs(network, inputs, np.isin(sources, kept)), self.stage.columns[kept]

        self.shrink("inputs", lambda _: len(self.stage.columns), cut)

    def prune_units(self, level: int) -> None:
        def cut(count: int) -> tuple:
            return surgery.without_units(*self.sample()[:2], level, count), self.stage.columns

        self.shrink("units", lambda network: network.widths[level], cut)

    def prune_weights(self, level: int) -> None:
        def cut(count: int) -> tuple:
            layers = surgery.without_weights(*self.sample()[:2], level, count)
            return surgery.without_loose_units(layers), self.stage.columns

        self.shrink("weights", lambda network: int(np.count_nonzero(network.layers()[level][:-1])), cut, 0.05)


class PrunedMLP(ChosenNetwork):
    """Trains one network, then cuts and retrains it for as long as its validation loss stays near the best.

    Parameters
    ----------
    estimator : MLPClassifier or MLPRegressor
    prune : some of ("inputs", "units", "weights")
        Pruned inputs and units are gone from the network. Pruned weights are zeros.
    validation_fraction : float
    tolerance : float
        How many standard errors the validation loss may lie above the best so far.
    random_state : int, RandomState or None
        Replaces the estimator's.
    verbose : bool

    Attributes
    ----------
    best_estimator_ : MLPClassifier or MLPRegressor
        The pruned network. It takes only `columns_`.
    columns_, support_
        The columns that are left, by name and as a mask.
    n_parameters_ : int
        The weights and biases that are not zero.
    history_ : list of dicts
        The sizes and the validation loss after each cut that was kept.

    Examples
    --------
    >>> from fastnn import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(1000, 8))
    >>> PrunedMLP(MLPRegressor(), random_state=0).fit(X, X[:, 2] * X[:, 5]).columns_
    [2, 5]
    """

    def __init__(
        self,
        estimator: Any,
        prune: Any = _PARTS,
        *,
        validation_fraction: float = 0.2,
        tolerance: float = 0.5,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.prune = prune
        self.validation_fraction = validation_fraction
        self.tolerance = tolerance
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with all_or_nothing(self), larger_job(), progress(None, "Pruning", "fit", self.verbose) as advance:
            model = seeded_clone(self, BaseMLP, "an MLPClassifier or an MLPRegressor").set_params(n_networks=1)
            named = self.prune if isinstance(self.prune, list | tuple | set) else [self.prune]
            parts = {check_choice("prune", name, _PARTS) for name in named}
            table = learn_columns(self, X)
            y, weights = require_targets(self, y), check_sample_weight(sample_weight, table.shape[0])
            check_length(y, table.shape[0])
            pruner = _Pruner(model, table, y, weights, self, advance)
            n_layers = len(model._networks_.widths) - 1
            if "inputs" in parts:
                pruner.prune_inputs()
            for level in range(1, n_layers) if "units" in parts else ():
                pruner.prune_units(level)
            for level in range(n_layers) if "weights" in parts else ():
                pruner.prune_weights(level)
            self.history_ = pruner.history
            self._adopt(pruner.stage.model, table, pruner.stage.columns)
        return self
