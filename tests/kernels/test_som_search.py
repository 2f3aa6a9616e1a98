import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastnn.kernels.arrays import kernel_rows
from fastnn.kernels.som import EUCLIDEAN, METRICS, NearestUnits, build_screen, int16, screen

from ..reference import som as reference
from ..strategies import floats, rngs, sizes, threads

pytestmark = pytest.mark.usefixtures("small_work_is_large")


def smooth(rng, n_rows, n_units, n_columns):
    """A codebook close to three dimensions, and noisy rows about it."""
    mixing = rng.normal(size=(3, n_columns))
    codebook = rng.normal(size=(n_units, 3)) @ mixing + rng.normal(scale=0.01, size=(n_units, n_columns))
    return rng.normal(size=(n_rows, 3)) @ mixing + rng.normal(scale=0.3, size=(n_rows, n_columns)), codebook


def duplicates(rng, X, codebook):
    return np.round(X), np.round(codebook[rng.integers(len(codebook), size=len(codebook))])


def near_ties(rng, X, codebook):
    first, second = codebook[rng.integers(len(codebook), size=(2, len(X)))]
    codebook[1::2] = codebook[:-1:2] + rng.normal(scale=1e-8, size=codebook[1::2].shape)
    return (first + second) / 2 + rng.normal(scale=1e-9, size=X.shape), codebook


def far_outliers(rng, X, codebook):
    X[0] *= 10.0 ** rng.integers(3, 36)
    codebook[rng.integers(len(codebook))] *= 10.0 ** rng.integers(3, 36)
    return X, codebook


def uneven_columns(rng, X, codebook):
    scales = 10.0 ** rng.integers(-6, 7, X.shape[1])
    return X * scales, codebook * scales


def distant_clusters(rng, X, codebook):
    return X + 1e5 * rng.integers(2, size=(len(X), 1)), codebook + 1e5 * rng.integers(2, size=(len(codebook), 1))


HAZARDS = {
    "none": lambda rng, X, codebook: (X, codebook),
    "noise": lambda rng, X, codebook: (rng.normal(size=X.shape), rng.normal(size=codebook.shape)),
    "offset": lambda rng, X, codebook: (X + 1e4, codebook + 1e4),
    "huge offset": lambda rng, X, codebook: (X + 1e12, codebook + 1e12),
    "tiny": lambda rng, X, codebook: (X * 1e-25, codebook * 1e-25),
    "minute": lambda rng, X, codebook: (X * 1e-35, codebook * 1e-35),
    "huge": lambda rng, X, codebook: (X * 1e25, codebook * 1e25),
    "identical units": lambda rng, X, codebook: (X, codebook[[0] * len(codebook)]),
    **{f.__name__: f for f in (duplicates, near_ties, far_outliers, uneven_columns, distant_clusters)},
}


def check_search(X, codebook, metric, n_threads, as_given=None):
    search = NearestUnits(codebook, METRICS[metric], n_threads=n_threads)
    rows, table = X if as_given is None else as_given, reference.distances(X, codebook, metric)
    usable, n_best = ~np.isnan(table[:, 0]), min(2, len(codebook))
    winners, (best, distances) = search.winners(rows), search.measure(rows, 2)
    assert (winners[~usable] == -1).all()
    assert np.isnan(distances[~usable]).all()
    np.testing.assert_array_equal(winners, best[:, 0])
    assert (best[usable, 0] != best[usable, 1]).all()
    expected, tolerance = np.sort(table)[usable, :n_best], {"rtol": 1e-10, "atol": 1e-12 * (metric == "cosine")}
    np.testing.assert_allclose(np.take_along_axis(table, best[:, :n_best], 1)[usable], expected, **tolerance)
    np.testing.assert_allclose(distances[usable, :n_best], expected, **tolerance)


@pytest.mark.parametrize("hazard", HAZARDS)
@given(
    rngs,
    sizes(130),
    sizes(200),
    sizes(70),
    floats,
    st.sampled_from(["euclidean", "manhattan"]),
    st.sampled_from([0, 0, 0.02, 0.4]),
    threads,
)
def test_winners_are_the_true_nearest_units(hazard, rng, n_rows, n_units, n_columns, dtype, metric, gaps, n_threads):
    X, codebook = HAZARDS[hazard](rng, *smooth(rng, n_rows, n_units, n_columns))
    X[rng.random(X.shape) < gaps] = np.nan
    check_search(X.astype(dtype), codebook, metric, n_threads)


@pytest.mark.parametrize("hazard", HAZARDS)
@given(rngs, st.integers(64, 200), st.integers(6, 90), floats, st.integers(1, 48))
def test_any_rank_of_projection_is_exact(monkeypatch, hazard, rng, n_units, n_columns, dtype, rank):
    monkeypatch.setattr(screen, "_cheapest_rank", lambda *_: rank)
    X, codebook = HAZARDS[hazard](rng, *smooth(rng, 100, n_units, n_columns))
    check_search(X.astype(dtype), codebook, "euclidean", 1)


@pytest.mark.parametrize("hazard", HAZARDS)
@given(rngs, sizes(40), sizes(140), sizes(70), st.sampled_from(["euclidean", "manhattan"]), threads)
def test_sparse_rows(hazard, rng, n_rows, n_units, n_columns, metric, n_threads):
    X, codebook = HAZARDS[hazard](rng, *smooth(rng, n_rows, n_units, n_columns))
    X[rng.random(X.shape) < rng.choice([0, 0.8])] = 0
    check_search(X, codebook, metric, n_threads, as_given=kernel_rows(sparse.csr_array(X)))


@given(rngs, sizes(100), sizes(100), sizes(40), st.sampled_from([0, 0.2]))
def test_cosine(rng, n_rows, n_units, n_columns, gaps):
    X, codebook = smooth(rng, n_rows, n_units, n_columns)
    X[:, 1:][rng.random((n_rows, n_columns - 1)) < gaps] = np.nan
    X, codebook = (rows / np.sqrt(np.nansum(rows**2, axis=1))[:, None] for rows in (X, codebook))
    check_search(X, codebook, "cosine", 2)


@given(rngs, sizes(200), sizes(20), floats, st.sampled_from(["euclidean", "manhattan"]))
def test_ties_go_to_the_lowest_unit(rng, n_units, n_columns, dtype, metric):
    X, codebook = rng.integers(3, size=(100, n_columns)).astype(dtype), rng.integers(3, size=(n_units, n_columns))
    search = NearestUnits(codebook, METRICS[metric])
    order = np.argsort(reference.distances(X, codebook, metric), kind="stable")[:, :2]
    np.testing.assert_array_equal(search.winners(X), order[:, 0])
    np.testing.assert_array_equal(search.measure(X, 2)[0][:, :n_units], order)


def test_the_screen_skips_work_only_where_there_is_structure():
    rng = np.random.default_rng(0)
    X, codebook = smooth(rng, 32, 400, 200)
    assert 3 <= len(build_screen(codebook, EUCLIDEAN, X, 10_000, False).basis) <= 8
    X, codebook = rng.normal(size=X.shape), rng.normal(size=codebook.shape)
    assert len(build_screen(codebook, EUCLIDEAN, X, 10_000, False).basis) == 0


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e200])
def test_values_without_a_distance_are_refused(metric, value):
    X, codebook = smooth(np.random.default_rng(0), 100, 70, 9)
    X[77, 3] = value
    with pytest.raises(ValueError, match="infinity"):
        NearestUnits(codebook, METRICS[metric]).winners(X)


def test_sample_rows_that_are_units_do_not_mislead_the_choice_of_rank():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8)) @ rng.normal(size=(8, 32))
    assert len(build_screen(X, EUCLIDEAN, X[:32], 10**6, has_missing=False).basis) >= 7


@given(rngs, st.integers(24, 300), st.sampled_from([1e-12, 1.0, 1e9]), st.booleans())
def test_short_products_are_within_their_margin(rng, depth, size, is_spiky):
    factors = (size * rng.normal(size=(2, depth, 16)) ** (9 if is_spiky else 1)).astype(np.float32)
    pairs, steps, margin, _ = int16.int16_factors(factors, depth, n_rows=1)
    if not len(pairs):
        pytest.skip("this processor takes the products in float32")
    left, right = pairs.swapaxes(1, 2).copy().view(np.int16).astype(np.int64)
    exact = factors[0].T.astype(float) @ factors[1] / np.outer(*steps.astype(float))
    assert abs(left @ right.T - exact).max() < margin
    assert (abs(left) @ abs(right).T).max() + margin < 2**31


def test_an_unknown_metric_is_refused():
    with pytest.raises(ValueError, match="metric 7 is unknown"):
        NearestUnits(np.eye(3), 7)
