"""Kernels that apply each element's channel map to a spectrum held in tiles, and its gradients.

The map of element ``p`` is ``shared[index[p]] + scale * weight[p]``, assembled in cache. A full
map is ``[inputs, outputs]``; a diagonal one is a vector.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inline, jit_inner, jit_parallel
from poset_sol.transform.cpu import simd


class Mix(NamedTuple):
    """``out = source @ map``, or with ``backward`` the transposed map, and the map's gradient.

    Each signal comes with the offsets of its samples and the length of its rows. An empty array
    is a term that is absent or a result that is not wanted. Elements are cut into ``spans``, each
    with its own copy of ``shared_grad``, so that no sum depends on the number of threads. The
    rows of ``shared`` and its gradient are padded to whole vectors.
    """

    source: Array
    source_starts: Array
    source_row: int
    out: Array
    out_starts: Array
    out_row: int
    spectrum: Array  # Of the forward input, for the map's gradient.
    spectrum_starts: Array
    spectrum_row: int
    weight: Array
    shared: Array
    index: Array
    scale: float
    weight_grad: Array
    shared_grad: Array
    accumulate: bool  # Whether weight_grad already holds the gradient of earlier samples.
    backward: bool
    size: int
    inputs: int
    outputs: int
    spans: int


@jit_parallel
def mix(threads: int, job: Mix, scratch: Array, tables: Array) -> None:
    """Apply full maps.

    ``scratch`` has room for two padded maps for each thread. ``tables`` has the multiples of one,
    of the padded inputs and of the padded outputs.
    """
    if threads == 1:
        _mix(np.int64(0), threads, job, scratch, tables)
    else:
        for thread in numba.prange(threads):
            _mix(np.int64(thread), threads, job, scratch, tables)


@jit_inner
def _mix(thread: int, threads: int, job: Mix, scratch: Array, tables: Array) -> None:
    lanes, batch = simd.lanes(job.source), len(job.source_starts)
    inputs, outputs, entries = job.inputs, job.outputs, job.inputs * job.outputs
    wide_in, wide_out = -(-inputs // lanes) * lanes, -(-outputs // lanes) * lanes
    matrix, flipped = scratch[thread], scratch[thread][wide_in * wide_out :]
    counting, flipped_rows, matrix_rows = tables[0], tables[1], tables[2]
    b, b_rows = (flipped, flipped_rows) if job.backward else (matrix, matrix_rows)
    depth, width = (outputs, inputs) if job.backward else (inputs, outputs)
    zero = np.int64(0)
    for span in range(job.spans * thread // threads, job.spans * (thread + 1) // threads):
        for node in range(job.size * span // job.spans, job.size * (span + 1) // job.spans):
            at = node * job.source_row
            shared = (job.index[node] if len(job.index) else 0) * inputs * wide_out
            if len(job.out):
                for o in range(0, outputs, lanes):
                    for i in range(inputs):
                        own, entry = node * entries + i * outputs + o, i * wide_out + o
                        simd.store(matrix, entry, response(job, own, shared + entry, outputs - o))
                for i in range(0, inputs if job.backward else 0, simd.BLOCK):
                    for o in range(0, outputs, simd.BLOCK):
                        to, start = o * wide_in + i, i * wide_out + o
                        simd.transpose(flipped, to, wide_in, matrix, start, wide_out)
                _product(
                    job.out, node * job.out_row, job.out_starts,
                    job.source, at, job.source_starts, counting,
                    b, zero, b_rows,
                    batch, depth, width, 4 * job.source_row, 4 * job.out_row,
                )  # fmt: skip
            if not len(job.spectrum):
                continue
            _product(
                matrix, zero, matrix_rows,
                job.spectrum, node * job.spectrum_row, counting, job.spectrum_starts,
                job.source, at, job.source_starts,
                inputs, batch, outputs, zero, zero,
            )  # fmt: skip
            for start in job.spectrum_starts:
                simd.prefetch(job.spectrum, (node + 4) * job.spectrum_row + start)
            shared += span * len(job.shared)
            for o in range(0, outputs, lanes):
                for i in range(inputs):
                    own, entry = node * entries + i * outputs + o, i * wide_out + o
                    record(job, own, shared + entry, outputs - o, simd.load(matrix, entry))


@jit_inline
def response(job: Mix, own: int, shared: int, count: int) -> Any:
    """One vector of a map."""
    value = simd.load(job.shared, shared)
    if len(job.weight):
        scale = simd.splat(job.weight, job.scale)
        value = simd.fma(scale, simd.load_first(job.weight, own, count), value)
    return value


@jit_inline
def record(job: Mix, own: int, shared: int, count: int, grad: Any) -> None:
    """Pass the gradient of one vector of a map on to the map's two terms."""
    simd.store(job.shared_grad, shared, simd.add(grad, simd.load(job.shared_grad, shared)))
    if len(job.weight_grad):
        value = simd.multiply(simd.splat(job.weight, job.scale), grad)
        if job.accumulate:
            value = simd.add(value, simd.load_first(job.weight_grad, own, count))
        simd.store_first(job.weight_grad, own, value, count)


@jit_inner
def _product(
    c: Array, c_at: int, c_rows: Array,
    a: Array, a_at: int, a_rows: Array, a_columns: Array,
    b: Array, b_at: int, b_rows: Array,
    height: int, depth: int, width: int, a_ahead: int, c_ahead: int,
) -> None:  # fmt: skip
    """``c = a @ b``, four rows at a time, with each matrix addressed through tables of offsets.

    Rows of ``b`` are read in whole vectors, so they need slack after them.
    """
    lanes, last = simd.lanes(c), height - 1
    for r in range(0, height, 4):
        r1, r2, r3 = min(r + 1, last), min(r + 2, last), min(r + 3, last)
        a0, a1 = a_at + simd.peek(a_rows, r), a_at + simd.peek(a_rows, r1)
        a2, a3 = a_at + simd.peek(a_rows, r2), a_at + simd.peek(a_rows, r3)
        c0, c1 = c_at + simd.peek(c_rows, r), c_at + simd.peek(c_rows, r1)
        c2, c3 = c_at + simd.peek(c_rows, r2), c_at + simd.peek(c_rows, r3)
        if a_ahead:
            simd.prefetch(a, a0 + a_ahead)
            simd.prefetch(a, a1 + a_ahead)
            simd.prefetch(a, a2 + a_ahead)
            simd.prefetch(a, a3 + a_ahead)
            simd.prefetch(c, c0 + c_ahead)
            simd.prefetch(c, c1 + c_ahead)
            simd.prefetch(c, c2 + c_ahead)
            simd.prefetch(c, c3 + c_ahead)
        for column in range(0, width, lanes):
            s0 = s1 = s2 = s3 = simd.splat(c, 0.0)
            for k in range(depth):
                v, at = simd.load(b, b_at + simd.peek(b_rows, k) + column), simd.peek(a_columns, k)
                s0 = simd.fma(simd.splat(c, simd.peek(a, a0 + at)), v, s0)
                s1 = simd.fma(simd.splat(c, simd.peek(a, a1 + at)), v, s1)
                s2 = simd.fma(simd.splat(c, simd.peek(a, a2 + at)), v, s2)
                s3 = simd.fma(simd.splat(c, simd.peek(a, a3 + at)), v, s3)
            count = width - column
            simd.store_first(c, c0 + column, s0, count)
            simd.store_first(c, c1 + column, s1, count)
            simd.store_first(c, c2 + column, s2, count)
            simd.store_first(c, c3 + column, s3, count)
