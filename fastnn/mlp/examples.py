"""Rows as the training kernel takes them."""

import zlib
from typing import NamedTuple

import numpy as np

from ..data.blocks import rows_of, weighted_rows
from ..data.encoder import InputEncoder
from ..data.sources.base import Part
from ..data.target_encoders import TargetEncoder, Targets
from ..data.targets import check_row_weights
from ..data.types import Matrix
from ..kernels.arrays import kernel_rows
from ..kernels.mlp import Trainer
from .losses import Loss
from .networks import Networks


class Examples(NamedTuple):
    """The kernel applies `scaling` to X. `used` lists the rows to learn from or to score."""

    X: Matrix
    scaling: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    used: np.ndarray
    strata: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Examples":
        """A copy of some rows."""
        X = self.X.take(rows, axis=0) if isinstance(self.X, np.ndarray) else self.X[rows]
        targets = self.targets.take(rows, axis=0)
        return Examples(X, self.scaling, targets, rows_of(self.weights, rows), np.arange(len(rows)))

    def using(self, rows: np.ndarray) -> "Examples":
        """A view that uses other rows."""
        return self._replace(used=rows)


class ExampleEncoder(NamedTuple):
    """All that it takes to turn raw rows into examples, here or on a worker."""

    input_encoder: InputEncoder
    target_encoder: TargetEncoder
    loss: Loss
    dtype: np.dtype
    n_threads: int

    def targets(self, y: np.ndarray, weights: np.ndarray | None) -> Targets:
        targets = self.target_encoder.transform(y, weights)
        self.loss.check_targets(targets.values)
        return targets

    def examples(self, part: Part, copies: bool = False) -> Examples:
        targets = self.targets(part.targets, part.weights)
        X, scaling = self.input_encoder.for_training(part.table, self.dtype, self.n_threads, copies)
        used = weighted_rows(len(targets.values), targets.weights)
        return Examples(X, scaling, targets.values.astype(self.dtype), targets.weights, used, targets.strata)

    def validation_examples(self, part: Part) -> Examples:
        """Of rows that the encoders have not seen, and so have not checked."""
        self.input_encoder.check(part.table, n_threads=self.n_threads)
        examples = self.examples(part)
        check_row_weights(examples.weights)
        return examples


def make_trainer(
    network: Networks,
    examples: Examples,
    batch_size: int,
    loss: Loss | None = None,
    dropout: float = 0.0,
    n_threads: int = 1,
) -> Trainer:
    """The driver of the training kernel, for one network."""
    return Trainer(
        network.layout,
        network.parameters[0],
        network.moments,
        kernel_rows(examples.X),
        examples.scaling,
        examples.targets,
        examples.weights,
        batch_size=min(batch_size, len(examples.used)),
        loss=None if loss is None else loss.for_kernel,
        dropout=dropout,
        n_threads=n_threads,
    )


def checksum(targets: np.ndarray, weights: np.ndarray | None) -> int:
    return sum(zlib.crc32(np.ascontiguousarray(array).data) for array in (targets, weights) if array is not None)
