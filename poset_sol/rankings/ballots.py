"""From ballots, which may have ties and unranked items, to a signal on the rankings."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import numpy as np

from poset_sol.rankings.numbering import all_rankings, check_items, ranking_numbers

Ballot = tuple[tuple[int, ...], ...]
"""Groups of tied items, best first. Items are numbered from 0."""


def spread_ballots(ballots: Mapping[Ballot, float], num_items: int) -> np.ndarray:
    """Share each ballot's count equally among the rankings that agree with it.

    Tied items may stand in any order. Unranked items are tied below all ranked ones, as they are in
    the ``toc`` files that PrefLib derives from its ``soi`` files.

    Example:
        >>> spread_ballots({((0,), (1,), (2,)): 1, ((2,),): 4}, 3).tolist()
        [1.0, 0.0, 0.0, 0.0, 2.0, 2.0]
    """
    check_items(num_items)
    items = set(range(num_items))
    by_shape: dict[tuple[int, ...], dict[tuple[int, ...], float]] = defaultdict(dict)
    for ballot, count in ballots.items():
        ranked = list(chain.from_iterable(map(sorted, ballot)))
        unranked = sorted(items.difference(ranked))
        if len(ranked) + len(unranked) != num_items:
            raise ValueError(f"{ballot} must hold distinct items from 0 to {num_items - 1}")
        alike = by_shape[tuple(filter(None, [*map(len, ballot), len(unranked)]))]
        order = (*ranked, *unranked)
        alike[order] = alike.get(order, 0) + count
    counts = np.zeros(math.factorial(num_items))
    # Distinct ballots of one shape agree with no ranking in common, which bounds the work.
    for shape, alike in by_shape.items():
        shuffles = _shuffles(shape)
        numbers = ranking_numbers(np.array(list(alike), np.int8)[:, shuffles])
        counts[numbers] += np.fromiter(alike.values(), float)[:, None] / len(shuffles)
    return counts


def _shuffles(shape: tuple[int, ...]) -> np.ndarray:
    """Every order of the places that keeps each within its group."""
    orders = np.zeros((1, 0), np.int8)
    for size in shape:
        group = all_rankings(size) + orders.shape[1]
        orders = np.hstack([orders.repeat(len(group), 0), np.tile(group, (len(orders), 1))])
    return orders
