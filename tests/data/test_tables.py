import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fastnn import SOM, MLPClassifier, MLPRegressor
from fastnn.data import blocks

RNG = np.random.default_rng(0)
CELLS = {
    "age": [None if i % 11 == 0 else int(age) for i, age in enumerate(RNG.integers(18, 80, 120))],
    "income": np.round(RNG.lognormal(10, 1, 120)).tolist(),
    "owner": (RNG.random(120) < 0.5).tolist(),
    "city": [None if i % 13 == 0 else str(city) for i, city in enumerate(RNG.choice(["Oslo", "Lima", "Pune"], 120))],
}
CLEAN, Y = pd.DataFrame(CELLS), np.array([city == "Lima" for city in CELLS["city"]])
NUMERIC = ["age", "income", "owner"]
FORMS = {
    "nullable": lambda: CLEAN.convert_dtypes(),
    "objects": lambda: CLEAN.astype(object),
    "categories": lambda: CLEAN.astype({"city": pd.CategoricalDtype(["unused", "Pune", "Oslo", "Lima"])}),
    "odd index": lambda: CLEAN.set_axis(["row"] * 120),
    "padded text": lambda: CLEAN.assign(city=(" " + CLEAN.city).fillna("")),
    "numbers as text": lambda: CLEAN.astype({"income": str}),
    "sparse column": lambda: CLEAN.astype({"age": pd.SparseDtype(float)}),
    "polars": lambda: pl.DataFrame(CELLS),
    "polars categories": lambda: pl.DataFrame(CELLS, schema_overrides={"city": pl.Categorical, "age": pl.UInt8}),
    "polars decimals": lambda: pl.DataFrame(CELLS).with_columns(pl.col("income").cast(pl.Decimal(12, 2))),
}


def classifier():
    return MLPClassifier((8,), max_iter=30, random_state=0)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_a_table_gives_the_same_models(form):
    table, expected = FORMS[form](), classifier().fit(CLEAN, Y).predict_proba(CLEAN)
    np.testing.assert_array_equal(classifier().fit(table, Y).predict_proba(CLEAN), expected)
    np.testing.assert_array_equal(classifier().fit(CLEAN, Y).predict_proba(table[list(CELLS)[::-1]]), expected)
    np.testing.assert_array_equal(classifier().fit(CLEAN, Y).predict_proba(table[:1]), expected[:1])
    som = SOM((3, 3), n_epochs=3)
    np.testing.assert_array_equal(som.fit(table[NUMERIC]).weights_, som.fit(CLEAN[NUMERIC].to_numpy(float)).weights_)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        *(lambda X, t=t: X.astype(t) for t in ("u1", "i8", "f2", "f4", ">f8", "g", object)),
    ],
)
def test_any_array_gives_the_same_models(monkeypatch, form):
    X = np.random.default_rng(0).integers(200, size=(120, 5)).astype(float)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2000)
    np.testing.assert_allclose(
        classifier().fit(form(X), Y).predict_proba(form(X)), classifier().fit(X, Y).predict_proba(X), atol=1e-5
    )
    np.testing.assert_allclose(SOM((3, 3), n_epochs=3).fit(form(X)).weights_, SOM((3, 3), n_epochs=3).fit(X).weights_)


def test_the_encoding():
    model = classifier().fit(CLEAN, Y)
    assert model.input_names_ == [*NUMERIC, "city=Lima", "city=Oslo", "city=Pune", "age is missing", "city is missing"]
    inputs = pd.DataFrame(model.encode(CLEAN), columns=model.input_names_)
    standard = ((CLEAN.age - CLEAN.age.mean()) / CLEAN.age.std(ddof=0)).fillna(0)
    np.testing.assert_allclose(inputs.age, standard - standard**3 / 108, atol=1e-6)
    np.testing.assert_array_equal(inputs["city=Lima"] > 0, Y)
    np.testing.assert_array_equal(inputs["age is missing"] > 0, CLEAN.age.isna())


def test_a_new_category_is_missing():
    model = classifier().fit(CLEAN, Y)
    np.testing.assert_array_equal(*(model.predict_proba(CLEAN.assign(city=city)) for city in ("Rome", None)))


def test_a_table_of_categories_alone():
    assert MLPClassifier(random_state=0).fit(CLEAN[["city"]], Y).score(CLEAN[["city"]], Y) == 1


def test_a_wild_value_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(400, 1))
    y, X[0] = X[:, 0].copy(), 1e12
    assert MLPRegressor(random_state=0).fit(X, y).score(X[1:], y[1:]) > 0.97


def test_a_model_takes_sparse_rows_whatever_it_was_fitted_on():
    X = np.random.default_rng(0).poisson(0.4, (120, 30))
    for fitted_on in X, sparse.csr_array(X):
        model = classifier().fit(fitted_on, Y)
        np.testing.assert_allclose(model.predict_proba(sparse.csc_matrix(X)), model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("model", [classifier(), SOM()])
def test_columns_that_do_not_match_are_named(model):
    model.fit(CLEAN[NUMERIC], Y)
    assert model.feature_names_in_.tolist() == NUMERIC
    with pytest.raises(ValueError, match="lacks columns 'income' and has the unknown columns 'pay'"):
        model.predict(CLEAN[NUMERIC].rename(columns={"income": "pay"}))
    with pytest.raises(ValueError, match="Column 'age' must hold numbers, but has the text 'old'"):
        model.predict(CLEAN[NUMERIC].assign(age="old"))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([datetime.date(2020, 1, 1 + i % 28) for i in range(120)], "dates"),
        ([f"2020-03-{1 + i % 9:02}" for i in range(120)], "dates"),
        ([f"note number {i}" for i in range(120)], "row ids or free text"),
        (list(range(120)), "row ids"),
        ([f"{i % 7},5" for i in range(120)], "numbers read as text, such as '0,5'"),
        (["?" if i == 5 else str(i % 7) for i in range(120)], r"numbers read as text, such as '\?'"),
        ([np.inf] * 120, "infinity"),
    ],
)
def test_a_column_that_would_mislead_is_named(library, cells, message):
    with pytest.raises(ValueError, match=message) as error:
        classifier().fit(library.DataFrame(CELLS | {"case_id": cells}), Y)
    assert "'case_id'" in str(error.value)


@pytest.mark.parametrize("model", [SOM(), MLPClassifier(preprocess=False)])
def test_text_is_refused_where_it_is_not_encoded(model):
    with pytest.raises(ValueError, match="Column 'city' must hold numbers"):
        model.fit(CLEAN, Y)


def test_a_missing_label_is_refused():
    with pytest.raises(ValueError, match="missing labels"):
        classifier().fit(CLEAN, CLEAN.city)


@pytest.mark.parametrize("model", [classifier(), SOM()])
@pytest.mark.parametrize("names", [[2021, 2019, 2020], [0, 1, 2], ["age", 7, "owner"]])
def test_names_of_any_type_are_matched(model, names):
    table = CLEAN[NUMERIC].set_axis(names, axis=1)
    np.testing.assert_array_equal(model.fit(table, Y).predict(table.iloc[:, [2, 0, 1]]), model.predict(table))


def test_binned_columns_are_categories():
    assert len(classifier().fit(pd.DataFrame({"bin": pd.qcut(CLEAN.income, 4)}), Y).input_names_) == 4


def test_many_categories_are_learnt_without_a_dense_copy():
    codes = np.random.default_rng(0).integers(900, size=60_000)
    table, model = pd.DataFrame({"shop": pd.Categorical(codes)}), MLPClassifier((4,), max_iter=3, random_state=0)
    model.fit(table, codes % 2)
    tracemalloc.start()
    model.fit(table, codes % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # The indicators would take 216 MB.
    assert model.score(table, codes % 2) == 1


def test_a_column_of_rounding_noise_is_constant():
    X = np.column_stack([np.arange(40.0), np.resize([0.3, 0.1 + 0.2], 40)])
    assert [SOM(scale=scale).fit(X).scale_[1] for scale in ("standard", "robust")] == [1, 1]


def test_durations_are_refused_as_targets():
    with pytest.raises(ValueError, match="durations"):
        MLPRegressor().fit(CLEAN, pd.to_timedelta([1, 2, None] * 40, "D"))


def test_both_spellings_of_an_accent_are_one_category():
    table = pd.DataFrame({"city": ["K\u00f6ln", "Ko\u0308ln", "Oslo"] * 4})
    assert MLPRegressor(max_iter=1).fit(table, range(12)).input_names_ == ["city=K\u00f6ln", "city=Oslo"]


@pytest.mark.parametrize("n_rows", [12, 120])
def test_numbers_declared_as_categories_are_categories(n_rows):
    table = pd.DataFrame({"code": pd.Categorical(np.arange(n_rows) % 2)})
    model = MLPRegressor(max_iter=1).fit(table, range(n_rows))
    assert model.input_names_ == ["code=0", "code=1"]
    np.testing.assert_array_equal(model.predict(table[:2]), model.predict(table)[:2])
