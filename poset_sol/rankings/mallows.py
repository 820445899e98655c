r"""The Mallows model: a vote's probability is proportional to :math:`\phi^d`.

Here :math:`d` is its Kendall distance from a reference ranking, and :math:`\phi` the dispersion.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from poset_sol.order.jit import jit
from poset_sol.rankings.numbering import MAX_ITEMS, all_rankings, check_items

_SET_BITS = np.bitwise_count(np.arange(1 << MAX_ITEMS))


def sample_votes(
    num_items: int,
    references: ArrayLike,
    dispersion: ArrayLike,
    num_voters: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw elections exactly. Rankings are given by their numbers in ``permutations(num_items)``.

    Args:
        num_items: How many items are ranked.
        references: ``[elections, k]`` rankings. Each voter follows one of the ``k``, at random.
        dispersion: One value, or one an election, from 0 (all agree) to 1 (uniform votes).
        num_voters: Voters in each election.
        rng: The source of randomness.

    Returns:
        ``[elections, num_voters]`` rankings.

    Example:
        >>> sample_votes(3, [[4]], 0.0, 3, np.random.default_rng(0)).tolist()
        [[4, 4, 4]]
    """
    check_items(num_items)
    centres, table = np.asarray(references), all_rankings(num_items)
    if centres.ndim != 2 or not centres.shape[1] or ((centres < 0) | (centres >= len(table))).any():
        raise ValueError(f"references must be [elections, k] numbers from 0 to {len(table) - 1}")
    weights = _checked(dispersion)[..., None] ** np.arange(num_items)
    totals = np.broadcast_to(weights.cumsum(-1), (len(centres), num_items)).copy()
    votes = np.empty((len(centres), num_voters), np.int32)
    _draw(table[centres], totals, rng, votes)
    return votes


@jit
def _draw(
    references: np.ndarray, totals: np.ndarray, rng: np.random.Generator, votes: np.ndarray
) -> None:
    """Give each place the reference's ``j``-th unused item, which adds ``j`` to the distance."""
    _, components, n = references.shape
    for election in range(len(votes)):
        for voter in range(votes.shape[1]):
            component = int(rng.random() * components) if components > 1 else 0
            queue = 0  # The unused items in the reference's order, four bits each.
            for place in range(n):
                queue |= int(references[election, component, place]) << 4 * place
            unused, number = (1 << n) - 1, 0
            for left in range(n, 1, -1):
                draw, shift = rng.random() * totals[election, left - 1], 0
                for j in range(left - 1):
                    shift += 4 * (draw >= totals[election, j])
                item = queue >> shift & 15
                queue = queue & (1 << shift) - 1 | queue >> shift + 4 << shift
                unused ^= 1 << item
                number = number * left + _SET_BITS[unused & (1 << item) - 1]
            votes[election, voter] = number


def sample_references(
    num_items: int, elections: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """``[elections, count]`` numbers of rankings: in each row a uniform set of distinct ones."""
    size = math.factorial(num_items)
    if not 1 <= count <= size:
        raise ValueError(f"{num_items} items allow from 1 to {size} references, got {count}")
    chosen = np.empty((elections, count), np.int64)
    for column, last in enumerate(range(size - count, size)):  # Floyd's algorithm.
        drawn = rng.integers(0, last + 1, elections)
        taken = (chosen[:, :column] == drawn[:, None]).any(1)
        chosen[:, column] = np.where(taken, last, drawn)
    return chosen


def raw_dispersion(normalized: ArrayLike, num_items: int) -> np.ndarray:
    """The dispersion at which the mean distance is ``normalized`` times that of uniform votes.

    This is the normalised dispersion of Boehmer et al., which compares across numbers of items.

    Example:
        >>> raw_dispersion([0, 0.5, 1], 2).round(4).tolist()
        [0.0, 0.3333, 1.0]
    """
    shares, dispersions = _mean_distances(num_items)
    return np.interp(_checked(normalized), shares, dispersions)


@cache
def _mean_distances(num_items: int) -> tuple[np.ndarray, np.ndarray]:
    """A table fine enough that interpolating in it errs by less than 1e-8."""
    dispersions, steps = np.linspace(0, 1, 1 << 14), np.arange(num_items)
    weights = dispersions[:, None] ** steps
    means = ((weights * steps).cumsum(1) / weights.cumsum(1)).sum(1)
    return means / means[-1], dispersions


def _checked(dispersion: ArrayLike) -> np.ndarray:
    values = np.asarray(dispersion, np.float64)
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError(f"a dispersion must lie between 0 and 1, got {dispersion!r}")
    return values
