import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastnn.kernels.arrays import kernel_rows
from fastnn.kernels.som import METRICS, NEIGHBOURHOODS, BatchRule, Grid, OnlineRule, Schedule, batch

from ..reference import som as reference
from ..strategies import floats, grids, rngs, sizes, threads

kinds = st.sampled_from(list(NEIGHBOURHOODS))


@given(grids())
def test_neighbours(geometry):
    grid, expected = Grid(*geometry), reference.adjacency(*geometry)
    np.testing.assert_array_equal(grid.adjacent(*np.indices(expected.shape)), expected)
    np.testing.assert_array_equal(grid.neighbour_pairs(), np.nonzero(np.triu(expected)))


@pytest.mark.parametrize("form", ["complete", "missing", "sparse", "long axes"])
@given(rngs, grids(), sizes(130), sizes(30), floats, kinds, st.sampled_from([1.0, 2.0]) | st.floats(2, 9), threads)
def test_batch_rule(
    small_work_is_large, monkeypatch, form, rng, geometry, n_rows, n_columns, dtype, kind, sigma, n_threads
):
    grid = Grid(*geometry)
    if form == "long axes":
        monkeypatch.setattr(batch, "_LONGEST_AXIS", 0)
    sigma = max(sigma, 2) if kind == "gaussian" else sigma  # Or the far tails are flushed to zero.
    X, codebook = rng.normal(size=(n_rows, n_columns)).astype(dtype), rng.normal(size=(grid.n_units, n_columns))
    if form in ("missing", "sparse"):
        X[rng.random(X.shape) < 0.4] = np.nan if form == "missing" else 0
    weights = rng.integers(3, size=n_rows) * 0.7 if rng.random() < 0.5 else None
    expected = reference.batch_epoch(X, codebook, geometry, kind, sigma, weights=weights)

    rule = BatchRule(grid, NEIGHBOURHOODS[kind], np.full((2, n_columns), 9) * [[-1], [1]], form == "missing", n_threads)
    rows = kernel_rows(sparse.csr_array(X) if form == "sparse" else X)
    rule.sums.add(rows, reference.winners(X, codebook), weights, n_threads)
    rule.update(codebook, sigma)
    np.testing.assert_allclose(codebook, expected, atol=1e-12)


@pytest.mark.parametrize("metric", METRICS)
@given(rngs, grids(), sizes(20), floats, kinds, st.sampled_from([0, 0.15]), st.integers(1, 30))
def test_online_rule(metric, rng, geometry, n_columns, dtype, kind, gaps, split):
    grid, n_columns = Grid(*geometry), n_columns + 5 * (metric == "cosine")  # One column would tie every unit.
    X, codebook = rng.normal(size=(20, n_columns)).astype(dtype), rng.normal(size=(grid.n_units, n_columns))
    X[:, 2 * (metric == "cosine") :][rng.random(X[:, 2 * (metric == "cosine") :].shape) < gaps] = np.nan
    order, fall = rng.integers(20, size=31), np.minimum(np.arange(31) / 24, 1)
    expected = reference.online(X, order, codebook, geometry, kind, 3.3 * (0.6 / 3.3) ** fall, 0.5 * 0.1**fall, metric)

    rule = OnlineRule(codebook, grid, NEIGHBOURHOODS[kind], METRICS[metric], Schedule((3.3, 0.6), (0.5, 0.05), 25))
    rule.train(X, order[:split])
    rule.train(X, order[split:])
    np.testing.assert_allclose(rule.codebook(), expected, atol=1e-11)


def test_online_steps_count_past_two_to_the_31():
    X, start, schedule = np.ones((1, 1)), np.zeros((1, 1)), Schedule((1.0, 1.0), (1.0, 0.01), 2**34 + 1)
    rule = OnlineRule(start, Grid((1,)), 0, 0, schedule, step=2**33)
    rule.train(X, np.zeros(1, int))
    assert rule.codebook().item() == pytest.approx(0.1, rel=1e-5)
