"""Large buffers that are recycled, because fresh pages cost more than the kernels that fill them.

The C allocator hands big blocks back to the system, and faulting them in again takes about ten
times as long as writing them. An array from here returns its memory when its last view dies.
"""

import ctypes
import weakref

import numpy as np

MAX_IDLE_BYTES = 2**29
_MIN_BYTES = 2**17
_ALIGNMENT = 64

# Oldest first. Only atomic operations touch it: a buffer can come back in any thread, at any time.
_idle: dict[int, np.ndarray] = {}


def array(length: int, dtype: np.dtype) -> np.ndarray:
    """An uninitialised vector. A large one starts at a cache line."""
    size = length * dtype.itemsize + _ALIGNMENT
    if size < _MIN_BYTES:
        return np.empty(length, dtype)
    buffer = _take(size)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % _ALIGNMENT
    # numpy would point further views straight at `buffer`; a memoryview keeps them on `vector`.
    vector = np.frombuffer(buffer.data, dtype, length, start)
    weakref.finalize(vector, _give_back, buffer).atexit = False
    return vector


def release() -> None:
    """Return the idle buffers to the system."""
    _idle.clear()


def _take(size: int) -> np.ndarray:
    for key, buffer in reversed(_idle.copy().items()):
        if size <= len(buffer) <= size * 1.25 and _idle.pop(key, None) is not None:
            return buffer
    return np.empty(size, np.uint8)  # numpy asks the system for huge pages.


def _give_back(buffer: np.ndarray) -> None:
    if len(buffer) > MAX_IDLE_BYTES:
        return
    _idle[id(buffer)] = buffer
    buffers = _idle.copy()
    excess = sum(map(len, buffers.values())) - MAX_IDLE_BYTES
    for key, oldest in buffers.items():
        if excess <= 0:
            break
        _idle.pop(key, None)
        excess -= len(oldest)
