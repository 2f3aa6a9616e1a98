"""Atomic operations on int64 arrays, by which threads share out work."""

import os
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model

from .simd.memory import INTP, Memory
from .simd.tiles import Call, primitive

IterationResult: TypeAlias = Any  # Numba keeps its class private.


def _cell(call: Call) -> ir.Value:
    return Memory.at(call, 0).address(call.scalar(1), INTP(1))


@primitive(lambda array, index, amount: types.int64)
def fetch_add(call: Call) -> ir.Value:
    """Add to a cell, and return what it held."""
    return call.builder.atomic_rmw("add", _cell(call), call.scalar(2), "acq_rel")


@primitive(lambda array, index, expected, new: types.boolean)
def compare_and_swap(call: Call) -> ir.Value:
    """Set a cell if it holds what is expected, and say whether it did."""
    outcome = call.builder.cmpxchg(_cell(call), call.scalar(2), call.scalar(3), "acq_rel", "acquire")
    return call.builder.extract_value(outcome, 1)


@primitive(lambda array, index: types.int64)
def atomic_load(call: Call) -> ir.Value:
    """Read a cell, and see all that its last writer had written before it."""
    return call.builder.load_atomic(_cell(call), "acquire", 8)


@primitive(lambda: types.void)
def yield_core(call: Call) -> None:
    """Let another thread have this core."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    kind = ir.FunctionType(ir.IntType(32), [])
    call.builder.call(cgutils.get_or_insert_function(call.builder.module, kind, name), [])


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("claims", types.UniTuple(types.int64, 2))


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, claims: _Claims) -> None:
        super().__init__(manager, claims, ir.IntType(64).as_pointer())


@primitive(lambda queue: _Claims())
def claims(call: Call) -> ir.Value:
    """The start and stop of each block of a `work_queue` that this thread gets, and no other does."""
    return Memory.at(call, 0).array.data


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _claim_next(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple, result: IterationResult
) -> None:
    end, block = (builder.load(builder.gep(values[0], [INTP(index)])) for index in (1, 2))
    start = builder.atomic_rmw("add", values[0], block, "acq_rel")
    stop = builder.add(start, block)
    stop = builder.select(builder.icmp_signed("<", stop, end), stop, end)
    result.set_valid(builder.icmp_signed("<", start, stop))
    result.yield_(cgutils.pack_array(builder, [start, stop]))
