"""How well a map fits its rows, and how smooth it is."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..data.sources.base import Part, Source
from ..kernels.som import NO_UNIT, Grid
from .search import BestUnits, Search
from .state import FittedMap


def quantization_error(source: Source, search: Search) -> float:
    return _mean_over_rows(source, search, _distance_to_winner, n_best=1)


def topographic_error(source: Source, search: Search, grid: Grid) -> float:
    return _mean_over_rows(source, search, partial(_has_distant_runner_up, grid), n_best=2)


def umatrix(state: FittedMap) -> np.ndarray:
    n_units = state.grid.n_units
    units, neighbours = state.grid.neighbour_pairs()
    distances = state.space.unit_distances(state.codebook, units, neighbours)
    both_ends = np.concatenate([units, neighbours])
    totals = np.bincount(both_ends, np.tile(distances, 2), n_units)
    n_neighbours = np.maximum(np.bincount(both_ends, minlength=n_units), 1)
    return (totals / n_neighbours).reshape(state.grid.shape)


def _distance_to_winner(best: BestUnits) -> np.ndarray:
    return best.distances[:, 0]


def _has_distant_runner_up(grid: Grid, best: BestUnits) -> np.ndarray:
    winners, runners_up = best.units.T
    return ~grid.adjacent(winners, runners_up) & (runners_up != NO_UNIT)


def _mean_over_rows(source: Source, search: Search, error_of: Callable[[BestUnits], np.ndarray], n_best: int) -> float:
    total, total_weight = np.sum(source.map(_total_and_weight, search, error_of, n_best), axis=0)
    if not total_weight:
        raise ValueError("No row of X has a distance to the map: each is all missing, or zero under cosine.")
    return float(total / total_weight)


def _total_and_weight(
    part: Part, search: Search, error_of: Callable[[BestUnits], np.ndarray], n_best: int
) -> tuple[float, float]:
    """Over the rows that have a unit."""
    total = 0.0
    total_weight = 0.0
    for rows, best in search.measure_blocks(part.table.numbers(), n_best):
        weights = (best.units[:, 0] != NO_UNIT) * (1.0 if part.weights is None else part.weights[rows])
        total += np.sum(error_of(best) * weights, where=weights > 0)
        total_weight += weights.sum()
    return total, total_weight
