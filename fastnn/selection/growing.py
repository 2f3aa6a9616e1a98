"""What the networks that grow a unit at a time share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..data.arguments import check_flag, check_integer, check_real, check_sample_weight, check_threads
from ..data.blocks import part
from ..data.encoder import Encoder
from ..data.fitting import all_or_nothing, check_fitted, draw_seed, progress
from ..data.tables import TakesGapsAndSparse, learn_columns, match_columns
from ..data.targets import require_targets
from ..kernels.mlp import Solver, make_scaling
from ..kernels.threads import map_together
from ..mlp.bursts import outputs_of, train_burst
from ..mlp.lessons import Examples, Targets, held_out
from ..mlp.networks import Networks

_PATIENCE, _FEWEST_TO_HOLD_OUT = 8, 50
BATCH_SIZE, _SHARPEST = 256, 30


def steps_for(n_rows: int) -> int:
    return round(600 * max(1, n_rows / 1000) ** 0.5)


def candidate_units(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, count: int, rng: np.random.RandomState, n_threads: int
) -> list[np.ndarray]:
    """Tanh units from different starts, each as its weights and then its bias, from the best fit of the targets down.

    Fitting a unit with its own outgoing weights by least squares maximises its correlation with the targets.
    """
    widths, scaling = (inputs.shape[1], 1, targets.shape[1]), make_scaling(inputs.shape[1])
    networks = Networks.at_random(widths, "tanh", "identity", np.float32, count, rng)
    for index in range(count):  # Each starts as a step through some row, from gentle to sharp.
        first = networks.member(index).layers()[0][:, 0]
        first[:-1] = rng.normal(size=len(first) - 1) * _SHARPEST ** ((index + 0.5) / count) / (len(first) - 1) ** 0.5
        first[-1] = -inputs[rng.randint(len(inputs))] @ first[:-1]
    scaled = targets / (np.sqrt(np.average(targets**2, axis=0, weights=weights).mean()) + 1e-300)
    examples = Examples(inputs, scaling, scaled.astype(np.float32), weights, np.arange(len(inputs)))

    def trained(index: int) -> tuple[float, np.ndarray]:
        train_burst(
            unit := networks.member(index), examples, Solver(rate=0.1, beta_2=0.99), steps_for(len(inputs)), BATCH_SIZE
        )
        errors = np.square(outputs_of(unit, inputs, scaling) - scaled).sum(axis=1)
        return (errors * weights).sum(), unit.layers()[0][:, 0].astype(np.float64)

    return [unit for _, unit in sorted(map_together(trained, range(count), n_threads), key=lambda pair: pair[0])]


class GrowingNetwork(TakesGapsAndSparse, BaseEstimator, ABC):
    """The subclasses say what the targets mean, how to grow, and how to run the result."""

    def __init__(
        self,
        max_units: int = 50,
        *,
        n_candidates: int = 8,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.max_units = max_units
        self.n_candidates = n_candidates
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    @abstractmethod
    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None) -> Targets: ...

    @abstractmethod
    def _grow(self, inputs: np.ndarray, targets: Targets, rng: np.random.RandomState) -> Iterator[Any]:
        """The network with no added unit, with one, and so on, until there is nothing left to learn."""

    @abstractmethod
    def _run(self, network: Any, inputs: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _losses(self, outputs: np.ndarray, targets: Targets) -> np.ndarray: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with all_or_nothing(self):
            most, table = check_integer("max_units", self.max_units, 0), learn_columns(self, X)
            check_integer("n_candidates", self.n_candidates, 1)
            fraction = check_real("validation_fraction", self.validation_fraction, 0, 1, "()")
            weights = check_sample_weight(sample_weight, table.shape[0])
            targets = self._targets(require_targets(self, y), table.shape[0], weights)
            self._encoder_ = Encoder(table, weights, enabled=True, clips=False)
            inputs, seed = self._encoder_.dense(table), draw_seed(self.random_state)
            train = held = np.arange(len(inputs)) if weights is None else np.flatnonzero(weights)
            stops_early = check_flag("early_stopping", self.early_stopping) and len(train) > _FEWEST_TO_HOLD_OUT
            if stops_early:
                is_held = held_out(train, targets.strata, fraction, seed)
                train, held = train[~is_held], train[is_held]
            shares = np.ones(len(inputs)) if weights is None else weights / weights[train].mean()
            own, other = (targets._replace(values=targets.values[r], weights=part(shares, r)) for r in (train, held))
            self.loss_curve_, held_inputs = list[float](), inputs[held]
            with progress(most + 1, type(self).__name__, "unit", self.verbose) as advance:
                for n_units, network in enumerate(self._grow(inputs[train], own, np.random.RandomState(seed % 2**32))):
                    loss = float(
                        np.average(self._losses(self._run(network, held_inputs), other), weights=other.weights)
                    )
                    if not stops_early or loss < min(self.loss_curve_, default=np.inf):
                        self.network_, self.n_units_ = network, n_units
                    self.loss_curve_.append(loss)
                    advance(loss=loss)
                    if n_units == min(most, self.n_units_ + _PATIENCE):
                        break
        return self

    @property
    def input_names_(self) -> list[str]:
        """What each input of the network stands for."""
        check_fitted(self)
        return self._encoder_.input_names()

    def _outputs(self, X: Any) -> np.ndarray:
        check_fitted(self)
        blocks = self._encoder_.dense_blocks(match_columns(self, X), check_threads(self.n_threads))
        return np.concatenate([self._run(self.network_, inputs) for inputs in blocks])
