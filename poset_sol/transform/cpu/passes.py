"""The threaded entry points: a whole transform or convolution in one call."""

from typing import NamedTuple

import numba
import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inner, jit_parallel
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.mix import Maps, Part, mix
from poset_sol.transform.cpu.mix_diagonal import BLOCK, mix_diagonal
from poset_sol.transform.cpu.run import run
from poset_sol.transform.cpu.tiles import Tiling, add_up, gather, scatter, warm

_STREAM_BYTES = 2**22


class Job(NamedTuple):
    """Take ``batch`` samples from ``x`` to ``y`` by way of ``work``. The rest is for ``run``."""

    x: Array
    y: Array
    work: Array
    batch: int
    steps: Array
    factors: Array
    inverse: bool
    transposed: bool


class Plan(NamedTuple):
    """How a convolution is cut up, and where in ``work`` its arrays start.

    Each span of elements has its own partial gradient of the shared maps, and each tile its own
    of the bias, so threads never add to one place.
    """

    chunk: int
    spans: int
    diagonal: bool
    out_at: int
    partials_at: int
    partial: int
    sums_at: int
    length: int


@jit_parallel
def transform(threads: int, job: Job, t: Tiling) -> None:
    """Without ``y``, the result stays in ``work``. With it, each thread reuses one tile."""
    if threads == 1:
        _transform(np.int64(0), threads, job, t)
    else:
        for thread in numba.prange(threads):
            _transform(np.int64(thread), threads, job, t)


@jit_inner
def _transform(thread: int, threads: int, job: Job, t: Tiling) -> None:
    lanes, tiles = simd.lanes(job.work), -(-job.batch // t.group)
    # With fewer tiles than threads, wide rows are cut into strips.
    strips = 1 if len(job.y) else max(1, min(threads // tiles, t.row // (4 * lanes)))
    jobs = tiles * strips
    for number in range(jobs * thread // threads, jobs * (thread + 1) // threads):
        sample, strip = number // strips * t.group, number % strips
        first = t.row // lanes * strip // strips * lanes
        last = t.row if strip == strips - 1 else t.row // lanes * (strip + 1) // strips * lanes
        samples, at = min(t.group, job.batch - sample), sample * t.size * t.channels
        slot = thread if len(job.y) and tiles > threads else number // strips
        tile = job.work[slot * t.stride :]
        gather(tile, job.x[at:], samples, t, first, last)
        run(
            tile[first:],
            t.size,
            t.row,
            last - first,
            job.steps,
            job.factors,
            job.inverse,
            job.transposed,
        )
        if len(job.y):
            scatter(
                job.y[at:], tile, samples, t, job.y[:0], job.y.size * job.y.itemsize > _STREAM_BYTES
            )


@jit_parallel
def convolve(
    threads: int,
    job: Job,
    maps: Maps,
    plan: Plan,
    before: Tiling,
    after: Tiling,
    extra: Array,
) -> None:
    """Transform, mix and transform back, a chunk of the batch at a time.

    ``extra`` is the bias or, going backward, the layer's input, whose spectrum is computed again.
    """
    for first in range(0, job.batch, plan.chunk):
        for stage in range(3):
            if threads == 1:
                _stage(np.int64(0), threads, stage, first, job, maps, plan, before, after, extra)
            else:
                for t in numba.prange(threads):
                    _stage(
                        np.int64(t), threads, stage, first, job, maps, plan, before, after, extra
                    )


@jit
def _stage(
    thread: int,
    threads: int,
    stage: int,
    first: int,
    job: Job,
    maps: Maps,
    plan: Plan,
    before: Tiling,
    after: Tiling,
    extra: Array,
) -> None:
    batch, lanes, out = (
        min(plan.chunk, job.batch - first),
        simd.lanes(job.work),
        job.work[plan.out_at :],
    )
    learning = maps.backward and len(extra) > 0
    tiles_before, tiles_after = -(-batch // before.group), -(-batch // after.group)
    if stage == 1:
        wide = -(-before.channels // lanes) * -(-after.channels // lanes) * lanes * lanes
        room = max(BLOCK, before.row) + lanes if plan.diagonal else 2 * wide
        scratch = np.zeros(room + lanes, job.work.dtype)
        scratch = scratch[-np.int64(scratch.ctypes.data) % simd.LINE // scratch.itemsize :]
        tables = np.empty((5, max(batch, before.channels, after.channels)), np.int64)
        for span in range(plan.spans * thread // threads, plan.spans * (thread + 1) // threads):
            at = plan.partials_at + span * plan.partial
            part = Part(
                job.work,
                out,
                job.work[at : at + plan.partial * learning],
                before.size * span // plan.spans,
                before.size * (span + 1) // plan.spans,
                batch,
                len(job.y) > 0,
                first > 0,
            )
            if plan.diagonal:
                mix_diagonal(part, maps, before, scratch)
            else:
                mix(part, maps, before, after, scratch, tables)
        return

    # First the source and, if the maps learn, the layer's input; in the last stage, the result.
    jobs = tiles_before + tiles_after * learning if stage == 0 else tiles_after * (len(job.y) > 0)
    for number in range(jobs * thread // threads, jobs * (thread + 1) // threads):
        source = stage == 0 and number < tiles_before
        index = number if source or stage else number - tiles_before
        t, tiles, x = (before, job.work, job.x) if source else (after, out, extra)
        tile, samples = tiles[index * t.stride :], min(t.group, batch - index * t.group)
        at = (first + index * t.group) * t.size * t.channels
        if stage == 0:
            gather(tile, x[at:], samples, t, np.int64(0), t.row)
        else:
            warm(tile, t)
        if source and maps.backward:
            add_up(job.work[plan.sums_at + index * t.row :], tile, t)
        inverse = source != maps.backward
        transposed = job.transposed != (maps.backward and (source or stage == 2))
        run(tile, t.size, t.row, t.row, job.steps, job.factors, inverse, transposed)
        if stage == 2:
            bias = extra[:0] if maps.backward else extra
            scatter(job.y[at:], tile, samples, t, bias, job.y.size * job.y.itemsize > _STREAM_BYTES)
