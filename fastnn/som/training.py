"""The loops over epochs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data.blocks import block_rows, blocks, chosen_blocks, dense_rows, is_ready, part, sample_rows, working_dtype
from ..data.statistics import ColumnStatistics
from ..kernels.arrays import kernel_rows
from ..kernels.random import shuffle
from ..kernels.som import COSINE, BatchRule, Grid, OnlineRule, Schedule
from ..kernels.som.polish import N_BEST, PolishRule, Strengths
from .settings import Settings
from .space import Matcher, Space

_CURVE_ROWS = (96, 480)  # The fewest, for wide rows, and the most.
POLISH_EPOCHS, _POLISH_ROWS_PER_UNIT = 30, 60


class Training(NamedTuple):
    """One map and the rows that it learns from."""

    X: Any
    weights: np.ndarray | None
    statistics: ColumnStatistics
    grid: Grid
    space: Space
    settings: Settings


class Curve:
    """The quantization error of a fixed sample of rows, at the start and after each epoch; and their latest winners."""

    def __init__(self, training: Training) -> None:
        self.training, self.errors = training, list[float]()
        X, most = training.X, max(_CURVE_ROWS[0], min(_CURVE_ROWS[1], 20_000 // training.X.shape[1]))
        rows = sample_rows(X.shape[0], training.weights, most)
        self._sample = X[rows] if sparse.issparse(X) else X[rows].astype(working_dtype(X), order="C")
        self._shares = np.ones(len(rows)) if training.weights is None else training.weights[rows]

    def add(self, codebook: np.ndarray, matcher: Matcher | None = None) -> float:
        matcher = matcher or Matcher(
            codebook, self.training.space, self._sample.shape[0], self.training.settings.n_threads
        )
        self.winners, distances = (found[:, 0] for found in matcher.measure(self._sample))
        shares = self._shares * (distances == distances)
        total = shares.sum()
        self.errors.append((np.fmax(distances, 0) * shares).sum() / total if total else np.nan)
        return self.errors[-1]

    def mean_length(self) -> float:
        """The latest error as a length, or 0 if the sample has none."""
        return float(self.training.space.as_lengths(self.errors[-1])) if self.errors[-1] > 0 else 0.0


def train_batch(training: Training, codebook: np.ndarray, sigmas: np.ndarray, curve: Curve, advance: Callable) -> None:
    """Move the codebook in place, an epoch for each width."""
    X, weights, statistics, grid, space, settings = training
    rule = BatchRule(grid, settings.kind, statistics.bounds, statistics.has_gaps, settings.n_threads)
    matcher = None
    for sigma in sigmas:
        matcher = Matcher(codebook, space, X.shape[0], settings.n_threads, matcher)
        error = curve.add(codebook, matcher)
        for rows, block in blocks(X, settings.n_threads):
            winners = curve.winners[rows] if len(curve.winners) == X.shape[0] else matcher.winners(block)
            rule.sums.add(kernel_rows(block), winners, part(weights, rows), settings.n_threads)
        rule.update(codebook, sigma)
        advance(error=error)


def polish(training: Training, codebook: np.ndarray, curve: Curve, advance: Callable) -> None:
    """Lower both errors of an ordered map in place. On a large table, each epoch takes another sample of the rows."""
    X, weights, statistics, grid, space, settings = training
    rule = PolishRule(grid, statistics.bounds, statistics.has_gaps, settings.n_threads)
    n_rows, error_share, matcher = _POLISH_ROWS_PER_UNIT * max(grid.n_units, 500), 1.0, None
    for epoch in range(POLISH_EPOCHS):
        left, rows = 1 - epoch / POLISH_EPOCHS, sample_rows(X.shape[0], weights, n_rows, seed=epoch)
        matcher = Matcher(codebook, space, len(rows), settings.n_threads, matcher)
        error = curve.add(codebook, matcher)
        if mean := curve.mean_length():
            # Once few rows have a topographic error, the quantization error matters more.
            strengths, totals = Strengths(mean, 2 * min(1.0, 0.25 + error_share / 0.05), 0.5 * left**2), np.zeros(2)
            for span, block in chosen_blocks(X, rows, settings.n_threads):
                best, distances = matcher.measure(block, N_BEST)
                shares = part(weights, span)
                errors = rule.add(kernel_rows(block), best, space.as_lengths(distances), shares, strengths)
                totals += (errors.sum(), len(errors)) if shares is None else ((errors * shares).sum(), shares.sum())
            error_share = totals[0] / max(totals[1], 1e-300)
            rule.update(codebook, 1.8 * (0.1 + 0.9 * left))
        advance(error=error)


class OnlineTraining:
    """The online rule on scaled rows, from a given step of its schedule."""

    def __init__(self, training: Training, codebook: np.ndarray, schedule: Schedule, step: int = 0) -> None:
        self.training, settings, space = training, training.settings, training.space
        self._low = np.fmin(training.statistics.low, codebook.min(axis=0))
        self._high = np.fmax(training.statistics.high, codebook.max(axis=0))
        low, high = self._low / space.scales, self._high / space.scales
        # The value of each column's range that is nearest zero: taking it off can only gain digits.
        centre = 0.0 if space.metric == COSINE else np.clip(0, low, high)
        reach = np.maximum(high - centre, centre - low).max()
        is_short = (
            training.X.dtype == np.float32 and not space.is_scaled and 1e-9 < reach < 1e9 and len(codebook) < 2**24
        )
        precision = (np.float32, centre) if is_short else (np.float64, 0.0)
        self.rule = OnlineRule(
            codebook / space.scales, training.grid, settings.kind, space.metric, schedule, step, *precision
        )

    def run_epoch(self, seed: int, typical_weight: float) -> None:
        X, weights, space = self.training.X, self.training.weights, self.training.space
        order = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
        shuffle(order, seed + self.rule.step)
        weights = None if weights is None else weights / typical_weight
        if is_ready(X) and not space.is_scaled:
            self.rule.train(X, order, weights)
            return
        for start in range(0, len(order), step := block_rows(X.shape[1])):
            rows = order[start : start + step]
            self.rule.train(dense_rows(X, rows) / space.scales, np.arange(len(rows)), part(weights, rows))

    def codebook(self) -> np.ndarray:
        """In the user's units, where rounding must not have carried a weight out of range."""
        return np.clip(self.rule.codebook() * self.training.space.scales, self._low, self._high)
