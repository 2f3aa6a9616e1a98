"""What the estimators that end in one MLP, on some of the columns, share."""

from typing import TypeVar

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from ..data.fitting import check_fitted, draw_seed
from ..data.tables import Table, match_columns, set_columns
from ..data.types import TableLike, VectorLike
from ..mlp.base import BaseMLP
from ..schema import SavedEstimator

Model = TypeVar("Model", bound=BaseEstimator)


def seeded_clone(owner: BaseEstimator, kind: type[Model], what: str) -> Model:
    """An unfitted model like the owner's estimator. All its fits start alike, so their differences are not luck."""
    if not isinstance(owner.estimator, kind):
        raise ValueError(f"{type(owner).__name__} needs {what}; got {type(owner.estimator).__name__}.")
    model = clone(owner.estimator)
    seed = model.random_state if owner.random_state is None else owner.random_state
    return model.set_params(random_state=draw_seed(seed) % 2**32, verbose=False)


def seeded_mlp(owner: BaseEstimator) -> BaseMLP:
    return seeded_clone(owner, BaseMLP, "an MLPClassifier or an MLPRegressor")  # type: ignore[type-abstract]


class ChosenNetwork(MetaEstimatorMixin, SavedEstimator):
    """Predicts from whole tables by `best_estimator_`, which takes only the columns in `support_`."""

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    @property
    def classes_(self) -> np.ndarray:
        """Those of `best_estimator_`."""
        return self.best_estimator_.classes_

    def predict(self, X: TableLike) -> np.ndarray:
        """The predictions of `best_estimator_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        y : array of shape (n_rows,) or (n_rows, n_outputs)
        """
        table = self._chosen_columns(X)
        return self.best_estimator_.predict(table)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The probabilities of `best_estimator_`, if it is a classifier.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)

        Returns
        -------
        probabilities : array of shape (n_rows, n_classes)
        """
        table = self._chosen_columns(X)
        return self.best_estimator_.predict_proba(table)

    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> float:
        """The score of `best_estimator_`.

        Parameters
        ----------
        X : table of shape (n_rows, n_features_in_)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None

        Returns
        -------
        score : float
            The accuracy, or for a regression R squared.
        """
        table = self._chosen_columns(X)
        return self.best_estimator_.score(table, y, sample_weight)

    def _store_choice(self, model: BaseMLP, table: Table, columns: np.ndarray) -> None:
        set_columns(self, table.shape[1], table.names)
        self.best_estimator_ = model
        self.support_ = np.isin(np.arange(table.shape[1]), columns)
        self.columns_ = [table.name(column) for column in columns.tolist()]
        self.n_parameters_ = model.n_parameters_

    def _chosen_columns(self, X: TableLike) -> Table:
        check_fitted(self)
        return match_columns(self, X).with_columns(np.flatnonzero(self.support_))
