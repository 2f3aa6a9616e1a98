"""`judge`: a model beside the accepted baselines, on rows that played no part in fitting or choosing it."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.model_selection import GroupShuffleSplit, train_test_split
from sklearn.utils import _safe_indexing

from ..data.arguments import check_flag, check_integer, check_real
from ..data.encoder import fit_input_encoder
from ..data.fitting import draw_seed
from ..data.sources.memory import table_source
from ..data.tables import read_table
from ..data.targets import class_indices, numeric_targets, read_targets
from ..data.types import RandomStateLike, TableLike, VectorLike
from ..forecast.backtest import fit_on_head
from ..forecast.series import MIN_VALUES, read_series
from ..kernels.threads import larger_job
from .baselines import series_baselines, table_baselines
from .text import text_table

# Adya and Collopy (1998).
MIN_CASES = 40
MIN_SERIES_CASES = 75


class Comparison(NamedTuple):
    """A baseline's error, and the model's less that one, with its interval. Below zero, the model is better."""

    error: float
    difference: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Judgement:
    """What `judge` found. Print it for the table and the verdict."""

    model: BaseEstimator  # Fitted on the training rows alone.
    test_rows: np.ndarray
    measure: str
    error: float
    baselines: dict[str, Comparison]
    level: float
    fewest_cases: int

    @property
    def is_better(self) -> bool:
        """Whether every interval lies below zero."""
        return all(comparison.high < 0 for comparison in self.baselines.values())

    @property
    def has_enough_cases(self) -> bool:
        return len(self.test_rows) >= self.fewest_cases

    @property
    def verdict(self) -> str:
        worse = [name for name, comparison in self.baselines.items() if comparison.low > 0]
        level = [name for name, comparison in self.baselines.items() if comparison.high >= 0]
        if worse:
            text = f"The model is worse than {' and '.join(worse)}."
        elif level:
            text = f"The model is not shown to be better than {' or '.join(level)}: the difference may be chance."
        else:
            text = "The model is better than every baseline."
        few = f" But there are only {len(self.test_rows)} test cases, and a verdict needs at least {self.fewest_cases}."
        return text + few * (not self.has_enough_cases)

    def __repr__(self) -> str:
        header = [
            f"{len(self.test_rows)} test cases",
            self.measure,
            "model less baseline",
            f"{100 * self.level:g}% interval",
        ]
        rows = [
            [n, f"{c.error:.4g}", f"{c.difference:+.3g}", f"{c.low:+.3g} to {c.high:+.3g}"]
            for n, c in self.baselines.items()
        ]
        return (
            text_table(header, [[type(self.model).__name__, f"{self.error:.4g}", "", ""], *rows]) + "\n" + self.verdict
        )


def _paired(own: np.ndarray, other: np.ndarray, level: float, blocks: np.ndarray, rounding: float = 0) -> Comparison:
    """Student's interval for the mean difference. Rows of one block may depend on each other."""
    differences = own - other.astype(float)
    mean = float(differences.mean())
    blocks = np.unique(blocks, return_inverse=True)[1]
    n_blocks = blocks.max() + 1
    # One more disagreement keeps the interval of an error rate honest when there are few or none.
    squares = np.square(np.bincount(blocks, differences - mean)).sum() + (own.dtype == bool)
    error = math.sqrt(squares * n_blocks / max(1, n_blocks - 1)) / len(own)
    reach = float(error * stats.t.ppf((1 + level) / 2, n_blocks - 1)) if n_blocks > 1 else math.inf
    return Comparison(float(other.mean()), mean, mean - reach - rounding, mean + reach + rounding)


def _test_count(test_size: float, n_rows: int, fewest_left: int) -> int:
    if isinstance(test_size, Integral):
        count = check_integer("test_size", test_size, 1)
    else:
        count = math.ceil(check_real("test_size", test_size, 0, 1, "()") * n_rows)
    if n_rows - count < fewest_left:
        raise ValueError(f"Holding out {count} of {n_rows} rows leaves too few to fit on.")
    return count


def _judge_series(
    model: BaseEstimator, y: VectorLike, X: TableLike, test_size: float, horizon: int, level: float
) -> Judgement:
    series, X = read_series(y, X)
    values = series.values
    n_values = len(values)
    start = n_values - _test_count(test_size, n_values, MIN_VALUES)
    rows = np.flatnonzero(~np.isnan(values[start:]))
    if not len(rows):
        raise ValueError("The held-out values of y are all missing.")
    model = fit_on_head(model, series, X, start)
    regressors = np.empty((n_values, 0))
    horizon = min(horizon, n_values - start)
    if X is not None:
        table = read_table(X)
        regressors = fit_input_encoder(table_source(table.with_rows(slice(start)))).dense(table)
    own = abs(model._rolling(values, X, start, n_values, horizon) - values[start:])[rows]
    # Errors close in time are alike, so each block is a few whole forecasts.
    blocks = rows // (horizon * math.ceil(len(rows) ** (1 / 3) / horizon))
    baselines = {
        name: _paired(own, abs(forecasts - values[start:])[rows], level, blocks, 1e-9 * np.nanmax(abs(values)))
        for name, forecasts in series_baselines(values, regressors, start, horizon, model.season_length_).items()
    }
    return Judgement(model, start + rows, "mean absolute error", float(own.mean()), baselines, level, MIN_SERIES_CASES)


def _judge_table(
    model: BaseEstimator, X: TableLike, y: np.ndarray, split: tuple, groups: VectorLike, level: float
) -> Judgement:
    train, test = split
    table = read_table(X)
    is_classes = is_classifier(model)
    classes, targets = class_indices(y) if is_classes else (None, numeric_targets(y))
    with larger_job():
        model = model.fit(_safe_indexing(X, train), y[train])
    predicted = model.predict(_safe_indexing(X, test))
    encoder = fit_input_encoder(table_source(table.with_rows(train)))
    inputs, test_inputs = (encoder.dense(table.with_rows(rows)) for rows in split)

    if not np.ptp(inputs, axis=0).any():
        raise ValueError("Every column of X is constant on the training rows, so there is nothing to judge.")

    def losses(predictions: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return predictions != truth if is_classes else np.square(predictions.reshape(truth.shape) - truth).mean(axis=1)

    own = losses(np.asarray(predicted), targets[test] if classes is None else classes[targets[test]])
    blocks = test if groups is None else np.asarray(groups)[test]
    baselines = {
        name: _paired(own, losses(predictions, targets[test]), level, blocks)
        for name, predictions in table_baselines(inputs, targets[train], test_inputs, is_classes).items()
    }
    measure = "error rate" if is_classes else "mean squared error"
    return Judgement(model, test, measure, float(own.mean()), baselines, level, MIN_CASES)


def judge(
    model: BaseEstimator,
    X: TableLike = None,
    y: VectorLike = None,
    *,
    test_size: float = 0.25,
    shuffle: bool = True,
    groups: VectorLike = None,
    horizon: int = 1,
    level: float = 0.95,
    random_state: RandomStateLike = 0,
) -> Judgement:
    """Fit a copy of the model on some rows, and compare it with the accepted baselines on the rest.

    Parameters
    ----------
    model : a classifier, a regressor or a forecaster
        Put any search or pruning inside it, so that no choice sees the test rows.
    X, y
        For a forecaster, y is the series and X its regressors. A series alone may come first.
    test_size : float or int
        A share or a number of the rows. A series is tested on its end.
    shuffle : bool
        If False, a table too is tested on its last rows.
    groups : array or None
        Rows of one group stay together, and `test_size` counts groups.
    horizon : int
        The test values of a series are forecast this many at a time, without fitting again.
    level : float
        Of the intervals.
    random_state : int, RandomState or None
        Of the split. It is fixed by default, since drawing test rows until one likes the verdict is a choice too.

    Returns
    -------
    judgement : Judgement
        Print it for the table and the verdict. It has the fitted `model`, its `error`, a comparison with each of the
        `baselines`, and whether it `is_better` than all.

    References
    ----------
    Adya and Collopy (1998), "How effective are neural networks at forecasting and prediction? A review and evaluation".

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from fastnn import MLPClassifier
    >>> judge(MLPClassifier(random_state=0), *make_moons(800, noise=0.1, random_state=0)).verdict
    'The model is better than every baseline.'
    """
    level = check_real("level", level, 0, 1, "()")
    if hasattr(model, "_rolling"):
        if y is not None and np.ndim(y) == 2 and np.ndim(X) == 1:
            raise ValueError("judge takes the regressors first: judge(forecaster, X=regressors, y=series).")
        y, X = (X, None) if y is None else (y, X)
        return _judge_series(clone(model), y, X, test_size, check_integer("horizon", horizon, 1), level)
    if not (is_classifier(model) or is_regressor(model)):
        raise ValueError(f"judge needs a classifier, a regressor or a forecaster; got {type(model).__name__}.")
    y = read_targets(model, y, read_table(X).shape[0])
    # The split must not depend on the targets, so it is not stratified.
    seed = draw_seed(random_state) % 2**32
    count = _test_count(test_size, len(y), 2)
    if groups is not None:
        if not shuffle:
            raise ValueError("groups are drawn at random, so they cannot go with shuffle=False.")
        split = next(GroupShuffleSplit(test_size=test_size, random_state=seed).split(y, groups=groups))
    else:
        split = train_test_split(
            np.arange(len(y)), test_size=count, shuffle=check_flag("shuffle", shuffle), random_state=seed
        )
    return _judge_table(clone(model), X, y, tuple(map(np.sort, split)), groups, level)
