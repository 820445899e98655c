"""Classical estimates of reference rankings, from ``[elections, n!]`` counts of votes.

Each gives a score to every ranking, as a network does, and the best scores are its answer. The
counts themselves are the scores of the rule "most voted".
"""

from functools import cache

import numpy as np

from poset_sol.rankings.mallows import raw_dispersion
from poset_sol.rankings.numbering import all_rankings, items_of, pair_signs

_EM_CELLS = 1 << 18  # Of a chunk of fits, which then stays in cache.


def kemeny(counts: np.ndarray) -> np.ndarray:
    """The pairs on which each ranking agrees with the votes, less those on which it does not.

    The best ranking is Kemeny's, the maximum-likelihood reference of one Mallows model.

    Example:
        >>> kemeny(np.array([[2, 0, 0, 1, 0, 0]], "f")).tolist()
        [[5.0, -1.0, 3.0, 1.0, -3.0, -5.0]]
    """
    signs = pair_signs(items_of(counts.shape[-1]))
    return counts @ signs.T @ signs


def borda(counts: np.ndarray) -> np.ndarray:
    """Scores that are highest for the rankings that sort the items by their mean place."""
    places = _centred_places(items_of(counts.shape[-1]))
    return counts @ places @ places.T


def mixture_em(
    counts: np.ndarray, num_references: int, starts: int = 10, seed: int = 0, steps: int = 30
) -> np.ndarray:
    """Fit equal parts of Mallows models with one unknown dispersion; their references score 1.

    Every M-step finds exact weighted Kemeny rankings. A fit ends when its references stand still.

    Args:
        counts: The votes.
        num_references: The number of parts.
        starts: Fits to make, of which the likeliest is kept. The first starts from the most voted
            rankings, each weighted by its distance from those before it; the others draw theirs
            as k-means++ does.
        seed: For those draws.
        steps: The most steps of one fit.
    """
    rng, scores = np.random.default_rng(seed), np.zeros(counts.shape, np.float32)
    chunk = max(1, _EM_CELLS // (counts.shape[1] * num_references * starts))
    for first in range(0, len(counts), chunk):
        votes = np.repeat(counts[first : first + chunk].astype(np.float32), starts, axis=0)
        references = _seeds(votes, num_references, starts, rng)
        best = _fit(votes, references, steps).reshape(-1, starts).argmax(1)
        rows = np.arange(len(best))
        scores[first + rows, references[:, rows * starts + best]] = 1
    return scores


def _seeds(votes: np.ndarray, count: int, starts: int, rng: np.random.Generator) -> np.ndarray:
    """``[count, fits]`` first references."""
    seeds, nearest = [], None
    for _ in range(count):
        weights = votes if nearest is None else votes * nearest**2
        totals = weights.cumsum(1)
        drawn = (totals > rng.random((len(votes), 1)) * totals[:, -1:]).argmax(1)
        drawn[::starts] = (votes if nearest is None else votes * nearest)[::starts].argmax(1)
        distances = _distances(drawn, items_of(votes.shape[1]))
        nearest = distances if nearest is None else np.minimum(nearest, distances)
        seeds.append(drawn)
    return np.stack(seeds)


def _fit(votes: np.ndarray, references: np.ndarray, steps: int) -> np.ndarray:
    """Improve the ``[k, fits]`` references in place, and return the fits' log-likelihoods."""
    n = items_of(votes.shape[1])
    shares = votes / votes.sum(1, keepdims=True)
    likelihoods, active = np.zeros(len(votes)), np.arange(len(votes))
    distances = _distances(references, n)
    mean = np.einsum("fr,fr->f", shares, distances.min(0))
    for step in range(steps):
        dispersion = raw_dispersion((mean * 4 / (n * (n - 1))).clip(0.02, 1), n)
        weights = np.exp(distances * np.log(dispersion, dtype=np.float32)[:, None])
        density = weights.sum(0) + np.finfo(np.float32).tiny
        normalizer = np.log((dispersion[:, None] ** np.arange(n)).cumsum(1)).sum(1)
        likelihoods[active] = np.einsum("fr,fr->f", shares, np.log(density)) - normalizer
        weights *= shares / density
        agreement = kemeny(weights)
        found, before = agreement.argmax(2), mean
        mean = (
            n * (n - 1) / 2 - np.take_along_axis(agreement, found[..., None], 2).sum((0, 2))
        ) / 2
        moving = (found != references[:, active]).any(0) | (abs(mean - before) > 0.01 * mean + 1e-6)
        if not moving.any() or step == steps - 1:
            break
        references[:, active] = found
        active, shares, mean = active[moving], shares[moving], mean[moving]
        distances = _distances(found[:, moving], n)
    return likelihoods


def _distances(rankings: np.ndarray, num_items: int) -> np.ndarray:
    """The Kendall distances from some rankings to all."""
    signs = pair_signs(num_items)
    return len(signs) / 2 - (signs.T[rankings] / 2) @ signs


@cache
def _centred_places(num_items: int) -> np.ndarray:
    return (all_rankings(num_items).argsort(1) - (num_items - 1) / 2).astype(np.float32)
