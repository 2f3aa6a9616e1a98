"""What the networks that grow a unit at a time share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from ..data.arguments import check_flag, check_integer, check_real, check_threads
from ..data.blocks import weighted_rows
from ..data.encoder import InputEncoder, fit_input_encoder
from ..data.fitting import Advance, all_or_nothing, check_fitted, draw_seed, progress
from ..data.sources.base import Source
from ..data.sources.memory import MemorySource, read_labelled
from ..data.splits import Split, stratified_split
from ..data.tables import MissingAndSparseInputMixin, match_columns, set_columns
from ..data.target_encoders import TargetEncoder
from ..data.types import RandomStateLike, TableLike, VectorLike
from ..schema import SavedEstimator
from .candidates import CandidatePool
from .cascade_correlation import Cascade
from .threshold_tree import Tree

Network = TypeVar("Network", Cascade, Tree)
Encoder = TypeVar("Encoder", bound=TargetEncoder)

# Growth ends after this many units without a gain.
_PATIENCE = 8
_MIN_ROWS_TO_HOLD_OUT = 50


class EncodedRows(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "EncodedRows":
        return EncodedRows(self.inputs[rows], self.targets[rows], self.weights[rows])


class Grown(NamedTuple, Generic[Network]):
    network: Network
    n_units: int
    loss_curve: list[float]


def choose_size(
    networks: Iterator[Network], loss_of: Callable[[Network], float], max_units: int, keeps_best: bool, advance: Advance
) -> Grown[Network]:
    """Take ever larger networks, and keep the one with the lowest loss, or else the last."""
    losses: list[float] = []
    for n_units, network in enumerate(networks):
        loss = loss_of(network)
        if not losses or not keeps_best or loss < min(losses):
            kept = Grown(network, n_units, losses)
        losses.append(loss)
        advance(loss=loss)
        if n_units == min(max_units, kept.n_units + _PATIENCE):
            break
    return kept


class GrowingNetwork(MissingAndSparseInputMixin, SavedEstimator, ABC, Generic[Network, Encoder]):
    """The subclasses say what the targets mean, how to grow, and how to run the result."""

    _encoder_: InputEncoder
    _target_encoder_: Encoder
    network_: Network

    def __init__(
        self,
        max_units: int = 50,
        *,
        n_candidates: int = 8,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        random_state: RandomStateLike = None,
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
    def _fit_target_encoder(self, source: Source) -> Encoder: ...

    @abstractmethod
    def _grow(self, rows: EncodedRows, encoder: Encoder, pool: CandidatePool) -> Iterator[Network]:
        """The network with no added unit, with one, and so on, until there is nothing left to learn."""

    @abstractmethod
    def _row_losses(self, network: Network, rows: EncodedRows, encoder: Encoder) -> np.ndarray: ...

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Self:
        """Grow a network.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,), or for a regression also (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        self
        """
        max_units = check_integer("max_units", self.max_units, 0)
        n_candidates = check_integer("n_candidates", self.n_candidates, 1)
        fraction = check_real("validation_fraction", self.validation_fraction, 0, 1, "()")
        early_stopping = check_flag("early_stopping", self.early_stopping)
        part = read_labelled(self, X, y, sample_weight)
        source = MemorySource(part)

        target_encoder = self._fit_target_encoder(source)
        encoder = fit_input_encoder(source)
        targets, weights, strata = target_encoder.transform(part.targets, part.weights)

        seed = draw_seed(self.random_state)
        used = weighted_rows(len(targets), weights)
        stops_early = early_stopping and len(used) > _MIN_ROWS_TO_HOLD_OUT
        split = stratified_split(used, strata, fraction, seed) if stops_early else Split(used, used)
        relative_weights = np.ones(len(targets)) if weights is None else weights / weights[split.training].mean()
        rows = EncodedRows(encoder.dense(part.table), targets, relative_weights)
        held = rows.take(split.validation)

        def held_out_loss(network: Network) -> float:
            return float(np.average(self._row_losses(network, held, target_encoder), weights=held.weights))

        pool = CandidatePool(n_candidates, np.random.RandomState(seed % 2**32), check_threads(self.n_threads))
        networks = self._grow(rows.take(split.training), target_encoder, pool)
        with progress(max_units + 1, type(self).__name__, "unit", self.verbose) as advance:
            grown = choose_size(networks, held_out_loss, max_units, stops_early, advance)

        with all_or_nothing(self):
            set_columns(self, source.shape[1], source.names)
            self._encoder_ = encoder
            self._target_encoder_ = target_encoder
            self.network_, self.n_units_, self.loss_curve_ = grown
        return self

    @property
    def input_names_(self) -> list[str]:
        """What each input of the network stands for."""
        check_fitted(self)
        return self._encoder_.input_names()

    @property
    def n_parameters_(self) -> int:
        """The weights that are not zero, and the biases."""
        return int(np.count_nonzero(self.network_.weights)) + len(self.network_.biases)

    def _input_blocks(self, X: TableLike) -> Iterator[np.ndarray]:
        check_fitted(self)
        return self._encoder_.dense_blocks(match_columns(self, X), check_threads(self.n_threads))
