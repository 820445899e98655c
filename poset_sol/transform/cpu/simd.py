"""Vectors of one cache line for numba, so that a kernel can keep a tile in registers.

LLVM splits a vector into whatever registers the processor has. Offsets count array entries, and
nothing checks bounds. A store converts to the type of its array.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import alloca_once, get_or_insert_function
from numba.extending import models, register_model

LINE = 64
BLOCK = 8  # The side of the squares that `transpose` moves.
I32 = ir.IntType(32)
Lowering = tuple[Any, Callable[..., Any]]
# Callers leave out the first parameter, which a type checker cannot see.
intrinsic: Callable[[Callable[..., Lowering]], Any] = extending.intrinsic


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.lanes = dtype, 8 * LINE // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        entry = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(entry, vector.lanes))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_value_type(kind.dtype), lanes)
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), vector.as_pointer())


def _pick(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, I32(0))
    return _pick(builder, one, one, [0] * lanes)


def _converted(context: Any, builder: Any, value: Any, array: Any) -> Any:
    kind = ir.VectorType(context.get_value_type(array.dtype), value.type.count)
    if kind == value.type:
        return value
    return (builder.fpext if array.dtype.bitwidth == 64 else builder.fptrunc)(value, kind)


def _call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def lanes(_: Any, array: Any) -> Lowering:
    """How many entries of ``array`` make a vector."""
    count = Vector(array.dtype).lanes
    return types.int64(array), lambda context, *_: context.get_constant(types.int64, count)


@intrinsic
def splat(_: Any, array: Any, value: Any) -> Lowering:
    """A vector of ``array``'s type, filled with ``value``."""
    vector = Vector(array.dtype)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _broadcast(builder, args[1], vector.lanes)

    return vector(array, array.dtype), lower


@intrinsic
def peek(_: Any, array: Any, offset: Any) -> Lowering:
    """``array[offset]`` without the test for a negative index."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]], inbounds=True))

    return array.dtype(array, types.int64), lower


@intrinsic
def poke(_: Any, array: Any, offset: Any, value: Any) -> Lowering:
    """``array[offset] = value`` without the test for a negative index."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        builder.store(args[2], builder.gep(data, [args[1]], inbounds=True))

    return types.void(array, types.int64, array.dtype), lower


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Lowering:
    vector = Vector(array.dtype)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, array, args[0], args[1], vector.lanes), align=4
        )

    return vector(array, types.int64), lower


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        builder.store(_converted(context, builder, args[2], array), address, align=4)

    return types.void(array, types.int64, vector), lower


@intrinsic
def stream(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    """Store an aligned vector past the cache, without reading its line. See :func:`fence`."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        hint = builder.module.add_metadata([I32(1)])
        value, align = _converted(context, builder, args[2], array), array.dtype.bitwidth // 8
        builder.store(value, address, align * vector.lanes).set_metadata("nontemporal", hint)

    return types.void(array, types.int64, vector), lower


@intrinsic
def fence(_: Any) -> Lowering:
    """Make streamed stores visible to other threads."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), lower


@intrinsic
def store_first(_: Any, array: Any, offset: Any, vector: Any, count: Any) -> Lowering:
    """Store at most ``count`` lanes. Plain stores of halves beat a masked store on many CPUs."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        target, offset, value, count = args
        value, width = _converted(context, builder, value, array), vector.lanes
        with builder.if_else(builder.icmp_signed(">=", count, count.type(width))) as (whole, part):
            with whole:
                builder.store(value, _address(context, builder, array, target, offset, width), 4)
            with part:
                while width := width // 2:
                    low = _pick(builder, value, value, list(range(width)))
                    high = _pick(builder, value, value, list(range(width, 2 * width)))
                    bit = builder.and_(count, count.type(width))
                    wanted = builder.icmp_signed("!=", bit, count.type(0))
                    with builder.if_then(wanted):
                        address = _address(context, builder, array, target, offset, width)
                        builder.store(low, address, 4)
                    value, offset = builder.select(wanted, high, low), builder.add(offset, bit)

    return types.void(array, types.int64, vector, types.int64), lower


@intrinsic
def load_first(_: Any, array: Any, offset: Any, count: Any, like: Any) -> Lowering:
    """At most ``count`` entries and then zeros, as a vector for ``like``. It reads no further."""
    vector = Vector(like.dtype)

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], vector.lanes)
        numbers = ir.VectorType(I32, vector.lanes)(list(range(vector.lanes)))
        count = _broadcast(builder, builder.trunc(args[2], I32), vector.lanes)
        kind = ir.VectorType(context.get_value_type(array.dtype), vector.lanes)
        name = f"llvm.masked.load.v{vector.lanes}f{array.dtype.bitwidth}.p0"
        result = alloca_once(builder, kind)
        full = builder.icmp_signed(">=", args[2], args[2].type(vector.lanes))
        with builder.if_else(full) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with part:
                mask = builder.icmp_signed("<", numbers, count)
                builder.store(
                    _call(builder, name, kind, [address, I32(4), mask, kind(None)]), result
                )
        return _converted(context, builder, builder.load(result), like)

    return vector(array, types.int64, types.int64, like), lower


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Lowering:
    """``a * b + c``."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        name = f"llvm.fmuladd.v{a.lanes}f{a.dtype.bitwidth}"
        return _call(builder, name, args[0].type, list(args))

    return a(a, a, a), lower


@intrinsic
def add(_: Any, a: Any, b: Any) -> Lowering:
    return a(a, a), lambda _, builder, __, args: builder.fadd(*args)


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Lowering:
    return a(a, a), lambda _, builder, __, args: builder.fmul(*args)


@intrinsic
def beats(_: Any, a: Any, b: Any) -> Lowering:
    """A bit for each lane in which ``a`` is the larger or is NaN, which spreads as in torch."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        nan = builder.fcmp_unordered("uno", args[0], args[0])
        mask = builder.or_(builder.fcmp_ordered(">", *args), nan)
        return builder.zext(builder.bitcast(mask, ir.IntType(a.lanes)), ir.IntType(16))

    return types.uint16(a, a), lower


@intrinsic
def choose(_: Any, bits: Any, a: Any, b: Any) -> Lowering:
    """``a`` in the lanes whose bit is set, and ``b`` in the others."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        used = builder.trunc(args[0], ir.IntType(a.lanes))
        return builder.select(
            builder.bitcast(used, ir.VectorType(ir.IntType(1), a.lanes)), *args[1:]
        )

    return a(types.uint16, a, a), lower


def _prefetch(locality: int) -> Any:
    @intrinsic
    def fetch(_: Any, array: Any, offset: Any) -> Lowering:
        def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
            data = context.make_array(array)(context, builder, args[0]).data
            address = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(8).as_pointer())
            _call(
                builder, "llvm.prefetch.p0", ir.VoidType(), [address, I32(0), I32(locality), I32(1)]
            )

        return types.void(array, types.int64), lower

    return fetch


# Start bringing a cache line in, to keep or to use once. Any offset is safe.
prefetch, prefetch_once = _prefetch(3), _prefetch(0)


@intrinsic
def touch(_: Any, array: Any, offset: Any) -> Lowering:
    """Read an entry just for its cache line. Unlike a prefetch, it is not dropped in a rush."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        builder.load_atomic(builder.gep(data, [args[1]]), "monotonic", array.dtype.bitwidth // 8)

    return types.void(array, types.int64), lower


@intrinsic
def transpose(
    _: Any, target: Any, to: Any, target_row: Any, source: Any, at: Any, source_row: Any
) -> Lowering:
    """Copy a square of side ``BLOCK``, transposed, between arrays with the given row lengths."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
        def row(kind: Any, place: Any, number: int) -> Any:
            array, start, length = place
            offset = builder.add(start, builder.mul(length, length.type(number)))
            return _address(context, builder, kind, array, offset, BLOCK)

        rows = [builder.load(row(source, args[3:], r), align=4) for r in range(BLOCK)]
        for bit in 1, 2, 4:  # Exchange this bit of the row number and of the column number.
            low = [c - bit + BLOCK if c & bit else c for c in range(BLOCK)]
            rows = [
                _pick(builder, rows[r & ~bit], rows[r | bit], [c + (r & bit) for c in low])
                for r in range(BLOCK)
            ]
        for r in range(BLOCK):
            value = _converted(context, builder, rows[r], target)
            builder.store(value, row(target, args[:3], r), align=4)

    index = types.int64
    return types.void(target, index, index, source, index, index), lower


@intrinsic
def total(_: Any, vector: Any) -> Lowering:
    """The sum of the lanes."""

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value, width = args[0], vector.lanes
        while width := width // 2:
            halves = (list(range(start, start + width)) for start in (0, width))
            value = builder.fadd(*(_pick(builder, value, value, half) for half in halves))
        return builder.extract_element(value, I32(0))

    return vector.dtype(vector), lower
