import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.nn import GATConv

import poset_sol as ps
from poset_sol.heads.graph import GraphLayer, laplacian_features


def random_order(size):
    rng = np.random.default_rng(size)
    pairs = [(int(rng.integers(upper)), upper) for upper in range(1, size - 1) for _ in range(2)]
    return ps.Poset.from_edges(pairs, rng.permutation(size).tolist())  # One element is isolated.


def cover_graph(poset):
    graph = nx.empty_graph(len(poset))
    graph.add_edges_from(poset.covers.T.tolist())
    return graph


def assert_same_values_and_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected)
    direction = torch.randn_like(actual)
    gradients = [torch.autograd.grad(y, inputs, direction) for y in (actual, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("aggregation", ["sum", "mean", "max"])
def test_a_label_aggregates_itself_its_parents_and_its_children(aggregation):
    torch.manual_seed(0)
    poset = random_order(12)
    layer, graph = GraphLayer(poset, 3, 4, aggregation, 2).double(), cover_graph(poset)
    x = torch.randn(12, 5, 3, dtype=torch.float64, requires_grad=True)
    mapped = torch.cat([x, layer.features[:, None].expand(12, 5, 2)], -1) @ layer.linear.weight.T
    reduce = {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[aggregation]
    expected = torch.stack([reduce(mapped[[i, *graph[i]]], 0) for i in range(12)])
    assert_same_values_and_gradients(
        layer(x), expected + layer.linear.bias, [x, *layer.parameters()]
    )


def test_attention_is_gatconv_on_each_sample():
    torch.manual_seed(0)
    poset = random_order(12)
    layer, oracle = GraphLayer(poset, 3, 4, "attention", 2).double(), GATConv(5, 4).double()
    source, target = layer.conv.score.weight.view(2, 1, 1, 4)
    weights = {"lin.weight": layer.linear.weight, "bias": layer.linear.bias}
    oracle.load_state_dict(weights | {"att_src": source, "att_dst": target})
    edges = torch.cat([poset.edge_index, poset.edge_index.flip(0)], 1)
    x = torch.randn(12, 3, 3, dtype=torch.float64, requires_grad=True)
    expected = [oracle(torch.cat([sample, layer.features], 1), edges) for sample in x.unbind(1)]
    assert_same_values_and_gradients(layer(x), torch.stack(expected, 1), [x])


@pytest.mark.parametrize("poset", [random_order(12), random_order(300)], ids=["dense", "sparse"])
def test_features_are_the_eigenvectors_of_the_largest_eigenvalues(poset):
    laplacian = nx.laplacian_matrix(cover_graph(poset)).toarray()
    values, vectors = np.linalg.eigvalsh(laplacian)[:-6:-1], laplacian_features(poset, 5).numpy()
    np.testing.assert_allclose(laplacian @ vectors, vectors * values, atol=5e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(5), atol=1e-5)


def test_a_small_order_has_zeros_for_the_eigenvectors_that_it_lacks():
    assert laplacian_features(ps.chain(2), 4).norm(dim=0).tolist() == pytest.approx([1, 1, 0, 0])
