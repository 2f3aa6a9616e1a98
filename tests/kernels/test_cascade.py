import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastnn.kernels.cascade import cascade_sums


def reference(inputs, weights, biases):
    values = inputs
    while values.shape[1] < len(weights):
        unit = values.shape[1] - inputs.shape[1]
        values = np.column_stack([values, np.tanh(values @ weights[: values.shape[1], unit] + biases[unit])])
    return (values @ weights + biases)[:, len(weights) - inputs.shape[1] :].T


@given(st.sampled_from([1, 2, 7, 96, 97, 300]), st.integers(1, 40), st.integers(0, 12), st.integers(1, 9))
def test_the_sums_of_the_outputs(small_work_is_large, n_rows, n_inputs, n_units, n_outputs):
    rng, n_sums = np.random.default_rng(n_inputs), n_units + n_outputs
    arguments = [rng.normal(size=shape) for shape in ((n_rows, n_inputs), (n_inputs + n_units, n_sums), n_sums)]
    np.testing.assert_allclose(sums := cascade_sums(*arguments), reference(*arguments), atol=1e-10)
    np.testing.assert_array_equal(cascade_sums(*arguments, n_threads=3), sums)
