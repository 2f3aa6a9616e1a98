import os
import pickle
import threading

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

from fastnn import SOM, MLPClassifier, MLPRegressor
from fastnn.data.sources.dask import DaskSource
from fastnn.mlp.backends import dask as dask_backend

from .tables import clusters, raw_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = clusters(120_000)
TEST = clusters(20_000, seed=1)
NETWORK = {"hidden_layer_sizes": 32, "max_iter": 4, "random_state": 0}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def spread(array, n_rows=25_000):
    return da.from_array(array, (n_rows, *[4] * (array.ndim - 1)))


@pytest.mark.parametrize(
    ("options", "n_rows"),
    [({"shape": (7, 6), "scale": "robust"}, 25_000), ({"n_epochs": 2, "metric": "cosine", "init": "sample"}, 6000)],
)
def test_the_map_is_the_one_machine_map(client, options, n_rows):
    rows, weights = np.where(X > 4, np.nan, X), np.arange(len(X)) % 3
    som = SOM(**options, random_state=0).fit(spread(rows, n_rows), sample_weight=spread(weights, 7000))
    expected = SOM(**options, random_state=0).fit(rows, sample_weight=weights)
    if "n_epochs" not in options:
        np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-6)
    assert som.grid_ == expected.grid_
    assert som.quantization_error(spread(rows)) == pytest.approx(expected.quantization_error(rows), rel=0.02)
    positions = som.transform(spread(rows))
    assert isinstance(positions, da.Array)
    np.testing.assert_array_equal(positions, som.transform(rows))


def test_sorted_blocks_train_to_one_machine_accuracy(client):
    model, expected = MLPClassifier(**NETWORK).fit(spread(X), spread(Y, 50_000)), MLPClassifier(**NETWORK).fit(X, Y)
    assert model.score(*TEST) > expected.score(*TEST) - 0.01
    probabilities = model.predict_proba(spread(X))
    assert isinstance(probabilities, da.Array)
    np.testing.assert_array_equal(probabilities, model.predict_proba(X))


def test_a_raw_frame_with_an_empty_partition(client):
    table, labels = raw_table(6000)
    frame = dd.from_pandas(table.assign(label=labels, place=np.arange(6000)), npartitions=6).query("place >= 1000")
    table, labels, options = table[1000:], labels[1000:], NETWORK | {"n_networks": 2, "max_iter": 10}
    model = MLPClassifier(**options).fit(frame[list(table)], frame.label)
    expected = MLPClassifier(**options).fit(table, labels)
    np.testing.assert_allclose(model.encode(table), expected.encode(table), atol=1e-6)
    assert model.score(frame[list(table)[::-1]], frame.label) > expected.score(table, labels) - 0.02
    with pytest.raises(ValueError, match="lacks columns 'a'"):
        model.predict(frame[list(table)[1:]])


def test_lbfgs_is_exact(client):
    model, y = MLPRegressor(hidden_layer_sizes=3, solver="lbfgs", max_iter=3, random_state=0), X[:, 0] ** 2
    np.testing.assert_allclose(model.fit(spread(X), y).predict(X[::99]), model.fit(X, y).predict(X[::99]), atol=1e-6)


def test_no_rows_reach_the_client_and_workers_start_no_threads(client, monkeypatch):
    sizes, gather = [], client.gather

    def measured(futures):
        sizes.append(len(pickle.dumps(results := gather(futures))))
        return results

    monkeypatch.setattr(client, "gather", measured)
    SOM((4, 4), n_epochs=2).fit(spread(X))
    MLPClassifier(4, max_iter=2).fit(spread(X), spread(Y))
    assert max(sizes) < 10_000
    names = client.run(lambda: [thread.name for thread in threading.enumerate()])
    assert "fastnn" not in str(names)


def test_killing_a_worker_loses_nothing(client, monkeypatch):
    monkeypatch.setattr(dask_backend, "_WORK_PER_ROUND", 1e8)
    for model, method in (SOM((5, 5), n_epochs=4), "add_up"), (MLPClassifier(**NETWORK), "run"):
        client.wait_for_workers(2)
        expected, calls, original = model.fit(spread(X), spread(Y)).predict(X), [], getattr(DaskSource, method)

        def with_a_death(*arguments, calls=calls, original=original):
            calls.append(1)
            if len(calls) == 3:
                os.kill(min(client.run(os.getpid).values()), 9)
            return original(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(DaskSource, method, with_a_death)
            np.testing.assert_array_equal(model.fit(spread(X), spread(Y)).predict(X), expected)
        assert len(calls) > 3


def test_errors_name_their_cause(client):
    with pytest.raises(ValueError, match="needs algorithm='batch'"):
        SOM((2, 2), algorithm="online").fit(spread(X))
    with pytest.raises(ValueError, match=r"120000 rows, but y has shape \(5,\)"):
        MLPClassifier().fit(spread(X), Y[:5])
    with pytest.raises(ValueError, match=r"infinity.*column 0"):
        SOM().fit(spread(X) * np.array([np.inf, *[1] * 5]))


def test_without_a_cluster():
    som, expected = (SOM((4, 4), n_epochs=2).fit(rows) for rows in (spread(X), X))
    np.testing.assert_allclose(som.weights_, expected.weights_)
    np.testing.assert_array_equal(som.predict(spread(X)).compute(), expected.predict(X))
