import numpy as np
from scipy import sparse

from poset_sol.metrics.accretion import information_accretion
from poset_sol.order import powerset


def test_against_the_definition():
    poset = powerset(4)
    labels = poset.close_down(sparse.csr_array(np.random.default_rng(0).random((2500, 16)) < 0.05))
    dense, (lower, upper) = labels.toarray(), poset.covers
    expected = [
        -np.log2((dense[:, i].sum() + 1) / (dense[:, lower[upper == i]].all(axis=1).sum() + 1))
        if i in upper
        else 0
        for i in range(16)
    ]
    np.testing.assert_allclose(information_accretion(poset, labels), expected)
