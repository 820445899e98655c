"""The CPU backend: lays out each operator's memory, and hands it to the numba kernels."""

import math
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from poset_sol.order.hasse import Array
from poset_sol.transform.cpu import extremum, memory, passes, simd, threads
from poset_sol.transform.cpu.mix import Maps
from poset_sol.transform.cpu.mix_diagonal import BLOCK
from poset_sol.transform.cpu.passes import Job, Plan
from poset_sol.transform.cpu.run import factor_table
from poset_sol.transform.cpu.tiles import Tiling, tiling

# A convolution takes the batch in chunks whose spectra stay within a last-level cache.
_CHUNK_BYTES = 2**23
_SPANS = 96
_INDEX, _STEP, _WIDE = np.dtype(np.int64), np.dtype(np.int32), np.dtype(np.float64)


def transform(
    x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool, wide: bool
) -> Tensor:
    source, (batch, size, channels) = _flat(x), x.shape
    y = memory.array(len(source), source.dtype)
    if len(y):
        count = threads.count(len(y))
        exact = _WIDE if wide else y.dtype
        tiles = tiling(batch, size, channels, simd.LINE // exact.itemsize, count)
        if tiles.group == 1 and tiles.row == channels and exact == y.dtype:
            tiles, out, work = Tiling(*tiles[:4], size * channels), _nothing(exact), y
        else:
            out, work = y, memory.array(min(count, -(-batch // tiles.group)) * tiles.stride, exact)
        job = Job(source, out, work, batch, *_program(steps, exact), inverse, transposed)
        threads.launch(passes.transform, count, job, tiles)
    return torch.from_numpy(y.reshape(x.shape))


def convolve(
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    band: Tensor | None,
    bias: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
    wide: bool,
) -> Tensor:
    source, (batch, size, _) = _flat(x), x.shape
    dtype, outputs = source.dtype, shared.shape[-1]
    y = memory.array(batch * size * outputs, dtype)
    if batch:
        exact = _WIDE if wide else dtype
        count, plan, *tiles = _plan(batch, size, shared.shape, exact, False, threads.limit())
        work = memory.array(plan.length, exact)
        job = Job(source, y, work, batch, *_program(steps, exact), False, transposed)
        maps = Maps(*_maps(x, weight, shared, band, bias, dtype), scale, _nothing(dtype), False)
        threads.launch(passes.convolve, count, job, maps, plan, *tiles, _flat_or(bias, dtype))
    return torch.from_numpy(y.reshape(batch, size, outputs))


def convolve_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    band: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
    wide: bool,
    for_input: bool,
    for_filter: bool,
) -> tuple[Tensor, ...]:
    source, (batch, size, outputs) = _flat(grad), grad.shape
    dtype = source.dtype
    x_shape = x.shape if for_input else (0,)
    weight_shape = weight.shape if for_filter and weight is not None else (0,)
    if not batch:
        return tuple(x.new_zeros(s) for s in (x_shape, weight_shape, shared.shape, (outputs,)))
    x_grad, weight_grad = (memory.array(math.prod(s), dtype) for s in (x_shape, weight_shape))
    exact = _WIDE if wide else dtype
    count, plan, before, after = _plan(batch, size, shared.shape, exact, True, threads.limit())
    work = memory.array(plan.length, exact)
    work[plan.partials_at :] = 0
    job = Job(source, x_grad, work, batch, *_program(steps, exact), False, transposed)
    maps = Maps(*_maps(x, weight, shared, band, None, dtype), scale, weight_grad, True)
    signal = _flat_or(x if for_filter else None, dtype)
    threads.launch(passes.convolve, count, job, maps, plan, before, after, signal)

    partials = work[plan.partials_at : plan.sums_at].reshape(plan.spans, *shared.shape[:-1], -1)
    sums = work[plan.sums_at :].reshape(-1, before.row)[:, : before.group * outputs]
    return (
        torch.from_numpy(x_grad.reshape(x_shape)),
        torch.from_numpy(weight_grad.reshape(weight_shape)),
        torch.from_numpy(partials[..., :outputs].sum(0).astype(dtype, copy=False)),
        torch.from_numpy(sums.reshape(-1, outputs).sum(0).astype(dtype, copy=False)),
    )


def route(x: Tensor, keys: Tensor, steps: Tensor, above: bool, transposed: bool) -> Tensor:
    source, (batch, size, channels) = _flat(x), x.shape
    y = memory.array(len(source), source.dtype)
    if len(y):
        count = threads.count(len(y))
        tiles = tiling(batch, size, channels, simd.LINE // y.itemsize, count, narrow=False)
        count = min(count, -(-batch // tiles.group))
        work = memory.array(count * tiles.stride, y.dtype)
        job = Job(source, y, work, batch, _flat(steps), _nothing(y.dtype), False, transposed)
        threads.launch(extremum.route, count, job, tiles, _flat(keys), above)
    return torch.from_numpy(y.reshape(x.shape))


@lru_cache(256)
def _plan(
    batch: int, size: int, shape: torch.Size, dtype: np.dtype, backward: bool, limit: int
) -> tuple[int, Plan, Tiling, Tiling]:
    """Threads, plan, and the tilings before and after the mix, for shared maps of ``shape``."""
    inputs, outputs, entries = shape[1], shape[-1], shape[1:].numel()
    lanes, width = simd.LINE // dtype.itemsize, inputs + outputs
    count = threads.count(size * (batch * width + entries), limit)

    # Every chunk reads all weights again, and needs a tile for each thread.
    cached = _CHUNK_BYTES // (size * width * dtype.itemsize)
    smallest = max(cached, 4 * entries // width, -(-lanes // min(inputs, outputs)) * count)
    chunk = -(-batch // max(1, batch // smallest))
    sides = (outputs, inputs) if backward else (inputs, outputs)
    before, after = (tiling(chunk, size, channels, lanes, count) for channels in sides)
    tiles_before, tiles_after = (-(-chunk // t.group) for t in (before, after))

    diagonal = entries == outputs == inputs
    in_place = not backward and before == after and (diagonal or outputs <= lanes)
    out_at = 0 if in_place else tiles_before * before.stride
    scratch_at = out_at + tiles_after * after.stride + lanes  # Reads may run a vector over.
    padded_in, padded_out = (-(-channels // lanes) * lanes for channels in (inputs, outputs))
    scratch = max(BLOCK, before.row) if diagonal else 2 * padded_in * padded_out
    scratch += 64 * lanes  # A page apart, so that one thread does not prefetch another's lines.
    partials_at = scratch_at + count * scratch
    spans = max(1, min(_SPANS, size // (32 * shape[0])))
    partial = shape[:-1].numel() * padded_out * backward
    sums_at = partials_at + spans * partial
    length = sums_at + tiles_before * before.row * backward
    places = out_at, scratch_at, scratch, partials_at, partial, sums_at, length
    return count, Plan(chunk, spans, diagonal, *places), before, after


def _program(steps: Tensor | None, dtype: np.dtype) -> tuple[Array, Array]:
    return _flat_or(steps, _STEP), _nothing(dtype) if steps is None else factor_table(dtype)


def _maps(
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    band: Tensor | None,
    bias: Tensor | None,
    dtype: np.dtype,
) -> tuple[Array, Array, Array]:
    """The operands as arrays, once it is sure that the kernels will stay inside them."""
    (_, size, inputs), (bands, *shape) = x.shape, shared.shape
    expected = (shared, [bands, inputs, *shape[1:2]]), (weight, [size, *shape]), (bias, shape[-1:])
    for tensor, wanted in expected:
        if tensor is not None and list(tensor.shape) != wanted:
            raise ValueError(f"Expected a parameter of shape {wanted}, got {list(tensor.shape)}.")
    numbers = _flat_or(band, _INDEX)
    if band is not None and (len(numbers) != size or numbers.view(np.uint64).max() >= bands):
        raise ValueError(f"Expected each of {size} elements to be in one of {bands} bands.")
    return _flat_or(weight, dtype), _flat(shared), numbers


def _flat(tensor: Tensor) -> Array:
    array = tensor.numpy()
    if tensor.is_contiguous():
        return array.ravel()
    copy = memory.array(array.size, array.dtype)
    torch.from_numpy(copy).view(tensor.shape).copy_(tensor)
    return copy


def _flat_or(tensor: Tensor | None, dtype: np.dtype) -> Array:
    return _nothing(dtype) if tensor is None else _flat(tensor)


@cache
def _nothing(dtype: np.dtype) -> Array:
    return np.empty(0, dtype)
