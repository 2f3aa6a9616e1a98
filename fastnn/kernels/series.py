"""The recurrences behind a forecaster's choice of baseline. Each row of a matrix is a series, and NaN is a gap."""

import math

import numpy as np

from .jit import kernel
from .simd import load_part, store_part, total, where, width, zeros


@kernel
def smoothing_errors(series: np.ndarray, level_rate: float, season_rate: float, period: int) -> np.ndarray:
    """The one-step errors of exponential smoothing, whose level and season start at zero and hold through a gap."""
    errors = np.empty(series.shape)
    levels = np.zeros(len(series))
    seasons = np.zeros((period, len(series)))
    phase = 0
    for time in range(series.shape[1]):
        for row in range(len(series)):
            errors[row, time] = error = series[row, time] - levels[row] - seasons[phase, row]
            if error == error:
                levels[row] += level_rate * error
                seasons[phase, row] += season_rate * error
        phase = phase + 1 if phase + 1 < period else 0
    return errors


@kernel
def autoregression_gains(series: np.ndarray, most: int) -> np.ndarray:
    """Twice the log-likelihood that each order from 0 to `most` gains over white noise, by Burg's method.

    An order counts only the stretches without a gap, and gains nothing if there are fewer than three for each lag.
    """
    gains = np.zeros((len(series), most + 1))
    like = zeros(series, 1, 1)
    for row in range(len(series)):
        forward = series[row].copy()
        backward = series[row].copy()
        for order in range(1, most + 1):
            n_pairs = len(forward) - order
            products = like
            squares = like
            counts = like
            for at in range(0, n_pairs, width(like)):
                f = load_part(like, forward, at + order, n_pairs - at)
                b = load_part(like, backward, at, n_pairs - at)
                is_seen = f + b == f + b
                products = where(is_seen, products + f * b, products)
                squares = where(is_seen, squares + f * f + b * b, squares)
                counts = where(is_seen, counts, counts + 1)
            n_seen = n_pairs - total(counts)
            reflection = 2 * total(products) / (total(squares) + 1e-300) if n_seen >= 3 * order else 0.0
            gains[row, order] = gains[row, order - 1] - n_seen * math.log(max(1 - reflection**2, 1e-12))
            for at in range(0, n_pairs, width(like)):
                f = load_part(like, forward, at + order, n_pairs - at)
                b = load_part(like, backward, at, n_pairs - at)
                store_part(f - reflection * b, forward, at + order, n_pairs - at)
                store_part(b - reflection * f, backward, at, n_pairs - at)
    return gains
