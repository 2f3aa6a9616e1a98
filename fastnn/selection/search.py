"""`NetworkSearch`: choosing a perceptron's size, penalty and input columns."""

import copy
from typing import Any, Self

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv

from ..data.arguments import check_choice, check_sample_weight
from ..data.blocks import part
from ..data.fitting import all_or_nothing
from ..data.tables import Table, learn_columns
from ..data.targets import check_length, class_numbers, require_targets
from ..kernels.threads import larger_job
from ..mlp.base import BaseMLP
from .chosen import ChosenNetwork, seeded_clone
from .grid import CRITERIA, GridResults
from .losses import gaussian_deviance, information_criterion, row_losses

_DEFAULT_GRID = {"hidden_layer_sizes": [(), (4,), (16,), (64,), (64, 64)], "alpha": [1e-4, 0.1]}


def _column_numbers(table: Table, columns: Any) -> np.ndarray:
    if columns is None:
        return np.arange(table.shape[1])
    if isinstance(columns, str) or not np.iterable(columns) or not len(list(columns)):
        raise ValueError(f'Each choice of "columns" must be a list of columns, or None for all; got {columns!r}.')
    places = {table.name(place): place for place in range(table.shape[1])}
    if unknown := [column for column in columns if column not in places or isinstance(column, bool | np.bool_)]:
        raise ValueError(f'"columns" names {unknown}, which X does not have.')
    return np.unique([places[column] for column in columns])


def _losses(model: Any, table: Table, y: np.ndarray) -> np.ndarray:
    """Each row's loss in the units of y."""
    if not is_classifier(model):
        return row_losses(
            model.predict(table).reshape(len(y), -1), y.reshape(len(y), -1).astype(float), model.out_activation_
        )
    if model._is_multilabel_:
        return row_losses(model.predict_proba(table), y, "logistic")
    # A class that the training rows lacked has no probability.
    right = (model.predict_proba(table) * (y.reshape(-1, 1) == model.classes_)).sum(axis=1, keepdims=True)
    return row_losses(right, np.ones_like(right), "logistic")


def _deviance(model: Any, table: Table, y: np.ndarray, weights: np.ndarray) -> float:
    """Minus twice the log-likelihood."""
    total = float((_losses(model, table, y) * weights).sum())
    if model.out_activation_ == "identity":
        return gaussian_deviance(total / weights.sum() / model.n_outputs_, weights.sum() * model.n_outputs_)
    if model.out_activation_ == "exp":
        counts = y.reshape(len(y), -1).astype(float)
        total += ((gammaln(counts + 1) + counts - xlogy(counts, counts)).sum(axis=1) * weights).sum()
    return 2 * total


class NetworkSearch(GridResults, ChosenNetwork):
    """Tries a grid of perceptrons, side by side on its threads, and keeps the simplest that is about as good as any.

    Parameters
    ----------
    estimator : MLPClassifier or MLPRegressor
    param_grid : dict, list of dicts or None
        As for `GridSearchCV`. The extra key "columns" lists sets of input columns, with None for all. By default five
        sizes, from a linear model up, and two penalties.
    criterion : {"cv", "aic", "sic"}
        "cv" takes the fewest parameters, and then the largest `alpha`, within one standard error of the lowest
        cross-validated loss. The others take the lowest criterion of a fit on all rows.
    cv : int or splitter
        A number gives shuffled folds, stratified for classes. For rows in time order, pass a `TimeSeriesSplit`.
    scoring : str, callable or None
        A scikit-learn scorer, whose negative is then the loss. By default the log loss, or the squared error.
    random_state : int, RandomState or None
        Replaces the estimator's.
    verbose : bool
    n_threads : int or None

    Attributes
    ----------
    best_estimator_, best_params_, best_index_
        The choice, fitted on all rows.
    columns_, support_
        Its columns, by name and as a mask.
    results_ : dict
        For each candidate its "params", "n_parameters", "loss" and "standard_error". `pandas.DataFrame` takes it.
    threshold_ : float
        The lowest loss plus its standard error.

    Examples
    --------
    >>> from fastnn import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> grid = {"hidden_layer_sizes": [(), (16,)], "columns": [[0], [1, 2]]}
    >>> NetworkSearch(MLPRegressor(), grid, random_state=0).fit(X, abs(X[:, 0])).best_params_
    {'columns': [0], 'hidden_layer_sizes': (16,)}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        criterion: str = "cv",
        cv: Any = 5,
        scoring: Any = None,
        random_state: Any = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.criterion = criterion
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.verbose = verbose
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Search, and fit the choice on all rows. `groups` go to the splitter."""
        with all_or_nothing(self), larger_job():
            base = seeded_clone(self, BaseMLP, "an MLPClassifier or an MLPRegressor")
            table = learn_columns(self, X)
            y, weights = require_targets(self, y), check_sample_weight(sample_weight, table.shape[0])
            check_length(y, table.shape[0])
            is_cv = check_choice("criterion", self.criterion, CRITERIA) == "cv"
            scorer = None if self.scoring is None else check_scoring(base, self.scoring)
            candidates = list(ParameterGrid(_DEFAULT_GRID if self.param_grid is None else self.param_grid))

            def fitted(candidate: dict, rows: Any, n_threads: int | None) -> Any:
                # The base is unfitted, so a shallow copy does, and `clone` would cost as much as a small fit.
                model = copy.copy(base)
                vars(model).update(
                    {name: value for name, value in candidate.items() if name != "columns"}, n_threads=n_threads
                )
                return model.fit(narrowed(candidate, rows), y[rows], part(weights, rows))

            def narrowed(candidate: dict, rows: Any) -> Table:
                return table.with_rows(rows).with_columns(_column_numbers(table, candidate.get("columns")))

            def evaluate(candidate: dict, split: tuple, n_threads: int) -> tuple[float, int]:
                model, test = fitted(candidate, split[0], n_threads), split[1]
                held, shares = narrowed(candidate, test), part(weights, test)
                if not is_cv:
                    shares = np.ones(len(y)) if shares is None else shares
                    deviance = _deviance(model, held, y, shares)
                    loss = information_criterion(self.criterion, deviance, model.n_parameters_, shares.sum())
                elif scorer:
                    loss = -scorer(model, held, y[test], **({} if shares is None else {"sample_weight": shares}))
                else:
                    loss = np.average(_losses(model, held, y[test]), weights=shares)
                return loss, model.n_parameters_

            for candidate in candidates:  # Mistakes in the grid are reported before any fit.
                _column_numbers(table, candidate.get("columns"))
            clone(base).set_params(**{name: None for c in candidates for name in c if name != "columns"})
            self._search(
                candidates, self._splits(base, y, weights, groups) if is_cv else [(slice(None),) * 2], evaluate
            )
            columns = _column_numbers(table, self.best_params_.get("columns"))
            self._adopt(fitted(self.best_params_, slice(None), self.n_threads or base.n_threads), table, columns)
        return self

    def _splits(self, base: Any, y: np.ndarray, weights: np.ndarray | None, groups: Any) -> list:
        strata = class_numbers(y, len(y))[1] if is_classifier(base) and y.ndim == 1 else y
        splitter = check_cv(self.cv, strata, classifier=is_classifier(base))
        if isinstance(self.cv, int | np.integer):
            if groups is not None:
                raise ValueError("groups need a splitter that uses them, such as cv=GroupKFold().")
            splitter = type(splitter)(self.cv, shuffle=True, random_state=base.random_state)
        splits = splitter.split(np.empty((len(y), 0)), strata, groups)
        return [split for split in splits if weights is None or all(weights[rows].any() for rows in split)]
