import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression

from fastnn import ForecasterSearch, MLPClassifier, MLPForecaster, MLPRegressor, NetworkSearch, PrunedMLP, judge

rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=(400, 3)), rng.normal(size=400)


def test_the_three_verdicts():
    better = judge(MLPClassifier(random_state=0), X, X[:, 0] * X[:, 1] > 0)
    assert better.is_better
    assert list(better.baselines) == ["logistic regression", "linear discriminant"]
    assert "worse than logistic regression and" in judge(DummyClassifier(), X, X[:, 0] > 0).verdict
    level = judge(MLPRegressor(hidden_layer_sizes=(4,), random_state=0), X, 0.1 * X[:, 0] + NOISE)
    assert not level.is_better
    assert "not shown to be better than linear regression" in str(level)


def test_the_interval_is_the_paired_one():
    y = X[:, 0] ** 2 + NOISE
    result = judge(MLPRegressor(random_state=0), X, y, shuffle=False, test_size=100)
    predictions = result.model.predict(X[300:]), LinearRegression().fit(X[:300], y[:300]).predict(X[300:])
    expected = stats.ttest_rel(*((p - y[300:]) ** 2 for p in predictions)).confidence_interval()
    np.testing.assert_allclose(result.baselines["linear regression"][2:], expected)


def test_too_few_cases_are_named():
    for size, is_enough in (39, False), (40, True):
        assert ("at least 40" not in judge(DummyClassifier(), X, NOISE > 0, test_size=size).verdict) == is_enough
    for size, is_enough in (74, False), (75, True):
        assert ("at least 75" not in judge(MLPForecaster(), NOISE, test_size=size).verdict) == is_enough


@pytest.mark.parametrize(
    "model",
    [
        MLPClassifier(random_state=0),
        NetworkSearch(MLPClassifier(), {"hidden_layer_sizes": [(), 5]}, random_state=0),
        PrunedMLP(MLPClassifier(8), random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_held_out_targets_change_nothing_in_the_model(model):
    table, y = pd.DataFrame(X).assign(sign=np.where(NOISE > 0, "+", "-")), abs(X[:, 0]) > 1
    first = judge(model, table, y)
    y[first.test_rows] = True
    second = judge(model, table, y)
    assert first.error != second.error
    np.testing.assert_array_equal(first.model.predict_proba(table), second.model.predict_proba(table))


@pytest.mark.parametrize(
    "model", [MLPForecaster(random_state=0), ForecasterSearch(MLPForecaster(), {"lags": [1, 3]}, random_state=0)]
)
def test_held_out_values_change_nothing_in_a_forecaster(model):
    first, second = (judge(model, X, np.append(NOISE[:300], NOISE[300:] * factor)) for factor in (1, -5))
    assert first.error != second.error
    np.testing.assert_array_equal(first.model.predict(9, X[:9]), second.model.predict(9, X[:9]))


def test_the_baselines_of_a_series():
    y = 5 * np.sin(np.arange(400) * np.pi / 2) + NOISE
    result = judge(MLPForecaster(4, random_state=0), y, horizon=2)
    errors = {name: comparison.error for name, comparison in result.baselines.items()}
    assert errors["naive"] == pytest.approx(abs(y[300:] - np.repeat(y[299:399:2], 2)).mean())
    assert errors["seasonal naive"] == pytest.approx(abs(y[300:] - y[296:396]).mean())
    assert result.error < errors["linear autoregression"] < errors["seasonal naive"]


def test_groups_stay_together():
    groups = np.arange(400) // 10
    rows = judge(LinearRegression(), X, NOISE, groups=groups).test_rows
    assert set(np.bincount(groups[rows])) == {0, 10}
