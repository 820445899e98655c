"""The CPU backend: checks the operands, lays out their memory, and calls the kernels."""

import numpy as np
import torch
from torch import Tensor

from poset_sol.nn.sparse_map import kernels
from poset_sol.nn.sparse_map.kernels import Tiles
from poset_sol.transform.cpu import memory, simd, threads


def sparse_map(x: Tensor, weight: Tensor, source: Tensor, target: Tensor, size: int) -> Tensor:
    (batch, nodes, inputs), outputs = x.shape, weight.shape[2]
    ends = _ends(source, nodes, target, size)
    if weight.shape[:2] != (len(source), inputs) or weight.dtype != x.dtype:
        raise ValueError(f"Expected {x.dtype} weights of shape [{len(source)}, {inputs}, out].")
    # A gradient's weights are a transposed view, which is read where it lies.
    transposed = not weight.is_contiguous() and weight.mT.is_contiguous()
    bank = _flat(weight.mT if transposed else weight)
    strides = (1, inputs) if transposed else (outputs, 1)
    y = memory.array(batch * size * outputs, bank.dtype)
    if len(y):
        count = threads.count(batch * len(bank) // 32)
        before, after = _tiled(x, count), _empty(batch, size, outputs, bank.dtype)
        edges = kernels.by_target(*ends, size)
        threads.launch(kernels.apply, count, before, after, bank, strides, edges)
        threads.launch(kernels.convert, count, y, after, False)
    return torch.from_numpy(y.reshape(batch, size, outputs))


def sparse_outer(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    ends = _ends(source, x.shape[1], target, y.shape[1])
    if len(x) != len(y) or x.dtype != y.dtype:
        raise ValueError("Expected two signals with one batch size and one type.")
    shape = torch.Size([len(source), x.shape[2], y.shape[2]])
    count = threads.count(len(x) * shape.numel() // 32)
    before, after = _tiled(x, count), _tiled(y, count)
    bank = memory.array(shape.numel(), before.data.dtype)
    threads.launch(kernels.outer, count, before, after, bank, *ends)
    return torch.from_numpy(bank.reshape(shape))


def _ends(source: Tensor, nodes: int, target: Tensor, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The edges as arrays, once it is sure that the kernels will stay inside the signals."""
    ends = _flat(source.long()), _flat(target.long())
    inside = all(
        not len(end) or end.view(np.uint64).max() < limit
        for end, limit in zip(ends, (nodes, size), strict=True)
    )
    if not inside or not len(source) == len(ends[0]) == len(ends[1]):
        raise ValueError(f"Expected edges from {nodes} nodes to {size} nodes.")
    return ends


def _empty(batch: int, nodes: int, channels: int, dtype: np.dtype) -> Tiles:
    lanes = simd.LINE // dtype.itemsize
    # An odd number of lines, so that the tiles of one node do not share a cache set.
    count, stride = -(-batch // lanes), (nodes * channels | 1) * lanes
    return Tiles(memory.array(count * stride, dtype), count, stride, batch, nodes, channels)


def _tiled(x: Tensor, count: int) -> Tiles:
    if x.dtype not in (torch.float32, torch.float64):
        raise ValueError(f"Expected float32 or float64, got {x.dtype}.")
    signal, (batch, nodes, channels) = _flat(x), x.shape
    tiles = _empty(batch, nodes, channels, signal.dtype)
    threads.launch(kernels.convert, count, signal, tiles, True)
    return tiles


def _flat(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().numpy(force=True).ravel()
