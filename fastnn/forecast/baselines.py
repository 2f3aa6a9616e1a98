"""What a series does without any autoregression: its transform, trend, season, regressors and drifting level.

Exponential smoothing stands in for differencing. A level rate of 0 leaves deviations from the mean, and 1 leaves first
differences. The rates between suit a noisy series whose level wanders, which neither of those would.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import signal

from ..kernels.series import autoregression_gains, smoothing_errors

_LEVEL_RATES = (0.0, 0.15, 0.45, 1.0)
_SEASON_RATES = (0.0, 0.15, 0.4)
# Errors smaller than this share of the series are rounding, and all models that reach it are as good.
MIN_ERROR = 1e-9
_MAX_ORDER = 40


class Transform(NamedTuple):
    """A Box-Cox power of 1, 1/2 or 0, of the values over their typical size."""

    power: float
    centre: float
    size: float

    def forward(self, values: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return (values - self.centre) / self.size
        # The floor is for values that come after the fit.
        ratios = np.maximum(values / self.size, 0 if self.power else 1e-9)
        return 2 * np.sqrt(ratios) if self.power else np.log(ratios)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return values * self.size + self.centre
        return self.size * ((np.maximum(values, 0) / 2) ** 2 if self.power else np.exp(np.minimum(values, 300)))

    def cost(self, observed: np.ndarray) -> float:
        """What makes criteria comparable between transforms: the Jacobian, and one parameter."""
        cost = 2 * len(observed) * math.log(self.size)
        if self.power == 1:
            return cost
        return cost + 2 + 2 * (1 - self.power) * np.log(observed / self.size + 0.02 * (observed.min() == 0)).sum()


class Baseline(NamedTuple):
    transform: Transform
    season: np.ndarray  # For each phase; a single zero if there is none.
    coefficients: np.ndarray  # Of 1, time and each regressor.
    level_rate: float
    season_rate: float

    def fixed(self, regressors: np.ndarray) -> np.ndarray:
        """The part that does not depend on the values, at each time from the start."""
        times = np.arange(len(regressors))
        constant, slope = self.coefficients[:2]
        return constant + slope * times + self.season[times % len(self.season)] + regressors @ self.coefficients[2:]

    def errors(self, values: np.ndarray, fixed: np.ndarray) -> np.ndarray:
        rest = self.transform.forward(values) - fixed[: len(values)]
        return smoothing_errors(rest[None], self.level_rate, self.season_rate, len(self.season))[0]

    def states(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The smoothed level, and the season of the present phase, after each error along the last axis."""
        levels = self.level_rate * errors.cumsum(axis=-1)
        n_times = errors.shape[-1]
        period = len(self.season)
        cycles = np.zeros((*errors.shape[:-1], -(-n_times // period), period))
        cycles.reshape(*errors.shape[:-1], -1)[..., :n_times] = self.season_rate * errors
        return levels, cycles.cumsum(axis=-2).reshape(*errors.shape[:-1], -1)[..., :n_times]

    def carried(self, errors: np.ndarray) -> np.ndarray:
        """What earlier errors add to the series at each time."""
        return sum(self.states(errors)) - (self.level_rate + self.season_rate) * errors


class Candidate(NamedTuple):
    criterion: float  # The corrected AIC, with the best linear autoregression of the errors.
    order: int
    n_parameters: int
    has_trend: bool
    baseline: Baseline


def max_order(n_values: int) -> int:
    return min(int(10 * math.log10(n_values)), n_values // 5, _MAX_ORDER)


def transforms_for(observed: np.ndarray, power: float | None) -> list[Transform]:
    """Only a series that is never negative, and seldom zero, has a choice."""
    low = observed.min()
    size = abs(observed).mean() or 1.0
    if power is None:
        powers = [1.0, 0.5, 0.0] if low > 0 else [1.0, 0.5] if low == 0 and np.mean(observed == 0) < 0.1 else [1.0]
    elif power < 1 and (low < 0 or low == power == 0):
        raise ValueError(f"This transformation cannot take the value {low:g} in y. Use transformation='auto' or None.")
    centre = np.median(observed)
    spread = max(abs(observed - centre).mean(), 1e-12 * size)
    return [Transform(p, centre, spread if p == 1 else size) for p in (powers if power is None else [power])]


def _bridged(values: np.ndarray) -> np.ndarray:
    seen = np.flatnonzero(values == values)
    return values if len(seen) == len(values) else np.interp(np.arange(len(values)), seen, values[seen])


def detect_season(values: np.ndarray) -> tuple[int, ...]:
    """The first lag at which changes repeat about as well as at any, if they clearly do."""
    changes = np.diff(_bridged(values) / (np.nanmax(abs(values)) or 1))
    changes -= changes.mean()
    products = signal.fftconvolve(changes, changes[::-1])[len(changes) - 1 :][: len(values) // 2 + 1]
    peaks = np.flatnonzero(np.diff(np.sign(np.diff(products, append=-np.inf))) < 0) + 1
    peaks = peaks[products[peaks] > max(0.2, 3 / math.sqrt(len(values))) * products[0]]
    return tuple(peaks[products[peaks] > 0.9 * products[peaks].max(initial=0)][:1].tolist())


def _seasons_of(rows: np.ndarray, period: int) -> np.ndarray:
    """Each row's mean deviation, in each phase, from its centred moving average."""
    if period == 1:
        return np.zeros((len(rows), 1))
    sums = np.zeros((len(rows), rows.shape[1] + 1))
    np.cumsum([_bridged(row) for row in rows], axis=1, out=sums[:, 1:])
    means = (sums[:, period:] - sums[:, :-period]) / period
    means = means if period % 2 else (means[:, 1:] + means[:, :-1]) / 2
    times = np.arange(means.shape[1]) + period // 2
    seen = rows[0, times] == rows[0, times]
    phases = times[seen] % period
    deviations = (rows[:, times] - means)[:, seen]
    counts = np.maximum(np.bincount(phases, minlength=period), 1)
    seasons = np.array([np.bincount(phases, row, period) for row in deviations]) / counts
    return seasons - seasons.mean(axis=1, keepdims=True)


def choose_baselines(
    values: np.ndarray, regressors: np.ndarray, transforms: list[Transform], periods: tuple[int, ...], order: int | None
) -> list[Candidate]:
    """For each level rate, with a trend and without, the best transform, season and order. The best comes first."""
    seen = values == values
    n_times = len(values)
    n_seen = int(seen.sum())
    n_transforms = len(transforms)
    times = np.arange(n_times)
    costs = np.array([transform.cost(values[seen]) for transform in transforms])
    orders = np.arange((max_order(n_seen) if order is None else min(order, max_order(n_seen))) + 1)
    # Every step is linear, so the explanatory rows go through it beside the series, and are fitted afterwards.
    rows = np.vstack([*(t.forward(values) for t in transforms), np.ones(n_times), times / n_times, regressors.T])
    rows[:, ~seen] = np.nan
    best: dict[tuple, Candidate] = {}
    for period in (1, *(period for period in periods if period > 1 and n_times >= 2 * period)):
        seasons = _seasons_of(rows, period)
        adjusted = np.ascontiguousarray(rows - seasons[:, times % period])
        for level_rate, share in itertools.product(_LEVEL_RATES, _SEASON_RATES if period > 1 else (0.0,)):
            season_rate = share * (1 - level_rate / 2)
            errors = smoothing_errors(adjusted, level_rate, season_rate, period)
            targets = errors[:n_transforms]
            explanatory = errors[n_transforms:]
            known = errors[:, seen]
            products = np.einsum("it,jt->ij", known[n_transforms:], known)
            for has_trend in (False, True)[: 1 + (level_rate > 0)]:
                kept = np.arange(len(explanatory)) != (-1 if has_trend else 1)
                gram = products[:, n_transforms:] * np.outer(kept, kept) + 1e-12 * n_seen * np.diag(
                    np.arange(len(kept)) > 0
                )
                coefficients = np.linalg.solve(gram, products[:, :n_transforms] * kept[:, None]).T
                residuals = targets - np.einsum("ij,jt->it", coefficients, explanatory)
                variances = np.square(residuals[:, seen]).mean(axis=1, keepdims=True)
                gains = autoregression_gains(residuals, orders[-1])
                counts = period + kept.sum() + orders
                criteria = n_seen * np.logaddexp(np.log(variances + 1e-300) - gains / n_seen, 2 * math.log(MIN_ERROR))
                criteria += costs[:, None] + 2 * counts * (1 + (counts + 1) / np.maximum(n_seen - counts - 1, 1))
                if order is not None:
                    criteria[:, :-1] = np.inf
                choice, its_order = np.unravel_index(criteria.argmin(), criteria.shape)
                key = (level_rate, has_trend)
                if key not in best or criteria.min() < best[key].criterion:
                    fitted = coefficients[choice]
                    season = seasons[choice] - fitted @ seasons[n_transforms:]
                    fitted[1] /= n_times
                    baseline = Baseline(transforms[choice], season, fitted, level_rate, season_rate)
                    best[key] = Candidate(
                        criteria.min(), int(its_order), period + int(kept.sum()) - 1, has_trend, baseline
                    )
    return sorted(best.values(), key=lambda candidate: candidate.criterion)
