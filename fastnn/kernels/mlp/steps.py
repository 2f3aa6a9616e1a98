"""The training kernel: many mini-batches to a call.

A step has two phases. First the rows are shared out for the forward and backward passes. Then the slabs of weights
are, for the gradient and the update. A small network has fewer weights than its batch has values, so there each fixed
*shard* of the rows works out its own gradient, and less passes between the cores. Either way each number is computed
in one order, whatever the number of threads. A batch that is too large for the buffers goes in chunks, whose
gradients add up in float64.

Every thread runs `train_chunks`, and takes its *tasks* of each *phase* from a shared *board*, as `phases.py` explains.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import CsrRows, round_up
from ..jit import always_inlined, inlined, kernel_without_allocation
from ..phases import NO_TASK, join, next_task
from ..random import random_bits
from ..simd import TILE_ROWS, flat
from .gradients import add_shards, is_bias, scatter_sparse_gradient, slab_gradient, slab_rows, step_slab
from .inputs import sparse_layer, take_rows
from .layout import STRIDE, WEIGHTS, WIDTH
from .losses import CROSS_ENTROPY, elementwise_loss, softmax_loss
from .passes import Block, backward, forward, span
from .solvers import LOSS, Rates, Solver, step_rates
from .state import LAYER, TASK, Chunk, Examples, State, chunk_of


class _Scratch(NamedTuple):
    """One thread's own buffers."""

    matrix: np.ndarray
    targets: np.ndarray
    row_weights: np.ndarray
    row_losses: np.ndarray


@inlined
def _score_rows(examples: Examples, state: State, chunk: Chunk, block: Block, scratch: _Scratch) -> None:
    """Add up the block's losses, and write the output layer's deltas."""
    _, targets, row_weights, losses = scratch
    n_targets = examples.targets.shape[1]
    for index in range(block.n_rows):
        row = examples.order[chunk.start + block.first + index]
        row_weights[index] = (examples.weights[row] if len(examples.weights) else 1.0) * (1 / chunk.batch_weight)
        for k in range(n_targets):
            targets[index * n_targets + k] = examples.targets[row, k]

    layout = state.layout
    last = len(layout) - 1
    rows = (span(layout, last, block)[0], block.n_rows, layout[last, STRIDE], layout[last, WIDTH])
    if examples.loss_kind == CROSS_ENTROPY:
        softmax_loss(state.values, state.deltas, rows, targets, row_weights, losses)
    else:
        elementwise_loss(
            state.values, state.deltas, rows, targets, row_weights, losses, examples.loss_kind, examples.loss_parameter
        )
    for index in range(block.n_rows):
        weighted_loss = np.float64(losses[index]) * row_weights[index] * chunk.batch_rows
        state.losses[chunk.epoch, block.first + index] += weighted_loss


@always_inlined
def _pass_rows(
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    chunk: Chunk,
    block: Block,
    is_training: bool,
    dropout_seed: int,
    scratch: _Scratch,
) -> None:
    """The forward pass of a block of rows, its loss, and in training the backward pass."""
    layout = state.layout
    start = chunk.start + block.first
    if sparse is None:
        at = span(layout, 0, block)[0]
        order = flat(examples.order)
        take_rows(examples.X, order, start, block.n_rows, examples.scaling, state.values, at, layout[0, STRIDE])
    else:
        at = span(layout, 1, block)[0]
        weights = (state.parameters, layout[1, WEIGHTS], layout[1, STRIDE], layout[0, WIDTH])
        sparse_layer(sparse, examples.order, start, block.n_rows, examples.scaling, weights, state.values, at)
    keep = state.keep if is_training else 1.0
    forward(state.parameters, 0, layout, state.values, block, sparse is not None, keep, dropout_seed)
    _score_rows(examples, state, chunk, block, scratch)
    if is_training:
        backward(state.parameters, layout, state.values, state.deltas, block, scratch.matrix, keep, dropout_seed)


@always_inlined
def _fill_shard(state: State, shard: int, block: Block) -> None:
    """Write the gradient of all the weights over the shard's block of rows."""
    for slab in range(len(state.slabs)):
        at = shard * state.shards.shape[1] + slab_rows(state, slab)[0]
        slab_gradient(state, slab, block, flat(state.shards), at)


@always_inlined
def _update_slabs(
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    chunk: Chunk,
    task: int,
    n_shards: int,
    solver: Solver,
    rates: Rates,
    gradient: np.ndarray,
) -> None:
    """The gradient and the update of one task's slabs."""
    if sparse is not None:
        scatter_sparse_gradient(sparse, examples, state, chunk, task)
    for slab in range(len(state.slabs)):
        if state.slabs[slab, TASK] != task:
            continue
        is_scattered = sparse is not None and state.slabs[slab, LAYER] == 1 and not is_bias(state, slab)
        if len(state.shards):
            add_shards(state, slab, n_shards, gradient)
        elif not is_scattered:
            whole_chunk = Block(state.capacity, np.intp(0), chunk.n_rows)
            slab_gradient(state, slab, whole_chunk, gradient, np.intp(0))
        step_slab(state, slab, gradient, chunk, solver, rates, is_scattered)


@kernel_without_allocation
def train_chunks(
    board: np.ndarray,
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    solver: Solver,
    chunks: tuple[int, int],
    steps: tuple[int, int],
    seed: int,
) -> None:
    """Train on a range of `chunks`. `steps` is how many came before the first epoch, as in `StepCounts`."""
    first_chunk, stop_chunk = chunks
    n_earlier_steps, n_earlier_in_schedule = steps
    is_training = solver.kind != LOSS
    is_sharded = len(state.shards) > 0
    # Each chunk has a phase of rows and, in training, then one of updates.
    n_phases = (stop_chunk - first_chunk) * (2 if is_training else 1)
    seat, n_tasks = join(board)
    scratch = _Scratch(state.matrices[seat], state.targets[seat], state.row_weights[seat], state.row_losses[seat])

    phase = task = np.intp(NO_TASK)
    while True:
        phase, task = next_task(board, seat, phase, task, n_phases)
        if task == NO_TASK:
            return
        is_update_phase = is_training and phase % 2 == 1
        chunk = chunk_of(examples, state.capacity, first_chunk + (phase // 2 if is_training else phase))
        max_blocks = len(state.shards) if is_sharded else n_tasks
        block_rows = round_up((chunk.n_rows + max_blocks - 1) // max_blocks, TILE_ROWS)
        n_blocks = (chunk.n_rows + block_rows - 1) // block_rows

        if is_update_phase:
            rates = step_rates(solver, n_earlier_steps + chunk.batch, n_earlier_in_schedule + chunk.batch)
            _update_slabs(examples, sparse, state, chunk, task, n_blocks, solver, rates, scratch.matrix)
            continue
        dropout_seed = np.intp(random_bits(seed - chunk.epoch, chunk.number))
        for index in range(task, n_blocks, n_tasks):
            first_row = index * block_rows
            block = Block(state.capacity, first_row, min(block_rows, chunk.n_rows - first_row))
            _pass_rows(examples, sparse, state, chunk, block, is_training, dropout_seed, scratch)
            if is_sharded and is_training:
                _fill_shard(state, index, block)
