import tracemalloc

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from fastnn import SOM, Chunks, LPMaskClassifier, MLPClassifier, MLPRegressor
from fastnn.data import blocks, out_of_core

from .tables import clusters, raw_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, Y = clusters(40_000)
TEST = clusters(20_000, seed=1)
NETWORK = {"hidden_layer_sizes": 32, "max_iter": 4, "random_state": 0}


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setattr(out_of_core, "WINDOW_BYTES", 2**18)
    monkeypatch.setattr(out_of_core, "_MAX_WINDOW_BYTES", 2**18)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 2**18)


def put_away(kind, array, folder):
    if kind == "memmap":
        np.save(folder / "X.npy", array)
        return np.load(folder / "X.npy", mmap_mode="r")
    if kind == "hdf5":
        return h5py.File(folder / "X.h5", "w").create_dataset("X", data=array)
    if kind == "zarr":
        return zarr.create_array(folder / "X.zarr", data=array, chunks=(10_000, 6))
    return Chunks(np.array_split(array, 7))


@given(st.integers(1, 10**5), st.integers(1, 500), st.booleans())
def test_windows_hold_every_row_once(n_rows, n_columns, shuffles):
    sets = list(out_of_core.windows(np.broadcast_to(np.float32(0), (n_rows, n_columns)), 0, shuffles))
    rows = np.concatenate(sets)
    np.testing.assert_array_equal(np.sort(rows) if shuffles else rows, np.arange(n_rows))
    assert max(map(len, sets)) * 4 * n_columns <= 2**18


@pytest.mark.parametrize(
    ("kind", "dtype"), [("memmap", "f4"), ("memmap", "i1"), ("hdf5", ">f8"), ("zarr", "f2"), ("chunks", "f4")]
)
def test_a_map_is_the_one_from_memory(kind, dtype, tmp_path):
    rows, weights = (10 * X).astype(dtype), np.arange(len(X)) % 3
    source = put_away(kind, rows, tmp_path)
    options = {"shape": (6, 5), "scale": "robust"} | ({"n_epochs": 3} if kind == "zarr" else {})
    som, expected = (SOM(**options).fit(data, sample_weight=weights) for data in (source, rows))
    np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-6)
    np.testing.assert_array_equal(som.predict(source), expected.predict(rows))
    assert som.topographic_error(source) == pytest.approx(expected.topographic_error(rows))


def test_an_online_map_is_not_misled_by_sorted_rows(tmp_path):
    errors = [
        SOM((8, 8), algorithm="online", n_epochs=1, random_state=0).fit(data).quantization_error(X)
        for data in (put_away("memmap", X, tmp_path), X)
    ]
    assert errors[0] < 1.02 * errors[1]


@pytest.mark.parametrize(("kind", "dtype"), [("memmap", "f4"), ("hdf5", "f2"), ("chunks", "f8")])
def test_a_file_sorted_by_class_trains_as_well_as_memory(kind, dtype, tmp_path):
    source = put_away(kind, X.astype(dtype), tmp_path)
    model, expected = (MLPClassifier(**NETWORK).fit(data, Y) for data in (source, X))
    assert model.score(*TEST) > expected.score(*TEST) - 0.005
    assert model.loss_ == pytest.approx(expected.loss_, rel=0.05)
    np.testing.assert_array_equal(model.predict(source), model.predict(X.astype(dtype)))


@pytest.mark.parametrize("options", [{"solver": "lbfgs", "loss": "huber"}, {"shuffle": False, "batch_size": 1}])
def test_exact_training_is_the_same(options, tmp_path):
    settings = NETWORK | {"hidden_layer_sizes": 4, "max_iter": 2, "dtype": "float64", "learning_rate_init": 1e-4}
    y, weights = X[:, :2] ** 2, np.arange(len(X)) % 3
    model, expected = (
        MLPRegressor(**settings | options).fit(data, y, weights) for data in (put_away("memmap", X, tmp_path), X)
    )
    np.testing.assert_allclose(model.predict(X[::99]), expected.predict(X[::99]), atol=1e-6)


def test_no_whole_copy_is_made(tmp_path):
    rows = np.tile((10 * X).astype(np.int8), (8, 8))
    source, y = put_away("memmap", rows, tmp_path), np.tile(Y, 8).astype(np.int8)
    for model in SOM((4, 4), n_epochs=1), MLPClassifier(4, max_iter=1, early_stopping=False):
        model.fit(source, y)
        tracemalloc.start()
        model.fit(source, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < rows.nbytes


def test_the_batches_of_a_parquet_file(tmp_path):
    table, labels = raw_table(20_000)
    table.assign(label=labels, weight=2.0).to_parquet(file := tmp_path / "table.parquet")
    chunks = Chunks(lambda: parquet.ParquetFile(file).iter_batches(3000), "label", "weight", tmp_path)
    model, expected = MLPClassifier(**NETWORK, class_weight="balanced"), MLPClassifier(**NETWORK).fit(table, labels)
    np.testing.assert_allclose(model.fit(chunks).encode(table), expected.encode(table), atol=1e-6)
    assert model.input_names_ == expected.input_names_
    assert np.mean(model.predict(chunks) == labels) > expected.score(table, labels) - 0.01
    assert list(tmp_path.iterdir()) == [file]


def test_chunks_as_people_have_them():
    table, labels = raw_table(300)
    parts = [table[:100], table[:0], pl.from_pandas(table[100:200]), table.iloc[200:, ::-1]]
    chunks = Chunks(list(zip(parts, np.split(labels, [100, 100, 200]), strict=True)))
    model, expected = MLPClassifier(**NETWORK).fit(chunks), MLPClassifier(**NETWORK).fit(table, labels)
    np.testing.assert_allclose(model.predict_proba(chunks), expected.predict_proba(table), atol=1e-5)


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ([], "no rows"),
        ([X, X[:, :2]], "has 2 columns, but the first had 6"),
        ([X, X.astype(float) / 3], "one dtype"),
        ([pd.DataFrame({"a": [1.0]}), pd.DataFrame({"a": ["word"]})], "'a' holds numbers in some parts"),
        ([pd.DataFrame({"a": [1.0]}), pd.DataFrame({"b": [1.0]})], "lacks columns 'a'"),
        ([raw_table(20_000)[0]], "'kind' must hold numbers"),
        ([X, X * np.inf], "infinity"),
    ],
)
def test_bad_chunks_are_named(chunks, message):
    with pytest.raises(ValueError, match=message):
        SOM().fit(Chunks(chunks))


def test_what_cannot_take_chunks_says_so():
    with pytest.raises(ValueError, match="only once"):
        Chunks(iter([X]))
    with pytest.raises(ValueError, match=r"lacks the columns \['wt'\]"):
        SOM().fit(Chunks([pd.DataFrame({"a": [1.0], "w": [1.0]})], weight="wt"))
    with pytest.raises(ValueError, match="take Chunks"):
        LPMaskClassifier().fit(Chunks([X]), Y)
