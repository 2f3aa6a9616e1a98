"""Training a small network for a fixed number of steps in one call, for models that need hundreds of them."""

import numpy as np

from ..kernels.arrays import kernel_rows
from ..kernels.mlp import Solver, predict
from ..kernels.random import shuffle
from .lessons import Examples, make_trainer
from .networks import Networks


def train_burst(network: Networks, examples: Examples, solver: Solver, n_steps: int, batch_size: int) -> None:
    """Train in place on a cosine schedule. Every used row is drawn equally often, to within one."""
    batch_size, seed = min(batch_size, len(examples.used)), network.histories[0].seed
    order = examples.used.copy()
    shuffle(order, seed)
    order = np.resize(order, n_steps * batch_size)
    if batch_size < len(examples.used):
        shuffle(order, ~seed)
    make_trainer(network, examples, batch_size).run_epoch(order, solver._replace(cosine_steps=n_steps))


def outputs_of(networks: Networks, X: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """The mean outputs for rows that are known to be sound."""
    outputs = np.empty((X.shape[0], networks.widths[-1]))
    predict(kernel_rows(X), scaling, networks.layout, networks.parameters, outputs)
    return outputs
