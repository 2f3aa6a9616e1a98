import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import OptimizeResult

from fastnn import LPMaskClassifier
from fastnn.masks import program

from ..reference.masks import apply_rules

RNG = np.random.default_rng(0)
SEATS = RNG.uniform(-1, 1, (3000, 2))
IS_CORNER = abs(SEATS).sum(axis=1) > 1.25
NOISE = RNG.normal(size=(3000, 8))
ONE_PROGRAM = {"mask": "squares", "penalty": 0.003, "max_masks": 1, "discard_outliers": False}


def assert_rules_hold(model, X):
    rows = pd.DataFrame(X).astype(object).where(pd.DataFrame(X).notna(), None).to_dict("records")
    assert [apply_rules(model.rules(), row) for row in rows] == model.predict(X).tolist()


def test_the_worked_example():
    X, y = np.array([[0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]]), [1] * 4 + [0] * 4
    model = LPMaskClassifier().fit(X, y)
    np.testing.assert_array_equal(model.decision_function(X), 3 - 2 * np.square(X).sum(axis=1))
    assert (model.n_parameters_, model.masks_[0]["form"]) == (3, "squares")
    assert LPMaskClassifier(max_masks=1).fit(X, y).rules() == model.rules()


@pytest.mark.parametrize(("mask", "label", "n_useless"), [("linear", True, 0), ("auto", False, 0), ("auto", True, 8)])
def test_corner_seats(mask, label, n_useless):
    X, y = np.hstack([SEATS, NOISE[:, :n_useless]]), label == IS_CORNER
    model = LPMaskClassifier(mask).fit(X[:600], y[:600])
    assert [(m["class"], m["form"]) for m in model.masks_] == [(label, "linear")] * 4
    assert {column for m in model.masks_ for column in m["columns"]} == {0, 1}
    assert model.score(X[600:], y[600:]) > 0.97
    np.testing.assert_array_equal(model.covered(X)[:, int(label)], (model.mask_values(X) > 0).any(axis=1))
    assert_rules_hold(model, X[:200])


def test_four_classes_with_planted_outliers():
    y = np.arange(800) % 4
    X = np.column_stack([NOISE[:800, :2] + 7 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[y], NOISE[:800, 2]])
    planted, recorded = np.arange(0, 800, 67), y.copy()
    recorded[planted] = 3 - y[planted]
    model = LPMaskClassifier().fit(X, recorded)
    np.testing.assert_array_equal(model.outliers_, planted)
    assert model.score(X, y) > 0.99
    assert model.n_masks_ == 4
    assert model.n_parameters_ <= 20
    far = np.vstack([X[:50], 30 * NOISE[:100, :3], [[3.5, 3.5, 0]]])  # In one mask, in several, or in none.
    np.testing.assert_array_equal(model.predict(far), model.mask_values(far).argmax(axis=1))
    assert_rules_hold(model, far)


@pytest.mark.parametrize(
    ("rule", "form"),
    [
        (lambda x: x[0] - x[1], "linear"),
        (lambda x: x[0] ** 2 + x[1] ** 2 - 1.5, "squares"),
        (lambda x: x[0] * x[1], "neighbors"),
        (lambda x: x[0] * x[2], "quadratic"),
    ],
)
def test_the_simplest_form_that_does_the_job(rule, form):
    model = LPMaskClassifier(max_masks=1).fit(NOISE[:400, :4], rule(NOISE[:400].T) > 0)
    assert model.masks_[0]["form"] == form
    assert model.n_parameters_ <= 6


@pytest.mark.parametrize("signal", [0, 0.4])
def test_overlapping_classes_end_in_a_small_model(signal):
    model = LPMaskClassifier().fit(NOISE[:600, :4], signal * NOISE[:600, 0] + NOISE[:600, 7] > 0)
    assert model.n_masks_ == 1
    assert model.n_parameters_ <= 6


def test_a_raw_table_with_awkward_names():
    rng, names = np.random.default_rng(1), ["income", "a'] + \nb", "label", "city"]
    cells = (
        1e9 + 3 * NOISE[:500, 0],
        1e-7 * NOISE[:500, 1],
        rng.integers(5, size=500),
        rng.choice(["O'Hara", "B", None], 500),
    )
    X = pd.DataFrame(dict(zip(names, cells, strict=True)))
    X.loc[::9, "label"] = np.nan
    y = NOISE[:500, 0] + NOISE[:500, 1] ** 2 + X.label.fillna(7) + 3 * (X.city == "O'Hara") > 4.5
    model = LPMaskClassifier(max_masks=1).fit(X, y := np.where(y, "it's", "no"))
    assert model.score(X, y) > 0.96
    assert model.masks_[0]["columns"] == names
    assert "missing('label')" in model.rules()
    assert_rules_hold(model, X.mask(rng.random(X.shape) < 0.1))
    other = pl.DataFrame({name: X[name].astype(object).where(X[name].notna(), None).tolist() for name in names[::-1]})
    np.testing.assert_array_equal(model.predict(other), model.predict(X))


def test_rules_agree_on_the_boundary():
    X = np.indices((11, 11)).reshape(2, -1).T / 10
    for label in True, False:
        model = LPMaskClassifier("linear").fit(X[::2], (X[::2].sum(axis=1) > 0.9) == label)
        assert_rules_hold(model, X)


def test_weights_are_repeats_and_sparse_rows_are_rows():
    X, y, counts = NOISE[:200, :3], NOISE[:200, [0, 7]].sum(axis=1) > 1, np.arange(200) % 4

    def scores(*data, **options):
        rows = sparse.csr_array(X) if sparse.issparse(data[0]) else X
        return LPMaskClassifier(**ONE_PROGRAM, **options).fit(*data).decision_function(rows)

    np.testing.assert_allclose(scores(X, y, counts), scores(X.repeat(counts, 0), y.repeat(counts)), atol=0.1)
    np.testing.assert_array_equal(scores(X, y, class_weight={True: 5}), scores(X, y, 1 + 4 * y))
    np.testing.assert_array_equal(scores(sparse.csr_array(X), y), scores(X, y))
    assert np.mean(scores(X, y, class_weight="balanced") > 0) > np.mean(scores(X, y) > 0)


def test_a_rare_class_and_a_wild_cell():
    X, y = NOISE[:, :3].copy(), NOISE[:, 0] > 2.4
    X[0, 0], y[0] = 1e100, True
    assert LPMaskClassifier().fit(X, y).predict(X)[y].mean() > 0.85


def test_threads_change_nothing_and_masks_keep_their_limit():
    y = NOISE[:300].sum(axis=1) > 0
    assert len({LPMaskClassifier(n_threads=n).fit(NOISE[:300], y).rules() for n in (1, 3)}) == 1
    assert LPMaskClassifier(max_terms=3, max_masks=1).fit(NOISE[:300], y).n_parameters_ <= 4


def test_failures_name_their_cause_and_lose_nothing(monkeypatch):
    model = LPMaskClassifier(**ONE_PROGRAM).fit(SEATS, IS_CORNER)
    rules = model.rules()
    with pytest.raises(ValueError, match="infinity"):
        model.predict([[np.inf, 0]])
    with pytest.raises(ValueError, match="past the limit"):
        model.fit(sparse.eye_array(6000), np.arange(6000) % 2)
    monkeypatch.setattr(program, "linprog", lambda *_, **__: OptimizeResult(success=False, message="Out of time."))
    with pytest.raises(RuntimeError, match=r"HiGHS could not solve.*Out of time"):
        model.fit(NOISE, IS_CORNER)
    assert model.rules() == rules


def test_a_class_without_weight_and_categories_that_are_numbers():
    X, y = pd.DataFrame({"size": NOISE[:120, 0], "code": pd.Categorical(np.arange(120) % 3)}), np.arange(120) % 3
    model = LPMaskClassifier().fit(X, y, y != 1)
    assert set(model.predict(X)) == {0, 2}
    assert_rules_hold(model, X)
