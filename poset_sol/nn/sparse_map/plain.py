"""The operators in stock torch, for any device: gather, one product for each edge, scatter."""

import torch
from torch import Tensor


def sparse_map(x: Tensor, weight: Tensor, source: Tensor, target: Tensor, size: int) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        messages = _on_edges(x, source) @ weight
    y = messages.new_zeros(size, *messages.shape[1:]).index_add(0, target, messages)
    return y.transpose(0, 1).contiguous()


def sparse_outer(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return _on_edges(x, source).mT @ _on_edges(y, target)


def _on_edges(x: Tensor, nodes: Tensor) -> Tensor:
    return x.transpose(0, 1).contiguous().index_select(0, nodes)
