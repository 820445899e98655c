"""An immutable finite partial order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    import networkx as nx
    from scipy import sparse
    from torch import Tensor
    from torch_geometric.data import Data

    from poset_sol.order.hasse import Hasse

T = TypeVar("T")


class Poset:
    """A finite partial order on named elements, numbered from 0.

    An edge runs from lower to upper, so the root of an ontology is the bottom. Methods take and
    return names; arrays are indexed by the numbering.

    Args:
        elements: Distinct hashable names.
        edges: ``[2, m]`` indices, lower over upper. Redundant edges are dropped.

    Example:
        >>> animals = Poset.from_edges([("animal", "cat"), ("animal", "dog"), ("cat", "lynx")])
        >>> animals.meet("lynx", "dog")
        'animal'
        >>> animals.down_set("lynx")
        ['animal', 'cat', 'lynx']
    """

    def __init__(self, elements: Iterable[Hashable], edges: Any) -> None:
        from poset_sol.order.hasse import Hasse

        names = tuple(e.item() if isinstance(e, np.generic) else e for e in _listed(elements))
        vars(self).update(elements=names, num_nodes=len(names))
        if not names:
            raise ValueError("A poset needs at least one element.")
        if len(self._numbering) != len(names):
            raise ValueError(f"The element {Counter(names).most_common(1)[0][0]!r} occurs twice.")
        edges = np.asarray(edges)
        if edges.size == 0:
            edges = np.zeros((2, 0), np.int64)
        if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
            raise ValueError(f"Expected integer edges [2, m], got {edges.dtype} {edges.shape}.")
        if edges.size and not 0 <= edges.min() <= edges.max() < len(names):
            raise ValueError(f"Edges must hold indices from 0 to {len(names) - 1}.")
        graph = Hasse.from_edges(len(names), edges)
        if len(graph.order) < len(names):
            cycle = " -> ".join(str(names[i]) for i in graph.cycle())
            raise ValueError(f"The edges are not a partial order; they have the cycle {cycle}")
        vars(self)["covers"] = sorted_covers(graph.covers())

    # Conversions

    @staticmethod
    def from_edges(
        pairs: Iterable[Sequence[Hashable]], elements: Iterable[Hashable] | None = None
    ) -> Poset:
        """Build from ``(lower, upper)`` names, in any order; redundant pairs are fine.

        ``elements`` fixes the numbering and may add isolated elements. Without it, elements are
        numbered as they first appear.
        """
        ends: list[Hashable] = []
        for pair in _listed(pairs):
            if isinstance(pair, str) or len(pair) != 2:
                raise ValueError(f"Expected a (lower, upper) pair, got {pair!r}.")
            ends.extend(pair)
        names = list(dict.fromkeys(ends)) if elements is None else _listed(elements)
        numbering = {name: i for i, name in enumerate(names)}
        try:
            edges = np.fromiter(map(numbering.__getitem__, ends), np.int64, len(ends))
        except KeyError as error:
            raise ValueError(f"An edge has {error}, which is not among the elements.") from None
        return Poset(names, edges.reshape(-1, 2).T)

    @staticmethod
    def from_networkx(graph: nx.DiGraph) -> Poset:
        """Build from a directed acyclic graph whose edges run from lower to upper."""
        if not graph.is_directed():
            raise ValueError("Expected a directed graph, with edges from lower to upper.")
        return Poset.from_edges(graph.edges(), graph.nodes)

    @staticmethod
    def from_cover_matrix(matrix: Any, elements: Iterable[Hashable] | None = None) -> Poset:
        """Build from a dense or scipy matrix with ``matrix[i, j] != 0`` where ``i`` covers ``j``.

        Row ``i`` is the upper element: this is the *transpose* of the adjacency matrix.
        """
        matrix = matrix if hasattr(matrix, "tocoo") else np.asarray(matrix)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"Expected a square cover matrix, got the shape {matrix.shape}.")
        names = range(matrix.shape[0]) if elements is None else _listed(elements)
        if len(names) != matrix.shape[0]:
            raise ValueError(f"Expected {matrix.shape[0]} names, got {len(names)}.")
        return Poset(names, matrix.nonzero()[::-1])

    @staticmethod
    def from_data(data: Data) -> Poset:
        """Build from a PyG graph, with the names in its attribute ``elements`` if it has one."""
        names = data.elements if "elements" in data else range(data.num_nodes)
        return Poset(names, data.edge_index.cpu())

    @staticmethod
    def from_dict(state: dict[str, Any]) -> Poset:
        """The inverse of :meth:`to_dict`."""
        return Poset(state["elements"], state["covers"].cpu())

    def to_dict(self) -> dict[str, Any]:
        """Names and covers as a list and a tensor, which load with ``weights_only=True``."""
        return {"covers": self.edge_index, "elements": list(self.elements)}

    def to_data(self) -> Data:
        from torch_geometric.data import Data

        return Data(edge_index=self.edge_index, num_nodes=len(self), elements=list(self.elements))

    def to_networkx(self) -> nx.DiGraph:
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.elements)
        graph.add_edges_from(zip(*map(self._names, self.covers), strict=True))
        return graph

    # Structure. The constructor fills in the first three; families compute them on request.

    @cached_property
    def num_nodes(self) -> int:
        raise NotImplementedError

    @cached_property
    def elements(self) -> Sequence[Any]:
        """The names, in the order of their numbering."""
        raise NotImplementedError

    @cached_property
    def covers(self) -> np.ndarray:
        """``[2, m]`` indices of the pairs with nothing between them, lower over upper, sorted."""
        raise NotImplementedError

    @property
    def edge_index(self) -> Tensor:
        """A copy of :attr:`covers` as a tensor, which PyG layers take as it is."""
        import torch

        return torch.from_numpy(self.covers.copy())

    @cached_property
    def hasse(self) -> Hasse:
        """The covers as adjacency lists, for compiled code. Never write to them."""
        from poset_sol.order.hasse import Hasse

        return Hasse.from_edges(self.num_nodes, self.covers)

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each element, the number of covers on the longest chain below it."""
        return read_only(self.hasse.ranks())

    @cached_property
    def linear_extension(self) -> np.ndarray:
        """All indices, each after those of the elements below it."""
        return read_only(self.hasse.order.astype(np.int64))

    def derived(self, build: Callable[[Poset], T]) -> T:
        """``build(self)``, computed once and kept for as long as this poset lives."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return self._derived[build]

    def index(self, name: Hashable) -> int:
        """The number of an element."""
        try:
            return self._number(name)
        except (KeyError, ValueError, TypeError):
            raise UnknownElementError(f"{name!r} is not an element of {self!r}.") from None

    # Relations

    def leq(self, lower: Hashable, upper: Hashable) -> bool:
        """Whether ``lower <= upper``."""
        return self.index(lower) in self._below(self.index(upper))

    def comparable(self, a: Hashable, b: Hashable) -> bool:
        return self.leq(a, b) or self.leq(b, a)

    def down_set(self, name: Hashable) -> list[Any]:
        """The element and all below it."""
        return self._names(self._below(self.index(name)))

    def up_set(self, name: Hashable) -> list[Any]:
        """The element and all above it."""
        return self.dual().down_set(name)

    def meet(self, a: Hashable, b: Hashable) -> Any:
        """The greatest element below both; a ``ValueError`` if there is none."""
        return self._greatest_below(a, b, "meet")

    def join(self, a: Hashable, b: Hashable) -> Any:
        """The least element above both; a ``ValueError`` if there is none."""
        return self.dual()._greatest_below(a, b, "join")

    def maximal(self) -> list[Any]:
        return self._names(np.flatnonzero(self._count_upper_covers() == 0))

    def minimal(self) -> list[Any]:
        return self.dual().maximal()

    def meet_irreducibles(self) -> list[Any]:
        """The elements with at most one upper cover, so a top counts."""
        return self._names(np.flatnonzero(self.hop_support(1)))

    def join_irreducibles(self) -> list[Any]:
        """The elements with at most one lower cover, so a bottom counts."""
        return self.dual().meet_irreducibles()

    def hop_support(self, hops: int) -> np.ndarray:
        """A mask of the meet-irreducibles and, with each further hop, the pairwise meets so far.

        A pair without a meet adds its maximal common lower bounds.
        """
        if hops < 1:
            raise ValueError(f"hops must be at least 1, got {hops}.")
        support = self._count_upper_covers() <= 1
        for _ in range(hops - 1):
            support, before = self.hasse.add_meets(support), support
            if np.array_equal(support, before):
                break
        return support

    def is_meet_semilattice(self) -> bool:
        return self.hasse.has_meets()

    def is_join_semilattice(self) -> bool:
        return self.hasse.dual().has_meets()

    def is_lattice(self) -> bool:
        return len(self.maximal()) == 1 and self.is_meet_semilattice()

    def close_down(self, labels: sparse.sparray) -> sparse.csr_array:
        """Extend each row of a sparse ``[rows, num_nodes]`` matrix to all below its non-zeros."""
        from scipy import sparse

        seeds = sparse.csr_array(labels, dtype=bool, copy=True)
        if seeds.ndim != 2 or seeds.shape[1] != self.num_nodes:
            raise ValueError(f"Expected the shape [rows, {self.num_nodes}], got {seeds.shape}.")
        seeds.eliminate_zeros()
        ptr, found = self.hasse.descend(seeds.indptr, seeds.indices)
        closed = sparse.csr_array((np.ones(len(found), bool), found, ptr), shape=seeds.shape)
        closed.sort_indices()
        return closed

    # New orders

    def dual(self) -> Poset:
        """The same elements and numbering, with the order reversed."""
        return self._dual

    def with_top(self, name: Hashable = "top") -> Poset:
        """This order with a new greatest element, numbered last."""
        maximal = np.flatnonzero(self._count_upper_covers() == 0)
        edges = np.stack([maximal, np.full_like(maximal, self.num_nodes)])
        return Poset([*self.elements, name], np.hstack([self.covers, edges]))

    def with_bottom(self, name: Hashable = "bottom") -> Poset:
        """This order with a new least element, numbered last."""
        return self.dual().with_top(name).dual()

    def restrict(self, names: Iterable[Hashable]) -> Poset:
        """The induced order on some elements, numbered as given (a set: in this poset's order)."""
        kept = np.array([self.index(name) for name in _listed(names)], np.int64)
        if isinstance(names, set | frozenset):
            kept.sort()
        number = np.full(self.num_nodes, -1)
        number[kept] = np.arange(len(kept))
        lower, upper = self.covers[:, number[self.covers[1]] >= 0]
        by_upper = np.argsort(number[upper], kind="stable")
        ptr = np.searchsorted(number[upper][by_upper], np.arange(len(kept) + 1))
        ptr, found = self.hasse.descend(ptr, lower[by_upper], stop=number >= 0)
        edges = np.stack([number[found], np.repeat(np.arange(len(kept)), np.diff(ptr))])
        return Poset(self._names(kept), edges[:, edges[0] >= 0])

    def difference(self, other: Poset) -> str | None:
        """What sets ``other`` apart from this poset, in words, or ``None`` if they are equal."""
        if self is other or (type(self) is type(other) and self._same_family(other)):
            return None
        sizes = f"{self.num_nodes:,} elements against {other.num_nodes:,}"
        for a, b, side in (self, other, "first"), (other, self, "second"):
            for name in a.elements:
                if name not in b:
                    return f"{name!r} is only in the {side} ({sizes})"
        for number, (a, b) in enumerate(zip(self.elements, other.elements, strict=True)):
            if a != b:
                return f"the numbering differs: element {number} is {a!r} against {b!r}"
        if np.array_equal(self.covers, other.covers):
            return None
        mine, theirs = (set(map(tuple, poset.covers.T.tolist())) for poset in (self, other))
        pair = min(mine ^ theirs)
        lower, upper = self._names(np.array(pair))
        return f"{upper!r} covers {lower!r} only in the {'first' if pair in mine else 'second'}"

    # What families replace with closed forms

    def _number(self, name: Hashable) -> int:
        return self._numbering[name]

    def _below(self, node: int) -> np.ndarray:
        return np.sort(self.hasse.descend(np.array([0, 1]), np.array([node]))[1])

    def _count_upper_covers(self) -> np.ndarray:
        return np.bincount(self.covers[0], minlength=self.num_nodes)

    def _same_family(self, other: Any) -> bool:
        return False

    @cached_property
    def _dual(self) -> Poset:
        return Dual(self)

    @cached_property
    def _numbering(self) -> dict[Hashable, int]:
        return {name: i for i, name in enumerate(self.elements)}

    @cached_property
    def _derived(self) -> dict[Callable[..., Any], Any]:
        return {}

    def _names(self, nodes: np.ndarray) -> list[Any]:
        return [self.elements[i] for i in nodes.tolist()]

    def _greatest_below(self, a: Hashable, b: Hashable, word: str) -> Any:
        common = np.intersect1d(self._below(self.index(a)), self._below(self.index(b)), True)
        if len(common):
            best = int(common[self.ranks[common].argmax()])
            if len(self._below(best)) == len(common):
                return self.elements[best]
        raise ValueError(f"{a!r} and {b!r} have no {word}.")

    def __len__(self) -> int:
        return self.num_nodes

    def __iter__(self) -> Iterator[Any]:
        return iter(self.elements)

    def __contains__(self, name: Hashable) -> bool:
        try:
            self.index(name)
        except UnknownElementError:
            return False
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Poset) and len(self) == len(other) and not self.difference(other)

    def __hash__(self) -> int:
        return self.num_nodes

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("A poset is immutable.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Poset, (self.elements, self.covers)

    def __deepcopy__(self, memo: dict[int, Any]) -> Poset:
        return self

    def __repr__(self) -> str:
        return f"Poset(num_nodes={self.num_nodes}, num_covers={self.covers.shape[1]})"


class Dual(Poset):
    """A view of ``base`` upside down."""

    base: Poset

    def __init__(self, base: Poset) -> None:
        vars(self).update(base=base, _dual=base, num_nodes=base.num_nodes, elements=base.elements)

    @cached_property
    def covers(self) -> np.ndarray:
        return sorted_covers(self.base.covers[::-1])

    @cached_property
    def hasse(self) -> Hasse:
        return self.base.hasse.dual()

    def is_meet_semilattice(self) -> bool:
        return self.base.is_join_semilattice()

    def is_join_semilattice(self) -> bool:
        return self.base.is_meet_semilattice()

    def _number(self, name: Hashable) -> int:
        return self.base._number(name)

    def _same_family(self, other: Dual) -> bool:
        return self.base == other.base

    def __reduce__(self) -> tuple[Any, ...]:
        return Poset.dual, (self.base,)

    def __repr__(self) -> str:
        return f"{self.base!r}.dual()"


class UnknownElementError(ValueError, KeyError):
    """A name that the poset lacks: what both ``list.index`` and a dictionary would raise."""

    __str__ = ValueError.__str__


def sorted_covers(edges: np.ndarray) -> np.ndarray:
    """The one form in which covers are kept, so that equal orders have equal arrays."""
    keys = np.sort(edges[0].astype(np.int64) << 32 | edges[1])
    return read_only(np.stack([keys >> 32, keys & 0xFFFFFFFF]))


def read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _listed(items: Any) -> list[Any]:
    # The entries of a tensor hash by identity, so they would never match as names.
    return items.tolist() if hasattr(items, "tolist") else list(items)
