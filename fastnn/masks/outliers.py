"""Clustering rows: to find outliers, and to split a class."""

import numpy as np

from ..kernels.som import NearestUnits, UnitSums

_CLUSTER_ROWS = 20
_MAX_CLUSTERS = 1000
_N_CLUSTERINGS = 3
_STRAY_SHARE = 0.2
_RULING_SHARE = 0.75
_MAX_OF_A_CLASS = 0.2


def k_means(rows: np.ndarray, centres: np.ndarray, n_rounds: int, n_threads: int = 1) -> np.ndarray:
    """Each row's cluster. scikit-learn's k-means runs on OpenMP, which can hang a forked child."""
    for _ in range(n_rounds):
        sums = UnitSums(*centres.shape)
        sums.add(rows, NearestUnits(centres, n_rows=len(rows), n_threads=n_threads).winners(rows), None, n_threads)
        totals, counts = sums.sums_and_counts()
        centres = np.where(counts > 0, totals / np.maximum(counts, 1), centres)
    return NearestUnits(centres, n_rows=len(rows), n_threads=n_threads).winners(rows)


def find_outliers(rows: np.ndarray, classes: np.ndarray, rng: np.random.Generator, n_threads: int) -> np.ndarray:
    """Whether each row is, in all of several clusterings, one of a few strays in a cluster that another class rules.

    A class that would lose many rows is spread thinly rather than mislabelled, and keeps them all.
    """
    n_clusters = min(len(rows) // _CLUSTER_ROWS, _MAX_CLUSTERS)
    n_classes = classes.max() + 1
    is_stray = np.full(len(rows), n_clusters > 1)
    for _ in range(_N_CLUSTERINGS * (n_clusters > 1)):
        clusters = k_means(rows, rows[rng.choice(len(rows), n_clusters, replace=False)], 4, n_threads)
        counts = np.bincount(clusters * n_classes + classes, minlength=n_clusters * n_classes).reshape(n_clusters, -1)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        is_stray &= (shares[clusters, classes] <= _STRAY_SHARE) & (shares.max(axis=1)[clusters] >= _RULING_SHARE)
    return is_stray & (np.bincount(classes, is_stray) <= _MAX_OF_A_CLASS * np.bincount(classes))[classes]
