import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit

from fastnn import ForecasterSearch, MLPClassifier, MLPForecaster, MLPRegressor, NetworkSearch

rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=(400, 4)), rng.normal(size=400)
SIZES = {"hidden_layer_sizes": [(), (8,), (64,)]}


@pytest.mark.parametrize("criterion", ["cv", "aic", "sic"])
@pytest.mark.parametrize(("signal", "size"), [(X[:, 0], ()), (2 * abs(X[:, 0]), (8,))])
def test_the_simplest_good_network_is_chosen(criterion, signal, size):
    search = NetworkSearch(MLPRegressor(dropout=0.0), SIZES, criterion=criterion, random_state=0).fit(
        X, signal + 0.5 * NOISE
    )
    assert search.best_params_ == {"hidden_layer_sizes": size}
    assert search.table().count("chosen") == 1


def test_the_losses_are_those_of_a_grid_search():
    model, y, folds = MLPClassifier(random_state=0), np.where(X[:, 0] * X[:, 1] > 0, "a", "b"), TimeSeriesSplit(3)
    theirs = GridSearchCV(model, SIZES, cv=folds, scoring="neg_log_loss").fit(X, y).cv_results_
    for scoring, n_threads in (None, 1), ("neg_log_loss", 3):
        ours = NetworkSearch(model, SIZES, cv=folds, scoring=scoring, n_threads=n_threads).fit(X, y).results_
        np.testing.assert_allclose(ours["loss"], -theirs["mean_test_score"], rtol=1e-4)
        np.testing.assert_allclose(ours["standard_error"], theirs["std_test_score"] / 2**0.5, rtol=1e-3)


def test_the_criteria_of_a_linear_model():
    y = X[:, 0] + NOISE
    deviance = 400 * (np.log(2 * np.pi * np.mean((LinearRegression().fit(X, y).predict(X) - y) ** 2)) + 1)
    for criterion, price in ("aic", 2), ("sic", np.log(400)):
        search = NetworkSearch(MLPRegressor(hidden_layer_sizes=()), {}, criterion=criterion).fit(X, y)
        assert search.results_["loss"][0] == pytest.approx(deviance + 5 * price, abs=0.1)


def test_columns_and_penalties_of_a_raw_table():
    table = pd.DataFrame({"a": X[:, 0], "city": np.where(X[:, 1] > 0, "Lima", "Oslo"), "b": X[:, 2]})
    y = X[:, 0] + 2 * (X[:, 1] > 0) + 0.3 * NOISE
    grid = {"columns": [None, ["city", "a"], ["a"]], "alpha": [1e-6, 1e-3, 1e3]}
    search = NetworkSearch(MLPRegressor(hidden_layer_sizes=()), grid, cv=KFold(4), random_state=0).fit(table, y)
    assert (search.columns_, search.best_params_["alpha"]) == (["a", "city"], 1e-3)
    np.testing.assert_array_equal(
        search.predict(table[["b", "city", "a"]]), search.best_estimator_.predict(table[["a", "city"]])
    )


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"columns": [[9]]}, r"names \[9\]"),
        ({"columns": [0]}, "list of columns"),
        ({"size": [1]}, "size"),
        ({"alpha": [0, -1]}, "alpha"),
    ],
)
def test_mistakes_in_the_grid(grid, message):
    with pytest.raises(ValueError, match=message):
        NetworkSearch(MLPRegressor(), grid).fit(X, NOISE)


@pytest.mark.parametrize("criterion", ["cv", "sic"])
def test_a_forecasters_regressors(criterion):
    regressors, y = pd.DataFrame(X, columns=list("abcd")), 3 * X[:300, 1] + NOISE[:300]
    grid = {"columns": [[], ["a"], ["b"], None]}
    search = ForecasterSearch(MLPForecaster(1), grid, criterion=criterion, horizon=3, random_state=0).fit(
        y, regressors[:300]
    )
    assert search.best_params_ == {"columns": ["b"]}
    np.testing.assert_allclose(search.predict(9, regressors[300:309]), 3 * X[300:309, 1], atol=1)


def test_a_series_is_split_in_time_order_only():
    with pytest.raises(ValueError, match="TimeSeriesSplit"):
        ForecasterSearch(MLPForecaster(), {}, cv=KFold()).fit(NOISE)
