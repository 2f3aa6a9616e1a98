import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastnn.kernels.masks import SigmaPi, run_network

from ..reference.masks import unit_sums


@given(st.sampled_from([1, 127, 129, 2500]), st.integers(1, 9), st.integers(1, 4), st.booleans(), st.integers(0, 99))
def test_the_network_gives_the_reference_to_the_bit(small_work_is_large, n_rows, n_columns, n_units, is_short, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).round(1).astype(np.float32 if is_short else np.float64)
    X[rng.random(X.shape) < 0.1] = np.nan
    inputs = np.flatnonzero(rng.random(n_columns) < 0.7)
    terms = rng.integers([n_units, len(inputs) + 1, len(inputs) + 1], size=(12, 3))
    owners = rng.integers(3, size=n_units)
    network = SigmaPi(inputs, *rng.normal(size=(2, len(inputs))), terms, rng.normal(size=12), owners)
    sums, scores, winners = np.empty((n_rows, n_units)), np.empty((n_rows, 3)), np.zeros(n_rows, np.intp)
    assert run_network(X, network, sums, scores, winners, n_threads=2)

    expected = unit_sums(X, network)
    best = np.transpose([expected[:, owners == c].max(axis=1) if c in owners else np.zeros(n_rows) for c in range(3)])
    np.testing.assert_array_equal(sums, expected)
    np.testing.assert_array_equal(scores, best)
    np.testing.assert_array_equal(winners, best.argmax(axis=1))
    X[-1, -1] = np.inf
    assert run_network(X, network, sums, scores, winners) == (n_columns - 1 not in inputs)
