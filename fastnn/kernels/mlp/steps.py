"""The training kernel: many mini-batches to a call.

A step has two phases. First the rows are shared out for the forward and backward passes. Then the slabs of weights
are, for the gradient and the update. A small network has fewer weights than its batch has values, so there each fixed
*shard* of the rows works out its own gradient, and less passes between the cores. Either way each number is computed
in one order, whatever the number of threads. A batch that is too large for the buffers goes in chunks, whose
gradients add up in float64.
"""

import numpy as np

from ..arrays import CsrRows, round_up
from ..jit import inlined, kernel_without_allocation, pasted
from ..phases import join, next_task
from ..random import random_bits
from ..simd import TILE_ROWS, flat
from .gradients import add_shards, is_bias, scatter_sparse_gradient, slab_gradient, slab_rows, step_slab
from .inputs import sparse_layer, take_rows
from .layout import ACTIVATION, SOFTMAX, STRIDE, WEIGHTS, WIDTH
from .losses import elementwise_loss, softmax_loss
from .passes import Block, backward, forward, span
from .solvers import LOSS, Solver, step_rates
from .state import LEVEL, TASK, Chunk, Examples, State, chunk_of


@inlined
def _score_rows(examples: Examples, state: State, chunk: Chunk, block: Block, scratch: tuple) -> None:
    """Add up the block's losses, and write the output level's deltas."""
    (targets, shares, losses), n_targets = scratch, examples.targets.shape[1]
    for place in range(block.n_rows):
        row = examples.order[chunk.start + block.first + place]
        shares[place] = (examples.weights[row] if len(examples.weights) else 1.0) * (1 / chunk.batch_weight)
        for k in range(n_targets):
            targets[place * n_targets + k] = examples.targets[row, k]
    last, layout = len(state.layout) - 1, state.layout
    rows = (span(layout, last, block)[0], block.n_rows, layout[last, STRIDE], layout[last, WIDTH])
    if layout[last, ACTIVATION] == SOFTMAX:
        softmax_loss(state.values, state.deltas, rows, targets, shares, losses)
    else:
        elementwise_loss(
            state.values, state.deltas, rows, targets, shares, losses, layout[last, ACTIVATION], examples.huber
        )
    for place in range(block.n_rows):
        state.losses[chunk.epoch, block.first + place] += np.float64(losses[place]) * shares[place] * chunk.batch_rows


@pasted
def _pass_rows(
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    chunk: Chunk,
    block: Block,
    goes_back: bool,
    seed: int,
    scratch: tuple,
) -> None:
    layout, start = state.layout, chunk.start + block.first
    if sparse is None:
        at = span(layout, 0, block)[0]
        take_rows(
            examples.X, flat(examples.order), start, block.n_rows, examples.scaling, state.values, at, layout[0, STRIDE]
        )
    else:
        weights = (state.parameters, layout[1, WEIGHTS], layout[1, STRIDE], layout[0, WIDTH])
        sparse_layer(
            sparse,
            examples.order,
            start,
            block.n_rows,
            examples.scaling,
            weights,
            state.values,
            span(layout, 1, block)[0],
        )
    keep = state.keep if goes_back else 1.0
    forward(state.parameters, 0, layout, state.values, block, sparse is not None, keep, seed)
    _score_rows(examples, state, chunk, block, scratch[1:])
    if goes_back:
        backward(state.parameters, layout, state.values, state.deltas, block, scratch[0], keep, seed)


@pasted
def _pass_weights(
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    chunk: Chunk,
    task: int,
    n_shards: int,
    solver: Solver,
    rates: tuple,
    gradient: np.ndarray,
) -> None:
    if sparse is not None:
        scatter_sparse_gradient(sparse, examples, state, chunk, task)
    for slab in range(len(state.slabs)):
        if state.slabs[slab, TASK] != task:
            continue
        is_scattered = sparse is not None and state.slabs[slab, LEVEL] == 1 and not is_bias(state, slab)
        if len(state.shards):
            add_shards(state, slab, n_shards, gradient)
        elif not is_scattered:
            slab_gradient(state, slab, Block(state.capacity, np.intp(0), chunk.n_rows), gradient, np.intp(0))
        step_slab(state, slab, gradient, chunk, solver, rates, is_scattered)


@kernel_without_allocation
def train_chunks(
    board: np.ndarray,
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    solver: Solver,
    chunks: tuple,
    steps: tuple,
    seed: int,
) -> None:
    """Train on the chunks from `chunks[0]` up to `chunks[1]`.

    `steps` is how many steps came before the first epoch: in all, and in the present schedule.
    """
    (seat, n_tasks), per_chunk = join(board), 1 if solver.kind == LOSS else 2
    scratch = (state.matrices[seat], state.targets[seat], state.shares[seat], state.row_losses[seat])
    phase = task = np.intp(-1)
    while True:
        phase, task = next_task(board, seat, phase, task, per_chunk * (chunks[1] - chunks[0]))
        if task < 0:
            return
        number = chunks[0] + (phase >> (per_chunk - 1))
        chunk, n_parts = chunk_of(examples, state.capacity, number), len(state.shards) or n_tasks
        share = round_up((chunk.n_rows + n_parts - 1) // n_parts, TILE_ROWS)
        n_parts = (chunk.n_rows + share - 1) // share
        if phase & (per_chunk - 1):
            rates = step_rates(solver, steps[0] + chunk.batch, steps[1] + chunk.batch)
            _pass_weights(examples, sparse, state, chunk, task, n_parts, solver, rates, scratch[0])
            continue
        for part in range(task, n_parts, n_tasks):
            block = Block(state.capacity, part * share, min(share, chunk.n_rows - part * share))
            key = np.intp(random_bits(seed - chunk.epoch, chunk.number))
            _pass_rows(examples, sparse, state, chunk, block, solver.kind != LOSS, key, scratch)
            if len(state.shards) and solver.kind != LOSS:
                for slab in range(len(state.slabs)):
                    at = part * state.shards.shape[1] + slab_rows(state, slab)[0]
                    slab_gradient(state, slab, block, flat(state.shards), at)
