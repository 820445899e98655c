"""A graph's Laplacian, its smoothest eigenvectors, and smooth functions of them."""

from typing import Literal, NamedTuple, get_args
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from poset_sol.graph.weighted import Graph, GraphLike, as_graph
from poset_sol.order.limits import check_size
from poset_sol.order.poset import read_only

Laplacian = Literal["combinatorial", "normalized"]
MAX_BASIS = 2**28


class Spectrum(NamedTuple):
    """Rising eigenvalues, and their orthonormal eigenvectors as columns."""

    values: np.ndarray
    vectors: np.ndarray


_known: WeakKeyDictionary[Graph, dict[tuple[int, str], Spectrum]] = WeakKeyDictionary()


def laplacian(graph: GraphLike, kind: Laplacian = "combinatorial") -> sparse.csr_array:
    """:math:`D - W`, or the normalized :math:`I - D^{-1/2} W D^{-1/2}`.

    :math:`W` is made symmetric by averaging, and loses its diagonal. An isolated node's row is 0.
    """
    from scipy.sparse import csgraph  # Only here: it is slow to import.

    if kind not in get_args(Laplacian):
        raise ValueError(f"The Laplacian must be one of {get_args(Laplacian)}, got {kind!r}.")
    weights = as_graph(graph).weights
    return sparse.csr_array(csgraph.laplacian((weights + weights.T) / 2, kind == "normalized"))


def spectrum(
    graph: GraphLike, frequencies: int | None = None, kind: Laplacian = "combinatorial"
) -> Spectrum:
    """The lowest eigenvalues of the Laplacian, with their eigenvectors.

    Each eigenvector lies on one connected component. Layers on one graph share the result.

    Args:
        graph: The graph.
        frequencies: How many, at most; by default all.
        kind: Which Laplacian.

    Example:
        >>> from poset_sol import powerset
        >>> spectrum(powerset(3), 5).values.round(6).tolist()
        [0.0, 2.0, 2.0, 2.0, 4.0]
    """
    from poset_sol.graph.eigensolver import lowest  # Only here: it is slow to import.

    graph = as_graph(graph)
    if frequencies is not None and frequencies < 1:
        raise ValueError(f"frequencies must be at least 1, got {frequencies}.")
    count = min(frequencies or graph.num_nodes, graph.num_nodes)
    check_size(
        "The basis", graph.num_nodes * count, "entries", MAX_BASIS, "Keep fewer frequencies."
    )
    known = _known.setdefault(graph, {})
    if (count, kind) not in known:
        matrix = laplacian(graph, kind)
        degrees = laplacian(graph).diagonal() if kind == "normalized" else np.ones(graph.num_nodes)
        flat = np.sqrt(np.where(degrees > 0, degrees, 1))
        known[count, kind] = Spectrum(*map(read_only, lowest(matrix, flat, count)))
    return known[count, kind]


def smoothness(x: Tensor, graph: GraphLike) -> Tensor:
    r"""The functional :math:`\sum_{ij} W_{ij} (x_i - x_j)^2 = 2 x^T L x`, which is 0 on constants.

    Shapes:
        ``[..., num_nodes, channels] -> [..., channels]``
    """
    graph = as_graph(graph)
    if x.dim() < 2 or x.shape[-2] != graph.num_nodes:
        raise ValueError(
            f"Expected the shape [..., {graph.num_nodes}, channels], got {list(x.shape)}."
        )
    x = x.to(torch.promote_types(x.dtype, torch.float32))
    source, target = graph.edge_index.to(x.device)
    steps = x.index_select(-2, source) - x.index_select(-2, target)
    return (graph.edge_weight.to(x)[:, None] * steps.square()).sum(-2)


def spline_kernel(frequencies: int, coefficients: int) -> np.ndarray:
    """``[frequencies, coefficients]``: evenly spaced cubic B-splines, whose rows sum to 1.

    With fewer than four coefficients the degree is lower.
    """
    from scipy.interpolate import BSpline  # Only here: it is slow to import.

    if min(frequencies, coefficients) < 1:
        raise ValueError("A spline needs at least one frequency and one coefficient.")
    degree = min(3, coefficients - 1)
    knots = np.pad(np.linspace(0, 1, coefficients - degree + 1), degree, "edge")
    return BSpline.design_matrix(np.linspace(0, 1, frequencies), knots, degree).toarray()
