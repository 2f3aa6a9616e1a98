"""Making tiles, their operators, and reducing them."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

from ..jit import Compiled
from .lanes import Lanes
from .processor import VECTOR_BYTES
from .tiles import Call, Grid, Tile, common_shape, lanewise, map_lanes, primitive


def _define_operator(symbol: Callable, function: Callable[..., Lanes], **result: object) -> None:
    # Unlike `overload`, this compiles no function for each pair of types.
    def typer(left: types.Type, right: types.Type) -> Tile | None:
        is_ours = isinstance(left, Tile) or isinstance(right, Tile)
        return common_shape(left, right).but(**result) if is_ours else None

    def lower(*state: Any) -> ir.Value:
        call = Call(*state)
        return call.pack(map_lanes(function, call))

    type_callable(symbol)(lambda _context: typer)
    for operands in (Tile, Tile), (Tile, types.Number), (types.Number, Tile):
        lower_builtin(symbol, *operands)(lower)


def _compare(relation: str, left: Lanes, right: Lanes) -> Lanes:
    return left.compare(relation, right)


for _name in "add", "sub", "mul", "truediv", "and", "or", "xor":
    for _spelling in f"__{_name}__", f"__i{_name}__":
        _define_operator(getattr(operator, _spelling), getattr(operator, f"__{_name}__"))
for _name, _relation in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define_operator(getattr(operator, _name), partial(_compare, _relation), dtype=types.boolean)


def _native_tile(source: types.Type, rows: types.IntegerLiteral, vectors: types.IntegerLiteral) -> Tile:
    lanes = VECTOR_BYTES * 8 // source.dtype.bitwidth
    return Tile(source.dtype, rows.literal_value, vectors.literal_value, lanes)


@primitive(_native_tile)
def zeros(call: Call) -> ir.Value:
    """A tile of zeros, in the dtype of an array or as given. Its rows and vectors must be constants."""
    return call.context.get_constant_null(call.result)


def _row_of(source: types.Type, count: types.IntegerLiteral) -> Tile:
    lanes = min(count.literal_value, VECTOR_BYTES * 8 // source.dtype.bitwidth)
    return Tile(source.dtype, 1, count.literal_value // lanes, lanes)


@primitive(_row_of)
def zero_row(call: Call) -> ir.Value:
    """One row of a constant count of zeros, a power of two, in as many vectors as that takes."""
    return call.context.get_constant_null(call.result)


@primitive(lambda tile: types.IntegerLiteral(tile.vectors * tile.lanes))
def width(call: Call) -> ir.Value:
    """How many numbers a row of the tile holds."""
    return call.context.get_constant(types.intp, call.result.literal_value)


@primitive(lambda tile: types.IntegerLiteral(tile.rows))
def height(call: Call) -> ir.Value:
    """How many rows the tile has."""
    return call.context.get_constant(types.intp, call.result.literal_value)


@primitive(lambda tile, source: tile.but(dtype=source.dtype))
def convert(call: Call) -> Grid:
    """The tile in the dtype of another tile, of an array, or as given."""
    element = call.context.get_value_type(call.result.dtype)
    return [[part.convert(element) for part in row] for row in call.grid(0)]


@primitive(lambda tile: tile.but(rows=1))
def lane_numbers(call: Call) -> Grid:
    """0, 1, 2 and so on along a row."""
    row = call.grid(0)[0]
    return [[part.like([i * part.count + lane for lane in range(part.count)]) for i, part in enumerate(row)]]


@primitive(lambda mask: types.uint64)
def mask_bits(call: Call) -> ir.Value:
    """A one-row mask as an integer, with the first lane in the lowest bit."""
    builder = call.builder
    word = ir.IntType(64)
    parts = [
        builder.shl(builder.zext(builder.bitcast(p.value, ir.IntType(p.count)), word), word(i * p.count))
        for i, p in enumerate(call.grid(0)[0])
    ]
    return reduce(builder.or_, parts)


@primitive(lambda like, bits: like.but(dtype=types.boolean, rows=1))
def bits_mask(call: Call) -> Grid:
    """The inverse of `mask_bits`: a mask as wide as `like`."""
    builder = call.builder
    lanes = call.result.lanes
    word = call.scalar(1, types.uint64)
    parts = (
        builder.trunc(builder.lshr(word, word.type(i * lanes)), ir.IntType(lanes)) for i in range(call.result.vectors)
    )
    return [[Lanes(builder, builder.bitcast(part, ir.VectorType(ir.IntType(1), lanes))) for part in parts]]


@primitive(lambda bits: types.intp)
def lowest_bit(call: Call) -> ir.Value:
    """The position of the lowest set bit, or 64 if there is none."""
    return call.builder.cttz(call.scalar(0, types.uint64), ir.IntType(1)(0))


@primitive(lambda bits: types.intp)
def count_bits(call: Call) -> ir.Value:
    """How many bits are set."""
    return call.builder.ctpop(call.scalar(0, types.uint64))


def _fold(combine: Callable[[Lanes, Lanes], Lanes], parts: Sequence[Lanes]) -> Lanes:
    """Combine in a tree, whose chains are shorter than a loop's."""
    half = len(parts) // 2
    return combine(_fold(combine, parts[:half]), _fold(combine, parts[half:])) if half else parts[0]


def _reductions(combine: Callable[[Lanes, Lanes], Lanes], name: str) -> tuple[Compiled, Compiled]:
    def of_all_lanes(call: Call) -> ir.Value:
        folded = _fold(combine, [part for row in call.grid(0) for part in row])
        while (half := folded.count // 2) > 0:
            folded = combine(folded.shuffle(range(half)), folded.shuffle(range(half, 2 * half)))
        return call.builder.extract_element(folded.value, ir.IntType(32)(0))

    def of_each_column(call: Call) -> Grid:
        return [[_fold(combine, column) for column in zip(*call.grid(0), strict=True)]]

    of_all_lanes.__doc__ = f"The {name} of all lanes."
    of_each_column.__doc__ = f"The {name} down each column."
    return primitive(lambda tile: tile.dtype)(of_all_lanes), primitive(lambda tile: tile.but(rows=1))(of_each_column)


total, total_row = _reductions(operator.add, "sum")
smallest, smallest_row = _reductions(Lanes.minimum, "minimum")
largest, largest_row = _reductions(Lanes.maximum, "maximum")


@lanewise
def minimum(left: Lanes, right: Lanes) -> Lanes:
    """The smaller of each pair, or `right` where either is NaN."""
    return left.minimum(right)


@lanewise
def maximum(left: Lanes, right: Lanes) -> Lanes:
    """The larger of each pair, or `right` where either is NaN."""
    return left.maximum(right)


@lanewise
def where(mask: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """As `numpy.where`. One of the two choices must be a tile."""
    return mask.select(if_true, if_false)


@lanewise
def absolute(x: Lanes) -> Lanes:
    """The absolute value of each lane."""
    return abs(x)


@lanewise
def floor(x: Lanes) -> Lanes:
    """Each lane rounded down."""
    return x.call("floor")


@lanewise
def sqrt(x: Lanes) -> Lanes:
    """The square root of each lane."""
    return x.call("sqrt")
