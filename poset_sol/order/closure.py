"""The least meet-semilattice of sets that holds some given sets."""

from __future__ import annotations

from array import array
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from poset_sol.order.limits import check_size
from poset_sol.order.poset import Poset

MAX_CLOSED_SETS = 2**17
_MAX_BITS = 2**32  # While it is built, each element takes a bit for every given set.


def intersection_closure(sets: Iterable[Iterable[Hashable]], limit: int = MAX_CLOSED_SETS) -> Poset:
    """The given sets, the empty set and all their intersections, under inclusion.

    A set is named by the sorted tuple of its items, and they are numbered by size and then by name.
    The search stops with a ``ValueError`` as soon as it has found more than ``limit``.

    Example:
        >>> list(intersection_closure(["ab", "bc"]).elements)
        [(), ('b',), ('a', 'b'), ('b', 'c')]
    """
    return IntersectionClosure(sets, limit)


class IntersectionClosure(Poset):
    """Each element is known by its *holders*: the given sets that contain it, as a bit mask.

    Attributes:
        generators: The distinct given sets, with the empty one.
    """

    generators: list[tuple[Any, ...]]
    _holders: dict[Hashable, int]
    _nodes: dict[int, int]

    def __init__(self, sets: Iterable[Iterable[Any]], limit: int = MAX_CLOSED_SETS) -> None:
        generators = sorted({(), *(tuple(sorted(set(items))) for items in sets)})
        limit = min(limit, _MAX_BITS // len(generators))
        _check_count(len(generators), limit)
        holders: dict[Any, int] = {}
        for place, items in enumerate(generators):
            for item in items:
                holders[item] = holders.get(item, 0) | 1 << place
        masks, names, edges = _search(holders, (1 << len(generators)) - 1, limit)
        order = sorted(range(len(names)), key=lambda node: (len(names[node]), names[node]))
        super().__init__([names[node] for node in order], np.argsort(order)[edges])
        nodes = {masks[node]: number for number, node in enumerate(order)}
        vars(self).update(generators=generators, _holders=holders, _nodes=nodes)

    def least_holding(self, items: Sequence[Hashable]) -> int | None:
        """The number of the least element that contains ``items``, if any does."""
        mask = (1 << len(self.generators)) - 1
        for item in items:
            mask &= self._holders.get(item, 0)
        return self._nodes.get(mask)

    def __reduce__(self) -> tuple[Any, ...]:
        return IntersectionClosure, (self.generators, len(self))

    def __repr__(self) -> str:
        return f"intersection_closure({len(self.generators)} sets)"


def _search(
    holders: dict[Any, int], everything: int, limit: int
) -> tuple[list[int], list[tuple[Any, ...]], np.ndarray]:
    """Climb from the empty set by adding one item at a time, which meets every cover."""
    masks, numbers, names, edges = [everything], {everything: 0}, [], array("i")
    # An item that no holder of a set has is of no use to the sets above it.
    candidates = [sorted(holders)]
    for lower, mask in enumerate(masks):
        narrowed = {item: both for item in candidates[lower] if (both := mask & holders[item])}
        names.append(tuple(item for item, both in narrowed.items() if both == mask))
        useful = list(narrowed)
        for both in set(narrowed.values()) - {mask}:
            upper = numbers.setdefault(both, len(masks))
            if upper == len(masks):
                masks.append(both)
                candidates.append(useful)
            edges.extend((lower, upper))
        _check_count(len(masks), limit)
    return masks, names, np.array(edges, np.int64).reshape(-1, 2).T


def _check_count(count: int, limit: int) -> None:
    way_out = "Keep only the commoner sets, or cap the size instead."
    check_size("The intersection closure", count, "sets or more", limit, way_out)
