"""Models that have no peer in Python, so that asv tracks them too."""

import numpy as np

import fastnn

from .. import datasets
from .race import Race


def series():
    return 10 * np.sin(np.arange(612) * np.pi / 6) + datasets.noise(612, 1)[:, 0]


def forecast(y):
    return lambda: fastnn.MLPForecaster(12, random_state=0).fit(y[:-12]).predict(12)


def fit_masks(problem):
    return lambda: fastnn.LPMaskClassifier().fit(*problem)


RACES = {
    "forecast 600 values": Race(
        series, {"fastnn": forecast}, "mean error", lambda y, f: abs(f - y[-12:]).mean(), 0, ()
    ),
    "masks 1000x8": Race(
        lambda: datasets.labelled(1000, 8, 2),
        {"fastnn": fit_masks},
        "accuracy",
        lambda p, model: model.score(*p),
        0,
        (),
    ),
}
