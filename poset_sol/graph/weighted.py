"""The weighted graph, and the forms in which layers accept one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.order import Poset
from poset_sol.order.limits import MAX_ELEMENTS, check_size
from poset_sol.order.poset import read_only

if TYPE_CHECKING:
    from torch_geometric.data import Data

GraphLike: TypeAlias = "Graph | Poset | Data | Tensor | tuple[Tensor, Tensor]"


class Graph:
    """Nodes ``0, 1, ...`` with non-negative similarities. It never changes.

    Args:
        weights: The square matrix :math:`W`, dense or sparse. Row ``i`` holds the similarities
            of node ``i``. They are rounded to float32, so that ties fall alike on all machines.
        positions: ``[num_nodes, dimensions]``, to draw the graph.

    Example:
        >>> Graph.from_edges([[0, 1], [1, 2]], [1.0, 0.5]).weights.toarray()
        array([[0. , 1. , 0. ],
               [1. , 0. , 0.5],
               [0. , 0.5, 0. ]])
    """

    def __init__(self, weights: Any, positions: Any = None) -> None:
        given = weights if sparse.issparse(weights) else as_array(weights)
        if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
            raise ValueError(f"Expected a square matrix of weights, got {list(given.shape)}.")
        matrix = sparse.csr_array(given, dtype=np.float32, copy=True).astype(np.float64)
        _check_weights(matrix.data)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        read_only(matrix.data)
        self._weights = matrix
        self._positions = None if positions is None else read_only(as_array(positions).copy())
        if self._positions is not None and len(self._positions) != self.num_nodes:
            raise ValueError(f"Expected {self.num_nodes} positions, got {len(self._positions)}.")

    @staticmethod
    def from_edges(edge_index: Any, edge_weight: Any = None, num_nodes: int | None = None) -> Graph:
        """The undirected graph on ``[2, edges]`` node numbers. Of repeats the heaviest counts."""
        edges = as_array(edge_index)
        if edges.ndim != 2 or len(edges) != 2 or (edges.size and edges.dtype.kind not in "iu"):
            raise ValueError(
                f"Expected integers of shape [2, edges], got {edges.dtype} {list(edges.shape)}."
            )
        edges = edges.astype(np.int64)
        size = int(edges.max(initial=-1)) + 1 if num_nodes is None else num_nodes
        check_size("The graph", size, "nodes", MAX_ELEMENTS, "Number its nodes from 0.")
        if edges.size and not 0 <= edges.min() <= edges.max() < size:
            raise ValueError(f"edge_index must hold node numbers from 0 to {size - 1}.")
        weights = np.ones(edges.shape[1]) if edge_weight is None else as_array(edge_weight)
        if weights.shape != edges.shape[1:]:
            raise ValueError(f"Expected {edges.shape[1]} edge weights, got {list(weights.shape)}.")
        _check_weights(weights)
        pairs, pair = np.unique(edges[0] * size + edges[1], return_inverse=True)
        heaviest = np.zeros(len(pairs))
        np.maximum.at(heaviest, pair, weights)
        matrix = sparse.csr_array((heaviest, np.divmod(pairs, size)), shape=(size, size))
        return Graph(matrix.maximum(matrix.T))

    @property
    def weights(self) -> sparse.csr_array:
        return self._weights

    @property
    def positions(self) -> np.ndarray | None:
        return self._positions

    @property
    def num_nodes(self) -> int:
        return self._weights.shape[0]

    @property
    def edge_index(self) -> Tensor:
        """As in PyG: ``j -> i`` for each :math:`W_{ij} > 0`."""
        return _edges(self._weights)

    @property
    def edge_weight(self) -> Tensor:
        return torch.tensor(self._weights.data, dtype=torch.float32, device="cpu")

    def neighbourhoods(self, threshold: float = 0.0, centres: Any = None) -> Tensor:
        """Edges ``j -> k`` where ``j`` is ``centres[k]`` or has a weight above ``threshold`` to it.

        By default every node is a centre. The edges are sorted by ``k``, then ``j``.
        """
        if not threshold >= 0:
            raise ValueError(f"threshold must not be negative, got {threshold}.")
        own = sparse.eye_array(self.num_nodes, dtype=bool, format="csr")
        near = (self._weights > float(np.float32(threshold))) + own
        return _edges(near[self.select(centres)].sorted_indices())

    def select(self, nodes: Any = None) -> np.ndarray:
        """``nodes`` as an array of valid node numbers; by default all."""
        chosen = np.arange(self.num_nodes) if nodes is None else as_array(nodes)
        numbers = chosen.ndim == 1 and chosen.size and chosen.dtype.kind in "iu"
        if not (numbers and 0 <= chosen.min() <= chosen.max() < self.num_nodes):
            raise ValueError(f"Expected a list of node numbers from 0 to {self.num_nodes - 1}.")
        return chosen.astype(np.int64)

    def __deepcopy__(self, memo: dict[int, Any]) -> Graph:
        return self

    def __repr__(self) -> str:
        return f"Graph({self.num_nodes:,} nodes, {self._weights.nnz:,} weights)"


def as_graph(graph: GraphLike) -> Graph:
    """A :class:`Graph` from a poset's covers, a PyG ``Data``, or ``edge_index`` with its weights.

    The weights of a ``Data`` are its ``edge_weight`` or a single column of ``edge_attr``. Edges
    count in both directions.
    """
    if isinstance(graph, Graph):
        return graph
    if isinstance(graph, Poset):
        return graph.derived(_cover_graph)
    if isinstance(graph, Tensor | np.ndarray):
        return Graph.from_edges(graph)
    if isinstance(graph, tuple | list) and len(graph) == 2 and np.ndim(graph[0]) == 2:
        return Graph.from_edges(*graph)
    data: Any = graph
    if getattr(data, "edge_index", None) is None:
        raise ValueError(
            "Expected a Graph, a Poset, a PyG Data, edge_index or (edge_index, edge_weight), "
            f"got {type(graph).__name__}."
        )
    weights, features = data.edge_weight, data.edge_attr
    if weights is None and features is not None and features.shape[1:] in ((), (1,)):
        weights = features.flatten()
    return Graph(Graph.from_edges(data.edge_index, weights, data.num_nodes).weights, data.pos)


def band_places(matrix: sparse.csr_array) -> np.ndarray:
    """Each node's place in an order that keeps neighbours close: reverse Cuthill-McKee."""
    from scipy.sparse import csgraph  # Only here: it is slow to import.

    return np.argsort(csgraph.reverse_cuthill_mckee(matrix))


def as_array(values: Any) -> np.ndarray:
    """Numbers from a list, an array or a tensor on any device."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    if values.layout != torch.strided:
        raise ValueError("Give a sparse tensor as its indices and values: (edge_index, weights).")
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _cover_graph(poset: Poset) -> Graph:
    return Graph.from_edges(poset.covers, num_nodes=poset.num_nodes)


def _edges(matrix: sparse.csr_array) -> Tensor:
    rows, columns = matrix.tocoo().coords
    return torch.from_numpy(np.stack([columns, rows]).astype(np.int64))


def _check_weights(weights: np.ndarray) -> None:
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("A graph's weights must be finite and not negative.")
