"""The threaded entry points: a whole transform or convolution in one call."""

from typing import NamedTuple

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.mix import Maps, Part, mix
from poset_sol.transform.cpu.mix_diagonal import mix_diagonal
from poset_sol.transform.cpu.run import run
from poset_sol.transform.cpu.team import team
from poset_sol.transform.cpu.tiles import Tiling, add_up, gather, scatter, warm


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

    After the tiles come ``scratch`` entries for each thread. Then each span of elements has its
    own partial gradient of the shared maps, and each tile its own of the bias, so that threads
    never add to one place.
    """

    chunk: int
    spans: int
    diagonal: bool
    out_at: int
    scratch_at: int
    scratch: int
    partials_at: int
    partial: int
    sums_at: int
    length: int


@jit
def transform(threads: int, job: Job, t: Tiling) -> None:
    """Without ``y``, the result stays in ``work``. With it, each thread reuses one tile."""
    _transform((threads, job, t))


@team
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
        tile, width = job.work[slot * t.stride :], last - first
        gather(tile, job.x[at:], samples, t, first, last)
        run(tile[first:], t, width, job.steps, job.factors, job.inverse, job.transposed)
        if len(job.y):
            scatter(job.y, at, tile, samples, t, job.y[:0])


@jit
def convolve(
    threads: int, job: Job, maps: Maps, plan: Plan, before: Tiling, after: Tiling, extra: Array
) -> None:
    """Transform, mix and transform back, a chunk of the batch at a time.

    ``extra`` is the bias or, going backward, the layer's input, whose spectrum is computed again.
    """
    # Longer than needed, so that no two threads' tables share a cache line.
    tables = np.empty((threads, 5, 8 + max(plan.chunk, before.channels, after.channels)), np.int64)
    learning = maps.backward and len(extra) > 0
    for first in range(0, job.batch, plan.chunk):
        _tiles((threads, np.bool_(False), first, job, maps.backward, plan, before, after, extra))
        _spans((threads, first, job, maps, plan, before, after, learning, tables))
        if len(job.y):
            _tiles((threads, np.bool_(True), first, job, maps.backward, plan, before, after, extra))


@team
@jit_inner
def _tiles(
    thread: int,
    threads: int,
    finish: bool,
    first: int,
    job: Job,
    backward: bool,
    plan: Plan,
    before: Tiling,
    after: Tiling,
    extra: Array,
) -> None:
    """Transform the source and, if the maps learn, the layer's input; to ``finish``, the result."""
    batch, out = min(plan.chunk, job.batch - first), job.work[plan.out_at :]
    sources = 0 if finish else -(-batch // before.group)
    jobs = sources + (-(-batch // after.group) if finish or (backward and len(extra)) else 0)
    for number in range(jobs * thread // threads, jobs * (thread + 1) // threads):
        source = number < sources
        index = number if source else number - sources
        t, tiles, x = (before, job.work, job.x) if source else (after, out, extra)
        tile, samples = tiles[index * t.stride :], min(t.group, batch - index * t.group)
        at = (first + index * t.group) * t.size * t.channels
        if finish:
            warm(tile, t)
        else:
            gather(tile, x[at:], samples, t, np.int64(0), t.row)
        if source and backward:
            add_up(job.work[plan.sums_at + index * t.row :], tile, t)
        transposed = job.transposed != (backward and (source or finish))
        run(tile, t, t.row, job.steps, job.factors, source != backward, transposed)
        if finish:
            scatter(job.y, at, tile, samples, t, extra[:0] if backward else extra)


@team
@jit_inner
def _spans(
    thread: int,
    threads: int,
    first: int,
    job: Job,
    maps: Maps,
    plan: Plan,
    before: Tiling,
    after: Tiling,
    learning: bool,
    tables: Array,
) -> None:
    scratch = job.work[plan.scratch_at + thread * plan.scratch :]
    for span in range(plan.spans * thread // threads, plan.spans * (thread + 1) // threads):
        at = plan.partials_at + span * plan.partial
        part = Part(
            job.work,
            job.work[plan.out_at :],
            job.work[at : at + plan.partial * learning],
            before.size * span // plan.spans,
            before.size * (span + 1) // plan.spans,
            min(plan.chunk, job.batch - first),
            len(job.y) > 0,
            first > 0,
        )
        if plan.diagonal:
            mix_diagonal(part, maps, before, scratch)
        else:
            mix(part, maps, before, after, scratch, tables[thread])
