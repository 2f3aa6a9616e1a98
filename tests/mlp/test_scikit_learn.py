"""From the same start, with full batches, float64 and no encoding, the steps are scikit-learn's."""

import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import neural_network

import fastnn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(60, 5)) * (RNG.random((60, 5)) < 0.7), RNG.random(60) * 2
TASKS = {
    "two classes": ("MLPClassifier", {}, np.where(X[:, 0] > 0, "yes", "no")),
    "many classes": ("MLPClassifier", {}, X[:, :3].argmax(axis=1) * 10),
    "many labels": ("MLPClassifier", {}, (X[:, :3] > 0).astype(int)),
    "one target": ("MLPRegressor", {}, X[:, 0] * X[:, 1]),
    "many targets": ("MLPRegressor", {}, np.tanh(X[:, :3])),
    "counts": ("MLPRegressor", {"loss": "poisson"}, RNG.poisson(np.exp(X[:, 0]))),
}
SOLVERS = {
    "adam": {},
    "nesterov": {"solver": "sgd"},
    "momentum": {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5},
    "invscaling": {"solver": "sgd", "learning_rate": "invscaling", "power_t": 0.3},
    "adaptive": {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.05, "n_iter_no_change": 2, "max_iter": 60},
    "plateau": {"tol": 0.05, "n_iter_no_change": 3},
    "lbfgs": {"solver": "lbfgs"},
}


def pair(task, **options):
    name, extra, y = TASKS[task]
    common = {"hidden_layer_sizes": (7, 4), "alpha": 0.3, "learning_rate_init": 0.02, "max_iter": 12, "random_state": 3}
    options = common | extra | options
    return (
        getattr(fastnn, name)(preprocess=False, dtype="float64", **options),
        getattr(neural_network, name)(**options),
        y,
    )


def assert_same(ours, theirs):
    for found, expected in zip(ours.coefs_ + ours.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)
    for name in "n_iter_", "n_layers_", "n_outputs_", "out_activation_", "n_features_in_":
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.loss_ == pytest.approx(theirs.loss_)
    if ours.solver != "lbfgs":
        assert (ours.t_, ours.best_loss_) == (theirs.t_, pytest.approx(theirs.best_loss_))
        np.testing.assert_allclose(ours.loss_curve_, theirs.loss_curve_)
    for method in {"predict_proba", "predict_log_proba"} & set(dir(theirs)):
        np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-7)
    assert ours.predict(X).ravel().tolist() == pytest.approx(theirs.predict(X).ravel().tolist(), abs=1e-7)
    assert ours.predict(X).shape == theirs.predict(X).shape


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("task", TASKS)
def test_solvers_and_targets(task, solver):
    ours, theirs, y = pair(task, **SOLVERS[solver])
    assert_same(ours.fit(X, y, WEIGHTS), theirs.fit(X, y, WEIGHTS))


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_activations_on_mini_batches(activation, form):
    ours, theirs, y = pair("many classes", activation=activation, batch_size=16, shuffle=False)
    assert_same(ours.fit(form(X), y), theirs.fit(form(X), y))


def test_partial_fit():
    ours, theirs, y = pair("many classes")
    for model in ours, theirs:
        for rows in np.array_split(np.arange(60), 20):
            model.partial_fit(X[rows], y[rows], classes=[0, 10, 20])
    assert_same(ours, theirs)


def test_max_iter_counts_for_each_warm_start():
    ours, theirs, y = pair("one target", warm_start=True)
    assert_same(ours.fit(X, y).fit(X, y), theirs.fit(X, y).fit(X, y))
    assert (ours.n_iter_, len(ours.loss_curve_)) == (12, 24)


def test_assigned_weights_are_used():
    ours, theirs, y = pair("one target")
    ours.set_params(random_state=9).fit(X, y)
    ours.coefs_ = theirs.fit(X, y).coefs_
    ours.intercepts_[0], ours.intercepts_[1:] = theirs.intercepts_[0], theirs.intercepts_[1:]
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    with pytest.raises(ValueError, match="shape"):
        ours.coefs_[0] = np.zeros((2, 2))


@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_every_argument_is_there_in_its_place(name):
    ours, theirs = (list(inspect.signature(getattr(module, name)).parameters) for module in (fastnn, neural_network))
    assert ours[: len(theirs)] == theirs
