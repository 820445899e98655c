"""The Hasse diagram as index arrays, and the compiled walks over it."""

from typing import NamedTuple

import numpy as np

from poset_sol.order.jit import jit

Array = np.ndarray


class Hasse(NamedTuple):
    """Covers in both directions: ``down[down_ptr[p] : down_ptr[p + 1]]`` lie just below ``p``.

    ``order`` lists the elements with every lower one first, and ``position`` is its inverse.
    """

    down_ptr: Array
    down: Array
    up_ptr: Array
    up: Array
    order: Array
    position: Array

    @classmethod
    def from_edges(cls, size: int, edges: Array) -> "Hasse":
        """Index ``[2, m]`` edges. Elements on or above a cycle are missing from ``order``."""
        lower, upper = np.array(edges, dtype=np.int32)
        down_ptr, down = _group(size, upper, lower)
        up_ptr, up = _group(size, lower, upper)
        order = _sort(down_ptr, up_ptr, up)
        position = np.full(size, -1, np.int32)
        position[order] = np.arange(len(order), dtype=np.int32)
        return cls(down_ptr, down, up_ptr, up, order, position)

    def dual(self) -> "Hasse":
        order, position = self.order[::-1].copy(), len(self.order) - 1 - self.position
        return Hasse(self.up_ptr, self.up, self.down_ptr, self.down, order, position)

    def cycle(self) -> list[int]:
        """One cycle, lower to upper, of a graph whose ``order`` is incomplete."""
        seen: dict[int, int] = {}
        node = int(np.argmin(self.position))
        while node not in seen:
            seen[node] = len(seen)
            lower = self.down[self.down_ptr[node] : self.down_ptr[node + 1]]
            node = int(lower[np.argmin(self.position[lower])])
        return [*list(seen)[seen[node] :], node][::-1]

    def ranks(self) -> Array:
        return _ranks(self)

    def covers(self) -> Array:
        """The edges that no path implies."""
        upper = np.repeat(np.arange(len(self.order)), np.diff(self.down_ptr))
        return np.stack([self.down, upper])[:, _is_cover(self, self.ranks())]

    def descend(self, ptr: Array, seeds: Array, stop: Array | None = None) -> tuple[Array, Array]:
        """For each CSR row of seeds, all that is at or below them, not going past ``stop``."""
        stop = np.zeros(len(self.order), bool) if stop is None else stop
        return _descend(self, ptr.astype(np.int64), seeds.astype(np.int32), stop)

    def has_meets(self) -> bool:
        lower_covers = np.diff(self.down_ptr)
        if np.count_nonzero(lower_covers == 0) != 1:
            return False
        upper_covers = np.diff(self.up_ptr)
        bounded = np.count_nonzero(upper_covers == 0) == 1
        # A tree has all meets, also with a top added, and then so has its dual.
        sides = (
            [lower_covers[upper_covers > 0], upper_covers[lower_covers > 0]]
            if bounded
            else [lower_covers]
        )
        return any(side.max(initial=0) <= 1 for side in sides) or _has_meets(self, self.ranks())

    def add_meets(self, members: Array) -> Array:
        """``members`` and the maximal common lower bounds of each pair of them."""
        return _add_meets(self, members)


@jit
def _group(size: int, keys: Array, values: Array) -> tuple[Array, Array]:
    ptr = np.zeros(size + 2, np.int64)
    for key in keys:
        ptr[key + 2] += 1
    for key in range(size):
        ptr[key + 2] += ptr[key + 1]
    grouped = np.empty(len(keys), np.int32)
    for edge in range(len(keys)):
        grouped[ptr[keys[edge] + 1]] = values[edge]
        ptr[keys[edge] + 1] += 1
    return ptr[:-1], grouped


@jit
def _sort(down_ptr: Array, up_ptr: Array, up: Array) -> Array:
    """A depth-first linear extension, which keeps related elements close in memory."""
    size = len(down_ptr) - 1
    waiting = np.empty(size, np.int32)
    order, stack = np.empty(size, np.int32), np.empty(size, np.int32)
    done = top = 0
    for node in range(size - 1, -1, -1):
        waiting[node] = down_ptr[node + 1] - down_ptr[node]
        if waiting[node] == 0:
            stack[top] = node
            top += 1
    while top:
        top -= 1
        node = order[done] = stack[top]
        done += 1
        for edge in range(up_ptr[node + 1] - 1, up_ptr[node] - 1, -1):
            waiting[up[edge]] -= 1
            if waiting[up[edge]] == 0:
                stack[top] = up[edge]
                top += 1
    return order[:done]


@jit
def _ranks(h: Hasse) -> Array:
    rank = np.zeros(len(h.order), np.int64)
    for node in h.order:
        for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
            rank[node] = max(rank[node], rank[h.down[edge]] + 1)
    return rank


@jit
def _mark_below(
    h: Hasse, rank: Array, start: int, floor: int, marks: Array, mark: int, stack: Array
) -> None:
    """Mark all that is strictly below ``start`` and has a rank of at least ``floor``."""
    stack[0], top = start, 1
    while top:
        top -= 1
        node = stack[top]
        if rank[node] > floor:
            for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
                if marks[h.down[edge]] != mark:
                    marks[h.down[edge]] = mark
                    stack[top] = h.down[edge]
                    top += 1


@jit
def _off_longest_path(h: Hasse, rank: Array) -> Array:
    """False for the edges that skip along a spanning forest, which need no search to rule out."""
    size = len(h.order)
    parent, weight = np.full(size, size), np.ones(size + 1, np.int64)
    for node in h.order[::-1]:
        for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
            parent[node] = lower if rank[lower] == rank[node] - 1 else parent[node]
        weight[parent[node]] += weight[node]
    # Number the forest so that the subtree of p is first[p] to first[p] + weight[p].
    first, free = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    keep = np.empty(len(h.down), np.bool_)
    for node in h.order:
        first[node], free[node] = free[parent[node]], free[parent[node]] + 1
        free[parent[node]] += weight[node]
        for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
            lower = h.down[edge]
            keep[edge] = not first[lower] < first[parent[node]] < first[lower] + weight[lower]
    return keep


@jit
def _is_cover(h: Hasse, rank: Array) -> Array:
    size = len(h.order)
    keep = _off_longest_path(h, rank)
    marks, stack = np.zeros(size, np.int64), np.empty(size, np.int32)
    for node in range(size):
        floor = size
        for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
            floor = min(floor, rank[h.down[edge]] if keep[edge] else floor)
        for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
            _mark_below(h, rank, np.int64(h.down[edge]), floor, marks, node + 1, stack)
        for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
            keep[edge] &= marks[h.down[edge]] != node + 1
            marks[h.down[edge]] = node + 1  # A repeat of this edge is redundant too.
    return keep


@jit
def grown(array: Array, needed: int) -> Array:
    """A vector with the same leading content and room for ``needed`` entries."""
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger


@jit
def _descend(h: Hasse, ptr: Array, seeds: Array, stop: Array) -> tuple[Array, Array]:
    size = len(h.order)
    marks = np.zeros(size, np.int64)
    found_ptr, found = np.zeros(len(ptr), np.int64), np.empty(size, np.int32)
    end = 0
    for row in range(1, len(ptr)):
        found = grown(found, end + size)
        head = end
        for node in seeds[ptr[row - 1] : ptr[row]]:
            if marks[node] != row:
                marks[node], found[end] = row, node
                end += 1
        while head < end:
            node = found[head]
            head += 1
            if not stop[node]:
                for edge in range(h.down_ptr[node], h.down_ptr[node + 1]):
                    if marks[h.down[edge]] != row:
                        marks[h.down[edge]], found[end] = row, h.down[edge]
                        end += 1
        found_ptr[row] = end
    return found_ptr, found[:end]


@jit
def _has_meets(h: Hasse, rank: Array) -> bool:
    """Whether an order with a bottom has all meets.

    Meets with the irreducibles are enough: any other element is a meet of those above it.
    """
    size = len(h.order)
    below, marks = np.zeros(size, np.int64), np.zeros(size, np.int64)
    meet, stack = np.empty(size, np.int64), np.empty(size, np.int32)
    mark = 0
    for pivot in range(size):
        if h.up_ptr[pivot + 1] - h.up_ptr[pivot] > 1:
            continue
        below[pivot] = pivot + 1
        _mark_below(h, rank, pivot, np.int64(0), below, pivot + 1, stack)
        for node in h.order:
            if below[node] == pivot + 1:
                meet[node] = node
                continue
            lower = h.down[h.down_ptr[node] : h.down_ptr[node + 1]]
            best, floor = meet[lower[0]], size
            for cover in lower:
                floor = min(floor, int(rank[meet[cover]]))
                if rank[meet[cover]] > rank[best]:
                    best = meet[cover]
            mark += 1
            marks[best], meet[node] = mark, best
            _mark_below(h, rank, best, floor, marks, mark, stack)
            for cover in lower:
                if marks[meet[cover]] != mark:
                    return False
    return True


@jit
def _add_meets(h: Hasse, members: Array) -> Array:
    """An element is a maximal common lower bound of two above it that share none of its covers."""
    size = len(h.order)
    result = members.copy()
    marks, slot = np.zeros(size, np.int64), np.empty(size, np.int64)
    above, stack = np.empty(size, np.int32), np.empty(size, np.int32)
    mark = 0
    for node in range(size):
        covers = h.up[h.up_ptr[node] : h.up_ptr[node + 1]]
        direct = 0
        for cover in covers:
            direct += members[cover]
        result[node] |= direct > 1
        if result[node] or len(covers) < 2:
            continue

        # For each member above the node, the set of the node's covers that lead to it, as bits.
        words, count = (len(covers) + 63) // 64, 0
        bits = np.empty(0, np.int64)
        for bit in range(len(covers)):
            mark += 1
            stack[0], top = covers[bit], 1
            while top:
                top -= 1
                upper = stack[top]
                if members[upper]:
                    if not (0 <= slot[upper] < count and above[slot[upper]] == upper):
                        slot[upper], above[count] = count, upper
                        count += 1
                        bits = grown(bits, count * words)
                        bits[(count - 1) * words : count * words] = 0
                    bits[slot[upper] * words + bit // 64] |= 1 << (bit % 64)
                for edge in range(h.up_ptr[upper], h.up_ptr[upper + 1]):
                    if marks[h.up[edge]] != mark:
                        marks[h.up[edge]], stack[top] = mark, h.up[edge]
                        top += 1
        result[node] = _any_disjoint(bits, count, words)
    return result


@jit
def _any_disjoint(bits: Array, count: int, words: int) -> bool:
    kept, kept_count = np.empty(count, np.int64), 0
    for row in range(count):
        useful = True
        for other in kept[:kept_count]:
            shared = extra = 0
            for word in range(words):
                shared |= bits[other * words + word] & bits[row * words + word]
                extra |= bits[other * words + word] & ~bits[row * words + word]
            if shared == 0:
                return True
            useful &= extra != 0
        if useful:
            kept[kept_count] = row
            kept_count += 1
    return False
