from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastnn.kernels import mlp
from fastnn.kernels.arrays import kernel_rows, padded_zeros
from fastnn.kernels.mlp import trainer
from fastnn.kernels.mlp.losses import HUBER, KernelLoss

from ..reference import mlp as reference
from ..strategies import floats, rngs, sizes, threads

pytestmark = pytest.mark.usefixtures("small_work_is_large")
HIDDEN, OUTPUTS = ["identity", "relu", "tanh", "logistic"], ["identity", "logistic", "softmax", "exp"]


class Case(NamedTuple):
    layout: np.ndarray
    parameters: np.ndarray
    X: np.ndarray
    targets: np.ndarray
    kinds: tuple

    def layers(self, flat=None):
        return [
            view.astype(float) for view in mlp.layer_views(self.parameters[0] if flat is None else flat, self.layout)
        ]

    def trainer(self, weights=None, is_sparse=False, batch_size=None, **options):
        moments = padded_zeros(2, self.parameters.shape[1], self.parameters.dtype)
        rows = (kernel_rows(sparse.csr_array(self.X) if is_sparse else self.X), mlp.make_scaling(self.X.shape[1]))
        arguments = (self.layout, self.parameters[0], moments, *rows, self.targets, weights)
        return mlp.Trainer(*arguments, batch_size=batch_size or len(self.X), **options)


def make_case(rng, widths, n_rows, hidden, output, dtype=np.float64, n_networks=1):
    layout = mlp.make_layout(widths, mlp.ACTIVATIONS[hidden], mlp.ACTIVATIONS[output], dtype)
    parameters = mlp.zero_parameters(layout, dtype, n_networks)
    for layer in [layer for row in parameters for layer in mlp.layer_views(row, layout)]:
        layer[:] = rng.normal(size=layer.shape) / np.sqrt(len(layer))
    X = rng.normal(size=(n_rows, widths[0])) * (rng.random((n_rows, widths[0])) < 0.7)
    is_softmax = output == "softmax"
    targets = rng.integers(widths[-1], size=(n_rows, 1)) if is_softmax else rng.integers(2, size=(n_rows, widths[-1]))
    return Case(layout, parameters, X, targets.astype(float), (hidden, output))


def networks(most):
    return st.lists(sizes(most), min_size=2, max_size=5)


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_gradients_match_finite_differences(hidden, output):
    rng = np.random.default_rng(0)
    case, weights = make_case(rng, (5, 9, 7, 3), 13, hidden, output), rng.random(13)
    huber, layers = 0.5 if output == "identity" else np.inf, case.layers()
    slopes = reference.finite_differences(
        lambda: reference.loss(layers, case.X, case.targets, *case.kinds, weights, huber), layers
    )
    loss = KernelLoss(HUBER, huber) if output == "identity" else None
    gradient = case.trainer(weights, loss=loss).loss_and_gradient(np.arange(13))[1]
    for found, expected in zip(case.layers(gradient), slopes, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.parametrize(("dtype", "is_sparse"), [(np.float32, False), (np.float64, False), (np.float64, True)])
@pytest.mark.parametrize("output", OUTPUTS)
@given(rngs, networks(130), sizes(70), st.sampled_from(HIDDEN), st.sampled_from([768, 17]), threads)
def test_loss_and_gradient(monkeypatch, dtype, is_sparse, output, rng, widths, n_rows, hidden, chunk_rows, n_threads):
    monkeypatch.setattr(trainer, "_MAX_CHUNK_ROWS", chunk_rows)
    case, weights = make_case(rng, widths, n_rows, hidden, output, dtype), rng.random(n_rows) if n_rows % 2 else None
    arguments, tolerance = (
        (case.layers(), case.X, case.targets, *case.kinds, weights),
        1000 * float(np.finfo(dtype).eps),
    )
    loss, gradient = case.trainer(weights, is_sparse, n_threads=n_threads).loss_and_gradient(rng.permutation(n_rows))
    assert loss == pytest.approx(reference.loss(*arguments), rel=tolerance, abs=tolerance)
    for found, expected in zip(case.layers(gradient), reference.gradient(*arguments), strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance * max(1, abs(expected).max()))


@pytest.mark.parametrize("kind", [mlp.ADAM, mlp.MOMENTUM, mlp.NESTEROV])
@given(rngs, networks(50), sizes(70), sizes(40), st.booleans(), st.sampled_from([768, 17]), threads)
def test_steps(monkeypatch, kind, rng, widths, n_rows, batch_size, is_sparse, chunk_rows, n_threads):
    monkeypatch.setattr(trainer, "_MAX_CHUNK_ROWS", chunk_rows)
    case, weights, order = (
        make_case(rng, widths, n_rows, "tanh", "softmax"),
        rng.random(n_rows) + 0.5,
        rng.permutation(n_rows),
    )
    layers, batches = case.layers(), np.split(order, range(batch_size, n_rows, batch_size))
    firsts, seconds = ([0 * layer for layer in layers] for _ in range(2))
    for step, rows in enumerate(batches, start=1):
        progress = (step - 0.5) / len(batches)
        rate = 0.01 * min(1, progress / 0.05) * (1 + np.cos(np.pi * progress)) / 2
        slopes = reference.gradient(layers, case.X[rows], case.targets[rows], *case.kinds, weights[rows])
        for layer, slope, first, second in zip(layers, slopes, firsts, seconds, strict=True):
            slope[:-1] += 0.1 * layer[:-1] / weights[rows].sum()
            layer[:-1] *= 1 - rate * 0.3
            if kind == mlp.ADAM:
                first[:], second[:] = 0.8 * first + 0.2 * slope, 0.95 * second + 0.05 * slope**2
                layer -= rate * np.sqrt(1 - 0.95**step) / (1 - 0.8**step) * first / (np.sqrt(second) + 1e-6)
            else:
                first[:] = 0.8 * first - rate * slope
                layer += first if kind == mlp.MOMENTUM else 0.8 * first - rate * slope

    solver = mlp.Solver(kind, 0.01, 0.8, 0.95, 1e-6, 0.1, 0.3, len(batches))
    case.trainer(weights, is_sparse, min(batch_size, n_rows), n_threads=n_threads).run_epoch(order, solver)
    for found, expected in zip(case.layers(), layers, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
    is_padding = np.ones(case.parameters.shape[1], bool)
    for view in mlp.layer_views(is_padding, case.layout):
        view[:] = False
    np.testing.assert_array_equal(
        case.parameters[:, is_padding], mlp.zero_parameters(case.layout, float)[:, is_padding]
    )


@pytest.mark.parametrize("hidden", HIDDEN)
def test_the_gradient_under_dropout_is_that_of_the_thinned_network(hidden):
    case, rows = make_case(np.random.default_rng(0), (3, 9, 5, 2), 8, hidden, "softmax"), np.arange(8)
    thinned = case.trainer(dropout=0.4)
    loss, gradient = thinned.loss_and_gradient(rows)
    assert loss != pytest.approx(thinned.loss(rows))
    views = mlp.layer_views(case.parameters[0], case.layout)
    slopes = reference.finite_differences(lambda: thinned.loss_and_gradient(rows)[0], views)
    for found, expected in zip(case.layers(gradient), slopes, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-8)


@given(st.integers(0, 99), networks(70), st.integers(24, 100), st.sampled_from(HIDDEN), st.sampled_from(OUTPUTS[:3]))
def test_threads_do_not_change_a_bit(seed, widths, batch_size, hidden, output):
    results = []
    for n_threads in 1, 2, 5:
        case = make_case(np.random.default_rng(seed), widths, 150, hidden, output, np.float32)
        run = case.trainer(batch_size=batch_size, dropout=0.2, n_threads=n_threads)
        results.append((run.run_epoch(np.arange(150), mlp.Solver(alpha=0.1)), case.parameters.tobytes()))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("output", OUTPUTS)
@given(rngs, networks(130), sizes(120), st.sampled_from(HIDDEN), floats, st.integers(1, 3), st.booleans(), threads)
def test_predictions(output, rng, widths, n_rows, hidden, dtype, n_networks, is_sparse, n_threads):
    case, out = make_case(rng, widths, n_rows, hidden, output, dtype, n_networks), np.empty((n_rows, widths[-1]))
    rows = kernel_rows(sparse.csr_array(case.X) if is_sparse else case.X)
    assert mlp.predict(rows, mlp.make_scaling(widths[0]), case.layout, case.parameters, out, n_threads)
    sums = np.mean([reference.sums(case.layers(row), case.X, hidden) for row in case.parameters], axis=0)
    tolerance = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(out, reference.ACTIVATIONS[output](sums), rtol=tolerance, atol=tolerance)


@given(rngs, sizes(30), sizes(40), floats)
def test_inputs_are_scaled_clipped_and_filled(rng, n_rows, n_columns, dtype):
    X, out = rng.normal(1e4, 9, (n_rows, n_columns)).astype(dtype), np.empty((n_rows, n_columns), dtype)
    X[rng.random(X.shape) < 0.1] = np.nan
    factors, limits = rng.random(n_columns), rng.choice([4, np.inf])
    scaling, scaled = (
        mlp.make_scaling(n_columns, 1e4, factors, limits, 0.0),
        np.nan_to_num((X.astype(float) - 1e4) * factors),
    )
    assert mlp.scale_inputs(X, scaling, out)
    held = np.clip(scaled, -limits, limits)
    np.testing.assert_allclose(out, held - held**3 / (3 * limits**2), rtol=10 * np.finfo(dtype).eps)
    X[-1, -1] = np.inf
    assert not mlp.scale_inputs(X, scaling, out)


@pytest.mark.parametrize("kind", [HUBER, 99])
def test_an_unknown_or_unsuitable_loss_is_refused(kind):
    case = make_case(np.random.default_rng(0), [2, 3], 5, "relu", "softmax")
    with pytest.raises(ValueError, match="unknown, or does not suit"):
        case.trainer(loss=KernelLoss(kind))
