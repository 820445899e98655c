"""Graphs for data that come without one."""

from typing import Any

import numpy as np
from scipy import sparse

from poset_sol.graph.weighted import Graph, as_array
from poset_sol.order.limits import MAX_COVERS, check_size

_BLOCK = 2**24  # Covariances held at once.


def from_coordinates(points: Any, neighbours: int = 8, bandwidth: float | None = None) -> Graph:
    r"""Join each point to its nearest ones, with the weight :math:`e^{-(d / \sigma)^2}`.

    All points as near as the last neighbour are joined too, so a grid keeps its symmetry.

    Args:
        points: ``[num_nodes, dimensions]``.
        neighbours: The least number of neighbours that a point gets.
        bandwidth: :math:`\sigma`; by default the mean distance between joined points.

    Example:
        >>> from_coordinates([[0.0], [1.0], [2.0], [9.0]], neighbours=1).edge_index.tolist()
        [[1, 0, 2, 1, 3, 2], [0, 1, 1, 2, 2, 3]]
    """
    from scipy.spatial import KDTree  # Only here: it is slow to import.

    places = _table(points, "[num_nodes, dimensions]", neighbours).astype(np.float64)
    if bandwidth is not None and not bandwidth > 0:
        raise ValueError(f"bandwidth must be positive, got {bandwidth}.")
    tree, size = KDTree(places), len(places)
    _check_edges(size * min(neighbours, size))
    reach = tree.query(places, [min(neighbours + 1, size)])[0][:, 0] * (1 + 1e-6)
    counts = tree.query_ball_point(places, reach, return_length=True)
    _check_edges(int(counts.sum()))  # Copies of one point all tie.
    near = np.concatenate(tree.query_ball_point(places, reach))
    edges = np.stack([np.repeat(np.arange(size), counts), near])
    edges = edges[:, edges[0] != edges[1]]
    distances = np.linalg.norm(places[edges[0]] - places[edges[1]], axis=1)
    scale = bandwidth or (distances.mean() if distances.any() else 1.0)
    # An outlier keeps its edges, whose weights would round to zero.
    weights = np.maximum(np.exp(-((distances / scale) ** 2)), np.finfo(np.float32).tiny)
    return Graph(Graph.from_edges(edges, weights, size).weights, places)


def from_covariance(samples: Any, neighbours: int | None = None) -> Graph:
    """Join features by their covariance, where it is positive.

    Args:
        samples: ``[samples, num_nodes]``.
        neighbours: Keep only so many of each feature's largest covariances; by default all.
    """
    table = _table(samples, "[samples, num_nodes]", 1 if neighbours is None else neighbours)
    count, size = table.shape
    if count < 2:
        raise ValueError("A covariance needs at least two samples.")
    kept = min(neighbours or size, size)
    _check_edges(size * kept)
    centred, blocks = table - table.mean(0, np.float64), []
    step = max(1, _BLOCK // size)
    for start in range(0, size, step):
        block = (centred[:, start : start + step].T @ centred / (count - 1)).clip(min=0)
        np.fill_diagonal(block[:, start:], 0)
        least = np.partition(block, -kept, axis=1)[:, -kept, None]
        blocks.append(sparse.csr_array(block * (block >= least)))
    matrix = sparse.vstack(blocks)
    return Graph(matrix.maximum(matrix.T))


def _table(values: Any, shape: str, neighbours: int) -> np.ndarray:
    table = as_array(values)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"Expected the shape {shape}, got {list(table.shape)}.")
    if not np.isfinite(table).all():
        raise ValueError("A graph cannot be built from values that are not finite.")
    if neighbours < 1:
        raise ValueError(f"neighbours must be at least 1, got {neighbours}.")
    return table


def _check_edges(count: int) -> None:
    check_size("The graph", count, "edges", MAX_COVERS, "Ask for fewer neighbours.")
