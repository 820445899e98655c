"""The one way this package compiles a function with numba."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

# What kernels call from outside their own folder.
_SHARED = ["order/jit.py", "order/hasse.py", "transform/cpu/simd.py", "transform/cpu/team.py"]
_INNER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, and keep the machine code for later runs.

    numba stores it beside the source or, for a read-only install, in the user's cache folder.
    """
    # numba checks only the function's own file, though the cached code includes all it calls.
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither folder is writable.
        return numba.njit(function, **options)


def jit_inner(function: Callable[..., Any]) -> Any:
    """:func:`jit` for a function that allocates nothing and that only compiled code calls.

    It skips reference counting, for which threads that share an array would contend.
    """
    return jit(function, **_INNER)


def jit_inline(function: Callable[..., Any]) -> Any:
    """:func:`jit_inner` for a few lines that are pasted into their callers."""
    return jit(function, forceinline=True, **_INNER)


@cache
def _digest(folder: Path) -> str:
    shared = [Path(__file__).parents[1] / name for name in _SHARED]
    sources = [*sorted(folder.glob("*.py")), *shared]
    return f"{zlib.crc32(b''.join(source.read_bytes() for source in sources)):08x}"
