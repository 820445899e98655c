"""The short program of a semilattice, after Björklund et al., "Fast zeta transforms for lattices
with few irreducibles"."""

import heapq

import numpy as np

from poset_sol.order.hasse import Array, Hasse, grown
from poset_sol.order.jit import jit
from poset_sol.transform.outcome import DONE, NO_PROGRAM, OUT_OF_TIME


@jit
def sweep(h: Hasse, max_steps: int, budget: int) -> tuple[int, Array]:
    """Flat steps ``x[q v pivot] += x[q]``, from splitting the order again and again.

    A class is named by its bottom. Each cover of that bottom in turn is a pivot, whose up-set
    leaves the class; every ``q`` that stays adds itself into the least leaver above it, and the
    two parts never meet again. Classes are finished depth-first, so their steps share a cache.

    The order need not be known to be a semilattice. Each choice of a "least" leaver records
    claims ``least <= other``, which later splits carry upward until their ends coincide. A claim
    that is left open means that the program would be wrong.
    """
    size = len(h.order)
    steps, end = np.empty(3 * len(h.down), np.int32), 0
    owner = np.full(size, -1, np.int32)  # The bottom of each element's class; -1 is all of them.
    split, least = np.full(size, -1, np.int32), np.empty(size, np.int32)
    touched = np.empty(size, np.int32)
    # Linked lists of (lower end, next claim), one for each upper end.
    claims, claims_end, open_claims = np.empty(size, np.int32), 0, 0
    first_claim = np.full(size, -1, np.int32)
    frontier = [np.int32(0)][:0]

    pivots = [node for node in h.order[::-1] if h.down_ptr[node] == h.down_ptr[node + 1]]
    bottoms = [np.int32(-1) for _ in pivots]
    while pivots:
        pivot, bottom = pivots.pop(), bottoms.pop()
        touched[0], count, leavers = pivot, 1, 0
        owner[pivot] = pivot
        while leavers < count:
            node = touched[leavers]
            leavers += 1
            split[node], least[node] = pivot, node
            for upper in h.up[h.up_ptr[node] : h.up_ptr[node + 1]]:
                if owner[upper] == bottom:
                    owner[upper], touched[count] = pivot, upper
                    count += 1

        # Offer each element's least leaver to its lower covers, from the top down.
        done = 0
        while done < leavers or frontier:
            if done >= leavers:
                touched[done] = h.order[-heapq.heappop(frontier)]
            node = touched[done]
            done += 1
            for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
                if owner[lower] == bottom:
                    if split[lower] != pivot:
                        split[lower], least[lower] = pivot, least[node]
                        heapq.heappush(frontier, np.int32(-h.position[lower]))
                    elif h.position[least[node]] < h.position[least[lower]]:
                        least[lower] = least[node]
            budget -= 2 + h.down_ptr[node + 1] - h.down_ptr[node]

        for node in touched[:leavers]:
            claim, first_claim[node] = first_claim[node], -1
            while claim >= 0:
                lower, following = claims[claim], claims[claim + 1]
                if split[lower] != pivot:
                    return NO_PROGRAM, steps[:0]
                if least[lower] == node:
                    open_claims -= 1
                else:
                    claims[claim], claims[claim + 1] = least[lower], first_claim[node]
                    first_claim[node] = claim
                claim = following
                budget -= 1

        if end // 3 + done - leavers > max_steps:
            return NO_PROGRAM, steps[:0]
        steps = grown(steps, end + 3 * (done - leavers))
        for node in touched[leavers:done]:
            steps[end], steps[end + 1], steps[end + 2] = least[node], node, 1
            end += 3
        for node in touched[:done]:
            other = least[node]
            claims = grown(claims, claims_end + 2 * (h.down_ptr[node + 1] - h.down_ptr[node]))
            for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
                if owner[lower] == bottom and least[lower] != other:
                    claims[claims_end], claims[claims_end + 1] = least[lower], first_claim[other]
                    first_claim[other] = claims_end
                    claims_end += 2
                    open_claims += 1
        if budget < 0:
            return OUT_OF_TIME, steps[:0]

        for upper in h.up[h.up_ptr[pivot] : h.up_ptr[pivot + 1]][::-1]:
            if owner[upper] == pivot:
                pivots.append(upper)
                bottoms.append(pivot)
    return (NO_PROGRAM, steps[:0]) if open_claims else (DONE, steps[:end])
