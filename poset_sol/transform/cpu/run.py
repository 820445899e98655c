"""The kernels that run a program on one tile."""

from functools import cache
from typing import Any

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.tiles import Tiling
from poset_sol.transform.substitution import MAX_COEFFICIENT

_L1_BYTES = 2**15


@cache
def factor_table(dtype: np.dtype) -> Array:
    """Every coefficient as a float, then each negated: a look-up is quicker than a conversion."""
    values = np.arange(-MAX_COEFFICIENT - 1, MAX_COEFFICIENT + 1, dtype=dtype)
    return np.concatenate([values, -values])


@jit_inner
def run(
    tile: Array,
    t: Tiling,
    width: int,
    steps: Array,
    factors: Array,
    inverse: bool,
    transposed: bool,
) -> None:
    """Transform the first ``width`` columns in place.

    ``factors`` comes from :func:`factor_table`; if it is empty, the program is the butterfly.
    """
    if len(factors):
        _steps(tile, t.row, width, steps, factors, inverse, transposed)
    else:
        _butterfly(tile, t.size, t.row, width, -1.0 if inverse else 1.0, transposed)


@jit_inner
def _steps(
    tile: Array, row: int, width: int, steps: Array, factors: Array, inverse: bool, transposed: bool
) -> None:
    lanes, count = simd.lanes(tile), len(steps) // 3
    at, move = (3 * count - 3, -3) if inverse != transposed else (0, 3)
    targets, sources = (steps[1:], steps[0:]) if transposed else (steps[0:], steps[1:])
    factors = factors[len(factors) // 4 * (3 if inverse else 1) :]
    if row == lanes:
        for _ in range(count):
            to, source = simd.peek(targets, at) * lanes, simd.peek(sources, at) * lanes
            factor = simd.splat(tile, simd.peek(factors, simd.peek(steps, at + 2)))
            simd.store(tile, to, simd.fma(factor, simd.load(tile, source), simd.load(tile, to)))
            at += move
    elif row > lanes:
        for _ in range(count):
            to, source = simd.peek(targets, at) * row, simd.peek(sources, at) * row
            factor = simd.splat(tile, simd.peek(factors, simd.peek(steps, at + 2)))
            for c in range(0, width, lanes):
                total = simd.fma(factor, simd.load(tile, source + c), simd.load(tile, to + c))
                simd.store(tile, to + c, total)
            at += move
    else:
        for _ in range(count):
            to, source = simd.peek(targets, at) * row, simd.peek(sources, at) * row
            scalar = simd.peek(factors, simd.peek(steps, at + 2))
            for c in range(4):  # A fixed bound, so that it is unrolled.
                if c < row:
                    term = scalar * simd.peek(tile, source + c)
                    simd.poke(tile, to + c, simd.peek(tile, to + c) + term)
            at += move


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
    block: Any = np.int64(1)
    while 8 * block <= size and 8 * block * width * tile.itemsize <= _L1_BYTES:
        block *= 8
    # After each block, finish every larger block that it completes.
    for end in range(block, size + 1, block):
        span: Any = np.int64(1)  # For a literal, numba would compile `_radix` once more.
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
    """Up to three bits at once on ``radix * span`` rows, with partial sums in registers."""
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
