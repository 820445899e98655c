import copy
import pickle

import numpy as np
import pytest
import torch
from scipy.fft import dct
from torch_geometric.data import Data

from poset_sol import Poset
from poset_sol.graph import Graph, as_graph, from_coordinates, from_covariance, spectrum

PATH = np.array([[0, 2, 0, 0], [2, 0, 0.5, 0], [0, 0.5, 0, 0], [0, 0, 0, 0]])
EDGES, WEIGHTS = torch.tensor([[0, 2, 1, 0], [1, 1, 0, 1]]), torch.tensor([2, 0.5, 2, 1])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (Data(edge_index=EDGES, edge_weight=WEIGHTS, num_nodes=4), PATH),
        (Data(edge_index=EDGES, edge_attr=WEIGHTS[:, None], num_nodes=4), PATH),
        (Data(edge_index=EDGES, edge_attr=torch.randn(4, 3), num_nodes=4), PATH > 0),
        ((EDGES, WEIGHTS), PATH[:3, :3]),
        ([EDGES.numpy(), WEIGHTS.bfloat16()], PATH[:3, :3]),
        (EDGES, PATH[:3, :3] > 0),
        (Poset.from_edges(map(tuple, ["ab", "cb"]), elements="abcd"), PATH > 0),
    ],
)
def test_every_form_gives_the_undirected_graph_without_counting_repeats(given, expected):
    graph = as_graph(given)
    for each in graph, copy.deepcopy(graph), pickle.loads(pickle.dumps(graph)):
        np.testing.assert_array_equal(each.weights.toarray(), expected)


def test_a_neighbourhood_is_the_node_and_the_weights_above_the_threshold():
    graph = Graph(PATH)
    assert graph.neighbourhoods(0.5).tolist() == [[0, 1, 0, 1, 2, 3], [0, 0, 1, 1, 2, 3]]
    assert graph.neighbourhoods(0.4, [2, 1]).tolist() == [[1, 2, 0, 1, 2], [0, 0, 1, 1, 1]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Graph(-PATH), "not negative"),
        (lambda: Graph(PATH[:2]), "square"),
        (lambda: Graph.from_edges(EDGES, WEIGHTS * torch.nan), "finite"),
        (lambda: Graph.from_edges(EDGES, num_nodes=2), "from 0 to 1"),
        (lambda: Graph.from_edges(EDGES.float()), "integers"),
        (lambda: Graph.from_edges([[0], [2**40]]), "the limit"),
        (lambda: as_graph(torch.eye(2).to_sparse()), "indices and values"),
        (lambda: as_graph("graph"), "got str"),
        (lambda: Graph(PATH).neighbourhoods(centres=[4]), "from 0 to 3"),
        (lambda: from_coordinates([[0.0], [np.nan]]), "not finite"),
        (lambda: from_covariance(np.ones((2, 10_000))), "fewer neighbours"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("grid", [False, True])
def test_coordinates_give_gaussian_weights_to_the_nearest_and_their_ties(grid):
    random = np.random.default_rng(0)
    points = random.integers(0, 9, (40, 2)) if grid else random.random((40, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    near = distances <= np.sort(distances)[:, 5, None]
    expected = np.exp(-(distances**2) / 4) * (near | near.T) * (1 - np.eye(40))
    np.testing.assert_allclose(from_coordinates(points, 5, 2.0).weights.toarray(), expected, 1e-6)


@pytest.mark.parametrize("neighbours", [None, 2])
def test_covariances_are_numpys(neighbours, monkeypatch):
    monkeypatch.setattr("poset_sol.graph.construction._BLOCK", 40)
    samples = np.random.default_rng(0).random((30, 12))
    covariance = np.cov(samples.T).clip(0) * (1 - np.eye(12))
    kept = covariance >= np.sort(covariance)[:, -(neighbours or 12), None]
    found = from_covariance(samples, neighbours).weights.toarray()
    np.testing.assert_allclose(found, covariance * (kept | kept.T), 1e-6)


def test_the_covariance_of_a_stationary_signal_gives_back_the_cosines():
    noise = np.random.default_rng(0).standard_normal((20_000, 26))
    samples = noise[:, :-2] + noise[:, 1:-1] + noise[:, 2:]
    cosines = dct(np.eye(24), norm="ortho")[:, :6]
    overlaps = (spectrum(from_covariance(samples), 6).vectors * cosines).sum(0)
    assert np.abs(overlaps).min() > 0.97
