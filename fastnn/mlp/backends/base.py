"""What the loop over epochs needs of a backend."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...data.target_encoders import TargetEncoder
from ...kernels.mlp import Solver, StepCounts
from ...kernels.mlp.steps import train_chunks
from ..examples import Examples, make_trainer
from ..hyperparameters import Hyperparameters
from ..networks import Networks


class Validation(NamedTuple):
    loss: float
    score: float | None  # If the hyperparameters ask for it.


class Gradient(NamedTuple):
    """The means over all rows, without the penalty."""

    loss: float
    gradient: np.ndarray  # Laid out like the parameters.
    total_weight: float


class Learner(ABC):
    """One network's way through the rows. Epochs change its parameters and moments in place."""

    n_rows: int
    steps_per_epoch: int
    has_validation: bool
    max_epochs_at_once = 1

    @abstractmethod
    def run_epochs(self, n_epochs: int, solver: Solver, steps: StepCounts, seed: int) -> list[float]:
        """The loss of each, penalty included. Each has the next seed."""

    @abstractmethod
    def validate(self) -> Validation: ...

    @abstractmethod
    def loss_and_gradient(self) -> Gradient: ...


class Backend(ABC):
    """The rows of one fit, which all its networks share."""

    largest_target: float
    validation_set: Examples | None  # The user's own.

    @abstractmethod
    def learner(self, network: Networks, hyperparameters: Hyperparameters, n_threads: int) -> Learner: ...

    @abstractmethod
    def checksums(self) -> list[int]:
        """Of the targets and weights, by which a checkpoint knows them."""

    def share_threads(self, n_networks: int, n_threads: int) -> tuple[int, int]:
        """How many networks to train side by side, and on how many threads each."""
        n_side_by_side = min(n_threads, n_networks)
        return n_side_by_side, n_threads // n_side_by_side

    def is_compiled(self) -> bool:
        """Whether training will start without compiling in this process."""
        return bool(train_chunks.signatures)


def reported_share(network: Networks) -> float:
    """As in scikit-learn, a regression reports the mean loss over its targets, but descends their sum."""
    return 1 / network.widths[-1] if network.output == "identity" else 1.0


class Validator:
    """Gives the loss and score of a network as it is at the time."""

    def __init__(
        self,
        network: Networks,
        examples: Examples,
        hyperparameters: Hyperparameters,
        target_encoder: TargetEncoder,
        n_threads: int = 1,
    ) -> None:
        self._network = network
        self._examples = examples
        self._records_score = hyperparameters.records_score
        self._target_encoder = target_encoder
        self._trainer = make_trainer(network, examples, len(examples.used), hyperparameters.loss, n_threads=n_threads)

    def __call__(self) -> Validation:
        examples = self._examples
        loss = self._trainer.loss(examples.used) * reported_share(self._network)
        if not self._records_score:
            return Validation(loss, None)
        outputs = self._network.outputs(examples.X, examples.scaling, self._target_encoder.n_columns)
        return Validation(loss, self._target_encoder.score(outputs, examples.targets, examples.weights))
