import numpy as np
import pytest
from scipy.stats import chisquare

from poset_sol import permutations
from poset_sol.rankings.mallows import raw_dispersion, sample_references, sample_votes
from poset_sol.rankings.numbering import all_rankings, count_votes, ranking_numbers
from tests.elections import distances


def test_rankings_are_numbered_as_in_the_poset():
    assert list(map(tuple, all_rankings(5).tolist())) == list(permutations(5).elements)
    assert ranking_numbers(all_rankings(7)).tolist() == list(range(5040))


@pytest.mark.parametrize("dispersion", [0.4, 0.8, 1.0])
@pytest.mark.parametrize("references", [[0], [17], [5, 20, 9]])
def test_votes_have_the_closed_form_probabilities(dispersion, references):
    votes = sample_votes(4, [references], dispersion, 200_000, np.random.default_rng(0))
    weights = (dispersion ** distances(4)[references]).sum(0)
    counts = count_votes(votes, 4)[0].astype(float)
    assert chisquare(counts, weights / weights.sum() * 200_000).pvalue > 1e-3


def test_each_election_has_its_own_dispersion_and_zero_copies_the_reference():
    votes = sample_votes(9, [[362_879], [1234], [7]], [0, 0, 1], 50, np.random.default_rng(0))
    assert [set(row) for row in votes[:2].tolist()] == [{362_879}, {1234}]
    assert len(set(votes[2])) > 45


def test_references_are_distinct_and_every_set_is_as_likely():
    chosen = np.sort(sample_references(3, 20_000, 3, np.random.default_rng(0)))
    sets, counts = np.unique(chosen, axis=0, return_counts=True)
    assert (np.diff(sets) > 0).all()
    assert len(sets) == 20
    assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize("share", [0, 0.2, 0.7, 1])
def test_normalized_dispersion_is_a_share_of_the_uniform_mean_distance(share):
    lengths = distances(4)[0]
    weights = raw_dispersion(share, 4) ** lengths
    assert weights @ lengths / weights.sum() == pytest.approx(share * 3, abs=1e-6)


def test_normalized_dispersion_agrees_with_prefsampling():
    theirs = pytest.importorskip("prefsampling.ordinal.mallows").phi_from_norm_phi
    assert raw_dispersion(0.4, 9) == pytest.approx(theirs(9, 0.4), abs=1e-4)


@pytest.mark.parametrize(
    ("items", "references", "dispersion"),
    [(3, [[6]], 0.5), (3, [0], 0.5), (3, [[0]], 1.1), (3, [[0]], np.nan), (11, [[0]], 0.5)],
)
def test_bad_arguments_are_refused(items, references, dispersion):
    with pytest.raises(ValueError, match="must"):
        sample_votes(items, references, dispersion, 5, np.random.default_rng(0))
