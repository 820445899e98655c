import copy
import io
import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import poset_sol as ps
from tests import oracles

any_order = st.one_of(oracles.orders, oracles.semilattices)
DIAMOND = [("0", "a"), ("0", "b"), ("a", "1"), ("b", "1")]


def build(order):
    size, edges = order
    return ps.Poset.from_edges(edges, range(size)), oracles.leq_matrix(size, edges)


@given(any_order)
def test_covers_and_relations_match_the_definitions(order):
    poset, leq = build(order)
    assert set(map(tuple, poset.edge_index.T.tolist())) == oracles.cover_pairs(leq)
    assert poset.edge_index.shape[1] == len(oracles.cover_pairs(leq))
    for a in poset:
        assert poset.up_set(a) == np.flatnonzero(leq[a]).tolist()
        assert poset.down_set(a) == np.flatnonzero(leq[:, a]).tolist()
        assert [poset.leq(a, b) for b in poset] == leq[a].tolist()
        assert poset.comparable(a, 0) == (leq[a, 0] or leq[0, a])
        below = [poset.ranks[b] for b in poset if leq[b, a] and b != a]
        assert poset.ranks[a] == max(below, default=-1) + 1
    assert poset.minimal() == np.flatnonzero(leq.sum(0) == 1).tolist()
    assert poset.maximal() == np.flatnonzero(leq.sum(1) == 1).tolist()
    assert not np.tril(leq[np.ix_(poset.linear_extension, poset.linear_extension)], -1).any()


@given(any_order)
def test_meets_and_joins_exist_exactly_where_the_definition_says(order):
    poset, leq = build(order)
    for bound, relation, word in (poset.meet, leq, "meet"), (poset.join, leq.T, "join"):
        for a, b in itertools.combinations(range(min(len(leq), 12)), 2):
            bounds = oracles.maximal_lower_bounds(relation, a, b)
            if len(bounds) == 1:
                assert bound(a, b) == bounds[0]
            else:
                with pytest.raises(ValueError, match=f"{a} and {b} have no {word}"):
                    bound(a, b)


@given(any_order, st.booleans())
def test_lattice_tests(order, bounded):
    poset, _ = build(order)
    poset = poset.with_top().with_bottom() if bounded else poset
    leq = oracles.leq_matrix(len(poset), poset.covers.T)
    assert poset.is_meet_semilattice() == oracles.has_meets(leq)
    assert poset.is_join_semilattice() == oracles.has_meets(leq.T)
    assert poset.is_lattice() == (oracles.has_meets(leq) and oracles.has_meets(leq.T))


@given(any_order, st.integers(1, 3))
def test_hop_support(order, hops):
    poset, leq = build(order)
    assert np.array_equal(poset.hop_support(hops), oracles.hop_support(leq, hops))
    assert np.array_equal(poset.dual().hop_support(hops), oracles.hop_support(leq.T, hops))
    assert poset.join_irreducibles() == np.flatnonzero(oracles.hop_support(leq.T, 1)).tolist()


@pytest.mark.parametrize("split", [True, False])
def test_hop_support_with_more_covers_than_fit_in_a_word(split):
    atoms = range(1, 71)
    halves = {71: atoms[:35], 72: atoms[35:] if split else atoms[34:]}
    edges = [(0, a) for a in atoms] + [(a, top) for top, half in halves.items() for a in half]
    edges += [(a, top + 2) for top, half in halves.items() for a in half]
    poset, leq = build((75, edges))
    assert poset.hop_support(2)[0] == split
    assert np.array_equal(poset.hop_support(2), oracles.hop_support(leq, 2))


@given(any_order, oracles.seeds)
def test_restriction_keeps_the_order_through_dropped_elements(order, seed):
    poset, leq = build(order)
    kept = np.random.default_rng(seed).permutation(len(leq))[: len(leq) // 2 + 1]
    part = poset.restrict(kept)
    assert list(part.elements) == kept.tolist()
    assert set(map(tuple, part.covers.T.tolist())) == oracles.cover_pairs(leq[np.ix_(kept, kept)])


@given(any_order, oracles.seeds)
def test_closing_labels(order, seed):
    poset, leq = build(order)
    labels = np.random.default_rng(seed).random((5, len(leq))) < 0.15
    assert np.array_equal(poset.close_down(sparse.csr_array(labels)).toarray(), labels @ leq.T)


def test_every_conversion_gives_the_same_order_back():
    poset = ps.Poset.from_edges(DIAMOND, ["1", "alone", "b", "a", "0"])
    file = io.BytesIO()
    torch.save(poset.to_dict(), file)
    file.seek(0)
    assert ps.Poset.from_dict(torch.load(file, weights_only=True)) == poset
    assert ps.Poset.from_data(poset.to_data()) == poset
    assert ps.Poset.from_networkx(poset.to_networkx()) == poset
    assert pickle.loads(pickle.dumps(poset.dual())) == poset.dual() != poset
    assert copy.deepcopy(poset) is poset is poset.dual().dual()


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor, sparse.csr_array])
def test_the_row_of_a_cover_matrix_is_the_upper_element(kind):
    poset = ps.Poset.from_cover_matrix(kind([[0, 0], [1, 0]]), ["low", "high"])
    assert poset.leq("low", "high")
    assert not poset.leq("high", "low")


def test_edges_from_a_tensor_are_named_by_value():
    assert ps.Poset.from_edges(torch.tensor([[5, 6], [6, 7]])).up_set(5) == [5, 6, 7]


def test_a_cycle_is_printed():
    edges = [("root", "a"), ("a", "b"), ("b", "c"), ("c", "a"), ("c", "leaf")]
    with pytest.raises(ValueError, match=r"cycle a -> b -> c -> a$"):
        ps.Poset.from_edges(edges)
    with pytest.raises(ValueError, match=r"cycle a -> a$"):
        ps.Poset.from_edges([("a", "a")])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ps.Poset.from_edges([]), "at least one element"),
        (lambda: ps.Poset.from_edges([("a", "b", "c")]), "pair"),
        (lambda: ps.Poset.from_edges([("a", "b")], ["a"]), "'b', which is not among"),
        (lambda: ps.Poset.from_edges([], ["a", "b", "a"]), "'a' occurs twice"),
        (lambda: ps.Poset.from_edges(DIAMOND).with_top("a"), "'a' occurs twice"),
        (lambda: ps.Poset.from_edges(DIAMOND).index("z"), "'z' is not an element"),
        (lambda: ps.Poset.from_networkx(nx.path_graph(3)), "directed"),
        (lambda: ps.Poset.from_cover_matrix(np.zeros((2, 3))), "square"),
        (lambda: ps.Poset("ab", [[0], [2]]), "from 0 to 1"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_poset_cannot_be_changed():
    poset = ps.Poset.from_edges(DIAMOND)
    poset.edge_index.zero_()
    poset.to_data().edge_index.zero_()
    assert poset == ps.Poset.from_edges(DIAMOND)
    with pytest.raises(AttributeError):
        poset.num_nodes = 3
    with pytest.raises(ValueError, match="read-only"):
        poset.covers[0, 0] = 3


def test_difference_says_what_differs():
    poset = ps.Poset.from_edges(DIAMOND)
    assert poset.difference(ps.Poset.from_edges([*DIAMOND, ("0", "1")])) is None
    assert "'top' is only in the second" in poset.difference(poset.with_top())
    assert "numbering" in poset.difference(ps.Poset.from_edges(DIAMOND[::-1]))
    assert "'1' covers 'b' only in the first" in poset.difference(ps.Poset.from_edges(DIAMOND[:3]))


def test_large_trees_and_redundant_chains_stay_quick():
    """Each of these would take hours in quadratic time."""
    upper = np.arange(1, 500_000)
    shortcuts = ps.Poset(range(500_000), np.hstack([[upper - 1, upper], [0 * upper, upper]]))
    assert np.array_equal(shortcuts.covers, [upper - 1, upper])
    tree = ps.Poset(range(500_000), [(upper - 1) // 3, upper]).with_top()
    assert tree.is_lattice()
    assert tree.dual().is_lattice()
