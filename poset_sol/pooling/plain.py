"""The pooling operators in stock torch, for other devices and for ``torch.func``."""

import torch
from torch import Tensor


def add_rows(
    x: Tensor, ptr: Tensor, index: Tensor, other_ptr: Tensor, _: Tensor, mean: bool, spread: bool
) -> Tensor:
    x = x / _counts(other_ptr) if spread else x
    y = _zeros(x, len(ptr) - 1).index_add(1, _rows(ptr, index), x.index_select(1, index))
    return y / _counts(ptr) if mean else y


def max_rows(x: Tensor, ptr: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    members, rows = x.detach().index_select(1, index), _rows(ptr, index)
    owner, zeros = rows[:, None].expand(members.shape), _zeros(members, len(ptr) - 1)
    best = zeros.scatter_reduce(1, owner, members, "amax", include_self=False)
    hit = (members == best.index_select(1, rows)) | members.isnan()
    tags = torch.where(hit, index[:, None] + 1, x.shape[1] + 1)
    winners = zeros.int().scatter_reduce(1, owner, tags, "amin", include_self=False)
    return pick(x, winners), winners


def pick(x: Tensor, winners: Tensor) -> Tensor:
    """The transpose of :func:`place`."""
    return torch.nn.functional.pad(x, (0, 0, 1, 0)).gather(1, winners.long())


def place(x: Tensor, winners: Tensor, rows: int) -> Tensor:
    return (
        _zeros(x, rows + 1)
        .scatter_add(1, winners.long(), x)[:, 1:]
        .clone(memory_format=torch.contiguous_format)
    )


def _zeros(x: Tensor, rows: int) -> Tensor:
    return x.new_zeros(x.shape[0], rows, x.shape[2])


def _counts(ptr: Tensor) -> Tensor:
    return ptr.diff().clamp(min=1)[:, None]


def _rows(ptr: Tensor, index: Tensor) -> Tensor:
    return torch.repeat_interleave(ptr.diff(), output_size=len(index))
