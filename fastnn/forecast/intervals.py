"""Prediction intervals, from the errors that the whole fit makes on values that it has not seen."""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from .choice import Settings, fit_ensemble
from .ensemble import Ensemble
from .series import MIN_VALUES

_N_REFITS = 4
_MAX_ORIGINS = 100
_MAX_STEPS = 100
# How many independent errors count as much as the model's own shape, and as Student's distribution.
_SHAPE_PRIOR = 5.0
_TAIL_PRIOR = 20.0
_MULTIPLES = np.append(0, np.geomspace(0.02, 200, 40))


class Refit(NamedTuple):
    """The whole fit again, on the first values of the series."""

    n_values: int
    ensemble: Ensemble


def fit_on_beginnings(
    values: np.ndarray, regressors: np.ndarray, settings: Settings, period: int, n_threads: int
) -> list[Refit]:
    """On a half, five eighths, and so on."""
    seen = np.flatnonzero(values == values)
    # With under two cycles a fit would miss the season, and its errors would say little about the full one.
    first = max(MIN_VALUES, len(seen) // 2, 2 * period + 2 if 2.25 * period + 2 < len(seen) else 0)
    cuts = np.unique(seen[np.linspace(first, len(seen), _N_REFITS, endpoint=False).astype(int) - 1]) + 1
    cuts = cuts[cuts <= seen[-1]]
    return [Refit(cut, fit_ensemble(values[:cut], regressors[:cut], settings, n_threads)) for cut in cuts]


def widened(ensemble: Ensemble, forecasts: list[np.ndarray], multiples: np.ndarray) -> np.ndarray:
    """The forecast with each member moved by a multiple of its own spread, on its own scale."""
    horizon = forecasts[0].shape[-1]
    return ensemble.combine(
        [f + multiples * m.spread(horizon) for m, f in zip(ensemble.members, forecasts, strict=True)]
    )


def _multiples_needed(ensemble: Ensemble, forecasts: list[np.ndarray], actual: np.ndarray) -> np.ndarray:
    """How far each forecast must be widened to reach the actual value; NaN where that is missing."""
    signs = np.where(actual > ensemble.combine(forecasts), 1, -1)
    shortfalls = signs * (actual - widened(ensemble, forecasts, _MULTIPLES[:, None, None] * signs))
    above = np.clip((shortfalls > 0).sum(axis=0), 1, len(_MULTIPLES) - 1)
    before, after = (np.take_along_axis(shortfalls, place[None], 0)[0] for place in (above - 1, above))
    share = np.clip(before / np.maximum(before - after, np.maximum(before, 1e-300) * 1e-9), 0, 1)
    return _MULTIPLES[above - 1] + share * np.diff(_MULTIPLES)[above - 1]


def interval_multiples(
    refits: list[Refit], values: np.ndarray, regressors: np.ndarray, horizon: int, level: float
) -> np.ndarray:
    """For each step ahead, the multiple of the spread that holds `level` of the out-of-sample errors."""
    if not refits:
        return np.full(horizon, stats.t.ppf((1 + level) / 2, 1))
    n_steps = min(horizon, _MAX_STEPS, len(values) - refits[0][0])
    n_tested = len(values) - refits[0][0]
    actual = np.append(values, np.full(n_steps, np.nan))
    regressors = np.pad(regressors, ((0, n_steps), (0, 0)))
    pieces = []
    for (cut, ensemble), end in zip(refits, [cut for cut, _ in refits[1:]] + [len(values)], strict=True):
        origins = np.unique(np.linspace(cut, end - 1, _MAX_ORIGINS).astype(np.intp))
        forecasts = ensemble.ahead(values, regressors, origins, n_steps)
        pieces.append(_multiples_needed(ensemble, forecasts, actual[origins[:, None] + np.arange(n_steps)]))
    needed = np.vstack(pieces)
    counts = (needed == needed).sum(axis=0)
    if not counts.any():
        return interval_multiples([], values, regressors, horizon, level)
    # Errors of several steps overlap, so fewer of them are independent.
    independent = np.minimum(counts, counts / len(needed) * n_tested / np.arange(1, n_steps + 1))
    sizes = np.log(np.nansum(needed, axis=0) / np.maximum(counts, 1) + 1e-3)
    typical = np.average(sizes, weights=counts)
    shape = np.exp(typical + (sizes - typical) * independent / (independent + _SHAPE_PRIOR))
    pooled = (needed / shape)[needed == needed]
    n_independent = max(1.0, np.average(independent, weights=counts))
    student = math.sqrt(np.mean(pooled**2)) * stats.t.ppf((1 + level) / 2, n_independent)
    trust = n_independent / (n_independent + _TAIL_PRIOR * 0.1 / min(0.1, 1 - level))
    multiple = trust * np.quantile(pooled, level) + (1 - trust) * student
    return multiple * shape[np.minimum(np.arange(horizon), n_steps - 1)]
