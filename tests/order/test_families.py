import itertools
import pickle

import numpy as np
import pytest

import poset_sol as ps
from tests import oracles

VEE = ps.Poset.from_edges([("r", "a"), ("r", "b")])


def subset(a, b):
    return set(a) <= set(b)


def weakly_below(a, b):
    inversions = [{(x, y) for x, y in itertools.combinations(r, 2) if x > y} for r in (a, b)]
    return inversions[0] <= inversions[1]


def placewise(a, b):
    return a[0] <= b[0] and a[1] in ("r", b[1]) and subset(a[2], b[2])


FAMILIES = [
    (ps.chain(1), 1, int.__le__),
    (ps.chain(6), 6, int.__le__),
    (ps.powerset(0), 1, subset),
    (ps.powerset(5), 32, subset),
    (ps.powerset("xyz", max_size=7), 8, subset),
    (ps.powerset(4, max_size=0), 1, subset),
    (ps.powerset(6, max_size=3), 42, subset),
    (ps.permutations(1), 1, weakly_below),
    (ps.permutations(4), 24, weakly_below),
    (ps.permutations("abc"), 6, weakly_below),
    (ps.product(ps.chain(3), VEE, ps.powerset(2)), 36, placewise),
]


@pytest.mark.parametrize(("family", "size", "below"), FAMILIES, ids=lambda case: repr(case)[:24])
def test_families_match_their_definitions(family, size, below):
    assert len(set(family.elements)) == family.num_nodes == size
    assert [family.index(name) for name in family.elements] == list(range(size))
    leq = np.array([[below(a, b) for b in family] for a in family])
    plain = ps.Poset(family.elements, np.argwhere(leq & ~np.eye(size, dtype=bool)).T)
    for poset, same, relation in (family, plain, leq), (family.dual(), plain.dual(), leq.T):
        assert poset == same == pickle.loads(pickle.dumps(poset))
        assert np.array_equal(poset.ranks, same.ranks)
        assert poset.is_meet_semilattice() == oracles.has_meets(relation)
        assert poset.is_lattice() == same.is_lattice()
        assert all(poset.down_set(name) == same.down_set(name) for name in poset)
        for hops in 1, 2, 3:
            assert np.array_equal(poset.hop_support(hops), oracles.hop_support(relation, hops))


def test_numbering_is_by_bit_mask_and_lexicographic():
    assert ps.powerset(4).index({3, 0}) == 0b1001
    assert ps.permutations(4).elements == list(itertools.permutations(range(4)))


def test_large_families_answer_without_building_covers():
    sets, rankings = ps.powerset(24), ps.permutations(10)
    assert sets.meet((1, 2, 23), (2, 23, 5)) == (2, 23)
    assert rankings.elements[-1] == tuple(range(9, -1, -1))
    assert "covers" not in {*vars(sets), *vars(rankings)}


@pytest.mark.parametrize("name", [(0, 0), (9,), (0, 1, 2), "01", 1])
def test_names_outside_a_family(name):
    assert name not in ps.powerset(4, max_size=2)
    assert name not in ps.permutations(4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ps.powerset(40), "1,099,511,627,776 elements.*max_size"),
        (lambda: ps.powerset(10**12), "max_size"),
        (lambda: ps.powerset(24).edge_index, "201,326,592 covers.*max_size"),
        (lambda: ps.powerset(80, max_size=10), "Lower max_size"),
        (lambda: ps.permutations(11), "199,584,000 covers"),
        (lambda: ps.permutations(10**9), "at most 10 items"),
        (lambda: ps.chain(10**10), "10,000,000,000 elements"),
        (lambda: ps.product(*[ps.chain(1000)] * 4), "1,000,000,000,000 elements"),
    ],
)
def test_orders_too_large_are_refused_with_their_size(make, message):
    with pytest.raises(ValueError, match=message):
        make()
