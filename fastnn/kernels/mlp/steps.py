"""The training kernel: many mini-batches to a call.

A step has two phases. First the rows are shared out for the forward and backward passes. Then the weights are, for
the gradient and the update. Each number is so computed by one thread in one order, whatever the number of threads.
A batch that is too large for the buffers goes in chunks, whose gradients add up in float64.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import CsrRows, round_up
from ..jit import inlined, inner, kernel_without_allocation, pasted
from ..matmul import PLAIN, multiply
from ..phases import join, next_task
from ..random import random_bits
from ..simd import convert, flat, height, load, load_rows, store, total_row, width, zeros
from .inputs import sparse_layer, sparse_value, take_rows
from .layout import ACTIVATION, SOFTMAX, STRIDE, WEIGHTS, WIDTH
from .losses import elementwise_loss, softmax_loss
from .passes import Block, backward, forward, span
from .solvers import GRADIENT, LOSS, Solver, step_rates, update_weights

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


class _Chunk(NamedTuple):
    start: int  # In the order.
    count: int
    batch: int
    batch_rows: int
    batch_weight: float
    ends_batch: bool


@inlined
def _chunk(examples: Examples, capacity: int, number: int) -> _Chunk:
    per_batch = (examples.batch_size + capacity - 1) // capacity
    batch = number // per_batch
    first = batch * examples.batch_size
    start, stop = (
        first + (number - batch * per_batch) * capacity,
        min(first + examples.batch_size, len(examples.order)),
    )
    weight = examples.batch_weights[batch] if len(examples.weights) else np.float64(stop - first)
    return _Chunk(start, min(capacity, stop - start), batch, stop - first, weight, start + capacity >= stop)


@inner
def _score_rows(examples: Examples, state: State, chunk: _Chunk, block: Block, scratch: tuple) -> None:
    """Add up the block's losses, and write the output level's deltas."""
    (targets, shares, losses), n_targets = scratch, examples.targets.shape[1]
    for place in range(block.count):
        row = examples.order[chunk.start + block.first + place]
        shares[place] = (examples.weights[row] if len(examples.weights) else 1.0) * (1 / chunk.batch_weight)
        for k in range(n_targets):
            targets[place * n_targets + k] = examples.targets[row, k]
    last, layout = len(state.layout) - 1, state.layout
    rows = (span(layout, last, block)[0], block.count, layout[last, STRIDE], layout[last, WIDTH])
    if layout[last, ACTIVATION] == SOFTMAX:
        softmax_loss(state.values, state.deltas, rows, targets, shares, losses)
    else:
        elementwise_loss(
            state.values,
            state.deltas,
            rows,
            targets,
            shares,
            losses,
            layout[last, ACTIVATION],
            examples.huber,
        )
    for place in range(block.count):
        state.losses[block.first + place] += np.float64(losses[place]) * shares[place] * chunk.batch_rows


@inner
def _add_sparse_gradient(X: CsrRows, examples: Examples, state: State, chunk: _Chunk, task: int) -> None:
    like, stride = zeros(state.gradient, 1, 1), state.layout[1, STRIDE]
    for place in range(chunk.count):
        row, deltas = (
            examples.order[chunk.start + place],
            span(state.layout, 1, Block(state.capacity, place, 1))[0],
        )
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            if state.slabs[X.indices[cell] // SLAB_ROWS, TASK] == task:
                value, at = sparse_value(X, cell, examples.scaling), X.indices[cell] * stride
                for k in range(0, state.layout[1, WIDTH], width(like)):
                    term = value * convert(load(like, state.deltas, deltas + k), like)
                    store(load(like, state.gradient, at + k) + term, state.gradient, at + k)


@inlined
def _add_rows(deltas: np.ndarray, start: int, count: int, stride: int, out: np.ndarray) -> None:
    zero = zeros(deltas, 4, 1)
    bulk = count - count % height(zero)
    for k in range(0, stride, width(zero)):
        partial = zero
        for row in range(0, bulk, height(zero)):
            partial += load_rows(zero, deltas, start + row * stride + k, stride, height(zero))
        sums = total_row(partial)
        for row in range(bulk, count):
            sums += load(zero, deltas, start + row * stride + k)
        store(sums, out, k)


@inlined
def _carry(slab: np.ndarray, gradient: np.ndarray, rows: tuple, has_slab: bool, releases: bool) -> None:
    """Add a slab's gradient to the float64 total. If `releases`, move the total back into the slab."""
    zero, (start, count, stride, n_units) = zeros(gradient, 1, 1), rows
    for row in range(0, count * stride, stride):
        for k in range(row, row + round_up(n_units, width(zeros(slab, 1, 1))), width(zero)):
            sums = load(zero, gradient, start + k)
            if has_slab:
                sums += convert(load(zero, slab, k), zero)
            store(sums, slab, k)
            store(zero if releases else sums, gradient, start + k)


@inlined
def _step_slab(
    state: State,
    slab: int,
    gradient: np.ndarray,
    chunk: _Chunk,
    solver: Solver,
    rates: tuple,
    is_scattered: bool,
) -> None:
    """Finish a slab whose products are in `gradient`, or whose sparse inputs have been scattered already."""
    layout, level, first = state.layout, state.slabs[slab, LEVEL], state.slabs[slab, FIRST_ROW]
    stride, is_bias = layout[level, STRIDE], first == layout[level - 1, WIDTH]
    rows = (layout[level, WEIGHTS] + first * stride, state.slabs[slab, N_ROWS], stride, layout[level, WIDTH])
    if is_bias:
        _add_rows(
            state.deltas, span(layout, level, Block(state.capacity, 0, 0))[0], chunk.count, stride, gradient
        )
    updates = chunk.ends_batch and solver.kind != GRADIENT
    if is_scattered or not updates or chunk.batch_rows > chunk.count:
        _carry(gradient, state.gradient, rows, not is_scattered, updates)
    if updates:
        penalty, kept = (0.0, 1.0) if is_bias else (solver.alpha / chunk.batch_weight, rates[1])
        moments = (state.parameters, state.velocities, state.variances)
        squares = update_weights(moments, rows, gradient, solver, rates[0], kept, penalty)
        if penalty:
            state.penalties[slab, 0] += penalty / 2 * squares * chunk.batch_rows


@pasted
def _pass_rows(
    examples: Examples,
    sparse: CsrRows | None,
    state: State,
    chunk: _Chunk,
    block: Block,
    goes_back: bool,
    seed: int,
    scratch: tuple,
) -> None:
    layout, start = state.layout, chunk.start + block.first
    if sparse is None:
        at = span(layout, 0, block)[0]
        take_rows(
            examples.X,
            flat(examples.order),
            start,
            block.count,
            examples.scaling,
            state.values,
            at,
            layout[0, STRIDE],
        )
    else:
        weights = (state.parameters, layout[1, WEIGHTS], layout[1, STRIDE], layout[0, WIDTH])
        sparse_layer(
            sparse,
            examples.order,
            start,
            block.count,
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
    chunk: _Chunk,
    task: int,
    solver: Solver,
    rates: tuple,
    gradient: np.ndarray,
) -> None:
    layout, block = state.layout, Block(state.capacity, np.intp(0), chunk.count)
    if sparse is not None:
        _add_sparse_gradient(sparse, examples, state, chunk, task)
    for slab in range(len(state.slabs)):
        if state.slabs[slab, TASK] != task:
            continue
        level, first = state.slabs[slab, LEVEL], state.slabs[slab, FIRST_ROW]
        is_weights = first < layout[level - 1, WIDTH]
        is_scattered = is_weights and level == 1 and sparse is not None
        if is_weights and not is_scattered:
            multiply(
                (
                    state.values,
                    span(layout, level - 1, block)[0] + first,
                    np.intp(1),
                    layout[level - 1, STRIDE],
                ),
                (state.deltas, span(layout, level, block)[0], layout[level, STRIDE]),
                (gradient, block.first, layout[level, STRIDE]),
                (state.slabs[slab, N_ROWS], layout[level, WIDTH], chunk.count),
                np.intp(PLAIN),
                (gradient, block.first),
            )
        _step_slab(state, slab, gradient, chunk, solver, rates, is_scattered)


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

    `steps` is how many steps came before this epoch: in all, and in the present schedule.
    """
    (seat, n_tasks), per_chunk = join(board), 1 if solver.kind == LOSS else 2
    scratch = (state.matrices[seat], state.targets[seat], state.shares[seat], state.row_losses[seat])
    phase = task = np.intp(-1)
    while True:
        phase, task = next_task(board, seat, phase, task, per_chunk * (chunks[1] - chunks[0]))
        if task < 0:
            return
        number = chunks[0] + (phase >> (per_chunk - 1))
        chunk = _chunk(examples, state.capacity, number)
        if phase & (per_chunk - 1):
            rates = step_rates(solver, steps[0] + chunk.batch, steps[1] + chunk.batch)
            _pass_weights(examples, sparse, state, chunk, task, solver, rates, scratch[0])
        else:
            share = chunk.count if n_tasks == 1 else round_up((chunk.count + n_tasks - 1) // n_tasks, 6)
            block = Block(state.capacity, task * share, min(share, chunk.count - task * share))
            if block.count > 0:
                key = np.intp(random_bits(seed, number))
                _pass_rows(examples, sparse, state, chunk, block, solver.kind != LOSS, key, scratch)
