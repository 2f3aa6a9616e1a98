"""What the estimators that end in one perceptron, on some of the columns, share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from ..data.fitting import check_fitted, draw_seed
from ..data.tables import Table, match_columns


def seeded_clone(owner: Any, kind: type, what: str) -> Any:
    """A copy of the owner's estimator. All its fits start alike, so that their differences are not luck."""
    if not isinstance(owner.estimator, kind):
        raise ValueError(f"{type(owner).__name__} needs {what}; got {type(owner.estimator).__name__}.")
    model = clone(owner.estimator)
    seed = model.random_state if owner.random_state is None else owner.random_state
    return model.set_params(random_state=draw_seed(seed) % 2**32, verbose=False)


class ChosenNetwork(MetaEstimatorMixin, BaseEstimator):
    """Predicts from whole tables by `best_estimator_`, which takes only the columns in `support_`."""

    estimator: Any
    best_estimator_: Any
    support_: np.ndarray
    _column_names_: list | None

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def _adopt(self, model: Any, table: Table, columns: Any) -> None:
        self.best_estimator_, self.support_ = model, np.isin(np.arange(table.shape[1]), columns)
        self.columns_ = [table.name(column) for column in np.flatnonzero(self.support_).tolist()]
        self.n_parameters_ = model.n_parameters_

    def _narrowed(self, X: Any) -> Any:
        check_fitted(self)
        return match_columns(self, X).with_columns(np.flatnonzero(self.support_))

    @property
    def classes_(self) -> np.ndarray:
        return self.best_estimator_.classes_

    def predict(self, X: Any) -> np.ndarray:
        table = self._narrowed(X)
        return self.best_estimator_.predict(table)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._narrowed(X)
        return self.best_estimator_.predict_proba(table)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or for a regression R squared."""
        table = self._narrowed(X)
        return self.best_estimator_.score(table, y, sample_weight)
