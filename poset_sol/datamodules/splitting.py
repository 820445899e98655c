"""Training, validation and test splits that keep related samples together."""

import hashlib
from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)


def group_samples(contents: Sequence[bytes], *links: Sequence[Hashable]) -> np.ndarray:
    """Give one key to samples joined, directly or not, by equal content or an equal link.

    A key depends only on its group's contents, and not on their order or on other groups.
    """
    digests = [hashlib.blake2b(content, digest_size=8).digest() for content in contents]
    own = np.frombuffer(b"".join(digests), "<u8")
    edges = []
    for values in (digests, *links):
        first: dict[Hashable, int] = {}
        edges += [first.setdefault(value, row) for row, value in enumerate(values)]
    rows = np.arange(len(edges)) % len(own)
    graph = sparse.coo_array((np.ones(len(edges)), (rows, edges)), (len(own), len(own)))
    count, component = connected_components(graph, directed=False)
    keys = np.full(count, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(keys, component, own)
    return keys[component]


def divide(groups: np.ndarray, shares: Sequence[float], seed: int) -> np.ndarray:
    """Each sample's part, with whole groups dealt out at random in about the given proportions.

    Groups line up by a hash of their key, so adding or removing some moves few of the others.
    """
    keys, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    hashes = [hashlib.blake2b(f"{seed} {key}".encode()).digest() for key in keys.tolist()]
    order = sorted(range(len(keys)), key=hashes.__getitem__)
    middles = np.empty(len(keys))
    middles[order] = (sizes[order].cumsum() - sizes[order] / 2) / len(groups)
    return np.searchsorted(np.cumsum(shares) / sum(shares), middles)[member]


def assign_splits(
    groups: np.ndarray,
    fractions: Sequence[float],
    seed: int,
    given: np.ndarray | None = None,
    folds: int | None = None,
    fold: int = 0,
) -> np.ndarray:
    """Each sample's index into ``SPLITS``.

    Args:
        groups: From :func:`group_samples`.
        fractions: The proportions of the three splits.
        seed: Chooses the split.
        given: The user's own assignment. If it has no validation samples, they come from training.
        folds: Divide all but the test samples into this many folds.
        fold: The one of them that validates.
    """
    split = divide(groups, fractions, seed) if given is None else given.copy()
    rest = split != TEST
    if folds:
        split[rest] = np.where(divide(groups[rest], [1] * folds, seed) == fold, VAL, TRAIN)
    elif given is not None and VAL not in given:
        split[rest] = divide(groups[rest], fractions[:TEST], seed)
    return split


def overlap(groups: np.ndarray, split: np.ndarray) -> dict[tuple[str, str], int]:
    """For each pair of splits, how many samples of the first share a group with the second."""
    return {
        (SPLITS[a], SPLITS[b]): int(np.isin(groups[split == a], groups[split == b]).sum())
        for a, b in ((VAL, TRAIN), (TEST, TRAIN), (TEST, VAL))
    }
