"""scikit-learn's fitted attributes, as they follow from the networks."""

from collections.abc import Callable
from typing import NamedTuple, SupportsIndex

import numpy as np

from ..data.types import TableLike
from .networks import Networks

# The rows of a layer's matrix.
WEIGHTS = slice(-1)
BIASES = -1


class Summary(NamedTuple):
    """Curves and losses are means over the networks."""

    hidden_layer_sizes_: tuple[int, ...]
    n_networks_: int
    n_layers_: int
    n_outputs_: int
    out_activation_: str
    n_iter_: int
    t_: int
    loss_curve_: list[float]
    loss_: float
    best_loss_: float
    validation_loss_curve_: list[float] | None
    validation_scores_: list[float] | None
    best_validation_score_: float | None


def summarize(networks: Networks) -> Summary:
    histories = networks.histories
    loss_curve = _mean_curve([history.losses for history in histories])
    scores = [history.best_validation_score for history in histories if history.best_validation_score is not None]
    return Summary(
        hidden_layer_sizes_=networks.widths[1:-1],
        n_networks_=len(networks),
        n_layers_=len(networks.widths),
        n_outputs_=networks.widths[-1],
        out_activation_=networks.output,
        n_iter_=max(history.n_epochs for history in histories),
        t_=max(history.n_rows for history in histories),
        loss_curve_=loss_curve,
        loss_=loss_curve[-1] if loss_curve else np.nan,
        best_loss_=sum(history.best_loss for history in histories) / len(histories),
        validation_loss_curve_=_mean_curve([history.validation_losses for history in histories]) or None,
        validation_scores_=_mean_curve([history.validation_scores for history in histories]) or None,
        best_validation_score_=sum(scores) / len(scores) if scores else None,
    )


def _mean_curve(curves: list[list[float]]) -> list[float]:
    """A network that stopped early counts with its last value."""
    if len(curves) == 1:
        return curves[0]
    length = max(map(len, curves))
    extended = [curve + curve[-1:] * (length - len(curve)) for curve in curves if curve]
    return np.mean(extended, axis=0).tolist() if extended else []


class LayerViews(list):
    """Views of each layer's `WEIGHTS` or `BIASES`. Assigning to an item gives the model that array."""

    def __init__(
        self, rows: slice | int, get_networks: Callable[[], Networks], set_networks: Callable[[Networks], None]
    ) -> None:
        super().__init__(layer[rows] for layer in get_networks().layers())
        self._rows = rows
        self._get_networks = get_networks
        self._set_networks = set_networks

    def __setitem__(self, index: SupportsIndex | slice, value: TableLike) -> None:
        networks = self._get_networks()
        if len(networks) > 1:
            raise ValueError("An average of networks takes no new weights. Fit one network, with n_networks=1.")
        networks = networks.copy()  # So that views handed out earlier keep their values.
        views = [layer[self._rows] for layer in networks.layers()]
        changed = views[index] if isinstance(index, slice) else [views[index]]
        arrays = value if isinstance(index, slice) else [value]
        for view, array in zip(changed, arrays, strict=True):
            if np.shape(array) != view.shape or not np.isfinite(array).all():
                raise ValueError(
                    f"These weights must be finite and of shape {view.shape}; got shape {np.shape(array)}."
                )
            view[:] = array
        self._set_networks(networks)
        super().__setitem__(slice(None), views)

    def __reduce__(self) -> tuple:
        return list, (list(self),)
