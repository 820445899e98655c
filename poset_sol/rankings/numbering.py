"""Rankings as arrays of items, best first, and their numbers in ``permutations(n)``."""

import math
from functools import cache

import numpy as np

from poset_sol.order.poset import read_only

MAX_ITEMS = 10


def check_items(num_items: int) -> None:
    if not 2 <= num_items <= MAX_ITEMS:
        raise ValueError(f"rankings must have from 2 to {MAX_ITEMS} items, got {num_items}")


@cache
def all_rankings(num_items: int) -> np.ndarray:
    """``[num_items!, num_items]`` items, in the order of their numbers.

    Example:
        >>> all_rankings(3)[:3].tolist()
        [[0, 1, 2], [0, 2, 1], [1, 0, 2]]
    """
    if num_items == 1:
        return read_only(np.zeros((1, 1), np.int8))
    check_items(num_items)
    rest = all_rankings(num_items - 1)
    blocks = [np.insert(rest + (rest >= first), 0, first, axis=1) for first in range(num_items)]
    return read_only(np.concatenate(blocks))


def ranking_numbers(rankings: np.ndarray) -> np.ndarray:
    """The number of each ``[..., n]`` ranking. Only the order among its items matters.

    Example:
        >>> ranking_numbers(np.array([[1, 0, 2], [9, 5, 3]])).tolist()
        [2, 5]
    """
    places = np.ascontiguousarray(np.moveaxis(rankings, -1, 0))
    numbers = np.zeros(places.shape[1:], np.int64)
    for place, items in enumerate(places):
        numbers *= len(places) - place
        numbers += (places[place + 1 :] < items).sum(0, np.int8)
    return numbers


@cache
def pair_signs(num_items: int) -> np.ndarray:
    """``[pairs of items, rankings]``: 1 where the lower-numbered item is ahead, and else -1."""
    places = np.ascontiguousarray(all_rankings(num_items).argsort(1).T, np.int8)
    first, second = np.triu_indices(num_items, 1)
    return read_only(np.sign(places[second] - places[first]).astype(np.float32))


def items_of(num_rankings: int) -> int:
    """The ``n`` whose factorial is ``num_rankings``."""
    for num_items in range(2, MAX_ITEMS + 1):
        if math.factorial(num_items) == num_rankings:
            return num_items
    raise ValueError(f"{num_rankings} is not the number of rankings of 2 to {MAX_ITEMS} items")


def count_votes(votes: np.ndarray, num_items: int) -> np.ndarray:
    """From ``[elections, voters]`` numbers of rankings to ``[elections, num_items!]`` counts."""
    counts = np.zeros((len(votes), math.factorial(num_items)), np.float32)
    cells = votes + np.arange(len(votes))[:, None] * counts.shape[1]
    np.add.at(counts.reshape(-1), cells.reshape(-1), np.float32(1))
    return counts
