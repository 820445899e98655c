"""The kernel for maps that scale each channel by itself, which includes any single channel."""

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.mix import Maps, Part, record, response
from poset_sol.transform.cpu.tiles import Tiling

BLOCK = 1024  # Entries of a tile that are handled at once.


@jit_inner
def mix_diagonal(part: Part, maps: Maps, t: Tiling, block: Array) -> None:
    """Like ``mix``. ``block`` has room for ``BLOCK`` entries or one row, and one vector more."""
    lanes, length, tiles = simd.lanes(block), max(1, BLOCK // t.row), -(-part.batch // t.group)
    for first in range(part.first, part.last, length):
        last = min(first + length, part.last)
        entries = (last - first) * t.row
        if len(part.shared_grad):
            for tile in range(tiles):
                at = tile * t.stride + first * t.row
                for c in range(0, entries, lanes):
                    total = simd.load(block, c) if tile else simd.splat(block, 0.0)
                    grad, spectrum = simd.load(part.source, at + c), simd.load(part.out, at + c)
                    simd.store(block, c, simd.fma(grad, spectrum, total))
            _fold(part, maps, t, block, first, last)
        if part.wanted:
            _lay_out(maps, t, block, first, last)
            for tile in range(tiles):
                at = tile * t.stride + first * t.row
                for c in range(0, entries, lanes):
                    value = simd.multiply(simd.load(part.source, at + c), simd.load(block, c))
                    simd.store_first(part.out, at + c, value, entries - c)


@jit_inner
def _lay_out(maps: Maps, t: Tiling, block: Array, first: int, last: int) -> None:
    """Write the factors as a tile's rows. What a store writes too much, the next overwrites."""
    lanes = simd.lanes(block)
    for node in range(first, last):
        shared, at = (
            (maps.band[node] if len(maps.band) else 0) * t.channels,
            (node - first) * t.row,
        )
        if t.channels == 1:
            factor = block.dtype.type(simd.peek(maps.shared, shared))
            if len(maps.weight):
                factor += block.dtype.type(maps.scale) * simd.peek(maps.weight, node)
            for c in range(0, t.row, lanes):
                simd.store(block, at + c, simd.splat(block, factor))
            continue
        for slot in range(t.group):
            for c in range(0, t.channels, lanes):
                value = response(maps, node * t.channels + c, shared + c, t.channels - c, block)
                simd.store(block, at + slot * t.channels + c, value)


@jit_inner
def _fold(part: Part, maps: Maps, t: Tiling, block: Array, first: int, last: int) -> None:
    """Sum the samples of each row, which gives the gradient of that element's factors."""
    lanes = simd.lanes(block)
    wide = -(-t.channels // lanes) * lanes
    for node in range(first, last):
        shared = (maps.band[node] if len(maps.band) else 0) * wide
        for c in range(0, t.channels, lanes):
            at = (node - first) * t.row + c
            total = simd.load(block, at)
            if t.channels == 1 and t.row >= lanes:  # Its padding is zero.
                for column in range(lanes, t.row, lanes):
                    total = simd.add(total, simd.load(block, at + column))
                total = simd.splat(block, simd.total(total))
            else:
                for slot in range(1, t.group):
                    total = simd.add(total, simd.load(block, at + slot * t.channels))
            record(part, maps, node * t.channels + c, shared + c, t.channels - c, total)
