"""The kernel that finds where the maximum above each element lies, or the minimum below it."""

import numba
import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_parallel
from poset_sol.transform.cpu import simd


@jit_parallel
def locate(threads: int, x: Array, where: Array, steps: Array, above: bool) -> None:
    """Fill ``where`` for ``x``, both of shape ``[batch, size, channels]``."""
    if threads == 1:
        _locate(np.int64(0), threads, x, where, steps, above)
    else:
        for thread in numba.prange(threads):
            _locate(np.int64(thread), threads, x, where, steps, above)


@jit
def _locate(thread: int, threads: int, x: Array, where: Array, steps: Array, above: bool) -> None:
    batch, size, channels = x.shape
    values, places = np.empty(size, x.dtype), np.empty(size, np.int32)
    count, unit = len(steps) // 3, x.dtype.type(1 if above else -1)
    first, move = (3 * count - 3, -3) if above else (0, 3)
    targets, sources = (steps[1:], steps[0:]) if above else (steps[0:], steps[1:])
    columns = batch * channels
    for column in range(columns * thread // threads, columns * (thread + 1) // threads):
        sample, channel = divmod(column, channels)
        for node in range(size):
            values[node], places[node] = unit * x[sample, node, channel], node
        for step in range(count):
            at = first + step * move
            target, source = simd.peek(targets, at), simd.peek(sources, at)
            old, new = simd.peek(values, target), simd.peek(values, source)
            better = (new > old) | (new != new)  # NaN spreads, as in torch.
            winner = target + better * (source - target)
            simd.poke(values, target, simd.peek(values, winner))
            simd.poke(places, target, simd.peek(places, winner))
        for node in range(size):
            where[sample, node, channel] = places[node]
