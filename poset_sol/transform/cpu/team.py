"""The one parallel loop, through which every kernel runs on several threads.

numba optimises all that a ``prange`` body calls several times over, which doubles the time to
compile. This loop sees its body only as an address.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, unpack_tuple

from poset_sol.order.jit import jit
from poset_sol.transform.cpu.simd import Lowering, intrinsic

_WORD = ir.IntType(64)
_BODY = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])


def team(kernel: Any) -> Any:
    """Turn ``kernel(thread, threads, *args)`` into a function of ``(threads, *args)``, as a tuple.

    Only compiled code can call the result, and the kernel must not raise.
    """

    @intrinsic
    def run(typing: Any, args: Any) -> Lowering:
        word = types.int64
        body = types.Dispatcher(kernel).get_call_type(typing, (word, *args), {})
        loop = types.Dispatcher(_loop).get_call_type(typing, (word,) * 3, {})

        def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
            def call(builder: Any, function: Any, signature: Any, arguments: list[Any]) -> None:
                compiled = function.overloads[signature.args]
                context.add_linking_libs([compiled.library])
                context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)

            packed = alloca_once_value(builder, values[0])
            entry = ir.Function(builder.module, _BODY, builder.module.get_unique_name("body"))
            entry.linkage = "internal"
            inside = ir.IRBuilder(entry.append_basic_block())
            unpacked = unpack_tuple(
                inside, inside.load(inside.inttoptr(entry.args[1], packed.type))
            )
            call(inside, kernel, body, [entry.args[0], *unpacked])
            inside.ret_void()
            addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (entry, packed)]
            call(builder, _loop, loop, [builder.extract_value(values[0], 0), *addresses])

        return types.void(args), lower

    return run


@intrinsic
def _enter(_: Any, body: Any, thread: Any, args: Any) -> Lowering:
    def lower(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _BODY.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), lower


def _each_thread(threads: int, body: int, args: int) -> None:
    if threads == 1:  # No parallel region, which a forked process could not open.
        _enter(body, 0, args)
    else:
        for thread in numba.prange(threads):
            _enter(body, thread, args)


_loop = jit(_each_thread, parallel=True)
