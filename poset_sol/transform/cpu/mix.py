"""The kernel that applies each element's channel map to a spectrum in tiles, and its gradient.

The map of element ``p`` is ``shared[band[p]] + scale * weight[p]``, assembled in cache.
"""

from typing import Any, NamedTuple

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inline, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.product import Matrix, next_block, product
from poset_sol.transform.cpu.tiles import AHEAD, Tiling


class Maps(NamedTuple):
    """The channel maps and, going ``backward``, where their gradients go.

    An empty array is a term that is absent or a gradient that is not wanted.
    """

    weight: Array
    shared: Array
    band: Array
    scale: float
    weight_grad: Array
    backward: bool


class Part(NamedTuple):
    """The elements ``first:last`` of ``batch`` samples: ``out = source @ map``.

    Going backward the map is transposed, and ``out`` starts as the spectrum of the layer's input
    if there is a ``shared_grad`` to add to. Its rows are padded to whole vectors.
    """

    source: Array
    out: Array
    shared_grad: Array
    first: int
    last: int
    batch: int
    wanted: bool  # Whether `out` is.
    accumulate: bool  # Whether `weight_grad` already holds the gradient of earlier samples.


@jit_inner
def mix(
    part: Part, maps: Maps, before: Tiling, after: Tiling, scratch: Array, tables: Array
) -> None:
    """``scratch`` has room for two padded maps, and ``tables`` five rows of offsets."""
    lanes, batch = simd.lanes(scratch), part.batch
    zero: Any = np.int64(0)  # For a literal, numba would compile `product` once more.
    depth, width = before.channels, after.channels
    inputs, outputs = (width, depth) if maps.backward else (depth, width)
    wide_in, wide_out = -(-inputs // lanes) * lanes, -(-outputs // lanes) * lanes
    counting, matrix_rows, flipped_rows = tables[0], tables[1], tables[2]
    source_rows, out_rows = tables[3], tables[4]
    for i in range(max(batch, depth, width)):
        counting[i], matrix_rows[i], flipped_rows[i] = i, i * wide_out, i * wide_in
        source_rows[i] = i // before.group * before.stride + i % before.group * depth
        out_rows[i] = i // after.group * after.stride + i % after.group * width
    matrix, flipped = scratch[0:], scratch[wide_in * wide_out :]
    the_map = (
        Matrix(flipped, zero, flipped_rows) if maps.backward else Matrix(matrix, zero, matrix_rows)
    )
    # A map without padding is one long row.
    rows, columns = (1, inputs * outputs) if outputs == wide_out else (inputs, outputs)
    tiles_before, tiles_after = -(-batch // before.group), -(-batch // after.group)
    in_cache = len(part.shared_grad) > 0 or part.source.ctypes.data == part.out.ctypes.data
    cold = 0 if in_cache else after.row + lanes

    for node in range(part.first, part.last):
        at, to, own = node * before.row, node * after.row, node * inputs * outputs
        group = maps.band[node] if len(maps.band) else 0
        if len(part.shared_grad):
            spectrum, grads = Matrix(part.out, to, counting), Matrix(part.source, at, source_rows)
            upcoming = next_block(after, tiles_after, node, part.out)
            shape = inputs, batch, outputs
            product(
                Matrix(matrix, zero, matrix_rows), spectrum, out_rows, grads, shape, upcoming, zero
            )
            for i in range(rows):
                for o in range(0, columns, lanes):
                    grad, shared = (
                        simd.load(matrix, i * wide_out + o),
                        (group * inputs + i) * wide_out,
                    )
                    record(part, maps, own + i * outputs + o, shared + o, columns - o, grad)
        if part.wanted:
            for i in range(rows):
                for o in range(0, columns, lanes):
                    shared = (group * inputs + i) * outputs + o
                    value = response(maps, own + i * outputs + o, shared, columns - o, matrix)
                    simd.store(matrix, i * wide_out + o, value)
            for i in range(0, inputs if maps.backward else 0, simd.BLOCK):
                for o in range(0, outputs, simd.BLOCK):
                    simd.transpose(
                        flipped, o * wide_in + i, wide_in, matrix, i * wide_out + o, wide_out
                    )
            out, source = Matrix(part.out, to, out_rows), Matrix(part.source, at, source_rows)
            upcoming = next_block(before, tiles_before, node, part.source)
            product(out, source, counting, the_map, (batch, depth, width), upcoming, cold)


@jit_inline
def response(maps: Maps, own: int, shared: int, count: int, like: Array) -> Any:
    """One vector of a map."""
    value = simd.load_first(maps.shared, shared, count, like)
    if len(maps.weight):
        simd.prefetch(maps.weight, own + AHEAD)
        scale = simd.splat(like, maps.scale)
        value = simd.fma(scale, simd.load_first(maps.weight, own, count, like), value)
    return value


@jit_inline
def record(part: Part, maps: Maps, own: int, shared: int, count: int, grad: Any) -> None:
    """Pass the gradient of one vector of a map on to the map's two terms."""
    simd.store(part.shared_grad, shared, simd.add(grad, simd.load(part.shared_grad, shared)))
    if len(maps.weight_grad):
        simd.prefetch(maps.weight_grad, own + AHEAD)
        value = simd.multiply(simd.splat(part.out, maps.scale), grad)
        if part.accumulate:
            value = simd.add(value, simd.load_first(maps.weight_grad, own, count, part.out))
        simd.store_first(maps.weight_grad, own, value, count)
