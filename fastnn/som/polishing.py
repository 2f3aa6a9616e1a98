"""Epochs that lower both errors of an ordered map. On a large table, each takes another sample of the rows."""

from functools import cached_property

import numpy as np

from ..data.blocks import chosen_blocks, rows_of, sample_rows
from ..data.sources.base import Part
from ..kernels.arrays import kernel_rows
from ..kernels.som.polish import N_BEST, PolishRule, Strengths
from .curve import TrainingCurve
from .devices.base import Device
from .problem import Problem
from .search import Search
from .space import Space

POLISH_EPOCHS = 30
_ROWS_PER_UNIT = 60
_MIN_ROWS = 30_000


class Polishing:
    def __init__(self, device: Device, problem: Problem, curve: TrainingCurve) -> None:
        self._device = device
        self._problem = problem
        self._curve = curve
        self._search: Search | None = None
        # What one epoch tells the next: the topographic error, and the units that won nothing.
        self.error_share = 1.0
        self.is_idle = np.zeros(problem.grid.n_units, bool)

    @cached_property
    def _rule(self) -> PolishRule:
        statistics = self._problem.statistics
        return PolishRule(self._problem.grid, statistics.bounds, statistics.has_missing_cells, self._problem.n_threads)

    def run_epoch(self, codebook: np.ndarray, epoch: int) -> None:
        """Move the codebook in place."""
        source, _, grid, space, _, n_threads = self._problem
        picks = sample_rows(source.n_weighted, None, max(_ROWS_PER_UNIT * grid.n_units, _MIN_ROWS), seed=epoch)
        self._search = self._device.search(codebook, space, len(picks), n_threads, self._search)
        self._curve.add(self._search)
        error = self._curve.errors[-1]
        if not error > 0:
            return
        share_left = 1 - epoch / POLISH_EPOCHS
        strengths = Strengths(
            mean_distance=float(_as_lengths(np.float64(error), space)),
            # Once few rows have a topographic error, the quantization error matters more.
            repair=2 * min(1.0, 0.25 + self.error_share / 0.05),
            cohesion=0.5 * share_left**2,
        )
        rule = self._rule
        rule.is_idle = self.is_idle
        source.add_up(_add_pulls, rule, self._search, space, picks, strengths)
        self.error_share = rule.error_share
        rule.update(codebook, step=1.8 * (0.1 + 0.9 * share_left))
        self.is_idle = rule.is_idle


def _as_lengths(distances: np.ndarray | np.float64, space: Space) -> np.ndarray:
    """Distances on a linear scale: 1 - cos grows with the square of a small angle."""
    return np.asarray(np.sqrt(distances) if space.distance.normalizes else distances)


def _add_pulls(
    part: Part, rule: PolishRule, search: Search, space: Space, picks: np.ndarray, strengths: Strengths
) -> None:
    for rows, block in chosen_blocks(part.table.numbers(), part.rows_among(picks), rule.n_threads):
        units, distances = search.measure_block(block, N_BEST)
        rule.add(kernel_rows(block), units, _as_lengths(distances, space), rows_of(part.weights, rows), strengths)
