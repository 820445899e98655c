"""The kernel for maps that scale each channel by itself, which includes any single channel."""

import numba
import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit_inner, jit_parallel
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.mix import Mix, record, response

BLOCK = 1024  # Entries of a tile that are handled at once.


@jit_parallel
def mix_diagonal(threads: int, job: Mix, scratch: Array, group: int) -> None:
    """All signals have rows of ``group`` samples. ``scratch`` has a block for each thread."""
    if threads == 1:
        _mix_diagonal(np.int64(0), threads, job, scratch, group)
    else:
        for thread in numba.prange(threads):
            _mix_diagonal(np.int64(thread), threads, job, scratch, group)


@jit_inner
def _mix_diagonal(thread: int, threads: int, job: Mix, scratch: Array, group: int) -> None:
    lanes, channels, row = simd.lanes(job.source), job.outputs, job.source_row
    wide, block = -(-channels // lanes) * lanes, scratch[thread]
    for span in range(job.spans * thread // threads, job.spans * (thread + 1) // threads):
        end, length = job.size * (span + 1) // job.spans, max(1, BLOCK // row)
        for first in range(job.size * span // job.spans, end, length):
            nodes = min(length, end - first)
            if len(job.out):
                _lay_out(job, block, first, nodes, group)
                for sample in range(0, len(job.source_starts), group):
                    at = job.source_starts[sample] + first * row
                    to = job.out_starts[sample] + first * row
                    for c in range(0, nodes * row, lanes):
                        value = simd.multiply(simd.load(job.source, at + c), simd.load(block, c))
                        simd.store_first(job.out, to + c, value, nodes * row - c)
            if not len(job.spectrum):
                continue

            for sample in range(0, len(job.source_starts), group):
                at = job.source_starts[sample] + first * row
                other = job.spectrum_starts[sample] + first * row
                for c in range(0, nodes * row, lanes):
                    total = simd.load(block, c) if sample else simd.splat(block, 0.0)
                    spectrum = simd.load(job.spectrum, other + c)
                    simd.store(block, c, simd.fma(simd.load(job.source, at + c), spectrum, total))
            for node in range(first, first + nodes):
                shared = (job.index[node] if len(job.index) else 0) * wide + span * len(job.shared)
                for c in range(0, channels, lanes):
                    at = (node - first) * row + c
                    total = simd.load(block, at)
                    if channels == 1 and row >= lanes:
                        for column in range(lanes, row, lanes):
                            total = simd.add(total, simd.load(block, at + column))
                        total = simd.splat(block, simd.total(total))
                    else:
                        for slot in range(1, group):
                            total = simd.add(total, simd.load(block, at + slot * channels))
                    record(job, node * channels + c, shared + c, channels - c, total)


@jit_inner
def _lay_out(job: Mix, block: Array, first: int, nodes: int, group: int) -> None:
    """Write the factors as a tile's rows. What a store writes too much, the next overwrites."""
    lanes, channels, row = simd.lanes(block), job.outputs, job.source_row
    wide = -(-channels // lanes) * lanes
    for node in range(first, first + nodes):
        shared, at = (job.index[node] if len(job.index) else 0) * wide, (node - first) * row
        if channels == 1:
            factor = simd.peek(job.shared, shared)
            if len(job.weight):
                factor += block.dtype.type(job.scale) * simd.peek(job.weight, node)
            for c in range(0, row, lanes):
                simd.store(block, at + c, simd.splat(block, factor))
            continue
        for slot in range(group):
            for c in range(0, channels, lanes):
                value = response(job, node * channels + c, shared + c, channels - c)
                simd.store(block, at + slot * channels + c, value)
