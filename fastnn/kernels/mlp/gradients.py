"""From deltas to a step: the gradient of each slab, and its update."""

import numpy as np

from ..arrays import CsrRows, round_up
from ..jit import inlined, inner
from ..matmul import PLAIN, multiply
from ..simd import convert, height, load, load_rows, store, total_row, width, zeros
from .inputs import sparse_value
from .layout import STRIDE, WEIGHTS, WIDTH
from .passes import Block, span
from .solvers import GRADIENT, Rates, Solver, update_weights
from .state import FIRST_ROW, LAYER, N_ROWS, SLAB_ROWS, TASK, Chunk, Examples, State


@inlined
def slab_rows(state: State, slab: int) -> tuple[int, int, int, int]:
    """Where a slab lies among the parameters: (offset, count, stride, width)."""
    layer = state.slabs[slab, LAYER]
    layout = state.layout
    start = layout[layer, WEIGHTS] + state.slabs[slab, FIRST_ROW] * layout[layer, STRIDE]
    return start, state.slabs[slab, N_ROWS], layout[layer, STRIDE], layout[layer, WIDTH]


@inlined
def is_bias(state: State, slab: int) -> bool:
    return state.slabs[slab, FIRST_ROW] == state.layout[state.slabs[slab, LAYER] - 1, WIDTH]


@inlined
def _add_rows(deltas: np.ndarray, start: int, count: int, stride: int, out: np.ndarray, at: int) -> None:
    zero = zeros(deltas, 4, 1)
    bulk = count - count % height(zero)
    for k in range(0, stride, width(zero)):
        partial = zero
        for row in range(0, bulk, height(zero)):
            partial += load_rows(zero, deltas, start + row * stride + k, stride, height(zero))
        sums = total_row(partial)
        for row in range(bulk, count):
            sums += load(zero, deltas, start + row * stride + k)
        store(sums, out, at + k)


@inlined
def slab_gradient(state: State, slab: int, block: Block, out: np.ndarray, at: int) -> None:
    """What a block of rows contributes to a slab's gradient."""
    layer = state.slabs[slab, LAYER]
    layout = state.layout
    _, n_rows, stride, n_units = slab_rows(state, slab)
    deltas = span(layout, layer, block)[0]
    if is_bias(state, slab):
        _add_rows(state.deltas, deltas, block.n_rows, stride, out, at)
        return
    inputs = span(layout, layer - 1, block)[0] + state.slabs[slab, FIRST_ROW]
    transposed = (state.values, inputs, np.intp(1), layout[layer - 1, STRIDE])
    size = (n_rows, n_units, block.n_rows)
    multiply(transposed, (state.deltas, deltas, stride), (out, at, stride), size, np.intp(PLAIN), (out, at))


@inlined
def add_shards(state: State, slab: int, n_shards: int, out: np.ndarray) -> None:
    like = zeros(out, 1, 1)
    start, n_rows, stride, _ = slab_rows(state, slab)
    for k in range(0, n_rows * stride, width(like)):
        sums = load(like, state.shards, start + k)
        for shard in range(1, n_shards):
            sums += load(like, state.shards, shard * state.shards.shape[1] + start + k)
        store(sums, out, k)


@inner
def scatter_sparse_gradient(X: CsrRows, examples: Examples, state: State, chunk: Chunk, task: int) -> None:
    """Add the first layer's gradient, for the slabs of one task, straight to the float64 total."""
    like = zeros(state.gradient, 1, 1)
    stride = state.layout[1, STRIDE]
    for index in range(chunk.n_rows):
        row = examples.order[chunk.start + index]
        deltas = span(state.layout, 1, Block(state.capacity, index, 1))[0]
        for cell in range(X.indptr[row], X.indptr[row + 1]):
            if state.slabs[X.indices[cell] // SLAB_ROWS, TASK] == task:
                value = sparse_value(X, cell, examples.scaling)
                at = X.indices[cell] * stride
                for k in range(0, state.layout[1, WIDTH], width(like)):
                    term = value * convert(load(like, state.deltas, deltas + k), like)
                    store(load(like, state.gradient, at + k) + term, state.gradient, at + k)


@inlined
def _carry(slab: np.ndarray, gradient: np.ndarray, rows: tuple, has_slab: bool, releases: bool) -> None:
    """Add a slab's gradient to the float64 total. If `releases`, move the total back into the slab."""
    zero = zeros(gradient, 1, 1)
    start, count, stride, n_units = rows
    for row in range(0, count * stride, stride):
        for k in range(row, row + round_up(n_units, width(zeros(slab, 1, 1))), width(zero)):
            sums = load(zero, gradient, start + k)
            if has_slab:
                sums += convert(load(zero, slab, k), zero)
            store(sums, slab, k)
            store(zero if releases else sums, gradient, start + k)


@inlined
def step_slab(
    state: State, slab: int, gradient: np.ndarray, chunk: Chunk, solver: Solver, rates: Rates, is_scattered: bool
) -> None:
    """Finish a slab whose gradient for this chunk is in `gradient`, or has been scattered already."""
    rows = slab_rows(state, slab)
    updates = chunk.ends_batch and solver.kind != GRADIENT
    is_whole_batch = chunk.n_rows == chunk.batch_rows
    if is_scattered or not updates or not is_whole_batch:
        _carry(gradient, state.gradient, rows, not is_scattered, updates)
    if updates:
        is_regularised = not is_bias(state, slab)
        penalty = solver.alpha / chunk.batch_weight if is_regularised else 0.0
        kept = rates.kept if is_regularised else 1.0
        moments = (state.parameters, state.velocities, state.variances)
        squares = update_weights(moments, rows, gradient, solver, rates.rate, kept, penalty)
        if penalty:
            state.penalties[slab, chunk.epoch] += penalty / 2 * squares * chunk.batch_rows
