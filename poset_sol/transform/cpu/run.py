"""Kernels that run a program on tiles."""

from typing import NamedTuple

import numba
import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inner, jit_parallel
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.tiles import Tiling, add_up, gather, scatter

_L1_BYTES = 2**14  # Half of a first-level cache.


class Run(NamedTuple):
    """One transform of a batch: gather ``x``, run in ``work``, scatter to ``y``.

    An empty array skips its stage. ``sums`` receives a row for each tile, the total of its input.
    With ``scratch``, each thread keeps to one tile of ``work``.
    """

    x: Array
    work: Array
    y: Array
    bias: Array
    sums: Array
    steps: Array
    butterfly: bool
    inverse: bool
    transposed: bool
    scratch: bool
    batch: int


@jit_parallel
def run(threads: int, job: Run, t: Tiling) -> None:
    if threads == 1:
        _run(np.int64(0), threads, job, t)
    else:
        for thread in numba.prange(threads):
            _run(np.int64(thread), threads, job, t)


@jit_inner
def _run(thread: int, threads: int, job: Run, t: Tiling) -> None:
    lanes, tiles = simd.lanes(job.work), -(-job.batch // t.group)
    # With fewer tiles than threads, wide rows are cut into strips.
    plain = t.group == 1 and t.row == t.channels and not (len(job.y) or len(job.sums))
    strips = max(1, min(threads // tiles, t.row // (4 * lanes))) if plain else 1
    jobs = tiles * strips
    for number in range(jobs * thread // threads, jobs * (thread + 1) // threads):
        index, strip = divmod(number, strips)
        first = t.row // lanes * strip // strips * lanes
        last = t.row if strip == strips - 1 else t.row // lanes * (strip + 1) // strips * lanes
        tile = job.work[(thread if job.scratch else index) * t.stride :]
        samples = min(t.group, job.batch - index * t.group)
        at = index * t.group * t.size * t.channels
        if len(job.x):
            gather(tile, job.x[at:], samples, t, first, last)
        if len(job.sums):
            add_up(job.sums[index * t.row :], tile, t)
        sign = -1.0 if job.inverse else 1.0
        if job.butterfly:
            _butterfly(tile[first:], t.size, t.row, last - first, sign, job.transposed)
        else:
            backward = job.inverse != job.transposed
            _steps(tile[first:], t.row, last - first, job.steps, sign, job.transposed, backward)
        if len(job.y):
            scatter(job.y[at:], tile, samples, t, job.bias)


@jit_inner
def _steps(
    tile: Array, row: int, width: int, steps: Array, sign: float, transposed: bool, backward: bool
) -> None:
    lanes, count, unit = simd.lanes(tile), len(steps) // 3, tile.dtype.type(sign)
    at, move = (3 * count - 3, -3) if backward else (0, 3)
    targets, sources = (steps[1:], steps[0:]) if transposed else (steps[0:], steps[1:])
    if width == lanes:
        for _ in range(count):
            to, source = simd.peek(targets, at) * row, simd.peek(sources, at) * row
            factor = simd.splat(tile, unit * tile.dtype.type(simd.peek(steps, at + 2)))
            simd.store(tile, to, simd.fma(factor, simd.load(tile, source), simd.load(tile, to)))
            at += move
    elif width > lanes:
        for _ in range(count):
            to, source = simd.peek(targets, at) * row, simd.peek(sources, at) * row
            factor = simd.splat(tile, unit * tile.dtype.type(simd.peek(steps, at + 2)))
            for c in range(0, width, lanes):
                total = simd.fma(factor, simd.load(tile, source + c), simd.load(tile, to + c))
                simd.store(tile, to + c, total)
            at += move
    else:
        for c in range(width):
            for step in range(count):
                here = at + step * move
                to, source = simd.peek(targets, here) * row + c, simd.peek(sources, here) * row + c
                scalar = unit * tile.dtype.type(simd.peek(steps, here + 2))
                simd.poke(tile, to, simd.peek(tile, to) + scalar * simd.peek(tile, source))


@jit_inner
def _butterfly(tile: Array, size: int, row: int, width: int, sign: float, transposed: bool) -> None:
    """The bits commute, so they run in any order: the low ones on blocks that stay in cache."""
    lanes, unit = simd.lanes(tile), tile.dtype.type(sign)
    while row < lanes and size > 1:  # Pairs of narrow rows become the rows of a smaller powerset.
        to, source = (0, row) if transposed else (row, 0)
        for c in range(row):
            for at in range(c, size * row, 2 * row):
                total = simd.peek(tile, at + to) + unit * simd.peek(tile, at + source)
                simd.poke(tile, at + to, total)
        size, row, width = size // 2, 2 * row, 2 * row
    block = 1
    while 8 * block <= size and 8 * block * width * tile.itemsize <= 2 * _L1_BYTES:
        block *= 8
    # After each block, finish every larger block that it completes.
    for end in range(block, size + 1, block):
        span = 1
        while span < size and end % min(8 * span, size) == 0:
            radix = min(8, size // span)
            length = max(block, radix * span)
            for start in range(end - length, end, radix * span):
                _radix(tile[start * row :], radix, span, row, width, unit, transposed)
            span *= 8


@jit_inner
def _radix(
    tile: Array, radix: int, span: int, row: int, width: int, sign: float, transposed: bool
) -> None:
    """Up to three bits at once on ``radix * span`` rows, with the rows between kept in registers."""
    lanes, s = simd.lanes(tile), simd.splat(tile, sign)
    # The transpose is the same butterfly on the complements, which lie in reverse order.
    first, d = ((radix - 1) * span * row, -span * row) if transposed else (0, span * row)
    rows, width = (1, span * row) if width == row else (span, width)
    for node in range(rows):
        for at in range(first + node * row, first + node * row + width, lanes):
            a0 = simd.load(tile, at)
            a1 = simd.fma(s, a0, simd.load(tile, at + d))
            simd.store(tile, at + d, a1)
            if radix == 2:
                continue
            a2 = simd.load(tile, at + 2 * d)
            a3 = simd.fma(s, a1, simd.fma(s, a2, simd.load(tile, at + 3 * d)))
            a2 = simd.fma(s, a0, a2)
            simd.store(tile, at + 2 * d, a2)
            simd.store(tile, at + 3 * d, a3)
            if radix == 4:
                continue
            a4, a6 = simd.load(tile, at + 4 * d), simd.load(tile, at + 6 * d)
            simd.store(tile, at + 4 * d, simd.fma(s, a0, a4))
            simd.store(tile, at + 6 * d, simd.fma(s, a2, simd.fma(s, a4, a6)))
            a5 = simd.fma(s, a4, simd.load(tile, at + 5 * d))
            a7 = simd.fma(s, a5, simd.fma(s, a6, simd.load(tile, at + 7 * d)))
            simd.store(tile, at + 5 * d, simd.fma(s, a1, a5))
            simd.store(tile, at + 7 * d, simd.fma(s, a3, a7))
