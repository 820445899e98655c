"""The CPU backend: each operator as a few passes of threaded numba kernels over tiles."""

from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor

from poset_sol.transform.cpu import extremum, memory, simd, threads
from poset_sol.transform.cpu.mix import Mix, mix
from poset_sol.transform.cpu.mix_diagonal import BLOCK, mix_diagonal
from poset_sol.transform.cpu.run import Run, run
from poset_sol.transform.cpu.tiles import Tiling, starts, tiling

Array = np.ndarray

# A convolution takes the batch in chunks whose spectra stay within a last-level cache.
_CHUNK_BYTES = 2**23
_SPANS = 96


def transform(x: Tensor, steps: Tensor | None, inverse: bool, transposed: bool) -> Tensor:
    batch, size, channels = x.shape
    y = memory.empty(x.shape, x)
    if y.numel():
        source = _flat(x)
        passes = _Passes(x, steps, batch, x.numel())
        tiles = passes.tiling(channels)
        if tiles.natural:
            passes.run(_natural(tiles), batch, inverse, transposed, source, _flat(y))
        else:
            work = passes.work(tiles, passes.threads * tiles.group)
            passes.run(tiles, batch, inverse, transposed, source, work, _flat(y), scratch=True)
    return y


def convolve(
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    index: Tensor | None,
    bias: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
) -> Tensor:
    y = memory.empty((*x.shape[:2], shared.shape[-1]), x)
    if y.numel():
        conv = _Convolution(x, weight, shared, index, scale, steps, transposed)
        conv.forward(_flat(y), conv.flat(bias))
    return y


def convolve_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    shared: Tensor,
    index: Tensor | None,
    scale: float,
    steps: Tensor | None,
    transposed: bool,
    for_input: bool,
    for_filter: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x_grad = memory.empty(x.shape if for_input else (0,), x)
    weight_grad = memory.empty(weight.shape if for_filter and weight is not None else (0,), x)
    if not len(x):
        return x_grad, weight_grad.zero_(), x.new_zeros(shared.shape), x.new_zeros(grad.shape[-1])
    conv = _Convolution(x, weight, shared, index, scale, steps, transposed)
    sums = conv.backward(_flat(grad), _flat(x_grad), _flat(weight_grad), for_filter)
    return x_grad, weight_grad, torch.from_numpy(sums[0]), torch.from_numpy(sums[1])


def locate(x: Tensor, steps: Tensor, above: bool) -> Tensor:
    where = torch.empty(x.shape, dtype=torch.int64)
    values = _flat(x).reshape(x.shape)
    count = min(threads.count(4 * x.numel()), max(1, x.shape[0] * x.shape[2]))
    threads.launch(extremum.locate, count, values, where.numpy(), _flat(steps), above)
    return where


class _Passes:
    """Transforms of signals like ``x``, at most ``batch`` samples at a time."""

    def __init__(self, x: Tensor, steps: Tensor | None, batch: int, entries: int) -> None:
        self.like, self.size, self.batch = x, x.shape[1], batch
        self.lanes, self.none = simd.LINE // x.itemsize, _nothing(f"f{x.itemsize}")
        self.threads = threads.count(entries)
        self.butterfly = steps is None
        self.steps = _nothing("i4") if steps is None else _flat(steps)

    def flat(self, tensor: Tensor | None) -> Array:
        return self.none if tensor is None else _flat(tensor)

    def tiling(self, channels: int) -> Tiling:
        return tiling(self.batch, self.size, channels, self.lanes, self.threads)

    def work(self, tiles: Tiling, batch: int) -> Array:
        return memory.array(tiles.count(batch) * tiles.stride + self.lanes, self.none.dtype)

    def run(
        self,
        tiles: Tiling,
        batch: int,
        inverse: bool,
        transposed: bool,
        x: Array,
        work: Array,
        y: Array | None = None,
        bias: Array | None = None,
        sums: Array | None = None,
        scratch: bool = False,
    ) -> None:
        optional = (self.none if array is None else array for array in (y, bias, sums))
        job = Run(
            x, work, *optional, self.steps, self.butterfly, inverse, transposed, scratch, batch
        )  # type: ignore[call-arg]
        threads.launch(run, self.threads, job, tiles)


class _Convolution(_Passes):
    """Transform, mix and transform back. The backward pass recomputes the input's spectrum."""

    def __init__(
        self,
        x: Tensor,
        weight: Tensor | None,
        shared: Tensor,
        index: Tensor | None,
        scale: float,
        steps: Tensor | None,
        transposed: bool,
    ) -> None:
        self.total, size, self.inputs = x.shape
        self.outputs, self.shape = shared.shape[-1], shared.shape
        self.diagonal = shared.dim() == 2 or self.inputs == self.outputs == 1
        width, entries = self.inputs + self.outputs, shared.shape[1:].numel()
        super().__init__(x, steps, self.total, size * (self.total * width + entries))

        # Every chunk reads all weights again, and needs a tile for each thread.
        cached = _CHUNK_BYTES // (size * width * x.itemsize)
        per_tile = -(-self.lanes // min(self.inputs, self.outputs))
        chunks = max(1, self.total // max(cached, 4 * entries // width, per_tile * self.threads))
        self.batch = -(-self.total // chunks)
        self.input_tiles, self.output_tiles = self.tiling(self.inputs), self.tiling(self.outputs)

        self.x, self.weight = _flat(x), self.flat(weight)
        self.index = _nothing("i8") if index is None else _flat(index)
        self.scale, self.transposed = scale, transposed
        self.shared = _flat(shared).reshape(-1, self.outputs)
        if self.outputs % self.lanes:
            rows = np.zeros((len(self.shared), self._padded(self.outputs)), self.none.dtype)
            rows[:, : self.outputs], self.shared = self.shared, rows
        self.spans = max(1, min(_SPANS, size // (16 * len(shared))))

    def forward(self, y: Array, bias: Array) -> None:
        spectrum = self.work(self.input_tiles, self.batch)
        for first in range(0, self.total, self.batch):
            batch = min(self.batch, self.total - first)
            x = self.x[first * self.size * self.inputs :]
            self.run(self.input_tiles, batch, True, self.transposed, x, spectrum)
            self._finish(batch, spectrum, y[first * self.size * self.outputs :], False, bias)

    def backward(
        self, grad: Array, x_grad: Array, weight_grad: Array, for_filter: bool
    ) -> tuple[Array, Array]:
        """Fill the large gradients, and return those of ``shared`` and of the bias."""
        tiles = self.output_tiles
        source = self.work(tiles, self.batch)
        spectrum = self.work(self.input_tiles, self.batch) if for_filter else self.none
        shared_grad = np.zeros((self.spans, *self.shared.shape), grad.dtype)
        sums = np.zeros((tiles.count(self.batch), tiles.row), grad.dtype)
        for first in range(0, self.total, self.batch):
            batch, at = min(self.batch, self.total - first), first * self.size * self.inputs
            if for_filter:
                self.run(self.input_tiles, batch, True, self.transposed, self.x[at:], spectrum)
            part = grad[first * self.size * self.outputs :]
            self.run(tiles, batch, False, not self.transposed, part, source, sums=sums.ravel())
            gradients = spectrum, weight_grad, shared_grad.ravel(), first > 0
            self._finish(batch, source, x_grad[at:], True, self.none, gradients)
        samples = sums[:, : tiles.group * self.outputs].reshape(-1, self.outputs)
        return shared_grad[..., : self.outputs].sum(0).reshape(self.shape), samples.sum(0)

    def _finish(
        self,
        batch: int,
        source: Array,
        result: Array,
        backward: bool,
        bias: Array,
        gradients: tuple[Array, Array, Array, bool] | None = None,
    ) -> None:
        """Mix ``source`` and, if there is a ``result``, transform it into that."""
        inner, outer = self.input_tiles, self.output_tiles
        before, after = (outer, inner) if backward else (inner, outer)
        if after.natural or not len(result):
            after, out = _natural(after), result
        else:
            out = self.work(after, self.batch)
        spectrum, weight_grad, shared_grad, accumulate = gradients or (*[self.none] * 3, False)
        job = Mix(
            source, starts(before, batch), before.row,
            out, starts(after, batch), after.row,
            spectrum, starts(inner, batch), inner.row,
            self.weight, self.shared.ravel(), self.index, self.scale,
            weight_grad, shared_grad, accumulate, backward,
            self.size, self.inputs, self.outputs, self.spans,
        )  # fmt: skip
        if self.diagonal:
            scratch = self._scratch(max(BLOCK, inner.row) + self.lanes)
            threads.launch(mix_diagonal, self.threads, job, scratch, inner.group)
        else:
            wide = self._padded(self.inputs), self._padded(self.outputs)
            scratch = self._scratch(2 * wide[0] * wide[1])
            threads.launch(mix, self.threads, job, scratch, _multiples(*wide))
        if len(result):
            y = result if len(bias) or out is not result else None
            self.run(after, batch, backward, self.transposed != backward, self.none, out, y, bias)

    def _padded(self, channels: int) -> int:
        return -(-channels // self.lanes) * self.lanes

    def _scratch(self, length: int) -> Array:
        # A page apart, so that one thread's prefetcher does not take another's lines.
        length = self._padded(length) + 4096 // self.none.itemsize
        scratch = memory.array(self.threads * length, self.none.dtype)
        scratch.fill(0)
        return scratch.reshape(self.threads, length)


def _flat(tensor: Tensor) -> Array:
    if not tensor.is_contiguous():
        tensor = memory.empty(tensor.shape, tensor).copy_(tensor)
    return tensor.numpy(force=True).ravel()


def _natural(tiles: Tiling) -> Tiling:
    return Tiling(*tiles[:4], tiles.size * tiles.row)


@cache
def _nothing(dtype: str) -> Array:
    return np.empty(0, dtype)


@lru_cache(64)
def _multiples(inputs: int, outputs: int) -> Array:
    return np.outer([1, inputs, outputs], np.arange(max(inputs, outputs)))
