"""The program that works on any poset: back-substitution with the sparse Möbius matrix."""

import heapq

import numpy as np

from poset_sol.order.hasse import Array, Hasse, grown
from poset_sol.order.jit import jit
from poset_sol.transform.outcome import DONE, NO_PROGRAM, OUT_OF_TIME

# Larger Möbius values would cancel away the digits of a plain sum.
MAX_COEFFICIENT = 2**12


@jit
def substitution(h: Hasse, max_steps: int, budget: int) -> tuple[int, Array]:
    """Flat steps ``x[p] -= mu(q, p) x[q]``, for each ``p`` from the bottom up.

    The coefficients for ``p`` are the transposed Möbius transform of the indicator of all that is
    below ``p``, which needs only the rows found so far. They come from one walk down from ``p``.
    """
    size = len(h.order)
    steps, end = np.empty(3 * len(h.down), np.int32), 0
    first, last = np.zeros(size, np.int64), np.zeros(size, np.int64)
    marks, passed = np.full(size, -1, np.int32), np.zeros(size, np.int64)
    frontier = [np.int32(0)][:0]
    for target in h.order:
        first[target] = end
        node, head = target, True
        while head or frontier:
            if not head:
                node = h.order[-heapq.heappop(frontier)]
                coefficient = 1 - passed[node]
                if coefficient:
                    if end == 3 * max_steps or abs(coefficient) > MAX_COEFFICIENT:
                        return NO_PROGRAM, steps[:0]
                    steps = grown(steps, end + 3)
                    steps[end], steps[end + 1], steps[end + 2] = target, node, coefficient
                    end += 3
                if not frontier:  # All that remains lies below this one, and is counted by it.
                    break
            for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
                if marks[lower] != target:
                    marks[lower], passed[lower] = target, 0
                    heapq.heappush(frontier, np.int32(-h.position[lower]))
            for step in range(first[node], last[node], 3):
                source = steps[step + 1]
                if marks[source] != target:
                    marks[source], passed[source] = target, 0
                    heapq.heappush(frontier, np.int32(-h.position[source]))
                passed[source] += steps[step + 2]
            budget -= 8 + len(range(first[node], last[node], 3))
            head = False
        last[target] = end
        if budget < 0:
            return OUT_OF_TIME, steps[:0]
    return DONE, steps[:end]
