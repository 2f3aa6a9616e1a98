"""What a fitted map can tell."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import column_or_1d, has_fit_parameter

from ..data.arguments import check_sample_weight, check_threads
from ..data.blocks import part
from ..data.fitting import check_fitted
from ..data.parts import LocalParts, Part, Parts
from ..data.tables import Table, match_columns
from ..data.targets import class_numbers
from ..kernels.arrays import LARGEST_VALUE
from ..kernels.som import NO_UNIT, Grid
from ..sources.opening import open_parts, row_by_row
from .devices import matcher_type, readable
from .space import Matcher, Space


class BestUnits(NamedTuple):
    """Each row's nearest and second-nearest unit, and its distances to them."""

    units: np.ndarray
    distances: np.ndarray


def _error_and_weight(some: Part, matcher: Matcher, grid: Grid | None) -> np.ndarray:
    """The sums over the rows that have a unit: of their distances, or with a grid of their topographic errors."""
    totals = np.zeros(2)
    for span, units, distances in matcher.measure_blocks(some.table.numbers(), 2 if grid else 1):
        errors = ~grid.adjacent(*units.T) & (units[:, 1] != NO_UNIT) if grid else distances[:, 0]
        shares = (units[:, 0] != NO_UNIT) * (1.0 if some.weights is None else some.weights[span])
        totals += np.sum(errors * shares, where=shares > 0), shares.sum()
    return totals


class MapReading:
    """The methods of a fitted `SOM`. Units are numbered in row-major order."""

    weights_: np.ndarray
    grid_: Grid
    n_threads: int | None
    device: str
    _space_: Space
    _column_names_: list | None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def _codebook(self) -> np.ndarray:
        check_fitted(self)
        return np.ascontiguousarray(self.weights_, np.float64).reshape(self.grid_.n_units, len(self._space_.scales))

    def _matched(self, X: Any, units: Any = slice(None)) -> tuple[Any, Matcher]:
        """The rows of X, and a search among `units` for them."""
        codebook = self._codebook()[units]
        rows = match_columns(self, readable(X, self.device)).numbers()
        return rows, self._matcher(codebook, rows.shape[0], check_threads(self.n_threads))

    def _matcher(self, codebook: np.ndarray, n_rows: int, n_threads: int) -> Matcher:
        return matcher_type(self.device)(codebook, self._space_, n_rows, n_threads)

    @row_by_row
    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest unit; -1 if all its cells are missing or, under the cosine metric, zero."""
        rows, matcher = self._matched(X)
        return matcher.all_winners(rows)

    def _measured(self, X: Any, n_best: int) -> BestUnits:
        rows, matcher = self._matched(X)
        best = BestUnits(np.empty((rows.shape[0], n_best), np.intp), np.empty((rows.shape[0], n_best)))
        for span, units, distances in matcher.measure_blocks(rows, n_best):
            best.units[span], best.distances[span] = units, distances
        return best

    def best_units(self, X: Any) -> BestUnits:
        """Each row's two nearest units and their distances, in two arrays of shape (n_rows, 2)."""
        return self._measured(X, 2)

    @row_by_row
    def outlier_score(self, X: Any) -> np.ndarray:
        """Each row's distance to its unit. A large one marks a row unlike those that the map was trained on."""
        return self._measured(X, 1).distances[:, 0]

    def _numeric_parts(self, X: Any, sample_weight: Any, is_first: bool) -> Parts:
        X, sample_weight = readable(X, self.device), readable(sample_weight, self.device, is_table=False)
        parts = open_parts(self, X, None, sample_weight, is_first=is_first, is_supervised=False)
        if self.device == "cuda" and not isinstance(parts, LocalParts):
            raise ValueError("device='cuda' uses one card, and not a Dask cluster. Use device='cpu' there.")
        if isinstance(parts, LocalParts) and (parts.whole.table.matrix is None or parts.whole.table.coded):
            table = parts.whole.table
            return LocalParts(parts.whole._replace(table=Table(table.shape, table.names, table.numbers())))
        return parts

    def _mean_over_rows(self, X: Any, sample_weight: Any, grid: Grid | None) -> float:
        codebook, parts = self._codebook(), self._numeric_parts(X, sample_weight, is_first=False)
        matcher = self._matcher(codebook, parts.shape[0], parts.threads_for(self.n_threads))
        total, total_weight = np.sum(parts.map(_error_and_weight, matcher, grid), axis=0)
        if not total_weight:
            raise ValueError("No row of X has a distance to the map: each is all missing, or zero under cosine.")
        return float(total / total_weight)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from a row to its unit, in the map's metric and scale."""
        return self._mean_over_rows(X, sample_weight, None)

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest units are not adjacent."""
        check_fitted(self)
        return self._mean_over_rows(X, sample_weight, self.grid_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantization error, so that more is better."""
        return -self.quantization_error(X, sample_weight)

    def umatrix(self) -> np.ndarray:
        """Each unit's mean distance to its neighbours, in the shape of the map."""
        codebook = self._codebook()
        pairs = self.grid_.neighbour_pairs()
        ends = np.concatenate(pairs)
        distances = np.tile(self._space_.unit_distances(codebook, *pairs), 2)
        counts = np.maximum(np.bincount(ends, minlength=len(codebook)), 1)
        return (np.bincount(ends, distances, len(codebook)) / counts).reshape(self.grid_.shape)

    def hits(self, X: Any, sample_weight: Any = None) -> np.ndarray:
        """How many rows, or how much weight, each unit wins, in the shape of the map."""
        winners = np.asarray(self.predict(X))
        weights = check_sample_weight(sample_weight, len(winners))
        return np.bincount(winners + 1, weights, self.grid_.n_units + 1)[1:].reshape(self.grid_.shape)

    def component_planes(self) -> dict[Any, np.ndarray]:
        """Each column's weights in the shape of the map, by the column's name or else its number."""
        planes = self._codebook().T.reshape(-1, *self.grid_.shape).copy()
        return dict(zip(self._column_names_ or range(len(planes)), planes, strict=True))

    def rows_by_unit(self, X: Any) -> list[np.ndarray]:
        """For each unit, the positions in X of the rows that it wins."""
        winners = np.asarray(self.predict(X))
        order = np.argsort(winners, kind="stable")
        return np.split(order, np.searchsorted(winners[order], np.arange(self.grid_.n_units)))[1:]

    @row_by_row
    def impute(self, X: Any) -> np.ndarray:
        """A float64 copy of X, its columns in the fitted order, with each missing cell taken from the row's unit.

        A row without a unit gets the mean of all units.
        """
        rows, matcher = self._matched(X)
        if sparse.issparse(rows):
            raise ValueError("A sparse matrix has no missing cells to impute.")
        filled, codebook = np.array(rows, np.float64, order="C"), self._codebook()
        # Rows with too large a value are searched too, which refuses them.
        if len(open_rows := np.flatnonzero(~(np.einsum("ij,ij->i", filled, filled) < LARGEST_VALUE**2))):
            some = filled if len(open_rows) == len(filled) else filled[open_rows]
            average = np.clip(codebook.mean(axis=0), codebook.min(axis=0), codebook.max(axis=0))
            places, columns = np.divmod(np.flatnonzero(np.isnan(some)), some.shape[1])
            winners = matcher.all_winners(some)[places]
            filled[open_rows[places], columns] = np.where(
                winners == NO_UNIT, average[columns], codebook[winners, columns]
            )
        return filled

    def cluster_units(self, clusterer: Any, X: Any = None) -> np.ndarray:
        """Group the units with a clone of a scikit-learn clusterer, which sees them in the map's scale.

        Given rows, a clusterer that takes weights counts each unit by its hits. Returns the clusters in the shape of
        the map, and keeps them as `unit_clusters_`.
        """
        codebook = self._codebook()
        units = self._space_.place_units(codebook)
        is_weighted = X is not None and has_fit_parameter(clusterer, "sample_weight")
        options = {"sample_weight": self.hits(X).ravel()} if is_weighted else {}
        self.unit_clusters_ = np.reshape(clone(clusterer).fit_predict(units.copy(), **options), self.grid_.shape)
        return self.unit_clusters_

    @row_by_row
    def predict_cluster(self, X: Any) -> np.ndarray:
        """The cluster of each row's unit, after `cluster_units`; -1 for a row without one."""
        winners = self.predict(X)
        if not hasattr(self, "unit_clusters_"):
            raise ValueError("The units have no clusters yet: call cluster_units first.")
        return np.append(self.unit_clusters_, -1)[winners]

    def class_counts(self, X: Any, y: Any, sample_weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """The classes of y, and how much of each every unit wins, in an array of shape (*shape, n_classes)."""
        winners = np.asarray(self.predict(X))
        classes, numbers = class_numbers(column_or_1d(y, warn=True), len(winners))
        weights, won = check_sample_weight(sample_weight, len(winners)), winners != NO_UNIT
        counts = np.bincount(
            (winners * len(classes) + numbers)[won], part(weights, won), self.grid_.n_units * len(classes)
        )
        return classes, counts.reshape(*self.grid_.shape, -1)

    def label_units(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """Each unit's commonest class, in the shape of the map. An empty unit takes the nearest labelled one's."""
        classes, counts = self.class_counts(X, y, sample_weight)
        counts, codebook = counts.reshape(-1, len(classes)), self._codebook()
        labelled = np.flatnonzero(counts.any(axis=1))
        if not len(labelled):
            raise ValueError("No row of X has a unit, so no unit can be labelled.")
        matcher = self._matcher(codebook[labelled], len(codebook), check_threads(self.n_threads))
        sources = labelled[matcher.all_winners(codebook)]
        sources[labelled] = labelled
        return classes[counts.argmax(axis=1)[sources]].reshape(self.grid_.shape)
