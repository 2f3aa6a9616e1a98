"""These run on a GPU, and `test_without_gpu.py` runs them on Numba's simulator."""

import os
import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastnn import SOM, Checkpoint, SOMClassifier
from fastnn.data.checkpoints import CheckpointFile

from ..reference import som as reference

pytestmark = pytest.mark.cuda
IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
N_ROWS = 50 if IS_SIMULATED else 5000
X = np.random.default_rng(0).normal(size=(N_ROWS, 3))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    from fastnn.kernels.cuda import rows, search, sums

    monkeypatch.setattr(rows, "BLOCK_BYTES", 35 * N_ROWS)
    monkeypatch.setattr(rows, "PIECE_BYTES", 4 * N_ROWS)
    monkeypatch.setattr(search, "SCRATCH_BYTES", 60 * N_ROWS)
    monkeypatch.setattr(sums, "MIN_SLAB_ROWS", N_ROWS // 5)


def awkward_rows(rng, n_rows, n_columns, dtype, offset, has_missing):
    rank = rng.choice([2, n_columns])
    rows = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns)) + 0.01 * rng.normal(
        size=(n_rows, n_columns)
    )
    rows = (rows + offset).astype(dtype)
    rows[(rng.random(rows.shape) < 0.15) & has_missing] = np.nan
    return rows


@settings(max_examples=15 if IS_SIMULATED else 150)
@given(
    st.sampled_from([1, 2, 15, 16, 17, 40]),
    st.sampled_from([1, 2, 5, 23] if IS_SIMULATED else [1, 2, 5, 23, 64, 65, 200]),
    st.sampled_from(["euclidean", "cosine"]),
    st.sampled_from([(np.float32, 0), (np.float32, 1e4), (np.float64, 0), (np.float64, 1e4)]),
    st.booleans(),
    st.integers(0, 99),
)
def test_the_search_finds_the_true_nearest_units(n_columns, n_units, metric, kind, has_missing, seed):
    rng, n_rows = np.random.default_rng(seed), 21 if IS_SIMULATED else 300
    both = awkward_rows(rng, n_rows + n_units, n_columns, *kind, has_missing)
    rows, codebook = both[:n_rows], np.nan_to_num(both[n_rows:], nan=kind[1]).astype(float)
    codebook[-1], rows[0], rows[1], rows[2], rows[3] = codebook[0], np.nan, 0, codebook[0], 1e30
    som = on_gpu(codebook, metric=metric)
    (units, distances), expected = som.best_units(rows), reference.distances(rows, codebook, metric)
    has_unit = ~np.isnan(expected[:, 0])
    np.testing.assert_array_equal(units[:, 0] >= 0, has_unit)
    nearest, tolerance = np.sort(expected[has_unit], axis=1)[:, :2], {"rtol": 1e-9, "atol": 1e-13}
    np.testing.assert_allclose(distances[has_unit, :n_units], nearest, **tolerance)
    np.testing.assert_allclose(np.take_along_axis(expected, units[:, :n_units], 1)[has_unit], nearest, **tolerance)
    np.testing.assert_array_equal(som.predict(rows), units[:, 0])
    assert n_units == 1 or (units[:, 0] < n_units - 1).all()  # A tie goes to the lowest unit.


def on_gpu(codebook, **options):
    som = SOM(len(codebook), init=codebook, n_epochs=0, **options).fit(codebook + 1)
    return som.set_params(device="cuda")


@pytest.mark.parametrize("n_columns", [20] if IS_SIMULATED else [2, 16, 64, 100, 784, 3000])
@pytest.mark.parametrize("has_missing", [False, True])
def test_near_ties_go_to_the_nearer_unit(n_columns, has_missing):
    rng = np.random.default_rng(n_columns)
    n_units, n_rows = (70, 20) if IS_SIMULATED else (300, 2000)
    # Long, parallel directions whose products all have one sign lose the most to the tensor cores' truncation.
    codebook = rng.choice([-30, 0, 30], (n_units, 1)) + rng.normal(size=(n_units, n_columns))
    codebook[n_units // 2 :] = codebook[: n_units // 2] + 0.01 * rng.normal(size=(n_units // 2, n_columns))
    pairs = rng.integers(n_units // 2, size=n_rows)
    leads = rng.choice([-1, 1], (n_rows, 1)) * 10 ** rng.uniform(-6, 2, (n_rows, 1))
    rows = codebook[pairs] + (0.5 + leads) * (codebook[pairs + n_units // 2] - codebook[pairs])
    rows[:, 2:][(rng.random((n_rows, n_columns - 2)) < 0.1) & has_missing] = np.nan
    np.testing.assert_array_equal(on_gpu(codebook).predict(rows), reference.winners(rows, codebook))


@pytest.mark.parametrize(("size", "far_unit"), [(1, 1e9), (1e-100, 1), (1e100, 1e140)])
def test_the_search_at_extreme_scales(size, far_unit):
    rows = X[:30] * size
    codebook = np.vstack([X[-9:] * size, np.full(3, far_unit)])
    rows[0] = 0.9 * far_unit
    np.testing.assert_array_equal(on_gpu(codebook).predict(rows), reference.winners(rows, codebook))


@pytest.mark.parametrize(("metric", "has_missing"), [("euclidean", False), ("euclidean", True), ("cosine", False)])
def test_the_screen_settles_most_rows_despite_an_offset_and_a_far_unit(metric, has_missing):
    from numba import cuda

    from fastnn.kernels.cuda.search import CardSearch, empty_matches

    both = awkward_rows(np.random.default_rng(3), 80, 8, np.float64, 1e4, has_missing)
    rows, codebook = both[:40], np.nan_to_num(both[40:], nan=1e4)
    codebook[0] = 0 if metric == "cosine" else 1e9
    stream = cuda.stream()
    search = CardSearch(40, 40, np.ones(8), metric == "cosine", has_missing, stream)
    search.set_codebook(cuda.to_device(codebook))
    winners = search(cuda.to_device(rows), empty_matches(40, 1), needs_distances=False).winners
    stream.synchronize()
    np.testing.assert_array_equal(winners.copy_to_host()[:, 0], reference.winners(rows, codebook, metric))
    assert search._open_rows.count.copy_to_host()[0] <= 2


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (4, 3)},
        {"shape": (4, 3), "topology": "hexagonal", "toroidal": True, "metric": "cosine"},
        {"shape": (2, 3, 2), "neighborhood": "bubble", "scale": "standard"},
        {"shape": (3, 4), "topology": "hexagonal", "neighborhood": "cut_gaussian"},
        {"shape": 7, "toroidal": True},
    ],
)
@pytest.mark.parametrize(("n_columns", "has_missing"), [(3, True), (18, False)])
def test_training_gives_the_processors_map(options, n_columns, has_missing):
    rows = awkward_rows(np.random.default_rng(1), N_ROWS, n_columns, np.float32, 3, has_missing)
    rows[:, 0] += np.linspace(0, 1, N_ROWS)
    # Under the cosine metric, a row of one cell is as near to many units, and rounding picks among them.
    rows[(~np.isnan(rows)).sum(axis=1) == 1] = np.nan
    weights, options = np.arange(N_ROWS) % 3 if has_missing else None, options | {"n_epochs": 2, "sigma": (2, 1)}
    som, expected = (SOM(**options, device=device).fit(rows, sample_weight=weights) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-9)
    np.testing.assert_allclose(som.training_curve_, expected.training_curve_, atol=1e-9)


def test_the_default_schedule_and_the_classifier():
    model, expected = (SOMClassifier((2, 2), device=device).fit(X[:20], X[:20, 0] > 0) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(model.som_.weights_, expected.som_.weights_, atol=1e-9)
    assert model.som_.topographic_error(X) == expected.som_.topographic_error(X)
    np.testing.assert_array_equal(model.predict(X), expected.predict(X))
    assert b"numba" not in pickle.dumps(model)


def test_streaming_and_repeating_give_the_same_bits(monkeypatch):
    def weights():
        return SOM((3, 3), n_epochs=3, device="cuda").fit(X).weights_.tobytes()

    results = {weights(), weights()}
    monkeypatch.setattr("fastnn.kernels.cuda.rows.RESIDENT_SHARE", 0)
    assert results == {weights()}


@pytest.mark.skipif(IS_SIMULATED, reason="too large to simulate")
@pytest.mark.parametrize(("n_rows", "n_columns", "shape"), [(200_003, 13, (21, 17)), (20_001, 300, (9, 8, 3))])
def test_a_large_table_gives_the_processors_map(monkeypatch, n_rows, n_columns, shape):
    monkeypatch.undo()
    rows = awkward_rows(np.random.default_rng(2), n_rows, n_columns, np.float32, 3, False)
    som, expected = (SOM(shape, n_epochs=4, device=device).fit(rows) for device in ("cuda", "cpu"))
    np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-9)
    np.testing.assert_array_equal(som.predict(rows), expected.predict(rows))
    np.testing.assert_array_equal(som.best_units(rows).units, expected.best_units(rows).units)


def test_a_frame_and_a_file_give_the_arrays_map(monkeypatch, tmp_path):
    monkeypatch.setattr("fastnn.data.out_of_core.WINDOW_BYTES", 100)
    np.save(tmp_path / "rows.npy", X)
    tables = X, pd.DataFrame(X, columns=list("abc")), np.load(tmp_path / "rows.npy", mmap_mode="r")
    maps = [SOM((2, 2), n_epochs=1, device="cuda").fit(table) for table in tables]
    assert len({som.weights_.tobytes() for som in maps}) == 1


def test_an_interrupted_fit_resumes(monkeypatch, tmp_path):
    som, checkpoint = SOM((2, 2), n_epochs=2, device="cuda"), Checkpoint(tmp_path / "fit", interval=0)
    expected = som.fit(X).weights_
    write = CheckpointFile.write

    def write_and_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(CheckpointFile, "write", write_and_stop), pytest.raises(KeyboardInterrupt):
        som.fit(X, checkpoint=checkpoint)
    assert checkpoint.path.exists()
    np.testing.assert_array_equal(som.fit(X, checkpoint=checkpoint).weights_, expected)


@pytest.fixture(params=["simulated"] if IS_SIMULATED else ["cupy", "torch"])
def to_gpu(request, monkeypatch):
    if not IS_SIMULATED:
        library = pytest.importorskip(request.param)
        return library.asarray if request.param == "cupy" else lambda array: library.asarray(array, device="cuda")
    from numba import cuda

    class Foreign:
        def __init__(self, array):
            self.__cuda_array_interface__ = cuda.to_device(array)

    monkeypatch.setattr(cuda, "as_cuda_array", lambda foreign: foreign.__cuda_array_interface__, raising=False)
    return Foreign


@pytest.mark.parametrize("rows", [np.where(X > 1.5, np.nan, X), np.asfortranarray((1000 * X).astype(np.int32))])
def test_arrays_that_lie_on_the_gpu(to_gpu, rows):
    weights, options = np.arange(N_ROWS) % 3, {"shape": (3, 3), "n_epochs": 2, "scale": "standard"}
    som = SOM(**options, device="cuda").fit(to_gpu(rows), sample_weight=to_gpu(weights))
    expected = SOM(**options).fit(rows, sample_weight=weights)
    np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-8)
    np.testing.assert_array_equal(som.predict(to_gpu(rows)), expected.predict(rows))
    with pytest.raises(ValueError, match="needs device='cuda'"):
        expected.predict(to_gpu(rows))


def test_an_array_on_another_gpu_is_refused(to_gpu, monkeypatch):
    monkeypatch.setattr("fastnn.som.devices.cuda.gpu_of", lambda array: 3)
    with pytest.raises(ValueError, match="lies on GPU 3, but the current one is GPU 0"):
        SOM(device="cuda").fit(to_gpu(X))


def test_an_old_gpu_is_refused(monkeypatch):
    monkeypatch.setattr("fastnn.kernels.cuda.driver.MIN_COMPUTE_CAPABILITY", (99, 0))
    with pytest.raises(RuntimeError, match="compute capability"):
        SOM(device="cuda").fit(X)


def test_what_the_gpu_lacks_is_an_error():
    som = SOM((2, 2), n_epochs=1, device="cuda").fit(X)
    calls = {
        "online rule": lambda: SOM(algorithm="online", device="cuda").fit(X),
        "Manhattan": lambda: SOM(metric="manhattan", device="cuda").fit(X),
        "partial_fit": lambda: som.partial_fit(X),
        "sparse": lambda: som.fit(sparse.csr_array(X)),
        "infinity": lambda: som.predict(X * np.inf),
        "larger than 1e.150 in column 1": lambda: som.fit(X * [1, 1e200, 1]),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
