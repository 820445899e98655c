"""Programs as Triton kernels. No two threads write one entry, so results are deterministic."""

from contextlib import nullcontext

import torch
import triton
import triton.language as tl
from torch import Tensor

from poset_sol.transform.levels import levels

# Columns a block owns: 32 bytes of float32, the unit in which a GPU reads memory.
COLUMNS, ENTRIES, WARPS = 8, 4096, 16
BUTTERFLY_BITS, BUTTERFLY_ENTRIES = 4, 2048


def run(rows: Tensor, steps: Tensor | None, inverse: bool, transposed: bool) -> None:
    """Transform ``[size, width]`` in place."""
    if not (rows.is_cuda or triton.knobs.runtime.interpret):
        raise ValueError("The triton backend needs tensors on a CUDA device.")
    size, width = rows.shape
    with torch.cuda.device(rows.device) if rows.is_cuda else nullcontext():
        if steps is None:
            total = size.bit_length() - 1
            for low in range(0, total, BUTTERFLY_BITS):
                bits = min(BUTTERFLY_BITS, total - low)
                count, block = rows.numel() >> bits, BUTTERFLY_ENTRIES >> bits
                sign, grid = -1.0 if inverse else 1.0, (triton.cdiv(count, block),)
                butterfly[grid](rows, count, width << low, sign, int(transposed), bits, block)
        elif len(steps):
            plan = levels(steps, inverse, transposed, rows.device)
            columns = min(COLUMNS, triton.next_power_of_2(width))
            sums[(triton.cdiv(width, columns),)](
                rows, width, len(plan.sums) - 1, *plan[:5], ENTRIES // columns, columns,
                num_warps=WARPS, num_stages=1,
            )  # fmt: skip


@triton.jit(do_not_specialize=["level_count"])
def sums(
    x: tl.tensor,
    width: int,
    level_count: int,
    bounds: tl.tensor,
    targets: tl.tensor,
    ptr: tl.tensor,
    sources: tl.tensor,
    coefficients: tl.tensor,
    SUMS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each block takes a few columns through every level, so a transform is one launch."""
    column = (tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    for level in range(level_count):
        end = tl.load(bounds + level + 1)
        for first in range(tl.load(bounds + level), end, SUMS):
            number = first + tl.arange(0, SUMS)
            live = number < end
            start = tl.load(ptr + number, live, 0)
            length = tl.load(ptr + number + 1, live, 0) - start
            place = x + tl.load(targets + number, live, 0).to(tl.int64)[:, None] * width + column
            inside = live[:, None] & (column < width)
            total = tl.load(place, inside, 0.0)
            # The first sum is the longest.
            for term in range(tl.load(ptr + first + 1) - tl.load(ptr + first)):
                has = term < length
                source = tl.load(sources + start + term, has, 0).to(tl.int64)[:, None]
                factor = tl.load(coefficients + start + term, has, 0).to(total.dtype)[:, None]
                total += factor * tl.load(x + source * width + column, inside & has[:, None], 0.0)
            tl.store(place, total, inside)
        tl.debug_barrier()  # The block's own writes are the next level's sources.


@triton.jit(do_not_specialize=["side"])
def butterfly(
    x: tl.tensor,
    count: int,
    span: int,
    sign: float,
    side: int,
    BITS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """``BITS`` bits at once on ``count`` groups of entries that lie ``span`` apart.

    Along each bit, the half numbered ``side`` is added to the other.
    """
    group = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)[None, :]
    member = tl.arange(0, 1 << BITS)[:, None]
    place = x + ((group // span << BITS) + member) * span + group % span
    values = tl.load(place, group < count, 0.0)
    is_source = tl.arange(0, 2)[None, :, None] == side
    for bit in tl.static_range(BITS):
        halves = tl.reshape(values, (1 << (BITS - 1 - bit), 2, BLOCK << bit))
        source = tl.sum(tl.where(is_source, halves, 0.0), 1, keep_dims=True)
        halves = tl.where(is_source, halves, halves + sign * source)
        values = tl.reshape(halves, (1 << BITS, BLOCK))
    tl.store(place, values, group < count)
