import random

import numpy as np
import pytest

from poset_sol.homology import Diamond
from tests.homology.families import mutant, needs_diamond, protein


@needs_diamond
def test_a_query_hits_its_relatives_the_nearer_the_harder(tmp_path):
    rng, diamond = random.Random(0), Diamond("default", max_hits=2)
    first, second = protein(rng), protein(rng)
    subjects = [*(mutant(rng, first, rate) for rate in (0.2, 0.3, 0.05)), second]
    queries = [protein(rng), first, second + "UOBZJX", "M", first]
    bits = diamond.search(queries, subjects, tmp_path).toarray()
    assert [np.flatnonzero(row).tolist() for row in bits] == [[], [0, 2], [3], [], [0, 2]]
    assert bits[1, 2] > bits[1, 0] > 50
    # The cache holds the hits of each reference apart.
    assert diamond.search([second], subjects[::-1], tmp_path).indices.tolist() == [0]


@needs_diamond
def test_peptides_that_look_like_dna_and_empty_searches_are_no_error(tmp_path):
    diamond = Diamond("default")
    assert diamond.search(["GATTACA"], ["ACGTTGCA"], tmp_path).nnz == 0
    assert diamond.search([], ["MKV"], tmp_path).shape == (0, 1)
    assert diamond.search(["MKV"], [], tmp_path).shape == (1, 0)


def test_a_missing_program_comes_with_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="apt install diamond-aligner"):
        Diamond.version()


@pytest.mark.parametrize("bad", [{"sensitivity": "x --out y"}, {"max_hits": 0}, {"max_evalue": 0}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Diamond(**bad)
