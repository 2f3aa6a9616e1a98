"""The buffers and threads of one network's training."""

import math
from collections.abc import Callable

import numpy as np

from ..arrays import CsrRows, aligned_zeros, frozen, padded_zeros
from ..phases import task_board
from ..threads import WORK_PER_CALL, run_together
from .layout import ACTIVATION, STRIDE, VALUES, WIDTH, n_padded_parameters, without_input_layer
from .losses import KernelLoss, checked_loss
from .solvers import GRADIENT, LOSS, Solver
from .state import LAYER, N_ROWS, SLAB_ROWS, TASK, Examples, State
from .steps import train_chunks

_MAX_CHUNK_ROWS = 768
# Epochs are grouped, up to this many and this much work, because a call costs more than a small epoch.
_MAX_EPOCHS = 16
_WORK_PER_GROUP = 2e8
# A thread must have this many multiply-adds in a step to outweigh waiting for the others and sharing their caches.
_WORK_PER_THREAD = 4e5
_ROWS_PER_THREAD = 12
_ROWS_PER_SHARD = 56
_NO_WEIGHTS = np.empty(0)
_LOSS_ONLY = Solver(LOSS)


def _slabs(layout: np.ndarray, n_tasks: int) -> np.ndarray:
    """Cut the layers into slabs, and deal them out, largest first, to the task with the least so far."""
    rows = []
    for layer, fan_in in enumerate(layout[:-1, WIDTH].tolist(), start=1):
        rows += [(layer, first, min(SLAB_ROWS, fan_in - first), 0) for first in range(0, fan_in, SLAB_ROWS)]
        rows.append((layer, fan_in, 1, 0))  # The biases.
    slabs = np.array(rows, np.intp)
    if n_tasks > 1:
        costs = slabs[:, N_ROWS] * layout[slabs[:, LAYER], STRIDE]
        loads = np.zeros(n_tasks)
        for slab in np.argsort(-costs, kind="stable"):
            task = loads.argmin()
            slabs[slab, TASK] = task
            loads[task] += costs[slab]
    return slabs


def _shard_count(layout: np.ndarray, capacity: int, n_worthwhile: float) -> int:
    """As many shards as leave each more values than the network has weights, or 0 if that is not even two."""
    most = min(
        n_worthwhile, capacity / _ROWS_PER_SHARD, 2 * capacity * layout[:, STRIDE].sum() / n_padded_parameters(layout)
    )
    # A power of two shares out evenly on the usual numbers of cores.
    return 2 ** int(math.log2(most)) if most >= 2 else 0


class Trainer:
    """Trains one network's `parameters` in place on one set of rows.

    `moments` holds the solver's two running averages, each as long as the parameters. `targets` has a column for each
    output, or for a softmax one column of class indices. By default the `loss` follows from the output activation.
    `between_calls` runs a few times a second, and may raise.
    """

    def __init__(
        self,
        layout: np.ndarray,
        parameters: np.ndarray,
        moments: np.ndarray,
        X: np.ndarray | CsrRows,
        scaling: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        *,
        batch_size: int,
        dropout: float = 0.0,
        loss: KernelLoss | None = None,
        n_threads: int = 1,
        between_calls: Callable[[], None] = lambda: None,
    ) -> None:
        dtype = parameters.dtype
        self._sparse = X if isinstance(X, CsrRows) else None
        self._dense = frozen(np.empty((0, 0)) if isinstance(X, CsrRows) else X)
        self._scaling = scaling
        self._targets = frozen(targets, dtype)
        self._weights = frozen(np.empty(0) if weights is None else weights, np.float64)
        self._batch_size = int(batch_size)
        self._loss = checked_loss(loss, int(layout[-1, ACTIVATION]))
        self._between_calls = between_calls

        capacity = min(self._batch_size, _MAX_CHUNK_ROWS)
        strides = layout[1:, STRIDE]
        n_weights = int(layout[:-1, WIDTH] @ strides)
        # In multiply-adds: three products for each row, an update that costs as much as 20 rows, and each row's loss.
        self._chunk_work = 3 * (capacity + 20) * n_weights + 3000 * capacity
        worthwhile_threads = min(self._chunk_work / _WORK_PER_THREAD, capacity / _ROWS_PER_THREAD)
        n_shards = _shard_count(layout, capacity, worthwhile_threads) if self._sparse is None else 0
        self.n_threads = max(1, min(n_threads, n_shards or int(worthwhile_threads)))

        if self._sparse is not None:
            layout = without_input_layer(layout)
        n_values = capacity * int(layout[-1, VALUES] + layout[-1, STRIDE])
        slabs = _slabs(layout, self.n_threads)
        # A thread holds one matrix at a time: a slab's gradient, or the transpose of a layer after the first.
        matrix_size = int(max([SLAB_ROWS * strides.max(), *(strides[:-1] * strides[1:])]))
        self._state = State(
            layout=layout,
            parameters=parameters,
            velocities=moments[0],
            variances=moments[1],
            gradient=aligned_zeros(len(parameters), np.float64),
            shards=padded_zeros(n_shards, len(parameters), dtype),
            capacity=capacity,
            values=aligned_zeros(n_values, dtype),
            deltas=aligned_zeros(n_values, dtype),
            slabs=slabs,
            losses=np.zeros((_MAX_EPOCHS, capacity)),
            penalties=np.zeros((len(slabs), _MAX_EPOCHS)),
            keep=1.0 - dropout,
            matrices=padded_zeros(self.n_threads, matrix_size, dtype),
            targets=padded_zeros(self.n_threads, capacity * targets.shape[1], dtype),
            row_weights=padded_zeros(self.n_threads, capacity, dtype),
            row_losses=padded_zeros(self.n_threads, capacity, dtype),
        )

    def run_epoch(
        self, order: np.ndarray, solver: Solver, steps: tuple[int, int] = (0, 0), seed: int = 0
    ) -> tuple[float, float]:
        """Take a step on each batch of the rows in `order`, and return the mean loss and the mean penalty.

        `steps` is how many steps came before: in all, and in the present schedule. `seed` is for dropout.
        """
        losses, penalties = self.run_epochs(order[None], solver, steps, seed)
        return losses[0], penalties[0]

    def max_epochs(self, n_rows: int) -> int:
        """How many epochs of this length `run_epochs` takes at once."""
        return max(1, min(_MAX_EPOCHS, int(_WORK_PER_GROUP * self._state.capacity / (n_rows * self._chunk_work))))

    def run_epochs(
        self, orders: np.ndarray, solver: Solver, steps: tuple[int, int] = (0, 0), seed: int = 0
    ) -> tuple[list[float], list[float]]:
        """As `run_epoch` for each row of `orders`, with the seed falling by one from each to the next."""
        state = self._state
        n_epochs, n_rows = orders.shape
        if n_epochs > _MAX_EPOCHS:
            raise ValueError(f"A call takes at most {_MAX_EPOCHS} epochs.")
        examples = self._examples(orders)
        n_whole_batches, n_left_over = divmod(n_rows, self._batch_size)
        chunks_per_batch = math.ceil(self._batch_size / state.capacity)
        n_chunks = n_epochs * (n_whole_batches * chunks_per_batch + math.ceil(n_left_over / state.capacity))
        chunks_per_call = max(1, int(WORK_PER_CALL * self.n_threads / self._chunk_work))

        state.losses[:n_epochs] = 0
        state.penalties[:] = 0
        for first in range(0, n_chunks, chunks_per_call):
            self._between_calls()
            chunks = (first, min(first + chunks_per_call, n_chunks))
            # A named tuple of steps would compile the kernel a second time.
            arguments = (examples, self._sparse, state, solver, chunks, tuple(steps), seed)
            run_together(train_chunks, self.n_threads, task_board(self.n_threads), *arguments)
        losses = state.losses[:n_epochs].sum(axis=1).tolist()
        penalties = state.penalties.sum(axis=0).tolist()[:n_epochs]
        return [loss / n_rows for loss in losses], [penalty / n_rows for penalty in penalties]

    def _examples(self, orders: np.ndarray) -> Examples:
        n_epochs, n_rows = orders.shape
        batch_weights = _NO_WEIGHTS
        if len(self._weights):
            batch_starts = np.arange(0, n_rows, self._batch_size)
            batch_weights = np.add.reduceat(self._weights[orders], batch_starts, axis=1).ravel()
        return Examples(
            self._dense,
            self._scaling,
            self._targets,
            self._weights,
            frozen(orders.ravel(), np.intp),
            self._batch_size,
            batch_weights,
            self._loss.kind,
            float(self._loss.parameter),
            n_epochs,
        )

    def loss(self, order: np.ndarray) -> float:
        """The mean loss, without penalty or dropout. With weights, the batch must hold all the rows."""
        return self.run_epoch(order, _LOSS_ONLY)[0]

    def loss_and_gradient(self, order: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss of one batch and its gradient, laid out like the parameters, without the penalty."""
        loss = self.run_epoch(order, Solver(GRADIENT))[0]
        gradient = self._state.gradient.copy()
        self._state.gradient[:] = 0
        return loss, gradient
