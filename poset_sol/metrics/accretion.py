"""Information accretion (Clark and Radivojac, 2013), estimated from annotations."""

import numpy as np
from scipy import sparse

from poset_sol.order import Poset

_ROWS_AT_ONCE = 2048


def information_accretion(poset: Poset, labels: sparse.csr_array) -> np.ndarray:
    """For each term, ``-log2 P(term | all its parents)`` in bits; 0 for a root.

    One more protein that has every term is counted, so a term that none has stays finite.

    Args:
        poset: The terms.
        labels: Boolean ``[proteins, poset.num_nodes]``, closed over ancestors.
    """
    size = poset.num_nodes
    lower, upper = poset.covers
    children = sparse.csr_array((np.ones(len(lower), np.int32), (lower, upper)), shape=(size, size))
    parents = np.bincount(upper, minlength=size)
    with_parents = np.zeros(size)
    for start in range(0, labels.shape[0], _ROWS_AT_ONCE):
        held = labels[start : start + _ROWS_AT_ONCE] @ children
        with_parents += np.bincount(held.indices[held.data == parents[held.indices]], None, size)
    with_term = np.bincount(labels.indices, minlength=size)
    return np.where(parents > 0, np.log2((with_parents + 1) / (with_term + 1)), 0.0)
