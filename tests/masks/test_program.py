import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.masks import program
from fastnn.masks.terms import FORMS, make_terms

from ..reference import masks as reference


@given(
    st.integers(2, 150),
    st.integers(1, 5),
    st.sampled_from(FORMS),
    st.sampled_from([0, 0.01, 1, 30]),
    st.integers(0, 99),
)
def test_adding_rows_and_terms_reaches_the_whole_optimum(monkeypatch, n_rows, n_inputs, form, penalty, seed):
    for name, value in {"_WHOLE_EXAMPLES": 12, "_WHOLE_TERMS": 3, "_MIN_HELD": 1}.items():
        monkeypatch.setattr(program, name, value)
    rng = np.random.default_rng(seed)
    factors, weights = np.vstack([np.ones(n_rows), rng.normal(size=(n_inputs, n_rows))]), rng.uniform(0.1, 3, n_rows)
    signs = np.sign(factors[1] * factors[-1] + factors[1] + rng.normal(size=n_rows) - seed / 50)
    terms = make_terms(form, factors, np.arange(n_inputs), np.zeros(n_inputs, bool))
    problem = (terms.table(factors).T, signs, weights, penalty, program.KNOTS)
    found = program.fit_mask(terms, program.Examples(factors, signs, weights), penalty)
    best = reference.objective(*problem, reference.best_mask(*problem))
    assert reference.objective(*problem, found) == pytest.approx(best, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize(("form", "size"), list(zip(FORMS, [5, 9, 12, 15], strict=True)))
def test_the_terms_of_each_form(form, size):
    factors = np.vstack([np.ones(9), np.random.default_rng(0).normal(size=(4, 9))])
    assert make_terms(form, factors, np.arange(4), np.zeros(4, bool)).size == size
