"""`Tile`, the Numba type of a block of vectors held in registers, and the means to define operations on it."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

from ..jit import Compiled
from .lanes import Lanes

Grid = list[list[Lanes]]
Vectors = Any  # The value of a `Tile` in the source of a kernel.


class Tile(types.Type):
    """`rows` rows of `vectors` vectors of `lanes` numbers. A plain vector is a tile of one by one."""

    def __init__(self, dtype: types.Type, rows: int, vectors: int, lanes: int) -> None:
        self.dtype = dtype
        self.rows = rows
        self.vectors = vectors
        self.lanes = lanes
        super().__init__(f"tile({dtype}, {rows}, {vectors}, {lanes})")

    def but(self, **changes: types.Type | int) -> "Tile":
        fields = {"dtype": self.dtype, "rows": self.rows, "vectors": self.vectors, "lanes": self.lanes}
        return Tile(**fields | changes)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, tile: Tile) -> None:
        vector = ir.VectorType(manager.lookup(tile.dtype).get_value_type(), tile.lanes)
        super().__init__(manager, tile, ir.ArrayType(vector, tile.rows * tile.vectors))


class Call:
    """One call of a primitive, while its code is being emitted. Arguments are given by position."""

    def __init__(self, context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple) -> None:
        self.context = context
        self.builder = builder
        self.values = values
        self.types = signature.args
        self.result = signature.return_type

    def scalar(self, position: int, dtype: types.Type = types.intp) -> ir.Value:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def grid(self, position: int, shape: Tile | None = None) -> Grid:
        """An argument's vectors. A number, one row or one column is repeated to fill `shape`."""
        own = self.types[position]
        shape = shape or own
        if not isinstance(own, Tile):
            repeated = Lanes.splat(self.builder, self.scalar(position, shape.dtype), shape.lanes)
            return [[repeated] * shape.vectors] * shape.rows
        parts = [
            Lanes(self.builder, self.builder.extract_value(self.values[position], index))
            for index in range(own.rows * own.vectors)
        ]
        return [
            [parts[row % own.rows * own.vectors + column % own.vectors] for column in range(shape.vectors)]
            for row in range(shape.rows)
        ]

    def pack(self, grid: Grid) -> ir.Value:
        parts = [part.value for row in grid for part in row]
        packed = ir.ArrayType(parts[0].type, len(parts))(ir.Undefined)
        for index, part in enumerate(parts):
            packed = self.builder.insert_value(packed, part, index)
        return packed


def primitive(result_type: Callable[..., types.Type]) -> Callable[[Callable], Compiled]:
    """Make an intrinsic from a function that emits its code, and returns a grid, an LLVM value or nothing.

    `result_type` maps the types of the arguments to the result's, and its parameters name the arguments.
    """

    def decorate(emit: Callable[[Call], Grid | ir.Value | None]) -> Compiled:
        def lower(context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: tuple) -> ir.Value:
            call = Call(context, builder, signature, values)
            result = emit(call)
            return call.pack(result) if isinstance(result, list) else result

        def define(_context: object, *arguments: types.Type) -> tuple[Signature, Callable]:
            return result_type(*arguments)(*arguments), lower

        context = inspect.Parameter("_context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        parameters = inspect.signature(result_type).parameters.values()
        define.__signature__ = inspect.Signature([context, *parameters])  # type: ignore[attr-defined]
        define.__name__ = emit.__name__
        define.__doc__ = emit.__doc__
        return intrinsic(prefer_literal=True)(define)

    return decorate


def common_shape(*arguments: types.Type) -> Tile:
    """The tile that the arguments broadcast to. It holds numbers unless they are all masks."""
    tiles = [argument for argument in arguments if isinstance(argument, Tile)]
    numbers = next((tile for tile in tiles if tile.dtype != types.boolean), tiles[0])
    return numbers.but(rows=max(t.rows for t in tiles), vectors=max(t.vectors for t in tiles))


def map_lanes(function: Callable[..., Lanes], call: Call) -> Grid:
    shape = common_shape(*call.types)
    grids = [call.grid(position, shape) for position in range(len(call.types))]
    return [list(map(function, *rows)) for rows in zip(*grids, strict=True)]


def lanewise(function: Callable[..., Lanes]) -> Compiled:
    """Turn a function of `Lanes` into a primitive on tiles and numbers, which broadcast as in NumPy."""

    def result_type(*arguments: types.Type) -> Tile:
        return common_shape(*arguments)

    def emit(call: Call) -> Grid:
        return map_lanes(function, call)

    result_type.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    emit.__name__ = function.__name__
    emit.__doc__ = function.__doc__
    return primitive(result_type)(emit)
