"""Moving tiles between arrays and registers.

Arrays must be C-contiguous, and offsets count elements from the start, whatever the array's shape. A load has the
shape of its first argument, `like`, and the dtype of the array. Bounds are checked only in the checked mode.
"""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError

from ..jit import CHECKED
from .lanes import Lanes, type_suffix
from .processor import HAS_LANE_MASKS
from .tiles import Call, Grid, Tile, primitive

INTP = cgutils.intp_t


def opaque(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    """The same pointer, hidden from the optimiser at no cost, which also keeps the loop around it from unrolling.

    LLVM would give each row of a tile a cursor of its own and run out of registers. And unrolling a loop of vectors
    only slows its short runs and its compilation.
    """
    hidden = builder.asm(ir.FunctionType(pointer.type, [pointer.type]), "", "=r,0", [pointer], False)
    for attribute in "readnone", "nounwind", "convergent":
        hidden.attributes.add(attribute)
    return hidden


class Memory:
    """An array argument of a primitive."""

    def __init__(self, call: Call, array_type: types.Array, array: ir.Value) -> None:
        if array_type.layout != "C":
            raise TypingError(f"Vector loads and stores need a C-contiguous array, not {array_type}.")
        self.call = call
        self.builder = call.builder
        self.array = call.context.make_array(array_type)(call.context, call.builder, array)
        self.base = self.array.data  # What offsets count from.
        self.element = call.context.get_data_type(array_type.dtype)
        self.alignment = call.context.get_abi_sizeof(self.element)

    @classmethod
    def at(cls, call: Call, position: int) -> "Memory":
        return cls(call, call.types[position], call.values[position])

    def address(self, offset: ir.Value, count: ir.Value) -> ir.Value:
        builder = self.builder
        if CHECKED:
            moved = builder.sub(builder.ptrtoint(self.base, INTP), builder.ptrtoint(self.array.data, INTP))
            start = builder.add(offset, builder.sdiv(moved, INTP(self.alignment)))
            past_end = builder.icmp_signed(">", builder.add(start, count), self.array.nitems)
            outside = builder.or_(builder.icmp_signed("<", start, INTP(0)), past_end)
            with cgutils.if_unlikely(builder, builder.and_(outside, builder.icmp_signed(">", count, INTP(0)))):
                self.call.context.call_conv.return_user_exc(builder, IndexError, ("vector is out of bounds",))
        return builder.gep(self.base, [offset])

    def _vector_address(self, offset: ir.Value, lanes: int, count: ir.Value | None = None) -> ir.Value:
        pointer = self.address(offset, INTP(lanes) if count is None else count)
        return self.builder.bitcast(pointer, ir.VectorType(self.element, lanes).as_pointer())

    def read_repeated(self, offset: ir.Value, lanes: int) -> Lanes:
        return Lanes.splat(self.builder, self.builder.load(self.address(offset, INTP(1))), lanes)

    def read(self, offset: ir.Value, lanes: int) -> Lanes:
        pointer = self._vector_address(offset, lanes)
        return Lanes(self.builder, self.builder.load(pointer, align=self.alignment))

    def write(self, offset: ir.Value, vector: Lanes) -> None:
        self.builder.store(vector.value, self._vector_address(offset, vector.count), align=self.alignment)

    def _masked(self, offset: ir.Value, lanes: int, count: ir.Value, stored: Lanes | None) -> ir.Value:
        builder = self.builder
        vector = ir.VectorType(self.element, lanes)
        count = builder.select(builder.icmp_signed("<", count, INTP(lanes)), count, INTP(lanes))
        counts = Lanes.splat(builder, builder.trunc(count, ir.IntType(32)), lanes)
        operands = [
            self._vector_address(offset, lanes, count),
            ir.IntType(32)(self.alignment),
            (counts > list(range(lanes))).value,
        ]
        if stored is None:
            name = "load"
            result = vector
            operands = [*operands, vector(None)]
        else:
            name = "store"
            result = ir.VoidType()
            operands = [stored.value, *operands]
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        name = f"llvm.masked.{name}.{type_suffix(vector)}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    def read_part(self, offset: ir.Value, lanes: int, count: ir.Value) -> Lanes:
        builder = self.builder
        if HAS_LANE_MASKS:
            return Lanes(builder, self._masked(offset, lanes, count, None))
        slot = cgutils.alloca_once(builder, ir.VectorType(self.element, lanes))
        with builder.if_else(builder.icmp_signed(">=", count, INTP(lanes)), likely=True) as (whole, part):
            with whole:
                builder.store(self.read(offset, lanes).value, slot)
            with part:
                builder.store(self._masked(offset, lanes, count, None), slot)
        return Lanes(builder, builder.load(slot))

    def write_part(self, offset: ir.Value, vector: Lanes, count: ir.Value) -> None:
        is_whole = self.builder.icmp_signed(">=", count, INTP(vector.count))
        with self.builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                self.write(offset, vector)
            with part:
                self._masked(offset, vector.count, count, vector)


def row_offsets(builder: ir.IRBuilder, rows: int, start: ir.Value, step: ir.Value, n_rows: ir.Value) -> list:
    """Where each row of a tile starts. Rows past `n_rows` repeat the last, so that edges need no other code."""
    last = builder.sub(n_rows, INTP(1))
    numbers = [builder.select(builder.icmp_signed("<", INTP(row), last), INTP(row), last) for row in range(rows)]
    return [builder.add(start, builder.mul(number, step)) for number in numbers]


def _offsets(call: Call, tile: Tile, first_argument: int) -> list[list[ir.Value]]:
    """The offset of every vector, from the arguments (offset) or (offset, step, n_rows)."""
    starts = [call.scalar(first_argument)] * tile.rows
    if len(call.types) > first_argument + 2:
        starts = row_offsets(call.builder, tile.rows, *(call.scalar(first_argument + i) for i in range(3)))
    return [[call.builder.add(start, INTP(i * tile.lanes)) for i in range(tile.vectors)] for start in starts]


def _load(call: Call) -> Grid:
    memory = Memory.at(call, 1)
    memory.base = opaque(call.builder, memory.base)
    return [[memory.read(at, call.result.lanes) for at in row] for row in _offsets(call, call.result, 2)]


def _store(call: Call) -> None:
    memory = Memory.at(call, 1)
    memory.base = opaque(call.builder, memory.base)
    for row, offsets in zip(call.grid(0), _offsets(call, call.types[0], 2), strict=True):
        for vector, offset in zip(row, offsets, strict=True):
            memory.write(offset, vector.convert(memory.element))


@primitive(lambda like, array, offset: like.but(dtype=array.dtype, rows=1))
def load(call: Call) -> Grid:
    """One row of vectors."""
    return _load(call)


@primitive(lambda like, array, offset, step, n_rows: like.but(dtype=array.dtype))
def load_rows(call: Call) -> Grid:
    """A tile whose rows lie `step` apart. Those past `n_rows` repeat the last."""
    return _load(call)


@primitive(lambda row, array, offset: types.void)
def store(call: Call) -> None:
    """Write one row of vectors, converted to the array's dtype."""
    _store(call)


@primitive(lambda tile, array, offset, step, n_rows: types.void)
def store_rows(call: Call) -> None:
    """Write a tile's rows `step` apart. Those past `n_rows` overwrite the last, so they must equal it."""
    _store(call)


@primitive(lambda like, array, offset, count: like.but(dtype=array.dtype, rows=1))
def load_part(call: Call) -> Grid:
    """One row of vectors, of which at most the first `count` lanes are read. The others are zero."""
    memory = Memory.at(call, 1)
    builder = call.builder
    lanes = call.result.lanes
    skips = [INTP(i * lanes) for i in range(call.result.vectors)]
    return [[memory.read_part(builder.add(call.scalar(2), s), lanes, builder.sub(call.scalar(3), s)) for s in skips]]


@primitive(lambda vector, array, offset, count: types.void)
def store_part(call: Call) -> None:
    """Write at most the first `count` lanes of one vector, converted to the array's dtype."""
    memory = Memory.at(call, 1)
    memory.write_part(call.scalar(2), call.grid(0)[0][0].convert(memory.element), call.scalar(3))


@primitive(lambda like, array, offset, step: like.but(dtype=array.dtype, vectors=1))
def load_column(call: Call) -> Grid:
    """Numbers that lie `step` apart, each repeated along its row."""
    memory = Memory.at(call, 1)
    tile = call.result
    offsets = row_offsets(call.builder, tile.rows, call.scalar(2), call.scalar(3), INTP(tile.rows))
    return [[memory.read_repeated(offset, tile.lanes)] for offset in offsets]


@primitive(lambda like, array, offset, step, n_rows, n_columns: like.but(dtype=array.dtype, rows=like.lanes))
def load_square(call: Call) -> Grid:
    """As many rows as a vector has lanes. Rows past `n_rows` repeat the last; columns past `n_columns` are 0."""
    memory = Memory.at(call, 1)
    lanes = call.result.lanes
    offsets = row_offsets(call.builder, lanes, call.scalar(2), call.scalar(3), call.scalar(4))
    return [[memory.read_part(offset, lanes, call.scalar(5))] for offset in offsets]


@primitive(lambda square: square)
def transpose(call: Call) -> Grid:
    """Swap the rows and columns of a square tile."""
    rows = [row[0] for row in call.grid(0)]
    size = call.result.lanes
    half = size // 2
    zipped = [lane // 2 + lane % 2 * size for lane in range(size)]
    for _ in range(half.bit_length()):
        rows = [
            rows[i].shuffle([pick + shift for pick in zipped], rows[i + half])
            for i in range(half)
            for shift in (0, half)
        ]
    return [[row] for row in rows]


@primitive(lambda array, offset: types.void)
def prefetch(call: Call) -> None:
    """Ask for the cache line that holds an element. The offset may lie outside the array."""
    builder = call.builder
    word = ir.IntType(32)
    pointer = builder.bitcast(builder.gep(Memory.at(call, 0).array.data, [call.scalar(1)]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, word(0), word(3), word(1)])


@primitive(lambda array: types.Array(array.dtype, 1, "C"))
def flat(call: Call) -> ir.Value:
    """A one-dimensional alias, whose type is the same for any shape, read-only or not: callees compile once."""
    context = call.context
    builder = call.builder
    source = Memory.at(call, 0).array
    alias = context.make_array(call.result)(context, builder)
    sizes = {"shape": [source.nitems], "strides": [source.itemsize], "itemsize": source.itemsize}
    context.populate_array(alias, data=source.data, meminfo=source.meminfo, **sizes)
    if context.enable_nrt:
        context.nrt.incref(builder, call.result, alias._getvalue())
    return alias._getvalue()
