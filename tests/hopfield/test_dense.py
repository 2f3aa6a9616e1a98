import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_digits

from fastnn import DenseHopfield, MemoryWarning
from fastnn.kernels.hopfield import dense

from ..strategies import floats, rngs, sizes, threads

pytestmark = pytest.mark.filterwarnings("ignore::fastnn.MemoryWarning")


@given(rngs, sizes(400), sizes(70), sizes(110), floats, st.sampled_from([0.01, 1, 30]), threads)
def test_the_softmax_kernel(small_work_is_large, rng, n_patterns, n_columns, n_probes, dtype, beta, n_threads):
    patterns, probes = (rng.normal(size=(n, n_columns)).astype(dtype) for n in (n_patterns, n_probes))
    bias = rng.normal(size=n_patterns).astype(dtype)
    stored = dense.RealPatterns(patterns, bias, dtype)
    mixed = dense.mix(stored, probes, beta, 0, n_threads)[0]
    expected = softmax(beta * (probes.astype(float) @ patterns.T + bias), axis=1) @ patterns
    np.testing.assert_allclose(mixed, expected, atol=(1 + beta) * 300 * np.finfo(dtype).eps)
    np.testing.assert_array_equal(dense.mix(stored, probes[-1:], beta)[0], mixed[-1:])


@pytest.mark.parametrize(
    "options", [{"beta": 0.3}, {}, {"beta": 4}, {"kind": "polynomial", "degree": 2}, {"kind": "polynomial"}]
)
@given(rngs, sizes(300), st.integers(3, 40))
def test_binary_recall_descends_to_a_local_minimum(options, rng, n_patterns, n_neurons):
    patterns, probes = rng.choice([-1, 1], (n_patterns, n_neurons)), rng.choice([-1, 1], (8, n_neurons))
    memory = DenseHopfield(**options).fit(patterns)

    def depth(states):
        overlaps = (states @ patterns.T).astype(float)
        is_polynomial = memory.kind_ == "polynomial"
        return (np.maximum(overlaps, 0) ** memory.degree if is_polynomial else np.exp(memory.beta_ * overlaps)).sum(
            axis=-1
        )

    states = memory.recall(probes)
    assert (depth(states) >= depth(probes) * (1 - 1e-4)).all()
    assert (depth(states[:, None] * (1 - 2 * np.eye(n_neurons))).max(axis=1) <= depth(states) * (1 + 1e-4)).all()
    expected = -depth(states) if memory.kind_ == "polynomial" else -np.log(depth(states)) / memory.beta_
    np.testing.assert_allclose(memory.energy(states), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["auto", "polynomial", "softmax"])
def test_it_holds_many_more_patterns_than_neurons(kind):
    rng = np.random.default_rng(0)
    patterns = rng.random((3000, 10, 10)) < 0.5
    memory = pickle.loads(pickle.dumps(DenseHopfield(kind).fit(patterns)))
    recalled = memory.recall(patterns[:200] ^ (rng.random((200, 10, 10)) < 0.08))
    np.testing.assert_allclose(recalled, patterns[:200], atol=1e-5)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e6, 1), (0, 1e-20)])
def test_real_images_come_back_from_noise_and_gaps(offset, scale):
    rng, images = np.random.default_rng(0), load_digits().images * scale + offset
    memory, probes = DenseHopfield().fit(images), images[:300] + rng.normal(scale=scale, size=(300, 8, 8))
    probes[:, 0, :3] = np.nan
    np.testing.assert_allclose(memory.recall(probes), images[:300], atol=1e-4 * scale, rtol=0)
    assert (memory.energy(images[:9]) < memory.energy(images[:9] + scale)).all()


def test_dot_similarity_is_the_usual_update():
    rng = np.random.default_rng(0)
    patterns, probes = rng.normal(size=(40, 9)) + 1, rng.normal(size=(5, 9))
    memory = DenseHopfield(similarity="dot", beta=0.4, max_steps=1).fit(patterns)
    np.testing.assert_allclose(memory.recall(probes), softmax(0.4 * probes @ patterns.T, axis=1) @ patterns)
    assert (memory.energy(memory.recall(probes)) < memory.energy(probes)).all()


@pytest.mark.parametrize(
    ("options", "patterns", "message"),
    [({"kind": "polynomial"}, [[0.5, 1]], "contain 0.5"), ({}, [[np.nan, 1]], "NaN"), ({"beta": 0}, [[1, 2]], "beta")],
)
def test_bad_input_is_named(options, patterns, message):
    with pytest.raises(ValueError, match=message):
        DenseHopfield(**options).fit(patterns)


def test_unknown_values_are_no_evidence():
    images = load_digits().images
    probes = np.where(np.arange(8)[:, None] < 4, images[:200], np.nan)
    np.testing.assert_allclose(DenseHopfield().fit(images).recall(probes), images[:200], atol=1e-4)


def test_fit_says_when_patterns_do_not_hold():
    with pytest.warns(MemoryWarning, match="50 of 50 stored patterns.*Raise degree"):
        DenseHopfield("polynomial").fit(load_digits().images[:50] > 7)
