"""Weighted graphs: building them, clustering them at several scales, and their spectra."""

from poset_sol.graph.coarsening import Coarsening, coarsen, multiscale
from poset_sol.graph.construction import from_coordinates, from_covariance
from poset_sol.graph.spectra import laplacian, smoothness, spectrum, spline_kernel
from poset_sol.graph.weighted import Graph, GraphLike, as_graph

__all__ = [
    "Coarsening",
    "Graph",
    "GraphLike",
    "as_graph",
    "coarsen",
    "from_coordinates",
    "from_covariance",
    "laplacian",
    "multiscale",
    "smoothness",
    "spectrum",
    "spline_kernel",
]
