import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

from fastnn import MLPClassifier, MLPRegressor
from fastnn.kernels.mlp import Trainer

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = make_classification(300, 8, n_informative=5, n_classes=3, flip_y=0.2, random_state=0)
NAMED = {"hidden_layer_sizes": (20,), "learning_rate_init": 0.01, "max_iter": 20, "random_state": 0}


def by_formula(model, rows):
    values = model.encode(rows)
    for depth, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        values = (np.maximum(values, 0) if depth else values) @ weights + biases
    return values


@pytest.mark.parametrize("options", [{}, NAMED, {"hidden_layer_sizes": (), "n_networks": 2}])
def test_the_weights_reproduce_the_predictions(options):
    classifier, regressor = MLPClassifier(**options).fit(X, Y), MLPRegressor(**options).fit(X, 100 * X[:, :2] + 7)
    np.testing.assert_allclose(softmax(by_formula(classifier, X), axis=1), classifier.predict_proba(X), atol=1e-5)
    expected = by_formula(regressor, X) * regressor.target_scale_ + regressor.target_mean_
    np.testing.assert_allclose(expected, regressor.predict(X), atol=1e-3)
    members = [member.predict(X) for member in regressor.estimators_]
    np.testing.assert_allclose(np.mean(members, axis=0), regressor.predict(X), atol=1e-3)
    assert len({member.tobytes() for member in members}) == regressor.n_networks_


def test_a_named_network_is_trained_as_named():
    with pytest.warns(ConvergenceWarning):
        model = MLPClassifier(batch_size=50, **NAMED).fit(X, Y)
    assert ([weights.shape for weights in model.coefs_], model.n_iter_, model.t_) == ([(8, 20), (20, 3)], 20, 6000)


def test_the_defaults_are_accurate_and_calibrated():
    digits, labels = load_digits(return_X_y=True)
    model = MLPClassifier(random_state=0).fit(digits[::2], labels[::2])
    assert model.score(digits[1::2], labels[1::2]) > 0.955
    rng = np.random.default_rng(0)
    noise, coins = rng.normal(size=(1000, 10)), rng.integers(2, size=1000)
    assert log_loss(coins[500:], model.fit(noise[:500], coins[:500]).predict_proba(noise[500:])) < 0.72
    rows, values = make_friedman1(2000, noise=1, random_state=0)
    assert (
        MLPRegressor(random_state=0).fit(rows[:1000], values[:1000] + 1e9).score(rows[1000:], values[1000:] + 1e9)
        > 0.92
    )


def test_without_a_hidden_layer_it_is_linear_regression_and_extrapolates():
    y, far = X @ np.arange(8) + Y, X * 1000
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=0, tol=1e-10, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(far), LinearRegression().fit(X, y).predict(far), atol=5)


@pytest.mark.parametrize("monitor", ["loss", "score"])
def test_early_stopping_restores_the_best_weights(monitor):
    model = MLPClassifier(**NAMED | {"max_iter": 500}, early_stopping=True, monitor=monitor)
    model.fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    best = np.argmin(model.validation_loss_curve_) if monitor == "loss" else np.argmax(model.validation_scores_)
    assert best < model.n_iter_ - 1 < 400
    assert log_loss(Y[200:], model.predict_proba(X[200:])) == pytest.approx(
        model.validation_loss_curve_[best], rel=1e-5
    )
    assert model.score(X[200:], Y[200:]) == model.best_validation_score_ == model.validation_scores_[best]


def test_early_stopping_with_awkward_labels():
    labels = np.where(np.arange(300) == 7, 3, Y)
    models = [
        MLPClassifier(early_stopping=True, **NAMED).fit(X, y) for y in (labels, np.array(list("abcd"), object)[labels])
    ]
    np.testing.assert_array_equal(*(model.predict_proba(X) for model in models))
    with pytest.raises(ValueError, match="no row to validate on"):
        MLPClassifier(early_stopping=True).fit(X[:2], ["a", "b"])
    assert MLPClassifier(random_state=0).fit(X[:2], ["a", "b"]).predict(X[:2]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "options",
    [
        {"solver": "sgd", "learning_rate_init": 50},
        {"learning_rate_init": 1e12},
        {"solver": "sgd", "learning_rate_init": 9, "preprocess": False},
    ],
)
def test_divergence_is_an_error_that_keeps_the_earlier_model(options):
    model = MLPRegressor(**NAMED, warm_start=True).fit(X, X[:, 0])
    before = model.predict(X)
    for warm_start in True, False:
        with pytest.raises(ValueError, match="diverged"):
            model.set_params(warm_start=warm_start, **options).fit(X, X[:, 0])
        np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize(
    "options", [{}, {"dropout": 0.2, "n_networks": 2}, {"solver": "sgd", "learning_rate": "invscaling"}]
)
def test_pickling_does_not_break_a_stream(options):
    whole, broken = (MLPRegressor(random_state=0, batch_size=8, **options) for _ in range(2))
    for rows in np.array_split(np.arange(300), 5):
        whole.partial_fit(X[rows], Y[rows])
        broken = pickle.loads(pickle.dumps(broken.partial_fit(X[rows], Y[rows])))
    np.testing.assert_array_equal(whole.predict(X), broken.predict(X))


def test_a_stream_of_single_raw_rows_learns_and_does_not_grow():
    rng, model, sizes = np.random.default_rng(0), MLPRegressor(random_state=0), []
    rows = rng.normal([1e6, 0], [1e4, 1e-3], (10_000, 2))
    y = rows @ [1, 1e7]
    for step in range(10_000):
        model.partial_fit(rows[step : step + 1], y[step : step + 1])
        sizes += [len(pickle.dumps(model))] if step in (300, 9999) else []
    assert sizes[1] == pytest.approx(sizes[0], abs=16)
    assert model.score(rows, y) > 0.98


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_whole_weights_with_a_full_batch_are_repeated_rows(solver):
    weights, model = np.arange(300) % 4, MLPClassifier(**NAMED, solver=solver, batch_size=1000, dtype="float64")
    weighted = model.fit(X, Y, weights).predict_proba(X)
    np.testing.assert_allclose(
        model.fit(X.repeat(weights, axis=0), Y.repeat(weights)).predict_proba(X), weighted, atol=1e-7
    )
    with pytest.raises(ValueError, match="zero for every row"):
        model.fit(X, Y, np.zeros(300))


def test_class_weights_are_sample_weights():
    y = np.where(Y == 0, "rare", "common")
    shares = {name: 150 / np.sum(y == name) for name in ("rare", "common")}
    expected = MLPClassifier(**NAMED).fit(X, y, [shares[name] for name in y]).predict_proba(X)
    for class_weight in "balanced", shares:
        np.testing.assert_allclose(
            MLPClassifier(**NAMED, class_weight=class_weight).fit(X, y).predict_proba(X), expected, atol=1e-5
        )


def test_hubers_loss_shrugs_off_wild_targets():
    y = X[:, 0] + 1e12 * (np.arange(300) < 4)
    scores = [MLPRegressor(loss, random_state=0).fit(X, y).score(X[4:], y[4:]) for loss in ("huber", "squared_error")]
    assert scores[0] > 0.95 > 0 > scores[1]


@pytest.mark.parametrize("options", [{"n_networks": 1}, {"n_networks": 4, "n_threads": 2}, {"solver": "lbfgs"}])
def test_ctrl_c_leaves_a_usable_model(monkeypatch, options):
    calls, run_epoch = [], Trainer.run_epochs

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 40:
            raise KeyboardInterrupt
        return run_epoch(*arguments)

    monkeypatch.setattr(Trainer, "run_epochs", interrupted)
    with pytest.warns(UserWarning, match="interrupted"):
        model = MLPClassifier(**NAMED | {"max_iter": 10**6}, n_iter_no_change=np.inf, **options).fit(X, Y)
    assert model.score(X, Y) > 0.6


@pytest.mark.parametrize("options", [{"dropout": 0.2}, {"solver": "sgd", "learning_rate": "adaptive", "tol": 0.01}])
def test_epochs_that_share_a_call_give_the_same_bits(monkeypatch, options):
    def learned():
        settings = NAMED | {"max_iter": 60, "batch_size": 70, "n_iter_no_change": 4, "alpha": 0.1} | options
        model = MLPClassifier(**settings).fit(X, Y, 1 + np.arange(len(X)) % 3)
        return np.concatenate([*model.coefs_, model.loss_curve_], axis=None)

    together = learned()
    monkeypatch.setattr(Trainer, "max_epochs", lambda *_: 1)
    np.testing.assert_array_equal(learned(), together)


def test_one_row_gets_what_it_gets_in_a_batch():
    model = MLPClassifier(random_state=0).fit(X, Y)
    np.testing.assert_array_equal(
        np.vstack([model.predict_proba(row[None]) for row in X]), model.predict_proba(np.asfortranarray(X))
    )
    with pytest.raises(ValueError, match=r"infinity.*column 3"):
        model.predict(np.where(np.arange(8) == 3, np.inf, X[:1]))


def test_the_progress_bar_shows_the_loss(capsys):
    MLPClassifier(**NAMED, verbose=True).fit(X, Y)
    assert "20/20" in (shown := capsys.readouterr().err)
    assert "loss=" in shown


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": (5, 0)},
        {"activation": "gelu"},
        {"alpha": -1},
        {"batch_size": 0},
        {"dropout": 1},
        {"dtype": "int8"},
        {"max_iter": 0},
        {"learning_rate_init": np.nan},
        {"loss": "absolute"},
        {"n_networks": 0.5},
    ],
)
def test_impossible_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        MLPRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("first_call", ["fit", "partial_fit"])
def test_a_wild_cell_in_a_stream_does_not_move_the_scaling(first_call):
    model = getattr(MLPRegressor(random_state=0), first_call)(X, X[:, 0])
    before = model.encode(X)
    np.testing.assert_allclose(model.partial_fit(X[:1] + 9999, X[:1, 0]).encode(X), before, atol=1e-6)


def test_ctrl_c_in_a_warm_start_keeps_every_network(monkeypatch):
    model = MLPClassifier(random_state=0, warm_start=True).fit(X, Y)
    monkeypatch.setattr(Trainer, "run_epochs", Mock(side_effect=KeyboardInterrupt))
    with pytest.warns(UserWarning, match="interrupted"):
        assert model.fit(X, Y).n_networks_ == 10
    with pytest.raises(KeyboardInterrupt):  # With nothing trained, there is no model to leave.
        MLPClassifier().fit(X, Y)


def test_weights_can_be_put_aside_and_back():
    model = MLPClassifier(**NAMED).fit(X, Y)
    saved, before = model.coefs_, model.predict_proba(X)
    model.coefs_ = [np.zeros_like(weights) for weights in saved]
    assert np.ptp(model.predict_proba(X), axis=0).max() == 0
    model.coefs_ = saved
    np.testing.assert_array_equal(model.predict_proba(X), before)
