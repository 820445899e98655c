from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from poset_sol.rankings.ballots import spread_ballots
from poset_sol.rankings.consensus import borda, kemeny, mixture_em
from poset_sol.rankings.mallows import sample_references, sample_votes
from poset_sol.rankings.numbering import count_votes
from tests.elections import distances, rankings

COUNTS = np.random.default_rng(0).poisson(0.5, (40, 24)).astype(np.float32)


def test_kemeny_scores_count_agreeing_pairs():
    np.testing.assert_array_equal(kemeny(COUNTS), COUNTS @ (6 - 2 * distances(4)))


def test_the_best_borda_scores_are_the_rankings_sorted_by_mean_place():
    for counts, scores in zip(COUNTS, borda(COUNTS), strict=True):
        places = counts @ np.argsort(rankings(4))
        in_order = [(np.diff(places[list(ranking)]) >= 0).all() for ranking in rankings(4)]
        assert (scores == scores.max()).tolist() == in_order


def test_em_with_one_part_finds_a_kemeny_ranking():
    scores = kemeny(COUNTS)
    np.testing.assert_array_equal((scores * mixture_em(COUNTS, 1)).sum(1), scores.max(1))


def test_em_nearly_always_finds_the_likeliest_pair():
    rng, pairs = np.random.default_rng(0), np.array(list(combinations(range(24), 2)))
    counts = count_votes(sample_votes(4, sample_references(4, 100, 2, rng), 0.35, 100, rng), 4)
    models = np.linspace(0.1, 0.7, 61)[:, None, None, None] ** distances(4)[pairs]
    models = models.sum(2) / models.sum((2, 3))[..., None]
    likeliest = pairs[(np.log(models) @ counts.T).max(0).argmax(0)]
    assert np.take_along_axis(mixture_em(counts, 2, starts=20), likeliest, 1).all(1).mean() >= 0.97


@st.composite
def ballots(draw):
    tiers = draw(st.lists(st.integers(-1, 4), min_size=5, max_size=5))
    groups = (tuple(i for i in range(5) if tiers[i] == tier) for tier in range(5))
    return tuple(filter(None, groups))


@given(st.dictionaries(ballots(), st.integers(1, 9), max_size=8))
def test_a_ballot_is_shared_equally_among_the_rankings_that_agree_with_it(election):
    expected = np.zeros(120)
    for ballot, count in election.items():
        tiers = {item: tier for tier, group in enumerate(ballot) for item in group}
        walks = [[tiers.get(item, 9) for item in ranking] for ranking in rankings(5)]
        agrees = np.array([walk == sorted(walk) for walk in walks])
        expected += count * agrees / agrees.sum()
    np.testing.assert_allclose(spread_ballots(election, 5), expected)


@pytest.mark.parametrize("ballot", [((0,), (0,)), ((3,),), ((-1,), (0,), (1,))])
def test_a_ballot_with_a_repeated_or_unknown_item_is_refused(ballot):
    with pytest.raises(ValueError, match="distinct items"):
        spread_ballots({ballot: 1}, 3)
