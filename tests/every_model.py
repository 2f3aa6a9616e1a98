"""A small fit of every model, and what it answers."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

import fastnn as f

# Made without a random generator, whose streams may change, because saved files must give their answers for ever.
X = np.sin(np.arange(1, 81)[:, None] ** 1.5 * np.array([1, 2.3, 3.7]))
TABLE = pd.DataFrame(X, columns=list("abc")).mask(X > 0.95).assign(kind=np.resize(["x", "y", None], 80))
LABELS = np.array(["low", "middle", "high"], object)[np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5])]
STATES = np.sin(np.arange(1, 7)[:, None] * np.arange(70) ** 1.3).reshape(6, 7, 10) > 0
SERIES = pd.Series(10 + np.arange(80) % 4 + X[:, 0], pd.date_range("2020-01", periods=80, freq="QS", tz="Europe/Oslo"))
SMALL = {"hidden_layer_sizes": 3, "max_iter": 5, "random_state": 0}

FITS = {
    "SOM": lambda: f.SOM((4, 3), topology="hexagonal", scale="standard").fit(TABLE[list("abc")]),
    "SOMClassifier": lambda: f.SOMClassifier((3, 3), metric="cosine").fit(X, LABELS),
    "Hopfield": lambda: f.Hopfield(temperature=0.1, random_state=0).fit(STATES),
    "Hopfield-hebb": lambda: f.Hopfield("hebb", thresholds=np.full(70, 0.1)).fit(STATES),
    "Hopfield-storkey": lambda: f.Hopfield("storkey").fit(STATES),
    "DenseHopfield": lambda: f.DenseHopfield().fit(STATES),
    "DenseHopfield-real": lambda: f.DenseHopfield(beta=2).fit(X),
    "BrainStateInABox": lambda: f.BrainStateInABox().fit(STATES),
    "MLPClassifier": lambda: f.MLPClassifier(**SMALL, n_networks=2, class_weight={"low": 2}).fit(TABLE, LABELS),
    "MLPRegressor": lambda: f.MLPRegressor(**SMALL, dtype=np.float64).fit(TABLE, X[:, :2]),
    "MLPForecaster": lambda: f.MLPForecaster(hidden_layer_sizes=2, n_networks=2, random_state=0).fit(SERIES),
    "LPMaskClassifier": lambda: f.LPMaskClassifier("squares", penalty=0.003, max_masks=1).fit(TABLE, LABELS),
    "NetworkSearch": lambda: f.NetworkSearch(f.MLPRegressor(**SMALL), {"columns": [["a"]]}, cv=KFold(2)).fit(
        TABLE, X[:, 0]
    ),
    "PrunedMLP": lambda: f.PrunedMLP(f.MLPClassifier(**SMALL)).fit(TABLE, LABELS),
    "ForecasterSearch": lambda: f.ForecasterSearch(
        f.MLPForecaster(hidden_layer_sizes=()), {"lags": range(1, 3)}, cv=2, random_state=0
    ).fit(SERIES),
    "CascadeClassifier": lambda: f.CascadeClassifier(2, early_stopping=False, random_state=0).fit(TABLE, LABELS),
    "CascadeRegressor": lambda: f.CascadeRegressor(2, random_state=0).fit(TABLE, X[:, 0] ** 2),
    "UpstartClassifier": lambda: f.UpstartClassifier(2, random_state=0).fit(TABLE, LABELS),
}


def fitted(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return FITS[name]()


def answers(model):
    """As a flat array of floats."""
    if hasattr(model, "recall"):
        probes = X + 0.1 if model.n_features_in_ == 3 else STATES ^ np.eye(7, 10, dtype=bool)
        return model.recall(probes).astype(float).ravel()
    if hasattr(model, "predict_interval"):
        return np.append(forecast := model.predict(3), forecast.index.month)
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(model, name))
    result = getattr(model, method)(TABLE.iloc[:, : model.n_features_in_])
    return (result == "low" if result.dtype == object else result).astype(float).ravel()


def fit_and_answer(name):
    return answers(fitted(name))
