"""`NetworkSearch`: choosing an MLP's size, penalty and input columns."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator, ParameterGrid, check_cv

from ..data.arguments import check_choice, check_threads
from ..data.fitting import all_or_nothing
from ..data.sources.base import Part
from ..data.sources.memory import read_labelled
from ..data.tables import Table
from ..data.target_encoders import ClassEncoder
from ..data.targets import class_indices
from ..data.types import ColumnName, RandomStateLike, Rows, TableLike, VectorLike
from ..kernels.threads import larger_job
from ..mlp.base import BaseMLP
from ..mlp.losses import log_loss
from . import schema
from .chosen import ChosenNetwork, seeded_mlp
from .criteria import CRITERIA, gaussian_deviance, information_criterion
from .grid import GridResultsMixin, ParamGrid, Trial, model_arguments, run_grid

_DEFAULT_GRID = {"hidden_layer_sizes": [(), (4,), (16,), (64,), (64, 64)], "alpha": [1e-4, 0.1]}
_ALL_ROWS = slice(None)


class NetworkSearch(GridResultsMixin, ChosenNetwork):
    """Tries a grid of MLPs, side by side on its threads, and keeps the simplest that is about as good as any.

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

    References
    ----------
    Breiman, Friedman, Olshen and Stone (1984), "Classification and regression trees", for the one standard error.

    Examples
    --------
    >>> import numpy as np
    >>> from fastnn import MLPRegressor
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> grid = {"hidden_layer_sizes": [(), (16,)], "columns": [[0], [1, 2]]}
    >>> NetworkSearch(MLPRegressor(), grid, random_state=0).fit(X, abs(X[:, 0])).best_params_
    {'columns': [0], 'hidden_layer_sizes': (16,)}
    """

    __module__ = "fastnn"
    _schema = schema.NETWORK_SEARCH

    def __init__(
        self,
        estimator: BaseMLP,
        param_grid: ParamGrid | None = None,
        *,
        criterion: str = "cv",
        cv: int | BaseCrossValidator | Iterable = 5,
        scoring: str | Callable | None = None,
        random_state: RandomStateLike = None,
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

    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None, *, groups: VectorLike = None) -> Self:
        """Search, and fit the choice on all rows.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        sample_weight : array-like of shape (n_rows,) or None
        groups : array-like of shape (n_rows,) or None
            For the splitter.

        Returns
        -------
        self
        """
        base = seeded_mlp(self)
        base_arguments = base.get_params(deep=False)
        rows = read_labelled(self, X, y, sample_weight)
        is_cv = check_choice("criterion", self.criterion, CRITERIA) == "cv"
        scorer = None if self.scoring is None else check_scoring(base, self.scoring)
        candidates = list(ParameterGrid(_DEFAULT_GRID if self.param_grid is None else self.param_grid))
        _check_candidates(candidates, base, rows.table)
        folds: list[tuple[Rows, Rows]] = self._folds(base, rows, groups) if is_cv else [(_ALL_ROWS, _ALL_ROWS)]

        def rows_for(candidate: dict, chosen: Rows) -> Part:
            return rows.with_rows(chosen).with_columns(_column_indices(rows.table, candidate.get("columns")))

        def fitted(candidate: dict, chosen: Rows, n_threads: int | None) -> BaseMLP:
            # `clone` would cost as much as a small fit.
            model = type(base)(**base_arguments | model_arguments(candidate) | {"n_threads": n_threads})
            training = rows_for(candidate, chosen)
            return model.fit(training.table, training.y, training.weights)

        def evaluate(candidate: dict, fold: tuple[Rows, Rows], n_threads: int) -> Trial:
            training, test = fold
            model = fitted(candidate, training, n_threads)
            held = rows_for(candidate, test)
            loss = _test_loss(model, held, scorer) if is_cv else _criterion(model, held, self.criterion)
            return Trial(loss, model.n_parameters_)

        with larger_job():
            results = run_grid(evaluate, candidates, folds, is_cv, check_threads(self.n_threads), self.verbose)
            best_candidate = candidates[results.best_index]
            best = fitted(best_candidate, _ALL_ROWS, self.n_threads or base.n_threads)
        with all_or_nothing(self):
            self._store_results(results)
            self._store_choice(best, rows.table, _column_indices(rows.table, best_candidate.get("columns")))
        return self

    def _folds(self, base: BaseMLP, rows: Part, groups: VectorLike) -> list[tuple[Rows, Rows]]:
        """Those with weight on both sides."""
        y = rows.targets
        strata = class_indices(y)[1] if is_classifier(base) and y.ndim == 1 else y
        splitter = check_cv(self.cv, strata, classifier=is_classifier(base))
        if isinstance(self.cv, int | np.integer):
            if groups is not None:
                raise ValueError("groups need a splitter that uses them, such as cv=GroupKFold().")
            splitter = type(splitter)(self.cv, shuffle=True, random_state=base.random_state)
        folds = splitter.split(np.empty((len(y), 0)), strata, groups)
        weights = rows.weights
        return [fold for fold in folds if weights is None or all(weights[side].any() for side in fold)]


def _check_candidates(candidates: list[dict], base: BaseMLP, table: Table) -> None:
    """Mistakes in the grid are reported before any fit."""
    names: set[str] = set()
    for candidate in candidates:
        _column_indices(table, candidate.get("columns"))
        names |= model_arguments(candidate).keys()
    clone(base).set_params(**dict.fromkeys(names))


def _column_indices(table: Table, columns: Iterable[ColumnName] | None) -> np.ndarray:
    if columns is None:
        return np.arange(table.shape[1])
    if isinstance(columns, str) or not np.iterable(columns) or not len(list(columns)):
        raise ValueError(f'Each choice of "columns" must be a list of columns, or None for all; got {columns!r}.')
    indices = {table.name(index): index for index in range(table.shape[1])}
    unknown = [column for column in columns if column not in indices or isinstance(column, bool | np.bool_)]
    if unknown:
        raise ValueError(f'"columns" names {unknown}, which X does not have.')
    return np.unique([indices[column] for column in columns])


def _test_loss(model: BaseMLP, rows: Part, scorer: Callable | None) -> float:
    if scorer is None:
        return np.average(_row_losses(model, rows), weights=rows.weights)
    options = {} if rows.weights is None else {"sample_weight": rows.weights}
    return -scorer(model, rows.table, rows.y, **options)


def _row_losses(model: BaseMLP, rows: Part) -> np.ndarray:
    """In the units of y."""
    state = model._state_
    y = rows.targets.reshape(len(rows.targets), -1)
    if isinstance(state.target_encoder, ClassEncoder):
        # A class that the training rows lacked has no probability.
        is_true_class = y == state.target_encoder.classes
        return log_loss((model.predict_proba(rows.table) * is_true_class).sum(axis=1, keepdims=True))
    outputs = model.predict_proba(rows.table) if is_classifier(model) else model.predict(rows.table)
    return state.loss.of_rows(outputs.reshape(y.shape), y.astype(float))


def _criterion(model: BaseMLP, rows: Part, criterion: str) -> float:
    weights = np.ones(len(rows.targets)) if rows.weights is None else rows.weights
    return information_criterion(criterion, _deviance(model, rows, weights), model.n_parameters_, weights.sum())


def _deviance(model: BaseMLP, rows: Part, weights: np.ndarray) -> float:
    """Minus twice the log-likelihood."""
    total_loss = float((_row_losses(model, rows) * weights).sum())
    loss = model._state_.loss
    match loss.kind.likelihood:
        case "categorical":
            return 2 * total_loss
        case "normal":
            return gaussian_deviance(total_loss / weights.sum() / model.n_outputs_, weights.sum() * model.n_outputs_)
        case "poisson":  # Its loss leaves out the terms of the counts alone.
            counts = rows.targets.reshape(len(weights), -1).astype(float)
            count_terms = (gammaln(counts + 1) + counts - xlogy(counts, counts)).sum(axis=1)
            return 2 * (total_loss + (count_terms * weights).sum())
    raise ValueError(f"loss={loss.name!r} has no likelihood for an information criterion. Use criterion='cv'.")
