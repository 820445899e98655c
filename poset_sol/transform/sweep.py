"""The short program of a semilattice, after Björklund et al., "Fast zeta transforms for lattices
with few irreducibles"."""

import heapq
from typing import Any

import numpy as np

from poset_sol.order.hasse import Array, Hasse, grown
from poset_sol.order.jit import jit
from poset_sol.transform.outcome import DONE, NO_PROGRAM, OUT_OF_TIME


@jit
def sweep(h: Hasse, max_steps: int, budget: int) -> tuple[int, Array]:
    """Flat steps ``x[q v pivot] += x[q]``, from splitting the order again and again.

    Each class has a bottom. Each cover of that bottom in turn is a pivot, whose up-set
    leaves the class; every ``q`` that stays adds itself into the least leaver above it, and the
    two parts never meet again. Classes are finished depth-first, so their steps share a cache.

    The order need not be known to be a semilattice. Each choice of a "least" leaver records
    claims ``least <= other``, which later splits carry upward until their ends coincide or the
    lower is its class's bottom. A claim
    that is left open means that the program would be wrong.
    """
    size = len(h.order)
    steps, end = np.empty(3 * len(h.down), np.int32), 0
    # The name of each element's class, at first -1; or -2 - name if it was that class's bottom.
    owner = np.full(size, -1, np.int32)
    split, least = np.full(size, -1, np.int32), np.empty(size, np.int32)
    touched = np.empty(size, np.int32)
    # Linked lists of (lower end, next claim), one for each upper end.
    claims, claims_end, open_claims = np.empty(size, np.int32), 0, 0
    first_claim = np.full(size, -1, np.int32)
    frontier = [np.int32(0)][:0]

    # A rough size for each up-set. Small ones leave first, as the last pivot costs nothing.
    mass = np.ones(size)
    for node in h.order[::-1]:
        for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
            mass[lower] += mass[node] / (h.down_ptr[node + 1] - h.down_ptr[node])

    # Pivots to come, each with its class, and that class's bottom if it is the last one there.
    pending = [
        (node, np.int32(-1), np.int32(-1))
        for node in h.order[::-1]
        if h.down_ptr[node] == h.down_ptr[node + 1]
    ]
    while pending:
        pivot, group, bottom = pending.pop()
        if bottom >= 0:  # All but the bottom leave, so they keep the name and it is struck out.
            if end == 3 * max_steps:
                return NO_PROGRAM, steps[:0]
            steps, owner[bottom] = grown(steps, end + 3), -2 - group
            steps[end], steps[end + 1], steps[end + 2] = pivot, bottom, 1
            end += 3
            claim = first_claim[pivot]
            while claim >= 0 and owner[claims[claim]] == -2 - group:
                claim, open_claims = claims[claim + 1], open_claims - 1
            _add_pivots(pending, h, owner, mass, pivot)
            continue
        touched[0], count, leavers = pivot, 1, 0
        owner[pivot] = pivot
        while leavers < count:
            node = touched[leavers]
            leavers += 1
            split[node], least[node] = pivot, node
            for upper in h.up[h.up_ptr[node] : h.up_ptr[node + 1]]:
                if owner[upper] == group:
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
                if owner[lower] == group:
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
                was_bottom = owner[lower] == -2 - group
                if split[lower] != pivot and not was_bottom:
                    return NO_PROGRAM, steps[:0]
                if was_bottom or least[lower] in (node, pivot):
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
                if owner[lower] == group and least[lower] not in (other, pivot):
                    claims[claims_end], claims[claims_end + 1] = least[lower], first_claim[other]
                    first_claim[other] = claims_end
                    claims_end += 2
                    open_claims += 1
        if budget < 0:
            return OUT_OF_TIME, steps[:0]
        _add_pivots(pending, h, owner, mass, pivot)
    return (NO_PROGRAM, steps[:0]) if open_claims else (DONE, steps[:end])


@jit
def _add_pivots(pending: list[Any], h: Hasse, owner: Array, mass: Array, bottom: Any) -> None:
    """Queue the covers of a class's bottom, with the heaviest to be taken last."""
    covers, heaviest = h.up[h.up_ptr[bottom] : h.up_ptr[bottom + 1]][::-1], np.int32(-1)
    for upper in covers:
        # On a near tie the numbering decides, which gives rankings their shortest program.
        if owner[upper] == owner[bottom] and (heaviest < 0 or mass[upper] > 8 * mass[heaviest]):
            heaviest = upper
    if heaviest >= 0:
        pending.append((heaviest, owner[bottom], bottom))
    for upper in covers:
        if owner[upper] == owner[bottom] and upper != heaviest:
            pending.append((upper, owner[bottom], np.int32(-1)))
