"""The centre and spread of columns, for the inputs and targets of a network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .statistics import ColumnStatistics, column_statistics

_FAR, _WILD = 6, 30
_MOST_TRIMS = 4
# A stream's centre and spread follow its rows until it has had this many.
SETTLING_ROWS = 1000


class Standard(NamedTuple):
    """A mean and deviation for each column, and the weight of the cells behind them."""

    weight: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @property
    def divisor(self) -> np.ndarray:
        return np.where(self.deviation > 0, self.deviation, 1)

    def following(self, X: Any, weights: np.ndarray | None, n_earlier_rows: int) -> "Standard":
        """With more rows of a stream taken in. Once there are a few rows, wild cells are left out."""
        reach = np.where((self.deviation > 0) & (n_earlier_rows >= 10), _WILD * self.deviation, np.inf)
        other = column_statistics(X, weights, limits=self.mean + reach * np.array([[-1], [1]]))
        weight = self.weight + other.weight
        share, gap = other.weight / np.maximum(weight, 1e-300), other.mean - self.mean
        variance = (1 - share) * (self.deviation**2 + share * gap**2) + share * other.deviation**2
        return Standard(weight, self.mean + share * gap, np.sqrt(variance))


def trimmed_standard(statistics: ColumnStatistics, within: Callable[[np.ndarray], ColumnStatistics]) -> Standard:
    """The mean and deviation without cells beyond six deviations, so that a wild value does not flatten its column.

    Unlike quartiles, this needs no sorting or sampling, and a weight of two is exactly a repeated row. `within` gives
    the statistics of the cells between two rows of limits.
    """
    standard = Standard(*statistics[:3])
    for _ in range(_MOST_TRIMS):
        limits = standard.mean + _FAR * standard.deviation * np.array([[-1], [1]])
        if not ((statistics.low < limits[0]) | (statistics.high > limits[1])).any():
            break
        inside = within(limits)
        # A column that is constant but for a few cells keeps those cells.
        shrinks = (inside.deviation > 0) & (inside.deviation < standard.deviation / 2)
        if not shrinks.any():
            break
        standard = Standard(*(np.where(shrinks, new, old) for new, old in zip(inside, standard, strict=False)))
    return standard
