"""What a fitted perceptron holds and computes."""

import copy
from typing import Any

import numpy as np

from ..data.arguments import check_threads
from ..data.encoder import Encoder
from ..data.fitting import check_fitted
from ..data.tables import match_columns
from ..kernels.arrays import kernel_rows
from ..kernels.mlp import ALL_ROWS, predict, predict_rows
from .networks import Networks

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Up to this many multiply-adds, a plain array goes straight to the kernel on the calling thread.
_DIRECT_WORK = 5e6


def _mean_curve(curves: list[list[float]]) -> list[float]:
    """A network that stopped early counts with its last value."""
    if len(curves) == 1:
        return curves[0]
    length = max(map(len, curves))
    return np.mean(
        [curve + curve[-1:] * (length - len(curve)) for curve in curves if curve or not length], axis=0
    ).tolist()


class _LayerParts(list):
    """Views of a model's weights or biases. Assigning to an item gives the model that array."""

    def __init__(self, model: "FittedMLP", rows: Any) -> None:
        check_fitted(model)
        super().__init__(layer[rows] for layer in model._networks_.layers())
        self._model, self._rows = model, rows

    def __setitem__(self, index: Any, value: Any) -> None:
        if len(self._model._networks_) > 1:
            raise ValueError("An average of networks takes no new weights. Fit one network, with n_networks=1.")
        networks = self._model._networks_.chosen([0])  # A copy, so that views handed out earlier keep their values.
        views = [layer[self._rows] for layer in networks.layers()]
        for view, array in (
            zip(views[index], value, strict=True) if isinstance(index, slice) else [(views[index], value)]
        ):
            if np.shape(array) != view.shape or not np.isfinite(array).all():
                raise ValueError(
                    f"These weights must be finite and of shape {view.shape}; got shape {np.shape(array)}."
                )
            view[:] = array
        self._model._networks_ = networks
        super().__setitem__(slice(None), views)

    def __reduce__(self) -> tuple:
        return list, (list(self),)


class FittedMLP:
    """The attributes and forward pass that the classifier and the regressor share."""

    n_threads: int | None
    _networks_: Networks
    _encoder_: Encoder
    _n_columns_: int  # Of the outputs: for two classes, one more than the network has.
    # Class defaults, so that the direct path of an unfitted model is simply not taken.
    _direct_width_ = _direct_rows_ = -1

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_networks_")

    def _adopt(self, networks: Networks) -> None:
        """Take trained networks, and set the attributes that follow from them."""
        self._networks_, histories = networks, networks.histories
        self._direct_width_ = networks.widths[0] if self._encoder_.is_plain else -1
        self._direct_rows_ = max(1, int(_DIRECT_WORK / networks.parameters.size))
        self.hidden_layer_sizes_, self.n_networks_ = networks.widths[1:-1], len(networks)
        self.n_layers_ = len(networks.widths)
        self.n_outputs_ = networks.widths[-1]
        self.out_activation_ = networks.output
        self.n_iter_, self.t_ = max(h.n_epochs for h in histories), max(h.n_rows for h in histories)
        self.loss_curve_ = _mean_curve([h.losses for h in histories])
        self.loss_ = self.loss_curve_[-1] if self.loss_curve_ else np.nan
        self.best_loss_ = sum(h.best_loss for h in histories) / len(histories)
        self.validation_loss_curve_ = _mean_curve([h.validation_losses for h in histories]) or None
        self.validation_scores_ = _mean_curve([h.validation_scores for h in histories]) or None
        scores = [h.best_validation_score for h in histories if h.best_validation_score is not None]
        self.best_validation_score_ = sum(scores) / len(scores) if scores else None

    @property
    def coefs_(self) -> list[np.ndarray]:
        """Each layer's weights. An average of networks appears as the one wide network that it equals."""
        return _LayerParts(self, slice(-1))

    @coefs_.setter
    def coefs_(self, arrays: list[np.ndarray]) -> None:
        self.coefs_[:] = arrays

    @property
    def intercepts_(self) -> list[np.ndarray]:
        """Each layer's biases."""
        return _LayerParts(self, -1)

    @intercepts_.setter
    def intercepts_(self, arrays: list[np.ndarray]) -> None:
        self.intercepts_[:] = arrays

    @property
    def n_parameters_(self) -> int:
        """The weights and biases that are not zero, in all the networks."""
        check_fitted(self)
        return self._networks_.n_parameters

    @property
    def estimators_(self) -> list[Any]:
        """A fitted model for each network, sharing its weights with this one."""
        check_fitted(self)
        members = [copy.copy(self) for _ in range(len(self._networks_))]
        for index, member in enumerate(members):
            vars(member)["n_networks"] = 1
            member._adopt(self._networks_.member(index))
        return members

    @property
    def input_names_(self) -> list[str]:
        """What each column of `encode(X)` stands for."""
        check_fitted(self)
        return self._encoder_.input_names()

    def encode(self, X: Any) -> Any:
        """X as the first layer sees it."""
        check_fitted(self)
        table, dtype = match_columns(self, X), self._networks_.parameters.dtype
        return self._encoder_.encode(table, dtype, check_threads(self.n_threads))

    def _outputs(self, X: Any, keeps_float32: bool) -> np.ndarray:
        if (
            type(X) is np.ndarray
            and X.ndim == 2
            and X.shape[1] == self._direct_width_
            and 0 < len(X) <= self._direct_rows_
            and ((dtype := X.dtype) is FLOAT32 or dtype is FLOAT64)
            and X.flags.carray
        ):
            rows, networks = X.view(), self._networks_
            rows.setflags(False)  # type: ignore[call-arg]  # A keyword would take a tenth longer.
            out = np.empty((len(X), self._n_columns_), dtype if keeps_float32 else FLOAT64)
            if predict_rows(ALL_ROWS, rows, None, self._encoder_.scaling, networks.layout, networks.parameters, out):
                return out
        return self._checked_outputs(X, keeps_float32)

    def _checked_outputs(self, X: Any, keeps_float32: bool) -> np.ndarray:
        check_fitted(self)
        table, n_threads = match_columns(self, X), check_threads(self.n_threads)
        networks, encoder = self._networks_, self._encoder_
        is_float32 = keeps_float32 and table.matrix is not None and table.matrix.dtype == FLOAT32
        out = np.empty((table.shape[0], self._n_columns_), FLOAT32 if is_float32 else FLOAT64)
        for rows, block in encoder.unscaled_blocks(table, n_threads):
            if not predict(
                kernel_rows(block), encoder.scaling, networks.layout, networks.parameters, out[rows], n_threads
            ):
                encoder.check(table)
                raise ValueError("The network's outputs overflowed: X has values far beyond those it was fitted on.")
        return out
