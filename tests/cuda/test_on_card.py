"""These run on a card, and `test_without_card.py` runs them on Numba's simulator."""

import os
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from fastnn import SOM, SOMClassifier

from ..reference import som as reference

pytestmark = pytest.mark.cuda
IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
N_ROWS = 50 if IS_SIMULATED else 5000
X = np.random.default_rng(0).normal(size=(N_ROWS, 3))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    from fastnn.kernels.cuda import batch, launch, rows

    monkeypatch.setattr(rows, "BLOCK_BYTES", 45 * N_ROWS)
    monkeypatch.setattr(batch, "_ROWS_PER_SLAB", 5)
    if IS_SIMULATED:  # Each is a Python thread there.
        monkeypatch.setattr(launch, "THREADS", 2)
        monkeypatch.setattr(launch, "MAX_BLOCKS", 2)


def awkward_rows(rng, n_rows, n_columns, dtype, offset, has_missing_cells):
    rank = rng.choice([2, n_columns])
    rows = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns)) + 0.01 * rng.normal(
        size=(n_rows, n_columns)
    )
    rows = (rows + offset).astype(dtype)
    rows[(rng.random(rows.shape) < 0.15) & has_missing_cells] = np.nan
    return rows


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 15, 16, 17, 40]),
    st.sampled_from([1, 2, 5, 23]),
    st.sampled_from(["euclidean", "cosine"]),
    st.sampled_from([(np.float32, 0), (np.float32, 1e4), (np.float64, 0), (np.float64, 1e4)]),
    st.booleans(),
    st.integers(0, 99),
)
def test_the_search_finds_the_true_nearest_units(n_columns, n_units, metric, kind, has_missing_cells, seed):
    rng, n_rows = np.random.default_rng(seed), 21 if IS_SIMULATED else 300
    both = awkward_rows(rng, n_rows + n_units, n_columns, *kind, has_missing_cells)
    rows, codebook = both[:n_rows], np.nan_to_num(both[n_rows:], nan=kind[1]).astype(float)
    codebook[-1], rows[0], rows[1], rows[2], rows[3] = codebook[0], np.nan, 0, codebook[0], 1e30
    som = SOM(n_units, init=codebook, n_epochs=0, metric=metric).fit(codebook + 1).set_params(device="cuda")
    (units, distances), expected = som.best_units(rows), reference.distances(rows, codebook, metric)
    has_unit = ~np.isnan(expected[:, 0])
    np.testing.assert_array_equal(units[:, 0] >= 0, has_unit)
    nearest, tolerance = np.sort(expected[has_unit], axis=1)[:, :2], {"rtol": 1e-9, "atol": 1e-13}
    np.testing.assert_allclose(distances[has_unit, :n_units], nearest, **tolerance)
    np.testing.assert_allclose(np.take_along_axis(expected, units[:, :n_units], 1)[has_unit], nearest, **tolerance)
    np.testing.assert_array_equal(som.predict(rows), units[:, 0])
    assert n_units == 1 or (units[:, 0] < n_units - 1).all()  # A tie goes to the lowest unit.


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (4, 3)},
        {"shape": (4, 3), "topology": "hexagonal", "toroidal": True, "metric": "cosine"},
        {"shape": (2, 3, 2), "neighborhood": "bubble", "scale": "standard"},
        {"shape": (3, 4), "topology": "hexagonal", "neighborhood": "cut_gaussian"},
    ],
)
@pytest.mark.parametrize(("n_columns", "has_missing_cells"), [(3, True), (18, False)])
def test_training_gives_the_processors_map(options, n_columns, has_missing_cells):
    rows = awkward_rows(np.random.default_rng(1), N_ROWS, n_columns, np.float32, 3, has_missing_cells)
    rows[:, 0] += np.linspace(0, 1, N_ROWS)
    # Under the cosine metric, a row of one cell is as near to many units, and rounding picks among them.
    rows[(~np.isnan(rows)).sum(axis=1) == 1] = np.nan
    weights, options = np.arange(N_ROWS) % 3 if has_missing_cells else None, options | {"n_epochs": 2, "sigma": (2, 1)}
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


@pytest.fixture(params=["simulated"] if IS_SIMULATED else ["cupy", "torch"])
def to_card(request, monkeypatch):
    if not IS_SIMULATED:
        library = pytest.importorskip(request.param)
        return library.asarray if request.param == "cupy" else lambda array: library.asarray(array, device="cuda")
    from numba import cuda

    class Foreign:
        def __init__(self, array):
            self.__cuda_array_interface__ = cuda.to_device(array)

    monkeypatch.setattr(cuda, "as_cuda_array", lambda foreign: foreign.__cuda_array_interface__, raising=False)
    monkeypatch.setattr(cuda, "get_current_device", lambda: SimpleNamespace(id=0))
    monkeypatch.setattr("fastnn.som.devices.cuda.gpu_of", lambda array: 0)
    return Foreign


def test_an_array_on_another_gpu_is_refused_by_name(to_card, monkeypatch):
    monkeypatch.setattr("fastnn.som.devices.cuda.gpu_of", lambda array: 3)
    with pytest.raises(ValueError, match="lies on GPU 3, but the current one is GPU 0"):
        SOM((2, 2), device="cuda").fit(to_card(X))


@pytest.mark.parametrize("rows", [np.where(X > 1.5, np.nan, X), np.asfortranarray((1000 * X).astype(np.int32))])
def test_arrays_that_lie_on_the_card(to_card, rows):
    weights, options = np.arange(N_ROWS) % 3, {"shape": (3, 3), "n_epochs": 2, "scale": "standard"}
    som = SOM(**options, device="cuda").fit(to_card(rows), sample_weight=to_card(weights))
    expected = SOM(**options).fit(rows, sample_weight=weights)
    np.testing.assert_allclose(som.weights_, expected.weights_, atol=1e-8)
    np.testing.assert_array_equal(som.predict(to_card(rows)), expected.predict(rows))
    with pytest.raises(ValueError, match="needs device='cuda'"):
        expected.predict(to_card(rows))


def test_what_the_card_lacks_is_an_error():
    som = SOM((2, 2), n_epochs=1, device="cuda").fit(X)
    calls = {
        "online rule": lambda: SOM(algorithm="online", device="cuda").fit(X),
        "Manhattan": lambda: SOM(metric="manhattan", device="cuda").fit(X),
        "partial_fit": lambda: som.partial_fit(X),
        "sparse": lambda: som.fit(sparse.csr_array(X)),
        "infinity": lambda: som.predict(X * np.inf),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()
