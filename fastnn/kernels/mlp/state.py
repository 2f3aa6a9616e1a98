"""The arrays of the training kernel."""

from typing import NamedTuple

import numpy as np

from ..jit import inlined

# A *slab* is this many rows of a layer's matrix, or its row of biases. The columns of the table of slabs:
SLAB_ROWS = 24
LAYER, FIRST_ROW, N_ROWS, TASK = range(4)


class Examples(NamedTuple):
    """The rows of one epoch, or of several whose orders follow each other."""

    X: np.ndarray  # Empty if the rows are sparse.
    scaling: np.ndarray
    targets: np.ndarray  # In the network's dtype. For a softmax, one column of class numbers.
    weights: np.ndarray  # Of each row; empty if they are all 1.
    order: np.ndarray
    batch_size: int
    batch_weights: np.ndarray  # The total of each batch; empty if `weights` is.
    loss_kind: int
    loss_parameter: float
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
    losses: np.ndarray  # Summed for each epoch and row of a chunk; they add up to the loss times the rows.
    penalties: np.ndarray  # The same for each slab and epoch.
    keep: float  # The share of hidden units that dropout keeps.
    # Scratch space, a row for each thread.
    matrices: np.ndarray
    targets: np.ndarray
    row_weights: np.ndarray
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
    batch_size = examples.batch_size
    n_rows = len(examples.order) // examples.n_epochs
    n_whole_batches = n_rows // batch_size
    n_left_over = n_rows - n_whole_batches * batch_size
    chunks_per_batch = (batch_size + capacity - 1) // capacity
    chunks_per_epoch = n_whole_batches * chunks_per_batch + (n_left_over + capacity - 1) // capacity

    epoch = number // chunks_per_epoch
    number_in_epoch = number - epoch * chunks_per_epoch
    batch_in_epoch = number_in_epoch // chunks_per_batch
    batch = epoch * (n_whole_batches + (n_left_over > 0)) + batch_in_epoch
    batch_start = epoch * n_rows + batch_in_epoch * batch_size
    batch_stop = min(batch_start + batch_size, (epoch + 1) * n_rows)
    batch_rows = batch_stop - batch_start
    batch_weight = examples.batch_weights[batch] if len(examples.weights) else np.float64(batch_rows)

    start = batch_start + (number_in_epoch - batch_in_epoch * chunks_per_batch) * capacity
    n_chunk_rows = min(capacity, batch_stop - start)
    ends_batch = start + capacity >= batch_stop
    return Chunk(start, n_chunk_rows, batch, batch_rows, batch_weight, ends_batch, epoch, number_in_epoch)
