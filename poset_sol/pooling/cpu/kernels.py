"""The pooling kernels. Each thread writes its own rows of the result, so they need no atomics."""

from typing import NamedTuple

from poset_sol.order.hasse import Array
from poset_sol.order.jit import jit, jit_inline, jit_inner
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


@jit
def add_rows(
    threads: int, job: Job, ptr: Array, index: Array, other_ptr: Array, mean: bool, spread: bool
) -> None:
    _add_rows((threads, job, ptr, index, other_ptr, mean, spread))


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
def _inverse_count(ptr: Array, row: int) -> float:
    return 1.0 / max(simd.peek(ptr, row + 1) - simd.peek(ptr, row), 1)


@team
@jit_inner
def _add_rows(
    thread: int,
    threads: int,
    job: Job,
    ptr: Array,
    index: Array,
    other_ptr: Array,
    mean: bool,
    spread: bool,
) -> None:
    x, y, channels = job.x, job.y, job.channels
    for sample in range(job.batch):
        first, last = _share(thread, threads, job, sample)
        at, to = sample * job.size * channels, sample * job.rows * channels
        for row in range(first, last):
            start, end = simd.peek(ptr, row), simd.peek(ptr, row + 1)
            scale = _inverse_count(ptr, row) if mean else 1.0
            if channels == 1:
                value = 0.0
                for edge in range(start, end):
                    node = simd.peek(index, edge)
                    weight = _inverse_count(other_ptr, node) if spread else scale
                    value += weight * simd.peek(x, at + node)
                simd.poke(y, to + row, value)
                continue
            for strip in range(0, channels, simd.lanes(x)):
                total, left = simd.splat(x, 0.0), channels - strip
                for edge in range(start, end):
                    node = simd.peek(index, edge)
                    term = simd.load_first(x, at + node * channels + strip, left, x)
                    if spread:
                        term = simd.multiply(term, simd.splat(x, _inverse_count(other_ptr, node)))
                    total = simd.add(total, term)
                total = simd.multiply(total, simd.splat(x, scale))
                simd.store_first(y, to + row * channels + strip, total, left)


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
        for entry in range(to, to + job.rows * channels):
            simd.poke(y, entry, 0.0)
        for row in range(at, at + job.size * channels, channels):
            for channel in range(channels):
                node = simd.peek(winners, row + channel) - 1
                if 0 <= node < job.rows:
                    entry = to + node * channels + channel
                    simd.poke(y, entry, simd.peek(y, entry) + simd.peek(x, row + channel))
