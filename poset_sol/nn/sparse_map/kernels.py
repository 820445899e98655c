"""numba kernels with the samples in the vector lanes, so that a weight serves a whole vector."""

from typing import NamedTuple

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inline, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.team import team


class Tiles(NamedTuple):
    """A signal as ``count`` tiles ``[nodes, channels, lanes]``, ``stride`` entries apart."""

    data: Array
    count: int
    stride: int
    batch: int
    nodes: int
    channels: int


class Edges(NamedTuple):
    """Node ``n`` receives the edges ``number[starts[n]:starts[n + 1]]``, from ``source[...]``."""

    starts: Array
    number: Array
    source: Array


@jit
def by_target(source: Array, target: Array, size: int) -> Edges:
    """A counting sort. It costs less than one channel of one sample, so it is not kept."""
    starts = np.zeros(size + 2, np.int64)
    for node in target:
        starts[node + 2] += 1
    for node in range(size):
        starts[node + 2] += starts[node + 1]
    number, origin = np.empty(len(source), np.int64), np.empty(len(source), np.int64)
    for edge in range(len(source)):
        place = starts[target[edge] + 1]
        starts[target[edge] + 1] += 1
        number[place], origin[place] = edge, source[edge]
    return Edges(starts, number, origin)


@jit_inner
def _convert(thread: int, threads: int, signal: Array, t: Tiles, inward: bool) -> None:
    lanes, width, side = simd.lanes(signal), t.nodes * t.channels, simd.BLOCK
    groups = t.count * lanes // side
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
    for node in range(y.nodes * thread // threads, y.nodes * (thread + 1) // threads):
        begin, end = simd.peek(e.starts, node), simd.peek(e.starts, node + 1)
        for tile in range(x.count):
            to = tile * y.stride + node * y.channels * lanes
            for c0 in range(0, y.channels, 4):
                c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
                s0 = s1 = s2 = s3 = simd.splat(bank, 0.0)
                for place in range(begin, end):
                    at = tile * x.stride + simd.peek(e.source, place) * x.channels * lanes
                    row = simd.peek(e.number, place) * entries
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
def _weight(bank: Array, offset: int) -> simd.Vector:
    return simd.splat(bank, simd.peek(bank, offset))


@jit_inner
def _outer(
    thread: int, threads: int, x: Tiles, y: Tiles, bank: Array, source: Array, target: Array
) -> None:
    lanes, last, count = simd.lanes(bank), y.channels - 1, len(source)
    for edge in range(count * thread // threads, count * (thread + 1) // threads):
        for c0 in range(0, y.channels, 4):
            c1, c2, c3 = min(c0 + 1, last), min(c0 + 2, last), min(c0 + 3, last)
            for channel in range(x.channels):
                at = (simd.peek(source, edge) * x.channels + channel) * lanes
                to = simd.peek(target, edge) * y.channels * lanes
                s0 = s1 = s2 = s3 = simd.splat(bank, 0.0)
                for _ in range(x.count):
                    v = simd.load(x.data, at)
                    s0 = simd.fma(simd.load(y.data, to + c0 * lanes), v, s0)
                    s1 = simd.fma(simd.load(y.data, to + c1 * lanes), v, s1)
                    s2 = simd.fma(simd.load(y.data, to + c2 * lanes), v, s2)
                    s3 = simd.fma(simd.load(y.data, to + c3 * lanes), v, s3)
                    at, to = at + x.stride, to + y.stride
                row = (edge * x.channels + channel) * y.channels
                simd.poke(bank, row + c0, simd.total(s0))
                simd.poke(bank, row + c1, simd.total(s1))
                simd.poke(bank, row + c2, simd.total(s2))
                simd.poke(bank, row + c3, simd.total(s3))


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
