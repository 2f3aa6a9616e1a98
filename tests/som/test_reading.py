import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from fastnn import SOM, SOMClassifier
from fastnn.kernels.arrays import frozen
from fastnn.kernels.som import EUCLIDEAN, build_screen, search_rows
from fastnn.kernels.threads import work_queue

from ..reference import som as reference


def fixed(weights, **options):
    weights = np.asarray(weights, float)
    return SOM(init=weights, n_epochs=0, **options).fit(np.ones((1, weights.shape[-1])))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize(
    "grid",
    [
        ((11, 7), True, False),
        ((7, 11), True, False),
        ((4, 4), True, True),
        ((1, 9), True, False),
        ((5, 2), False, True),
        ((3, 4, 2), False, False),
    ],
)
def test_errors_and_umatrix(metric, grid):
    rng, adjacent = np.random.default_rng(0), reference.adjacency(*grid)
    X, codebook, weights = rng.normal(size=(400, 6)), rng.normal(size=(len(adjacent), 6)), rng.random(400)
    X[:, 2:][rng.random((400, 4)) < 0.1], X[0] = np.nan, np.nan
    som = fixed(
        codebook.reshape(*grid[0], 6),
        topology="hexagonal" if grid[1] else "rectangular",
        toroidal=grid[2],
        metric=metric,
    )
    table = reference.distances(X, codebook, metric)[1:]
    best, found = np.argsort(table)[:, :2], som.best_units(X)
    np.testing.assert_array_equal(found.units, np.vstack([[-1, -1], best]))
    np.testing.assert_allclose(found.distances[1:], np.sort(table)[:, :2])
    np.testing.assert_allclose(som.outlier_score(X), [np.nan, *table.min(axis=1)])
    assert som.quantization_error(X, weights) == pytest.approx(np.average(table.min(axis=1), weights=weights[1:]))
    assert som.score(X) == pytest.approx(-table.min(axis=1).mean())
    assert som.topographic_error(X) == pytest.approx(np.mean(~adjacent[*best.T]))
    between = reference.distances(codebook, codebook, metric)
    np.testing.assert_allclose(som.umatrix().ravel(), (between * adjacent).sum(axis=1) / adjacent.sum(axis=1))


def test_an_inner_hexagon_has_six_neighbours_at_distance_one():
    som = fixed(np.arange(77).reshape(11, 7, 1), topology="hexagonal")
    positions = som.transform(np.arange(77)[:, None])
    gaps = np.sort(np.linalg.norm(positions[:, None] - positions, axis=2)).reshape(11, 7, 77)[1:-1, 1:-1]
    np.testing.assert_allclose(gaps[..., 1:7], 1)
    assert gaps[..., 7].min() > 1.7


def test_a_map_of_one_unit():
    X = np.array([[0.0], [2.0]])
    som = SOM((1, 1)).fit(X)
    assert (som.quantization_error(X), som.topographic_error(X), som.umatrix().item()) == (1, 0, 0)


def test_a_unit_of_length_zero_is_at_right_angles_to_every_row():
    som, X = fixed([[0, 0], [1, 0]], metric="cosine"), np.array([[1, 3], [-1, 1], [0, 0]])
    for rows in X, sparse.csr_array(X):
        np.testing.assert_array_equal(som.predict(rows), [1, 0, -1])
        np.testing.assert_allclose(som.outlier_score(rows), [1 - 0.1**0.5, 1, np.nan])


def test_hits_rows_planes_and_imputation():
    som = fixed([[[0, 10], [1, 11]], [[2, 12], [3, 13]]])
    X = np.array([[3, np.nan], [np.nan, np.nan], [0, 10], [np.nan, 12.9]])
    assert som.hits(X).tolist() == [[1, 0], [0, 2]]
    assert som.hits(X, [1, 1, 5, 2]).tolist() == [[5, 0], [0, 3]]
    assert [rows.tolist() for rows in som.rows_by_unit(X)] == [[2], [], [], [0, 3]]
    assert som.component_planes()[1].tolist() == [[10, 11], [12, 13]]
    assert som.impute(X).tolist() == [[3, 13], [1.5, 11.5], [0, 10], [3, 12.9]]
    assert np.isnan(X).sum() == 4
    assert np.isnan(som.transform(X)[1]).all()


@pytest.mark.parametrize("clusterer", [KMeans(3, n_init=5, random_state=0), AgglomerativeClustering(3)])
def test_clusters_of_units_give_rows_their_clusters(clusterer):
    X, y = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    X[:, 0] *= 1000
    som = SOM(scale="standard").fit(X)
    with pytest.raises(ValueError, match="cluster_units"):
        som.predict_cluster(X)
    assert som.cluster_units(clusterer, X).shape == som.grid_.shape
    assert adjusted_rand_score(y, som.predict_cluster(X)) > 0.97
    assert not hasattr(som.fit(X), "unit_clusters_")


def test_an_empty_unit_takes_the_label_of_the_nearest_labelled_one():
    start, X, y = np.array([[0.0], [1], [4], [5]]), [[0], [5], [5], [5]], ["low", "high", "high", "low"]
    assert fixed(start).label_units(X, y).tolist() == ["low", "low", "high", "high"]
    classifier = SOMClassifier(init=start, n_epochs=0).fit(X, y)
    assert classifier.predict([[1.1], [3.9]]).tolist() == ["low", "high"]
    np.testing.assert_allclose(classifier.predict_proba([[3.9], [np.nan]]), [[2 / 3, 1 / 3], [0.5, 0.5]])


def test_errors_of_many_rows_on_a_large_map_need_little_memory():
    rng = np.random.default_rng(0)
    som, X = fixed(np.indices((115, 115)).transpose(1, 2, 0) / 114), rng.random((700_000, 2), np.float32)
    som.topographic_error(X[:1000])
    tracemalloc.start()
    errors = som.quantization_error(X), som.topographic_error(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # A rows-by-units matrix would take 37 GB.
    assert errors == (pytest.approx(0.3826 / 114, rel=0.01), 0)


def test_rows_past_two_to_the_31_elements(tmp_path):

    n_rows, codebook = 2**21 + 100, np.arange(20.0)[:, None] * np.ones(1024)
    X = np.memmap(tmp_path / "mostly_holes", np.float32, "w+", shape=(n_rows, 1024))
    X[-20:] = codebook
    winners, distances = np.empty((n_rows, 1), np.intp), np.empty((n_rows, 1))
    screen = build_screen(codebook, EUCLIDEAN, X[-20:], 20, False)
    search_rows(work_queue(n_rows - 20, n_rows, 48), frozen(X), screen, winners, distances, False)
    np.testing.assert_array_equal(winners[-20:, 0], np.arange(20))


@pytest.mark.parametrize("method", ["predict", "transform", "quantization_error", "hits", "impute", "best_units"])
def test_methods_refuse_bad_rows_and_an_unfitted_map(method):
    with pytest.raises(NotFittedError):
        getattr(SOM(), method)([[1, 2]])
    for options in {}, {"metric": "cosine"}, {"metric": "manhattan"}:
        for X, message in ([[1, 2, 3]], "3 features"), ([[1, np.inf]], "infinity"), (np.empty((0, 2)), "0 sample"):
            with pytest.raises(ValueError, match=message):
                getattr(fixed(np.ones((2, 2, 2)), **options), method)(X)
