import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastnn import minimize_energy
from fastnn.hopfield import minimize
from fastnn.kernels.arrays import kernel_rows
from fastnn.kernels.hopfield import Annealer
from fastnn.kernels.hopfield import annealer as annealer_module

from ..reference import hopfield as reference
from ..strategies import rngs, sizes


def problem(rng, n, density=1.0, is_whole=False):
    weights = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < density), 1)
    weights, thresholds = weights + weights.T, rng.normal(size=n) * rng.integers(2)
    return (np.round(2 * weights), np.round(thresholds)) if is_whole else (weights, thresholds)


def all_states(n, values=(-1, 1)):
    return np.array(list(itertools.product(values, repeat=n)))


@given(rngs, st.integers(1, 12), st.sampled_from([0.2, 1]), st.booleans(), st.sampled_from([1e-6, 1, 1e6]), sizes(70))
def test_small_problems_are_solved_exactly(rng, n, density, is_whole, scale, n_runs):
    weights, thresholds = (scale * part for part in problem(rng, n, density, is_whole))
    found = minimize_energy(
        sparse.coo_array(weights) if density < 1 else weights, thresholds, n_runs + 10, 200, random_state=0
    )
    np.testing.assert_allclose(found.energies, reference.energy(weights, found.states, thresholds), atol=1e-12 * scale)
    assert found.best_energy == pytest.approx(
        reference.energy(weights, all_states(n), thresholds).min(), abs=1e-9 * scale
    )


@given(rngs, st.integers(1, 10))
def test_qubo(rng, n):
    Q, c, every = rng.normal(size=(n, n)), rng.normal(size=n), all_states(n, (0, 1))
    costs, found = (
        ((every @ Q) * every).sum(axis=1) + every @ c,
        minimize_energy(Q, c, qubo=True, n_sweeps=200, random_state=0),
    )
    np.testing.assert_array_equal(found.best_state, every[costs.argmin()])
    assert found.best_energy == pytest.approx(costs.min())


@given(rngs, sizes(70), st.sampled_from([0.1, 1]), st.booleans(), sizes(40))
def test_the_descent_is_the_hopfield_update(rng, n, density, is_whole, n_runs):
    (weights, thresholds), starts = problem(rng, n, density, is_whole), rng.choice([-1, 1], (n_runs, n))
    found = minimize_energy(weights, thresholds, n_runs, 0, starts=starts)
    np.testing.assert_array_equal(
        found.states, [reference.trajectory(weights, s, 999, thresholds=thresholds)[-1] for s in starts]
    )


@pytest.mark.parametrize(
    ("n_isolated", "coldest"), [(0, 3), (5, 3), (9, 3), (0, 1e-9)], ids=["dense", "two blocks", "int16", "float32"]
)
def test_sweeps_sample_the_boltzmann_distribution(monkeypatch, n_isolated, coldest):
    monkeypatch.setattr(annealer_module, "_DENSE_SHARE", 0.1)
    rng = np.random.default_rng(3)
    (weights, _), thresholds = problem(rng, 4), np.array([1.0, 0, -1, 2])
    padded = kernel_rows(sparse.csr_array(np.pad(weights, (n_isolated, 0))))
    annealer = Annealer(padded, np.pad(thresholds, (n_isolated, 0)), rng.integers(2, size=(32_000, 4 + n_isolated)), 0)
    annealer.prepare(coldest)
    annealer.sweep(np.full(60, 3.0))
    odds = np.exp(-reference.energy(weights, all_states(4), thresholds) / 3)
    shares = np.bincount((annealer.states()[:, -4:] > 0) @ [8, 4, 2, 1], minlength=16) / 32_000
    np.testing.assert_allclose(shares, odds / odds.sum(), atol=0.01)


@pytest.mark.parametrize("is_whole", [False, True])
def test_minima_are_equally_good_at_any_scale_and_with_isolated_nodes(is_whole):
    weights = problem(np.random.default_rng(0), 300, 0.05, is_whole)[0]
    padded = sparse.block_diag([weights, np.zeros((900, 900))])
    means = [
        minimize_energy(w * scale, n_sweeps=300, random_state=0).energies.mean() / scale
        for w, scale in [(weights, 1), (weights, 1e-6), (weights, 1e6), (padded, 1)]
    ]
    assert means == pytest.approx([means[0]] * 4, rel=0.01)
    assert means[0] < 1.08 * minimize_energy(weights, n_sweeps=0, random_state=0).energies.mean()


def test_runs_differ_and_a_seed_repeats_them_on_any_threads(small_work_is_large):
    weights = problem(np.random.default_rng(0), 600, 0.03)[0]
    first, second = (
        minimize_energy(weights, None, 70, 30, starts=np.ones(600), random_state=1, n_threads=n) for n in (1, 3)
    )
    np.testing.assert_array_equal(first.states, second.states)
    assert len(np.unique(first.states, axis=0)) == 70


def test_a_time_limit_speeds_up_the_cooling(monkeypatch):
    temperatures, sweep = [], Annealer.sweep
    monkeypatch.setattr(Annealer, "sweep", lambda self, some: (temperatures.extend(some), sweep(self, some)))
    monkeypatch.setattr(minimize, "perf_counter", lambda: len(temperatures) / 100)  # Each sweep takes 10 ms.
    minimize_energy([[0, 1], [1, 0]], n_sweeps=10**9, temperature=(8, 1), time_limit=5)
    assert 490 <= len(temperatures) <= 500
    assert (temperatures[0], temperatures[-1]) == pytest.approx((8, 1), rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"weights": [[0, 1], [3, 0]]}, r"symmetric, but \[0, 1\] is 1"),
        ({"weights": sparse.csr_array([[0, 1], [0, 0]])}, "symmetric"),
        ({"weights": np.ones((2, 3))}, "square"),
        ({"weights": [[0, np.nan], [np.nan, 0]]}, "NaN"),
        ({"thresholds": [1, 2, 3]}, "thresholds"),
        ({"starts": [1, 10]}, "contain 10"),
        ({"starts": [[1, -1]] * 3}, "one for each run"),
        ({"n_runs": 0}, "n_runs"),
        ({"n_runs": 2**33}, "limit"),
        ({"temperature": (1, 0)}, "temperature"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        minimize_energy(**{"weights": [[0, 1], [1, 0]]} | arguments)
