"""numba kernels with the samples in the vector lanes, so that a weight serves a whole vector."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inline, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.team import team

_AHEAD = 16  # Edges.


class Tiles(NamedTuple):
    """A signal as ``number`` tiles ``[nodes, channels, lanes]``, ``stride`` entries apart."""

    data: Array
    number: int
    stride: int
    batch: int
    nodes: int
    channels: int


class Edges(NamedTuple):
    """``nodes[n]`` receives the edges ``number[starts[n]:starts[n + 1]]``, from ``source[...]``."""

    nodes: Array
    starts: Array
    number: Array
    source: Array


@jit
def by_target(source: Array, target: Array, size: int) -> Edges:
    """A counting sort, too quick to be worth keeping.

    Nodes come in the order of their first edge, so nearby edges in the list share the cache.
    """
    turn, nodes, starts = np.full(size, -1), np.empty(size, np.int64), np.zeros(size + 2, np.int64)
    seen = 0
    for place in range(len(target) + size):  # Then come the nodes without an edge.
        node = target[place] if place < len(target) else place - len(target)
        if turn[node] < 0:
            turn[node], nodes[seen], seen = seen, node, seen + 1
        starts[turn[node] + 2] += place < len(target)
    for place in range(size):
        starts[place + 2] += starts[place + 1]
    number, origin = np.empty(len(source), np.int64), np.empty(len(source), np.int64)
    for edge in range(len(source)):
        place = starts[turn[target[edge]] + 1]
        starts[turn[target[edge]] + 1] += 1
        number[place], origin[place] = edge, source[edge]
    return Edges(nodes, starts, number, origin)


@jit_inner
def _convert(thread: int, threads: int, signal: Array, t: Tiles, inward: bool) -> None:
    lanes, width, side = simd.lanes(signal), t.nodes * t.channels, simd.BLOCK
    groups = t.number * lanes // side
    for group in range(groups * thread // threads, groups * (thread + 1) // threads):
        first = group * side
        start = first // lanes * t.stride + first % lanes
        whole = width // side * side if first + side <= t.batch else 0
        for column in range(0, whole, side):
            at, to = first * width + column, start + column * lanes
            if inward:
                simd.transpose(t.data, to, lanes, signal, at, width)
            else:
                simd.transpose(signal, at, width, t.data, to, lanes)
        rows = min(side, t.batch - first)
        for column in range(whole, width):
            at, to = first * width + column, start + column * lanes
            if inward:
                for row in range(side):  # Spare lanes are zero, since `outer` sums them.
                    value = simd.peek(signal, at + row * width) if row < rows else 0
                    simd.poke(t.data, to + row, value)
            else:
                for row in range(rows):
                    simd.poke(signal, at + row * width, simd.peek(t.data, to + row))


@jit_inner
def _apply(
    thread: int, threads: int, x: Tiles, y: Tiles, bank: Array, strides: tuple[int, int], e: Edges
) -> None:
    """Four output channels at a time. Past the end the last one repeats, and is stored again."""
    lanes, last, (down, across) = simd.lanes(bank), y.channels - 1, strides
    entries = x.channels * y.channels
    for turn in range(y.nodes * thread // threads, y.nodes * (thread + 1) // threads):
        begin, end = simd.peek(e.starts, turn), simd.peek(e.starts, turn + 1)
        node = simd.peek(e.nodes, turn)
        if not last:
            _apply_narrow(x, y, bank, e, node, begin, end)
            continue
        for tile in range(x.number):
            to = tile * y.stride + node * y.channels * lanes
            for c0 in range(0, y.channels, 4):
                c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
                s0 = s1 = s2 = s3 = simd.splat(bank, 0.0)
                for place in range(begin, end):
                    at = tile * x.stride + simd.peek(e.source, place) * x.channels * lanes
                    row = simd.peek(e.number, place) * entries
                    if not tile:  # Fetch this block's share of a matrix that comes soon.
                        soon = simd.peek(e.number, min(place + _AHEAD, len(e.number) - 1))
                        line = soon * entries + c0 * x.channels
                        for step in range(0, 4 * x.channels, lanes):
                            simd.prefetch(bank, line + step)
                    for _ in range(x.channels):
                        v = simd.load(x.data, at)
                        s0 = simd.fma(_weight(bank, row + c0 * across), v, s0)
                        s1 = simd.fma(_weight(bank, row + c1 * across), v, s1)
                        s2 = simd.fma(_weight(bank, row + c2 * across), v, s2)
                        s3 = simd.fma(_weight(bank, row + c3 * across), v, s3)
                        at, row = at + lanes, row + down
                simd.store(y.data, to + c0 * lanes, s0)
                simd.store(y.data, to + c1 * lanes, s1)
                simd.store(y.data, to + c2 * lanes, s2)
                simd.store(y.data, to + c3 * lanes, s3)


@jit_inline
def _apply_narrow(
    x: Tiles, y: Tiles, bank: Array, e: Edges, node: int, begin: int, end: int
) -> None:
    """One node's only output channel, four tiles at a time."""
    lanes, last = simd.lanes(bank), x.number - 1
    for t0 in range(0, x.number, 4):
        t1, t2, t3 = min(t0 + 1, last), min(t0 + 2, last), min(t0 + 3, last)
        s0 = s1 = s2 = s3 = simd.splat(bank, 0.0)
        for place in range(begin, end):
            for channel in range(x.channels):
                at = (simd.peek(e.source, place) * x.channels + channel) * lanes
                w = _weight(bank, simd.peek(e.number, place) * x.channels + channel)
                s0 = simd.fma(w, simd.load(x.data, at + t0 * x.stride), s0)
                s1 = simd.fma(w, simd.load(x.data, at + t1 * x.stride), s1)
                s2 = simd.fma(w, simd.load(x.data, at + t2 * x.stride), s2)
                s3 = simd.fma(w, simd.load(x.data, at + t3 * x.stride), s3)
        for tile, total in (t0, s0), (t1, s1), (t2, s2), (t3, s3):
            simd.store(y.data, tile * y.stride + node * lanes, total)


@jit_inline
def _weight(bank: Array, offset: int) -> simd.Vector:
    return simd.splat(bank, simd.peek(bank, offset))


@jit_inner
def _outer(
    thread: int, threads: int, x: Tiles, y: Tiles, bank: Array, source: Array, target: Array
) -> None:
    """Four output channels at a time. The last block overlaps the one before, or repeats."""
    lanes, last, count = simd.lanes(bank), y.channels - 1, len(source)
    for edge in range(count * thread // threads, count * (thread + 1) // threads):
        for block in range(0, y.channels, 4):
            c0 = max(0, min(block, last - 3))
            c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
            for channel in range(x.channels):
                at = (simd.peek(source, edge) * x.channels + channel) * lanes
                to, end = simd.peek(target, edge) * y.channels * lanes, x.number * x.stride
                s0 = s1 = s2 = s3 = simd.splat(bank, 0.0)
                while at < end:
                    v = simd.load(x.data, at)
                    s0 = simd.fma(simd.load(y.data, to + c0 * lanes), v, s0)
                    s1 = simd.fma(simd.load(y.data, to + c1 * lanes), v, s1)
                    s2 = simd.fma(simd.load(y.data, to + c2 * lanes), v, s2)
                    s3 = simd.fma(simd.load(y.data, to + c3 * lanes), v, s3)
                    at, to = at + x.stride, to + y.stride
                row, (t0, t1, t2, t3) = (
                    (edge * x.channels + channel) * y.channels,
                    _totals(s0, s1, s2, s3),
                )
                simd.poke(bank, row + c0, t0)
                simd.poke(bank, row + c1, t1)
                simd.poke(bank, row + c2, t2)
                simd.poke(bank, row + c3, t3)


@simd.intrinsic
def _totals(_: Any, a: Any, b: Any, c: Any, d: Any) -> simd.Lowering:
    """The sums of four vectors' lanes. Folding them together takes half the steps."""
    result = types.UniTuple(a.dtype, 4)

    def lower(context: Any, builder: Any, _: Any, vectors: Any) -> Any:
        def fold(first: Any, second: Any, *halves: list[int]) -> Any:
            masks = (ir.VectorType(simd.I32, len(half))(half) for half in halves)
            return builder.fadd(*(builder.shuffle_vector(first, second, mask) for mask in masks))

        def halve(v: Any) -> Any:
            lanes = list(range(v.type.count))
            return fold(v, v, lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :])

        p, q, r, s = map(halve, vectors)
        width = p.type.count
        even = [i + j for i in range(0, width, 4) for j in (0, 2, width, width + 2)]
        pairs = even, [lane + 1 for lane in even]
        sums = fold(fold(p, q, *pairs), fold(r, s, *pairs), *pairs)
        sums = halve(sums) if width > 4 else sums
        scalars = [builder.extract_element(sums, simd.I32(lane)) for lane in range(4)]
        return context.make_tuple(builder, result, scalars)

    return result(a, a, a, a), lower


_convert_team, _apply_team, _outer_team = team(_convert), team(_apply), team(_outer)


@jit
def convert(threads: int, signal: Array, tiles: Tiles, inward: bool) -> None:
    """Copy a ``[batch, nodes, channels]`` signal into its tiles, or back."""
    _convert_team((threads, signal, tiles, inward))


@jit
def apply(
    threads: int, x: Tiles, y: Tiles, bank: Array, strides: tuple[int, int], edges: Edges
) -> None:
    """Fill ``y``. ``strides`` are those of an edge's matrix along its inputs and outputs."""
    _apply_team((threads, x, y, bank, strides, edges))


@jit
def outer(threads: int, x: Tiles, y: Tiles, bank: Array, source: Array, target: Array) -> None:
    """Fill ``bank`` with each edge's outer product."""
    _outer_team((threads, x, y, bank, source, target))
