"""The arrays of the training kernel."""

from typing import NamedTuple

import numpy as np

from ..jit import inlined

# A *slab* is this many rows of a layer's matrix, or its row of biases. The columns of the table of slabs:
SLAB_ROWS = 24
LEVEL, FIRST_ROW, N_ROWS, TASK = range(4)


class Examples(NamedTuple):
    """The rows of an epoch."""

    X: np.ndarray  # Empty if the rows are sparse.
    scaling: np.ndarray
    targets: np.ndarray  # In the network's dtype. For a softmax, one column of class numbers.
    weights: np.ndarray  # Of each row; empty if they are all 1.
    order: np.ndarray
    batch_size: int
    batch_weights: np.ndarray  # The total of each batch; empty if `weights` is.
    huber: float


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
    losses: np.ndarray  # Summed for each place in a chunk; they add up to the epoch's loss times its rows.
    penalties: np.ndarray  # The same for each slab, a cache line apart.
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


@inlined
def chunk_of(examples: Examples, capacity: int, number: int) -> Chunk:
    per_batch = (examples.batch_size + capacity - 1) // capacity
    batch = number // per_batch
    first = batch * examples.batch_size
    start, stop = (
        first + (number - batch * per_batch) * capacity,
        min(first + examples.batch_size, len(examples.order)),
    )
    weight = examples.batch_weights[batch] if len(examples.weights) else np.float64(stop - first)
    return Chunk(start, min(capacity, stop - start), batch, stop - first, weight, start + capacity >= stop)
