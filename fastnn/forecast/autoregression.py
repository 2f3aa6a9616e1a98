"""The autoregression of a baseline's errors: a linear part, and networks for what it leaves."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from ..kernels.matmul import matmul
from ..kernels.mlp import Solver, make_scaling
from ..kernels.threads import map_together
from ..mlp.examples import Examples
from ..mlp.fixed_steps import train_fixed_steps
from ..mlp.networks import Architecture, Networks, random_networks
from .baselines import MIN_ERROR

# The precisions of the priors on the linear weights. The baseline leaves little for a seasonal lag to find.
_PRECISION = 2.0
_SEASONAL_PRECISION = 60.0
# Networks see their inputs within this many deviations, which keeps a recursion bounded.
_CLIP = 8.0
_MAX_FOLDS = 5


class Autoregression(NamedTuple):
    """Its inputs are the errors at `lags`, and the regressors now and one step back."""

    lags: np.ndarray
    weights: np.ndarray
    deviation: float  # Of its one-step errors.
    networks: Networks | None = None
    scaling: np.ndarray = np.empty(0)
    gain: float = 0.0  # What the networks' mean output is multiplied by.

    @property
    def depth(self) -> int:
        return int(self.lags.max(initial=0))

    def one_step(self, inputs: np.ndarray) -> np.ndarray:
        linear = np.einsum("ij,j->i", inputs, self.weights)
        if not self.gain or self.networks is None:
            return linear
        return linear + self.gain * self.networks.outputs(inputs, self.scaling)[:, 0]

    def history(self, errors: np.ndarray, regressors: np.ndarray) -> np.ndarray:
        """The errors after `depth` zeros, with each gap filled by the linear part."""
        history = np.concatenate([np.zeros(self.depth), errors])
        for time in np.flatnonzero(errors != errors):
            history[time + self.depth] = self.inputs(history, regressors, np.array([time]))[0] @ self.weights
        return history

    def inputs(self, history: np.ndarray, regressors: np.ndarray, times: np.ndarray) -> np.ndarray:
        return _with_regressors(history[times[:, None] + (self.depth - self.lags)], regressors, times)

    def impulse_response(self, length: int) -> np.ndarray:
        """Of the linear part."""
        feedback = np.zeros(self.depth + 1)
        feedback[0] = 1
        feedback[self.lags] = -self.weights[: len(self.lags)]
        return signal.lfilter([1], feedback, signal.unit_impulse(length))

    def ahead(self, history: np.ndarray, regressors: np.ndarray, origins: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """The mean of the next errors from each origin, over paths that each follow a row of `shocks`."""
        starts = np.repeat(origins, len(shocks))
        n_paths, horizon = shocks.shape
        depth = self.depth
        paths = np.hstack([history[starts[:, None] + np.arange(depth)], np.tile(shocks, (len(origins), 1))])
        for step in range(horizon):
            inputs = _with_regressors(paths[:, step + depth - self.lags], regressors, starts + step)
            paths[:, step + depth] += self.one_step(inputs)
        return paths[:, depth:].reshape(len(origins), n_paths, horizon).mean(axis=1)


def _with_regressors(lagged: np.ndarray, regressors: np.ndarray, times: np.ndarray) -> np.ndarray:
    if not regressors.shape[1]:
        return lagged
    return np.hstack([lagged, regressors[times], regressors[np.maximum(times - 1, 0)]])


class LinearFit(NamedTuple):
    """A linear autoregression, and the rows that it was fitted on."""

    model: Autoregression
    inputs: np.ndarray
    residuals: np.ndarray


def fit_linear(errors: np.ndarray, regressors: np.ndarray, lags: list[int], seasonal: list[int]) -> LinearFit:
    """Ridge regression on `lags` and, with a tighter prior, on the `seasonal` ones."""
    every = np.array(sorted({*lags, *seasonal}), np.intp)
    model = Autoregression(every, np.zeros(len(every) + 2 * regressors.shape[1]), 0.0)
    precisions = np.full(len(model.weights), _PRECISION)
    precisions[: len(every)][~np.isin(every, lags)] = _SEASONAL_PRECISION
    seen = errors == errors
    times = np.flatnonzero(seen)
    is_complete = np.append(np.zeros(model.depth, bool), seen)[
        times[:, None] + model.depth - np.array(lags, np.intp)
    ].all(axis=1)
    times = times[is_complete] if is_complete.sum() > max(2 * len(lags), len(times) // 10) else times
    inputs = model.inputs(model.history(errors, regressors), regressors, times)
    targets = errors[times]
    weights = model.weights
    if len(weights):
        gram = matmul(inputs.T, inputs)
        moments = np.einsum("ij,i->j", inputs, targets)
        variance = np.mean(targets**2)
        squares = np.square(targets).sum()
        precisions[len(every) :] /= max(variance, MIN_ERROR**2)
        floor = 1e-13 * gram.diagonal() + MIN_ERROR**2 * len(times)
        # The prior's weight is the noise, which each round knows better.
        for _ in range(3):
            weights = np.linalg.solve(gram + np.diag(variance * precisions + floor), moments)
            variance = max(squares - 2 * weights @ moments + weights @ gram @ weights, 0) / len(times)
    model = _stabilised(model._replace(weights=weights))
    residuals = targets - model.one_step(inputs)
    # Akaike's final prediction error.
    optimism = (len(times) + len(weights)) / max(len(times) - len(weights), 1)
    deviation = np.sqrt(np.mean(residuals**2) * optimism) + MIN_ERROR
    return LinearFit(model._replace(deviation=deviation), inputs, residuals)


def _stabilised(model: Autoregression) -> Autoregression:
    """Damp the lags until the impulse response no longer grows."""
    length = max(400, 8 * model.depth)
    for damping in 1 - 0.5 ** np.arange(12, 0, -1):
        response = abs(model.impulse_response(length))
        if response[length // 2 :].max() <= 1.01 * response[: length // 2].max() < np.inf:
            break
        weights = model.weights.copy()
        weights[: len(model.lags)] *= damping ** (model.lags / np.sqrt(model.depth))
        model = model._replace(weights=weights)
    return model


class Effort(NamedTuple):
    hidden: tuple[int, ...]
    n_networks: int
    n_steps: int


def add_networks(fit: LinearFit, effort: Effort, rng: np.random.RandomState, n_threads: int) -> Autoregression:
    """Train networks on the residuals, each leaving out a stretch of time, and trust them as far as those do."""
    model, inputs, residuals = fit
    n_rows = len(fit.residuals)
    size = np.sqrt(np.mean(residuals**2)) + MIN_ERROR
    n_folds = min(_MAX_FOLDS, effort.n_networks)
    scaling = make_scaling(inputs.shape[1], inputs.mean(axis=0), 1 / (inputs.std(axis=0) + MIN_ERROR), _CLIP)
    architecture = Architecture((inputs.shape[1], *effort.hidden, 1), "tanh", "identity")
    networks = random_networks(architecture, np.float32, effort.n_networks, rng)
    targets = (residuals[:, None] / size).astype(np.float32)
    folds = np.arange(n_rows) * n_folds // n_rows
    solver = Solver(rate=0.03, beta_2=0.99, weight_decay=5 / n_rows)

    def held_out_outputs(index: int) -> np.ndarray:
        network = networks.member(index)
        is_held = folds == index % n_folds
        examples = Examples(inputs, scaling, targets, None, np.flatnonzero(~is_held))
        train_fixed_steps(network, examples, solver, effort.n_steps, batch_size=32)
        return network.outputs(inputs[is_held], scaling)[:, 0]

    outputs = map_together(held_out_outputs, range(effort.n_networks), n_threads)
    held_out = np.concatenate([np.mean(outputs[fold::n_folds], axis=0) for fold in range(n_folds)])
    gain = float(np.clip((held_out * residuals).sum() / (np.square(held_out).sum() + 1e-300), 0, size))
    left = np.sqrt(np.mean((residuals - gain * held_out) ** 2)) + MIN_ERROR
    return model._replace(networks=networks, scaling=scaling, gain=gain, deviation=model.deviation * left / size)
