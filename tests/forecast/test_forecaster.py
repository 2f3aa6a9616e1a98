import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from fastnn import MLPForecaster, backtest

pytestmark = pytest.mark.filterwarnings("error")


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def growing_seasons(n):
    months = np.arange(n)
    return 100 * np.exp(0.01 * months + 0.3 * np.sin(months * np.pi / 6) + 0.01 * noise(n))


def recursion(next_value, n, seed=0):
    values = [0.1, 0.2]
    for shock in noise(n, seed):
        values.append(next_value(values, shock))
    return np.array(values[2:])


def fit(y, X=None, **arguments):
    return MLPForecaster(random_state=0, **arguments).fit(y, X)


def test_trend_and_growing_seasons_need_no_argument():
    y = growing_seasons(144)
    model = fit(y[:120])
    assert (model.season_length_, model.transformation_) == (12, "log")
    np.testing.assert_allclose(model.predict(24), y[120:], rtol=0.04)


def test_the_networks_learn_what_no_linear_model_can():
    y = recursion(lambda y, _: 3.9 * y[-1] * (1 - y[-1]), 320) + 0.005 * noise(320)
    errors = [
        backtest(MLPForecaster(1, hidden_layer_sizes=size, random_state=0), y, n_test=20, step=4).mean_absolute_error
        for size in ("auto", ())
    ]
    assert errors[0] < 0.15 * errors[1]


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([5, 5, 5], [5, 5]),
        ([0] * 30, [0, 0]),
        ([-2.5] * 200, [-2.5, -2.5]),
        ([1, 2, 3, 4], [5, 6]),
        (np.arange(50) * -3.0, [-150, -153]),
        (1.1 ** np.arange(40), [1.1**40, 1.1**41]),
        (1e12 + np.arange(60), [1e12 + 60, 1e12 + 61]),
        (1e-30 * np.arange(1, 31), [31e-30, 32e-30]),
        ([1, 9] * 10, [1, 9]),
    ],
)
def test_exact_series_go_on_exactly(y, expected):
    model = fit(y)
    np.testing.assert_allclose(
        model.predict(2) - y[0], np.subtract(expected, y[0]), rtol=1e-3, atol=1e-6 * np.ptp(y) + 1e-15 * abs(y[0])
    )
    lower, upper = model.predict_interval(2)
    assert np.isfinite([lower, upper]).all()


def test_a_noisy_trend_continues():
    ahead = fit(0.5 * np.arange(100) + noise(100)).predict(40)
    assert ahead[-1] == pytest.approx(0.5 * 139, abs=2)


def test_a_gap_keeps_everything_aligned():
    y = pd.Series([107, 77, 86, np.nan, 103, 76, 88, 95, 104, 79, 85, 97, 106, 75, 87, 96.0], index=range(2001, 2017))
    model = fit(y, season_length=4)
    assert model.fitted_values_.index.equals(y.index)
    assert model.residuals_.isna().equals(y.isna())
    assert model.residuals_.abs().max() < 6
    assert model.fitted_values_[2004] == pytest.approx(96, abs=5)
    (lower, upper), ahead = model.predict_interval(4), model.predict(4)
    assert list(ahead.index) == [2017, 2018, 2019, 2020]
    np.testing.assert_allclose(ahead, [105, 77, 86, 96], atol=4)
    assert ((lower < ahead) & (ahead < upper)).all()


def test_many_gaps_and_gaps_at_both_ends():
    y = growing_seasons(156)
    holed = np.where(np.random.default_rng(1).random(144) < 0.25, np.nan, y[:144])
    holed[:3] = holed[-4:] = np.nan
    np.testing.assert_allclose(fit(holed, season_length=12).predict(12), y[144:], rtol=0.06)


def test_fitted_values_are_one_step_forecasts():
    y = growing_seasons(100) + 10 * noise(100, 1).cumsum()
    model = fit(y, season_length=12, hidden_layer_sizes=())
    np.testing.assert_allclose(model.fitted_values_[1:], model._rolling(y, None, 1, 100, 1))


def test_sales_with_zeros_get_nothing_negative():
    for y in np.random.default_rng(0).poisson(0.6, 80), np.maximum(0, 30 - np.arange(30) + noise(30)):
        model = fit(y)
        assert np.min([model.predict(20), *model.predict_interval(20, level=0.99)]) >= 0
    assert fit(np.random.default_rng(0).poisson(0.6, 400)).predict(20).mean() == pytest.approx(0.6, abs=0.2)


def test_lags_can_be_named():
    y = growing_seasons(80)
    assert fit(y, season_length=12, lags=[], seasonal_lags=2).lags_ == [12, 24]
    assert fit(y, season_length=12, lags=[12]).lags_ == [12]
    model = fit(y[:72], season_length=12, lags=2, seasonal_lags=1, hidden_layer_sizes=(5, 3))
    assert (model.lags_, model.hidden_layer_sizes_) == ([1, 2, 12], (5, 3))
    np.testing.assert_allclose(model.predict(8), y[72:], rtol=0.05)


@pytest.mark.parametrize(
    ("y", "arguments", "message"),
    [
        (noise(30), {"lags": 0}, "lags must be a whole number of at least 1"),
        (noise(30), {"lags": [0, 1]}, "Each lag"),
        (noise(30), {"lags": [30]}, "past the start"),
        (noise(30), {"season_length": 1, "seasonal_lags": 1}, "needs a season"),
        (noise(30), {"transformation": "log"}, "cannot take the value"),
        ([1, 2], {}, "series of 3 to"),
        ([1, np.nan, None, 2], {}, "2 values that are not missing"),
        ([1, 2, np.inf], {}, "infinity"),
        (["1", "2", "?"], {}, "must hold numbers"),
        (np.ones((9, 2)), {}, "one series"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(y, arguments, message):
    model = fit(noise(20))
    before = model.predict(3)
    with pytest.raises(ValueError, match=message):
        model.set_params(**arguments).fit(y)
    np.testing.assert_array_equal(model.predict(3), before)


@pytest.mark.parametrize(
    ("frequency", "season"),
    [
        ("MS", 12),
        ("ME", 12),
        ("QE", 4),
        ("YS", 1),
        ("W", 52),
        ("D", 7),
        ("B", 5),
        ("h", 24),
        ("15min", 96),
        (pd.DateOffset(months=1), 12),
    ],
)
def test_dates_out_of_order_and_with_holes(frequency, season):
    dates = pd.date_range("2020-03-15", periods=43, freq=frequency, tz="Europe/Oslo", name="when")
    whole = pd.Series(noise(40).cumsum(), dates[:40], name="sales")
    whole.iloc[[7, 20, 21]] = np.nan
    model = fit(whole.dropna().sample(frac=1, random_state=0))
    assert model.season_length_ == season
    assert model.predict(3).index.equals(dates[40:])
    pd.testing.assert_series_equal(model.predict(3), fit(whole).predict(3), check_freq=False)


def test_other_forms_of_a_series():
    y, periods = growing_seasons(48), pd.period_range("2000-01", periods=50, freq="M")
    expected = fit(y, season_length=12).predict(2)
    for form in pl.Series(y), list(y), y[:, None], pd.DataFrame({"y": y}), pd.Series(y, dtype="Float64"):
        np.testing.assert_array_equal(fit(form, season_length=12).predict(2), expected)
    pd.testing.assert_series_equal(fit(pd.Series(y, periods[:48])).predict(2), pd.Series(expected, periods[48:]))
    assert fit(pd.Series(y, periods[:48].astype(str))).predict(2).index.equals(periods[48:].to_timestamp())


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (["2020-01-01", "2020-01-02", "2020-01-02", "2020-01-03"], "2020-01-02 .*is repeated"),
        (["2020-01-01", "2020-01-02", "2021-05-09", "2023-01-03"], "no regular frequency"),
        (["2020-01-01", None, "2020-01-03", "2020-01-04"], "missing date in row 1"),
        (["1/2/20", "2/2/20", "3/2/20", "4/2/20"], "pandas.to_datetime"),
    ],
)
def test_bad_dates_are_refused_by_name(index, message):
    with pytest.raises(ValueError, match=message):
        fit(pd.Series([1.0, 2, 3, 4], index))


def test_regressors():
    rng, dates = np.random.default_rng(0), pd.date_range("2020-01-01", periods=320)
    X = pd.DataFrame({"price": rng.normal(size=320), "offer": rng.choice(["none", "radio"], 320)}, dates)
    y = 50 - 4 * X.price + 6 * (X.offer == "radio") + 3 * X.price.abs() + 0.3 * noise(320, 1)
    model = fit(y[:300], X.sample(frac=1, random_state=0))
    ahead, (lower, upper) = model.predict(20, X), model.predict_interval(20, X[300:], level=0.95)
    assert abs(ahead - y[300:]).mean() < 0.5
    assert ((lower < ahead) & (ahead < upper)).all()
    assert 0.5 < (upper - lower).mean() < 4
    np.testing.assert_array_equal(model.predict(20, pl.DataFrame(X[300:].to_dict("list"))[["offer", "price"]]), ahead)
    for future, message in (
        (None, "needs X"),
        (X[:310], "no row for 2020-11-06"),
        (X[300:305].to_numpy(), "20 steps ahead"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(20, future)
    with pytest.raises(ValueError, match="takes no X"):
        fit(y).predict(1, X)


@pytest.mark.parametrize(
    "next_value",
    [lambda y, e: 0.7 * y[-1] + e, lambda y, e: y[-1] + e, lambda y, e: 3 * np.sin(y[-1]) + e],
    ids=["linear", "walk", "sine"],
)
def test_intervals_cover(next_value):
    results = [
        backtest(MLPForecaster(1, random_state=0), recursion(next_value, 130, seed), horizon=6, n_test=12, level=0.9)
        for seed in range(25)
    ]
    assert 0.85 <= np.mean([result.coverage for result in results]) <= 0.95


def test_intervals_come_from_errors_out_of_sample():
    """Thirty useless regressors shrink the residuals, and must widen the interval."""
    y, X = noise(100), noise((101, 30), 1)
    plain, overfitted = fit(y), fit(y, X[:100])
    assert overfitted.residuals_.std() < plain.residuals_.std()
    assert np.ptp(overfitted.predict_interval(1, X[100:])) > np.ptp(plain.predict_interval(1))


def test_a_backtest_sees_only_the_past():
    y = growing_seasons(70)
    result = backtest(MLPForecaster(12, random_state=0), y, horizon=4, n_test=10)
    assert result.origins.tolist() == [60, 64, 68]
    np.testing.assert_array_equal(result.forecasts[1], fit(y[:64], season_length=12).predict(4))
    np.testing.assert_array_equal(result.actual[2], [*y[68:], np.nan, np.nan])


def test_clone_pickle_and_threads():
    y = recursion(lambda y, e: 3 * np.sin(y[-1]) + e, 200)
    model = fit(y, n_threads=1)
    for other in pickle.loads(pickle.dumps(model)), clone(model).set_params(n_threads=3).fit(y):
        np.testing.assert_array_equal(other.predict_interval(5), model.predict_interval(5))


def test_years_are_sorted_and_their_gaps_kept():
    y = pd.Series(np.arange(30.0), range(1991, 2021)).drop(2010)[::-1]
    assert fit(y).predict(2).to_dict() == pytest.approx({2021: 30, 2022: 31}, abs=0.01)
