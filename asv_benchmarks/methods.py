"""Each family's methods on one table, as pairs of calls: ours, and a peer's or plain NumPy's."""

import copy

import numpy as np
from scipy import sparse, special
from sklearn import neural_network
from sklearn.cluster import KMeans

import fastnn

from .races import som as som_peers
from .races.hopfield import recall_by_products

SIDE, FITTED_ROWS = 9, 2000


def dense(X):
    """What plain NumPy must do first. It computes in float32 unless it is given float64."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X)
    return X if X.dtype.kind == "f" else X.astype(np.float32)


def labels(X):
    first = dense(X[:, :1] if sparse.issparse(X) else np.asarray(X)[:, :1])[:, 0]
    return (first > np.median(first)).astype(int) + (np.arange(len(first)) % 7 == 0)


def maps(X):
    from minisom import MiniSom

    head, y = X[:FITTED_ROWS], labels(X)
    som = fastnn.SOM((SIDE, SIDE), n_epochs=5).fit(head)
    units, classifier = (
        som.weights_.reshape(SIDE**2, -1),
        fastnn.SOMClassifier((SIDE, SIDE), n_epochs=5).fit(head, y[:FITTED_ROWS]),
    )
    kmeans = KMeans(len(units), init=units, max_iter=1).fit(head)
    kmeans.cluster_centers_ = units.astype(kmeans.cluster_centers_.dtype)
    fresh = fastnn.SOM((SIDE, SIDE), n_epochs=3, sigma=(2, 1), init=som.weights_)

    def fit():
        return som_peers.fit_fastersom(som_peers.Problem(dense(X), som.weights_, 3, (2, 1)))()

    def nearest():
        return kmeans.predict(X)

    def distances():
        return kmeans.transform(X).min(axis=1)

    def two_nearest():
        return np.argpartition(kmeans.transform(X), 1)[:, :2]

    stream, mini = copy.deepcopy(som), MiniSom(SIDE, SIDE, X.shape[1])

    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.float32(np.nan), dense(X))

    def impute():
        is_gap = np.isnan(gappy)
        keys = ~is_gap @ (units**2).T - 2 * np.where(is_gap, 0, gappy) @ units.T
        return np.where(is_gap, units[keys.argmin(axis=1)], gappy)

    return {
        "fit": (lambda: fresh.fit(X), fit),
        "partial_fit": (lambda: stream.partial_fit(head), lambda: mini.train(dense(head), head.shape[0])),
        "umatrix": (som.umatrix, mini.distance_map),
        "predict": (lambda: som.predict(X), nearest),
        "transform": (lambda: som.transform(X), nearest),
        "hits": (lambda: som.hits(X), nearest),
        "classify": (lambda: classifier.predict(X), nearest),
        "outlier_score": (lambda: som.outlier_score(X), distances),
        "quantization_error": (lambda: som.quantization_error(X), distances),
        "best_units": (lambda: som.best_units(X), two_nearest),
        "topographic_error": (lambda: som.topographic_error(X), two_nearest),
        "impute": (lambda: som.impute(gappy), impute),
    }


def perceptrons(X):
    y, settings = labels(X), {"hidden_layer_sizes": 23, "learning_rate_init": 1e-3, "max_iter": 1, "random_state": 0}

    def calls(library):
        classifier, regressor = (
            library.MLPClassifier(**settings).fit(X[:FITTED_ROWS], y[:FITTED_ROWS]),
            library.MLPRegressor(**settings).fit(X[:FITTED_ROWS], y[:FITTED_ROWS]),
        )
        return {
            "fit": lambda: library.MLPClassifier(**settings).fit(X, y),
            "partial_fit": lambda: regressor.partial_fit(X, y),
            "predict": lambda: classifier.predict(X),
            "predict_proba": lambda: classifier.predict_proba(X),
            "regress": lambda: regressor.predict(X),
        }

    theirs = calls(neural_network)
    return {name: (call, theirs[name]) for name, call in calls(fastnn).items()}


def small_classifiers(X):
    head, y = X[:300], labels(X)[:300]
    masks = fastnn.LPMaskClassifier("squares", penalty=0.01, max_masks=1).fit(head, y)
    cascade, upstart = (
        kind(3, n_candidates=1, early_stopping=False).fit(head, y)
        for kind in (fastnn.CascadeClassifier, fastnn.UpstartClassifier)
    )
    mean, factors = dense(head).mean(axis=0), np.ones((X.shape[1], 6), dense(head).dtype)

    def by_masks():
        cells = np.nan_to_num(dense(X)[:, masks.network_.inputs]) - masks.network_.centres
        return (cells @ factors[: cells.shape[1], :3] + cells**2 @ factors[: cells.shape[1], 3:]).argmax(axis=1)

    def by_units():
        sums = np.nan_to_num((dense(X) - mean) / 2) @ factors
        return special.softmax(sums[:, :3] + np.tanh(sums[:, 3:]), axis=1).argmax(axis=1)

    return {
        "masks": (lambda: masks.predict(X), by_masks),
        "cascade": (lambda: cascade.predict(X), by_units),
        "upstart": (lambda: upstart.predict(X), by_units),
    }


def memories(X):
    """States keep the table's dtype and layout."""
    if sparse.issparse(X) or X.shape[1] < 30:
        return {}
    states = (X > 0).astype(np.asarray(X).dtype) * 2 - 1
    patterns = np.random.default_rng(0).choice([-1, 1], (max(2, min(50, X.shape[1] // 15)), X.shape[1]))
    memory, soft = (
        fastnn.Hopfield("hebb").fit(patterns),
        fastnn.DenseHopfield(beta=1, max_steps=1, similarity="dot").fit(X[:150]),
    )
    P, stored = patterns.astype(np.float32), dense(X[:150])

    def recall():
        return recall_by_products((patterns, np.asarray(states), None))()

    def energy():
        return np.square(np.asarray(states, np.float32) @ P.T).sum(axis=1)

    box, probes = fastnn.BrainStateInABox("hebb", max_steps=3).fit(patterns), states / 4

    def in_a_box():
        x, Z = np.asarray(probes, np.float64), patterns.astype(np.float64)
        for _ in range(3):
            x = np.clip(x + 0.5 * (x @ Z.T @ Z - len(Z) * x) / Z.shape[1], -1, 1)
        return x

    return {
        "box": (lambda: box.recall(probes), in_a_box),
        "recall": (lambda: memory.recall(states), recall),
        "energy": (lambda: memory.energy(states), energy),
        "dense": (lambda: soft.recall(X), lambda: special.softmax(dense(X) @ stored.T, axis=1) @ stored),
    }


FAMILIES = {"SOM": maps, "MLP": perceptrons, "predict": small_classifiers, "Hopfield": memories}
