import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poset_sol import Poset, chain, permutations, powerset
from poset_sol.pooling import PosetMap, cut_at_depth, drop_items
from tests.oracles import leq_matrix, orders, seeds


def build(order):
    size, edges = order
    return Poset.from_edges(edges, range(size)), leq_matrix(size, edges)


@given(st.integers(0, 5), seeds, st.sampled_from([None, 0, 1, 2, 3, "rankings"]))
def test_dropping_items_deletes_them_from_each_name(count, seed, kind):
    items = list("edcba"[:count])
    poset = permutations(items) if kind == "rankings" else powerset(items, kind)
    dropped = [item for item in items if np.random.default_rng([seed, ord(item)]).random() < 0.4]
    found = drop_items(poset, dropped)
    checked = PosetMap(poset, found.target, lambda name: tuple(i for i in name if i not in dropped))
    assert np.array_equal(found.pairs, checked.pairs)
    assert set(found.pairs[1]) == set(range(len(found.target)))


def test_large_orders_map_without_listing_their_elements():
    assert drop_items(powerset(20), [0, 7]).images((0, 3, 7, 19)) == [(3, 19)]
    found = drop_items(permutations(9), [8])
    assert found.images((3, 8, 0, 5, 1, 7, 2, 6, 4)) == [(3, 0, 5, 1, 7, 2, 6, 4)]
    assert found.target == permutations(8)


@given(orders, st.integers(0, 4))
def test_a_cut_pools_into_the_maximal_kept_ancestors(order, depth):
    poset, leq = build(order)
    cut = cut_at_depth(poset, depth)
    strict = leq & ~np.eye(len(leq), dtype=bool)
    kept = ~np.linalg.matrix_power(strict, depth + 1).any(0)
    assert cut.target == poset.restrict(np.flatnonzero(kept))
    for term in poset:
        ancestors = np.flatnonzero(kept & leq[:, term])
        assert cut.images(term) == [a for a in ancestors if not strict[a, ancestors].any()]
    PosetMap(poset, cut.target, cut.pairs)


@given(orders, orders, seeds)
def test_exactly_the_order_preserving_maps_are_accepted(first, second, seed):
    (source, below), (target, under) = build(first), build(second)
    rng = np.random.default_rng(seed)
    image = rng.random((len(source), len(target))) < 0.1
    image[0, 0] = True
    image = below.T @ image  # Order-preserving, until some of its pairs are taken out.
    for share in 0, 0.05, 0.3:
        image[1:] &= rng.random(image[1:].shape) >= share
        if (below.T @ image <= image @ under.T).all():
            PosetMap(source, target, np.argwhere(image).T)
        else:
            with pytest.raises(ValueError, match="does not preserve the order"):
                PosetMap(source, target, np.argwhere(image).T)


def test_maps_by_name():
    found = PosetMap(chain(2), powerset("ab"), {0: (), 1: [("a",), ("b",)]})
    assert found.images(1) == [("a",), ("b",)]
    assert drop_items(powerset(["tea", "milk"]), "tea").target == powerset(["milk"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PosetMap(chain(2), chain(2), [1, 0]), r"0 is below 1, but .* \[1\] and \[0\]"),
        (lambda: PosetMap(chain(2), chain(2), {0: 0}), "no image for 1"),
        (lambda: PosetMap(chain(2), chain(2), lambda n: n + 1), "2 is not an element"),
        (lambda: drop_items(powerset(3), [3]), "3 is not an item"),
        (lambda: drop_items(powerset(3), 1), "a list of the items"),
        (lambda: drop_items(chain(3), [0]), "Expected powerset"),
        (lambda: cut_at_depth(chain(3), -1), "negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
