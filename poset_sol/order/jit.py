"""The one way this package compiles a function with numba."""

from collections.abc import Callable
from typing import Any

import numba


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, and keep the machine code for later runs.

    numba stores it beside the source or, for a read-only install, in the user's cache folder.
    """
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither folder is writable.
        return numba.njit(function, **options)


def jit_parallel(function: Callable[..., Any]) -> Any:
    """:func:`jit` for a function with a ``numba.prange`` loop."""
    return jit(function, parallel=True)


def jit_inner(function: Callable[..., Any]) -> Any:
    """:func:`jit` for a function that allocates nothing.

    It skips reference counting, for which threads that share an array would contend.
    """
    return jit(function, _nrt=False)


def jit_inline(function: Callable[..., Any]) -> Any:
    """:func:`jit_inner` for a few lines that are pasted into their callers."""
    return jit(function, _nrt=False, forceinline=True)
