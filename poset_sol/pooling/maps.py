"""Order-preserving maps from a poset onto a coarser one."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from poset_sol.order import Poset, permutations, powerset
from poset_sol.order.families import CappedPowerset, ItemFamily, Permutations
from poset_sol.pooling.clusters import Clusters


class PosetMap(Clusters):
    """An order-preserving map: each element of ``target`` is the cluster of those that map to it.

    An element may have several images. If ``p <= q``, each image of ``p`` must be at or below an
    image of ``q``.

    Args:
        source: The finer order.
        target: The coarser order.
        images: A function or dictionary from each name in ``source`` to a name in ``target``, or to
            a list of them; or numbers, as :class:`Clusters` takes them.
        check: Whether to refuse a map that does not preserve the order.

    Example:
        >>> from poset_sol import chain
        >>> PosetMap(powerset(3), chain(4), len)
        PosetMap(powerset(3) -> chain(4))
    """

    def __init__(self, source: Poset, target: Poset, images: Any, check: bool = True) -> None:
        if isinstance(images, Mapping):
            for name in source:
                if name not in images:
                    raise ValueError(f"The map gives no image for {name!r}.")
            images = images.__getitem__
        if callable(images):
            images = _numbered(source, target, images)
        super().__init__(images, source.num_nodes, target.num_nodes)
        self.source, self.target = source, target
        if check:
            self._check_order()

    def images(self, name: Hashable) -> list[Any]:
        """The elements of ``target`` that an element pools into."""
        node = self.source.index(name)
        start, end = self.pairs[0].searchsorted([node, node + 1])
        return [self.target.elements[image] for image in self.pairs[1, start:end].tolist()]

    def _check_order(self) -> None:
        from poset_sol.pooling.cpu.walks import broken_cover

        cover = broken_cover(
            self.source.hasse, self.target.hasse, self.target.ranks.copy(), *self.by_node()
        )
        if cover[0] >= 0:
            lower, upper = (self.source.elements[node] for node in cover)
            raise ValueError(
                f"The map does not preserve the order: {lower!r} is below {upper!r}, but they map"
                f" to {self.images(lower)} and {self.images(upper)}."
            )

    def __repr__(self) -> str:
        return f"PosetMap({self.source!r} -> {self.target!r})"


def drop_items(poset: Poset, items: Iterable[Hashable]) -> PosetMap:
    """Delete some items from every set of a powerset, or from every ranking.

    Example:
        >>> drop_items(permutations("abc"), ["b"]).images(("c", "b", "a"))
        [('c', 'a')]
    """
    if not isinstance(poset, ItemFamily):
        raise ValueError(f"Expected powerset(...) or permutations(...), got {poset!r}.")
    if not isinstance(items, Iterable):
        raise ValueError(f"Expected a list of the items to drop, got {items!r}.")
    if isinstance(items, str) and items in poset.items:
        items = [items]
    dropped = dict.fromkeys(items.tolist() if hasattr(items, "tolist") else items)
    for item in dropped:
        if item not in poset.items:
            raise ValueError(f"{item!r} is not an item of {poset!r}.")
    keep = tuple(item not in dropped for item in poset.items)
    names = [item for item in poset.items if item not in dropped]
    left = len(names) if names == list(range(len(names))) else names
    if isinstance(poset, Permutations):
        return PosetMap(poset, permutations(left), _shorter_rankings(keep), check=False)
    if isinstance(poset, CappedPowerset):
        singletons = 1 + np.flatnonzero(np.logical_not(keep) & (poset.num_nodes > 1))
        kept = np.ones(poset.num_nodes, bool)
        kept[poset.hasse.dual().descend(np.array([0, len(singletons)]), singletons)[1]] = False
        target, pairs = powerset(left, poset.arguments[1]), _deepest_kept(poset, kept)
        if not isinstance(target, CappedPowerset):  # It is numbered by bit mask, not by size.
            pairs[1] = np.argsort(target.ranks, kind="stable")[pairs[1]]
        return PosetMap(poset, target, pairs, check=False)
    images = np.zeros(1, np.int64)
    for stays in keep:
        images = np.concatenate([images, images + stays * (images[-1] + 1)])
    return PosetMap(poset, powerset(left), images, check=False)


def cut_at_depth(poset: Poset, depth: int) -> PosetMap:
    """Keep the terms down to ``depth``, and pool each other term into its deepest kept ancestors.

    A term's depth is its longest path from a root, so a kept term keeps all its ancestors. The
    deepest are those that are not an ancestor of another: one in a tree, maybe several in a DAG.

    Example:
        >>> pets = Poset.from_edges([("pet", "lapdog"), ("dog", "lapdog"), ("lapdog", "pug")])
        >>> cut_at_depth(pets, 0).images("pug")
        ['pet', 'dog']
    """
    if depth < 0:
        raise ValueError(f"depth must not be negative, got {depth}.")
    kept = poset.ranks <= depth
    covers = (kept.cumsum() - 1)[poset.covers[:, kept[poset.covers[1]]]]
    target = Poset([poset.elements[node] for node in np.flatnonzero(kept).tolist()], covers)
    return PosetMap(poset, target, _deepest_kept(poset, kept), check=False)


def _deepest_kept(poset: Poset, kept: np.ndarray) -> np.ndarray:
    """Pairs of each element and the maximal ones below it in a down-set, numbered within that."""
    from poset_sol.pooling.cpu.walks import maximal_below

    counts, found = maximal_below(poset.hasse, poset.ranks.copy(), kept)
    return np.stack([np.repeat(poset.hasse.order, counts), (kept.cumsum() - 1)[found]])


def _shorter_rankings(keep: tuple[bool, ...]) -> np.ndarray:
    """Rankings with one first item form a block, which is numbered like those of the others."""

    @cache
    def images(keep: tuple[bool, ...]) -> np.ndarray:
        if not keep:
            return np.zeros(1, np.int64)
        block = math.factorial(max(sum(keep) - 1, 0))
        return np.concatenate(
            [
                images(keep[:first] + keep[first + 1 :]) + stays * sum(keep[:first]) * block
                for first, stays in enumerate(keep)
            ]
        )

    return images(keep)


def _numbered(source: Poset, target: Poset, function: Callable[[Any], Any]) -> np.ndarray:
    pairs = [
        (node, target.index(image))
        for node, found in enumerate(map(function, source))
        for image in (found if isinstance(found, list) else [found])
    ]
    return np.array(pairs, np.int64).reshape(-1, 2).T
