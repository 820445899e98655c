"""The pooling operators on the CPU: lays out their memory, and hands it to the numba kernels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from poset_sol.pooling.cpu import kernels
from poset_sol.transform.cpu import _flat, memory, threads


def add_rows(x: Tensor, *args: Any) -> Tensor:
    lists, (mean, spread) = list(map(_flat, args[:4])), args[4:]
    return _run(kernels.add_rows, _job(x, len(lists[0]) - 1), *lists[:2], mean, *lists[2:], spread)


def max_rows(x: Tensor, ptr: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    job, nodes = _job(x, len(ptr) - 1), _flat(index)
    real, integer = job.y.dtype, np.dtype(f"i{job.y.itemsize}")
    tags, won = np.add(nodes, 1, dtype=integer), memory.array(len(job.y), integer)
    y = _run(kernels.max_rows, job, _flat(ptr), nodes, tags.view(real), won.view(real))
    return y, torch.from_numpy(won.reshape(y.shape)).int()


def place(x: Tensor, winners: Tensor, rows: int) -> Tensor:
    return _run(kernels.place, _job(x, rows), _flat(winners))


def _job(x: Tensor, rows: int) -> kernels.Job:
    source, (batch, size, channels) = _flat(x), x.shape
    y = memory.array(batch * rows * channels, source.dtype)
    return kernels.Job(source, y, batch, size, rows, channels)


def _run(kernel: Any, job: kernels.Job, *args: Any) -> Tensor:
    if len(job.y):
        threads.launch(kernel, threads.count(max(len(job.x), len(job.y))), job, *args)
    return torch.from_numpy(job.y.reshape(job.batch, job.rows, job.channels))
