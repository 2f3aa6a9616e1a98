"""The centre and spread of columns, for the inputs and targets of a network."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from .statistics import ColumnStatistics, merged

# In deviations from the mean. A stream's first estimates are rough, so it leaves out only grosser outliers.
_OUTLIER_DISTANCE = 6
_STREAM_OUTLIER_DISTANCE = 30
_MIN_ROWS_FOR_OUTLIERS = 10
_MAX_TRIMS = 4

# Gives the statistics of the cells between two rows of limits, or with None of all cells.
StatisticsWithin: TypeAlias = Callable[[np.ndarray | None], ColumnStatistics]


class Scaler(NamedTuple):
    """A mean and deviation for each column, and the weight of the cells behind them."""

    weight: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @property
    def divisor(self) -> np.ndarray:
        return np.where(self.deviation > 0, self.deviation, 1)


def standard_scaler(statistics: ColumnStatistics) -> Scaler:
    return Scaler(statistics.weight, statistics.mean, statistics.deviation)


def trimmed_scaler(statistics: ColumnStatistics, statistics_within: StatisticsWithin) -> Scaler:
    """The mean and deviation without outliers, so that one of them does not flatten its column.

    Unlike quartiles, this needs no sorting or sampling, and a weight of two is exactly a repeated row.
    """
    scaler = standard_scaler(statistics)
    for _ in range(_MAX_TRIMS):
        limits = _limits(scaler.mean, _OUTLIER_DISTANCE * scaler.deviation)
        has_outliers = (statistics.low < limits[0]) | (statistics.high > limits[1])
        if not has_outliers.any():
            break
        inliers = standard_scaler(statistics_within(limits))
        # A column that is constant but for a few cells keeps those cells.
        shrinks = (inliers.deviation > 0) & (inliers.deviation < scaler.deviation / 2)
        if not shrinks.any():
            break
        scaler = Scaler(*np.where(shrinks, inliers, scaler))
    return scaler


def updated_scaler(scaler: Scaler, statistics_within: StatisticsWithin, n_earlier_rows: int) -> Scaler:
    """With more rows of a stream taken in. Once there are a few rows, outliers are left out."""
    knows_spread = (scaler.deviation > 0) & (n_earlier_rows >= _MIN_ROWS_FOR_OUTLIERS)
    reach = np.where(knows_spread, _STREAM_OUTLIER_DISTANCE * scaler.deviation, np.inf)
    later = statistics_within(_limits(scaler.mean, reach))
    # The earlier bounds are not kept. These serve as well to tell whether a column is constant.
    low, high = _limits(scaler.mean, np.where(scaler.weight > 0, scaler.deviation, -np.inf))
    earlier = ColumnStatistics(*scaler, low, high, later.has_missing)
    return standard_scaler(merged([earlier, later]))


def _limits(centre: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return np.array([centre - reach, centre + reach])
