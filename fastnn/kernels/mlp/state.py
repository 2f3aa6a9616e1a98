"""The arrays of the training kernel."""

from typing import NamedTuple

import numpy as np

from ..jit import inlined

# A *slab* is this many rows of a layer's matrix, or its row of biases. The columns of the table of slabs:
SLAB_ROWS = 24
LEVEL, FIRST_ROW, N_ROWS, TASK = range(4)


class Examples(NamedTuple):
    """The rows of one epoch, or of several whose orders follow each other."""

    X: np.ndarray  # Empty if the rows are sparse.
    scaling: np.ndarray
    targets: np.ndarray  # In the network's dtype. For a softmax, one column of class numbers.
    weights: np.ndarray  # Of each row; empty if they are all 1.
    order: np.ndarray
    batch_size: int
    batch_weights: np.ndarray  # The total of each batch; empty if `weights` is.
    huber: float
    n_epochs: int = 1


class State(NamedTuple):
    """A network and the buffers that its threads share."""

    layout: np.ndarray
    parameters: np.ndarray
    velocities: np.ndarray
    variances: np.ndarray
    gradient: np.ndarray  # In float64.
    shards: np.ndarray  # The gradient from each shard of a chunk's rows. Empty if rows are not sharded.
    capacity: int
    values: np.ndarray
    deltas: np.ndarray
    slabs: np.ndarray
    losses: np.ndarray  # Summed for each epoch and place in a chunk; they add up to the loss times the rows.
    penalties: np.ndarray  # The same for each slab and epoch.
    keep: float  # The share of hidden units that dropout keeps.
    # Scratch space, a row for each thread.
    matrices: np.ndarray
    targets: np.ndarray
    shares: np.ndarray
    row_losses: np.ndarray


class Chunk(NamedTuple):
    start: int  # In the order.
    n_rows: int
    batch: int
    batch_rows: int
    batch_weight: float
    ends_batch: bool
    epoch: int
    number: int  # In its epoch.


@inlined
def chunk_of(examples: Examples, capacity: int, number: int) -> Chunk:
    batch_size, n_rows = examples.batch_size, len(examples.order) // examples.n_epochs
    per_batch, n_whole = (batch_size + capacity - 1) // capacity, n_rows // batch_size
    n_left = n_rows - n_whole * batch_size
    per_epoch = n_whole * per_batch + (n_left + capacity - 1) // capacity
    epoch = number // per_epoch
    number -= epoch * per_epoch
    batch = number // per_batch
    first = epoch * n_rows + batch * batch_size
    start = first + (number - batch * per_batch) * capacity
    stop = min(first + batch_size, (epoch + 1) * n_rows)
    batch += epoch * (n_whole + (n_left > 0))
    weight = examples.batch_weights[batch] if len(examples.weights) else np.float64(stop - first)
    return Chunk(
        start, min(capacity, stop - start), batch, stop - first, weight, start + capacity >= stop, epoch, number
    )
