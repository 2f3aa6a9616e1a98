"""Filling the compile cache ahead of use."""

import warnings
from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse

from .constructive.cascade import CascadeRegressor
from .data.arguments import check_choice
from .data.types import Matrix
from .forecast.forecaster import MLPForecaster
from .hopfield.box import BrainStateInABox
from .hopfield.dense import DenseHopfield
from .hopfield.memory import Hopfield
from .hopfield.minimize import minimize_energy
from .masks.classifier import LPMaskClassifier
from .mlp.regressor import MLPRegressor
from .som.map import SOM


def _tables(X: np.ndarray) -> list[Matrix]:
    """The forms that kernels tell apart, large enough for the paths that small tables skip."""
    incomplete = np.where(X > 1.5, np.nan, X)
    dense = [form.astype(dtype) for form in (X, np.asfortranarray(incomplete)) for dtype in (np.float32, np.float64)]
    return [*dense, sparse.csr_array(X * (X > 1))]


def _maps(X: np.ndarray) -> None:
    variants: list[dict] = [{"neighborhood": "bubble"}, {"metric": "cosine"}, {"metric": "manhattan"}]
    for table in _tables(X):
        for options in [{}, {"algorithm": "online"}, *variants]:
            som = SOM((22, 22), n_epochs=1, **options).fit(table)
            som.topographic_error(table)
            som.predict(table[:1])
        SOM(scale="standard").fit(table[:300])


def _mlps(X: np.ndarray) -> None:
    for table in _tables(X):
        for dtype in "float32", "float64":
            model = MLPRegressor(hidden_layer_sizes=4, max_iter=1, early_stopping=True, dtype=dtype).fit(table, X[:, 0])
            for rows in table, table[:1]:
                model.encode(rows)
                model._outputs(rows, True), model.predict(rows)
    CascadeRegressor(0).fit(X[:50], X[:50, 0])


def _memories(X: np.ndarray) -> None:
    states = X[:100] > 0
    for rule in "projection", "hebb", "storkey":
        for count in 3, 100:
            Hopfield(rule).fit(states[:count]).recall(states)
        for dtype in np.float32, np.float64:
            Hopfield(rule).fit(states[:3].astype(dtype))
        BrainStateInABox(rule).fit(states[:3]).recall(states)
    wide = np.resize(states, (2, 2**15))
    Hopfield("hebb").fit(wide).recall(wide)
    Hopfield("incremental", n_increments=10**5).fit(states[:2]).recall(states)
    for patterns, memory in (
        (states, DenseHopfield(beta=1)),
        (states, DenseHopfield(beta=5)),
        (X[:100], DenseHopfield()),
        (X[:100].astype(np.float32), DenseHopfield()),
    ):
        memory.fit(patterns)
        memory.recall(patterns.astype(np.float32))
        memory.recall(patterns.astype(np.float64))


def _annealing(X: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    for density in 0.02, 1:
        for size in 1, 100, 10**4, 10**7, 0.5:
            weights = np.triu(size * rng.integers(-1, 2, (200, 200)) * (rng.random((200, 200)) < density), 1)
            for noise in 0, 0.1:
                couplings = weights * (1 + noise * rng.random(weights.shape))
                minimize_energy(couplings + couplings.T, n_sweeps=2)


def _forecasters(X: np.ndarray) -> None:
    MLPForecaster(hidden_layer_sizes=4).fit(np.sin(np.arange(100)) + X[:100, 0]).predict_interval(2)


def _masks(X: np.ndarray) -> None:
    model = LPMaskClassifier("linear", penalty=0.01, max_masks=2).fit(X[:600], abs(X[:600, 0]) > 1)
    for table in _tables(X):
        model.predict(table)


FAMILIES: dict[str, Callable[[np.ndarray], None]] = {
    "som": _maps,
    "mlp": _mlps,
    "hopfield": _memories,
    "annealing": _annealing,
    "forecast": _forecasters,
    "masks": _masks,
}


def fill_cache(families: str | Iterable[str] = tuple(FAMILIES)) -> None:
    """Compile the kernels for every dtype and layout, and save them, as when building a container image.

    The cache serves only processors of the same model.

    Parameters
    ----------
    families : str or list of str
        Some of "som", "mlp", "hopfield", "annealing", "forecast" and "masks".
    """
    names = [
        check_choice("families", name, FAMILIES) for name in ([families] if isinstance(families, str) else families)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in names:
            FAMILIES[name](np.random.default_rng(0).normal(size=(3000, 40)))
