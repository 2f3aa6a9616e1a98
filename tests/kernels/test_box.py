import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastnn.kernels import hopfield
from fastnn.kernels.hopfield.box import settle_in_box


@given(st.sampled_from([1, 24, 25, 70]), st.integers(2, 90), st.integers(1, 11), st.booleans())
def test_each_state_steps_until_it_rests(small_work_is_large, n_states, n_neurons, n_patterns, is_full):
    rng = np.random.default_rng(n_neurons)
    patterns = hopfield.PatternBits(hopfield.pack(rng.random((n_patterns, n_neurons)) < 0.5), n_neurons)
    network = hopfield.hebb(patterns, np.ones(n_patterns, np.intp), 1 / n_neurons)
    weights, states = network.matrix(), rng.uniform(-1, 1, (n_states, n_neurons))
    expected = states.copy()
    for x in expected:
        for _ in range(12):
            before, x[:] = x.copy(), np.clip(0.9 * x + 0.4 * weights @ x, -1, 1)
            if abs(x - before).max() <= 0.07:
                break
    settle_in_box(hopfield.MatrixNetwork(weights) if is_full else network, states, 0.9, 0.4, 12, 0.07, n_threads=3)
    np.testing.assert_allclose(states, expected, atol=1e-10)
