"""Kohonen's online rule, on scaled rows."""

import numpy as np

from ..data.blocks import block_rows, dense_rows, is_ready, rows_of, weighted_rows
from ..data.checkpoints import CheckpointFile
from ..data.sources.base import LocalSource, Part
from ..kernels.random import shuffle
from ..kernels.som import OnlineRule
from .curve import TrainingCurve
from .problem import Learner, Problem
from .state import FittedMap

# float32 serves for values between these sizes, and holds a unit's index exactly up to this many.
_FLOAT32_RANGE = (1e-9, 1e9)
_MAX_FLOAT32_UNITS = 2**24


class OnlineLearner(Learner):
    """It goes on from where a map's schedule stands."""

    def __init__(
        self,
        problem: Problem,
        start: FittedMap,
        curve: TrainingCurve | None = None,
        resumed: CheckpointFile | None = None,
    ) -> None:
        if not isinstance(problem.source, LocalSource):
            raise ValueError("The online rule takes one row after another, so a cluster needs algorithm='batch'.")
        self._source = problem.source
        self._space = space = problem.space
        self._curve = curve
        self._seed = start.seed
        self._typical_weight = start.typical_weight
        codebook = start.codebook
        self._low = np.fmin(problem.statistics.low, codebook.min(axis=0))
        self._high = np.fmax(problem.statistics.high, codebook.max(axis=0))
        dtype, centre = self._precision(len(codebook))
        self._rule = OnlineRule(
            codebook / space.scales,
            problem.grid,
            problem.neighbourhood,
            space.metric,
            start.schedule,
            start.n_rows_seen,
            dtype,
            centre,
        )
        if resumed is not None:
            self._rule.offsets = resumed.array("offsets", like=self._rule.offsets)
            self._rule.step = int(resumed.state["step"])

    @property
    def n_rows_seen(self) -> int:
        return self._rule.step

    def run_epoch(self, epoch: int = 0) -> None:
        if self._curve is not None:
            self._curve.add_codebook(self.codebook())
        for window in self._source.windows(self._seed + self._rule.step):
            self._learn(window)

    def codebook(self) -> np.ndarray:
        """In the user's units, where rounding must not have carried a weight out of range."""
        return np.clip(self._rule.codebook() * self._space.scales, self._low, self._high)

    def checkpoint_state(self) -> dict[str, object]:
        return {"offsets": self._rule.offsets, "step": self._rule.step}

    def _precision(self, n_units: int) -> tuple[type, np.ndarray | float]:
        """The dtype to train in, and a centre to take off. float32 rows are trained in float32 where that is safe."""
        if self._source.whole.table.numbers().dtype != np.float32 or self._space.is_scaled:
            return np.float64, 0.0
        # The value of each column's range that is nearest zero: taking it off can only gain digits.
        centre = 0.0 if self._space.distance.normalizes else np.clip(0, self._low, self._high)
        reach = np.maximum(self._high - centre, centre - self._low).max()
        is_safe = _FLOAT32_RANGE[0] < reach < _FLOAT32_RANGE[1] and n_units < _MAX_FLOAT32_UNITS
        return (np.float32, centre) if is_safe else (np.float64, 0.0)

    def _learn(self, part: Part) -> None:
        X = part.table.numbers()
        order = weighted_rows(X.shape[0], part.weights)
        shuffle(order, self._seed + self._rule.step)
        weights = None if part.weights is None else part.weights / self._typical_weight
        if is_ready(X) and not self._space.is_scaled:
            self._rule.train(X, order, weights)
            return
        step = block_rows(X.shape[1])
        for start in range(0, len(order), step):
            rows = order[start : start + step]
            scaled = dense_rows(X, rows) / self._space.scales
            self._rule.train(scaled, np.arange(len(rows)), rows_of(weights, rows))
