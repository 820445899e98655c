"""Orders with a closed form. Their names and covers are produced only when asked for."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from poset_sol.order.limits import MAX_COVERS, MAX_ELEMENTS, bounded_product, check_size
from poset_sol.order.poset import Dual, Poset, read_only, sorted_covers

Items = int | Iterable[Hashable]


def chain(length: int) -> Poset:
    """The numbers ``0 < 1 < ... < length - 1``."""
    return Chain(length)


def powerset(k: Items, max_size: int | None = None) -> Poset:
    """The subsets of ``k`` items (a count, or their names) under inclusion.

    A subset is named by the tuple of its items, and ``index`` takes them in any order. The full
    powerset is numbered by bit mask, item ``i`` being bit ``i``. With a ``max_size`` below ``k``,
    only sets up to that size remain, numbered by size and then by bit mask.

    Example:
        >>> list(powerset(2).elements)
        [(), (0,), (1,), (0, 1)]
        >>> powerset(20, max_size=5).num_nodes
        21700
    """
    items = _items(k)
    if max_size is None or max_size >= len(items):
        return Powerset(items)
    return CappedPowerset(items, max_size)


def permutations(n: Items) -> Poset:
    """The rankings of ``n`` items (a count, or their names) under the weak order.

    A ranking is a tuple, best first, and they are numbered lexicographically. A cover swaps two
    neighbours that were still in their original order.

    Example:
        >>> permutations("abc").join(("b", "a", "c"), ("a", "c", "b"))
        ('c', 'b', 'a')
    """
    return Permutations(_items(n))


def product(*factors: Poset) -> Poset:
    """Tuples compared place by place, numbered with the last factor changing fastest."""
    return Product(*factors)


class Family(Poset):
    """An order that ``arguments`` determine."""

    arguments: tuple[Any, ...]
    _way_out: str

    def _define(self, arguments: tuple[Any, ...], size: float, stored_covers: float) -> None:
        vars(self).update(arguments=arguments, num_nodes=size)
        check_size(repr(self), size, "elements", MAX_ELEMENTS, self._way_out)
        check_size(repr(self), stored_covers, "covers", MAX_COVERS, self._way_out)

    @cached_property
    def elements(self) -> Sequence[Any]:
        return Names(self)

    def is_meet_semilattice(self) -> bool:
        return True

    def is_join_semilattice(self) -> bool:
        return True

    def is_lattice(self) -> bool:
        return self.is_meet_semilattice() and self.is_join_semilattice()

    def _name(self, node: int) -> Hashable:
        raise NotImplementedError

    def _same_family(self, other: Family) -> bool:
        return self.arguments == other.arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.arguments


class Names(Sequence[Any]):
    """The elements of a family, each made as it is read."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def __len__(self) -> int:
        return self._family.num_nodes

    def __getitem__(self, where: Any) -> Any:
        nodes: Any = range(len(self))[where]
        name = self._family._name
        return tuple(map(name, nodes)) if isinstance(nodes, range) else name(nodes)

    def __contains__(self, name: object) -> bool:
        return name in self._family

    def index(self, name: Any, start: int = 0, stop: int | None = None) -> int:
        nodes = range(len(self))[start:stop]
        return nodes[nodes.index(self._family.index(name))]

    def __eq__(self, other: object) -> bool:
        same_size = isinstance(other, Sequence) and len(other) == len(self)
        return same_size and all(map(operator.eq, self, other))  # type: ignore[call-overload]

    def __repr__(self) -> str:
        return f"({repr(list(self[:8]))[1:-1]}{', ...' * (len(self) > 8)})"


class Chain(Family):
    _way_out = "Use a shorter chain."

    def __init__(self, length: int) -> None:
        if operator.index(length) < 1:
            raise ValueError(f"A chain needs at least one element, got {length}.")
        self._define((int(length),), int(length), length - 1)

    @cached_property
    def covers(self) -> np.ndarray:
        return read_only(np.arange(self.num_nodes - 1) + np.array([[0], [1]]))

    def _name(self, node: int) -> int:
        return node

    def _number(self, name: Any) -> int:
        return range(self.num_nodes).index(operator.index(name))

    def __repr__(self) -> str:
        return f"chain({self.arguments[0]})"


class ItemFamily(Family):
    """A family whose elements are tuples of items."""

    @property
    def items(self) -> Sequence[Hashable]:
        return self.arguments[0]

    def _places(self, name: Any) -> list[int]:
        if isinstance(name, str) or len(set(name)) != len(name):
            raise KeyError(name)
        return [self.items.index(item) for item in name]


class Powerset(ItemFamily):
    _way_out = "Keep only the small sets with powerset(k, max_size=m)."

    def __init__(self, items: Sequence[Hashable]) -> None:
        self._define((items,), 2 ** min(len(items), 100), 0)

    @cached_property
    def covers(self) -> np.ndarray:
        bits = len(self.items)
        check_size(repr(self), bits * len(self) // 2, "covers", MAX_COVERS, self._way_out)
        lower, bit = np.nonzero(~self._masks()[:, None] & 1 << np.arange(bits, dtype=np.int32))
        return read_only(np.stack([lower, lower | 1 << bit]))

    @cached_property
    def ranks(self) -> np.ndarray:
        return read_only(np.bitwise_count(self._masks()).astype(np.int64))

    @cached_property
    def _dual(self) -> Poset:
        return DualPowerset(self)

    def hop_support(self, hops: int) -> np.ndarray:
        if hops <= 1:
            return super().hop_support(hops)
        return self._count_upper_covers() <= 2 ** min(hops - 1, 5)

    def _masks(self) -> np.ndarray:
        return np.arange(self.num_nodes, dtype=np.int32)

    def _count_upper_covers(self) -> np.ndarray:
        return len(self.items) - np.bitwise_count(self._masks())

    def _below(self, node: int) -> np.ndarray:
        subsets = np.zeros(1, np.int64)
        for bit in range(len(self.items)):
            if node >> bit & 1:
                subsets = np.concatenate([subsets, subsets | 1 << bit])
        return subsets

    def _name(self, node: int) -> Hashable:
        return tuple(item for bit, item in enumerate(self.items) if node >> bit & 1)

    def _number(self, name: Any) -> int:
        return sum(1 << place for place in self._places(name))

    def __repr__(self) -> str:
        return f"powerset({len(self.items)})"


class DualPowerset(Dual):
    """Taking complements turns a powerset over, and that reverses its numbering."""

    @cached_property
    def ranks(self) -> np.ndarray:
        return self.base.ranks[::-1]

    def hop_support(self, hops: int) -> np.ndarray:
        return self.base.hop_support(hops)[::-1].copy()

    def _count_upper_covers(self) -> np.ndarray:
        return self.base._count_upper_covers()[::-1]

    def _below(self, node: int) -> np.ndarray:
        last = self.num_nodes - 1
        return last - self.base._below(last - node)[::-1]


class CappedPowerset(ItemFamily):
    _way_out = "Lower max_size."

    def __init__(self, items: Sequence[Hashable], max_size: int) -> None:
        if operator.index(max_size) < 0:
            raise ValueError(f"max_size must not be negative, got {max_size}.")
        # Past 100 the count only has to be over the limit, not exact.
        counts = [math.comb(len(items), size) for size in range(min(max_size, 100) + 1)]
        vars(self)["_starts"] = [0, *itertools.accumulate(counts)]
        covers = sum(size * count for size, count in enumerate(counts))
        self._define((items, int(max_size)), sum(counts), covers)

    _starts: list[int]

    @cached_property
    def covers(self) -> np.ndarray:
        # Among sets of one size, c_1 < c_2 < ... has the number C(c_1, 1) + C(c_2, 2) + ...
        choose = self._choose
        sets, edges = np.zeros((1, 0), np.int32), [np.zeros((2, 0), np.int64)]
        for size in range(1, self.arguments[1] + 1):
            last = np.repeat(np.arange(len(self.items), dtype=np.int32), choose[size - 1])
            sets = np.column_stack([sets[np.arange(len(last)) - choose[size, last]], last])
            upper = self._starts[size] + np.arange(len(sets))
            for dropped in range(size):
                rest = np.delete(sets, dropped, axis=1)
                lower = self._starts[size - 1] + choose[np.arange(1, size), rest].sum(1)
                edges.append(np.stack([lower, upper]))
        return sorted_covers(np.hstack(edges))

    @cached_property
    def _choose(self) -> np.ndarray:
        """``[size, item]``: the binomial coefficient C(item, size)."""
        rows = [np.ones(len(self.items), np.int64)]
        for _ in range(self.arguments[1]):
            rows.append(rows[-1].cumsum() - rows[-1])
        return np.stack(rows)

    def is_join_semilattice(self) -> bool:
        return self.num_nodes == 1

    def _name(self, node: int) -> Hashable:
        size = sum(start <= node for start in self._starts) - 1
        node, members = node - self._starts[size], []
        for row in self._choose[size:0:-1]:
            place = int(row.searchsorted(node, "right")) - 1
            node -= row[place]
            members.append(self.items[place])
        return tuple(members[::-1])

    def _number(self, name: Any) -> int:
        places = sorted(self._places(name))
        if len(places) > self.arguments[1]:
            raise KeyError(name)
        return self._starts[len(places)] + sum(map(math.comb, places, itertools.count(1)))

    def __repr__(self) -> str:
        return f"powerset({len(self.items)}, max_size={self.arguments[1]})"


class Permutations(ItemFamily):
    _way_out = "Rank at most 10 items."

    def __init__(self, items: Sequence[Hashable]) -> None:
        size = bounded_product(range(1, len(items) + 1))
        self._define((items,), size, size * (len(items) - 1) // 2)

    @cached_property
    def covers(self) -> np.ndarray:
        # A number's factorial digits count, for each place, the smaller items after it. Swapping
        # an ascending pair turns its digits (a, b) into (b + 1, a).
        nodes, edges = np.arange(self.num_nodes), [np.zeros((2, 0), np.int64)]
        for radix in range(2, len(self.items) + 1):
            high, low = math.factorial(radix - 1), math.factorial(radix - 2)
            a, b = nodes // high % radix, nodes // low % (radix - 1)
            edges.append(np.stack([nodes, nodes + (b + 1 - a) * high + (a - b) * low])[:, a <= b])
        return sorted_covers(np.hstack(edges))

    def _name(self, node: int) -> Hashable:
        left, ranking = list(self.items), []
        while left:
            digit, node = divmod(node, math.factorial(len(left) - 1))
            ranking.append(left.pop(digit))
        return tuple(ranking)

    def _number(self, name: Any) -> int:
        places, node = self._places(name), 0
        if len(places) != len(self.items):
            raise KeyError(name)
        for i, place in enumerate(places):
            node = node * (len(places) - i) + sum(later < place for later in places[i:])
        return node

    def __repr__(self) -> str:
        return f"permutations({len(self.items)})"


class Product(Family):
    _way_out = "Use fewer or smaller factors."

    def __init__(self, *factors: Poset) -> None:
        size = bounded_product([len(factor) for factor in factors])
        self._define(factors, size, 0)
        covers = sum(factor.covers.shape[1] * size // len(factor) for factor in factors)
        self._define(factors, size, covers)

    def along(self, axis: int, nodes: np.ndarray) -> np.ndarray:
        """Rows of indices into one factor, each repeated for every choice in the other factors."""
        sizes = [len(factor) for factor in self.arguments]
        grid = np.arange(self.num_nodes).reshape(math.prod(sizes[:axis]), sizes[axis], -1)
        return grid.swapaxes(0, 1)[nodes].reshape(len(nodes), -1)

    @cached_property
    def covers(self) -> np.ndarray:
        edges = [self.along(axis, factor.covers) for axis, factor in enumerate(self.arguments)]
        return sorted_covers(np.hstack([np.zeros((2, 0), np.int64), *edges]))

    def is_meet_semilattice(self) -> bool:
        return all(factor.is_meet_semilattice() for factor in self.arguments)

    def is_join_semilattice(self) -> bool:
        return all(factor.is_join_semilattice() for factor in self.arguments)

    def _name(self, node: int) -> Hashable:
        places = np.unravel_index(node, [len(factor) for factor in self.arguments])
        return tuple(f.elements[i] for f, i in zip(self.arguments, places, strict=True))

    def _number(self, name: Any) -> int:
        node = 0
        for factor, part in zip(self.arguments, name, strict=True):
            node = node * len(factor) + factor.index(part)
        return node

    def __repr__(self) -> str:
        return f"product({', '.join(map(repr, self.arguments))})"


def _items(items: Items) -> Sequence[Hashable]:
    if isinstance(items, Iterable):
        names = tuple(items)
        if len(set(names)) != len(names):
            raise ValueError(f"The items must be distinct, got {names!r}.")
        return names
    if operator.index(items) < 0:
        raise ValueError(f"The number of items must not be negative, got {items}.")
    return range(items)
