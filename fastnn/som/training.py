"""The epochs of a map's training."""

from typing import Any, NamedTuple

import numpy as np

from ..data.blocks import block_rows, blocks, chosen_blocks, dense_rows, is_ready, part, sample_rows, working_dtype
from ..data.checkpoints import Journal
from ..data.parts import LocalParts, Part, Parts
from ..data.statistics import ColumnStatistics
from ..data.stored import windows
from ..kernels.arrays import kernel_rows
from ..kernels.random import shuffle
from ..kernels.som import COSINE, BatchRule, Grid, OnlineRule, Schedule, UnitSums
from ..kernels.som.polish import N_BEST, PolishRule, Strengths
from .devices import matcher_type
from .settings import Settings
from .space import Matcher, Space
from .start import MOST_CURVE_ROWS

_CURVE_ROWS = (96, MOST_CURVE_ROWS)  # The fewest, for wide rows, and the most.
POLISH_EPOCHS, _POLISH_ROWS_PER_UNIT = 30, 60


class Training(NamedTuple):
    """One map and the rows that it learns from."""

    parts: Parts
    statistics: ColumnStatistics
    grid: Grid
    space: Space
    settings: Settings

    def matcher(self, codebook: np.ndarray, n_rows: int, earlier: Matcher | None = None) -> Matcher:
        return matcher_type(self.settings.device)(codebook, self.space, n_rows, self.settings.n_threads, earlier)


def _sample_error(sample: Part, matcher: Matcher) -> tuple[float, np.ndarray]:
    """The quantization error and the winners."""
    X = sample.table.matrix
    rows = X if not isinstance(X, np.ndarray) or is_ready(X) else X.astype(working_dtype(X), order="C")
    winners, distances = (found[:, 0] for found in matcher.measure(rows))
    shares = (distances == distances) * (1.0 if sample.weights is None else sample.weights)
    return float((np.fmax(distances, 0) * shares).sum() / total) if (total := shares.sum()) else np.nan, winners


class Curve:
    """The quantization error of a fixed sample of rows, at the start and after each epoch; and their latest winners."""

    def __init__(self, training: Training, sample: Parts) -> None:
        self.training, self.errors = training, list[float]()
        n_rows = max(_CURVE_ROWS[0], min(_CURVE_ROWS[1], 20_000 // sample.shape[1]))
        # A small table is measured whole, so that the same search serves the epoch.
        self.sample = sample.sample(MOST_CURVE_ROWS if sample.n_weighted <= 3 * n_rows else n_rows)

    def add(self, codebook: np.ndarray, matcher: Matcher | None = None) -> float:
        matcher = matcher or self.training.matcher(codebook, self.sample.shape[0])
        error, self.winners = self.sample.map(_sample_error, matcher)[0]
        self.errors.append(error)
        return error

    def mean_length(self) -> float:
        """The latest error as a length, or 0 if the sample has none."""
        return float(self.training.space.as_lengths(self.errors[-1])) if self.errors[-1] > 0 else 0.0


def _add_by_winner(some: Part, sums: UnitSums, matcher: Matcher, known_winners: np.ndarray | None) -> None:
    for rows, block in blocks(some.table.numbers(), matcher.n_threads):
        winners = matcher.winners(block) if known_winners is None else known_winners[rows]
        sums.add(kernel_rows(block), winners, part(some.weights, rows), matcher.n_threads)


def _add_pulls(some: Part, rule: PolishRule, matcher: Matcher, picks: np.ndarray, strengths: Strengths) -> None:
    for rows, block in chosen_blocks(some.table.numbers(), some.own(picks), matcher.n_threads):
        best, distances = matcher.measure(block, N_BEST)
        rule.add(kernel_rows(block), best, matcher.space.as_lengths(distances), part(some.weights, rows), strengths)


class BatchTraining:
    """An epoch of the batch rule for each width, and after those, epochs of polishing."""

    def __init__(self, training: Training, codebook: np.ndarray, sigmas: np.ndarray, curve: Curve) -> None:
        self.training, self._codebook, self._sigmas, self._curve = training, codebook, sigmas, curve
        _, statistics, grid, _, settings = training
        self._rule = BatchRule(grid, settings.kind, statistics.bounds, statistics.has_gaps, settings.n_threads)
        self._polishing: PolishRule | None = None
        self._matcher: Matcher | None = None
        self._error_share, self._is_idle = 1.0, np.zeros(grid.n_units, bool)

    def _match(self, n_rows: int) -> Matcher:
        self._matcher = self.training.matcher(self._codebook, n_rows, self._matcher)
        self._curve.add(self._codebook, self._matcher)
        return self._matcher

    def run_epoch(self, epoch: int) -> None:
        if epoch < len(self._sigmas):
            self._apply_rule(self._match(self.training.parts.shape[0]), self._sigmas[epoch])
        else:
            self._polish(epoch - len(self._sigmas))

    def _apply_rule(self, matcher: Matcher, sigma: float) -> None:
        parts = self.training.parts
        known_winners = self._curve.winners if self._curve.sample is parts else None
        parts.add_up(_add_by_winner, self._rule.sums, matcher, known_winners)
        self._rule.update(self._codebook, sigma)

    def _polish(self, epoch: int) -> None:
        """Lower both errors of an ordered map. On a large table, each epoch takes another sample of the rows."""
        parts, statistics, grid, _, settings = self.training
        rule = self._polishing or PolishRule(grid, statistics.bounds, statistics.has_gaps, settings.n_threads)
        picks = sample_rows(parts.n_weighted, None, _POLISH_ROWS_PER_UNIT * max(grid.n_units, 500), seed=epoch)
        self._polishing, matcher, left = rule, self._match(len(picks)), 1 - epoch / POLISH_EPOCHS
        if mean := self._curve.mean_length():
            # Once few rows have a topographic error, the quantization error matters more.
            strengths = Strengths(mean, 2 * min(1.0, 0.25 + self._error_share / 0.05), 0.5 * left**2)
            rule.is_idle = self._is_idle
            parts.add_up(_add_pulls, rule, matcher, picks, strengths)
            self._error_share = rule.error_share
            rule.update(self._codebook, 1.8 * (0.1 + 0.9 * left))
            self._is_idle = rule.is_idle

    def codebook(self) -> np.ndarray:
        return self._codebook

    def state(self) -> dict[str, Any]:
        return {"codebook": self._codebook, "is_idle": self._is_idle, "error_share": self._error_share}

    def resume(self, journal: Journal) -> None:
        self._codebook[:] = journal.array("codebook", self._codebook)
        self._is_idle = journal.array("is_idle", self._is_idle)
        self._error_share = float(journal.state["error_share"])


class OnlineTraining:
    """The online rule on scaled rows, from a given step of its schedule."""

    def __init__(
        self, training: Training, codebook: np.ndarray, schedule: Schedule, step: int, seed: int, typical_weight: float
    ) -> None:
        if not isinstance(training.parts, LocalParts):
            raise ValueError("The online rule takes one row after another, so a cluster needs algorithm='batch'.")
        if training.settings.device != "cpu":
            raise ValueError("partial_fit uses the online rule, which device='cuda' lacks. Use device='cpu'.")
        self.training = training
        self._rows = training.parts.whole
        settings = training.settings
        space = training.space
        self._seed, self._typical_weight = seed, typical_weight
        self._low = np.fmin(training.statistics.low, codebook.min(axis=0))
        self._high = np.fmax(training.statistics.high, codebook.max(axis=0))
        low, high = self._low / space.scales, self._high / space.scales
        # The value of each column's range that is nearest zero: taking it off can only gain digits.
        centre = 0.0 if space.metric == COSINE else np.clip(0, low, high)
        reach = np.maximum(high - centre, centre - low).max()
        is_float32 = self._rows.table.matrix.dtype == np.float32
        is_short = is_float32 and not space.is_scaled and 1e-9 < reach < 1e9 and len(codebook) < 2**24
        precision = (np.float32, centre) if is_short else (np.float64, 0.0)
        self.rule = OnlineRule(
            codebook / space.scales, training.grid, settings.kind, space.metric, schedule, step, *precision
        )

    def run_epoch(self) -> None:
        if not self._rows.table.is_stored:
            self._learn(self._rows)
            return
        for rows in windows(self._rows.table.matrix, self._seed + self.rule.step):
            self._learn(self._rows.only(rows))

    def _learn(self, some: Part) -> None:
        X, weights, space = some.table.matrix, some.weights, self.training.space
        order = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
        shuffle(order, self._seed + self.rule.step)
        weights = None if weights is None else weights / self._typical_weight
        if is_ready(X) and not space.is_scaled:
            self.rule.train(X, order, weights)
            return
        for start in range(0, len(order), step := block_rows(X.shape[1])):
            rows = order[start : start + step]
            self.rule.train(dense_rows(X, rows) / space.scales, np.arange(len(rows)), part(weights, rows))

    def codebook(self) -> np.ndarray:
        """In the user's units, where rounding must not have carried a weight out of range."""
        return np.clip(self.rule.codebook() * self.training.space.scales, self._low, self._high)

    def state(self) -> dict[str, Any]:
        return {"offsets": self.rule.offsets, "step": self.rule.step}

    def resume(self, journal: Journal) -> None:
        self.rule.offsets = journal.array("offsets", self.rule.offsets)
        self.rule.step = int(journal.state["step"])
