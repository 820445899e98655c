"""The layout in which programs run: samples side by side, until a row fills whole vectors."""

from functools import lru_cache
from typing import NamedTuple

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inner
from poset_sol.transform.cpu import simd

AHEAD = 512  # How many entries ahead a sequential pass prefetches.
_STREAM_BYTES = 2**22  # A larger result would push the tiles out of the cache.


class Tiling(NamedTuple):
    """``[batch, size, channels]`` held as tiles of ``[size, row]``, ``stride`` entries apart.

    A row starts with the channels of ``group`` samples, and may end in padding.
    """

    size: int
    channels: int
    group: int
    row: int
    stride: int


@lru_cache(256)
def tiling(
    batch: int, size: int, channels: int, lanes: int, threads: int, narrow: bool = True
) -> Tiling:
    """The tiling with the least work for the busiest thread.

    With ``narrow``, rows of one, two or four entries are not padded, and run without vectors.
    """

    def row_of(group: int) -> int:
        used = group * channels
        return used if narrow and used in (1, 2, 4) else -(-used // lanes) * lanes

    def cost(group: int) -> float:
        row, rounds = row_of(group), -(-batch // (group * threads))
        # Wider rows leave less of a tile in cache.
        return rounds * (row / 4 if row < lanes else row / lanes * (1 + row / lanes / 10))

    group = min(range(1, min(batch, max(1, 4 * lanes // channels)) + 1), key=cost)
    row = row_of(group)
    # Tiles that are read side by side must start in different sets of the cache.
    lines = -(-size * row // lanes)
    return Tiling(size, channels, group, row, (lines + (17 - lines) % min(lines, 512) | 1) * lanes)


@jit_inner
def gather(tile: Array, x: Array, samples: int, t: Tiling, first: int, last: int) -> None:
    """Copy the columns ``first:last`` of a tile from the samples at the start of ``x``."""
    lanes, sample = simd.lanes(tile), t.size * t.channels
    if t.group == 1 and t.row == t.channels:
        rows, width = (1, sample) if last - first == t.row else (t.size, last - first)
        for start in range(first, rows * t.row, t.row):
            end = start + width - width % lanes
            for at in range(start, end, lanes):
                simd.prefetch_once(x, at + AHEAD)
                simd.prefetch(tile, at + AHEAD)
                simd.store(tile, at, simd.load_first(x, at, lanes, tile))
            rest = width % lanes
            simd.store_first(tile, end, simd.load_first(x, end, rest, tile), rest)
        return
    for start in range(0, t.size, 64):
        stop, done = min(start + 64, t.size), 0
        if samples * t.channels < t.row:
            for at in range(start * t.row, stop * t.row):
                simd.poke(tile, at, 0.0)
        if t.channels == 1 and stop - start == 64:
            done = samples - samples % simd.BLOCK
            for slot in range(0, done, simd.BLOCK):
                for node in range(start, stop, simd.BLOCK):
                    simd.transpose(
                        tile, node * t.row + slot, t.row, x, slot * sample + node, sample
                    )
        for slot in range(done, samples):
            to, at = slot * t.channels, slot * sample
            for column in range(0, t.channels, lanes):
                count = t.channels - column
                for node in range(start, stop):
                    part = simd.load_first(x, at + node * t.channels + column, count, tile)
                    simd.store_first(tile, to + node * t.row + column, part, count)


@jit_inner
def scatter(whole: Array, offset: int, tile: Array, samples: int, t: Tiling, bias: Array) -> None:
    """The inverse of :func:`gather`, to ``whole[offset:]``, adding a bias unless it is empty.

    A large ``whole`` must start at a cache line, as the arrays of ``memory`` do.
    """
    y, past_cache = whole[offset:], len(whole) * whole.itemsize > _STREAM_BYTES
    lanes, sample = simd.lanes(tile), t.size * t.channels
    if past_cache and t.group == 1 and t.row == t.channels >= lanes:
        column = 0
        for at in range(0, sample, lanes):
            shift = (
                simd.load_first(bias, column, lanes, tile) if len(bias) else simd.splat(tile, 0.0)
            )
            simd.prefetch(tile, at + AHEAD)
            simd.stream(y, at, simd.add(simd.load(tile, at), shift))
            column = 0 if column + lanes == t.row else column + lanes
        simd.fence()
        return
    for start in range(0, t.size, 64):
        stop, done = min(start + 64, t.size), 0
        if t.channels == 1 and stop - start == 64:
            done = samples - samples % simd.BLOCK
            for slot in range(0, done, simd.BLOCK):
                for node in range(start, stop, simd.BLOCK):
                    simd.transpose(
                        y, slot * sample + node, sample, tile, node * t.row + slot, t.row
                    )
            for slot in range(done if len(bias) else 0):
                shift = simd.splat(y, bias[0])
                for at in range(slot * sample + start, slot * sample + stop, simd.lanes(y)):
                    simd.store(y, at, simd.add(simd.load(y, at), shift))
        for slot in range(done, samples):
            at, to = slot * t.channels, slot * sample
            for column in range(0, t.channels, lanes):
                count = t.channels - column
                shift = simd.load_first(bias, column, len(bias) - column, tile)
                for node in range(start, stop):
                    part = simd.add(
                        simd.load_first(tile, at + node * t.row + column, count, tile), shift
                    )
                    simd.store_first(y, to + node * t.channels + column, part, count)


@jit_inner
def warm(tile: Array, t: Tiling) -> None:
    """Bring a tile into cache in order, which is much quicker than a program's scattered reads."""
    for at in range(0, t.size * t.row, simd.lanes(tile)):
        simd.touch(tile, at)


@jit_inner
def add_up(total: Array, tile: Array, t: Tiling) -> None:
    """Add the rows of a tile to ``total``, in short runs to keep rounding low."""
    lanes = simd.lanes(tile)
    for start in range(0, t.size, 256):
        for column in range(0, t.row, lanes):
            even = odd = simd.splat(tile, 0.0)
            for node in range(start, min(start + 256, t.size)):
                even, odd = odd, simd.add(even, simd.load(tile, node * t.row + column))
            part = simd.add(
                simd.add(even, odd), simd.load_first(total, column, t.row - column, tile)
            )
            simd.store_first(total, column, part, t.row - column)
