"""The register tile: the inner loop of every matrix product in fastnn."""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..jit import Compiled
from .lanes import Lanes
from .memory import INTP, Memory, opaque, row_offsets
from .processor import IS_X86
from .tiles import Call, Grid, lanewise, primitive

UNPAIRED, PAIRED_STEPS, PAIRED_ROWS = range(3)


def _operand(call: Call, position: int) -> tuple:
    """A tuple of an array and integers, as its `Memory` and those integers."""
    kinds = call.types[position]
    values = cgutils.unpack_tuple(call.builder, call.values[position])
    integers = (call.context.cast(call.builder, values[i], kinds[i], types.intp) for i in range(1, len(values)))
    return Memory(call, kinds[0], values[0]), *integers


def tile_loop(add_term: Callable[[Lanes, Lanes, Lanes], Lanes], pairing: int = UNPAIRED) -> Compiled:
    """Make a primitive `(sums, left, right, depth)` that folds `add_term` over k for each entry of `sums`.

    Entry (i, j) becomes `add_term(sums[i, j], left[i, k], right[k, j])` for each k below `depth` in turn.
    `left` is `(array, offset, row_step, k_step, n_rows)`; rows past `n_rows` repeat the last.
    `right` is `(array, offset, k_step)`. Both are converted to the dtype of `sums`.

    A `right` that fills at most half a vector can use the other half by `pairing` neighbouring numbers of `left`, whose
    terms for column j go to lanes 2j and 2j + 1. With `PAIRED_STEPS` they are two values of k; `depth` counts pairs.
    With `PAIRED_ROWS` they are two rows, and `row_step` and `n_rows` count in pairs.
    """

    def emit(call: Call) -> Grid:
        builder = call.builder
        tile = call.result
        left, left_start, row_step, left_step, n_rows = _operand(call, 1)
        right, right_start, right_step = _operand(call, 2)
        rows = row_offsets(builder, tile.rows, INTP(0), row_step, n_rows)
        element = call.context.get_value_type(tile.dtype)
        slots = [[cgutils.alloca_once_value(builder, part.value) for part in row] for row in call.grid(0)]

        def current(slot: ir.Value) -> Lanes:
            return Lanes(builder, builder.load(slot))

        cursors = [
            cgutils.alloca_once_value(builder, builder.gep(memory.base, [start]))
            for memory, start in ((left, left_start), (right, right_start))
        ]
        with cgutils.for_range(builder, call.scalar(3)):
            left.base, right.base = (opaque(builder, builder.load(cursor)) for cursor in cursors)
            vectors = [right.read(INTP(j * tile.lanes), tile.lanes).convert(element) for j in range(tile.vectors)]
            if pairing:
                zipped = [lane // 2 + lane % 2 * tile.lanes for lane in range(tile.lanes)]
                following = right.read(right_step, tile.lanes) if pairing == PAIRED_STEPS else vectors[0]
                vectors = [vectors[0].shuffle(zipped, following)]
            for row, row_slots in zip(rows, slots, strict=True):
                numbers = left.read(row, 2 if pairing else 1)
                repeated = numbers.shuffle([0, numbers.count - 1] * (tile.lanes // 2)).convert(element)
                for slot, vector in zip(row_slots, vectors, strict=True):
                    builder.store(add_term(current(slot), repeated, vector).value, slot)
            for cursor, memory, step in zip(cursors, (left, right), (left_step, right_step), strict=True):
                builder.store(
                    builder.gep(memory.base, [builder.mul(step, INTP(2 if pairing == PAIRED_STEPS else 1))]), cursor
                )
        return [[current(slot) for slot in row] for row in slots]

    emit.__doc__ = add_term.__doc__
    return primitive(lambda sums, left, right, depth: sums)(emit)


def _pair_products(left: Lanes, right: Lanes) -> Lanes:
    """Each 32-bit lane holds two 16-bit integers. Multiply them, and add the two products."""
    builder = left.builder
    if not IS_X86:
        low, high = ([((x << shift).signed_shift(16)) for x in (left, right)] for shift in (16, 0))
        return low[0] * low[1] + high[0] * high[1]
    halves = ir.VectorType(ir.IntType(16), 2 * left.count)
    name = {4: "sse2.pmadd.wd", 8: "avx2.pmadd.wd", 16: "avx512.pmaddw.d.512"}[left.count]
    kind = ir.FunctionType(left.value.type, [halves, halves])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    return Lanes(builder, builder.call(function, [builder.bitcast(x.value, halves) for x in (left, right)]))


def _product_term(sums: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """sums + left @ right, with the operands that `tile_loop` describes.

    For int32 sums, each element of the operands is a pair of int16, so one step does two values of k.
    """
    return left.call("fmuladd", right, sums) if sums.is_float else sums + _pair_products(left, right)


add_product, add_paired_steps, add_paired_rows = (
    tile_loop(_product_term, pairing) for pairing in (UNPAIRED, PAIRED_STEPS, PAIRED_ROWS)
)


@lanewise
def even_lanes(x: Lanes) -> Lanes:
    """Lanes 0, 2, 4 and so on, followed by zeros."""
    return x.shuffle(range(0, 2 * x.count, 2), x.like(0))


@lanewise
def odd_lanes(x: Lanes) -> Lanes:
    """Lanes 1, 3, 5 and so on, followed by zeros."""
    return x.shuffle(range(1, 2 * x.count, 2), x.like(0))
