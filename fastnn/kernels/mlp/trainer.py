"""The buffers and threads of one network's training."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import CsrRows, aligned_zeros, frozen, padded_zeros
from ..phases import task_board
from ..threads import WORK_PER_CALL, run_together
from .layout import STRIDE, VALUES, WIDTH, n_padded_parameters, without_input_level
from .solvers import GRADIENT, LOSS, Solver
from .state import LEVEL, N_ROWS, SLAB_ROWS, TASK, Examples, State
from .steps import train_chunks

_MOST_CHUNK_ROWS = 768
# Epochs are grouped, up to this many and this much work, because a call costs more than a small epoch.
_MOST_EPOCHS, _WORK_PER_GROUP = 16, 2e8
# A thread must have this many multiply-adds in a step to outweigh waiting for the others and sharing their caches.
_WORK_PER_THREAD = 4e5
_ROWS_PER_THREAD, _ROWS_PER_SHARD = 12, 56


def _slabs(layout: np.ndarray, n_tasks: int) -> np.ndarray:
    """Cut the layers into slabs, and deal them out, largest first, to the task with the least so far."""
    slabs = np.array(
        [
            (level, first, min(SLAB_ROWS, fan_in - first) or 1, 0)
            for level, fan_in in enumerate(layout[:-1, WIDTH].tolist(), start=1)
            for first in [*range(0, fan_in, SLAB_ROWS), fan_in]
        ],
        np.intp,
    )
    if n_tasks > 1:
        costs, loads = slabs[:, N_ROWS] * layout[slabs[:, LEVEL], STRIDE], np.zeros(n_tasks)
        for slab in np.argsort(-costs, kind="stable"):
            slabs[slab, TASK] = task = loads.argmin()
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
    output, or for a softmax one column of class numbers. `between_calls` runs a few times a second, and may raise.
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
        huber: float = np.inf,
        n_threads: int = 1,
        between_calls: Callable[[], None] = lambda: None,
    ) -> None:
        dtype, widths = parameters.dtype, layout[:, WIDTH]
        self._sparse: CsrRows | None
        self._sparse, dense = (X, np.empty((0, 0))) if isinstance(X, CsrRows) else (None, X)
        weights = frozen(np.empty(0) if weights is None else weights, np.float64)
        self._rows: tuple[Any, ...] = (frozen(dense), scaling, frozen(targets, dtype), weights)
        self._batch_size, self._huber, self._between_calls = int(batch_size), float(huber), between_calls
        capacity = min(self._batch_size, _MOST_CHUNK_ROWS)
        self._chunk_work = 3 * (capacity + 20) * int(widths[:-1] @ layout[1:, STRIDE]) + 3000 * capacity
        worth = min(self._chunk_work / _WORK_PER_THREAD, capacity / _ROWS_PER_THREAD)
        n_shards = 0 if self._sparse is not None else _shard_count(layout, capacity, worth)
        self.n_threads = max(1, min(n_threads, n_shards or int(worth)))
        if self._sparse is not None:
            layout = without_input_level(layout)
        size = capacity * int(layout[-1, VALUES] + layout[-1, STRIDE])
        slabs = _slabs(layout, self.n_threads)
        # A thread holds one matrix at a time: a slab's gradient, or the transpose of a layer after the first.
        strides = layout[1:, STRIDE]
        matrix = int(max([SLAB_ROWS * strides.max(), *(strides[:-1] * strides[1:])]))
        self._state = State(
            layout,
            parameters,
            moments[0],
            moments[1],
            aligned_zeros(len(parameters), np.float64),
            padded_zeros(n_shards, len(parameters), dtype),
            capacity,
            aligned_zeros(size, dtype),
            aligned_zeros(size, dtype),
            slabs,
            np.zeros((_MOST_EPOCHS, capacity)),
            np.zeros((len(slabs), _MOST_EPOCHS)),
            1.0 - dropout,
            *(
                padded_zeros(self.n_threads, n, dtype)
                for n in (matrix, capacity * targets.shape[1], capacity, capacity)
            ),
        )

    def run_epoch(
        self, order: np.ndarray, solver: Solver, steps: tuple[int, int] = (0, 0), seed: int = 0
    ) -> tuple[float, float]:
        """Take a step on each batch of the rows in `order`, and return the mean loss and the mean penalty.

        `steps` is how many steps came before: in all, and in the present schedule. `seed` is for dropout.
        """
        losses, penalties = self.run_epochs(order[None], solver, steps, seed)
        return losses[0], penalties[0]

    def most_epochs(self, n_rows: int) -> int:
        """How many epochs of this length `run_epochs` takes at once."""
        return max(1, min(_MOST_EPOCHS, int(_WORK_PER_GROUP * self._state.capacity / (n_rows * self._chunk_work))))

    def run_epochs(
        self, orders: np.ndarray, solver: Solver, steps: tuple[int, int] = (0, 0), seed: int = 0
    ) -> tuple[list[float], list[float]]:
        """As `run_epoch` for each row of `orders`, with the seed falling by one from each to the next."""
        state = self._state
        weights = self._rows[3]
        batch_size = self._batch_size
        n_epochs, n_rows = orders.shape
        if n_epochs > _MOST_EPOCHS:
            raise ValueError(f"A call takes at most {_MOST_EPOCHS} epochs.")
        totals = np.add.reduceat(weights[orders], np.arange(0, n_rows, batch_size), 1) if len(weights) else np.empty(0)
        rows = (frozen(orders.ravel(), np.intp), batch_size, totals.ravel(), self._huber, n_epochs)
        examples, (n_whole, rest) = Examples(*self._rows, *rows), divmod(n_rows, batch_size)  # type: ignore[call-arg]
        n_chunks = n_epochs * (n_whole * -(-batch_size // state.capacity) + -(-rest // state.capacity))
        per_call = max(1, int(WORK_PER_CALL * self.n_threads / self._chunk_work))
        losses = state.losses[:n_epochs]
        losses[:] = state.penalties[:] = 0
        for first in range(0, n_chunks, per_call):
            self._between_calls()
            arguments = (examples, self._sparse, state, solver, (first, min(first + per_call, n_chunks)), steps, seed)
            run_together(train_chunks, self.n_threads, task_board(self.n_threads), *arguments)
        return (losses.sum(axis=1) / n_rows).tolist(), (state.penalties.sum(axis=0)[:n_epochs] / n_rows).tolist()

    def loss(self, order: np.ndarray) -> float:
        """The mean loss, without penalty or dropout. With weights, the batch must hold all the rows."""
        return self.run_epoch(order, Solver(LOSS))[0]

    def loss_and_gradient(self, order: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss of one batch and its gradient, laid out like the parameters, without the penalty."""
        loss = self.run_epoch(order, Solver(GRADIENT))[0]
        gradient = self._state.gradient.copy()
        self._state.gradient[:] = 0
        return loss, gradient
