"""The kernel for maxima and minima along an order, and for their gradients."""

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inner
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.passes import Job
from poset_sol.transform.cpu.team import team
from poset_sol.transform.cpu.tiles import Tiling, gather, scatter


@jit
def route(threads: int, job: Job, t: Tiling, keys: Array, above: bool) -> None:
    """Each thread has one tile of ``work``, whose rows are whole vectors."""
    wins = np.empty((threads, t.row // simd.lanes(job.work), len(job.steps) // 3), np.uint16)
    _route((threads, job, t, keys, above, wins))


@team
@jit_inner
def _route(
    thread: int, threads: int, job: Job, t: Tiling, keys: Array, above: bool, every: Array
) -> None:
    tile, tiles, wins = job.work[thread * t.stride :], -(-job.batch // t.group), every[thread]
    of_keys = job.x.ctypes.data == keys.ctypes.data and not job.transposed
    for index in range(tiles * thread // threads, tiles * (thread + 1) // threads):
        samples, at = (
            min(t.group, job.batch - index * t.group),
            index * t.group * t.size * t.channels,
        )
        for turn in range(1 if of_keys else 2):
            gather(tile, job.x[at:] if turn else keys[at:], samples, t, np.int64(0), t.row)
            for strip in range(len(wins)):
                columns = tile[strip * simd.lanes(tile) :]
                _walk(columns, t.row, job.steps, wins[strip], above, turn == 0, job.transposed)
        scatter(job.y, at, tile, samples, t, job.y[:0])


@jit_inner
def _walk(
    tile: Array, row: int, steps: Array, wins: Array, above: bool, decide: bool, transposed: bool
) -> None:
    """Record in which lanes each step's source wins, or repeat those moves, or undo their path."""
    count, zero = len(wins), simd.splat(tile, 0.0)
    sign = simd.splat(tile, 1.0 if above else -1.0)
    targets, sources = (steps[1:], steps[0:]) if above else (steps[0:], steps[1:])
    step, move = (count - 1, -1) if above != (transposed and not decide) else (0, 1)
    for _ in range(count):
        to, at = simd.peek(targets, 3 * step) * row, simd.peek(sources, 3 * step) * row
        old, new = simd.load(tile, to), simd.load(tile, at)
        if decide:
            won = simd.beats(simd.multiply(sign, new), simd.multiply(sign, old))
            simd.poke(wins, step, won)
            simd.store(tile, to, simd.choose(won, new, old))
        elif transposed:
            won = simd.peek(wins, step)
            simd.store(tile, at, simd.add(new, simd.choose(won, old, zero)))
            simd.store(tile, to, simd.choose(won, zero, old))
        else:
            simd.store(tile, to, simd.choose(simd.peek(wins, step), new, old))
        step += move
