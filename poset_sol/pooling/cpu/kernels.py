"""The pooling kernels. Each thread writes its own rows of the result, so they need no atomics."""

from typing import Any, NamedTuple

import numpy as np

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inline, jit_inner
from poset_sol.pooling.cpu.rows import add_row, set_row
from poset_sol.transform.cpu import simd
from poset_sol.transform.cpu.team import team


class Job(NamedTuple):
    """Flat ``x [batch, size, channels]`` and ``y [batch, rows, channels]``."""

    x: Array
    y: Array
    batch: int
    size: int
    rows: int
    channels: int


class Lists(NamedTuple):
    """For each row of one signal, its rows in the other, and whether their count divides it."""

    ptr: Array
    others: Array
    averaged: bool


@jit
def add_rows(threads: int, job: Job, ptr: Array, index: Array, mean: bool, *other: Any) -> None:
    _add_rows((threads, job, Lists(ptr, index, mean), Lists(*other)))


@jit
def max_rows(threads: int, job: Job, ptr: Array, index: Array, tags: Array, won: Array) -> None:
    """``tags`` and ``won`` are integers viewed as floats, whose bits are only ever copied."""
    _max_rows((threads, job, ptr, index, tags, won))


@jit
def place(threads: int, job: Job, winners: Array) -> None:
    _place((threads, job, winners))


@jit_inline
def _share(thread: int, threads: int, job: Job, sample: int) -> tuple[int, int]:
    """The rows of one sample that fall to a thread."""
    total, before = job.batch * job.rows, sample * job.rows
    first, last = total * thread // threads - before, total * (thread + 1) // threads - before
    return max(first, 0), min(last, job.rows)


@jit_inline
def _weight(lists: Lists, row: int) -> float:
    if not lists.averaged:
        return 1.0
    return 1.0 / max(simd.peek(lists.ptr, row + 1) - simd.peek(lists.ptr, row), 1)


@jit_inline
def _clear(y: Array, start: int, end: int) -> None:
    for entry in range(start, end):
        simd.poke(y, entry, 0.0)


@team
@jit_inner
def _add_rows(thread: int, threads: int, job: Job, of_y: Lists, of_x: Lists) -> None:
    """Each copy for a common width has the branches on that width compiled away."""
    if job.channels == 1:
        _walk(thread, threads, job, of_y, of_x, np.int64(1))
    elif job.channels == 4:
        _walk(thread, threads, job, of_y, of_x, np.int64(4))
    elif job.channels == 8:
        _walk(thread, threads, job, of_y, of_x, np.int64(8))
    elif job.channels == 16:
        _walk(thread, threads, job, of_y, of_x, np.int64(16))
    else:
        _walk(thread, threads, job, of_y, of_x, job.channels)


@jit_inline
def _walk(thread: int, threads: int, job: Job, of_y: Lists, of_x: Lists, channels: int) -> None:
    """Go through the longer signal in order, so that only the shorter must stay in cache."""
    if job.size > job.rows and job.batch >= threads:
        _scatter(thread, threads, job, of_y, of_x, channels)
    else:
        _gather(thread, threads, job, of_y, of_x, channels)


@jit_inline
def _scatter(thread: int, threads: int, job: Job, of_y: Lists, of_x: Lists, channels: int) -> None:
    x, y, once = job.x, job.y, _one_each(of_x.ptr, job.size)
    for sample in range(job.batch * thread // threads, job.batch * (thread + 1) // threads):
        at, to = sample * job.size * channels, sample * job.rows * channels
        _clear(y, to, to + job.rows * channels)
        if once:
            for node in range(job.size):
                row = simd.peek(of_x.others, node)
                add_row(y, to + row * channels, x, at + node * channels, channels, 1.0)
        else:
            for node in range(job.size):
                scale = _weight(of_x, node)
                for edge in range(simd.peek(of_x.ptr, node), simd.peek(of_x.ptr, node + 1)):
                    row = simd.peek(of_x.others, edge)
                    add_row(y, to + row * channels, x, at + node * channels, channels, scale)
        if of_y.averaged:
            for row in range(job.rows):
                here = to + row * channels
                set_row(y, here, y, here, channels, _weight(of_y, row))


@jit_inline
def _gather(thread: int, threads: int, job: Job, of_y: Lists, of_x: Lists, channels: int) -> None:
    x, y, once = job.x, job.y, _one_each(of_y.ptr, job.rows)
    for sample in range(job.batch):
        first, last = _share(thread, threads, job, sample)
        at, to = sample * job.size * channels, sample * job.rows * channels
        if once:
            for row in range(first, last):
                node, here = simd.peek(of_y.others, row), to + row * channels
                set_row(y, here, x, at + node * channels, channels, _weight(of_x, node))
        else:
            for row in range(first, last):
                here, scale = to + row * channels, _weight(of_y, row)
                _clear(y, here, here + channels)
                for edge in range(simd.peek(of_y.ptr, row), simd.peek(of_y.ptr, row + 1)):
                    node = simd.peek(of_y.others, edge)
                    add_row(y, here, x, at + node * channels, channels, scale * _weight(of_x, node))


@jit_inner
def _one_each(ptr: Array, rows: int) -> bool:
    differences = 0
    for row in range(rows + 1):
        differences |= simd.peek(ptr, row) ^ row
    return differences == 0


@team
@jit_inner
def _max_rows(
    thread: int, threads: int, job: Job, ptr: Array, index: Array, tags: Array, won: Array
) -> None:
    x, y, channels = job.x, job.y, job.channels
    for sample in range(job.batch):
        first, last = _share(thread, threads, job, sample)
        at, to = sample * job.size * channels, sample * job.rows * channels
        for row in range(first, last):
            start, end = simd.peek(ptr, row), simd.peek(ptr, row + 1)
            for strip in range(0, channels, simd.lanes(x)):
                best = tag = simd.splat(x, 0.0)
                left = channels - strip
                if start < end:
                    offset = at + simd.peek(index, start) * channels + strip
                    best = simd.load_first(x, offset, left, x)
                    tag = simd.splat(x, simd.peek(tags, start))
                for edge in range(start + 1, end):
                    offset = at + simd.peek(index, edge) * channels + strip
                    new = simd.load_first(x, offset, left, x)
                    better = simd.beats(new, best)
                    best = simd.choose(better, new, best)
                    tag = simd.choose(better, simd.splat(x, simd.peek(tags, edge)), tag)
                simd.store_first(y, to + row * channels + strip, best, left)
                simd.store_first(won, to + row * channels + strip, tag, left)


@team
@jit_inner
def _place(thread: int, threads: int, job: Job, winners: Array) -> None:
    x, y, channels = job.x, job.y, job.channels
    for sample in range(job.batch * thread // threads, job.batch * (thread + 1) // threads):
        at, to = sample * job.size * channels, sample * job.rows * channels
        _clear(y, to, to + job.rows * channels)
        for row in range(at, at + job.size * channels, channels):
            for channel in range(channels):
                node = simd.peek(winners, row + channel) - 1
                if 0 <= node < job.rows:
                    entry = to + node * channels + channel
                    simd.poke(y, entry, simd.peek(y, entry) + simd.peek(x, row + channel))
