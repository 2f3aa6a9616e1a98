"""Line plots: training, recall and capacity."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..data.types import TableLike
from ..hopfield.capacity import CapacityCurve
from ..hopfield.memory import Hopfield
from .canvas import axes_or_new

_HEBB_CAPACITY = 0.138


def training_curve(model: BaseEstimator, ax: Axes | None = None) -> Axes:
    """A map's quantization error, or an MLP's training and validation loss, against the epoch.

    Parameters
    ----------
    model : SOM, MLPClassifier or MLPRegressor
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    check_is_fitted(model)
    if not hasattr(model, "loss_curve_") and not hasattr(model, "training_curve_"):
        raise ValueError(f"This {type(model).__name__} has no training curve. A map gets one from fit.")
    ax = axes_or_new(ax)
    if hasattr(model, "training_curve_"):
        ax.plot(model.training_curve_, marker=".")
        ax.set_ylabel("Quantization error")
    else:
        for name, curve in ("Training", model.loss_curve_), ("Validation", model.validation_loss_curve_):
            if curve:
                ax.plot(np.arange(1, len(curve) + 1), curve, label=name, marker="." if len(curve) < 50 else None)
        ax.set_ylabel("Loss")
        ax.legend()
    ax.set_xlabel("Epoch")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def energy_path(memory: Hopfield, probe: TableLike, ax: Axes | None = None) -> Axes:
    """The energy of one probe as a `Hopfield` memory recalls it.

    Parameters
    ----------
    memory : Hopfield
    probe : array-like
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    energies = memory.energy_path(probe)
    ax = axes_or_new(ax)
    ax.plot(energies, drawstyle="steps-post", marker="." if len(energies) < 50 else None)
    ax.set(xlabel="Sweeps" if memory.update == "sync" else "Neurons flipped", ylabel="Energy")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def capacity(curve: CapacityCurve, ax: Axes | None = None) -> Axes:
    """The result of `capacity_curve`.

    Parameters
    ----------
    curve : CapacityCurve
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    ax = axes_or_new(ax)
    ax.plot(curve.loads, curve.overlaps, marker="o", label="Mean overlap")
    ax.plot(curve.loads, curve.recalled, marker=".", label="Share recalled")
    ax.axvline(_HEBB_CAPACITY, color="grey", linestyle=":", label="Hebb's limit")
    ax.set(xlabel="Patterns per neuron", ylim=(-0.03, 1.03))
    ax.legend()
    return ax


def search(model: BaseEstimator, ax: Axes | None = None) -> Axes:
    """Each candidate of a `NetworkSearch` or `ForecasterSearch`: its loss against its number of parameters.

    Parameters
    ----------
    model : NetworkSearch or ForecasterSearch
    ax : Axes or None
        By default a new figure.

    Returns
    -------
    ax : Axes
    """
    check_is_fitted(model)
    _, sizes, losses, errors = model.results_.values()
    ax = axes_or_new(ax)
    is_cv = model.criterion == "cv"
    ax.errorbar(sizes, losses, errors if is_cv else None, fmt="o", markersize=4, capsize=2, label="Candidates")
    ax.plot(sizes[model.best_index_], losses[model.best_index_], "o", markersize=12, fillstyle="none", label="Chosen")
    if is_cv:
        ax.axhline(model.threshold_, color="grey", linestyle=":", label="Lowest plus one standard error")
    ax.set(xscale="log", xlabel="Parameters", ylabel="Cross-validated loss" if is_cv else model.criterion.upper())
    ax.legend()
    return ax
