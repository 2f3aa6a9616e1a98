"""Choosing a forecaster's members: their baselines, their lags, and the size of the networks."""

import math
from typing import NamedTuple

import numpy as np

from .autoregression import Autoregression, Effort, LinearFit, add_networks, fit_linear
from .baselines import choose_baselines, max_order, transforms_for
from .ensemble import Ensemble, Member

# Akaike weights would use 2. They take the criteria at their word, and a flatter average forecasts better.
_TEMPERATURE = 20.0
_TREND_TEMPERATURE = 4.0
_MIN_WEIGHT = 0.02
_MIN_NETWORK_ROWS = 8
_ORDERS = (1, 2, 3, 4, 6, 9, 14)
_SIZES = ((4,), (16,), (16, 16))
# For a hundred values. They grow with the square root of the length.
_PROBE_STEPS = 200
_FINAL_STEPS = 600


class Settings(NamedTuple):
    """A forecaster's checked arguments. None stands for "auto"."""

    periods: tuple[int, ...]
    lags: list[int] | None
    n_seasonal_lags: int | None
    hidden: tuple[int, ...] | None
    n_networks: int
    power: float | None
    seed: int


class _Trial(NamedTuple):
    criterion: float
    place: int  # Among the candidates.
    order: int
    is_nonlinear: bool
    model: Autoregression


class _Choice:
    def __init__(self, values: np.ndarray, regressors: np.ndarray, settings: Settings, n_threads: int) -> None:
        self.regressors = regressors
        self.settings = settings
        self.n_threads = n_threads
        observed = values[values == values]
        periods = settings.periods
        self.n_seen = len(observed)
        self.rng = np.random.RandomState(settings.seed % 2**32)
        order = None if settings.lags is None else sum(lag == place for place, lag in enumerate(settings.lags, 1))
        transforms = transforms_for(observed, settings.power)
        self.candidates = choose_baselines(values, regressors, transforms, periods, order)
        self.errors = [c.baseline.errors(values, c.baseline.fixed(regressors)) for c in self.candidates]
        self.asked = [period * (n + 1) for period in periods[:1] for n in range(settings.n_seasonal_lags or 0)]
        self.offered = [period for period in periods if len(values) > 3 * period and settings.n_seasonal_lags is None]
        self.linear = [self.fit(place, candidate.order).model for place, candidate in enumerate(self.candidates)]

    def fit(self, place: int, order: int) -> LinearFit:
        lags = range(1, order + 1) if self.settings.lags is None else self.settings.lags
        return fit_linear(self.errors[place], self.regressors, sorted({*lags, *self.asked}), self.offered)

    def trials(self, pairs: set[tuple[int, int]], sizes: tuple, n_networks: int, n_steps: int) -> list[_Trial]:
        """Networks of each size, for each pair of a candidate and an order that gives them something to learn from."""
        trials = []
        n_steps = round(n_steps * max(1, self.n_seen / 100) ** 0.5)
        for place, order in sorted(pairs):
            fit = self.fit(place, order)
            if not fit.inputs.shape[1] or len(fit.inputs) < _MIN_NETWORK_ROWS:
                continue
            for hidden in [self.settings.hidden] if self.settings.hidden else sizes:
                model = add_networks(fit, Effort(hidden, n_networks, n_steps), self.rng, self.n_threads)
                change = 2 * self.n_seen * math.log(model.deviation / self.linear[place].deviation)
                is_nonlinear = math.log(fit.model.deviation / model.deviation) > max(0.01, 4 / self.n_seen)
                trials.append(_Trial(self.candidates[place].criterion + change, place, order, is_nonlinear, model))
        return trials

    def best_networks(self) -> _Trial | None:
        """Small networks look for anything nonlinear. Only if they find it are more orders and sizes tried."""
        # A nonlinear series can fool the linear criterion, so networks also see the levels, and just two lags.
        levels = next(place for place, candidate in enumerate(self.candidates) if not candidate.baseline.level_rate)
        is_free = self.settings.lags is None
        most = max(1, max_order(self.n_seen))
        pairs = {(place, self.candidates[place].order) for place in (0, levels)}
        pairs |= {(place, min(2, most)) for place in (0, levels) if is_free}
        probes = self.trials(pairs, ((8,),), 3, _PROBE_STEPS)
        promising = [probe for probe in probes if probe.is_nonlinear]
        if promising:
            more = {(min(promising).place, order) for order in _ORDERS if order <= most and is_free}
            probes += self.trials(more - pairs, ((8,),), 3, _PROBE_STEPS)
        if not probes:
            return None
        best = min(probes)
        sizes, n_steps = (_SIZES, _FINAL_STEPS) if best.is_nonlinear else (_SIZES[:1], _PROBE_STEPS)
        finals = self.trials({(best.place, best.order)}, sizes, self.settings.n_networks, n_steps)
        return next(final for final in finals if final.model.deviation <= 1.005 * min(finals).model.deviation)


def _weights(criteria: np.ndarray, has_trend: np.ndarray) -> np.ndarray:
    """Relative to the heaviest. Whether there is a trend is decided more sharply, or a clear one would be halved."""
    lowest = np.where(has_trend, criteria[has_trend].min(), criteria[~has_trend].min())
    return np.exp((lowest - criteria) / _TEMPERATURE + (criteria.min() - lowest) / _TREND_TEMPERATURE)


def fit_ensemble(values: np.ndarray, regressors: np.ndarray, settings: Settings, n_threads: int) -> Ensemble:
    choice = _Choice(values, regressors, settings, n_threads)
    candidates = choice.candidates
    models = list(choice.linear)
    criteria = np.array([candidate.criterion for candidate in candidates])
    n_network_parameters = 0
    if settings.hidden != () and (best := choice.best_networks()):
        criteria[best.place] = best.criterion
        models[best.place] = best.model
        assert best.model.networks is not None
        n_network_parameters = best.model.networks.member(0).n_parameters
    weights = _weights(criteria, np.array([candidate.has_trend for candidate in candidates]))
    kept = [place for place in np.argsort(-weights, kind="stable") if weights[place] >= _MIN_WEIGHT]
    members = [Member(candidates[p].baseline, models[p], weights[p] / weights[kept].sum()) for p in kept]
    n_parameters = candidates[kept[0]].n_parameters + len(models[kept[0]].weights) + n_network_parameters
    return Ensemble(members, 0.0 if np.nanmin(values) >= 0 else -np.inf, int(n_parameters))
