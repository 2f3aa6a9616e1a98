import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.kernels import hopfield
from fastnn.kernels.hopfield import PatternBits, bits, dense, networks, pack, signs

from ..reference import hopfield as reference
from ..strategies import rngs, sizes, threads

RULES = ["hebb", "counted", "hebb in floats", "projection", "storkey"]


def stored(rule, patterns, rng, monkeypatch):
    """A network, and the weights that it should have."""
    bits = PatternBits(pack(patterns > 0), patterns.shape[1])
    if rule in ("projection", "storkey"):
        return getattr(hopfield, rule)(bits, 2), getattr(reference, rule)(patterns)
    if rule == "hebb in floats":
        monkeypatch.setattr(networks, "LARGEST_INTEGER_FIELD", 0)
    counts = rng.integers(300, size=len(bits)) if rule == "counted" else np.ones(len(bits), int)
    return hopfield.hebb(bits, counts, 0.25, 2), reference.hebb(patterns, counts) / 4


@given(rngs, sizes(200), sizes(70), sizes(40), threads)
def test_overlaps(small_work_is_large, rng, n_neurons, n_patterns, n_states, n_threads):
    patterns, states = rng.choice([-1, 1], (n_patterns, n_neurons)), rng.choice([-1, 1], (n_states, n_neurons))
    overlaps = PatternBits(pack(patterns > 0), n_neurons).overlaps(pack(states > 0), n_threads)
    np.testing.assert_array_equal(overlaps, states @ patterns.T)


@pytest.mark.parametrize("rule", RULES)
@given(rngs, sizes(140), sizes(40))
def test_weights_and_energies(monkeypatch, rule, rng, n_neurons, n_patterns):
    patterns, states = rng.choice([-1, 1], (n_patterns, n_neurons)), rng.choice([-1, 1], (5, n_neurons))
    network, weights = stored(rule, patterns, rng, monkeypatch)
    np.testing.assert_allclose(network.matrix(), weights, atol=1e-9)
    np.testing.assert_array_equal(network.matrix(), network.matrix().T)
    np.testing.assert_allclose(
        network.quadratic_form(pack(states > 0), 1), -2 * reference.energy(weights, states), atol=1e-7
    )


@pytest.mark.parametrize("synchronous", [False, True])
@pytest.mark.parametrize("rule", RULES)
@given(rngs, sizes(140), sizes(35), sizes(15), st.booleans(), st.integers(1, 12), threads)
def test_recall(
    small_work_is_large,
    monkeypatch,
    rule,
    synchronous,
    rng,
    n_neurons,
    n_patterns,
    n_probes,
    has_extras,
    n_sweeps,
    n_threads,
):
    patterns, probes = rng.choice([-1, 1], (n_patterns, n_neurons)), rng.choice([-1, 1], (n_probes, n_neurons))
    network, weights = stored(rule, patterns, rng, monkeypatch)
    roles = rng.choice(4, probes.shape) * has_extras
    unknown, clamped, thresholds = roles == 1, roles == 2, rng.integers(-2, 3, n_neurons) / 4 * has_extras
    options = {"thresholds": thresholds, "synchronous": synchronous}
    found = hopfield.recall(
        network,
        pack(probes > 0),
        unknown=pack(unknown),
        clamped=pack(clamped),
        sweeps=range(n_sweeps),
        n_threads=n_threads,
        **options,
    )
    for i, (state, n_made, outcome) in enumerate(zip(signs(found.states, n_neurons), *found[1:], strict=True)):
        path = reference.trajectory(weights, probes[i] * ~unknown[i], n_sweeps, clamped=clamped[i], **options)
        np.testing.assert_array_equal(state, path[n_made])
        if outcome == hopfield.CYCLE:
            assert synchronous
            np.testing.assert_array_equal(path[n_made], path[n_made - 2])
        else:
            assert n_made == len(path) - 1
            assert (outcome == hopfield.FIXED_POINT) == (n_made < n_sweeps)


@pytest.mark.parametrize("rule", ["hebb", "projection", "storkey"])
def test_thermal_updates_sample_the_boltzmann_distribution(monkeypatch, rule):
    rng = np.random.default_rng(0)
    network, weights = stored(rule, np.array([[1, 1, -1, 1], [1, -1, -1, 1]]), rng, monkeypatch)
    thresholds, every = np.array([0.1, 0, -0.2, 0.05]), signs(np.arange(16, dtype=np.uint64)[:, None], 4)
    odds = np.exp(-reference.energy(weights, every, thresholds) / 1.3)
    starts, keys = np.zeros((40_000, 1), np.uint64), np.arange(40_000, dtype=np.uint64)
    ends = hopfield.recall(network, starts, thresholds=thresholds, temperature=1.3, sweeps=range(20), keys=keys).states
    np.testing.assert_allclose(
        np.bincount(ends[:, 0].astype(int), minlength=16) / len(ends), odds / odds.sum(), atol=0.008
    )


@given(st.integers(1, 200), st.sampled_from([np.float32, np.float64]), st.sampled_from([0, -1, np.nan, 0.5, np.inf]))
def test_packing_floats(n_neurons, dtype, odd):
    X = np.ones((3, n_neurons), dtype)
    X[np.random.default_rng(n_neurons).random(X.shape) < 0.3] = X[-1, -1] = odd
    up, unknown = np.empty((2, 3, -(-n_neurons // 64)), np.uint64)
    flag = bits.HAS_NAN if odd != odd else {0: bits.HAS_ZERO, -1: bits.HAS_NEGATIVE}.get(odd, bits.HAS_OTHER)
    assert bits.pack_floats(X, up, unknown) == flag
    np.testing.assert_array_equal([bits.unpack(up, n_neurons), bits.unpack(unknown, n_neurons)], [X == 1, np.isnan(X)])


@given(st.integers(1, 70), st.sampled_from([np.float32, np.float64]))
def test_moving_rows(n_columns, dtype):
    X, centre = np.random.default_rng(n_columns).normal(size=(2, 4, n_columns)).astype(dtype)
    X[1, -1], X[2, 0], out = np.nan, -1e30, np.empty(X.shape)
    np.testing.assert_array_equal(dense.move_rows(X, centre[0], 0.25, out), [False, True, False, False])
    np.testing.assert_array_equal(out, np.clip((X - centre[0].astype(float)) / 4, -1e15, 1e15))
