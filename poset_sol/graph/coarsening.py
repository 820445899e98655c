"""Clustering a graph by an ε-covering, at one scale or several."""

import heapq
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from scipy import sparse

from poset_sol.graph.weighted import Graph, GraphLike, as_graph


class Coarsening(NamedTuple):
    """A partition of a graph's nodes.

    Attributes:
        assignment: Each node's cluster.
        centres: Each cluster's centre, in rising order.
        graph: The clusters, with the weights between their members summed and rows scaled to 1.
    """

    assignment: np.ndarray
    centres: np.ndarray
    graph: Graph


def coarsen(
    graph: GraphLike, epsilon: float | None = None, *, clusters: int | None = None
) -> Coarsening:
    """Cluster so that each member has a similarity of at least ``epsilon`` to its centre.

    The node least similar to all centres so far becomes the next centre, and each node joins
    the centre that it is most similar to.

    Args:
        graph: The graph.
        epsilon: The least similarity. Without it and ``clusters``, any edge will do.
        clusters: In its place, stop at exactly so many centres. If they cannot reach every node
            by one edge, coverings are composed. No cluster spans two connected components.

    Example:
        >>> from poset_sol import chain
        >>> coarsen(chain(6)).assignment.tolist()
        [0, 0, 0, 1, 1, 2]
    """
    graph = as_graph(graph)
    if epsilon is not None and (clusters is not None or not epsilon >= 0):
        raise ValueError("Give either an epsilon that is not negative, or a number of clusters.")
    if clusters is not None and not 1 <= clusters <= graph.num_nodes:
        raise ValueError(f"clusters must be between 1 and {graph.num_nodes}, got {clusters}.")
    least = float(np.float32(epsilon or 0))
    step = _merge(graph, _cover(graph.weights, least, clusters or 0))
    centre = step.centres[step.assignment]
    nodes = step.centres
    while clusters is not None and len(nodes) > clusters:
        weights = step.graph.weights  # An edge that runs one way joins its ends too.
        further = _cover(weights + (weights.T - weights.T * (weights > 0)), 0, clusters)
        if (further == np.arange(len(nodes))).all():
            raise ValueError(
                f"The graph has {len(nodes)} connected components, so it cannot have only "
                f"{clusters} clusters."
            )
        centre = nodes[further][step.assignment]
        step = _merge(graph, centre)
        nodes = step.centres
    return step


def multiscale(
    graph: GraphLike, epsilons: Sequence[float] = (), *, clusters: Sequence[int] = ()
) -> list[Coarsening]:
    """:func:`coarsen` repeatedly, with one of ``epsilons`` or of ``clusters`` for each scale."""
    if len(epsilons) and len(clusters):
        raise ValueError("Give either epsilons or numbers of clusters.")
    scales: list[Coarsening] = []
    for epsilon, count in zip_longest(epsilons, clusters):
        scales.append(coarsen(scales[-1].graph if scales else graph, epsilon, clusters=count))
    return scales


def _cover(weights: sparse.csr_array, epsilon: float, count: int) -> np.ndarray:
    """Each node's centre: as few as give every node ``epsilon`` and an edge, but ``count``."""
    starts, columns, values = (a.tolist() for a in (weights.indptr, weights.indices, weights.data))
    size = len(starts) - 1
    centre, best = list(range(size)), [0.0] * size
    # Among equals the node with more neighbours goes first: the hub of a star, not its leaves.
    rank = (-np.diff(weights.indptr)).tolist()
    queue = [(0.0, rank[node], node) for node in range(size)]
    heapq.heapify(queue)
    found = 0
    while queue:
        similarity, _, node = heapq.heappop(queue)
        if similarity < best[node]:
            heapq.heappush(queue, (best[node], rank[node], node))
            continue
        if similarity > 0 and similarity >= epsilon and found >= count:
            break
        centre[node], best[node], found = node, np.inf, found + 1
        for edge in range(starts[node], starts[node + 1]):
            if values[edge] > best[columns[edge]]:
                centre[columns[edge]], best[columns[edge]] = node, values[edge]
    return np.array(centre)


def _merge(graph: Graph, centre: np.ndarray) -> Coarsening:
    centres, assignment = np.unique(centre, return_inverse=True)
    members = sparse.csr_array((np.ones(len(centre)), (assignment, np.arange(len(centre)))))
    summed = members @ graph.weights @ members.T
    totals = summed.sum(1)
    scaled = sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ summed
    positions = None if graph.positions is None else graph.positions[centres]
    return Coarsening(assignment, centres, Graph(scaled, positions))
