"""A layered drawing of a small Hasse diagram (Sugiyama's method)."""

from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

from poset_sol.order import Poset

_LANE = 0.14  # The width kept free where an edge passes through a layer; an element takes 1.
_SWEEPS = 12
_STARTS = 8


def layered_layout(poset: Poset) -> tuple[np.ndarray, list[np.ndarray]]:
    """Place each element at the height of its rank, one unit or more from its neighbours.

    Returns:
        ``[num_nodes, 2]`` positions, and for each cover the points that its line runs through, one
        in every layer from its lower end to its upper.
    """
    heights, routes = poset.ranks.tolist(), []
    for lower, upper in poset.covers.T.tolist():
        crossed = range(heights[lower] + 1, heights[upper])
        routes.append([lower, *range(len(heights), len(heights) + len(crossed)), upper])
        heights += crossed
    y = np.array(heights)
    links = np.array([link for route in routes for link in pairwise(route)], int).reshape(-1, 2)
    widths = np.where(np.arange(len(y)) < poset.num_nodes, 1, _LANE)
    layers = [np.flatnonzero(y == height) for height in range(y.max() + 1)]

    random = np.random.default_rng(0)
    candidates = []
    for _ in range(_STARTS):
        x = random.random(len(y))
        for sweep in range(_SWEEPS):
            # Follow the parents going up and the children going down; settle between both.
            pulls = [links, links[:, ::-1]][sweep % 2]
            if sweep >= _SWEEPS - 4:
                pulls = np.concatenate([links, links[:, ::-1]])
            for layer in layers[:: -1 if sweep % 2 else 1]:
                _follow(x, layer, pulls, widths)
        candidates.append(x)
    x = min(candidates, key=lambda x: _untidiness(x, y, links))
    points = np.column_stack([x - x.min(), y])
    return points[: poset.num_nodes], [points[route] for route in routes]


def _follow(x: np.ndarray, layer: np.ndarray, pulls: np.ndarray, widths: np.ndarray) -> None:
    """Move a layer's nodes as near to the mean of their neighbours as their widths allow."""
    source, target = pulls.T
    count = np.bincount(target, minlength=len(x))[layer]
    total = np.bincount(target, x[source], minlength=len(x))[layer]
    wanted = np.where(count > 0, total / np.maximum(count, 1), x[layer])
    order = np.lexsort((x[layer], wanted))
    packed = widths[layer[order]].cumsum() - widths[layer[order]] / 2
    x[layer[order]] = packed + isotonic_regression(wanted[order] - packed).x


def _untidiness(x: np.ndarray, y: np.ndarray, links: np.ndarray) -> tuple[int, float]:
    """The number of crossings, then the lines' total sideways run."""
    bottom, top = x[links.T]
    same_layer = np.equal.outer(y[links[:, 0]], y[links[:, 0]])
    crossing = np.subtract.outer(bottom, bottom) * np.subtract.outer(top, top) < 0
    return int((crossing & same_layer).sum()), float(np.abs(top - bottom).sum())
