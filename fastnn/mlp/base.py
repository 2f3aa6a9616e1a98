"""The fit that the classifier and the regressor share."""

import copy
import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..data.arguments import check_flag, check_sample_weight, check_threads, is_auto
from ..data.checkpoints import Journal
from ..data.encoder import Encoder
from ..data.fitting import all_or_nothing, draw_seed, fixed_seed
from ..data.parts import LocalParts, Part, Parts
from ..data.tables import Table, match_columns
from ..data.targets import check_row_weights, require_targets
from ..kernels.arrays import kernel_rows
from ..kernels.mlp import predict
from ..sources.opening import open_parts
from .averaging import ClusterCourse
from .ensemble import train_all
from .fitted import FittedMLP
from .lessons import Examples, Job, Targets
from .networks import Networks
from .resuming import Resumption, checksum
from .settings import Settings, check_settings, hidden_sizes
from .streaming import StoredCourse

# With bounded inputs and standardised targets, no sound fit has a loss this many times its largest target.
_LARGEST_SOUND_LOSS = 1e8


def _in_memory(parts: Parts) -> Part | None:
    return parts.whole if isinstance(parts, LocalParts) and not parts.whole.table.is_stored else None


def _checked_weights(targets: Targets) -> np.ndarray | None:
    return None if targets.weights is None else check_row_weights(targets.weights)


def has_stochastic_solver(model: Any) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'.")
    return True


class BaseMLP(FittedMLP, BaseEstimator, ABC):
    """The subclasses store the arguments, and say what the targets mean."""

    hidden_layer_sizes: Any
    preprocess: bool
    early_stopping: bool | str
    warm_start: bool
    random_state: Any
    verbose: bool

    @abstractmethod
    def _targets(self, y: np.ndarray, n_rows: int, weights: np.ndarray | None, stage: str) -> Targets:
        """Check and convert y. `stage` is "first", "warm", "stream" or "validation"; only the first learns its form."""

    @abstractmethod
    def _survey_targets(self, parts: Parts, stage: str) -> Targets:
        """As `_targets` for y in parts, but the result has only a few rows, which stand for all."""

    @abstractmethod
    def _score_outputs(self, outputs: np.ndarray, examples: Examples) -> float:
        """What `score` would give."""

    def _store_arguments(self, arguments: dict[str, Any]) -> None:
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.preprocess is True
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Train on X and y. `X_val` and `y_val` give validation curves, and replace the split of `early_stopping`.

        With a `Checkpoint` or a path, a fit that was cut short goes on from its last writing. `Chunks` may bring y.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        is_warm = check_flag("warm_start", self.warm_start) and self.__sklearn_is_fitted__()
        with all_or_nothing(self, afresh=not is_warm):
            self._fit(
                X, y, sample_weight, False, None if X_val is None else (X_val, y_val, sample_weight_val), checkpoint
            )
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any, stage: str) -> tuple[Parts, Targets]:
        parts = open_parts(self, X, y, sample_weight, is_first=stage == "first", is_supervised=True)
        if (whole := _in_memory(parts)) is None:
            _checked_weights(targets := self._survey_targets(parts, stage))
            return parts, targets
        assert whole.y is not None
        targets = self._targets(whole.y, parts.shape[0], whole.weights, stage)
        return LocalParts(whole._replace(weights=_checked_weights(targets))), targets

    def _examples(self, table: Table, targets: Targets, dtype: Any, n_threads: int, copies: bool = False) -> Examples:
        used = np.arange(table.shape[0]) if targets.weights is None else np.flatnonzero(targets.weights)
        rows, scaling = self._encoder_.for_training(table, dtype, n_threads, copies)
        return Examples(rows, scaling, targets.values.astype(dtype), targets.weights, used)

    def _examples_of_part(self, dtype: Any, n_threads: int, some: Part, copies: bool = False) -> Examples:
        assert some.y is not None
        targets = self._targets(some.y, len(some.y), some.weights, "validation")
        return self._examples(some.table, targets, dtype, n_threads, copies)

    def _checksum_of_part(self, some: Part) -> int:
        return checksum(*self._targets(np.asarray(some.y), some.table.shape[0], some.weights, "validation")[:2])

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        is_incremental: bool,
        validation_set: Any = None,
        checkpoint: Any = None,
    ) -> None:
        networks, job = self._job(X, y, sample_weight, is_incremental, validation_set)
        if job.settings.is_lbfgs and (validation_set is not None or checkpoint is not None):
            raise ValueError("solver='lbfgs' takes neither X_val and y_val nor a checkpoint; leave them out.")
        parts, resumption, n_threads = job.examples, None, check_threads(self.n_threads)
        if checkpoint is not None:
            sums = (
                parts.map(self._checksum_of_part)
                if isinstance(parts, Parts)
                else [checksum(parts.targets, parts.weights)]
            )
            held = job.validation and checksum(job.validation.targets, job.validation.weights)
            described = job.settings, networks.widths, fixed_seed(self.random_state), job.huber, sums, held
            resumption = Resumption(Journal(checkpoint, described, self._encoder_.scaling), networks)
        if isinstance(parts, Parts):
            n_threads = parts.threads_for(self.n_threads)
            job = self._with_course(job, parts, networks, n_threads)
        self._adopt(train_all(networks, job, n_threads, self.verbose, resumption))

    def _with_course(self, job: Job, parts: Parts, networks: Networks, n_threads: int) -> Job:
        bare: Any = copy.copy(self)
        seed = networks.histories[0].seed
        vars(bare).pop("_networks_", None)  # Workers need only the encoder and the form of the targets.
        prepare = partial(bare._examples_of_part, networks.parameters.dtype, n_threads)
        job = job._replace(score=job.score and bare._score_network, strata=None)
        if isinstance(parts, LocalParts):
            return job._replace(examples=StoredCourse(parts, prepare, job, seed))
        return job._replace(examples=ClusterCourse(parts, prepare, job, seed, self._encoder_.n_inputs))

    def _job(
        self, X: Any, y: Any, sample_weight: Any, is_incremental: bool, validation_set: tuple | None
    ) -> tuple[Networks, Job]:
        """Check and encode everything, and make the networks to train. Rows outside memory stay as their parts."""
        is_first = not self.__sklearn_is_fitted__()
        parts, targets = self._read(
            X, y, sample_weight, "first" if is_first else "stream" if is_incremental else "warm"
        )
        whole, n_threads = _in_memory(parts), parts.threads_for(self.n_threads)
        if is_first:
            # A network without hidden layers is a linear model, and must extrapolate.
            clips = hidden_sizes(self.hidden_layer_sizes) != ()
            enabled, rows = check_flag("preprocess", self.preprocess), whole.table if whole else parts
            self._encoder_ = Encoder(rows, targets.weights, enabled, clips, is_incremental, n_threads)
        elif is_incremental and whole:
            self._encoder_ = self._encoder_.following(whole.table, targets.weights, n_threads)
        else:
            parts.map(self._encoder_.survey, n_threads)

        n_rows = parts.n_weighted
        settings = check_settings(self, (n_rows, self._encoder_.n_inputs, targets.n_outputs), is_incremental)
        if is_incremental and settings.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True.")
        networks = self._starting_networks(settings, targets) if is_first else self._continued(settings, is_incremental)

        dtype = networks.parameters.dtype
        examples = self._examples(whole.table, targets, dtype, n_threads) if whole else parts
        validation = None if validation_set is None else self._validation(*validation_set, dtype, n_threads)  # type: ignore[call-arg]
        is_bounded = self._encoder_.clips and is_first
        loss_limit = _LARGEST_SOUND_LOSS * max(1.0, abs(targets.values).max()) if is_bounded else math.inf
        loss_share = 1 / targets.n_outputs if targets.output == "identity" else 1.0
        # The recipe's own early stopping needs only the loss, and scoring would slow a small fit by a fifth.
        is_scored = validation is not None or settings.monitors_score or not is_auto(self.early_stopping)
        score = self._score_network if is_scored else None
        job = Job(
            settings, examples, validation, targets.strata, score, targets.huber, loss_share, loss_limit, is_incremental
        )
        return networks, job

    def _validation(self, X: Any, y: Any, sample_weight: Any, dtype: Any, n_threads: int) -> Examples:
        table = match_columns(self, X)
        weights = check_sample_weight(sample_weight, table.shape[0])
        targets = self._targets(require_targets(self, y), table.shape[0], weights, "validation")
        _checked_weights(targets)
        self._encoder_.check(table, n_threads)
        return self._examples(table, targets, dtype, n_threads)

    def _starting_networks(self, settings: Settings, targets: Targets) -> Networks:
        widths = (self._encoder_.n_inputs, *settings.hidden, targets.n_outputs)
        is_shared = isinstance(self.random_state, np.random.RandomState)
        rng = self.random_state if is_shared else np.random.RandomState(draw_seed(self.random_state) % 2**32)
        return Networks.at_random(widths, settings.activation, targets.output, settings.dtype, settings.n_networks, rng)

    def _continued(self, settings: Settings, is_incremental: bool) -> Networks:
        """A copy of the networks to train further. As in scikit-learn, only `partial_fit` keeps the solver's state."""
        networks = self._networks_.chosen(range(len(self._networks_)))
        asked = (hidden_sizes(self.hidden_layer_sizes), settings.activation, settings.dtype)
        held = (networks.widths[1:-1], networks.activation, networks.parameters.dtype)
        for name, new, old in zip(("hidden_layer_sizes", "activation", "dtype"), asked, held, strict=True):
            if new is not None and new != old:
                raise ValueError(f"Training cannot go on with {name} changed from {old} to {new}. Fit afresh.")
        if not is_incremental:
            networks.restart()
        return networks

    def _score_network(self, network: Networks, examples: Examples) -> float:
        outputs = np.empty((len(examples.targets), self._n_columns_))
        predict(kernel_rows(examples.X), examples.scaling, network.layout, network.parameters, outputs)
        return self._score_outputs(outputs, examples)
