"""The GPU instructions that numba-cuda does not offer: 16-byte loads and stores, and the tensor cores' product.

A *fragment* is one thread's four features of a row or unit, in four 32-bit words. Each feature is the sum of two
float16 numbers, a head and a tail, which together hold 22 bits. The first two words have the heads and the others the
tails. The four fragments of a quad make a *step* of 16 features.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types
from numba.cuda.extending import intrinsic

from .launch import Kernel

_WORD = ir.IntType(32)
_FLOAT = ir.FloatType()
_FRAGMENT = types.UniTuple(types.uint32, 4)
_FOUR_FLOATS = types.UniTuple(types.float32, 4)

_SPLIT_PAIR = """{
    .reg .f16 head0, head1, tail0, tail1;
    .reg .f32 rest0, rest1;
    cvt.rn.f16.f32 head0, $2;
    cvt.rn.f16.f32 head1, $3;
    cvt.f32.f16 rest0, head0;
    cvt.f32.f16 rest1, head1;
    sub.f32 rest0, $2, rest0;
    sub.f32 rest1, $3, rest1;
    cvt.rn.f16.f32 tail0, rest0;
    cvt.rn.f16.f32 tail1, rest1;
    mov.b32 $0, {head0, head1};
    mov.b32 $1, {tail0, tail1};
}"""
_PRODUCT_OF_8 = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {$0,$1,$2,$3}, {$4,$5}, {$6}, {$7,$8,$9,$10};"
_PRODUCT_OF_16 = (
    "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {$0,$1,$2,$3}, {$4,$5,$6,$7}, {$8,$9}, {$10,$11,$12,$13};"
)
# Turing has only the product of depth 8. Which is faster on later GPUs is still to be measured.
DEEP = True


def _assembly(builder: ir.IRBuilder, text: str, results: list[ir.Type], operands: list[ir.Value]) -> list[ir.Value]:
    """Run PTX whose placeholders are the results and then the operands."""
    operand_types = [operand.type for operand in operands]
    registers = ["=f" if kind == _FLOAT else "=r" for kind in results]
    registers += ["f" if kind == _FLOAT else "r" for kind in operand_types]
    signature = ir.FunctionType(ir.LiteralStructType(results), operand_types)
    # The side effect keeps an instruction of the whole warp out of branches that only some threads take.
    values = builder.asm(signature, text, ",".join(registers), operands, side_effect=True)
    return cgutils.unpack_tuple(builder, values, len(results))


def _address_of_four(
    context: Any, builder: ir.IRBuilder, array_type: Any, array: ir.Value, index: ir.Value
) -> ir.Value:
    data = context.make_array(array_type)(context, builder, array).data
    vectors = builder.bitcast(data, ir.VectorType(data.type.pointee, 4).as_pointer())
    return builder.gep(vectors, [index])


@intrinsic
def load_four(typing_context: Any, array: Any, index: Any) -> Kernel:
    """The 32-bit numbers from `4 * index` on, of a contiguous array that starts an allocation."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: tuple) -> ir.Value:
        vector = builder.load(_address_of_four(context, builder, array, *arguments), align=16)
        return cgutils.pack_array(builder, [builder.extract_element(vector, _WORD(k)) for k in range(4)])

    return types.UniTuple(array.dtype, 4)(array, types.int64), generate


@intrinsic
def store_fragment(typing_context: Any, fragments: Any, index: Any, features: Any) -> Kernel:
    """Split four float32 features into heads and tails, and store them where `load_four` finds them."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: tuple) -> None:
        address = _address_of_four(context, builder, fragments, *arguments[:2])
        values = cgutils.unpack_tuple(builder, arguments[2])
        first_heads, first_tails = _assembly(builder, _SPLIT_PAIR, [_WORD] * 2, values[:2])
        last_heads, last_tails = _assembly(builder, _SPLIT_PAIR, [_WORD] * 2, values[2:])
        vector = address.type.pointee(None)
        for k, word in enumerate([first_heads, last_heads, first_tails, last_tails]):
            vector = builder.insert_element(vector, word, _WORD(k))
        builder.store(vector, address, align=16)

    return types.void(fragments, types.int64, _FOUR_FLOATS), generate


def _add_product(builder: ir.IRBuilder, upper: list, lower: list, unit: list, sums: list) -> list[ir.Value]:
    if DEEP:
        operands = [upper[0], lower[0], upper[1], lower[1], *unit, *sums]
        return _assembly(builder, _PRODUCT_OF_16, [_FLOAT] * 4, operands)
    for word in range(2):
        sums = _assembly(builder, _PRODUCT_OF_8, [_FLOAT] * 4, [upper[word], lower[word], unit[word], *sums])
    return sums


@intrinsic
def multiply(typing_context: Any, upper_row: Any, lower_row: Any, unit: Any, start: Any) -> Kernel:
    """The dot products of 16 rows and 8 units over one step, each added to `start`. The whole warp must call it.

    Quad q gives the fragments of rows q and q + 8, and of unit q. Its member m gets the products of the upper row with
    units 2m and 2m + 1, and then those of the lower row.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: tuple) -> ir.Value:
        upper, lower, unit = (cgutils.unpack_tuple(builder, fragment) for fragment in arguments[:3])
        heads, tails = slice(0, 2), slice(2, 4)
        sums = [arguments[3]] * 4
        # The small terms go first, where the tensor cores' truncation takes least from them.
        for of_rows, of_unit in (tails, heads), (heads, tails), (heads, heads):
            sums = _add_product(builder, upper[of_rows], lower[of_rows], unit[of_unit], sums)
        return cgutils.pack_array(builder, sums)

    return _FOUR_FLOATS(_FRAGMENT, _FRAGMENT, _FRAGMENT, types.float32), generate
