"""Scaled copies and sums of short rows, in vector instructions."""

from typing import Any

from numba import types
from numba.core.cgutils import for_range

from poset_sol.transform.cpu import simd


def _row_mover(add: bool) -> Any:
    """``y[to : to + count]`` gets, or has added, ``weight * x[at : at + count]``.

    The end of a row goes in halved vectors, since a masked load waits for an earlier store.
    """

    @simd.intrinsic
    def move(_: Any, y: Any, to: Any, x: Any, at: Any, count: Any, weight: Any) -> simd.Lowering:
        def lower(context: Any, builder: Any, _: Any, args: Any) -> None:
            count, word = args[4], args[4].type

            def piece(offset: Any, width: int) -> None:
                target, source = (
                    simd._address(context, builder, y, array, builder.add(start, offset), width)
                    for array, start in (args[:2], args[2:4])
                )
                scale = simd._broadcast(builder, args[5], width)
                value = builder.fmul(builder.load(source, align=4), scale)
                value = builder.fadd(value, builder.load(target, align=4)) if add else value
                builder.store(value, target, align=4)

            with for_range(builder, builder.lshr(count, word(4))) as loop:
                piece(builder.mul(loop.index, word(16)), 16)
            for width in 8, 4, 2, 1:
                with builder.if_then(
                    builder.icmp_signed("!=", builder.and_(count, word(width)), word(0))
                ):
                    piece(builder.and_(count, word(-2 * width)), width)

        index = types.int64
        return types.void(y, index, x, index, index, y.dtype), lower

    return move


set_row, add_row = _row_mover(False), _row_mover(True)
