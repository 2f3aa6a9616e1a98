"""One grid of sizes and penalties, by five folds. Every fit takes the same steps."""

import warnings
from functools import partial
from multiprocessing.util import Finalize

from joblib.externals.loky import get_reusable_executor
from sklearn import neural_network
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import scale

import fastnn

from .race import Race

GRID = {"hidden_layer_sizes": [(4,), (16,), (64,)], "alpha": [1e-4, 1e-2, 1.0]}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def problem(load, n_epochs, batch_size):
    X, y = load()
    settings = {"learning_rate_init": 1e-3, "max_iter": n_epochs, "n_iter_no_change": n_epochs}
    return scale(X), y, settings | {"batch_size": batch_size, "random_state": 0}


def ours(problem):
    X, y, settings = problem
    warnings.simplefilter("ignore")
    search = fastnn.NetworkSearch(fastnn.MLPClassifier(**settings), GRID, cv=FOLDS)
    return lambda: search.fit(X, y).results_["loss"].min()


def theirs(problem, n_jobs=None):
    X, y, settings = problem
    warnings.simplefilter("ignore")
    search = GridSearchCV(
        neural_network.MLPClassifier(**settings), GRID, cv=FOLDS, scoring="neg_log_loss", n_jobs=n_jobs
    )
    if n_jobs:  # A process of a pool waits for its children before any exit handler would stop them.
        Finalize(None, lambda: get_reusable_executor(reuse=True).shutdown(kill_workers=True), exitpriority=100)
    return lambda: -search.fit(X, y).best_score_


def race(*arguments):
    contenders = {"fastnn": ours, "GridSearchCV": theirs, "GridSearchCV in processes": partial(theirs, n_jobs=-1)}
    return Race(
        partial(problem, *arguments), contenders, "lowest log loss", lambda _, loss: loss, 20, ("GridSearchCV",)
    )


RACES = {
    "search 569x30": race(partial(load_breast_cancer, return_X_y=True), 200, "auto"),
    "search 1797x64": race(partial(load_digits, return_X_y=True), 100, "auto"),
    "search 5000x20 batch 32": race(partial(make_classification, 5000, n_informative=8, random_state=0), 10, 32),
}
