"""The small matrix product at the heart of the mix, which also fetches what comes next."""

from typing import NamedTuple

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inline, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.tiles import Tiling

_RUN_BYTES = 1024


class Matrix(NamedTuple):
    """Row ``r`` starts at ``data[start + rows[r]]``."""

    data: Array
    start: int
    rows: Array


class Runs(NamedTuple):
    """``number`` stretches of ``length`` entries, ``stride`` apart."""

    start: int
    length: int
    stride: int
    number: int


@jit_inline
def next_block(t: Tiling, tiles: int, node: int, signal: Array) -> Runs:
    """This element's share of fetching the next block of elements: a run from a few tiles.

    An element's samples lie in more tiles than a processor follows by itself, and memory delivers
    long runs much faster than single lines.
    """
    shift = 0
    while t.row * signal.itemsize << shift < _RUN_BYTES:
        shift += 1
    turn, length = node & (1 << shift) - 1, t.row << shift
    first, last = tiles * turn >> shift, tiles * (turn + 1) >> shift
    return Runs(first * t.stride + (node - turn) * t.row + length, length, t.stride, last - first)


@jit_inner
def product(
    c: Matrix,
    a: Matrix,
    a_columns: Array,
    b: Matrix,
    shape: tuple[int, int, int],
    upcoming: Runs,
    c_ahead: int,
) -> None:
    """``c = a @ b`` for a ``shape`` of height, depth and width, four rows at a time.

    Rows of ``b`` are read in whole vectors, so they need slack after them. ``c`` may be ``a`` if
    its rows are one vector. Between tiles it prefetches ``upcoming`` in ``a``, and with a
    ``c_ahead`` the lines that far past the ones it writes.
    """
    (height, depth, width), lanes = shape, simd.lanes(c.data)
    ahead, end, runs = upcoming.start, upcoming.start + upcoming.length, upcoming.number
    share, covered = 1, (height + 3) // 4 * 4 * ((width + lanes - 1) // lanes * lanes)
    while share * covered < runs * upcoming.length:
        share += 1
    for r in range(0, height, 4):
        a0, a1, a2, a3 = _four_rows(a, r, height)
        c0, c1, c2, c3 = _four_rows(c, r, height)
        for column in range(0, width, lanes):
            for _ in range(share if runs > 0 else 0):
                for line in range(4):
                    simd.prefetch(a.data, ahead + line * lanes)
                ahead += 4 * lanes
                if ahead >= end:
                    end += upcoming.stride
                    ahead, runs = end - upcoming.length, runs - 1
            if c_ahead:
                for row in c0, c1, c2, c3:
                    simd.prefetch(c.data, row + column + c_ahead)
            s0 = s1 = s2 = s3 = simd.splat(c.data, 0.0)
            for k in range(depth):
                v = simd.load(b.data, b.start + simd.peek(b.rows, k) + column)
                at = simd.peek(a_columns, k)
                s0 = simd.fma(simd.splat(c.data, simd.peek(a.data, a0 + at)), v, s0)
                s1 = simd.fma(simd.splat(c.data, simd.peek(a.data, a1 + at)), v, s1)
                s2 = simd.fma(simd.splat(c.data, simd.peek(a.data, a2 + at)), v, s2)
                s3 = simd.fma(simd.splat(c.data, simd.peek(a.data, a3 + at)), v, s3)
            simd.store_first(c.data, c0 + column, s0, width - column)
            simd.store_first(c.data, c1 + column, s1, width - column)
            simd.store_first(c.data, c2 + column, s2, width - column)
            simd.store_first(c.data, c3 + column, s3, width - column)


@jit_inline
def _four_rows(m: Matrix, first: int, height: int) -> tuple[int, int, int, int]:
    """Past the end the last row repeats, so its result is just stored again."""
    return (
        m.start + simd.peek(m.rows, first),
        m.start + simd.peek(m.rows, min(first + 1, height - 1)),
        m.start + simd.peek(m.rows, min(first + 2, height - 1)),
        m.start + simd.peek(m.rows, min(first + 3, height - 1)),
    )
