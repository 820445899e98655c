"""A program's steps regrouped into levels whose steps can all run at once."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit

T = TypeVar("T")

_kept = WeakTensorKeyDictionary()


class Levels(NamedTuple):
    """Sums ``x[targets[i]] += coefficients[j] * x[sources[j]]`` over ``j`` in ``ptr[i]:ptr[i+1]``.

    Level ``k`` has the sums ``bounds[k]:bounds[k + 1]``, longest first. Within it no two sums have
    one target and no target is a source, so the result does not depend on their timing.
    """

    bounds: Tensor
    targets: Tensor
    ptr: Tensor
    sources: Tensor
    coefficients: Tensor
    sums: list[int]  # `bounds`, and `ptr` at the bounds, on the host.
    terms: list[int]


def remembered(build: Callable[..., T], steps: Tensor, *args: Any) -> T:
    """``build(steps, *args)``, kept for as long as the program lives."""
    results = _kept.setdefault(steps, {})
    if (build, *args) not in results:
        with torch.inference_mode(False):
            results[build, *args] = build(steps, *args)
    return results[build, *args]


def levels(steps: Tensor, inverse: bool, transposed: bool, device: torch.device) -> Levels:
    return remembered(_levels, steps, inverse, transposed, device)


def _levels(steps: Tensor, inverse: bool, transposed: bool, device: torch.device) -> Levels:
    ordered = _shallow(steps.cpu().numpy())[:: -1 if inverse != transposed else 1]
    targets, sources, coefficients = ordered.T[[1, 0, 2] if transposed else [0, 1, 2]].copy()
    level = _earliest(targets, sources, int(ordered[:, :2].max(initial=0)) + 1)
    _, group, lengths = np.unique(level << 32 | targets, return_inverse=True, return_counts=True)
    order = np.lexsort((targets, -lengths[group], level))
    ptr = np.append(np.flatnonzero(np.diff(group[order], prepend=-1)), len(order))
    heads = order[ptr[:-1]]
    bounds = np.searchsorted(level[heads], np.arange(level.max(initial=-1) + 2))
    signed = -coefficients if inverse else coefficients
    arrays = bounds, targets[heads], ptr, sources[order], signed[order]
    a, b, c, d, e = (torch.from_numpy(array.astype(np.int32)).to(device) for array in arrays)
    return Levels(a, b, c, d, e, bounds.tolist(), ptr[bounds].tolist())


def _shallow(steps: Array) -> Array:
    """A chain's steps, one level each, become a scan with twice the steps and few levels."""
    if len(steps) < 8 or (steps[1:, 1] != steps[:-1, 0]).any() or (steps[:, 2] != 1).any():
        return steps
    path, parts = np.append(steps[0, 1], steps[:, 0]), []
    gaps = [1 << bit for bit in range(len(path).bit_length())]
    for gap, first in [(gap, 2 * gap) for gap in gaps] + [(gap, 3 * gap) for gap in gaps[::-1]]:
        at = np.arange(first - 1, len(path), 2 * gap)
        parts.append(np.column_stack([path[at], path[at - gap], np.ones_like(at)]))
    return np.vstack(parts)


@jit
def _earliest(targets: Array, sources: Array, size: int) -> Array:
    """A step waits for earlier writes to its source and earlier reads of its target."""
    written, read = np.zeros(size, np.int64), np.zeros(size, np.int64)
    level = np.empty(len(targets), np.int64)
    for step in range(len(targets)):
        target, source = targets[step], sources[step]
        level[step] = max(written[source], read[target])
        written[target] = max(written[target], level[step] + 1)
        read[source] = max(read[source], level[step] + 1)
    return level
