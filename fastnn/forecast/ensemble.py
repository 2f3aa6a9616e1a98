"""The members of a forecaster, each a baseline with an autoregression, and running them forward."""

from typing import NamedTuple

import numpy as np

from .autoregression import Autoregression
from .baselines import Baseline

_N_PATH_PAIRS = 32


class Member(NamedTuple):
    baseline: Baseline
    model: Autoregression
    weight: float

    def fitted(self, values: np.ndarray, regressors: np.ndarray) -> np.ndarray:
        """The one-step forecast of each value, on the transformed scale."""
        fixed = self.baseline.fixed(regressors)
        errors = self.baseline.errors(values, fixed)
        inputs = self.model.inputs(self.model.history(errors, regressors), regressors, np.arange(len(values)))
        return fixed + self.baseline.carried(np.nan_to_num(errors)) + self.model.one_step(inputs)

    def ahead(self, values: np.ndarray, regressors: np.ndarray, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecasts on the transformed scale. An origin is the number of values that a forecast may use."""
        baseline = self.baseline
        model = self.model
        period = len(self.baseline.season)
        fixed = baseline.fixed(regressors)
        steps = np.arange(horizon)
        errors = baseline.errors(values, fixed)
        shocks = np.zeros((1, horizon))
        if model.gain:  # The mean of a nonlinear recursion is not its path without noise.
            shocks = np.random.default_rng(0).normal(0, model.deviation, (horizon, _N_PATH_PAIRS)).T
            shocks = np.vstack([shocks, -shocks])
        coming = model.ahead(model.history(errors, regressors), regressors, origins, shocks)
        levels, seasons = baseline.states(np.nan_to_num(errors))
        known = levels[origins - 1, None] + np.append(np.zeros(period), seasons)[origins[:, None] + steps % period]
        return fixed[origins[:, None] + steps] + known + baseline.carried(coming) + coming

    def spread(self, horizon: int) -> np.ndarray:
        """How the deviation of the errors would grow with each step, were the model linear and right."""
        response = self.model.impulse_response(horizon)
        return self.model.deviation * np.sqrt(np.cumsum((response + self.baseline.carried(response)) ** 2))


class Ensemble(NamedTuple):
    """The heaviest member comes first."""

    members: list[Member]
    floor: float
    n_parameters: int

    def combine(self, forecasts: list[np.ndarray]) -> np.ndarray:
        """The mean of the members' forecasts, in the units of the series."""
        parts = (m.weight * m.baseline.transform.inverse(f) for m, f in zip(self.members, forecasts, strict=True))
        return np.maximum(sum(parts), self.floor)

    def ahead(self, values: np.ndarray, regressors: np.ndarray, origins: np.ndarray, horizon: int) -> list[np.ndarray]:
        return [member.ahead(values, regressors, origins, horizon) for member in self.members]
