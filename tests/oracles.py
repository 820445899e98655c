"""The definitions, restated by brute force. Nothing here imports the package."""

import itertools

import numpy as np
from hypothesis import strategies as st


def leq_matrix(size, edges):
    """``[a, b]`` is whether a <= b."""
    leq = np.eye(size, dtype=bool)
    for lower, upper in edges:
        leq[lower, upper] = True
    for middle in range(size):
        leq |= leq[:, [middle]] & leq[[middle]]
    return leq


def cover_pairs(leq):
    strict = (leq & ~np.eye(len(leq), dtype=bool)).astype(int)
    return {tuple(pair) for pair in np.argwhere((strict > 0) & (strict @ strict == 0)).tolist()}


def maximal_lower_bounds(leq, a, b):
    common = np.flatnonzero(leq[:, a] & leq[:, b])
    return [int(z) for z in common if leq[z, common].sum() == 1]


def has_meets(leq):
    pairs = itertools.combinations(range(len(leq)), 2)
    return all(len(maximal_lower_bounds(leq, a, b)) == 1 for a, b in pairs)


def hop_support(leq, hops):
    lowers = [lower for lower, _ in cover_pairs(leq)]
    support = {p for p in range(len(leq)) if lowers.count(p) <= 1}
    for _ in range(hops - 1):
        support = {z for a in support for b in support for z in maximal_lower_bounds(leq, a, b)}
    return np.isin(np.arange(len(leq)), list(support))


def meet_convolution(leq, h, x):
    """``y(p) = sum_q h(q) x(p ^ q)``, for ``h [n, in, out]`` and ``x [batch, n, in]``."""
    size = len(leq)
    shifted = [[maximal_lower_bounds(leq, p, q)[0] for p in range(size)] for q in range(size)]
    return sum(x[:, shifted[q]] @ h[q] for q in range(size))


def _renumbered(rng, leq):
    """All comparable pairs, a random part of the redundant ones dropped, in a random numbering."""
    number = rng.permutation(len(leq))
    covers = cover_pairs(leq)
    pairs = [(a, b) for a, b in np.argwhere(leq).tolist() if a != b]
    pairs = [pair for pair in pairs if pair in covers or rng.random() < 0.3]
    return len(leq), [(int(number[a]), int(number[b])) for a, b in rng.permutation(pairs)]


def random_order(seed, size, density):
    rng = np.random.default_rng(seed)
    edges = np.argwhere(np.triu(rng.random((size, size)) < density, 1))
    return _renumbered(rng, leq_matrix(size, edges))


def random_semilattice(seed, items, generators, top):
    """Sets closed under intersection. Every finite meet-semilattice has this form."""
    rng = np.random.default_rng(seed)
    sets = {2**items - 1} if top else set()
    for new in (rng.random((generators, items)) < 0.7) @ (1 << np.arange(items)):
        sets |= {int(new)} | {int(new) & old for old in sets}
    masks = np.array(sorted(sets))
    return _renumbered(rng, masks[:, None] & masks == masks[:, None])


seeds = st.integers(0, 2**32)
orders = st.builds(random_order, seeds, st.integers(1, 24), st.sampled_from([0.05, 0.15, 0.3, 0.6]))
semilattices = st.builds(
    random_semilattice, seeds, st.integers(1, 7), st.integers(1, 8), st.booleans()
)
