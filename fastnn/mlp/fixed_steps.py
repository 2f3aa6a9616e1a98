"""Training a small network for a fixed number of steps in one call, for models that need hundreds of them."""

import numpy as np

from ..kernels.mlp import Solver
from ..kernels.random import shuffle
from .examples import Examples, make_trainer
from .networks import Networks


def train_fixed_steps(network: Networks, examples: Examples, solver: Solver, n_steps: int, batch_size: int) -> None:
    """Train in place on a cosine schedule. Every used row is drawn equally often, to within one."""
    batch_size = min(batch_size, len(examples.used))
    seed = network.histories[0].seed
    order = examples.used.copy()
    shuffle(order, seed)
    order = np.resize(order, n_steps * batch_size)
    if batch_size < len(examples.used):
        shuffle(order, ~seed)
    make_trainer(network, examples, batch_size).run_epoch(order, solver._replace(cosine_steps=n_steps))
