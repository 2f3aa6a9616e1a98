import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris

from fastnn import SOM
from fastnn.data import blocks

from ..reference import som as reference

METRICS = ["euclidean", "cosine", "manhattan"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("form", ["dense", "missing", "sparse"])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_batch_epochs_follow_the_formula(rng, monkeypatch, small_work_is_large, metric, form, scale):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 5000)
    X, start, weights = rng.normal(size=(300, 9)) * np.arange(1, 10), rng.normal(size=(6, 5, 9)), rng.random(300)
    if form != "dense":
        X[:, 2:][rng.random((300, 7)) < 0.3] = np.nan if form == "missing" else 0
        X[5] = np.nan if form == "missing" else 0
    seen = weights[:, None] * ~np.isnan(X)
    mean = np.nansum(seen * X, axis=0) / seen.sum(axis=0)
    scales = np.sqrt(np.nansum(seen * (X - mean) ** 2, axis=0) / seen.sum(axis=0)) if scale else 1
    expected = start.reshape(30, 9) / scales
    for sigma in 4, 2, 1:
        expected = reference.batch_epoch(X / scales, expected, ((6, 5), True, True), "gaussian", sigma, metric, weights)

    given = sparse.csc_array(X) if form == "sparse" else X
    som = SOM(topology="hexagonal", toroidal=True, n_epochs=3, sigma=(4, 1), metric=metric, init=start, scale=scale)
    som.fit(given, sample_weight=weights)
    np.testing.assert_allclose(som.weights_.reshape(30, 9), expected * scales, atol=1e-10)
    np.testing.assert_array_equal(som.predict(given), reference.winners(X / scales, expected, metric))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_partial_fit_goes_on_along_its_schedule_and_then_holds(rng, dtype, tolerance):
    X, start = (rng.normal(size=(30, 3)) + 1000).astype(dtype), rng.normal(size=(4, 5, 3)) + 1000
    fall = np.minimum(np.arange(30) / 19, 1)
    schedule = (3 * (1 / 3) ** fall, 0.5 * 0.02**fall)
    expected = reference.online(X, np.arange(30), start.reshape(20, 3), ((4, 5), False, False), "gaussian", *schedule)
    som = SOM(init=start, sigma=(3, 1), schedule_rows=20)
    for row in X:
        som = pickle.loads(pickle.dumps(som.partial_fit(row[None])))
    np.testing.assert_allclose(som.weights_.reshape(20, 3), expected, rtol=0, atol=tolerance)
    assert som.n_rows_seen_ == 30


def test_fit_starts_afresh(rng):
    X, som = rng.normal(size=(200, 3)), SOM((4, 4), algorithm="online", n_epochs=2, random_state=0)
    first = som.fit(X).weights_
    np.testing.assert_array_equal(som.partial_fit(X + 5).fit(X).weights_, first)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "online", "n_epochs": 2, "random_state": 0}, {"scale": "robust"}]
)
def test_sparse_rows_give_the_dense_map(rng, metric, options):
    X = rng.random((150, 40)) * (rng.random((150, 40)) < 0.4)
    dense, packed = (SOM((4, 3), metric=metric, **options).fit(rows) for rows in (X, sparse.coo_matrix(X)))
    np.testing.assert_allclose(packed.weights_, dense.weights_, atol=1e-6)


def test_sparse_rows_are_not_made_dense(rng):
    X = sparse.random_array((20_000, 20_000), density=2e-4, format="csr", random_state=rng)
    SOM((2, 2), n_epochs=1, metric="cosine").fit(X[:50]).predict(X[:50])
    tracemalloc.start()
    winners = SOM((3, 3), n_epochs=2, metric="cosine").fit_predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    np.testing.assert_array_equal(winners == -1, np.diff(X.indptr) == 0)


def test_whole_weights_are_repeated_rows(rng):
    X, weights = rng.normal(size=(80, 4)), rng.integers(4, size=80)
    X[weights == 0] = 1e9
    som = SOM((4, 4), n_epochs=8, scale="robust")
    np.testing.assert_allclose(
        som.fit(X, sample_weight=weights).weights_, som.fit(np.repeat(X, weights, axis=0)).weights_
    )


def test_a_large_offset_in_float32_gives_the_winners_and_errors_of_float64(rng):
    X = (rng.normal(size=(3000, 3)) + 10_000).astype(np.float32)
    som, wide = SOM((12, 12), n_epochs=5).fit(X), SOM((12, 12), n_epochs=5).fit(X.astype(float))
    np.testing.assert_array_equal(som.weights_, wide.weights_)
    table = reference.distances(X, som.weights_)
    np.testing.assert_array_equal(som.predict(X), table.argmin(axis=1))
    assert som.quantization_error(X) == pytest.approx(table.min(axis=1).mean(), rel=1e-12)


def leading_directions(rows):
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(500, 5), (500, 60), (56, 180_000)])
def test_the_pca_start_is_a_centred_grid_on_the_two_largest_components(rng, n_rows, n_columns):
    axes = np.linalg.qr(rng.normal(size=(n_columns, 3)))[0].T
    X = rng.uniform(-1, 1, (n_rows, 3)) * [9, 4, 1] @ axes + 100 * rng.normal(size=n_columns)
    X[:2] = X.mean(axis=0) + 40 * np.array([[1], [-1]]) * abs(axes).max(axis=0) * (n_columns == 5)
    weights = SOM((5, 9), n_epochs=0).fit(X).weights_
    np.testing.assert_allclose(weights[2, 4], X.mean(axis=0))
    steps = np.array([weights[2, 5] - weights[2, 4], weights[3, 4] - weights[2, 4]])
    cosines = (steps * leading_directions(X)[:2]).sum(axis=1) / np.linalg.norm(steps, axis=1)
    np.testing.assert_allclose(abs(cosines), 1, atol=1e-3)


def test_the_pca_start_of_rank_one_data_lies_on_its_line(rng):
    X = rng.normal(size=(100, 1)) * [1, -2, 3] + 7
    weights = SOM((6, 4), n_epochs=0).fit(X).weights_.reshape(-1, 3) - 7
    np.testing.assert_allclose(weights, weights[:, :1] * [1, -2, 3], atol=1e-6)
    assert np.ptp(weights[:, 0]) > 2


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "online", "n_epochs": 3}, {"init": "sample", "scale": "standard"}]
)
def test_a_constant_column_with_gaps_stays_constant(rng, options):
    X = np.column_stack([rng.normal(size=(200, 2)), np.where(np.arange(200) % 2, np.nan, 0.1)])
    som = SOM((5, 5), **options).fit(X)
    assert (som.weights_[..., 2] == 0.1).all()
    assert (som.impute(X)[:, 2] == 0.1).all()


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("init", ["pca", "sample", "random"])
@pytest.mark.parametrize(
    ("n_distinct", "options"),
    [(50, {"n_epochs": 1}), (3, {}), (1, {}), (50, {"sigma": 1e-300}), (50, {"neighborhood": "bubble", "sigma": 0.1})],
)
def test_degenerate_fits_stay_within_range(rng, algorithm, init, n_distinct, options):
    X = np.resize(rng.exponential(size=(n_distinct, 3)) + 5, (max(n_distinct, 4), 3))
    weights = SOM((7, 6), algorithm=algorithm, init=init, random_state=0, **options).fit(X).weights_
    assert ((X.min(axis=0) <= weights) & (weights <= X.max(axis=0))).all()


@pytest.mark.parametrize("shape", [40, (40,), (1, 40), (4, 3, 5)])
@pytest.mark.parametrize("toroidal", [False, True])
def test_maps_of_other_dimensions_learn(rng, shape, toroidal):
    X = rng.random((1500, np.count_nonzero(np.ravel(shape) > 1)))
    som = SOM(shape, toroidal=toroidal, init="random", random_state=0).fit(X)
    assert som.transform(X).shape == (1500, np.size(shape))
    assert som.training_curve_[-1] < 0.4 * som.training_curve_[0]
    assert len(som.training_curve_) == som.n_epochs_ + 1


def test_no_epochs_keep_a_copy_of_the_start(rng):
    start = rng.normal(size=(3, 4, 2)) * 100
    weights = SOM(init=start, n_epochs=0, scale="standard").fit(rng.normal(size=(9, 2))).weights_
    np.testing.assert_array_equal(weights, start)
    assert not np.shares_memory(weights, start)


def test_scaling_makes_the_units_of_a_column_irrelevant():
    X, factors = load_iris().data, np.array([1, 2.0**20, 1, 2.0**-9])
    for scale in "standard", "robust":
        plain, rescaled = SOM(scale=scale).fit(X), SOM(scale=scale).fit(X * factors)
        np.testing.assert_allclose(rescaled.weights_, plain.weights_ * factors)


@pytest.mark.parametrize("metric", METRICS)
def test_polishing_lowers_both_errors(metric):
    X = load_digits().data
    polished, plain = SOM(metric=metric).fit(X), SOM(metric=metric, n_epochs=50).fit(X)
    assert polished.quantization_error(X) < plain.quantization_error(X)
    assert polished.topographic_error(X) < plain.topographic_error(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": (0, 3)}, "shape"),
        ({"shape": "big"}, "shape"),
        ({"shape": (10**5, 10**5)}, "limit"),
        ({"shape": (3, 3, 3), "topology": "hexagonal"}, "two numbers"),
        ({"shape": (5, 4), "topology": "hexagonal", "toroidal": True}, "cannot close with 5 rows"),
        ({"sigma": (1, 0)}, "sigma"),
        ({"sigma": np.nan}, "sigma"),
        ({"learning_rate": 2}, "learning_rate"),
        ({"n_epochs": -1}, "n_epochs"),
        ({"metric": "chebyshev"}, "metric must be one of"),
        ({"init": np.zeros((2, 2, 5))}, "init array has shape"),
        ({"init": np.full((2, 2, 2), np.nan)}, "init array contains NaN"),
        ({"device": "gpu"}, "device"),
        ({"n_threads": 0}, "n_threads"),
    ],
)
def test_impossible_arguments_are_named_and_leave_the_map_as_it_was(rng, options, message):
    X = rng.normal(size=(20, 2))
    som = SOM().fit(X)
    weights, winners = som.weights_, som.predict(X)
    with pytest.raises(ValueError, match=message):
        som.set_params(**options).fit(X + 1)
    assert som.weights_ is weights
    np.testing.assert_array_equal(som.set_params(n_threads=None, device="cpu").predict(X), winners)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.empty((0, 2)), "0 sample"),
        ([[1, np.inf], [2, 3]], "infinity.*column 1"),
        ([[1, np.nan], [2, np.nan]], "Column 1 has no observed value"),
        (sparse.csr_array([[1, np.nan]]), "Sparse X contains NaN"),
        ([1.0, 2.0], "2D array"),
    ],
)
def test_bad_rows_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        SOM().fit(X)


def test_polishing_a_large_table_does_not_depend_on_the_order_of_its_rows(rng):
    X = rng.normal(size=(120_000, 4)) + 3 * (np.arange(120_000) % 2)[:, None]
    errors = [SOM((10, 10)).fit(rows).quantization_error(X) for rows in (X, rng.permutation(X))]
    assert errors[0] == pytest.approx(errors[1], rel=0.02)


@pytest.mark.parametrize("n_rows", [250, 350])
def test_rows_without_weight_do_not_change_the_default_map(rng, n_rows):
    X, weights = rng.normal(size=(n_rows + 100, 200)), np.arange(n_rows + 100) < n_rows
    weighted, plain = SOM((5, 5)).fit(X, sample_weight=weights), SOM((5, 5)).fit(X[:n_rows])
    np.testing.assert_allclose(weighted.weights_, plain.weights_, atol=1e-9)
