"""Compiled walks that build and check maps between posets."""

import numpy as np

from poset_sol.order.hasse import Array, Hasse, _mark_below, grown
from poset_sol.order.jit import jit


@jit
def maximal_below(h: Hasse, rank: Array, kept: Array) -> tuple[Array, Array]:
    """For each element of ``h.order``, the maximal kept ones at or below it: counts, and all."""
    size = len(h.order)
    ptr, found = np.zeros(size + 1, np.int64), np.empty(size, np.int32)
    marks, stack = np.zeros(size, np.int64), np.empty(size, np.int32)
    for place in range(size):
        node, start = h.order[place], ptr[place]
        end, floor, seen, covered = start, size, 2 * place + 1, 2 * place + 2
        if kept[node]:
            found = grown(found, end + 1)
            found[end], ptr[place + 1] = node, end + 1
            continue
        for lower in h.down[h.down_ptr[node] : h.down_ptr[node + 1]]:
            first, last = ptr[h.position[lower]], ptr[h.position[lower] + 1]
            found = grown(found, end + last - first)
            for image in found[first:last]:
                if marks[image] != seen:
                    marks[image], found[end], floor = seen, image, min(floor, rank[image])
                    end += 1
        for image in found[start:end]:
            _mark_below(h, rank, np.int64(image), floor, marks, covered, stack)
        for image in found[start:end]:
            if marks[image] != covered:
                found[start] = image
                start += 1
        ptr[place + 1] = start
    return ptr[1:] - ptr[:-1], found[: ptr[size]]


@jit
def broken_cover(
    source: Hasse, target: Hasse, rank: Array, ptr: Array, images: Array
) -> tuple[int, int]:
    """A cover whose lower end has an image below no image of its upper end, or ``(-1, -1)``."""
    size = len(target.order)
    marks, stack = np.zeros(size, np.int64), np.empty(size, np.int32)
    for upper in range(len(source.order)):
        covers, floor = source.down[source.down_ptr[upper] : source.down_ptr[upper + 1]], size
        for lower in covers:
            for image in images[ptr[lower] : ptr[lower + 1]]:
                floor = min(floor, rank[image])
        for image in images[ptr[upper] : ptr[upper + 1]]:
            marks[image] = upper + 1
            _mark_below(target, rank, np.int64(image), floor, marks, upper + 1, stack)
        for lower in covers:
            for image in images[ptr[lower] : ptr[lower + 1]]:
                if marks[image] != upper + 1:
                    return int(lower), upper
    return -1, -1
