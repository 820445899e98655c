import networkx as nx
import numpy as np
import pytest
import torch

from poset_sol import chain
from poset_sol.graph import Graph, eigensolver, laplacian, smoothness, spectrum, spline_kernel

ORACLES = {"combinatorial": nx.laplacian_matrix, "normalized": nx.normalized_laplacian_matrix}
GRAPHS = {
    "random": nx.random_geometric_graph(90, 0.25, seed=0),
    "cube": nx.hypercube_graph(7),  # Its eigenvalues repeat up to 35 times.
    "star": nx.star_graph(60),
    "parts": nx.disjoint_union_all([nx.cycle_graph(70), nx.empty_graph(2), nx.path_graph(50)]),
    "dust": nx.empty_graph(20),
}
for number, (_, _, edge) in enumerate(GRAPHS["random"].edges(data=True)):
    edge["weight"] = 1 + number % 5


@pytest.mark.parametrize("solver", ["dense", "factorised", "lanczos"])
@pytest.mark.parametrize("kind", ORACLES)
@pytest.mark.parametrize("name", GRAPHS)
def test_every_solver_finds_the_lowest_eigenpairs(name, kind, solver, monkeypatch):
    if solver != "dense":
        monkeypatch.setattr(eigensolver, "_DENSE_SIZE", 0)
        monkeypatch.setattr(eigensolver, "_DENSE_RATIO", 2)
        monkeypatch.setattr(eigensolver, "_PLANAR_WIDTHS", 0)
        monkeypatch.setattr(eigensolver, "_FEW_CYCLES", -9 if solver == "lanczos" else 999)
    graph = Graph(nx.to_scipy_sparse_array(GRAPHS[name]))
    matrix = ORACLES[kind](GRAPHS[name]).toarray()
    np.testing.assert_allclose(laplacian(graph, kind).toarray(), matrix, atol=1e-12)
    values, vectors = spectrum(graph, 12, kind)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(matrix)[:12], atol=1e-6)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(12), atol=1e-6)


def test_a_long_path_has_its_known_spectrum_and_its_whole_basis_is_refused():
    expected = 2 - 2 * np.cos(np.pi * np.arange(5) / 20_000)
    np.testing.assert_allclose(spectrum(chain(20_000), 5).values, expected, 1e-5, 1e-14)
    with pytest.raises(ValueError, match="fewer frequencies"):
        spectrum(chain(20_000))


def test_an_eigenvectors_smoothness_is_twice_its_eigenvalue():
    graph = Graph(nx.to_scipy_sparse_array(GRAPHS["random"]))
    values, vectors = map(torch.tensor, spectrum(graph, 9))
    torch.testing.assert_close(smoothness(vectors.expand(2, -1, -1), graph)[1], 2 * values)


@pytest.mark.parametrize("coefficients", [1, 2, 4, 9])
def test_splines_sum_to_one_and_span_the_cubics(coefficients):
    kernel = spline_kernel(50, coefficients)
    power = np.linspace(0, 1, 50) ** min(3, coefficients - 1)
    np.testing.assert_allclose(kernel.sum(1), 1)
    np.testing.assert_allclose(kernel @ np.linalg.lstsq(kernel, power)[0], power, atol=1e-10)
