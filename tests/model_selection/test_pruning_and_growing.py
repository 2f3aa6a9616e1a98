import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_friedman1

from fastnn import CascadeClassifier, CascadeRegressor, MLPClassifier, MLPRegressor, PrunedMLP, UpstartClassifier
from fastnn.mlp.networks import network_of_layers
from fastnn.model_selection.surgery import without_units

X, y = make_friedman1(3000, 15, noise=0.5, random_state=0)  # Only the first five columns matter.


def test_planted_inputs_and_spare_units_are_really_gone():
    pruned = PrunedMLP(MLPRegressor(), random_state=0).fit(X[:2000], y[:2000])
    network = pruned.best_estimator_
    assert pruned.columns_ == [0, 1, 2, 3, 4]
    assert network.coefs_[0].shape[0] == 5
    assert sum(layer.size for layer in network.coefs_) < pruned.history_[0]["n_parameters"] / 5
    assert pruned.score(X[2000:], y[2000:]) > 0.97
    np.testing.assert_array_equal(network.predict(X[:, :5]), pruned.predict(X))


def test_pruned_weights_stay_zero_through_retraining():
    pruned = PrunedMLP(MLPRegressor(hidden_layer_sizes=30), "weights", random_state=0).fit(X[:2000], y[:2000])
    assert np.mean(pruned.best_estimator_.coefs_[0] == 0) > 0.6
    assert pruned.support_.all()
    assert pruned.score(X[2000:], y[2000:]) > 0.95


def test_whole_columns_of_a_raw_table_are_pruned():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(["a", "b", "c", None], 900) for name in ("junk", "kind")})
    table["noise"], table["size"] = np.where(rng.random((2, 900)) < 0.1, np.nan, rng.normal(size=(2, 900)))
    labels = np.where((table.kind == "a") ^ (table["size"] > 0), "yes", np.where(table["size"].isna(), "unknown", "no"))
    pruned = PrunedMLP(MLPClassifier(), random_state=0).fit(table, labels)
    assert pruned.columns_ == ["kind", "size"]
    assert pruned.score(table, labels) > 0.97
    assert pruned.best_estimator_.input_names_ == [
        "size",
        "kind=a",
        "kind=b",
        "kind=c",
        "size is missing",
        "kind is missing",
    ]


def test_a_duplicate_unit_is_merged_without_loss():
    rng = np.random.default_rng(0)
    first, second, inputs = rng.normal(size=(4, 3))[:, [0, 1, 2, 1]], rng.normal(size=(5, 2)), rng.normal(size=(200, 3))

    def outputs(first, second):
        return np.tanh(inputs @ first[:-1] + first[-1]) @ second[:-1] + second[-1]

    smaller = without_units(network_of_layers([first, second], "tanh", "identity"), inputs, 1, 1)
    assert smaller[0].shape == (4, 3)
    np.testing.assert_allclose(outputs(*smaller), outputs(first, second), atol=1e-4)


def spirals(steps):
    angles, radii = steps * np.pi / 16, 6.5 * (104 - steps) / 104
    points = np.column_stack([radii * np.sin(angles), radii * np.cos(angles)])
    return np.vstack([points, -points]), np.repeat([0, 1], len(steps))


@pytest.mark.parametrize("seed", range(3))
def test_cascade_correlation_solves_the_two_spirals(seed):
    model = CascadeClassifier(early_stopping=False, random_state=seed).fit(*spirals(np.arange(97)))
    assert model.score(*spirals(np.arange(97))) == 1
    assert model.score(*spirals(np.arange(96) + 0.5)) > 0.75
    assert model.n_units_ < 30


def test_a_cascade_is_its_weights():
    model = CascadeRegressor(random_state=0).fit(X[:2000, :5], y[:2000])
    assert model.score(X[2000:, :5], y[2000:]) > 0.93
    values, (weights, biases, _) = (X[:, :5] - X[:2000, :5].mean(axis=0)) / X[:2000, :5].std(axis=0), model.network_
    for unit in range(model.n_units_):
        values = np.column_stack([values, np.tanh(values @ weights[: 5 + unit, unit] + biases[unit])])
    np.testing.assert_allclose(
        model.predict(X[:, :5]), (values @ weights[:, -1] + biases[-1]) * y[:2000].std() + y[:2000].mean()
    )


@pytest.mark.parametrize("seed", range(3))
def test_upstart_solves_parity(seed):
    bits = np.indices((2,) * 6).reshape(6, -1).T
    model = UpstartClassifier(early_stopping=False, random_state=seed).fit(bits, bits.sum(axis=1) % 2)
    assert model.score(bits, bits.sum(axis=1) % 2) == 1


@pytest.mark.parametrize("kind", [CascadeClassifier, UpstartClassifier])
def test_growth_on_many_classes_and_on_noise(kind):
    iris, species = load_iris(return_X_y=True)
    assert kind(random_state=0).fit(iris[::2], species[::2]).score(iris[1::2], species[1::2]) > 0.85
    assert len(kind(random_state=0).fit(X[:500], X[500:1000, 0] > 0.5).loss_curve_) < 25
