import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from poset_sol import Poset
from poset_sol.graph import Graph, coarsen, from_coordinates, multiscale

GRAPH = from_coordinates(np.random.default_rng(0).random((120, 2)), 6)
WEIGHTS = GRAPH.weights.toarray()


@pytest.mark.parametrize("epsilon", [None, 0.2, 0.7, 2])
def test_members_are_within_epsilon_of_their_nearest_centre_and_centres_are_not(epsilon):
    assignment, centres, _ = coarsen(GRAPH, epsilon)
    least, members = epsilon or 1e-300, np.setdiff1d(np.arange(120), centres)
    assert assignment[centres].tolist() == list(range(len(centres)))
    similarity = WEIGHTS[centres[assignment[members]], members]
    assert (similarity >= least).all()
    np.testing.assert_array_equal(similarity, WEIGHTS[centres][:, members].max(0, initial=0))
    assert (WEIGHTS[centres][:, centres] < least).all()


@pytest.mark.parametrize("count", [1, 3, 11, 50, 120])
def test_a_count_is_met_by_connected_clusters_with_summed_weights(count):
    assignment, centres, graph = coarsen(GRAPH, clusters=count)
    members = assignment == np.arange(count)[:, None]
    assert len(centres) == count
    assert all(connected_components(WEIGHTS[row][:, row] > 0)[0] == 1 for row in members)
    summed = members @ WEIGHTS @ members.T
    np.testing.assert_allclose(graph.weights.toarray(), summed / summed.sum(1)[:, None], 1e-6)
    np.testing.assert_array_equal(graph.positions, GRAPH.positions[centres])


def test_each_scale_clusters_the_one_before():
    scales = multiscale(GRAPH, clusters=[40, 10, 2])
    assert [len(scale.assignment) for scale in scales] == [120, 40, 10]
    first, second = multiscale(GRAPH, [0.5, 0.1])
    np.testing.assert_array_equal(second.assignment, coarsen(first.graph, 0.1).assignment)


def test_edges_that_run_one_way_connect():
    assert not coarsen(Graph([[0, 0, 0], [1, 0, 0], [1, 0, 0]]), clusters=1).assignment.any()


def test_components_are_never_merged():
    poset = Poset.from_edges(map(tuple, ["ab", "bc", "cd", "de"]), elements="abcdefg")
    assert coarsen(poset, clusters=3).assignment.tolist() == [0, 0, 0, 0, 0, 1, 2]
    with pytest.raises(ValueError, match="3 connected components"):
        coarsen(poset, clusters=2)
