"""Classification by a labelled map."""

import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from ..data.fitting import all_or_nothing, check_fitted
from ..data.tables import learn_columns, match_columns
from ..data.targets import class_numbers, require_targets
from .devices import readable
from .map import SOM
from .settings import MapArguments


class SOMClassifier(ClassifierMixin, MapArguments):
    """Trains a map without the labels, and gives each row the classes of the nearest unit that won training rows.

    It takes the arguments of `SOM`.

    Attributes
    ----------
    som_ : SOM
    classes_ : array of shape (n_classes,)
    class_counts_ : array of shape (*shape, n_classes)
        How much of each class every unit won.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SOMClassifier().fit(X, y).score(X, y) > 0.9
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with all_or_nothing(self):
            n_rows = learn_columns(self, readable(X, self.device)).shape[0]
            labels = column_or_1d(require_targets(self, y), warn=True)
            class_numbers(labels, n_rows)  # Bad labels are reported before the training, not after it.
            self.som_ = SOM(**self.get_params(deep=False)).fit(X, sample_weight=sample_weight)
            self.classes_, self.class_counts_ = self.som_.class_counts(X, labels, sample_weight)
        return self

    def _shares_and_places(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The class shares of each labelled unit and then of all rows, and each row's place among them."""
        check_fitted(self)
        counts = self.class_counts_.reshape(-1, len(self.classes_))
        labelled, som = np.flatnonzero(counts.any(axis=1)), copy.copy(self.som_)
        som.device, som.n_threads = self.device, self.n_threads
        rows, matcher = som._matched(match_columns(self, readable(X, self.device)), labelled)
        counts = np.vstack([counts[labelled], counts.sum(axis=0)])
        return counts / counts.sum(axis=1, keepdims=True), matcher.all_winners(rows)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The class shares of each row's nearest labelled unit. A row without a unit gets those of all rows."""
        shares, places = self._shares_and_places(X)
        return shares.take(places, axis=0)

    def predict(self, X: Any) -> np.ndarray:
        shares, places = self._shares_and_places(X)
        return self.classes_[shares.argmax(axis=1)][places]
