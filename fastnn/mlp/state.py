"""A fitted MLP: its encoders and its networks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..data.encoder import InputEncoder
from ..data.tables import Table
from ..data.target_encoders import TargetEncoder
from ..kernels.arrays import kernel_rows
from ..kernels.mlp import predict
from .losses import Loss
from .networks import Networks


class FittedMLP(NamedTuple):
    input_encoder: InputEncoder
    target_encoder: TargetEncoder
    loss: Loss
    networks: Networks

    def outputs(self, table: Table, dtype: DTypeLike, n_threads: int) -> np.ndarray:
        """The probabilities, or the scaled predictions, for a table with the fitted columns."""
        encoder = self.input_encoder
        networks = self.networks
        outputs = np.empty((table.shape[0], self.target_encoder.n_columns), dtype)
        for rows, block in encoder.unscaled_blocks(table, n_threads):
            is_finite = predict(
                kernel_rows(block), encoder.scaling, networks.layout, networks.parameters, outputs[rows], n_threads
            )
            if not is_finite:
                encoder.check(table)
                raise ValueError("The network's outputs overflowed: X has values far beyond those it was fitted on.")
        return outputs
