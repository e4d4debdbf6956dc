"""Short vectors for kernels whose loops LLVM does not vectorise by itself.

They are plain LLVM vectors, which it maps onto the registers of any CPU. Nothing checks bounds.
Numba's cache does not watch this file, so never change what one of these functions means.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

TILE = 16
"""The side of the square of bytes that `transpose_tile` moves."""


class Vector(types.Type):
    """Has `+` and `*`, and `>>` for integers. A number on the right applies to every lane."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(first, second, mask)


def _bytes_at(context: Any, builder: Any, rows: Any, place: Any, lanes: int) -> Any:
    """A pointer to a row and a column of a 2-D uint8 array whose rows are each contiguous."""
    value, row, column = place
    array = context.make_array(rows)(context, builder, value)
    offset = builder.add(builder.mul(row, builder.extract_value(array.strides, 0)), column)
    vector = ir.VectorType(ir.IntType(8), lanes)
    return cgutils.pointer_add(builder, array.data, offset, vector.as_pointer())


def _repeat(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    number = context.cast(builder, value, kind, vector.dtype)
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffle(builder, first, empty, [0] * vector.lanes)


@intrinsic(prefer_literal=True)
def full(_: Any, number: Any, lanes: Any, dtype: Any) -> Any:
    """A vector with `number` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _repeat(context, builder, values[0], number, vector)

    return vector(number, lanes, dtype), generate


@intrinsic(prefer_literal=True)
def load(_: Any, rows: Any, row: Any, column: Any, lanes: Any, dtype: Any) -> Any:
    """`rows[row, column : column + lanes]`, from uint8 to int32 or float32."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(dtype.instance_type, lanes.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        loaded = builder.load(_bytes_at(context, builder, rows, values[:3], vector.lanes), align=1)
        widen = builder.uitofp if vector.dtype == types.float32 else builder.zext
        return widen(loaded, context.get_value_type(vector))

    return vector(rows, types.intp, types.intp, lanes, dtype), generate


@intrinsic
def store(_: Any, rows: Any, row: Any, column: Any, vector: Any) -> Any:
    """The reverse of `load`. Values are truncated, and clipped to the range 0 to 255."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        integers, value = ir.VectorType(ir.IntType(32), vector.lanes), values[3]
        if vector.dtype == types.float32:
            value = builder.fptosi(value, integers)
        for beyond, level in ("<", 0), (">", 255):
            limit = ir.Constant(integers, [level] * vector.lanes)
            value = builder.select(builder.icmp_signed(beyond, value, limit), limit, value)
        pointer = _bytes_at(context, builder, rows, values[:3], vector.lanes)
        builder.store(builder.trunc(value, ir.VectorType(ir.IntType(8), vector.lanes)), pointer, 1)

    return types.void(rows, types.intp, types.intp, vector), generate


@intrinsic(prefer_literal=True)
def part(_: Any, vector: Any, start: Any, stop: Any) -> Any:
    """`vector[start:stop]`, for constant bounds."""
    if not (isinstance(start, types.IntegerLiteral) and isinstance(stop, types.IntegerLiteral)):
        return None
    lanes = list(range(start.literal_value, stop.literal_value))

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[0], lanes)

    return Vector(vector.dtype, len(lanes))(vector, start, stop), generate


@intrinsic
def transpose_tile(_: Any, source: Any, y: Any, x: Any, target: Any, row: Any, column: Any) -> Any:
    """Write the transpose of the tile at `source[y, x]` to `target[row, column]`."""

    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        def pointers(rows: Any, value: Any, top: Any, left: Any) -> list[Any]:
            places = [(value, builder.add(top, top.type(i)), left) for i in range(TILE)]
            return [_bytes_at(context, builder, rows, place, TILE) for place in places]

        lines = [builder.load(pointer, align=1) for pointer in pointers(source, *values[:3])]
        half = TILE // 2
        zipped = [lane for i in range(TILE) for lane in (i, TILE + i)]
        for _ in range(4):  # Each perfect shuffle rotates the 8 bits of a byte's address by one.
            lines = [
                _shuffle(builder, lines[i], lines[half + i], lanes)
                for i in range(half)
                for lanes in (zipped[:TILE], zipped[TILE:])
            ]
        for line, pointer in zip(lines, pointers(target, *values[3:]), strict=True):
            builder.store(line, pointer, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


def _define(symbol: Any, for_integers: str, for_floats: str = "") -> None:
    @intrinsic
    def compute(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            first, second = values
            if right != left:
                second = _repeat(context, builder, second, right, left)
            instruction = for_floats if left.dtype == types.float32 else for_integers
            return getattr(builder, instruction)(first, second)

        return left(left, right), generate

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares it with the lambda.
        if isinstance(left, Vector) and (right == left or isinstance(right, types.Number)):
            return lambda left, right: compute(left, right)
        return None


_define(operator.add, "add", "fadd")
_define(operator.iadd, "add", "fadd")
_define(operator.mul, "mul", "fmul")
_define(operator.rshift, "ashr")
