import numpy as np
import pytest
from hypothesis import given
from numba import njit
from scipy import stats

from fastnn.kernels import random, simd
from fastnn.kernels.arrays import aligned_zeros
from fastnn.kernels.columns import column_moments, float_rows, scaled_rows
from fastnn.kernels.jit import CHECKED
from fastnn.kernels.matmul import matmul

from ..strategies import floats, rngs, sizes, threads


@njit
def apply_functions(x):
    like, out = simd.zeros(x, 1, 1), np.zeros((3, len(x)), x.dtype)
    for at in range(0, len(x), simd.width(like)):
        vector = simd.load_part(like, x, at, len(x) - at)
        simd.store_part(simd.exp(vector), out, at, len(x) - at)
        simd.store_part(simd.tanh(vector), out, len(x) + at, len(x) - at)
        simd.store_part(simd.log(simd.absolute(vector)), out, 2 * len(x) + at, len(x) - at)
    return out


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_are_good_to_a_few_units_in_the_last_place(dtype):
    reach = 79 if dtype == np.float32 else 699
    sizes = np.concatenate([np.geomspace(1e-30, reach, 5001), np.linspace(0.01, reach, 5000)])
    x = np.concatenate([sizes, -sizes, [0.5]]).astype(dtype)
    exact = x.astype(float)
    expected = [np.exp(exact), np.tanh(exact), np.log(abs(exact))]
    np.testing.assert_allclose(apply_functions(x), expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_at_the_extremes(dtype):
    exp, tanh, _ = apply_functions(np.array([-np.inf, -1e4, 0, 1e4, np.nan], dtype))
    assert exp[:3].tolist() == [0, 0, 1]
    assert 1e37 < exp[3] < np.inf
    assert tanh[:4].tolist() == [-1, -1, 0, 1]
    assert np.isnan([exp[4], tanh[4]]).all()


@pytest.mark.skipif(not CHECKED, reason="needs NUMBA_BOUNDSCHECK=1")
def test_the_checked_mode_catches_a_vector_outside_its_array():
    @njit
    def read(x, at):
        return simd.total(simd.load(simd.zeros(x, 1, 1), x, at))

    lanes = simd.VECTOR_BYTES // 8
    assert read(np.ones(20), 20 - lanes) == lanes
    for at in -1, 21 - lanes:
        with pytest.raises(IndexError):
            read(np.ones(20), at)


@given(rngs, sizes(70), sizes(600), sizes(40), floats, threads)
def test_matmul(small_work_is_large, rng, n_rows, n_columns, depth, dtype, n_threads):
    left, right = rng.normal(size=(n_rows, depth)), rng.normal(size=(depth, n_columns))
    product = matmul(left, right, n_threads, dtype)
    np.testing.assert_allclose(product, left @ right, atol=200 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(product, matmul(np.asfortranarray(left), right, 1, dtype))


@given(sizes(200), floats)
def test_buffers_start_on_a_cache_line(size, dtype):
    buffer = aligned_zeros(size, dtype)
    assert (buffer.ctypes.data % 64, buffer.shape, buffer.any()) == (0, (size,), False)


def test_random_numbers_are_uniform_and_unrelated():
    @njit
    def draw(n):
        like, out = simd.zeros(np.float32, 1, 1), np.empty((3, n), np.float32)
        for i in range(n):
            out[0, i] = random.uniform(5, i)
        for stream in (1, 2):
            for at in range(0, n, simd.width(like)):
                simd.store(random.uniform_lanes(like, random.random_bits(5, stream), at), out, stream * n + at)
        return out

    numbers = draw(2**16)
    assert all(stats.kstest(row, "uniform").pvalue > 1e-3 for row in numbers)
    related = np.corrcoef(np.vstack([numbers[:, 1:], numbers[:, :-1]])) - np.eye(6)
    assert abs(related).max() < 0.02


def test_every_order_is_equally_likely():
    orders = np.tile(np.arange(4), (6000, 1))
    for seed, order in enumerate(orders):
        random.shuffle(order, seed)
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 1e-3


@given(rngs, sizes(200), sizes(20), floats)
def test_column_moments(rng, n_rows, n_columns, dtype):
    X, weights = (rng.normal(size=(n_rows, n_columns)) + 1e6).astype(dtype), rng.integers(3, size=n_rows)
    X[1:][rng.random((n_rows - 1, n_columns)) < 0.1], weights[0] = np.nan, 1
    found, repeated = column_moments(X, weights, None), np.repeat(X, weights, axis=0).astype(float)
    np.testing.assert_allclose(found.mean[0], np.nanmean(repeated, axis=0), rtol=1e-14)
    np.testing.assert_allclose(found.squares[0] / found.weight[0], np.nanvar(repeated, axis=0), atol=1e-9)
    np.testing.assert_array_equal([found.low[0], found.high[0]], [np.nanmin(repeated, 0), np.nanmax(repeated, 0)])
    np.testing.assert_array_equal(found.has_missing[0], np.isnan(X).any(axis=0))


@given(rngs, sizes(30), sizes(40), floats)
def test_scaled_rows(rng, n_rows, n_columns, dtype):
    X, factors = rng.normal(size=(n_rows, n_columns)).astype(dtype), rng.random(n_columns)
    X[:, 1:][rng.random((n_rows, n_columns - 1)) < 0.1] = np.nan
    expected = X * factors
    np.testing.assert_allclose(scaled_rows(X, factors, False), expected)
    expected = np.column_stack([expected / np.sqrt(np.nansum(expected**2, axis=1))[:, None], np.zeros(n_rows)])
    np.testing.assert_allclose(scaled_rows(X, factors, True, n_extra=1), expected)


def test_columns_become_rows():
    X = np.random.default_rng(0).normal(size=(37, 5001)).T
    rows = float_rows(X[3:], np.float64, 2)
    assert rows.flags.c_contiguous
    np.testing.assert_array_equal(rows, X[3:])
