"""Symbolic vectors: Python arithmetic on them emits LLVM instructions."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

Operand = Any  # `Lanes`, or a Python number that every lane takes.
_INDEX = ir.IntType(32)


def type_suffix(vector: ir.VectorType) -> str:
    """How LLVM spells a vector type in the name of an intrinsic."""
    return f"v{vector.count}{vector.element.intrinsic_name}"


class Lanes:
    """One vector, while a kernel is being compiled. Integers are signed, but shift right as unsigned."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value
        self.count = value.type.count
        self.element = value.type.element
        self.is_float = not isinstance(self.element, ir.IntType)
        self.bits = (32 if self.element == ir.FloatType() else 64) if self.is_float else self.element.width

    @classmethod
    def splat(cls, builder: ir.IRBuilder, scalar: ir.Value, count: int) -> "Lanes":
        first = builder.insert_element(ir.VectorType(scalar.type, count)(ir.Undefined), scalar, _INDEX(0))
        return cls(builder, first).shuffle([0] * count)

    def like(self, operand: Operand) -> "Lanes":
        """A vector of this type from a number or a list of numbers; a vector stays as it is."""
        if isinstance(operand, Lanes):
            return operand
        values = operand if isinstance(operand, list) else [operand] * self.count
        return Lanes(self.builder, self.value.type([float(v) if self.is_float else v for v in values]))

    def _binary(self, for_floats: str, for_integers: str, other: Operand) -> "Lanes":
        emit = getattr(self.builder, for_floats if self.is_float else for_integers)
        flags = ("contract",) if self.is_float else ()
        return Lanes(self.builder, emit(self.value, self.like(other).value, flags=flags))

    def compare(self, relation: str, other: Operand) -> "Lanes":
        """A mask. As in Python, NaN is unequal to everything, and neither above nor below it."""
        for_floats = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        emit = for_floats if self.is_float else self.builder.icmp_signed
        return Lanes(self.builder, emit(relation, self.value, self.like(other).value))

    def select(self, if_true: "Lanes", if_false: Operand) -> "Lanes":
        return Lanes(self.builder, self.builder.select(self.value, if_true.value, if_true.like(if_false).value))

    def minimum(self, other: Operand) -> "Lanes":
        """The smaller, or `other` if either is NaN: one instruction on x86."""
        return (self < other).select(self, other)

    def maximum(self, other: Operand) -> "Lanes":
        return (self > other).select(self, other)

    def call(self, name: str, *others: "Lanes") -> "Lanes":
        """Apply an LLVM intrinsic, such as sqrt."""
        kind = ir.FunctionType(self.value.type, [self.value.type] * (1 + len(others)))
        full_name = f"llvm.{name}.{type_suffix(self.value.type)}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, full_name)
        return Lanes(self.builder, self.builder.call(function, [v.value for v in (self, *others)]))

    def shuffle(self, picks: Sequence[int], other: "Lanes | None" = None) -> "Lanes":
        mask = ir.VectorType(_INDEX, len(picks))(list(picks))
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, (other or self).value, mask))

    def reinterpret(self) -> "Lanes":
        """The same bits: floats as integers, or integers as floats."""
        floats = ir.FloatType() if self.bits == 32 else ir.DoubleType()
        element = ir.IntType(self.bits) if self.is_float else floats
        return Lanes(self.builder, self.builder.bitcast(self.value, ir.VectorType(element, self.count)))

    def convert(self, element: ir.Type) -> "Lanes":
        """The same numbers in another type."""
        if element == self.element:
            return self
        if not isinstance(element, ir.IntType):
            name = "sitofp" if not self.is_float else "fpext" if self.bits == 32 else "fptrunc"
        else:
            name = "fptosi" if self.is_float else "sext" if self.bits < element.width else "trunc"
        return Lanes(self.builder, getattr(self.builder, name)(self.value, ir.VectorType(element, self.count)))

    def signed_shift(self, places: int) -> "Lanes":
        return self._binary("", "ashr", places)

    def __add__(self, other: Operand) -> "Lanes":
        return self._binary("fadd", "add", other)

    def __sub__(self, other: Operand) -> "Lanes":
        return self._binary("fsub", "sub", other)

    def __mul__(self, other: Operand) -> "Lanes":
        return self._binary("fmul", "mul", other)

    def __truediv__(self, other: Operand) -> "Lanes":
        return self._binary("fdiv", "sdiv", other)

    def __and__(self, other: Operand) -> "Lanes":
        return self._binary("", "and_", other)

    def __or__(self, other: Operand) -> "Lanes":
        return self._binary("", "or_", other)

    def __xor__(self, other: Operand) -> "Lanes":
        return self._binary("", "xor", other)

    def __lshift__(self, other: Operand) -> "Lanes":
        return self._binary("", "shl", other)

    def __rshift__(self, other: Operand) -> "Lanes":
        return self._binary("", "lshr", other)

    def __lt__(self, other: Operand) -> "Lanes":
        return self.compare("<", other)

    def __gt__(self, other: Operand) -> "Lanes":
        return self.compare(">", other)

    def __neg__(self) -> "Lanes":
        return self * -1

    def __abs__(self) -> "Lanes":
        return self.call("fabs") if self.is_float else self.maximum(-self)
