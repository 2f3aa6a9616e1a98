"""Matrix products on the register tile.

BLAS is slower on small matrices, and its threads spin after a large one, which takes cores from the next kernel.
"""

import numpy as np
from numpy.typing import DTypeLike

from .arrays import frozen, padded, padded_copy, padded_zeros
from .atomics import claims
from .jit import always_inlined, inlined, inner, kernel
from .simd import (
    TILE_ROWS,
    TILE_VECTORS,
    Lanes,
    Vectors,
    add_paired_rows,
    add_paired_steps,
    add_product,
    even_lanes,
    flat,
    height,
    lane_numbers,
    lanewise,
    load,
    load_rows,
    load_square,
    odd_lanes,
    store_rows,
    transpose,
    where,
    width,
    zeros,
)
from .threads import run_blocks

# What `multiply` does with its `extra` operand.
PLAIN, ADD_BIAS, ADD_BIAS_AND_RECTIFY, KEEP_WHERE_POSITIVE = range(4)

# Narrow tiles need more rows to hide the latency of a multiply-add.
_TALL = 8
_PAIRS = 12
_BLOCK_COLUMNS = 256  # Of a product with few rows, which threads could otherwise not share.
_THREE = min(3, TILE_VECTORS)  # Without enough registers this shape is unused, and need not be compiled.
_ROWS_OF_TWO = _TALL if TILE_VECTORS == 4 else TILE_ROWS


@lanewise
def _gated(sums: Lanes, gate: Lanes) -> Lanes:
    return (gate > 0).select(sums, 0)


@lanewise
def _biased(sums: Lanes, bias: Lanes, floor: Lanes) -> Lanes:
    return floor.maximum(sums + bias)


@always_inlined
def _finish(sums: Vectors, out: tuple, n_rows: int, row: int, column: int, finish: int, extra: tuple) -> None:
    at = row * out[2] + column
    if finish == KEEP_WHERE_POSITIVE:
        sums = _gated(sums, load_rows(sums, extra[0], extra[1] + at, out[2], n_rows - row))
    elif finish != PLAIN:
        sums = _biased(
            sums, load(sums, extra[0], extra[1] + column), 0.0 if finish == ADD_BIAS_AND_RECTIFY else -np.inf
        )
    store_rows(sums, out[0], out[1] + at, out[2], n_rows - row)


@inlined
def _strip(
    zero: Vectors, left: tuple, right: tuple, out: tuple, size: tuple, finish: int, extra: tuple, column: int
) -> int:
    """Compute the columns from `column` on that one tile covers, and return the next column."""
    n_rows, _, depth = size
    for row in range(0, n_rows, height(zero)):
        rows = (left[0], left[1] + row * left[2], left[2], left[3], n_rows - row)
        sums = add_product(zero, rows, (right[0], right[1] + column, right[2]), depth)
        _finish(sums, out, n_rows, row, column, finish, extra)
    return column + width(zero)


@inlined
def _narrow_strip(left: tuple, right: tuple, out: tuple, size: tuple, finish: int, extra: tuple) -> None:
    """For a layer with so few outputs that they would leave half of each vector idle."""
    zero = zeros(out[0], _TALL, 1)
    n_rows, _, depth = size
    for row in range(0, n_rows, _TALL):
        start = left[1] + row * left[2]
        paired = depth & -2
        sums = add_paired_steps(zero, (left[0], start, left[2], 1, n_rows - row), right, depth >> 1)
        sums = even_lanes(sums) + odd_lanes(sums)
        last = (right[0], right[1] + paired * right[2], right[2])
        sums = add_product(sums, (left[0], start + paired, left[2], 1, n_rows - row), last, depth & 1)
        _finish(sums, out, n_rows, row, np.intp(0), finish, extra)


@inlined
def _narrow_transposed_strip(left: tuple, right: tuple, out: tuple, size: tuple) -> None:
    """The same for the gradient of such a layer, which must have an even number of rows."""
    zero = zeros(out[0], _PAIRS, 1)
    n_rows, _, depth = size
    for row in range(0, n_rows, 2 * height(zero)):
        n_pairs = (n_rows - row) >> 1
        at = out[1] + row * out[2]
        sums = add_paired_rows(zero, (left[0], left[1] + row, 2, left[3], n_pairs), right, depth)
        store_rows(even_lanes(sums), out[0], at, 2 * out[2], n_pairs)
        store_rows(odd_lanes(sums), out[0], at + out[2], 2 * out[2], n_pairs)


@inner
def multiply(left: tuple, right: tuple, out: tuple, size: tuple, finish: int, extra: tuple) -> None:
    """out = left @ right, for `size` = (rows, columns, depth), with the columns rounded up to whole vectors.

    `left` is (array, offset, row step, column step), so it may be transposed. `right` and `out` are
    (array, offset, row step). `extra` is (array, offset): a row of biases, or a matrix laid out like `out`.
    """
    data = out[0]
    column = np.intp(0)
    lanes = width(zeros(data, 1, 1))
    if 2 * size[1] <= lanes and left[3] == 1:
        _narrow_strip(left, right, out, size, finish, extra)
        return
    if 2 * size[1] <= lanes and left[2] == 1 and size[0] & 1 == 0 and finish == PLAIN:
        _narrow_transposed_strip(left, right, out, size)
        return
    while column < size[1]:
        n_vectors = (size[1] - column + lanes - 1) // lanes
        # One lone vector is slow, so five are done as three and two.
        if TILE_VECTORS == 4 and n_vectors >= 4 and n_vectors != 5:
            column = _strip(zeros(data, TILE_ROWS, TILE_VECTORS), left, right, out, size, finish, extra, column)
        elif TILE_VECTORS == 4 and n_vectors >= 3:
            column = _strip(zeros(data, TILE_ROWS, _THREE), left, right, out, size, finish, extra, column)
        elif n_vectors >= 2:
            column = _strip(zeros(data, _ROWS_OF_TWO, 2), left, right, out, size, finish, extra, column)
        else:
            column = _strip(zeros(data, _TALL, 1), left, right, out, size, finish, extra, column)


@inner
def transpose_into(source: tuple, out: tuple, n_rows: int, n_columns: int) -> None:
    """Write the transpose of `source`, both (array, offset, row step), padded with zeros to whole vectors."""
    like = zeros(out[0], 1, 1)
    for row in range(0, n_rows, width(like)):
        for column in range(0, n_columns, width(like)):
            at = source[1] + row * source[2] + column
            square = load_square(like, source[0], at, source[2], n_rows - row, n_columns - column)
            flipped = where(lane_numbers(like) < n_rows - row, transpose(square), 0)
            store_rows(flipped, out[0], out[1] + column * out[2] + row, out[2], width(like))


@kernel
def _multiply_blocks(
    queue: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray, tall: int, wide: int
) -> None:
    n_left, n_rows, depth = left.shape
    n_columns = right.shape[2]
    n_down = -(-n_rows // tall)
    n_across = -(-n_columns // wide)
    for start, stop in claims(queue):
        for block in range(start, stop):
            stacked = block // (n_down * n_across)
            row = block % n_down * tall
            column = block // n_down % n_across * wide
            multiply(
                (flat(left), (stacked % n_left * n_rows + row) * depth, depth, np.intp(1)),
                (flat(right), stacked * depth * n_columns + column, n_columns),
                (flat(out), (stacked * n_rows + row) * n_columns + column, n_columns),
                (min(tall, n_rows - row), min(wide, n_columns - column), depth),
                np.intp(PLAIN),
                (flat(out), np.intp(0)),
            )


def matmul_into(left: np.ndarray, right: np.ndarray, out: np.ndarray, n_threads: int = 1) -> None:
    """out[i] = left[i % len(left)] @ right[i]. The rows of `right` and `out` must be whole vectors."""
    if not out.size:
        return
    n_stacked, n_rows, n_columns = out.shape
    wide = min(out.shape[2], _BLOCK_COLUMNS)
    n_panels = n_stacked * -(-n_columns // wide)
    tall = min(n_rows, 24 * max(1, min(4, n_panels * n_rows // (48 * n_threads))))
    arguments = (frozen(left, out.dtype), frozen(right), out, tall, wide)
    work = tall * wide * (left.shape[2] + 8)
    n_blocks = n_panels * -(-n_rows // tall)
    work = work * out.itemsize / 4
    run_blocks(_multiply_blocks, arguments, n_blocks, 1 + int(2e5 // work), work, n_threads)


def matmul(left: np.ndarray, right: np.ndarray, n_threads: int = 1, dtype: DTypeLike = np.float64) -> np.ndarray:
    """left @ right, for any two matrices."""
    if left.shape[1] != len(right):
        raise ValueError(f"Cannot multiply matrices of shapes {left.shape} and {right.shape}.")
    n_columns = right.shape[1]
    right = frozen(right, dtype) if padded(n_columns, dtype) == n_columns else padded_copy(right, dtype)
    out = padded_zeros(len(left), n_columns, dtype)
    matmul_into(left[None], right[None], out[None], n_threads)
    return out[:, :n_columns]
