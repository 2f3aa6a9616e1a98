"""Watch a stream of readings from your own compiled loop, with fastnn's kernels and without scikit-learn."""

import numpy as np
from numba import njit

from fastnn.kernels import som
from fastnn.kernels.threads import work_queue


def train_map(X, shape):
    grid = som.Grid(shape)
    codebook, rule = X[: grid.n_units].copy(), som.BatchRule(grid, som.GAUSSIAN, np.array([X.min(0), X.max(0)]))
    for sigma in np.geomspace(3, 0.5, 15):
        rule.sums.add(X, som.NearestUnits(codebook).winners(X))
        rule.update(codebook, sigma)
    return codebook


@njit
def alarms(readings, codebook, limit):
    """Where the smoothed distance from the map first passes the limit."""
    winner, squared, level = np.empty((1, 1), np.intp), np.empty((1, 1)), 0.0
    found = []
    for time in range(len(readings)):
        som.scan_units(work_queue(0, 1, 1), readings[time : time + 1], codebook, som.EUCLIDEAN, winner, squared)
        before, level = level, 0.7 * level + 0.3 * np.sqrt(squared[0, 0])
        if before <= limit < level:
            found.append(time)
    return np.array(found)


def main():
    rng = np.random.default_rng(0)
    usual, readings = rng.normal(size=(2, 5000, 2)) @ rng.normal(size=(2, 6))
    for fault in 1000, 2500, 4000:
        readings[fault : fault + 20, 3] += 20
    print("Alarms at readings", alarms(readings, train_map(usual, (12, 12)), limit=3.0))


if __name__ == "__main__":
    main()
